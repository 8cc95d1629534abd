package tables

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// survey compares rows of the tables with the base. It gathers them first, under
// the identities that they had; then finds the new rows; and only then compares,
// when a reference to a new row can be told from one to an old row.
type survey struct {
	*Tables
	as reading
	Decision
	// found holds a finding for each row.
	found *ledger.Set[finding]
	// born holds the birth id of each new row of a numbered layer.
	born   *ledger.Set[ledger.Birth]
	astray bool
	// parks says that the tables are an office's own copies, as in [Ledger.Reconcile].
	parks bool
	// heldBack marks the held layers that may have unsealed edits, and waitsFor is one on which an edit rests.
	heldBack map[*ledger.Layer]bool
	waitsFor *ledger.Layer
	// heldNotes holds the waiting notes of held layers, but for the unreadable ones.
	heldNotes  map[*ledger.Layer]*ledger.Set[[]store.Stamp]
	unreadable map[*ledger.Layer]bool
	// withheld holds the inserts and deletes that are undone or set aside.
	withheld *ledger.Set[withholding]
	// verdicts says which columns are suspects, and likely which of those are likely references.
	verdicts, likely ledger.Verdicts

	// runs holds each layer's saves. recalled holds, by local key, what another copy has
	// sealed; noted, by identity, the first and last run and the sealedKey of each noted row.
	runs     map[*ledger.Layer]runs
	recalled *ledger.Set[recollection]
	noted    *ledger.Set[notedKey]
	// undone marks the layers in which a save has undone an earlier one, and keptOut those with an edit that is not sealed as one.
	undone, keptOut map[*ledger.Layer]bool
	// doubted holds the layers with numbers in doubt, and used those of the numbers that edits name.
	doubted map[wire.LayerID]*ledger.Layer
	used    *ledger.Marks
	// aside holds the edits that are not to go in, by their cause.
	aside map[string]*ledger.Set[ledger.Versions]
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

func (f finding) tuple() state.Tuple {
	if f.key == nil {
		return state.Tuple{Nums: []uint64{f.flags}, Rows: []wire.Row{f.row}}
	}
	return state.Tuple{Nums: []uint64{f.flags, f.birth, f.first, f.last}, Rows: []wire.Row{f.row, f.key, {f.stamps}}}
}

func findingOf(t state.Tuple) finding {
	f := finding{flags: t.Nums[0], row: t.Rows[0]}
	if len(t.Rows) > 1 {
		f.key, f.stamps = t.Rows[1], t.Rows[2][0]
		f.birth, f.first, f.last = t.Nums[1], t.Nums[2], t.Nums[3]
	}
	return f
}

func (ts *Tables) newSurvey(as reading) *survey {
	return &survey{
		Tables: ts, as: as,
		found:    ledger.NewSet(ts.Layers, ledger.Codec[finding]{Encode: finding.tuple, Decode: findingOf}),
		born:     ledger.NewSet(ts.Layers, ledger.BirthCodec),
		recalled: ledger.NewSet(ts.Layers, recollectionCodec),
		noted:    ledger.NewSet(ts.Layers, notedKeyCodec),
		withheld: ledger.NewSet(ts.Layers, withholdingCodec),
		used:     ts.Layers.NewMarks(),

		runs:       map[*ledger.Layer]runs{},
		aside:      map[string]*ledger.Set[ledger.Versions]{},
		heldBack:   map[*ledger.Layer]bool{},
		heldNotes:  map[*ledger.Layer]*ledger.Set[[]store.Stamp]{},
		unreadable: map[*ledger.Layer]bool{},
		undone:     map[*ledger.Layer]bool{},
		keptOut:    map[*ledger.Layer]bool{},
		verdicts:   ledger.Verdicts{},
		likely:     ledger.Verdicts{},
	}
}

// gather takes a layer's notes and reads those rows, or with all, every row.
func (s *survey) gather(ly *ledger.Layer, all bool) error {
	if all {
		s.Progress.Start("comparing "+ly.Name, ly.Rows)
		for id, r := range s.Base.All(ly) {
			if r.InTable() != nil {
				s.found.Put(ly, id, finding{})
			}
		}
		if err := s.read(ly, nil, nil); err != nil {
			return err
		}
	}
	// What the triggers noted while they were out of step says nothing of identity.
	trusted := s.as == edits && !ly.Recheck && ly.Table.Capture != store.Gone
	ly.Compared()
	return s.tx.Notes(&ly.Layer, func(notes []store.Note) error {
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
				f.row = t.row
			}
			s.found.Put(ly, id, f)
		}
		return s.read(ly, keys, findings)
	})
}

