package tables

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// compareAll compares the gathered rows with the base, and deals with each difference as the scan's mode says. It
// returns a heldError if a layer's edits must wait.
func (s *scan) compareAll() error {
	if err := s.findBirths(); err != nil {
		return err
	}
	if err := traceShapes(s); err != nil {
		return err
	}
	for _, ly := range s.Layers.Synced() {
		if err := s.findOffshoots(ly); err != nil {
			return err
		}
		had := ly.Rows
		s.tears = newTearSearch(s, ly)
		var counts ledger.Counts
		for items := range s.found.Batches(ly) {
			s.compareBatch(ly, items, &counts)
		}
		if err := s.checkHold(ly, had, counts); err != nil {
			return err
		}
	}
	return s.Err()
}

func (s *scan) compareBatch(ly *ledger.Layer, items []ledger.Item[finding], counts *ledger.Counts) {
	rows := make([]wire.Row, len(items))
	ids := ledger.IDs(items)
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
		s.saves = ledger.Saves{First: f.first, Last: f.last}
		s.opened = f.opened
		if ids[i] != it.ID {
			// A new row has taken the key, so the one that had it is gone.
			s.compare(ly, it.ID, nil, f.flags, counts)
		}
		s.compare(ly, ids[i], rows[i], f.flags, counts)
		if f.key != nil && !s.IsCentral() {
			key := sealedKey{key: f.key, was: it.ID, stamps: unpackStamps(f.stamps)}
			s.noted.Put(ly, ids[i], notedKey{sealedKey: key, saves: s.saves})
			s.undone[ly] = s.undone[ly] || f.first != f.last
		}
	}
}

// compare deals with one row, which the table now holds as now, in wire form. now is nil if the table lacks the row.
// flags are those of its finding.
func (s *scan) compare(ly *ledger.Layer, id string, now wire.Row, flags uint64, counts *ledger.Counts) {
	old := s.Base.Get(ly, id)
	seen := old.InTable()
	for i := 0; seen != nil && i < len(now); i++ {
		if ly.Columns[i].Dropped {
			now[i] = seen[i]
		}
	}
	if seen != nil {
		s.keepBound(seen, now)
		s.keepSystems(ly, id, seen, now)
	}
	if ly.Same(seen, now) {
		if s.takingOver {
			// The office's own copy has these paths, so its files are the ones meant.
			s.Citations.Cite(ly, id, nil, now, ledger.CitedHere)
		}
		return
	}
	var patch wire.Row
	if seen != nil && now != nil {
		patch = s.diff(ly, seen, now)
		keepUnconverted(ly, old, patch)
	}
	onlyRounded := patch != nil && !slices.ContainsFunc(patch, func(v wire.Value) bool { return v.Kind != wire.Unset })
	var rec ledger.Record
	switch {
	case onlyRounded:
		rec = old
		if s.mode == asEdits || s.takingOver {
			// An editor rounded a value. The next import writes it back.
			rec.Fit = max(old.Fit, ledger.Altered)
			rec.Stored = now
			rec.Mend = true
		}
	case s.mode == asNoise || s.mode == asDamage:
		rec = s.keepBaseRow(ly, old, now, patch)
		if s.takingOver && now != nil && ly.Existing == AdoptRows {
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
	s.Base.StoreCiting(ly, id, old, rec, ledger.CitedHere*state.Flag(s.mode == asEdits))
}

// diff returns the patch from seen to now, without the values that differ only because the table or an editor has
// rounded them.
func (s *scan) diff(ly *ledger.Layer, seen, now wire.Row) wire.Row {
	patch := ly.Diff(seen, now)
	for i, v := range patch {
		switch {
		case v.Kind == wire.Unset:
		case slices.Contains(s.retyped[ly], ly.Columns[i].Name) && !wire.SameNumber(seen[i], v):
			// The new type has cut the value short for good, and history and the units must have that.
		case ly.Table.Holds(&ly.Columns[i], ledger.Plain(seen[i]), v):
			patch[i] = wire.Value{}
			isCut := v.Kind == wire.Text && slices.Contains(ly.Table.Cut, ly.Columns[i].Name)
			if s.mode == asEdits && seen[i].Kind != wire.Geometry && !isCut {
				ly.NoteRounded(ly.Columns[i].Name)
			}
		}
	}
	return patch
}

// takeEdit puts an edit into the open revision, unless it is to be undone or set aside.
func (s *scan) takeEdit(
	ly *ledger.Layer, id string, old ledger.Record, now, patch wire.Row, counts *ledger.Counts,
) ledger.Record {
	seen := old.InTable()
	outcome := s.outcomeOf(ly, seen, now, patch)
	s.waitsFor = cmp.Or(s.waitsFor, outcome.waitsFor)
	if outcome.undone || now == nil && s.Revives == ly {
		s.withhold(ly, id, seen, now, "")
		return old.WithApart(now)
	}
	counts.Add(ledger.OpOf(seen, now), 1)
	if s.usesDoubted(ly, seen, now, patch) {
		outcome.aside = reason.Renumbered
	} else if now == nil && s.audiences[ly] != nil && (unsaved{s.Tables}).hasUnseenChildren(ly, seen, s.opened) {
		outcome.aside = reason.UnseenDelete
	} else if now == nil && !s.IsCentral() && hidesShape(ly, seen) {
		outcome.aside = reason.HiddenShape
	}
	if outcome.aside != "" {
		s.withhold(ly, id, seen, now, outcome.aside)
		return s.setAside(outcome.aside, ly, id, old, now, patch)
	}
	return s.accept(ly, id, old, now, patch)
}

// keepBaseRow records what the table holds, and leaves the base row as it is.
func (s *scan) keepBaseRow(ly *ledger.Layer, rec ledger.Record, now, patch wire.Row) ledger.Record {
	rec.Stored = now
	if patch == nil || s.mode == asDamage || rec.IsOtherVersion() {
		s.needsMend = true
		rec.Fit = ledger.Behind
		rec.Mend = true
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

// accept writes a difference into the open revision, and returns the record that the base is to have for the row.
func (s *scan) accept(ly *ledger.Layer, id string, old ledger.Record, now, patch wire.Row) ledger.Record {
	c := ledger.Change{Before: old.Row, After: now, Echo: s.mode == asEffects, Saves: s.saves}
	if old.IsOtherVersion() {
		// The edit was made on that row, and central must judge it so.
		c.Before = old.Stored
	}
	if patch != nil {
		c.After = c.Before.Patched(patch)
	}
	rec := old
	if !ly.Same(c.Before, c.After) {
		if s.tears != nil {
			s.tears.add(id, c, s.opened)
		}
		logged := c
		if s.audiences[ly] != nil {
			logged = unsaved{s.Tables}.asMade(ly, id, c, s.audiences[ly], s.opened)
		}
		rec = s.Log.Write(ly, id, old, logged)
		if !ly.Same(logged.After, c.After) {
			s.needsMend = true
			return rec.With(logged.After).WithApart(now)
		}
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
		rec.Fit = max(old.Fit, ledger.Altered)
		rec.Stored = now
		rec.Mend = old.Mend || !ly.Same(old.InTable().Patched(patch), now)
	}
	return rec
}
