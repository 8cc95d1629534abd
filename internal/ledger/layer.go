package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Layer is a layer at this node.
type Layer struct {
	wire.Layer
	Status
	// Table is known once the layer has been sealed in this transaction.
	Table store.Table
	// Inbound lists the references to this layer.
	Inbound []Link
	// Pointed lists those of the pointers to it that the database enforces.
	Pointed []Link

	// Prefix is the layer's id as it appears in the state's keys.
	Prefix string
}

// Check returns an error for a row that cannot travel, because it lacks a key or is too large.
func (ly *Layer) Check(row wire.Row) error {
	for _, i := range ly.Key {
		if row[i].Kind == wire.Null {
			why := fmt.Sprintf("a row has nothing in its key column %q; fill that in", ly.Columns[i].Name)
			return &store.UnfitError{Reason: why}
		}
	}
	if size := row.Size(); size > wire.MaxRow {
		why := fmt.Sprintf("a row holds %d MiB, and the limit is %d; make it smaller", size>>20, wire.MaxRow>>20)
		return &store.UnfitError{Reason: why}
	}
	return nil
}

// Widen gives a row that was stored before columns were added its full width.
func (ly *Layer) Widen(row wire.Row) wire.Row {
	for row != nil && len(row) < len(ly.Columns) {
		row = append(slices.Clip(row), ly.Columns[len(row)].Blank())
	}
	return row
}

// partial is [Layer.Widen] for a patch, in which the added columns are unset.
func (ly *Layer) partial(patch wire.Row) wire.Row {
	if missing := len(ly.Columns) - len(patch); patch != nil && missing > 0 {
		return slices.Concat(patch, make(wire.Row, missing))
	}
	return patch
}

// Label names a column for people, and tells a dropped one from its namesake.
func (ly *Layer) Label(i int) string {
	name := ly.Columns[i].Name
	for n, c := range ly.Columns {
		if ly.Columns[i].Dropped && n != i && strings.EqualFold(c.Name, name) {
			return fmt.Sprintf("%s (dropped, %d)", name, i+1)
		}
	}
	return name
}

// LacksNotes reports whether only the table can tell what has changed, as when it was emptied or replaced.
func (ly *Layer) LacksNotes() bool { return ly.Usable() && ly.Table.Capture != store.Intact }

// Usable reports whether the layer's table was found fit in this transaction.
func (ly *Layer) Usable() bool { return !ly.Absent && ly.Table.Holds != nil }

// SharesSystem reports whether two layers with geometries have one coordinate system.
func (ly *Layer) SharesSystem(other *Layer) bool {
	x, y := ly.Columns[ly.Geometry()].Spatial.CRS, other.Columns[other.Geometry()].Spatial.CRS
	return x == y || x.Code > 0 && x.Code == y.Code && strings.EqualFold(x.Authority, y.Authority)
}

// Lineage returns the layer's width and the tag of its last column, if it has gained any.
func (ly *Layer) Lineage() (columns int, tag uint32) {
	tag = ly.Columns[len(ly.Columns)-1].Tag
	if tag != 0 {
		columns = len(ly.Columns)
	}
	return columns, tag
}

// Diverges reports whether a unit has columns in a layer that central has lost.
func (ly *Layer) Diverges(r wire.LayerReport) bool {
	if r.ID != ly.ID || r.Tag == 0 {
		return false
	}
	return r.Columns < 1 || r.Columns > len(ly.Columns) || ly.Columns[r.Columns-1].Tag != r.Tag
}

// StylesTable is where QGIS keeps styles.
const StylesTable = "layer_styles"

// HasUnderProposedName reports whether the table has a new column under the name by which this
// node proposed it. Central has renamed it since, and a second one would leave its values behind.
func (ly *Layer) HasUnderProposedName(c *wire.Column) bool {
	name := c.AddedAs
	proposed := slices.Contains(ly.Proposed, name) && !slices.Contains(ly.Ignored, name) && ly.Column(name) < 0
	return proposed && slices.Contains(ly.Table.Extra, name) && !slices.Contains(ly.Table.Extra, c.Name)
}

// Unsynced names the table's columns that are neither the layer's, nor ignored, nor on their way to central.
func (ly *Layer) Unsynced() []string {
	return slices.DeleteFunc(slices.Clone(ly.Table.Extra), func(name string) bool {
		return spelling.FindName(name, ly.Ignored) >= 0 || slices.Contains(ly.Proposed, name)
	})
}
