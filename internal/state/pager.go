package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/satchel-sync/satchel/internal/store"
)

// pager keeps an ordered map in a [store.State] as pages, so that a run of entries costs the database one row. It caches them.
type pager struct {
	source store.State
	// open, unless it is nil, makes the source of a map that starts empty. It is called once the cache is full.
	open func() (store.State, error)
	fail func(error)
	// cached holds pages by their bounds, and recent the last few that were found there.
	cached btree.Map[string, *page]
	recent [4]*page
	clock  uint64
	// weight is what the cached pages take, and limit how much they may.
	weight, limit int
	// pageBytes is the size to which a page is cut once it is half as large again.
	pageBytes int
	// skip is how many keys are passed over after each that is looked up, going by how close the last ones lay.
	skip int
	// buffer is room for one page that is not compressed.
	buffer []byte
}

func (pg *pager) isScratch() bool { return pg.open != nil }

// after returns the first cached page whose bound is above key, or nil.
func (pg *pager) after(key string) (found *page) {
	pg.cached.Ascend(key, func(bound string, p *page) bool {
		if bound != key {
			found = p
		}
		return found == nil
	})
	return found
}

// find returns the page of a key, if that is cached.
func (pg *pager) find(key string) *page {
	for _, p := range pg.recent {
		if p.holds(key) {
			return p
		}
	}
	p := pg.after(key)
	if !p.holds(key) {
		return nil
	}
	pg.clock++
	p.used, pg.recent[pg.clock%uint64(len(pg.recent))] = pg.clock, p
	return p
}

// pageOf returns the page of the first of some sorted keys. If it has to read that, it also reads those of the next.
func (pg *pager) pageOf(keys ...string) *page {
	if p := pg.find(keys[0]); p != nil {
		return p
	}
	pg.trim(pg.isScratch())
	// Keys that lie close together share pages, so a sample of them finds most.
	var missing []string
	for i := 0; i < len(keys) && i < store.AboveKeys*(pg.skip+1); i += pg.skip + 1 {
		if pg.find(keys[i]) == nil {
			missing = append(missing, keyPage+keys[i])
		}
	}
	asked := len(missing)
	pairs, err := pg.source.Above(missing)
	pg.fail(err)
	// Past the last stored page there is an empty one.
	if len(pairs) == 0 || !strings.HasPrefix(pairs[0].Key, keyPage) {
		pairs = []store.Pair{{Key: keyPage + lastBound, Value: string(rune(plainPage))}}
	}
	for _, pair := range pairs {
		if !strings.HasPrefix(pair.Key, keyPage) {
			break
		}
		pg.adopt(pair)
		for ; len(missing) > 0 && missing[0] < pair.Key; missing = missing[1:] {
			pg.reach(missing[0][len(keyPage):])
		}
	}
	if asked -= len(missing); asked >= 16 {
		pg.skip = max(0, min((pg.skip+1)*asked*3/(4*len(pairs)), store.BatchRows/store.AboveKeys)-1)
	}
	return pg.find(keys[0])
}

// adopt caches a stored page, unless the cache has that already.
func (pg *pager) adopt(pair store.Pair) {
	bound := pair.Key[len(keyPage):]
	if _, ok := pg.cached.Get(bound); !ok {
		p := &page{bound: bound, low: bound, used: pg.clock}
		pg.fail(p.load(pair.Value, &pg.buffer))
		pg.add(p)
	}
}

func (pg *pager) add(p *page) {
	pg.cached.Set(p.bound, p)
	pg.weight += p.weight()
}

// reach notes that the stored page of a key is cached. It may have been split since.
func (pg *pager) reach(key string) {
	p := pg.after(key)
	p.low = min(p.low, key)
}

// readAhead caches a batch of the pages that hold the keys from one page's bound up to another key.
func (pg *pager) readAhead(from, to string) {
	pg.trim(pg.isScratch())
	pairs, err := pg.source.Scan([]store.Span{{From: keyPage + from + "\x00", To: keyPage + to}})
	pg.fail(err)
	for _, pair := range pairs {
		pg.adopt(pair)
		pg.reach(from)
		from = pair.Key[len(keyPage):]
	}
}

