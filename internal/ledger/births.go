package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// unnamed stands in for the birth id of a row that has no note to take one from.
const unnamed = "........"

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
			f := findingOf(it.Tuple)
			if f.row == nil || !s.isNew(ly, s.Record(ly, it.ID), f.flags) {
				continue
			}
			birth := wire.Value{Kind: wire.Birth, Data: unnamed, Num: f.row[ly.Key[0]].Num}
			if s.Record(ly, it.ID).Known() {
				s.noteReused(ly, birth.Num)
			}
			if f.birth != 0 {
				birth.Data = s.birthPrefix(s.runs[ly][f.birth-1])
			}
			s.born.Put(ly, be64(birth.Num), Tuple{Rows: []wire.Row{{birth}}})
			replaced = append(replaced, it.ID)
		}
		if err := s.gatherReferrers(ly, replaced); err != nil {
			return err
		}
	}
	var last *Layer
	var prefix string
	for ly, items := range s.born.All() {
		if ly != last {
			last, prefix = ly, string(s.RandomBytes(wire.BirthSize))
		}
		var wanted []string
		for _, it := range items {
			wanted = append(wanted, ownerKey(ly, it.Rows[0][0].Num), numberKey(ly, it.Rows[0][0]))
		}
		s.state.prefetch(wanted)
		for _, it := range items {
			birth := &it.Rows[0][0]
			// A clock that repeats itself must not give a new row the identity of an old one.
			if birth.Data == unnamed || s.number(ly, *birth).known {
				birth.Data = prefix
				s.born.Put(ly, it.ID, it.Tuple)
			}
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
			var keys []wire.Row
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
