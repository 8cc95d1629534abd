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

// spansOf returns the keys under some prefixes, none of which is the start of another.
func spansOf(prefixes []string) (spans []store.Span) {
	for _, p := range slices.Compact(slices.Sorted(slices.Values(prefixes))) {
		spans = append(spans, SpanOf(p))
	}
	return spans
}

// batches yields what next returns for the spans, and then for what is left of them.
func batches(all []store.Span, next func([]store.Span) (pairs []store.Pair, more bool)) iter.Seq[[]store.Pair] {
	return func(yield func([]store.Pair) bool) {
		for spans := slices.Clone(all); len(spans) > 0; {
			pairs, more := next(spans)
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

// Scan yields, in order and in batches, the entries under the prefixes, none of
// which is the start of another. A batch does not show what is put while it is handled.
func (s *Map) Scan(prefixes ...string) iter.Seq[[]store.Pair] { return s.Spans(spansOf(prefixes)) }

// Spans is [Map.Scan] for ranges of keys, which must be in order and must not overlap.
func (s *Map) Spans(all []store.Span) iter.Seq[[]store.Pair] {
	return batches(all, func(spans []store.Span) ([]store.Pair, bool) { return s.next(spans, true) })
}

// keys is [Map.Spans] without the values.
func (s *Map) keys(span store.Span) iter.Seq[[]store.Pair] {
	return batches([]store.Span{span}, func(spans []store.Span) ([]store.Pair, bool) { return s.next(spans, false) })
}

// Any reports whether some key starts with prefix.
func (s *Map) Any(prefix string) (found bool) {
	s.settle()
	s.pages.each([]store.Span{SpanOf(prefix)}, func(entry) bool {
		found = true
		return false
	})
	return found && s.err == nil
}

// Pairs is [Map.Scan], one entry at a time. It yields each key without the prefix.
func (s *Map) Pairs(prefix string) iter.Seq2[string, string] { return oneByOne(prefix, s.Scan(prefix)) }

func oneByOne(prefix string, batches iter.Seq[[]store.Pair]) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for batch := range batches {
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
	for key := range oneByOne("", s.keys(SpanOf(prefix))) {
		s.Put(key, "")
	}
}
