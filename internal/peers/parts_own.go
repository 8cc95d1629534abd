package peers

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A row is a unit's in its own right if it meets its layer's [Filter], or follows a parent that is. Only such a row
// brings its children. One that came along because another refers to it brings none, or an area would spread from row
// to row.

// settleOwn works out which of the queued rows are the unit's in their own right, and queues their children in turn.
func (s *scoping) settleOwn() {
	for round := s.todo; !round.Empty() && s.Err() == nil; {
		next := ledger.NewSet(s.Layers, ledger.NumberCodec[prompt]())
		for ly, items := range round.All() {
			for child, id := range s.markOwn(ly, ledger.IDs(items)) {
				next.Add(child, id)
			}
		}
		for ly, items := range next.All() {
			for _, it := range items {
				s.add(ly, it.ID, false)
			}
		}
		round = next
	}
}

// markOwn does that for a batch of rows, and returns the children that may have changed with them.
func (s *scoping) markOwn(ly *ledger.Layer, ids []string) iter.Seq2[*ledger.Layer, string] {
	s.Base.Prefetch(ly, ids)
	s.PrefetchMembers(s.unit, ly, ids)
	rows := make([]wire.Row, len(ids))
	for i, id := range ids {
		rows[i] = s.Base.Get(ly, id).Row
	}
	followed := s.followParents(ly, rows)
	var changed []wire.Row
	for i, id := range ids {
		m := s.member(s.unit, ly, id)
		own := rows[i] != nil && followed[i] && (s.rules[ly] == nil || s.rules[ly](rows[i]))
		if s.unconvertible[ly] {
			own = rows[i] != nil && (m.in || s.narrowed[ly])
		}
		if own == m.own {
			continue
		}
		if s.following[ly] == nil {
			s.traced = nil
		}
		m.own = own
		s.putMember(s.unit, ly, id, m)
		r := s.Base.Get(ly, id)
		changed = append(changed, r.Row, r.Last)
	}
	return s.followers(ly, changed, false)
}

// followParents reports, for each of a batch of rows, whether its parents let it into the unit's part. A row with no
// parent goes to every unit.
func (s *scoping) followParents(ly *ledger.Layer, rows []wire.Row) []bool {
	followed, hasParent := make([]bool, len(rows)), make([]bool, len(rows))
	// A reference within a ring of layers, such as that to an earlier visit, counts only for a row with no other.
	for _, inRing := range []bool{false, true} {
		decided := slices.Clone(hasParent)
		for _, k := range s.following[ly] {
			if inRing != s.closesRing(k) {
				continue
			}
			for i, parent := range s.parentIDs(k, rows) {
				if !decided[i] && k.Refers(rows[i]) != "" && (k.Parent != ly || parent != ly.Identity(rows[i])) {
					hasParent[i] = true
					followed[i] = followed[i] || parent != "" && s.isOwn(k.Parent, parent, inRing)
				}
			}
		}
	}
	for i := range rows {
		followed[i] = followed[i] || !hasParent[i]
	}
	return followed
}

// closesRing reports whether a reference is to its own layer, or to one that comes later.
func (s *scoping) closesRing(k ledger.Link) bool {
	return slices.Index(s.Layers.Synced(), k.Parent) >= slices.Index(s.Layers.Synced(), k.Child)
}

// isOwn reports whether a parent is the unit's in its own right. In a ring it goes by the parent's own parents, and not by
// what is recorded, since rows that refer to each other would otherwise hold each other in, or take turns for ever.
func (s *scoping) isOwn(ly *ledger.Layer, id string, inRing bool) bool {
	if !inRing {
		return s.member(s.unit, ly, id).own
	}
	if s.traced == nil {
		s.traced = ledger.NewSet(s.Layers, ledger.NumberCodec[descent]())
	}
	met, seen := []ancestor{{layer: ly, id: id, child: -1}}, map[ancestor]bool{}
	for at := 0; at < len(met) && s.Err() == nil; at++ {
		a := met[at]
		known, _ := s.traced.Get(a.layer, a.id)
		row := s.Base.Get(a.layer, a.id).Row
		if row == nil || known == fromNone || seen[ancestor{layer: a.layer, id: a.id}] {
			continue
		}
		seen[ancestor{layer: a.layer, id: a.id}] = true
		links := s.linksThatCount(a.layer, a.id, row)
		if known == fromOwn || len(links) == 0 && (s.following[a.layer] != nil || s.member(s.unit, a.layer, a.id).own) {
			for ; at >= 0; at = met[at].child {
				s.traced.Put(met[at].layer, met[at].id, fromOwn)
			}
			return true
		}
		for _, k := range links {
			met = append(met, ancestor{layer: k.Parent, id: s.parentIDs(k, []wire.Row{row})[0], child: at})
		}
	}
	for a := range seen {
		s.traced.Put(a.layer, a.id, fromNone)
	}
	return false
}

// ancestor is a row that [scoping.isOwn] has met. child is the place of the one that has led to it.
type ancestor struct {
	layer *ledger.Layer
	id    string
	child int
}

// descent says whether a row's parents lead to one that is the unit's in its own right.
type descent int

const (
	fromOwn descent = iota + 1
	fromNone
)

// linksThatCount returns the references that one row follows, by the rule of [scoping.followParents].
func (s *scoping) linksThatCount(ly *ledger.Layer, id string, row wire.Row) []ledger.Link {
	links := slices.DeleteFunc(slices.Clone(s.following[ly]), func(k ledger.Link) bool {
		return k.Refers(row) == "" || k.Parent == ly && s.parentIDs(k, []wire.Row{row})[0] == id
	})
	if outward := slices.DeleteFunc(slices.Clone(links), s.closesRing); len(outward) > 0 {
		return outward
	}
	return links
}

// followers yields the rows that follow any of some versions of rows. With byValue, it leaves out references to the key.
func (s *scoping) followers(ly *ledger.Layer, versions []wire.Row, byValue bool) iter.Seq2[*ledger.Layer, string] {
	return func(yield func(*ledger.Layer, string) bool) {
		for _, k := range ly.Inbound {
			isThis := func(other ledger.Link) bool { return other.Prefix == k.Prefix }
			if !slices.ContainsFunc(s.following[k.Child], isThis) || byValue && k.ToKey() {
				continue
			}
			var targets []string
			for _, row := range versions {
				if target := k.Offers(row); target != "" {
					targets = append(targets, target)
				}
			}
			slices.Sort(targets)
			for children := range s.Base.Referrers(k, slices.Compact(targets)) {
				for _, child := range children {
					if !yield(k.Child, child.ID) {
						return
					}
				}
			}
		}
	}
}

// followValues queues the rows that refer to values which some entries have given or taken. Their parents may be others now.
func (s *scoping) followValues(entries []ledger.Entry) {
	ly := entries[0].Layer
	if !slices.ContainsFunc(ly.Inbound, func(k ledger.Link) bool { return !k.ToKey() && s.following[k.Child] != nil }) {
		return
	}
	s.Base.Prefetch(ly, ledger.EntryIDs(entries))
	var versions []wire.Row
	for _, e := range entries {
		now := s.Base.Get(ly, e.ID).Row
		if now != nil && e.Before != nil {
			versions = append(versions, now.Patched(e.Before[:min(len(e.Before), len(now))]))
		}
		versions = append(versions, now)
	}
	for child, id := range s.followers(ly, versions, true) {
		s.add(child, id, false)
	}
}
