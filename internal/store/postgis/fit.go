package postgis

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A GeoPackage takes values that a column of PostgreSQL does not. They are converted here, where nothing is lost by that.

// wantedShape returns the type and dimension to which a column is confined. The type is 0 if it takes any.
func (c *column) wantedShape() (shape geom.Shape, confined bool) {
	return c.wanted, c.shape != ""
}

// takesShape reports whether a geometry has the type and dimension that the column asks for.
func (c *column) takesShape(v wire.Value) bool {
	want, confined := c.wantedShape()
	has, err := geom.ShapeOf([]byte(v.Data[:min(len(v.Data), 5)]))
	return !confined || err != nil || has.Z == want.Z && has.M == want.M && (want.Type == 0 || has.Type == want.Type)
}

// fitShape wraps a single part, unwraps the only one, and drops heights and measures that are all zero, as the column asks.
func (c *column) fitShape(v wire.Value) wire.Value {
	if v.Kind != wire.Geometry || c.takesShape(v) {
		return v
	}
	want, _ := c.wantedShape()
	wkb := []byte(v.Data)
	if resized, exact, err := geom.WithDimensions(wkb, want.Z, want.M); exact && err == nil {
		wkb = resized
	}
	if recast, ok := geom.Recast(wkb, want.Type); ok {
		wkb = recast
	}
	v.Data = string(wkb)
	return v
}

// gdalList matches a list as GDAL spells it in a text field: its length, and its items with commas between them.
var gdalList = lazy.Regexp(`(?s)^\((\d+):(.*)\)$`)

// arrayText returns PostgreSQL's spelling of a list that QGIS or GDAL has saved as text. It returns any other text as it is.
func arrayText(s string) string {
	var items []any
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	if json.Valid([]byte(s)) && decoder.Decode(&items) == nil && items != nil {
		return arrayItem(items)
	}
	m := gdalList().FindStringSubmatch(s)
	if m == nil {
		return s
	}
	for item := range strings.SplitSeq(m[2], ",") {
		items = append(items, item)
	}
	switch m[1] {
	case "0":
		return "{}"
	case "1":
		return arrayItem([]any{m[2]})
	case strconv.Itoa(len(items)):
		return arrayItem(items)
	}
	// An item has a comma of its own, and nothing says which.
	return s
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arrayItem(item any) string {
	switch item := item.(type) {
	case nil:
		return "NULL"
	case []any:
		return "{" + store.Join(item, ",", func(_ int, inner any) string { return arrayItem(inner) }) + "}"
	case string:
		return `"` + arrayEscapes.Replace(item) + `"`
	}
	spelt, _ := json.Marshal(item) // it was read from JSON
	return arrayItem(string(spelt))
}
