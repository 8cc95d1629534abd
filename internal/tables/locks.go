package tables

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Relock locks, at a unit, the rows that have an open conflict, and no others.
func (ts *Tables) Relock() error {
	if ts.IsCentral() {
		return nil
	}
	for _, ly := range ts.Layers.Synced() {
		if !ly.Usable() {
			continue
		}
		if ly.Locked {
			if err := ts.tx.Lock(&ly.Layer, nil); err != nil {
				return err
			}
			ly.SetLocked(false)
		}
		batch := store.Batcher{To: func(keys []wire.Row) error { return ts.lock(ly, keys) }}
		for c := range ts.Conflicts.Open(ly) {
			// An offer of what central lost is no edit of this unit's, and must not stop its work.
			if c.Cause.Code != reason.Lost {
				ts.Fail(batch.Add(ly.KeyOf(c.Key())))
			}
		}
		ts.Fail(batch.Flush())
	}
	return ts.Err()
}

// lock locks those of the rows that the table holds. The keys are in wire form, and the slice is overwritten.
func (ts *Tables) lock(ly *ledger.Layer, keys []wire.Row) error {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = ly.Identity(key)
	}
	ts.Base.Prefetch(ly, ids)
	keys = keys[:0]
	for _, id := range ids {
		if row := ts.Base.Get(ly, id).InTable(); row != nil {
			keys = append(keys, ly.KeyOf(row))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ly.SetLocked(true)
	return ts.tx.Lock(&ly.Layer, ts.Numbers.Local(ly, keys...))
}