// get returns the entry of the first of some sorted keys, which is zero if there is none.
func (pg *pager) get(keys ...string) entry {
	return pg.pageOf(keys...).get(keys[0], &pg.buffer)
}

// set changes an entry of a page that was just found, and returns the one that it replaces.
func (pg *pager) set(p *page, e entry) (old entry) {
	pg.weight -= p.weight()
	old = p.set(e)
	for first := p.split(pg.pageBytes); first != nil; first = p.split(pg.pageBytes) {
		pg.add(first)
	}
	pg.weight += p.weight()
	pg.trim(true)
	return old
}

// each shows fn the entries in the spans, in order, until it returns false. fn must not use the pager.
func (pg *pager) each(spans []store.Span, fn func(entry) bool) {
	starts := make([]string, len(spans))
	for i, span := range spans {
		starts[i] = span.From
	}
	for i, span := range spans {
		for p, from := pg.pageOf(starts[i:]...), span.From; ; p = pg.pageOf(from) {
			at, _ := p.search(from)
			for _, e := range p.entries[at:] {
				if e.key >= span.To {
					break
				}
				if !fn(e) {
					return
				}
			}
			if from = p.bound; from >= span.To {
				break
			}
			if pg.find(from) == nil {
				pg.readAhead(from, span.To)
			}
		}
	}
}

// trim drops the pages that were used longest ago, if there are too many. Unless it may write, it keeps those that have
// changed. A read of the stored state may not, since it can come inside a savepoint that is then rolled back.
func (pg *pager) trim(mayWrite bool) {
	if pg.weight <= pg.limit {
		return
	}
	if mayWrite {
		pg.sync()
	}
	pages := slices.SortedFunc(slices.Values(pg.cached.Values()), func(a, b *page) int { return cmp.Compare(a.used, b.used) })
	for _, p := range pages {
		if !p.dirty && pg.weight > pg.limit/2 {
			pg.drop(p)
		}
	}
}

func (pg *pager) drop(p *page) {
	pg.cached.Delete(p.bound)
	pg.weight -= p.weight()
	clear(pg.recent[:])
}

// forget drops every page, written or not.
func (pg *pager) forget() {
	pg.cached.Clear()
	pg.weight = 0
	clear(pg.recent[:])
}

// opened makes the source if there is none yet, and reports whether there is one.
func (pg *pager) opened() bool {
	if pg.source == nil {
		source, err := pg.open()
		if pg.fail(err); err == nil {
			// What has outgrown the cache gains little from a large one.
			pg.source, pg.limit = source, pg.limit/4
		}
	}
	return pg.source != nil
}

// sync writes the pages that have changed.
func (pg *pager) sync() {
	dirty := slices.DeleteFunc(pg.cached.Values(), func(p *page) bool { return !p.dirty })
	if len(dirty) == 0 || !pg.opened() {
		return
	}
	var pairs []store.Pair
	size := 0
	for i, p := range dirty {
		pairs = append(pairs, store.Pair{Key: keyPage + p.bound, Value: p.encode(!pg.isScratch(), &pg.buffer)})
		if p.dirty = false; len(p.entries) == 0 {
			pg.drop(p)
		}
		// A store makes copies of what it is given, so it gets a batch at a time.
		if size += p.size; size >= store.BatchBytes || i == len(dirty)-1 {
			pg.fail(pg.source.Put(pairs))
			pairs, size = nil, 0
		}
	}
}

// batch returns the first entries in the spans, each as pair makes it, and whether there may be more.
// pair must not use the pager.
func (pg *pager) batch(spans []store.Span, pair func(entry) store.Pair) (pairs []store.Pair, more bool) {
	size := 0
	pg.each(spans, func(e entry) bool {
		pairs = append(pairs, pair(e))
		size += weightOf(pairs[len(pairs)-1].Value)
		more = len(pairs) == store.BatchRows || size >= store.BatchBytes
		return !more
	})
	return pairs, more
}
