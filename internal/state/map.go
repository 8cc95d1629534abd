package state

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
)

const (
	// The cache is emptied between batches from softCache bytes, and in the
	// middle of one from hardCache.
	softCache = 4 << 20
	hardCache = 20 << 20
	// keptCache is how much of what was prefetched first outlasts that.
	keptCache = 9 << 20
	// pageCache is how much the pages behind it may take.
	pageCache = 4 << 20
	// entryCost is what a map entry takes beyond its key and value.
	entryCost = 96
)

// Map is a write-back cache of whole values, over the stored pages. It lets the logic go row by
// row while the database sees batches: prefetch, then get and put.
//
// The first error sticks. After it, reads find nothing, and the transaction
// cannot commit.
type Map struct {
	pages  pager
	cellar cellar
	cells  cells
	// err is the first failure.
	err error
	// cache has "" for a key that is known not to exist. size estimates its bytes.
	cache map[string]string
	size  int
	// dirty lists the keys that were put and are not yet in the pages, with repeats.
	dirty []string
	// kept holds the entries that were prefetched first, and outlasts the emptying of the cache. It serves a
	// revision's later passes over its rows. Keeping the latest would lose each just before the next pass came to it.
	kept     map[string]string
	keptSize int
}

func newMap(source store.State) *Map {
	s := &Map{cache: map[string]string{}, kept: map[string]string{}}
	s.pages = pager{source: source, fail: s.Fail, limit: pageCache, pageBytes: source.PageBytes()}
	s.cells = cells{pages: &s.pages, written: map[int64]bool{}}
	s.cellar.cells = &s.cells
	return s
}

// Err returns the first failure.
func (s *Map) Err() error { return s.err }

// Fail makes err the reason why the transaction cannot commit, unless err is nil or there is a reason already.
func (s *Map) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *Map) remember(key, value string) {
	s.cache[key] = value
	s.size += len(key) + len(value) + entryCost
}

// keep replaces what is kept for a key, or lets it go if there is no room.
func (s *Map) keep(key, value string) bool {
	if old, ok := s.kept[key]; ok {
		s.keptSize -= len(key) + len(old) + entryCost
	}
	size := s.keptSize + len(key) + len(value) + entryCost
	if size > keptCache {
		delete(s.kept, key)
		return false
	}
	s.kept[key], s.keptSize = value, size
	return true
}

func (s *Map) cached(key string) (value string, ok bool) {
	if value, ok = s.kept[key]; !ok {
		value, ok = s.cache[key]
	}
	return value, ok
}

// Forget drops all that is cached, written or not. The caller must call it after the database has rolled back to a
// savepoint.
func (s *Map) Forget() {
	clear(s.kept)
	s.keptSize = 0
	s.empty()
	s.pages.forget()
}

func (s *Map) empty() {
	clear(s.cache)
	s.dirty = s.dirty[:0]
	s.size = 0
}

// trim empties the cache into the pages if it holds more than limit bytes.
func (s *Map) trim(limit int) {
	if s.size > limit {
		s.settle()
		s.empty()
	}
}

// Get returns "" for a key that does not exist.
func (s *Map) Get(key string) (value string) {
	value, ok := s.cached(key)
	if ok || s.err != nil {
		return value
	}
	s.trim(hardCache)
	if key == KeyMeta {
		s.Fail(s.pages.source.Get([]string{key}, func(p store.Pair) { value = p.Value }))
	} else {
		value = s.cellar.fetch(s.pages.get(key))
	}
	s.remember(key, value)
	return value
}

// Prefetch makes the next gets of these keys free, as far as the cache has room. It sorts them.
func (s *Map) Prefetch(keys []string) {
	keys = slices.DeleteFunc(keys, func(k string) bool {
		_, ok := s.cached(k)
		return ok
	})
	slices.Sort(keys)
	for i := 0; i < len(keys) && s.err == nil; i++ {
		e := s.pages.get(keys[i:]...)
		if e.length() > largeValue || s.size > hardCache {
			continue
		}
		if value := s.cellar.fetch(e); value == "" || !s.keep(keys[i], value) {
			s.remember(keys[i], value)
		}
	}
}

// Put sets a key, or with an empty value deletes it. The database sees that by the next flush.
func (s *Map) Put(key, value string) {
	s.trim(hardCache)
	s.remember(key, value)
	s.size += weightOf(value) - len(value)
	s.dirty = append(s.dirty, key)
	if _, ok := s.kept[key]; ok {
		s.keep(key, value)
	}
}

// settle puts what has changed into the pages, in the order of the keys. The entries stay in the cache.
func (s *Map) settle() {
	slices.Sort(s.dirty)
	keys := slices.Compact(s.dirty)
	s.dirty = s.dirty[:0]
	for i := 0; i < len(keys) && s.err == nil; i++ {
		value := s.cache[keys[i]]
		if keys[i] == KeyMeta {
			s.Fail(s.pages.source.Put([]store.Pair{{Key: KeyMeta, Value: value}}))
			continue
		}
		e := s.cellar.stow(keys[i], value)
		s.cellar.release(s.pages.set(s.pages.pageOf(keys[i:]...), e))
	}
}

// Flush writes all that was put to the database.
func (s *Map) Flush() {
	if s.settle(); s.err == nil {
		s.pages.sync()
	}
}

// Finish is the last flush of a transaction. It deletes the large cells that nothing holds any more.
func (s *Map) Finish() {
	if s.settle(); s.cells.anyUnused {
		for sum := range s.Pairs(keyUnused) {
			s.cells.sweep(sum)
		}
	}
	s.Flush()
}

// next returns the first batch of entries in the spans, and whether there may be more.
func (s *Map) next(spans []store.Span, values bool) (pairs []store.Pair, more bool) {
	if s.settle(); s.err != nil {
		return nil, false
	}
	return s.pages.batch(spans, func(e entry) store.Pair {
		if !values {
			return store.Pair{Key: strings.Clone(e.key)}
		}
		return store.Pair{Key: strings.Clone(e.key), Value: s.cellar.fetch(e)}
	})
}

// Repage moves into pages the entries of a state that has a row of the database for each, as before format 3.
func (s *Map) Repage() {
	for span := (store.Span{From: SpanOf(keyPage).To, To: lastBound}); s.err == nil; {
		pairs, err := s.pages.source.Scan([]store.Span{span})
		if s.Fail(err); len(pairs) == 0 {
			return
		}
		span.From = pairs[len(pairs)-1].Key + "\x00"
		pairs = slices.DeleteFunc(pairs, func(p store.Pair) bool { return p.Key == KeyMeta })
		for i, p := range pairs {
			s.Put(p.Key, p.Value)
			pairs[i].Value = ""
		}
		s.Fail(s.pages.source.Put(pairs))
		s.trim(softCache)
	}
}
