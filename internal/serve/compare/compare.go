// Package compare lays the versions of a row side by side, as the console and the plugin show them.
package compare

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/changes"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// Column is one line of a comparison. A nil value is a version that has no row.
type Column struct {
	Name    string `json:"name"`
	Base    *Value `json:"base"`
	Unit    *Value `json:"unit"`
	Central *Value `json:"central"`
	// ByUnit and ByCentral say who changed it, and Differs that the two do not agree.
	ByUnit    bool `json:"by_unit"`
	ByCentral bool `json:"by_central"`
	Differs   bool `json:"differs"`
	// Typeable says that a person can type a correction for it.
	Typeable bool `json:"typeable"`
	// Empty says that no version has a value.
	Empty bool `json:"-"`
}

// Conflict compares a conflict's versions. While it is open, central's side is the row as it is now.
func Conflict(c node.Conflict) []Column {
	rows := *c.Rows
	if c.ChangedSince {
		rows.Central = rows.Current
	} else if c.Resolution != "" {
		// Those words are of the row as it is now, and not of what central had.
		rows.CentralShapes = nil
	}
	return versions(rows)
}

// Change compares a row before and after, which take the places of the base and the unit's version.
func Change(before, after node.Row, shapes map[string]string) []Column {
	return versions(node.Versions{Base: before, Unit: after, UnitShapes: shapes})
}

func versions(rows node.Versions) []Column {
	columns := make([]Column, max(len(rows.Base), len(rows.Unit)))
	for i := range columns {
		var cells [3]node.Cell
		for side, row := range []node.Row{rows.Base, rows.Unit, rows.Central} {
			if row != nil {
				cells[side] = row[i]
			}
		}
		base, unit, central := cells[0], cells[1], cells[2]
		values := describe(cells[:]...)
		c := Column{Name: cmp.Or(base.Column, unit.Column), Base: values[0], Unit: values[1], Central: values[2]}
		c.Unit.tellShape(rows.UnitShapes[c.Name])
		c.Central.tellShape(rows.CentralShapes[c.Name])
		c.Empty = !slices.ContainsFunc(cells[:], func(c node.Cell) bool { return c.Column != "" && c.Value.Kind != wire.Null })
		c.Typeable = slices.Contains(rows.Typeable, c.Name)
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

// Value is a cell as people see it. Placeholder marks satchel's own words, such as "no value", which are styled so
// that they cannot be taken for a user's data.
type Value struct {
	Text        string `json:"text"`
	Placeholder bool   `json:"placeholder,omitempty"`
}

// tellShape puts, in place of a geometry, the words for how it has changed, if there are any.
func (v *Value) tellShape(words string) {
	if v != nil && words != "" {
		*v = Value{Text: words, Placeholder: true}
	}
}

// maxText is about the most characters of a value that are shown.
const maxText = 600

// describe returns versions of one value, with nil for a zero cell. Long texts are cut so that they show where they differ.
func describe(cells ...node.Cell) []*Value {
	values := make([]*Value, len(cells))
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

func describeWhole(c node.Cell) Value {
	switch v := c.Value; v.Kind {
	case wire.Unset:
		return Value{Text: "not known yet", Placeholder: true}
	case wire.Null:
		return Value{Text: "no value", Placeholder: true}
	case wire.Blob:
		return Value{Text: humanize.Bytes(uint64(len(v.Data))) + " of data", Placeholder: true}
	case wire.Geometry:
		if text := c.String(); len(text) <= 70 {
			return Value{Text: text}
		}
		return Value{Text: geom.Sketch([]byte(v.Data)), Placeholder: true}
	}
	if text := c.Display(); text != "" {
		return Value{Text: text}
	}
	return Value{Text: "empty text", Placeholder: true}
}
