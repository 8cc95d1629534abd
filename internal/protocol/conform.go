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

// LayerOf returns the layer that a section names, or a [Refusal] if this node does not know it.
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
		partialInsert := c.Op == wire.Insert && slices.Contains(c.New, wire.Value{})
		if !fits(ly, c.New, c.Op == wire.Update) || partialInsert || slices.ContainsFunc(c.Old, wire.Value.IsSplice) {
			return nil, Refusal(fmt.Sprintf("a row of %s does not match the layer's columns", ly.Name))
		}
		if c.Op == wire.Remove && db.IsCentral() {
			return nil, Refusal("it holds a removal, which only central sends")
		}
		if c.Op == wire.Insert {
			c.New = ly.Widen(c.New)
		}
		c.New = append(c.New, make(wire.Row, len(ly.Columns)-len(c.New))...)
		if c.Op == wire.Update && db.IsCentral() {
			c.Old = append(c.Old, make(wire.Row, len(ly.Columns)-len(c.Old))...)
		}
	}
	return ly, nil
}

// ConformConflict checks a conflict record from a bundle against its layer. It widens the record's rows in place, and
// gives it a Cause if an older release sent only a Reason.
func ConformConflict(db *replica.DB, c *wire.Conflict) (*ledger.Layer, error) {
	ly, err := LayerOf(db, c.Layer)
	if err != nil {
		return nil, err
	}
	misfit := func(row wire.Row) bool { return row != nil && !fits(ly, row, false) }
	empty := c.Base == nil && c.Unit == nil
	tooWide := max(len(c.OverBase), len(c.OverUnit)) > len(ly.Columns)
	if empty || misfit(c.Base) || misfit(c.Unit) || misfit(c.Central) || tooWide {
		return nil, Refusal(fmt.Sprintf("a conflict in %s does not match the layer's columns", ly.Name))
	}
	c.Base = ly.Widen(c.Base)
	c.Unit = ly.Widen(c.Unit)
	c.Central = ly.Widen(c.Central)
	c.Cause = reason.Of(c)
	c.Reason = ""
	return ly, nil
}

// fits reports whether row has the layer's key, and only values that its columns can store. If patch is set, a
// geometry may be a splice.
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
		if v.Kind == wire.File && !mayHoldFile(ly, i) {
			return false
		}
	}
	return !slices.ContainsFunc(ly.Key, func(i int) bool {
		return i >= len(row) || row[i].Kind == wire.Unset || ly.Numbered && row[i].Kind != wire.Int && row[i].Kind != wire.Birth
	})
}

// mayHoldFile reports whether column i can name an attachment. Keys, row numbers, geometries and owners cannot.
func mayHoldFile(ly *ledger.Layer, i int) bool {
	isOwner := ly.Mode == policy.Backup && i == ly.Owner
	return !ly.IsKey(i) && ly.Columns[i].Numbers == 0 && ly.Columns[i].Spatial == nil && !isOwner
}
