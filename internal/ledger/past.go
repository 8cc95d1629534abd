package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Only central's log has every change to its rows, so only central can go back to an earlier revision.

// keepFormer stores, at central, a definition that the open revision is about to end.
func (l *Ledger) keepFormer(ly *Layer) {
	key := state.KeyFormer + state.Num(l.Log.open.Seq) + ly.Prefix
	if l.IsCentral() && l.Log.open.Seq != 0 && l.state.Get(key) == "" {
		former := wire.Layer{ID: ly.ID, Name: ly.Name, Columns: ly.Columns, Key: ly.Key, Numbered: ly.Numbered}
		state.Save(l.state, key, &former)
	}
}

// DefinitionsAfter returns the layers that one of central's revisions left, each with the columns that it had then.
func (l *Ledger) DefinitionsAfter(seq uint64) map[*Layer]*wire.Layer {
	defs := map[*Layer]*wire.Layer{}
	for pairs := range l.state.Spans(state.SpanFrom(state.KeyFormer, seq)) {
		for _, p := range pairs {
			_, id, _ := splitNumberedKey(p.Key)
			if ly := l.Layers.Get(id); ly != nil && defs[ly] == nil {
				defs[ly] = state.Decode[wire.Layer](l.state, p.Value)
			}
		}
	}
	for _, ly := range l.Layers.All() {
		if defs[ly] == nil && !ly.Retired {
			defs[ly] = &ly.Layer
		}
		if ly.Added > seq {
			delete(defs, ly)
		}
	}
	return defs
}

// RowsAfter is [Log.RowAfter] for a batch of rows, given their records. It reads one step of all their histories at a time.
func (lg *Log) RowsAfter(seq uint64, ly *Layer, ids []string, records []Record) []wire.Row {
	rows := make([]wire.Row, len(ids))
	steps := make([]uint64, len(ids))
	var open []int
	for i, r := range records {
		rows[i], steps[i] = r.Row, r.Seq
		open = append(open, i)
	}
	for {
		open = slices.DeleteFunc(open, func(i int) bool { return steps[i] <= seq })
		if len(open) == 0 {
			return rows
		}
		keys := make([]string, len(open))
		for n, i := range open {
			keys[n] = entryKey(steps[i], ly, ids[i])
		}
		lg.TrimCaches()
		lg.state.Prefetch(keys)
		for _, i := range open {
			e, found := lg.Entry(steps[i], ly, ids[i])
			if steps[i] = e.Prev; found {
				rows[i] = e.Undo(rows[i])
			}
		}
	}
}
