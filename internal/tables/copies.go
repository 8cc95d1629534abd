package tables

import (
	"cmp"
	"errors"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A copy of a unit's database, such as a restored one, may bring notes that another copy has sealed already. The
// files in the unit's folder (notefiles.go) show which, so that only what this copy has changed since is an edit.

// overlap is how the notes that a database has for a key stand to those that another copy of it has sealed.
type overlap uint64

const (
	// unrelated means that the two copies share no note of the key.
	unrelated overlap = iota
	// continued means that this copy has all the notes that were sealed, and perhaps more.
	continued
	// forked means that each copy has notes that the other lacks.
	forked
	// overtaken means that this copy has only some of the notes that were sealed.
	overtaken
)

// earlierSeal is what another copy has sealed of a key, and how this copy's notes stand to that.
type earlierSeal struct {
	sealedKey
	overlap overlap
}

var earlierSealCodec = ledger.Codec[earlierSeal]{
	Encode: func(r earlierSeal) state.Tuple {
		return state.Tuple{Nums: []uint64{uint64(r.overlap)}, Rows: r.tuple().Rows}
	},
	Decode: func(t state.Tuple) earlierSeal {
		return earlierSeal{sealedKey: sealedKeyOf(t), overlap: overlap(t.Nums[0])}
	},
}

var stampsCodec = ledger.Codec[[]store.Stamp]{
	Encode: func(stamps []store.Stamp) state.Tuple { return ledger.ValueCodec.Encode(packStamps(stamps)) },
	Decode: func(t state.Tuple) []store.Stamp { return unpackStamps(ledger.ValueCodec.Decode(t)) },
}

// countShared returns how many stamps are in both lists. b must be sorted.
func countShared(a, b []store.Stamp) (n int) {
	for _, s := range a {
		if _, found := slices.BinarySearch(b, s); found {
			n++
		}
	}
	return n
}

func overlapOf(own, sealed []store.Stamp) overlap {
	switch shared := countShared(own, sealed); {
	case shared == 0:
		return unrelated
	case shared == len(sealed):
		return continued
	case shared == len(own):
		return overtaken
	}
	return forked
}

// matchesBetter reports whether a is a better match than b for own, the stamps that this copy has for the key.
func matchesBetter(own []store.Stamp, a, b sealedKey) bool {
	return cmp.Or(
		cmp.Compare(countShared(own, a.stamps), countShared(own, b.stamps)),
		cmp.Compare(overlapOf(own, a.stamps), overlapOf(own, b.stamps)),
	) > 0
}

// errPeeked rolls back the savepoint in which notes were read, since reading them also removes them.
var errPeeked = errors.New("the notes were only read")

// findEarlierSeals finds, at a unit, the keys whose notes another copy of the database has sealed.
// Where this copy goes on from there, the row as sealed is taken for what the table held.
func (s *scan) findEarlierSeals() error {
	if s.IsCentral() || len(s.runs) == 0 {
		return nil
	}
	headers := listNotes(s.config.NotesDir)
	for _, ly := range s.Layers.Synced() {
		all := s.runs[ly]
		if len(all) == 0 {
			continue
		}
		var elsewhere []notesHeader
		for _, h := range headers {
			sameTime := h.span.end >= all[0].start && h.span.start <= all[len(all)-1].end
			if h.layer == ly.ID && sameTime && !s.Log.Has(h.revision) {
				elsewhere = append(elsewhere, h)
			}
		}
		if len(elsewhere) == 0 {
			continue
		}
		own, err := s.peekNotes(ly)
		if err != nil {
			return err
		}
		for _, h := range elsewhere {
			s.readNotes(h.path, func(k sealedKey) { s.match(ly, own, k) })
		}
		for items := range s.sealedBefore.Batches(ly) {
			for _, it := range items {
				if it.Value.overlap == continued {
					s.assumeSealed(ly, it.Value.sealedKey)
				}
			}
		}
	}
	return s.Err()
}

// peekNotes returns the stamps of each noted key, and leaves the notes in place.
func (s *scan) peekNotes(ly *ledger.Layer) (*ledger.Set[[]store.Stamp], error) {
	own := ledger.NewSet(s.Layers, stampsCodec)
	err := s.peek(ly, func(notes []store.Note) error {
		for _, n := range notes {
			own.Put(ly, ly.Identity(n.Key), n.Stamps)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return own, nil
}

// peek shows fn a layer's notes, and leaves them in place.
func (s *scan) peek(ly *ledger.Layer, fn func([]store.Note) error) error {
	err := s.tx.Savepoint(func() error { return cmp.Or(s.tx.Notes(&ly.Layer, fn), errPeeked) })
	if errors.Is(err, errPeeked) {
		return nil
	}
	return err
}

// match keeps k, which another copy has sealed, if it is the best match so far for this copy's notes of its key.
func (s *scan) match(ly *ledger.Layer, own *ledger.Set[[]store.Stamp], k sealedKey) {
	if len(k.key) <= slices.Max(ly.Key) {
		return
	}
	id := ly.Identity(k.key)
	stamps, ok := own.Get(ly, id)
	if !ok {
		return
	}
	overlap := overlapOf(stamps, k.stamps)
	best, ok := s.sealedBefore.Get(ly, id)
	if overlap == unrelated || ok && !matchesBetter(stamps, k, best.sealedKey) {
		return
	}
	s.sealedBefore.Put(ly, id, earlierSeal{sealedKey: k, overlap: overlap})
}

// assumeSealed records that the table held a row as another copy has sealed it.
func (s *scan) assumeSealed(ly *ledger.Layer, k sealedKey) {
	assume := func(id string, row wire.Row) {
		if old := s.Base.Get(ly, id); !ly.Same(old.InTable(), row) {
			s.Base.Store(ly, id, old, old.WithApart(row))
		}
	}
	// The other copy may have had columns that this one has not.
	row := ly.Widen(k.row[:min(len(k.row), len(ly.Columns))])
	if row == nil || ly.Identity(row) != k.was {
		assume(k.was, nil)
	}
	if row == nil {
		return
	}
	if slices.Contains(row, wire.Value{}) {
		had := s.Base.Get(ly, ly.Identity(row)).InTable()
		if had == nil {
			return // the whole row is then an edit, which central has had
		}
		row = had.Patched(row)
	}
	if key := row[ly.Key[0]]; ly.Numbered && key.Kind == wire.Birth && !s.Numbers.Lookup(ly, key).Known {
		s.Numbers.Occupy(ly, key, k.key[ly.Key[0]].Num)
	}
	assume(ly.Identity(row), row)
}

// unsealed returns those of a note's stamps that count as edits, and flags that say how to take its row.
func (s *scan) unsealed(ly *ledger.Layer, n store.Note) (stamps []store.Stamp, flags uint64) {
	if s.sealedBefore.Empty() {
		return n.Stamps, 0
	}
	earlier, ok := s.sealedBefore.Get(ly, ly.Identity(n.Key))
	if !ok {
		return n.Stamps, 0
	}
	overlap, sealed := earlier.overlap, earlier.stamps
	stamps = n.Stamps
	if overlap == continued {
		stamps = slices.DeleteFunc(slices.Clone(stamps), func(s store.Stamp) bool { return slices.Contains(sealed, s) })
	}
	// Two copies can make the same stamps for different work if those have no time.
	switch {
	case overlap == forked || sealed[0].Time() < 0:
		flags = inTwoCopies
	case overlap == overtaken:
		flags = sealedElsewhere
	}
	return stamps, flags
}
