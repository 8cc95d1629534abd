package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/store"
)

// survey compares rows of the tables with the base. It gathers them first, under
// the identities that they had; then finds the new rows; and only then compares,
// when a reference to a new row can be told from one to an old row.
type survey struct {
	*Ledger
	as        reading
	confirmed []*Layer
	// found holds the note's flags, and the row in local form or nil.
	found *Set
	// born holds the birth id of each new row of a numbered layer.
	born   *Set
	astray bool
	// parks says that the tables are an office's own copies, as in [Ledger.Reconcile].
	parks bool
}

const (
	wasDeleted = 1 << iota
	wasRekeyed
)

func (l *Ledger) newSurvey(as reading) *survey {
	return &survey{Ledger: l, as: as, found: l.NewSet(), born: l.NewSet()}
}

// gather takes a layer's notes and reads those rows, or with all, every row.
func (s *survey) gather(ly *Layer, all bool) error {
	if all {
		s.Progress.Start("comparing "+ly.Name, ly.Rows)
		for id, r := range s.Records(ly) {
			if r.InTable() != nil {
				s.found.Put(ly, id, Tuple{[]uint64{0}, []bundle.Row{nil}})
			}
		}
		if err := s.read(ly, nil, nil); err != nil {
			return err
		}
	}
	// What the triggers noted while they were out of step says nothing of identity.
	trusted := s.as == edits && !ly.Recheck && ly.Table.Capture != store.Gone
	ly.Recheck, ly.Rescan = false, false
	return s.Tx.Notes(&ly.Layer, func(notes []store.Note) error {
		keys := make([]bundle.Row, len(notes))
		for i, n := range notes {
			keys[i] = n.Key
		}
		flags := map[string]uint64{}
		for i, id := range s.identify(ly, keys) {
			if trusted {
				flags[id] |= flag(notes[i].Deleted)*wasDeleted | flag(notes[i].Rekeyed)*wasRekeyed
			}
			if _, ok := s.found.Get(ly, id); !ok {
				s.found.Put(ly, id, Tuple{[]uint64{0}, []bundle.Row{nil}})
			}
		}
		return s.read(ly, keys, flags)
	})
}

func (s *survey) identify(ly *Layer, rows []bundle.Row) []string {
	s.Breathe()
	keys := make([]bundle.Row, len(rows))
	for i, row := range rows {
		keys[i] = ly.KeyOf(row)
	}
	s.toWire(ly, keys)
	ids := make([]string, len(rows))
	for i, key := range keys {
		ids[i] = ly.Identity(key)
	}
	return ids
}

func (s *survey) read(ly *Layer, keys []bundle.Row, flags map[string]uint64) error {
	return s.Tx.Rows(&ly.Layer, keys, func(rows []bundle.Row) error {
		for i, id := range s.identify(ly, rows) {
			if err := s.admit(ly, id, rows[i]); err != nil && s.as == edits {
				return holdFor(ly, err)
			}
			s.found.Put(ly, id, Tuple{[]uint64{flags[id]}, []bundle.Row{rows[i]}})
		}
		if keys == nil {
			s.Progress.Add(int64(len(rows)))
		}
		return s.err
	})
}

// admit finds a row that cannot travel, or that cannot be told from another.
func (s *survey) admit(ly *Layer, id string, row bundle.Row) error {
	if !ly.Numbered {
		if t, ok := s.found.Get(ly, id); ok && t.Rows[0] != nil && !slices.Equal(ly.KeyOf(t.Rows[0]), ly.KeyOf(row)) {
			return &store.UnfitError{Reason: "two rows have one key, spelt in two ways; change or delete one of them"}
		}
	}
	return ly.check(row)
}

func (s *survey) conclude() error {
	if err := s.findBirths(); err != nil {
		return err
	}
	for _, ly := range s.layers {
		had, counts := ly.Rows, Counts{}
		for items := range s.found.Batches(ly) {
			s.compareBatch(ly, items, &counts)
		}
		if err := s.checkHold(ly, had, counts); err != nil {
			return err
		}
	}
	return s.err
}

// findBirths gives each new row of a numbered layer its identity.
func (s *survey) findBirths() error {
	// Whatever refers to a number that changes hands now means the new row, so
	// it is gathered too, while the old identities can still be worked out.
	for ly, items := range s.found.All() {
		if !ly.Numbered {
			continue
		}
		s.Prefetch(ly, IDs(items))
		var replaced []string
		for _, it := range items {
			if row := it.Rows[0]; row != nil && s.isNew(ly, s.Record(ly, it.ID), it.Nums[0]) {
				key := row[ly.Key[0]].Num
				s.born.Put(ly, be64(key), Tuple{Rows: []bundle.Row{{{Kind: bundle.Birth, Data: "........", Num: key}}}})
				replaced = append(replaced, it.ID)
			}
		}
		if err := s.gatherReferrers(ly, replaced); err != nil {
			return err
		}
	}
	var last *Layer
	var prefix string
	for ly, items := range s.born.All() {
		if ly != last {
			last, prefix = ly, string(s.RandomBytes(bundle.BirthSize))
		}
		owners := make([]string, len(items))
		for i, it := range items {
			owners[i] = ownerKey(ly, it.Rows[0][0].Num)
		}
		s.state.prefetch(owners)
		for _, it := range items {
			birth := &it.Rows[0][0]
			birth.Data = prefix
			s.born.Put(ly, it.ID, it.Tuple)
			s.occupy(ly, *birth, birth.Num)
		}
	}
	return s.err
}

