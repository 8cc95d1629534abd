package tables

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// unnamed stands in for the birth id of a row that has no note to take one from.
const unnamed = "........"

// findBirths gives each new row of a numbered layer its birth id.
func (s *scan) findBirths() error {
	if err := s.collectBirths(); err != nil {
		return err
	}
	s.registerBirths()
	return s.Err()
}

// collectBirths puts the new rows into s.born. Whatever refers to a number that changes hands now means the new
// row, so it is gathered too, while the old identities can still be worked out.
func (s *scan) collectBirths() error {
	for ly, items := range s.found.All() {
		if !ly.Numbered {
			continue
		}
		s.Base.Prefetch(ly, ledger.IDs(items))
		var replaced []string
		for _, it := range items {
			f := it.Value
			if f.row == nil || !s.isNew(ly, s.Base.Get(ly, it.ID), f.flags) {
				continue
			}
			birth := wire.Value{Kind: wire.Birth, Data: unnamed, Num: f.row[ly.Key[0]].Num}
			if s.Base.Get(ly, it.ID).Known() {
				s.Moves.NoteReused(ly, birth.Num)
			}
			if f.birth != 0 {
				birth.Data = s.birthPrefix(s.runs[ly][f.birth-1])
			}
			s.born.Put(ly, state.Num(birth.Num), ledger.Birth{ID: birth})
			replaced = append(replaced, it.ID)
		}
		if err := s.gatherReferrers(ly, replaced); err != nil {
			return err
		}
	}
	return nil
}

// registerBirths records which number each row in s.born has. One with no usable birth id gets a random one.
func (s *scan) registerBirths() {
	var last *ledger.Layer
	var random string
	for ly, items := range s.born.All() {
		if ly != last {
			last = ly
			random = string(s.RandomBytes(wire.BirthSize))
		}
		births, keys := make([]wire.Value, len(items)), make([]int64, len(items))
		for i, it := range items {
			births[i], keys[i] = it.Value.ID, it.Value.ID.Num
		}
		s.Numbers.PrefetchOwners(ly, births, keys)
		for _, it := range items {
			birth := &it.Value.ID
			// A clock that repeats itself must not give a new row the identity of an old one.
			if birth.Data == unnamed || s.Numbers.Lookup(ly, *birth).Known {
				birth.Data = random
				s.born.Put(ly, it.ID, it.Value)
			}
			s.Numbers.Occupy(ly, *birth, birth.Num)
		}
	}
}

// isNew tells a new row from the one that had its number before.
func (s *scan) isNew(ly *ledger.Layer, old ledger.Record, flags uint64) bool {
	switch {
	case flags&wasRekeyed != 0:
		return true
	case old.InTable() != nil:
		return flags&wasDeleted != 0 && ly.Table.Reuses
	}
	return !old.Known() || ly.Table.Reuses || s.takingOver
}

// gatherReferrers adds to the scan the rows that refer to the given rows of parent. Where such a reference is part
// of a key, it adds the rows that refer to those in turn.
func (s *scan) gatherReferrers(parent *ledger.Layer, ids []string) error {
	for _, k := range parent.Inbound {
		ly := k.Child
		if !k.ToKey() || ly.Held != "" || !ly.Usable() {
			continue
		}
		for matches := range s.Base.Referrers(k, ids) {
			s.Base.Prefetch(ly, ledger.MatchIDs(matches))
			var keys []wire.Row
			var added []string
			for _, m := range matches {
				row := s.Base.Get(ly, m.ID).InTable()
				if _, ok := s.found.Get(ly, m.ID); !ok && row != nil {
					keys = append(keys, ly.KeyOf(row))
					added = append(added, m.ID)
				}
			}
			if keys == nil {
				continue
			}
			if err := s.read(ly, s.Numbers.Local(ly, keys...), nil); err != nil {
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

// birthPrefix returns the eight bytes of the birth id for a row that was made in the run r. They are the same in
// every copy of the database that has the row's note. They grow with time, which keeps the rows of one seal together
// in the state and in bundles.
func (s *scan) birthPrefix(r run) string {
	origin := state.Num(s.Meta.Node.ID)
	// A note with no time is known only by its place, which each seal starts anew.
	if r.start < 0 {
		origin += string(s.Meta.Head.ID[:])
	}
	return state.Num(xxhash.Sum64String(origin))[:3] + state.Num(r.start)[3:]
}

// numberBirths makes the numbers of rows born at central final. They too take
// no number that was used before.
func (s *scan) numberBirths() error {
	if !s.IsCentral() || s.born.Empty() {
		return nil
	}
	own := ledger.Vantage{Revision: s.Log.Open().Seq, On: s.Log.Open().Seq - 1}
	if err := s.numbering.NumberBirths(s.born, own); err != nil {
		return err
	}
	// Renumbering leaves notes, which must not pass for a key changed by hand.
	if _, err := s.readBack(asEffects); err != nil {
		return err
	}
	if s.mode == asEdits {
		if err := s.followOwnNumbers(own); err != nil {
			return err
		}
	}
	return s.numbering.Advance()
}

// followOwnNumbers deals with the plain numbers in central's own edits, if some of its new rows
// had to move. There is no unit to ask, so a suspect column holds both layers until it is explained.
func (s *scan) followOwnNumbers(v ledger.Vantage) error {
	in := s.Interpreter(v)
	d := s.NewDraft()
	if !in.AnyMoved() {
		return nil
	}
	for entries := range s.Log.Entries(s.Log.Open().Seq, s.Log.Open().Seq) {
		for _, e := range entries {
			meant, guesses := in.Interpret(e.Layer, e.After)
			if guesses != nil && !e.Layer.IsKey(guesses[0].Column) {
				held := hold(e.Layer, reason.Words(s.Suspects.Question(e.Layer, guesses[0])))
				held.layers = append(held.layers, s.Layers.Get(guesses[0].Layer))
				return held
			}
			if meant != nil {
				d.Put(e.Layer, e.ID, s.Base.Get(e.Layer, e.ID).Row.Patched(meant))
			}
		}
	}
	if d.Empty() {
		return nil
	}
	if err := s.Force(d); err != nil {
		return err
	}
	return s.RecordDraft(d)
}