func (s *survey) readNote(ly *ledger.Layer, n store.Note, trusted bool) (f finding) {
	stamps, flags := s.unsealed(ly, n)
	f.flags = flags
	for _, stamp := range stamps {
		if trusted {
			f.flags |= state.Flag(stamp.Op() == store.Deleted)*wasDeleted | state.Flag(stamp.Op() == store.Rekeyed)*wasRekeyed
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

func (s *survey) identify(ly *ledger.Layer, rows []wire.Row) []string {
	s.TrimCaches()
	keys := make([]wire.Row, len(rows))
	for i, row := range rows {
		keys[i] = ly.KeyOf(row)
	}
	s.Numbers.ToWire(ly, keys)
	ids := make([]string, len(rows))
	for i, key := range keys {
		ids[i] = ly.Identity(key)
	}
	return ids
}

func (s *survey) read(ly *ledger.Layer, keys []wire.Row, findings map[string]finding) error {
	return s.tx.Rows(&ly.Layer, keys, func(rows []wire.Row) error {
		for i, id := range s.identify(ly, rows) {
			if err := s.admit(ly, id, rows[i]); err != nil && s.as == edits {
				return holdFor(ly, err)
			}
			f := findings[id]
			f.row = rows[i]
			s.found.Put(ly, id, f)
		}
		if keys == nil {
			s.Progress.Add(int64(len(rows)))
		}
		return s.Err()
	})
}

// admit finds a row that cannot travel, or that cannot be told from another.
func (s *survey) admit(ly *ledger.Layer, id string, row wire.Row) error {
	if !ly.Numbered {
		if t, ok := s.found.Get(ly, id); ok && t.row != nil && !slices.Equal(ly.KeyOf(t.row), ly.KeyOf(row)) {
			return &store.UnfitError{Reason: "two rows have one key, spelt in two ways; change or delete one of them"}
		}
	}
	return ly.Check(row)
}

func (s *survey) conclude() error {
	if err := s.findBirths(); err != nil {
		return err
	}
	for _, ly := range s.Layers.Synced() {
		had, counts := ly.Rows, ledger.Counts{}
		for items := range s.found.Batches(ly) {
			s.compareBatch(ly, items, &counts)
		}
		if err := s.checkHold(ly, had, counts); err != nil {
			return err
		}
	}
	return s.Err()
}

func (s *survey) compareBatch(ly *ledger.Layer, items []ledger.Item[finding], counts *ledger.Counts) {
	rows, ids := make([]wire.Row, len(items)), ledger.IDs(items)
	for i, it := range items {
		rows[i] = it.Value.row
	}
	s.Numbers.ToWire(ly, rows)
	for i, row := range rows {
		if row != nil {
			ids[i] = ly.Identity(row)
		}
	}
	s.Base.Prefetch(ly, append(ledger.IDs(items), ids...))
	for i, it := range items {
		f := it.Value
		if ids[i] != it.ID {
			s.compare(ly, it.ID, nil, f.flags, counts)
		}
		s.compare(ly, ids[i], rows[i], f.flags, counts)
		if f.key != nil && !s.IsCentral() {
			key := sealedKey{key: f.key, was: it.ID, stamps: unpackStamps(f.stamps)}
			s.noted.Put(ly, ids[i], notedKey{sealedKey: key, saves: ledger.Saves{First: f.first, Last: f.last}})
			s.undone[ly] = s.undone[ly] || f.first != f.last
		}
	}
}

// compare deals with one row, which the table now holds as now.
func (s *survey) compare(ly *ledger.Layer, id string, now wire.Row, flags uint64, counts *ledger.Counts) {
	old := s.Base.Get(ly, id)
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
			s.Citations.Cite(ly, id, nil, now, ledger.CitedHere)
		}
		return
	}
	var patch wire.Row
	if seen != nil && now != nil {
		patch = ly.Diff(seen, now)
		for i, v := range patch {
			if v.Kind != wire.Unset && ly.Table.Holds(&ly.Columns[i], ledger.Plain(seen[i]), v) {
				patch[i] = (wire.Value{})
				if s.as == edits && seen[i].Kind != wire.Geometry {
					ly.NoteRounded(ly.Columns[i].Name)
				}
			} else if v.Kind == wire.Geometry && seen[i].Kind == wire.Geometry && !ly.Table.KeepsSRID {
				// The editor moved the vertices, in the system that they were in.
				patch[i].Num = seen[i].Num
			}
		}
	}
	var rec ledger.Record
	switch {
	case patch != nil && !slices.ContainsFunc(patch, func(v wire.Value) bool { return v.Kind != wire.Unset }):
		rec = old
		if s.as == edits || s.parks {
			// An editor rounded a value. The next import writes it back.
			rec.Fit, rec.Stored, rec.Mend = max(old.Fit, ledger.Altered), now, true
		}
	case s.as == noise || s.as == damage:
		rec = s.tolerate(ly, old, now, patch)
		if s.parks && now != nil && ly.Existing == AdoptRows {
			rec = s.Log.Write(ly, id, rec, ledger.Change{After: now})
		}
	case flags&sealedElsewhere != 0:
		rec = old.WithApart(now)
		s.Meta.FellBehind()
	case flags&inTwoCopies != 0:
		s.withhold(ly, id, seen, now, reason.TwoCopies)
		rec = s.setAside(reason.TwoCopies, ly, id, old, now, patch)
	default:
		rec = s.takeEdit(ly, id, old, now, patch, counts)
	}
	s.Base.StoreCiting(ly, id, old, rec, ledger.CitedHere*state.Flag(s.as == edits))
}

// takeEdit puts an edit into the open revision, unless it is to be undone or set aside.
func (s *survey) takeEdit(ly *ledger.Layer, id string, old ledger.Record, now, patch wire.Row, counts *ledger.Counts) ledger.Record {
	seen := old.InTable()
	fate := s.fateOf(ly, seen, now, patch)
	s.waitsFor = cmp.Or(s.waitsFor, fate.waitsFor)
	if fate.undone || now == nil && s.Revives == ly {
		s.withhold(ly, id, seen, now, "")
		return old.WithApart(now)
	}
	counts.Add(ledger.OpOf(seen, now), 1)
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
func (s *survey) tolerate(ly *ledger.Layer, rec ledger.Record, now, patch wire.Row) ledger.Record {
	rec.Stored = now
	if patch == nil || s.as == damage || rec.IsOtherVersion() {
		s.astray = true
		rec.Fit, rec.Mend = ledger.Behind, true
		return rec
	}
	rec.Fit = ledger.Altered
	for i, v := range patch {
		if v.Kind != wire.Unset {
			ly.NoteAltered(ly.Columns[i].Name)
		}
	}
	return rec
}

// accept writes a difference into the open revision and the base.
func (s *survey) accept(ly *ledger.Layer, id string, old ledger.Record, now, patch wire.Row) ledger.Record {
	c := ledger.Change{Before: old.Row, After: now, Echo: s.as == effects}
	if old.IsOtherVersion() {
		// The edit was made on that row, and central must judge it so.
		c.Before = old.Stored
	}
	if patch != nil {
		c.After = c.Before.Patched(patch)
	}
	rec := old
	if !ly.Same(c.Before, c.After) {
		rec = s.Log.Write(ly, id, old, c)
	}
	if c.Echo && patch != nil && old.Seq == s.Log.Open().Seq {
		// What the author sent first is what it still has.
		rec.Sent = ly.KeyOf(c.Before).Patched(ly.Diff(c.After, c.Before)).Patched(old.Sent)
	}
	if old.IsOtherVersion() && patch != nil && old.Row != nil {
		c.After = old.Row.Patched(patch)
	}
	rec = rec.With(c.After)
	if !ly.Same(c.After, now) {
		rec.Fit, rec.Stored = max(old.Fit, ledger.Altered), now
		rec.Mend = old.Mend || !ly.Same(old.InTable().Patched(patch), now)
	}
	return rec
}
