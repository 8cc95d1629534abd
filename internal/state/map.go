package state

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/satchel-sync/satchel/internal/store"
)

const (
	// The cache is emptied between batches from softCache bytes, and in the
	// middle of one from hardCache.
	softCache = 4 << 20
	hardCache = 20 << 20
	// keptCache is how much of what was prefetched first outlasts that.
	keptCache = 8 << 20
	// softScratch is how much the working sets hold before they go to a file.
	softScratch = 18 << 20
	// entryCost is what a map entry takes beyond its key and value.
	entryCost = 96
)

// Map is a write-back cache over a [store.State]. It lets the logic go row by
// row while the database sees batches: prefetch, then get and put.
//
// The first error sticks. After it, reads find nothing, and the transaction
// cannot commit.
type Map struct {
	source store.State
	// open makes the source when it is first needed. Until then the cache is all there is.
	open func() (store.State, error)
	// err is the first failure, which the maps of one [State] share.
	err *error
	// cache has "" for a key that is known not to exist. size estimates its bytes.
	cache map[string]string
	size  int
	// dirty lists the keys that were put since the last flush, with repeats.
	dirty []string
	// kept holds the entries that were prefetched first, and outlasts the emptying of the cache. It serves a
	// revision's later passes over its rows. Keeping the latest would lose each just before the next pass came to it.
	kept     map[string]string
	keptSize int
	// order holds dirty[:ordered], for scans while the cache is all there is.
	order   btree.Set[string]
	ordered int
}

// Fail makes err the reason why the transaction cannot commit, unless err is nil or there is a reason already.
func (s *Map) Fail(err error) {
	if *s.err == nil {
		*s.err = err
	}
}

// Remember caches a value that the caller knows to be stored, as from a scan, so that a Get of it is free. It writes
// nothing.
func (s *Map) Remember(key, value string) {
	if s.cache == nil {
		s.cache = map[string]string{}
	}
	s.cache[key] = value
	s.size += len(key) + len(value) + entryCost
}

// keep replaces what is kept for a key, or lets it go if there is no room.
func (s *Map) keep(key, value string) {
	if s.kept == nil {
		s.kept = map[string]string{}
	}
	if old, ok := s.kept[key]; ok {
		s.keptSize -= len(key) + len(old) + entryCost
	}
	if size := s.keptSize + len(key) + len(value) + entryCost; size <= keptCache {
		s.kept[key] = value
		s.keptSize = size
	} else {
		delete(s.kept, key)
	}
}

func (s *Map) cached(key string) (value string, ok bool) {
	value, ok = s.cache[key]
	if !ok {
		value, ok = s.kept[key]
	}
	return value, ok
}

// Forget drops all that is cached, written or not. The caller must call it after the database has rolled back to a
// savepoint.
func (s *Map) Forget() {
	s.kept = nil
	s.keptSize = 0
	s.empty()
}

func (s *Map) empty() {
	clear(s.cache)
	s.dirty = s.dirty[:0]
	s.size = 0
	s.ordered = 0
}

// trim flushes and empties the cache if it holds more than limit bytes.
func (s *Map) trim(limit int) {
	if s.size > limit {
		s.Flush()
		s.empty()
	}
}

// Get returns "" for a key that does not exist.
func (s *Map) Get(key string) string {
	value, ok := s.cached(key)
	if ok || s.source == nil || *s.err != nil {
		return value
	}
	s.trim(hardCache)
	s.Fail(s.source.Get([]string{key}, func(p store.Pair) { value = p.Value }))
	s.Remember(key, value)
	return value
}

// Prefetch makes the next gets of these keys free, as far as the cache has room.
func (s *Map) Prefetch(keys []string) {
	if s.source == nil || *s.err != nil {
		return
	}
	keys = slices.DeleteFunc(keys, func(k string) bool {
		_, ok := s.cached(k)
		return ok
	})
	if len(keys) == 0 {
		return
	}
	for _, k := range keys {
		s.Remember(k, "")
	}
	s.Fail(s.source.Get(keys, func(p store.Pair) {
		s.keep(p.Key, p.Value)
		if s.size < hardCache {
			s.Remember(p.Key, p.Value)
		} else {
			delete(s.cache, p.Key)
		}
	}))
}

// Put sets a key, or with an empty value deletes it. The database sees that at the next flush.
func (s *Map) Put(key, value string) {
	s.trim(hardCache)
	s.Remember(key, value)
	s.dirty = append(s.dirty, key)
	if _, ok := s.kept[key]; ok {
		s.keep(key, value)
	}
}

// Flush writes what was put to the source, in the order of the keys. The entries stay in the cache.
func (s *Map) Flush() {
	if len(s.dirty) == 0 || *s.err != nil {
		return
	}
	if s.source == nil {
		state, err := s.open()
		s.Fail(err)
		if err != nil {
			return
		}
		s.source = state
		s.order = btree.Set[string]{}
	}
	slices.Sort(s.dirty)
	keys := slices.Compact(s.dirty)
	// A store makes copies of what it is given, so it gets a batch at a time.
	pairs := make([]store.Pair, 0, len(keys))
	size := 0
	for i, k := range keys {
		v := s.cache[k]
		pairs = append(pairs, store.Pair{Key: k, Value: v})
		size += len(v)
		if (size >= store.BatchBytes || i == len(keys)-1) && *s.err == nil {
			s.Fail(s.source.Put(pairs))
			pairs = pairs[len(pairs):]
			size = 0
		}
	}
	s.dirty = s.dirty[:0]
}
