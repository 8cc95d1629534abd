package ledger

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The base keeps an index of which rows refer to each target, and which offer it. [Link] explains the terms.

// linkEntries returns the keys under which a row is indexed, without the row's id that ends each.
func (bs *Base) linkEntries(ly *Layer, row wire.Row) (keys []string) {
	for _, k := range bs.layers.Enforced(ly) {
		if target := k.Refers(row); target != "" {
			keys = append(keys, state.KeyLink+k.Prefix+target)
		}
	}
	for _, k := range ly.Inbound {
		if k.ToKey() {
			continue
		}
		if target := k.Offers(row); target != "" {
			keys = append(keys, state.KeyTarget+k.Prefix+target)
		}
	}
	return keys
}

// link keeps the index as a row goes from old to now. Either may be nil.
func (bs *Base) link(ly *Layer, id string, old, now wire.Row) {
	before, after := bs.linkEntries(ly, old), bs.linkEntries(ly, now)
	for _, key := range before {
		// A target stays on record, to tell a reference to a row that is gone from one that never led anywhere.
		if !slices.Contains(after, key) && !strings.HasPrefix(key, state.KeyTarget) {
			bs.state.Put(key+id, "")
		}
	}
	for _, key := range after {
		if !slices.Contains(before, key) {
			bs.state.Put(key+id, state.Present)
		}
	}
}

// relink indexes a layer's references afresh.
func (bs *Base) relink(child *Layer) {
	bs.state.Clear(state.KeyLink + child.Prefix)
	bs.state.Clear(state.KeyTarget + child.Prefix)
	ends := []*Layer{child}
	for _, k := range bs.layers.Outbound(child) {
		if !k.ToKey() && !slices.Contains(ends, k.Parent) {
			ends = append(ends, k.Parent)
		}
	}
	for _, ly := range ends {
		for id, r := range bs.All(ly) {
			bs.link(ly, id, nil, r.Row)
		}
	}
}

// Match is a row that refers to, or offers, a target.
type Match struct {
	Target, ID string
	// Row is set only in the matches that a [Draft] yields.
	Row wire.Row
}

// matches yields the base rows indexed under stem for any of the targets.
func (bs *Base) matches(stem string, targets []string) iter.Seq[[]Match] {
	targets = slices.Sorted(slices.Values(targets))
	return func(yield func([]Match) bool) {
		for pairs := range bs.state.Scan(state.Prefixed(stem, targets)...) {
			found := make([]Match, len(pairs))
			for i, p := range pairs {
				found[i] = splitMatch(p.Key[len(stem):], targets)
			}
			if !yield(found) {
				return
			}
		}
	}
}

// splitMatch parts a key into the one of the sorted targets that it starts with, and the rest.
func splitMatch(key string, targets []string) Match {
	target := targets[sort.Search(len(targets), func(i int) bool { return targets[i] > key })-1]
	return Match{Target: target, ID: strings.TrimPrefix(key, target)}
}

// MatchIDs returns the ids of the rows that were found.
func MatchIDs(found []Match) []string {
	ids := make([]string, len(found))
	for i, m := range found {
		ids[i] = m.ID
	}
	return ids
}

// Orphans counts the rows whose reference leads nowhere.
func (l *Ledger) Orphans(k Link) (n int) {
	base := l.NewDraft()
	children := store.Batcher{To: func(rows []wire.Row) error {
		l.TrimCaches()
		targets := make([]string, len(rows))
		for i, row := range rows {
			targets[i] = k.Refers(row)
		}
		parents := base.Parents(k, targets)
		for _, target := range targets {
			if parents[target] == "" {
				n++
			}
		}
		return nil
	}}
	for _, r := range l.Base.All(k.Child) {
		if k.Refers(r.Row) != "" {
			l.Fail(children.Add(r.Row))
		}
	}
	l.Fail(children.Flush())
	return n
}

// Referrers yields the base rows that refer, by a link, to any of the targets.
func (bs *Base) Referrers(k Link, targets []string) iter.Seq[[]Match] {
	return bs.matches(state.KeyLink+k.Prefix, targets)
}

// Offerers yields the parent rows that have, or had, any of the targets of a link that is not to their key.
func (bs *Base) Offerers(k Link, targets []string) iter.Seq[[]Match] {
	return bs.matches(state.KeyTarget+k.Prefix, targets)
}
