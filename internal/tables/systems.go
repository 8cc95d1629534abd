package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

func hasOwnSystem(v wire.Value) bool { return v.Kind == wire.Geometry && v.Num != 0 }

// keepSystems brings the geometries that a table holds now back to the coordinate systems in which they were written.
func (s *scan) keepSystems(ly *ledger.Layer, id string, seen, now wire.Row) {
	if ly.Table.InOwnSystem == nil {
		return
	}
	for i, v := range now {
		if v.Kind == wire.Geometry && hasOwnSystem(seen[i]) {
			sh := readShown(s.state, ly, id)
			now[i] = ly.Table.InOwnSystem(&ly.Columns[i], seen[i], v, sh.oldest[i], sh.previous[i])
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
		ly.SetUnconverted(true)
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

// isUnconverted reports whether the table holds a cell as the bare ordinates of another system.
func isUnconverted(ly *ledger.Layer, rec ledger.Record, i int) bool {
	return ly.Unconverted && rec.Row != nil && rec.Stored != nil &&
		hasOwnSystem(rec.Row[i]) && rec.Stored[i].Kind == wire.Geometry && rec.Stored[i].Num == 0
}

// keepUnconverted gives an edit of such ordinates the SRID that they are in.
func keepUnconverted(ly *ledger.Layer, old ledger.Record, patch wire.Row) {
	for i, v := range patch {
		if v.Kind == wire.Geometry && isUnconverted(ly, old, i) {
			patch[i].Num = old.Row[i].Num
		}
	}
}

// mayConvert reports whether a row can be written again. An open editor may yet save an edit of its bare ordinates.
func (u unsaved) mayConvert(ly *ledger.Layer, rec ledger.Record) bool {
	for i := range rec.Row {
		if isUnconverted(ly, rec, i) {
			return len(u.presence().Sessions) == 0
		}
	}
	return true
}

// hidesShape reports whether the table has an empty geometry in place of one of a row's. Its editor cannot know what a delete
// takes away, and a change of key is a delete too.
func hidesShape(ly *ledger.Layer, row wire.Row) bool {
	for i, v := range row {
		if ly.Table.InColumnSystem == nil || !hasOwnSystem(v) {
			continue
		}
		if stored, converted := ly.Table.InColumnSystem(&ly.Columns[i], v); !converted && stored != v.Data {
			return true
		}
	}
	return false
}
