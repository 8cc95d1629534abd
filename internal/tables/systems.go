package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

func hasOwnSystem(v wire.Value) bool { return v.Kind == wire.Geometry && v.Num != 0 }

// keepSystems brings the geometries that a table holds now back to the coordinate systems in which they were written.
func keepSystems(ly *ledger.Layer, seen, now wire.Row) {
	if ly.Table.InOwnSystem == nil {
		return
	}
	for i, v := range now {
		if v.Kind == wire.Geometry && hasOwnSystem(seen[i]) {
			now[i] = ly.Table.InOwnSystem(&ly.Columns[i], seen[i], v)
		}
	}
}

// MarkUnconverted records that a table of format 1 holds the bare ordinates of each geometry that has an SRID of its own.
// The next import writes those again.
func MarkUnconverted(l *ledger.Ledger, ly *ledger.Layer) {
	for id, old := range l.Base.All(ly) {
		if !slices.ContainsFunc(old.InTable(), hasOwnSystem) {
			continue
		}
		rec := old
		rec.Stored = slices.Clone(old.InTable())
		for i, v := range rec.Stored {
			if hasOwnSystem(v) {
				rec.Stored[i].Num = 0
			}
		}
		rec.Fit = max(old.Fit, ledger.Altered)
		rec.Mend = true
		l.Base.Store(ly, id, old, rec)
	}
}

// keepUnconverted gives an edit of such ordinates the SRID that they are in.
func keepUnconverted(old ledger.Record, patch wire.Row) {
	if old.Row == nil || old.Stored == nil {
		return
	}
	for i, v := range patch {
		bare := wire.Value{Kind: wire.Geometry, Data: old.Row[i].Data}
		if v.Kind == wire.Geometry && hasOwnSystem(old.Row[i]) && old.Stored[i] == bare {
			patch[i].Num = old.Row[i].Num
		}
	}
}
