package ledger

import (
	"iter"
	"strings"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Set is a working set of values, ordered by layer and id, that may be larger than memory.
// It lasts until the transaction ends.
type Set[T any] struct {
	layers *Layers
	codec  Codec[T]
	prefix string
	// used marks the layers for which anything was ever put.
	used map[wire.LayerID]bool
}

// Item is one entry of a [Set].
type Item[T any] struct {
	ID    string
	Value T
}

// Codec turns a set's values into tuples, and back.
type Codec[T any] struct {
	Encode func(T) state.Tuple
	Decode func(state.Tuple) T
}

// NewSet returns an empty set.
func NewSet[T any](layers *Layers, codec Codec[T]) *Set[T] {
	prefix := layers.state.NewScratchPrefix()
	return &Set[T]{layers: layers, codec: codec, prefix: prefix, used: map[wire.LayerID]bool{}}
}

// Empty reports whether nothing was ever put.
func (s *Set[T]) Empty() bool { return len(s.used) == 0 }

// Has reports whether anything was ever put for a layer.
func (s *Set[T]) Has(ly *Layer) bool { return s.used[ly.ID] }

// Put adds or replaces an entry.
func (s *Set[T]) Put(ly *Layer, id string, value T) {
	s.used[ly.ID] = true
	s.layers.state.Scratch.Put(s.prefix+ly.Prefix+id, s.layers.state.Pack(s.codec.Encode(value)))
}

// Add puts the zero value, which is all that an entry of [Marks] needs.
func (s *Set[T]) Add(ly *Layer, id string) {
	var zero T
	s.Put(ly, id, zero)
}

// Delete removes an entry.
func (s *Set[T]) Delete(ly *Layer, id string) { s.layers.state.Scratch.Put(s.prefix+ly.Prefix+id, "") }

// Contains reports whether there is an entry.
func (s *Set[T]) Contains(ly *Layer, id string) bool { return s.stored(ly, id) != "" }

// Get returns an entry's value, if there is one.
func (s *Set[T]) Get(ly *Layer, id string) (value T, ok bool) {
	stored := s.stored(ly, id)
	if stored == "" {
		return value, false
	}
	return s.decode(stored), true
}

func (s *Set[T]) stored(ly *Layer, id string) string {
	if !s.used[ly.ID] {
		return ""
	}
	return s.layers.state.Scratch.Get(s.prefix + ly.Prefix + id)
}

func (s *Set[T]) decode(stored string) T { return s.codec.Decode(s.layers.state.Tuple(stored, 0, 0)) }

// Batches yields the entries of a layer in order: all, or those whose ids start with one of
// the prefixes. A batch does not show what is put while it is handled.
func (s *Set[T]) Batches(ly *Layer, prefixes ...string) iter.Seq[[]Item[T]] {
	return func(yield func([]Item[T]) bool) {
		if !s.used[ly.ID] {
			return
		}
		stem := s.prefix + ly.Prefix
		all := prefixes == nil
		if all {
			prefixes = []string{""}
		}
		for pairs := range s.layers.state.Scratch.Scan(state.Prefixed(stem, prefixes)...) {
			items := make([]Item[T], len(pairs))
			for i, p := range pairs {
				items[i] = Item[T]{ID: strings.TrimPrefix(p.Key, stem), Value: s.decode(p.Value)}
			}
			if all {
				s.layers.TrimCaches()
			}
			if !yield(items) {
				return
			}
		}
	}
}

// All yields the entries of every layer, parents first.
func (s *Set[T]) All() iter.Seq2[*Layer, []Item[T]] {
	return func(yield func(*Layer, []Item[T]) bool) {
		for _, ly := range s.layers.All() {
			for items := range s.Batches(ly) {
				if !yield(ly, items) {
					return
				}
			}
		}
	}
}

// IDs returns the ids of items.
func IDs[T any](items []Item[T]) []string {
	ids := make([]string, len(items))
	for i, it := range items {
		ids[i] = it.ID
	}
	return ids
}
