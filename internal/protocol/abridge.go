package protocol

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A conflict record travels between two nodes that mostly have its values already. Those that are long go as digests.

const longCell = 64

// Abridge returns a record with digests for the long cells of the unit's own rows, wherever it holds them. The recipient
// must read format 2, and have those rows or an earlier copy of the record.
func Abridge(ly *ledger.Layer, c wire.Conflict) *wire.Conflict {
	own := c
	for _, row := range []*wire.Row{&c.Base, &c.Unit, &c.Central} {
		*row = slices.Clone(*row)
		for i, v := range *row {
			holds := func(row wire.Row) bool { return i < len(row) && row[i] == v }
			long := len(v.Data) > longCell && (v.Kind == wire.Text || v.Kind == wire.Blob || v.Kind == wire.Geometry)
			if long && !ly.IsKey(i) && (holds(own.Base) || holds(own.Unit)) && !holds(c.OverBase) && !holds(c.OverUnit) {
				(*row)[i] = plain.Digest(v)
			}
		}
	}
	return &c
}

// plain has no type, so its digests tell one spelling of a value from another.
var plain wire.Column

// Unabridge undoes [Abridge] in place. It takes the values from the versions of the row that rowsOf returns. A cell that
// none of those explains becomes unset, as in a record that has yet to be completed.
func Unabridge(c *wire.Conflict, rowsOf func() []wire.Row) {
	var versions []wire.Row
	for _, row := range []wire.Row{c.Base, c.Unit, c.Central} {
		for i, v := range row {
			if v.Kind != wire.Digest {
				continue
			}
			if versions == nil {
				versions = rowsOf()
			}
			row[i] = wire.Value{}
			explains := func(other wire.Row) bool { return i < len(other) && plain.Digest(other[i]) == v }
			if at := slices.IndexFunc(versions, explains); at >= 0 {
				row[i] = versions[at][i]
			}
		}
	}
}
