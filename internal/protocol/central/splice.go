package central

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// unsplicer rebuilds the geometries that one bundle of a unit's holds as splices. unit/revisions.go makes those.
type unsplicer struct {
	db *replica.DB
	// lastChance says that the unit no longer has the revisions, so it cannot send them again with whole geometries.
	lastChance bool
	// rebuilt counts the bytes of geometry made so far, which [wire.MaxSpliced] limits.
	rebuilt int64
}

// batches gives add the edits with their geometries whole, a few megabytes at a time.
func (u *unsplicer) batches(ly *ledger.Layer, edits []wire.Change, add func(*ledger.Layer, []wire.Change) error) error {
	var ids []string
	for _, e := range edits {
		if slices.ContainsFunc(e.New, wire.Value.IsSplice) {
			ids = append(ids, ly.Identity(e.New))
		}
	}
	if ids == nil {
		return add(ly, edits)
	}
	const atOnce = 128
	var batch []wire.Change
	size, done := 0, 0
	for _, e := range edits {
		if slices.ContainsFunc(e.New, wire.Value.IsSplice) {
			if done%atOnce == 0 {
				u.db.TrimCaches()
				u.db.Base.Prefetch(ly, ids[done:min(done+atOnce, len(ids))])
			}
			if err := u.rebuild(ly, ids[done], &e); err != nil {
				return err
			}
			done++
		}
		batch = append(batch, e)
		size += e.New.Size()
		if size >= store.BatchBytes {
			if err := add(ly, batch); err != nil {
				return err
			}
			batch = nil
			size = 0
		}
	}
	return add(ly, batch)
}

// rebuild replaces the splices in an edit with whole geometries. If one cannot be rebuilt it returns
// [errNeedsRestart], or at the last chance leaves the splice for the judge to reject.
func (u *unsplicer) rebuild(ly *ledger.Layer, id string, e *wire.Change) error {
	e.New = slices.Clone(e.New)
	for i, v := range e.New {
		if !v.IsSplice() {
			continue
		}
		var ok bool
		e.New[i], ok = unspliceCell(u.db, ly, id, i, v)
		if !ok && !u.lastChance {
			return errNeedsRestart
		}
		e.Old[i] = wire.Value{Kind: wire.Digest, Num: v.Num}
		u.rebuilt += int64(len(e.New[i].Data))
		if u.rebuilt > wire.MaxSpliced {
			const limitMiB = wire.MaxSpliced >> 20
			return protocol.Refusal(fmt.Sprintf("its splices stand for more than the limit of %d MiB of geometry", limitMiB))
		}
	}
	return nil
}

// unspliceCell returns the geometry that a unit's splice of column i stands for. It
// looks for the one that the splice was made from as far back as history goes.
func unspliceCell(db *replica.DB, ly *ledger.Layer, id string, i int, splice wire.Value) (wire.Value, bool) {
	c := &ly.Columns[i]
	if row := db.Base.Get(ly, id).Row; row != nil {
		if v, ok := c.Unsplice(row[i], splice); ok {
			return v, true
		}
	}
	for e := range db.Log.History(ly, id) {
		if e.Before != nil {
			if v, ok := c.Unsplice(e.Before[i], splice); ok {
				return v, true
			}
		}
	}
	return splice, false
}
