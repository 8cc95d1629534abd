package state

import (
	"iter"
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
	// open makes the state when it is first needed. Until then the cache is all there is.
	open  func() (store.State, error)
	err   *error
	cache map[string]string
	dirty []string
	size  int
	// kept serves a revision's later passes over its rows. Keeping the latest
	// instead would lose each row just before the next pass came to it.
	kept     map[string]string
	keptSize int
	// order holds dirty[:ordered], for scans while the cache is all there is.
	order   btree.Set[string]
	ordered int
}

func (s *Map) Fail(err error) {
	if *s.err == nil {
		*s.err = err
	}
}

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
		s.kept[key], s.keptSize = value, size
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

// Forget follows a rollback.
func (s *Map) Forget() {
	s.kept, s.keptSize = nil, 0
	s.empty()
}

func (s *Map) empty() {
	clear(s.cache)
	s.dirty, s.size, s.ordered = s.dirty[:0], 0, 0
}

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

// Put with an empty value deletes.
func (s *Map) Put(key, value string) {
	s.trim(hardCache)
	s.Remember(key, value)
	s.dirty = append(s.dirty, key)
	if _, ok := s.kept[key]; ok {
		s.keep(key, value)
	}
}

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
		s.source, s.order = state, btree.Set[string]{}
	}
	slices.Sort(s.dirty)
	keys := slices.Compact(s.dirty)
	// A store makes copies of what it is given, so it gets a batch at a time.
	pairs, size := make([]store.Pair, 0, len(keys)), 0
	for i, k := range keys {
		v := s.cache[k]
		pairs, size = append(pairs, store.Pair{Key: k, Value: v}), size+len(v)
		if (size >= store.BatchBytes || i == len(keys)-1) && *s.err == nil {
			s.Fail(s.source.Put(pairs))
			pairs, size = pairs[len(pairs):], 0
		}
	}
	s.dirty = s.dirty[:0]
}

// SpanOf returns the keys that start with prefix, whose first byte is never 0xff.
func SpanOf(prefix string) store.Span {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return store.Span{From: prefix, To: string(end)}
}

// Scan yields, in order and in batches, the entries under the prefixes, none of
// which is the start of another. A batch does not show what is put while it is handled.
func (s *Map) Scan(prefixes ...string) iter.Seq[[]store.Pair] {
	var spans []store.Span
	for _, p := range slices.Compact(slices.Sorted(slices.Values(prefixes))) {
		spans = append(spans, SpanOf(p))
	}
	return s.Spans(spans)
}

func (s *Map) Spans(all []store.Span) iter.Seq[[]store.Pair] {
	return func(yield func([]store.Pair) bool) {
		for spans := slices.Clone(all); len(spans) > 0 && *s.err == nil; {
			pairs, more := s.next(spans)
			if len(pairs) == 0 || !yield(pairs) || !more {
				return
			}
			last := pairs[len(pairs)-1].Key
			for spans[0].To <= last {
				spans = spans[1:]
			}
			spans[0].From = last + "\x00"
		}
	}
}

func (s *Map) next(spans []store.Span) (pairs []store.Pair, more bool) {
	if s.source == nil {
		return s.nextCached(spans)
	}
	s.Flush()
	if *s.err != nil {
		return nil, false
	}
	pairs, err := s.source.Scan(spans)
	s.Fail(err)
	size := 0
	for _, p := range pairs {
		size += len(p.Value)
	}
	return pairs, len(pairs) == store.BatchRows || size >= store.BatchBytes
}

func (s *Map) nextCached(spans []store.Span) (pairs []store.Pair, more bool) {
	for ; s.ordered < len(s.dirty); s.ordered++ {
		s.order.Load(s.dirty[s.ordered])
	}
	size := 0
	for i := 0; i < len(spans) && !more; i++ {
		s.order.Ascend(spans[i].From, func(k string) bool {
			if k >= spans[i].To {
				return false
			}
			if v := s.cache[k]; v != "" {
				pairs, size = append(pairs, store.Pair{Key: k, Value: v}), size+len(v)
			}
			more = len(pairs) == store.BatchRows || size >= store.BatchBytes
			return !more
		})
	}
	return pairs, more
}

// Pairs is scan, one entry at a time.
func (s *Map) Pairs(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for batch := range s.Scan(prefix) {
			for _, p := range batch {
				if !yield(p.Key[len(prefix):], p.Value) {
					return
				}
			}
		}
	}
}

func (s *Map) Clear(prefix string) {
	for key := range s.Pairs(prefix) {
		s.Put(prefix+key, "")
	}
}

// SpanAfter returns the keys that start with prefix, and come after prefix+from.
func SpanAfter(prefix, from string) []store.Span {
	return []store.Span{{From: prefix + from + "\x00", To: SpanOf(prefix).To}}
}
