package importer

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// patched applies central's patch to a row. A splice that does not fit has been
// applied already; if not, the layer's sum shows the drift.
func patched(ly *ledger.Layer, row, patch wire.Row) wire.Row {
	out := row.Patched(patch)
	for i, v := range patch {
		if !v.IsSplice() {
			continue
		}
		if whole, ok := ly.Columns[i].Unsplice(row[i], v); ok {
			out[i] = whole
		} else {
			out[i] = row[i]
		}
	}
	return out
}

// unsplicer rebuilds the geometries in one bundle of a unit's.
type unsplicer struct {
	l *ledger.Ledger
	// last says that the unit no longer has the revisions, so waiting cannot help.
	last bool
	made int64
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
				u.l.Breathe()
				u.l.Prefetch(ly, ids[done:min(done+atOnce, len(ids))])
			}
			if err := u.rebuild(ly, ids[done], &e); err != nil {
				return err
			}
			done++
		}
		if batch, size = append(batch, e), size+e.New.Size(); size >= store.BatchBytes {
			if err := add(ly, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return add(ly, batch)
}

func (u *unsplicer) rebuild(ly *ledger.Layer, id string, e *wire.Change) error {
	e.New = slices.Clone(e.New)
	for i, v := range e.New {
		if !v.IsSplice() {
			continue
		}
		var ok bool
		if e.New[i], ok = u.l.Unsplice(ly, id, i, v); !ok && !u.last {
			return errNeedsRestart
		}
		e.Old[i] = wire.Value{Kind: wire.Digest, Num: v.Num}
		if u.made += int64(len(e.New[i].Data)); u.made > wire.MaxSpliced {
			return refusal(fmt.Sprintf("its splices stand for more than the limit of %d MiB of geometry", wire.MaxSpliced>>20))
		}
	}
	return nil
}
