// Package state is the ordered map of bytes in which a node keeps all of its sync state. The map
// lives in the node's database, so it commits with the rows.
//
// keys.go lists every kind of entry, with the package that owns it. Only that package writes it.
package state

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
)

// State is the stored map within one transaction, and a scratch map for working sets that may be larger than memory.
//
// The first error of either sticks. After it, reads find nothing, and the transaction cannot
// commit. So code that only reads and writes state need not check an error at each step.
type State struct {
	*Map
	// Scratch is thrown away with the transaction.
	Scratch *Scratch

	// file holds the scratch map once that has outgrown its cache.
	file *scratchFile
	// prefixes counts the calls of NewScratchPrefix.
	prefixes uint32
}

// Open returns the state of a transaction. spool is a folder for working files. The caller must call Close.
func Open(stored store.State, spool string) *State {
	s := &State{Map: newMap(stored)}
	open := func() (_ store.State, err error) {
		s.file, err = openScratch(spool)
		return s.file, err
	}
	s.Scratch = &Scratch{cells: &s.cells, pages: pager{fail: s.Fail, limit: scratchCache, pageBytes: lite.PageBytes, open: open}}
	s.Scratch.pages.add(&page{bound: lastBound})
	s.cells.scratch = &s.Scratch.pages
	return s
}

// Close removes the scratch file. It does not write what is cached; call Flush for that.
func (s *State) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// NewScratchPrefix returns a start for keys of the scratch map that no other caller has.
func (s *State) NewScratchPrefix() string {
	s.prefixes++
	return "s" + Num32(s.prefixes)
}

// TrimCaches empties the cache if it is nearly full. It also empties itself when it is quite full, so this
// is only for speed: called between batches, it lets what is prefetched for one stay until it is used.
func (s *State) TrimCaches() { s.trim(softCache) }

// Suffixes yields, in batches, what follows prefix in the keys that start with it.
func (s *State) Suffixes(prefix string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for pairs := range s.keys(SpanOf(prefix)) {
			ids := make([]string, len(pairs))
			for i, p := range pairs {
				ids[i] = p.Key[len(prefix):]
			}
			if !yield(ids) {
				return
			}
		}
	}
}

// Drain deletes the entries of a span, after showing each key to fn.
func (s *State) Drain(span store.Span, fn func(key string)) {
	for pairs := range s.keys(span) {
		s.TrimCaches()
		for _, p := range pairs {
			fn(p.Key)
			s.Put(p.Key, "")
		}
	}
}

// ClearBelow deletes the entries whose keys are stem and then a number below limit.
func (s *State) ClearBelow(stem string, limit uint64) {
	s.Drain(store.Span{From: stem, To: stem + Num(limit)}, func(string) {})
}
