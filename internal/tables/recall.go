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

// kinship is how the notes that a database has for a key stand to those that another copy of it has sealed.
type kinship uint64

const (
	unrelated kinship = iota
	// continued notes are all that were sealed, and perhaps more.
	continued
	// forked notes each have what the other lacks.
	forked
	// overtaken notes are only some of those that were sealed.
	overtaken
)

// recollection is what another copy has sealed of a key, and how this copy's notes stand to that.
type recollection struct {
	sealedKey
	kin kinship
}

var recollectionCodec = ledger.Codec[recollection]{
	Encode: func(r recollection) state.Tuple {
		return state.Tuple{Nums: []uint64{uint64(r.kin)}, Rows: r.tuple().Rows}
	},
	Decode: func(t state.Tuple) recollection {
		return recollection{sealedKey: sealedKeyOf(t), kin: kinship(t.Nums[0])}
	},
}

var stampsCodec = ledger.Codec[[]store.Stamp]{
	Encode: func(stamps []store.Stamp) state.Tuple { return ledger.ValueCodec.Encode(packStamps(stamps)) },
	Decode: func(t state.Tuple) []store.Stamp { return unpackStamps(ledger.ValueCodec.Decode(t)) },
}

func countShared(a, b []store.Stamp) (n int) {
	for _, s := range a {
		if _, found := slices.BinarySearch(b, s); found {
			n++
		}
	}
	return n
}

func kinshipOf(own, sealed []store.Stamp) kinship {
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

// closer reports whether a says more than b of the notes own.
func closer(own []store.Stamp, a, b sealedKey) bool {
	return cmp.Or(
		cmp.Compare(countShared(own, a.stamps), countShared(own, b.stamps)),
		cmp.Compare(kinshipOf(own, a.stamps), kinshipOf(own, b.stamps)),
	) > 0
}

var errPeeked = errors.New("the notes were only read")

// recall finds, at a unit, the keys whose notes another copy of the database has sealed.
// Where this copy goes on from there, the row as sealed is taken for what the table held.
func (s *survey) recall() error {
	if s.IsCentral() || len(s.runs) == 0 {
		return nil
	}
	files := s.listNotes()
	for _, ly := range s.Layers.Synced() {
		all := s.runs[ly]
		elsewhere := slices.DeleteFunc(slices.Clone(files), func(h notesHeader) bool {
			return len(all) == 0 || h.layer != ly.ID || h.span.end < all[0].start || h.span.start > all[len(all)-1].end || s.Log.Has(h.revision)
		})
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
		for items := range s.recalled.Batches(ly) {
			for _, it := range items {
				if it.Value.kin == continued {
					s.assumeSealed(ly, it.Value.sealedKey)
				}
			}
		}
	}
	return s.Err()
}

// peekNotes returns the stamps of each noted key, and leaves the notes in place.
func (s *survey) peekNotes(ly *ledger.Layer) (*ledger.Set[[]store.Stamp], error) {
	own := ledger.NewSet(s.Layers, stampsCodec)
	err := s.tx.Savepoint(func() error {
		err := s.tx.Notes(&ly.Layer, func(notes []store.Note) error {
			for _, n := range notes {
				own.Put(ly, ly.Identity(n.Key), n.Stamps)
			}
			return nil
		})
		return cmp.Or(err, errPeeked)
	})
	if errors.Is(err, errPeeked) {
		return own, nil
	}
	return nil, err
}

func (s *survey) match(ly *ledger.Layer, own *ledger.Set[[]store.Stamp], k sealedKey) {
	if len(k.key) <= slices.Max(ly.Key) {
		return
	}
	id := ly.Identity(k.key)
	stamps, ok := own.Get(ly, id)
	if !ok {
		return
	}
	kin := kinshipOf(stamps, k.stamps)
	if best, ok := s.recalled.Get(ly, id); kin == unrelated || ok && !closer(stamps, k, best.sealedKey) {
		return
	}
	s.recalled.Put(ly, id, recollection{sealedKey: k, kin: kin})
}

// assumeSealed records that the table held a row as another copy has sealed it.
func (s *survey) assumeSealed(ly *ledger.Layer, k sealedKey) {
	assume := func(id string, row wire.Row) {
		if old := s.Base.Get(ly, id); !ly.Same(old.InTable(), row) {
			s.Base.Store(ly, id, old, old.WithApart(row))
		}
	}
	// The other copy may have had columns that this one has not.
	row := ly.Whole(k.row[:min(len(k.row), len(ly.Columns))])
	if row == nil || ly.Identity(row) != k.was {
		assume(k.was, nil)
	}
	if row == nil {
		return
	}
	if key := row[ly.Key[0]]; ly.Numbered && key.Kind == wire.Birth && !s.Numbers.Lookup(ly, key).Known {
		s.Numbers.Occupy(ly, key, k.key[ly.Key[0]].Num)
	}
	assume(ly.Identity(row), row)
}

// unsealed returns those of a note's stamps that count as edits, and flags that say how to take its row.
func (s *survey) unsealed(ly *ledger.Layer, n store.Note) (stamps []store.Stamp, flags uint64) {
	if s.recalled.Empty() {
		return n.Stamps, 0
	}
	t, ok := s.recalled.Get(ly, ly.Identity(n.Key))
	if !ok {
		return n.Stamps, 0
	}
	kin, sealed := t.kin, t.stamps
	stamps = n.Stamps
	if kin == continued {
		stamps = slices.DeleteFunc(slices.Clone(stamps), func(s store.Stamp) bool { return slices.Contains(sealed, s) })
	}
	// Two copies can make the same stamps for different work if those have no time.
	switch {
	case kin == forked || sealed[0].Time() < 0:
		flags = inTwoCopies
	case kin == overtaken:
		flags = sealedElsewhere
	}
	return stamps, flags
}
