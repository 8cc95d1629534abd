package book

import (
	"cmp"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The features of one reply are a fetch. A unit keeps them outside of its tables, and says with each question which
// fetches it has. Central keeps a hash of each feature in those, and so knows what it need not send again, and what has
// changed. If the two should ever disagree, the sum of the result shows that.

// Fetch is the record of one, at either end.
type Fetch struct {
	ID   string      `msgpack:"ID"`
	Unit wire.NodeID `msgpack:"Unit"`
	// Place orders a unit's fetches.
	Place    int   `msgpack:"Place"`
	Features int   `msgpack:"Features"`
	Aged     int64 `msgpack:"Aged"`
}

func (f Fetch) suffix() string { return state.Num(f.Unit) + f.ID }

// Fetches returns a unit's, oldest first.
func (b *Book) Fetches(unit wire.NodeID) []Fetch { return b.fetches(state.Num(unit)) }

func (b *Book) fetches(prefix string) (all []Fetch) {
	for _, value := range b.state.Pairs(state.KeyFetch + prefix) {
		if f := state.Decode[Fetch](b.state, value); f != nil {
			all = append(all, *f)
		}
	}
	slices.SortFunc(all, func(a, b Fetch) int { return cmp.Compare(a.Place, b.Place) })
	return all
}

// FetchIDs returns the ids of a unit's fetches.
func (b *Book) FetchIDs(unit wire.NodeID) (ids []string) {
	for _, f := range b.Fetches(unit) {
		ids = append(ids, f.ID)
	}
	return ids
}

// add records a fetch, unless it has no features.
func (b *Book) add(unit wire.NodeID, id string, sheets []*wire.Sheet) Fetch {
	earlier := b.Fetches(unit)
	added := Fetch{ID: id, Unit: unit, Aged: b.Meta.Age}
	if len(earlier) > 0 {
		added.Place = earlier[len(earlier)-1].Place + 1
	}
	for _, s := range sheets {
		if !s.Gone {
			added.Features += len(s.Rows)
		}
	}
	if added.Features > 0 {
		state.Save(b.state, state.KeyFetch+added.suffix(), &added)
	}
	return added
}

func (b *Book) forgetFetches(prefix string, goes func(Fetch) bool) {
	var gone []string
	for _, f := range b.fetches(prefix) {
		if goes(f) {
			b.state.Put(state.KeyFetch+f.suffix(), "")
			b.state.Clear(state.KeyFetched + f.suffix())
			gone = append(gone, f.ID)
		}
	}
	if gone == nil {
		return
	}
	for key := range b.state.Pairs(state.KeyFeature) {
		if _, fetch := splitFeatureKey(key); slices.Contains(gone, fetch) {
			b.state.Put(state.KeyFeature+key, "")
		}
	}
}

// ForgetFetches empties a unit's store of features.
func (b *Book) ForgetFetches() { b.forgetFetches("", func(Fetch) bool { return true }) }

// FeatureSum returns the hash of a row in local form.
func FeatureSum(row wire.Row) uint64 {
	encoded, _ := row.AppendBinary(nil) // it cannot fail
	return xxhash.Sum64(encoded)
}

// NoteFetch records, at central, the features of a reply. holds names the fetches that the unit has.
func (b *Book) NoteFetch(unit wire.NodeID, id string, sheets []*wire.Sheet, holds []string) {
	f := b.add(unit, id, sheets)
	for _, s := range sheets {
		for _, row := range s.Rows {
			if !s.Gone {
				b.state.Put(state.KeyFetched+f.suffix()+state.Num32(s.Layer)+row[0].Data, state.Num(FeatureSum(row[1:])))
			}
		}
	}
	// Of those that the unit has not confirmed, only the last few can still be on their way.
	b.forgetFetches(state.Num(unit), func(old Fetch) bool {
		return old.Place < f.Place-2*wire.MaxQuestions && !slices.Contains(holds, old.ID)
	})
}

// Fetched returns, at central, the hash of each feature of a layer in some of a unit's fetches, by its identity. Of
// several versions it gives the last.
func (b *Book) Fetched(unit wire.NodeID, fetches []string, layer wire.LayerID) map[string]uint64 {
	sums := map[string]uint64{}
	for _, f := range b.Fetches(unit) {
		if !slices.Contains(fetches, f.ID) {
			continue
		}
		for id, value := range b.state.Pairs(state.KeyFetched + f.suffix() + state.Num32(layer)) {
			sums[id] = uint64(state.NumOf(value))
		}
	}
	return sums
}

// KeepFeatures stores, at a unit, those of a reply. A fetch never changes, since central may count on it at any time.
func (b *Book) KeepFeatures(id string, sheets []*wire.Sheet) {
	if slices.Contains(b.FetchIDs(b.Meta.Node.ID), id) {
		return
	}
	b.add(b.Meta.Node.ID, id, sheets)
	for _, s := range sheets {
		for _, row := range s.Rows {
			if !s.Gone {
				b.state.Put(state.KeyFeature+state.Num32(s.Layer)+row[0].Data+id, state.Tuple{Rows: []wire.Row{row[1:]}}.Encode())
			}
		}
	}
}

// Holds names a unit's newest fetches, as many as are within the limits.
func (b *Book) Holds() (ids []string) {
	features := 0
	for _, f := range slices.Backward(b.Fetches(b.Meta.Node.ID)) {
		if features += f.Features; features > wire.MaxFetched || len(ids) == wire.MaxFetches {
			break
		}
		ids = append(ids, f.ID)
	}
	return ids
}

// TrimFetches forgets a unit's other fetches, unless a question that named them may still be answered.
func (b *Book) TrimFetches() {
	if holds := b.Holds(); b.Waiting(b.Meta.Node.ID) == nil {
		b.forgetFetches("", func(f Fetch) bool { return !slices.Contains(holds, f.ID) })
	}
}

// Features yields, at a unit, those of a layer that came in some fetches. Of several versions it gives that of the fetch
// which is named last. It starts after an identity, and goes in their order.
func (b *Book) Features(layer wire.LayerID, fetches []string, after string) iter.Seq2[string, wire.Row] {
	stem := state.KeyFeature + state.Num32(layer)
	if after != "" {
		after += "\xff"
	}
	return func(yield func(string, wire.Row) bool) {
		var id, best string
		rank := -1
		flush := func() bool { return rank < 0 || yield(id, b.state.Tuple(best, 0, 1).Rows[0]) }
		for pairs := range b.state.Spans(state.SpanAfter(stem, after)) {
			for _, p := range pairs {
				next, fetch := splitFeatureKey(p.Key[len(stem):])
				if next != id {
					if !flush() {
						return
					}
					id, rank = next, -1
				}
				if at := slices.Index(fetches, fetch); at > rank {
					best, rank = p.Value, at
				}
			}
		}
		flush()
	}
}

func splitFeatureKey(key string) (start, fetch string) {
	return key[:len(key)-wire.QueryIDSize], key[len(key)-wire.QueryIDSize:]
}
