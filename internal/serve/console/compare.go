package console

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// column is one line of a comparison. A nil value is a version that has no row.
type column struct {
	Name                string
	Base, Unit, Central *value
	// ByUnit and ByCentral say who changed it, and Differs that the two do not agree.
	ByUnit, ByCentral, Differs bool
	// Empty says that no version has a value.
	Empty bool
}

func compare(rows *node.Versions) []column {
	columns := make([]column, max(len(rows.Base), len(rows.Unit)))
	for i := range columns {
		var cells [3]node.Cell
		for side, row := range []node.Row{rows.Base, rows.Unit, rows.Central} {
			if row != nil {
				cells[side] = row[i]
			}
		}
		base, unit, central := cells[0], cells[1], cells[2]
		values := describe(cells[:]...)
		c := column{Name: cmp.Or(base.Column, unit.Column), Base: values[0], Unit: values[1], Central: values[2]}
		c.Unit.tellShape(rows.UnitShapes[c.Name])
		c.Central.tellShape(rows.CentralShapes[c.Name])
		c.Empty = !slices.ContainsFunc(cells[:], func(c node.Cell) bool { return c.Column != "" && c.Value.Kind != wire.Null })
		c.Differs = c.Unit != nil && c.Central != nil && unit != central
		if c.Base == nil {
			// Both sides added the row, so a difference counts as a change by each.
			c.ByUnit = c.Differs
			c.ByCentral = c.Differs
		} else {
			c.ByUnit = c.Unit != nil && unit != base
			c.ByCentral = c.Central != nil && central != base
		}
		columns[i] = c
	}
	return columns
}

// value is a cell as a page shows it. Placeholder marks satchel's own words, such as "no value", which are styled so
// that they cannot be taken for a user's data.
type value struct {
	Text        string
	Placeholder bool
}

// tellShape puts, in place of a geometry, the words for how it has changed, if there are any.
func (v *value) tellShape(words string) {
	if v != nil && words != "" {
		*v = value{Text: words, Placeholder: true}
	}
}

// maxText is about the most characters of a value that a page shows.
const maxText = 600

// describe returns versions of one value, with nil for a zero cell. Long texts are cut so that they show where they differ.
func describe(cells ...node.Cell) []*value {
	values := make([]*value, len(cells))
	texts := make([]string, len(cells))
	for i, c := range cells {
		if c.Column != "" {
			values[i] = new(describeWhole(c))
			texts[i] = values[i].Text
		}
	}
	for i, text := range changes.Excerpts(maxText, texts...) {
		if values[i] != nil {
			values[i].Text = text
		}
	}
	return values
}

func describeWhole(c node.Cell) value {
	switch v := c.Value; v.Kind {
	case wire.Unset:
		return value{Text: "not known yet", Placeholder: true}
	case wire.Null:
		return value{Text: "no value", Placeholder: true}
	case wire.Blob:
		return value{Text: humanize.Bytes(uint64(len(v.Data))) + " of data", Placeholder: true}
	case wire.Geometry:
		if text := c.String(); len(text) <= 70 {
			return value{Text: text}
		}
		return value{Text: geom.Sketch([]byte(v.Data)), Placeholder: true}
	}
	if text := c.Display(); text != "" {
		return value{Text: text}
	}
	return value{Text: "empty text", Placeholder: true}
}
