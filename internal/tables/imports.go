package tables

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A unit's log has only its own edits. So one whose editors can turn out to be hidden keeps, for a [recall], what its imports change.

// importLog is that record. Its imports are numbered from 1, with no gaps.
type importLog struct{ *Tables }

// imported is what an import did to a row. Of an update it has the changed cells, and of any other edit the shape.
type imported struct {
	layer *ledger.Layer
	id    string
	ledger.Versions
}

// add must be called before a draft of central's changes becomes the base.
func (l importLog) add(d *ledger.Draft) {
	if l.IsCentral() || l.tx.Server() == nil {
		return
	}
	number := state.Num(l.Meta.CountImport())
	l.state.Put(state.KeyImport+number, state.Tuple{Nums: []uint64{uint64(l.Now.Unix()), uint64(l.Meta.Age)}}.Encode())
	for ly, items := range d.Replaced() {
		l.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			before, after := l.Base.Get(ly, it.ID).InTable(), it.Value.Row
			if ly.Same(before, after) {
				continue
			}
			rows := []wire.Row{differingCells(ly, before, after), differingCells(ly, after, before), columnTags(ly)}
			l.state.Put(state.KeyImported+number+ly.Prefix+it.ID, l.state.Pack(state.Tuple{Rows: rows}))
		}
	}
}

// differingCells returns a patch of what a row has and another lacks. If the other is nil, that is only the shape.
func differingCells(ly *ledger.Layer, row, other wire.Row) wire.Row {
	switch i := ly.Geometry(); {
	case row == nil:
		return nil
	case other != nil:
		return ly.Diff(other, row)
	case i >= 0:
		return ly.Spread(row[i:i+1], []int{i})
	}
	return make(wire.Row, len(ly.Columns))
}

// latestFirst yields the number of each import, and its time in Unix seconds.
func (l importLog) latestFirst(yield func(number uint64, made int64) bool) {
	for number := l.Meta.Imports; ; number-- {
		times := l.state.Get(state.KeyImport + state.Num(number))
		if times == "" || !yield(number, int64(l.state.Tuple(times, 2, 0).Nums[0])) {
			return
		}
	}
}

func (l importLog) rows(number uint64) iter.Seq[imported] {
	return func(yield func(imported) bool) {
		for key, value := range l.state.Pairs(state.KeyImported + state.Num(number)) {
			ly, t := l.Layers.Get(state.LayerID(key)), l.state.Tuple(value, 0, 3)
			if ly == nil {
				continue
			}
			rows := ledger.Versions{Before: stillThere(ly, t.Rows[0], t.Rows[2]), After: stillThere(ly, t.Rows[1], t.Rows[2])}
			if !yield(imported{layer: ly, id: key[state.LayerIDSize:], Versions: rows}) {
				return
			}
		}
	}
}

// PruneImports forgets those since which no edit has stayed unsaved, and those that are older than the history.
func PruneImports(ts *Tables) {
	var last uint64
	for number, times := range ts.state.Pairs(state.KeyImport) {
		aged := int64(ts.state.Tuple(times, 2, 0).Nums[1])
		if ts.Since(aged) <= ts.Meta.UnsavedFor()*3600 && (ts.Meta.KeepsAll || !ts.PastKeeping(aged)) {
			break
		}
		last = uint64(state.NumOf(number))
	}
	ts.state.ClearBelow(state.KeyImport, last+1)
	ts.state.ClearBelow(state.KeyImported, last+1)
}
