package tables

import (
	"errors"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Load puts rows of a snapshot straight into a fresh table and its base.
func (ts *Tables) Load(ly *ledger.Layer, rows []wire.Row) error {
	ts.TrimCaches()
	if err := ts.numbering.claim(ly, rows); err != nil {
		return err
	}
	items := make([]ledger.Item[Write], len(rows))
	for i, row := range ts.Numbers.Local(ly, rows...) {
		items[i] = ledger.Item[Write]{ID: ly.Identity(rows[i]), Value: Write{Row: row}}
	}
	behind, err := (&writer{tables: ts}).load(ly, items)
	for i, it := range items {
		rec := ledger.Record{Row: rows[i]}
		if behind[it.ID] {
			rec.Fit = ledger.Behind
			rec.Mend = true
		}
		ts.Base.Store(ly, it.ID, ledger.Record{}, rec)
	}
	ts.Progress.Add(int64(len(rows)))
	return errors.Join(err, ts.Err())
}

// load inserts rows, widening the table where that helps. It marks those that the table will not take.
func (w *writer) load(ly *ledger.Layer, items []ledger.Item[Write]) (behind map[string]bool, err error) {
	ts := w.tables
	for {
		var refused []ledger.Item[Write]
		err := w.attempt(ly, wire.Insert, items, func(it ledger.Item[Write], reason string) {
			it.Value.Refusal = reason
			refused = append(refused, it)
		})
		widened := false
		for _, it := range refused {
			if err == nil && !widened {
				widened, err = ts.Rules.widen(ly, it.Value.Row)
			}
		}
		items = refused
		if widened {
			continue
		}
		behind = map[string]bool{}
		for _, it := range refused {
			behind[it.ID] = true
			ts.Rules.noteRefusal(ly, it.Value)
		}
		return behind, err
	}
}