// isNew tells a new row from the one that had its number before.
func (s *survey) isNew(ly *Layer, old Record, flags uint64) bool {
	switch {
	case flags&wasRekeyed != 0:
		return true
	case old.InTable() != nil:
		return flags&wasDeleted != 0 && ly.Table.Reuses
	}
	return !old.Known() || ly.Table.Reuses || s.parks
}

func (s *survey) gatherReferrers(parent *Layer, ids []string) error {
	for _, k := range parent.Inbound {
		ly := k.Child
		if !k.ToKey() || ly.Held != "" || !ly.usable() {
			continue
		}
		for matches := range s.matches(keyLink+k.key, ids) {
			s.Prefetch(ly, matchIDs(matches))
			var keys []bundle.Row
			var added []string
			for _, m := range matches {
				row := s.Record(ly, m.ID).InTable()
				if _, ok := s.found.Get(ly, m.ID); !ok && row != nil {
					keys, added = append(keys, ly.KeyOf(row)), append(added, m.ID)
				}
			}
			if keys == nil {
				continue
			}
			if err := s.read(ly, s.Local(ly, keys...), nil); err != nil {
				return err
			}
			if slices.ContainsFunc(k.Columns, ly.IsKey) {
				if err := s.gatherReferrers(ly, added); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *survey) compareBatch(ly *Layer, items []Item, counts *Counts) {
	rows, ids := make([]bundle.Row, len(items)), IDs(items)
	for i, it := range items {
		rows[i] = it.Rows[0]
	}
	s.toWire(ly, rows)
	for i, row := range rows {
		if row != nil {
			ids[i] = ly.Identity(row)
		}
	}
	s.Prefetch(ly, append(IDs(items), ids...))
	for i, it := range items {
		if ids[i] != it.ID {
			s.compare(ly, it.ID, nil, counts)
		}
		s.compare(ly, ids[i], rows[i], counts)
	}
}

// compare deals with one row, which the table now holds as now.
func (s *survey) compare(ly *Layer, id string, now bundle.Row, counts *Counts) {
	old := s.Record(ly, id)
	seen := old.InTable()
	for i := 0; seen != nil && i < len(now); i++ {
		if ly.Columns[i].Dropped {
			now[i] = seen[i]
		}
	}
	if seen != nil {
		s.keepBound(seen, now)
	}
	if ly.Same(seen, now) {
		if s.parks {
			// The office's own copy has these paths, so its files are the ones meant.
			s.cite(ly, id, nil, now, citedHere)
		}
		return
	}
	var patch bundle.Row
	if seen != nil && now != nil {
		patch = ly.Diff(seen, now)
		for i, v := range patch {
			if v.Kind != bundle.Unset && ly.Table.Holds(&ly.Columns[i], Plain(seen[i]), v) {
				if patch[i] = (bundle.Value{}); s.as == edits && seen[i].Kind != bundle.Geometry {
					ly.Rounded = including(ly.Rounded, ly.Columns[i].Name)
				}
			} else if v.Kind == bundle.Geometry && seen[i].Kind == bundle.Geometry && !ly.Table.KeepsSRID {
				// The editor moved the vertices, in the system that they were in.
				patch[i].Num = seen[i].Num
			}
		}
	}
	var rec Record
	switch {
	case patch != nil && !slices.ContainsFunc(patch, func(v bundle.Value) bool { return v.Kind != bundle.Unset }):
		if rec = old; s.as == edits || s.parks {
			// An editor rounded a value. The next import writes it back.
			rec.Fit, rec.Stored, rec.Mend = max(old.Fit, Altered), now, true
		}
	case s.as == noise || s.as == damage:
		rec = s.tolerate(ly, old, now, patch)
		if s.parks && now != nil && ly.Existing == AdoptRows {
			rec = s.log(ly, id, rec, change{after: now})
		}
	default:
		counts.Add(opOf(seen, now), 1)
		rec = s.accept(ly, id, old, now, patch)
	}
	s.storeCiting(ly, id, old, rec, citedHere*flag(s.as == edits))
}

// tolerate records what the table holds, and leaves the base row as it is.
func (s *survey) tolerate(ly *Layer, rec Record, now, patch bundle.Row) Record {
	if rec.Stored = now; patch == nil || s.as == damage || rec.Fit == Behind {
		s.astray = true
		rec.Fit, rec.Mend = Behind, true
		return rec
	}
	rec.Fit = Altered
	for i, v := range patch {
		if v.Kind != bundle.Unset {
			ly.Altered = including(ly.Altered, ly.Columns[i].Name)
		}
	}
	return rec
}

func including(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(slices.Clip(names), name)
}

// accept writes a difference into the open revision and the base.
func (s *survey) accept(ly *Layer, id string, old Record, now, patch bundle.Row) Record {
	c := change{before: old.Row, after: now, echo: s.as == effects}
	if old.Fit == Behind {
		// The edit was made on the older row, and central must judge it so.
		c.before = old.Stored
	}
	if patch != nil {
		c.after = c.before.Patched(patch)
	}
	rec := old
	if !ly.Same(c.before, c.after) {
		rec = s.log(ly, id, old, c)
	}
	if c.echo && patch != nil && old.Seq == s.open.Seq {
		// What the author sent first is what it still has.
		rec.Sent = ly.KeyOf(c.before).Patched(ly.Diff(c.after, c.before)).Patched(old.Sent)
	}
	if old.Fit == Behind && patch != nil && old.Row != nil {
		c.after = old.Row.Patched(patch)
	}
	if rec = rec.with(c.after); !ly.Same(c.after, now) {
		rec.Fit, rec.Stored = max(old.Fit, Altered), now
		rec.Mend = old.Mend || !ly.Same(old.InTable().Patched(patch), now)
	}
	return rec
}
