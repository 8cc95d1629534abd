package qgs

import (
	"strconv"

	"github.com/satchel-sync/satchel/internal/wire"
)

// ChangeStyle returns a style that colours features by the kind of their change, which field has. The features as they
// were are grey, unless they were deleted.
func ChangeStyle(def *wire.Layer, field string, after bool) string {
	type category struct{ value, label, colour string }
	categories := []category{
		{"update", "changed", "140,148,155"}, {"delete", "deleted", "213,94,0"}, {"conflict", "conflict", "136,34,85"},
	}
	if after {
		categories = []category{
			{"insert", "added", "0,158,115"}, {"update", "changed", "0,114,178"}, {"conflict", "conflict", "204,121,167"},
		}
	}
	doc := newDocument()
	root := add(&doc.Element, "qgis", "version", "3.22.0", "styleCategories", "Symbology")
	renderer := add(root, "renderer-v2", "type", "categorizedSymbol", "attr", field)
	list, symbols := add(renderer, "categories"), add(renderer, "symbols")
	for i, c := range categories {
		add(list, "category", "value", c.value, "label", c.label, "symbol", strconv.Itoa(i), "render", "true")
		addSymbol(symbols, strconv.Itoa(i), Table{Layer: def}.rank(), c.colour)
	}
	style, _ := doc.WriteToString() // a string takes any bytes
	return style
}
