package tables

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// setAside keeps an edit out of the open revision, until endAside makes a conflict of it. why is the code of the
// cause. It returns the record that the base is to have for the row.
func (s *scan) setAside(why string, ly *ledger.Layer, id string, old ledger.Record, now, patch wire.Row) ledger.Record {
	before, after := old.Row, now
	if old.IsOtherVersion() {
		before = old.Stored
	}
	if patch != nil {
		after = before.Patched(patch)
	}
	if s.aside[why] == nil {
		s.aside[why] = ledger.NewSet(s.Layers, ledger.VersionsCodec)
	}
	s.aside[why].Put(ly, id, ledger.Versions{Before: before, After: after})
	return old.WithApart(now)
}

// endAside turns the edits that a seal has set aside into conflicts, and takes them out of the tables.
func (s *scan) endAside() error {
	if len(s.aside) == 0 {
		return nil
	}
	if s.Level != store.Write {
		return store.ErrNeedsWrite
	}
	d := s.NewDraft()
	for _, why := range slices.Sorted(maps.Keys(s.aside)) {
		r := s.Log.SetAside(why, s.aside[why])
		for entries := range s.Log.Entries(r.Seq, r.Seq) {
			s.Base.Prefetch(entries[0].Layer, ledger.EntryIDs(entries))
			for _, e := range entries {
				row := s.Base.Get(e.Layer, e.ID).Row
				s.Conflicts.Put(s.Conflicts.AwaitVerdict(&r, e, reason.New(why), row))
				d.Put(e.Layer, e.ID, row)
			}
		}
	}
	if err := s.writeBaseRows(d); err != nil {
		return err
	}
	return s.Relock()
}
