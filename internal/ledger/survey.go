package ledger

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// survey compares rows of the tables with the base. It gathers them first, under
// the identities that they had; then finds the new rows; and only then compares,
// when a reference to a new row can be told from one to an old row.
type survey struct {
	*Ledger
	as reading
	release
	// found holds a finding for each row.
	found *Set
	// born holds the birth id of each new row of a numbered layer.
	born   *Set
	astray bool
	// parks says that the tables are an office's own copies, as in [Ledger.Reconcile].
	parks bool
	// heldBack marks the held layers that may have unsealed edits, and waitsFor is one on which an edit rests.
	heldBack map[*Layer]bool
	waitsFor *Layer
	// heldNotes holds the waiting notes of held layers, but for the unreadable ones.
	heldNotes  map[*Layer]*Set
	unreadable map[*Layer]bool
	// withheld holds the inserts and deletes that are undone or set aside.
	withheld *Set
	// verdicts says which columns are suspects, and likely which of those are likely references.
	verdicts, likely verdicts

	// runs holds each layer's saves. recalled holds, by local key, what another copy has
	// sealed; noted, by identity, the first and last run and the sealedKey of each noted row.
	runs            map[*Layer]runs
	recalled, noted *Set
	// undone marks the layers in which a save has undone an earlier one, and keptOut those with an edit that is not sealed as one.
	undone, keptOut map[*Layer]bool
	// doubted holds the layers with numbers in doubt, and used those of the numbers that edits name.
	doubted map[wire.LayerID]*Layer
	used    *Set
	// aside holds the edits that are not to go in, by their cause.
	aside map[string]*Set
}

const (
	wasDeleted = 1 << iota
	wasRekeyed
	// sealedElsewhere marks a row that is older than what another copy of the database has sealed.
	sealedElsewhere
	// inTwoCopies marks one that both copies have edited.
	inTwoCopies
)

// finding is a row as the table has it, with what its notes say.
type finding struct {
	// row is in local form, or nil.
	row   wire.Row
	flags uint64
	// key and stamps are the note's, in a seal. birth, first and last are the runs,
	// counted from 1, that made the row, and first and last touched it.
	key                wire.Row
	stamps             wire.Value
	birth, first, last uint64
}

func (f finding) tuple() Tuple {
	if f.key == nil {
		return Tuple{[]uint64{f.flags}, []wire.Row{f.row}}
	}
	return Tuple{[]uint64{f.flags, f.birth, f.first, f.last}, []wire.Row{f.row, f.key, {f.stamps}}}
}

func findingOf(t Tuple) finding {
	f := finding{flags: t.Nums[0], row: t.Rows[0]}
	if len(t.Rows) > 1 {
		f.key, f.stamps = t.Rows[1], t.Rows[2][0]
		f.birth, f.first, f.last = t.Nums[1], t.Nums[2], t.Nums[3]
	}
	return f
}

func (l *Ledger) newSurvey(as reading) *survey {
	return &survey{
		Ledger: l, as: as, found: l.NewSet(), born: l.NewSet(),
		runs: map[*Layer]runs{}, recalled: l.NewSet(), noted: l.NewSet(), used: l.NewSet(), aside: map[string]*Set{},
		heldBack: map[*Layer]bool{}, heldNotes: map[*Layer]*Set{}, unreadable: map[*Layer]bool{},
		undone: map[*Layer]bool{}, keptOut: map[*Layer]bool{}, withheld: l.NewSet(), verdicts: verdicts{}, likely: verdicts{},
	}
}

