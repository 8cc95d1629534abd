package state

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
)

// This file reads a [Map] in the order of its keys.

// SpanOf returns the keys that start with prefix, whose first byte is never 0xff.
func SpanOf(prefix string) store.Span {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return store.Span{From: prefix, To: string(end)}
}

// SpanAfter returns the keys that start with prefix, and come after prefix+from.
func SpanAfter(prefix, from string) []store.Span {
	return []store.Span{{From: prefix + from + "\x00", To: SpanOf(prefix).To}}
}

// SpanFrom returns the keys that start with stem and then a number above seq.
func SpanFrom(stem string, seq uint64) []store.Span {
	return []store.Span{{From: stem + Num(seq+1), To: SpanOf(stem).To}}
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

// Spans is [Map.Scan] for ranges of keys, which must be in order and must not overlap.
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

// next returns the first batch of entries in the spans, and whether there may be more.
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

// nextCached is next for a map that has no source yet, and so has all of its entries in the cache.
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
				pairs = append(pairs, store.Pair{Key: k, Value: v})
				size += len(v)
			}
			more = len(pairs) == store.BatchRows || size >= store.BatchBytes
			return !more
		})
	}
	return pairs, more
}

// Pairs is [Map.Scan], one entry at a time. It yields each key without the prefix.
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

// Clear deletes the entries whose keys start with prefix.
func (s *Map) Clear(prefix string) {
	for key := range s.Pairs(prefix) {
		s.Put(prefix+key, "")
	}
}
