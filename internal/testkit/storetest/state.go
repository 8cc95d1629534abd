package storetest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

func pair(key, value string) store.Pair { return store.Pair{Key: key, Value: value} }

func put(tx store.Tx, pairs ...store.Pair) error { return tx.Put(pairs) }

var everything = store.Span{From: "\x00", To: "\xff\xff\xff"}

func (f *fixture) scan(spans ...store.Span) (pairs []store.Pair) {
	f.Helper()
	f.do(store.Read, func(tx store.Tx) (err error) {
		pairs, err = tx.Scan(spans)
		return err
	})
	return pairs
}

func install(f *fixture) {
	setUp := func(fn func(store.Tx) error) error {
		return f.store.Do(f.Context(), store.Access{Level: store.Write, Install: true}, fn)
	}
	f.is(setUp(func(store.Tx) error { return errUndo }), errUndo)
	for _, level := range []store.Level{store.Read, store.Seal, store.Write} {
		f.is(f.try(level, nothing), store.ErrNotInstalled)
	}
	f.must(setUp(func(tx store.Tx) error { return put(tx, pair("a", "1")) }))
	f.is(setUp(nothing), store.ErrInstalled)
	f.reopen()
	same(f, "state", f.scan(everything), pair("a", "1"))
}

func state(f *fixture) {
	// Byte order, which no collation or text encoding gives.
	all := []store.Pair{
		pair("\x00", "\x00"), pair("B", "\xff\\'"), pair("a", "1"), pair("a\x00", "2"),
		pair("a ", "3"), pair("b", "4"), pair("\x80", "5"), pair("\xff\xff", "6"),
	}
	same(f, "an empty state", f.scan(everything))
	for _, p := range slices.Backward(all) {
		f.do(store.Seal, func(tx store.Tx) error { return put(tx, p) })
	}
	same(f, "everything", f.scan(everything), all...)
	same(f, "a span without its end", f.scan(store.Span{From: "a", To: "b"}), all[2:5]...)
	spans := []store.Span{{From: "A", To: "C"}, {From: "D", To: "E"}, {From: "b", To: "\x81"}}
	same(f, "several spans", f.scan(spans...), all[1], all[5], all[6])
	same(f, "no spans", f.scan())
	f.do(store.Seal, func(tx store.Tx) error {
		above, err := tx.Above([]string{all[0].Key, all[0].Key + "\x00", all[4].Key, "\xff\xff\xff"})
		f.must(err)
		same(f, "the entries above some keys", above, all[1], all[5])
		f.must(put(tx, pair("a", "new"), pair("b", ""), pair("never", "")))
		var found []store.Pair
		f.must(tx.Get([]string{"b", "a\x00", "never", "a"}, func(p store.Pair) { found = append(found, p) }))
		slices.SortFunc(found, func(a, b store.Pair) int { return strings.Compare(a.Key, b.Key) })
		same(f, "its own writes", found, pair("a", "new"), all[3])
		return tx.Get(nil, func(p store.Pair) { f.Errorf("no keys found %q", p) })
	})
	f.reopen()
	same(f, "after a change", f.scan(store.Span{From: "a", To: "z"}), pair("a", "new"), all[3], all[4])
}

// largePuts are of new keys, then of the gaps between those, then of both.
func largePuts(f *fixture) {
	want := map[string]string{}
	for round, first := range []int{0, 1, 0} {
		var pairs []store.Pair
		for i := first; i < 1800; i += 2 - round/2 {
			p := pair(fmt.Sprintf("k%05d", i), strings.Repeat("\x00\\", (i+round)%5))
			pairs = append(pairs, p)
			want[p.Key] = p.Value
		}
		f.do(store.Seal, func(tx store.Tx) error { return tx.Put(pairs) })
		var kept []store.Pair
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if want[key] != "" {
				kept = append(kept, pair(key, want[key]))
			}
		}
		equal(f, fmt.Sprint("the state after round ", round), slices.Equal(f.scan(everything), kept), true)
	}
}

func scanBatches(f *fixture) {
	var all []store.Pair
	for i := range store.BatchRows + 500 {
		all = append(all, pair(fmt.Sprintf("k%05d", i), "v"))
	}
	// The last value is larger than a whole batch.
	for i, size := range []int{store.BatchBytes / 2, store.BatchBytes / 2, store.BatchBytes / 2, store.BatchBytes + 1} {
		all = append(all, pair(fmt.Sprint("l", i), strings.Repeat("x", size)))
	}
	f.do(store.Seal, func(tx store.Tx) error { return tx.Put(all) })
	first := f.scan(store.Span{From: "k", To: "k01000"}, store.Span{From: "k01000", To: "m"})
	equal(f, "a batch across spans is the first entries", slices.Equal(first, all[:store.BatchRows]), true)
	var got []store.Pair
	var sizes []int
	for from := "k"; ; from = got[len(got)-1].Key + "\x00" {
		batch := f.scan(store.Span{From: from, To: "m"})
		if len(batch) == 0 {
			break
		}
		got = append(got, batch...)
		sizes = append(sizes, len(batch))
	}
	same(f, "batch sizes", sizes, store.BatchRows, 502, 2)
	equal(f, "every entry once, in order", slices.Equal(got, all), true)
}

func rollback(f *fixture) {
	l := f.trees()
	other := foreignLayer(5, "other")
	change := func(tx store.Tx) {
		f.must(put(tx, pair("a", "1")))
		f.must(tx.Apply(l, wire.Delete, keys(l, 1)))
		f.must(tx.Create(other, nil))
	}
	f.is(f.try(store.Write, func(tx store.Tx) error {
		change(tx)
		return errUndo
	}), errUndo)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	f.is(f.store.Do(ctx, store.Access{Level: store.Write}, func(tx store.Tx) error {
		change(tx)
		cancel()
		return ctx.Err()
	}), context.Canceled)
	// An engine may refuse the write or drop it.
	_ = f.try(store.Read, func(tx store.Tx) error { return put(tx, pair("b", "1")) })
	same(f, "state", f.scan(everything))
	f.holds(l, threeTrees)
	equal(f, "notes", f.takeNotes(l), "")
	_, err := f.describe("other")
	f.is(err, store.ErrNoTable)
}

func savepoint(f *fixture) {
	l := f.trees()
	f.do(store.Write, func(tx store.Tx) error {
		change := func(fid int64) {
			f.must(put(tx, pair(fmt.Sprint(fid), "gone")))
			f.must(tx.Apply(l, wire.Delete, keys(l, fid)))
		}
		f.must(tx.Savepoint(func() error {
			change(1)
			f.is(tx.Savepoint(func() error {
				change(2)
				return errUndo
			}), errUndo)
			return nil
		}))
		f.is(tx.Savepoint(func() error {
			f.must(tx.Savepoint(func() error {
				change(3)
				return nil
			}))
			return errUndo
		}), errUndo)
		return nil
	})
	same(f, "state", f.scan(everything), pair("1", "gone"))
	f.holds(l, "2|ash|20; 3|elm|30")
}