// gather takes a layer's notes and reads those rows, or with all, every row.
func (s *survey) gather(ly *Layer, all bool) error {
	if all {
		s.Progress.Start("comparing "+ly.Name, ly.Rows)
		for id, r := range s.Records(ly) {
			if r.InTable() != nil {
				s.found.Put(ly, id, finding{}.tuple())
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
		keys := make([]wire.Row, len(notes))
		for i, n := range notes {
			keys[i] = n.Key
		}
		findings := map[string]finding{}
		for i, id := range s.identify(ly, keys) {
			f := s.readNote(ly, notes[i], trusted)
			f.flags |= findings[id].flags
			findings[id] = f
			if t, ok := s.found.Get(ly, id); ok {
				f.row = t.Rows[0]
			}
			s.found.Put(ly, id, f.tuple())
		}
		return s.read(ly, keys, findings)
	})
}

func (s *survey) readNote(ly *Layer, n store.Note, trusted bool) (f finding) {
	stamps, flags := s.unsealed(ly, n)
	f.flags = flags
	for _, stamp := range stamps {
		if trusted {
			f.flags |= flag(stamp.Op() == store.Deleted)*wasDeleted | flag(stamp.Op() == store.Rekeyed)*wasRekeyed
		}
	}
	all := s.runs[ly]
	if len(all) == 0 {
		return f
	}
	f.key, f.stamps = n.Key, packStamps(n.Stamps)
	if len(stamps) > 0 {
		place := func(stamp store.Stamp) uint64 { return uint64(all.of(stamp)) + 1 }
		f.birth, f.first, f.last = place(birthStamp(stamps)), place(stamps[0]), place(stamps[len(stamps)-1])
	}
	return f
}

func (s *survey) identify(ly *Layer, rows []wire.Row) []string {
	s.Breathe()
	keys := make([]wire.Row, len(rows))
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

func (s *survey) read(ly *Layer, keys []wire.Row, findings map[string]finding) error {
	return s.Tx.Rows(&ly.Layer, keys, func(rows []wire.Row) error {
		for i, id := range s.identify(ly, rows) {
			if err := s.admit(ly, id, rows[i]); err != nil && s.as == edits {
				return holdFor(ly, err)
			}
			f := findings[id]
			f.row = rows[i]
			s.found.Put(ly, id, f.tuple())
		}
		if keys == nil {
			s.Progress.Add(int64(len(rows)))
		}
		return s.err
	})
}

// admit finds a row that cannot travel, or that cannot be told from another.
func (s *survey) admit(ly *Layer, id string, row wire.Row) error {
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

func (s *survey) compareBatch(ly *Layer, items []Item, counts *Counts) {
	rows, ids := make([]wire.Row, len(items)), IDs(items)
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
		f := findingOf(it.Tuple)
		if ids[i] != it.ID {
			s.compare(ly, it.ID, nil, f.flags, counts)
		}
		s.compare(ly, ids[i], rows[i], f.flags, counts)
		if f.key != nil && !s.IsCentral() {
			t := sealedKey{key: f.key, was: it.ID, stamps: unpackStamps(f.stamps)}.tuple()
			t.Nums = []uint64{f.first, f.last}
			s.noted.Put(ly, ids[i], t)
			s.undone[ly] = s.undone[ly] || f.first != f.last
		}
	}
}

// compare deals with one row, which the table now holds as now.
func (s *survey) compare(ly *Layer, id string, now wire.Row, flags uint64, counts *Counts) {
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
	var patch wire.Row
	if seen != nil && now != nil {
		patch = ly.Diff(seen, now)
		for i, v := range patch {
			if v.Kind != wire.Unset && ly.Table.Holds(&ly.Columns[i], Plain(seen[i]), v) {
				if patch[i] = (wire.Value{}); s.as == edits && seen[i].Kind != wire.Geometry {
					ly.Rounded = including(ly.Rounded, ly.Columns[i].Name)
				}
			} else if v.Kind == wire.Geometry && seen[i].Kind == wire.Geometry && !ly.Table.KeepsSRID {
				// The editor moved the vertices, in the system that they were in.
				patch[i].Num = seen[i].Num
			}
		}
	}
	var rec Record
	switch {
	case patch != nil && !slices.ContainsFunc(patch, func(v wire.Value) bool { return v.Kind != wire.Unset }):
		if rec = old; s.as == edits || s.parks {
			// An editor rounded a value. The next import writes it back.
			rec.Fit, rec.Stored, rec.Mend = max(old.Fit, Altered), now, true
		}
	case s.as == noise || s.as == damage:
		rec = s.tolerate(ly, old, now, patch)
		if s.parks && now != nil && ly.Existing == AdoptRows {
			rec = s.log(ly, id, rec, change{after: now})
		}
	case flags&sealedElsewhere != 0:
		rec, s.Meta.Apart = old.apart(now), true
	case flags&inTwoCopies != 0:
		s.withhold(ly, id, seen, now, reason.TwoCopies)
		rec = s.setAside(reason.TwoCopies, ly, id, old, now, patch)
	default:
		rec = s.takeEdit(ly, id, old, now, patch, counts)
	}
	s.storeCiting(ly, id, old, rec, citedHere*flag(s.as == edits))
}

// takeEdit puts an edit into the open revision, unless it is to be undone or set aside.
func (s *survey) takeEdit(ly *Layer, id string, old Record, now, patch wire.Row, counts *Counts) Record {
	seen := old.InTable()
	fate := s.fateOf(ly, seen, now, patch)
	s.waitsFor = cmp.Or(s.waitsFor, fate.waitsFor)
	if fate.undone || now == nil && s.revives == ly {
		s.withhold(ly, id, seen, now, "")
		return old.apart(now)
	}
	counts.Add(opOf(seen, now), 1)
	if s.usesDoubted(ly, seen, now, patch) {
		fate.aside = reason.Renumbered
	}
	if fate.aside != "" {
		s.withhold(ly, id, seen, now, fate.aside)
		return s.setAside(fate.aside, ly, id, old, now, patch)
	}
	return s.accept(ly, id, old, now, patch)
}

// tolerate records what the table holds, and leaves the base row as it is.
func (s *survey) tolerate(ly *Layer, rec Record, now, patch wire.Row) Record {
	if rec.Stored = now; patch == nil || s.as == damage || rec.isOtherVersion() {
		s.astray = true
		rec.Fit, rec.Mend = Behind, true
		return rec
	}
	rec.Fit = Altered
	for i, v := range patch {
		if v.Kind != wire.Unset {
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
func (s *survey) accept(ly *Layer, id string, old Record, now, patch wire.Row) Record {
	c := change{before: old.Row, after: now, echo: s.as == effects}
	if old.isOtherVersion() {
		// The edit was made on that row, and central must judge it so.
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
	if old.isOtherVersion() && patch != nil && old.Row != nil {
		c.after = old.Row.Patched(patch)
	}
	if rec = rec.with(c.after); !ly.Same(c.after, now) {
		rec.Fit, rec.Stored = max(old.Fit, Altered), now
		rec.Mend = old.Mend || !ly.Same(old.InTable().Patched(patch), now)
	}
	return rec
}
