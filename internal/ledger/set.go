package ledger

import (
	"iter"
	"strings"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Set is an ordered working set, by layer and row, that may be larger than
// memory. It lasts until the ledger is closed.
type Set struct {
	of     *Layers
	prefix string
	layers map[wire.LayerID]bool
}

// Item is one entry of a [Set].
type Item struct {
	ID string
	state.Tuple
}

// NewSet returns an empty set.
func (ls *Layers) NewSet() *Set {
	return &Set{of: ls, prefix: ls.state.NewScratchPrefix(), layers: map[wire.LayerID]bool{}}
}

// Empty reports whether nothing was ever put.
func (s *Set) Empty() bool { return len(s.layers) == 0 }

// Has reports whether anything was ever put for a layer.
func (s *Set) Has(ly *Layer) bool { return s.layers[ly.ID] }

// Put adds or replaces an entry.
func (s *Set) Put(ly *Layer, id string, t state.Tuple) {
	s.layers[ly.ID] = true
	s.of.state.Scratch.Put(s.prefix+ly.Prefix+id, t.Encode())
}

// Delete removes an entry.
func (s *Set) Delete(ly *Layer, id string) { s.of.state.Scratch.Put(s.prefix+ly.Prefix+id, "") }

// Get returns an entry, if there is one.
func (s *Set) Get(ly *Layer, id string) (state.Tuple, bool) {
	if !s.layers[ly.ID] {
		return state.Tuple{}, false
	}
	v := s.of.state.Scratch.Get(s.prefix + ly.Prefix + id)
	if v == "" {
		return state.Tuple{}, false
	}
	return s.of.state.Tuple(v, 0, 0), true
}

// Batches yields the entries of a layer in order: all, or those under the given
// prefixes. A batch does not show what is put while it is handled.
func (s *Set) Batches(ly *Layer, prefixes ...string) iter.Seq[[]Item] {
	return func(yield func([]Item) bool) {
		if !s.layers[ly.ID] {
			return
		}
		stem, all := s.prefix+ly.Prefix, prefixes == nil
		if all {
			prefixes = []string{""}
		}
		for pairs := range s.of.state.Scratch.Scan(state.Prefixed(stem, prefixes)...) {
			items := make([]Item, len(pairs))
			for i, p := range pairs {
				items[i] = Item{ID: strings.TrimPrefix(p.Key, stem), Tuple: s.of.state.Tuple(p.Value, 0, 0)}
			}
			if all {
				s.of.TrimCaches()
			}
			if !yield(items) {
				return
			}
		}
	}
}

// All yields the entries of every layer, parents first.
func (s *Set) All() iter.Seq2[*Layer, []Item] {
	return func(yield func(*Layer, []Item) bool) {
		for _, ly := range s.of.All() {
			for items := range s.Batches(ly) {
				if !yield(ly, items) {
					return
				}
			}
		}
	}
}

// IDs returns the ids of items.
func IDs(items []Item) []string {
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = it.ID
	}
	return ids
}
