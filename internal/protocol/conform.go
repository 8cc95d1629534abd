package protocol

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// LayerOf finds the layer that a section names.
func LayerOf(db *replica.DB, id wire.LayerID) (*ledger.Layer, error) {
	if ly := db.Layers.Get(id); ly != nil {
		return ly, nil
	}
	return nil, Refusal(fmt.Sprintf("it names a layer, %08x, that is not known here", uint32(id)))
}

// Conform checks a block against its layer, and widens rows that were made
// before columns were added.
func Conform(db *replica.DB, b *wire.Block) (*ledger.Layer, error) {
	ly, err := LayerOf(db, b.Layer)
	if err != nil {
		return nil, err
	}
	for i := range b.Changes {
		c := &b.Changes[i]
		if !fits(ly, c.New, c.Op == wire.Update) || c.Op == wire.Insert && slices.Contains(c.New, wire.Value{}) || slices.ContainsFunc(c.Old, wire.Value.IsSplice) {
			return nil, Refusal(fmt.Sprintf("a row of %s does not match the layer's columns", ly.Name))
		}
		if c.Op == wire.Remove && db.IsCentral() {
			return nil, Refusal("it holds a removal, which only central sends")
		}
		if c.Op == wire.Insert {
			c.New = ly.Whole(c.New)
		}
		c.New = append(c.New, make(wire.Row, len(ly.Columns)-len(c.New))...)
		if c.Op == wire.Update && db.IsCentral() {
			c.Old = append(c.Old, make(wire.Row, len(ly.Columns)-len(c.Old))...)
		}
	}
	return ly, nil
}

// fits reports whether row has the layer's key, and only values that can be stored, or in a patch, splices.
func fits(ly *ledger.Layer, row wire.Row, patch bool) bool {
	if len(row) > len(ly.Columns) {
		return false
	}
	for i, v := range row {
		if v.Kind == wire.Digest || v.Kind == wire.Birth && ly.Columns[i].Numbers == 0 {
			return false
		}
		if v.IsSplice() && (!patch || ly.IsKey(i) || ly.Columns[i].Spatial == nil) {
			return false
		}
		if v.Kind == wire.File && (ly.IsKey(i) || ly.Columns[i].Numbers != 0 || ly.Columns[i].Spatial != nil || ly.Mode == policy.Backup && i == ly.Owner) {
			return false
		}
	}
	return !slices.ContainsFunc(ly.Key, func(i int) bool {
		return i >= len(row) || row[i].Kind == wire.Unset || ly.Numbered && row[i].Kind != wire.Int && row[i].Kind != wire.Birth
	})
}

// ConformConflict checks a record against its layer.
func ConformConflict(db *replica.DB, c *wire.Conflict) (*ledger.Layer, error) {
	ly, err := LayerOf(db, c.Layer)
	if err != nil {
		return nil, err
	}
	misfit := func(row wire.Row) bool { return row != nil && !fits(ly, row, false) }
	if c.Base == nil && c.Unit == nil || misfit(c.Base) || misfit(c.Unit) || misfit(c.Central) ||
		max(len(c.OverBase), len(c.OverUnit)) > len(ly.Columns) {
		return nil, Refusal(fmt.Sprintf("a conflict in %s does not match the layer's columns", ly.Name))
	}
	c.Base, c.Unit, c.Central = ly.Whole(c.Base), ly.Whole(c.Unit), ly.Whole(c.Central)
	c.Cause, c.Reason = reason.Of(c), ""
	return ly, nil
}
