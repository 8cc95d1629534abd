package peers

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// A unit's members are kept up to date by following the log, so the cost is that of the changes and not of the layers.

// scoping brings one unit's members up to date.
type scoping struct {
	*Parts
	unit *Peer
	// rules has the [Filter] of each layer that the unit is to have.
	rules map[*ledger.Layer]func(wire.Row) bool
	// unconvertible marks those whose coordinates an earlier release converted and this one cannot. Their rows stay where
	// they are until a person has given another area.
	unconvertible map[*ledger.Layer]bool
	// following has the references that each of those layers follows, if the unit has an area.
	following map[*ledger.Layer][]ledger.Link
	// fresh marks the layers that are new to the unit, and so go as a snapshot.
	fresh map[*ledger.Layer]bool
	// narrowed marks the layers that the unit has had whole so far, and that are filtered from now on.
	narrowed map[*ledger.Layer]bool
	// todo holds the rows to look at.
	todo *ledger.Set[prompt]
	// traced remembers what [scoping.isOwn] has found, or is nil. Without it a chain of rows would be walked once for each.
	traced *ledger.Set[descent]
}

// prompt is why a row is looked at.
type prompt int

const (
	// touchedByOther is a row that the log has touched, or that is in a layer which is gone through whole.
	touchedByOther prompt = iota
	// writtenByUnit is one that the unit has written itself, and so has.
	writtenByUnit
	// referredTo is one that members have begun or ceased to refer to. It may have been looked at in this run already.
	referredTo
)

// Update brings a unit's shares up to central's last revision.
func (pt *Parts) Update(p *Peer) error {
	if p.Scoped == pt.Meta.Head.Seq && !p.Rescope {
		return nil
	}
	s := &scoping{
		Parts:    pt,
		unit:     p,
		rules:    map[*ledger.Layer]func(wire.Row) bool{},
		fresh:    map[*ledger.Layer]bool{},
		narrowed: map[*ledger.Layer]bool{},
		todo:     ledger.NewSet(pt.Layers, ledger.NumberCodec[prompt]()),
	}
	s.unconvertible = map[*ledger.Layer]bool{}
	s.updateShares()
	if slices.ContainsFunc(p.Shares, func(share *Share) bool { return share.Filtered != 0 }) && p.Scoped != 0 {
		s.follow()
	}
	s.settleOwn()
	// A row that comes or goes may bring or release its parents, which the next round looks at.
	for !s.todo.Empty() && pt.Err() == nil {
		round := s.todo
		s.todo = ledger.NewSet(pt.Layers, ledger.NumberCodec[prompt]())
		for _, ly := range slices.Backward(pt.Layers.All()) {
			for items := range round.Batches(ly) {
				s.decide(ly, items)
			}
		}
	}
	p.Scoped = pt.Meta.Head.Seq
	p.Rescope = false
	return pt.Err()
}

// updateShares starts and ends the unit's shares, and queues all rows of the layers in which any row may have come or gone.
func (s *scoping) updateShares() {
	p := s.unit
	head := s.Meta.Head.Seq
	subscribed := s.Layers.Subscribed(s.unit.Unit)
	// everything marks the layers whose rows must all be looked at.
	everything := map[*ledger.Layer]bool{}
	for _, ly := range s.Layers.All() {
		share := p.Share(ly)
		switch {
		case subscribed[ly] && share == nil:
			p.Shares = append(p.Shares, &Share{Layer: ly.ID, Since: head})
			s.fresh[ly] = true
		case subscribed[ly] && share.Ended != 0:
			share.Since = head
			share.Ended = 0
			s.fresh[ly] = true
		case !subscribed[ly] && share != nil && share.Ended == 0:
			share.Ended = head
			everything[ly] = true
		}
		var err error
		if subscribed[ly] {
			s.rules[ly], err = Filter(p.Unit, &ly.Layer)
			s.unconvertible[ly] = err != nil
		}
	}
	s.following = s.Layers.Following()
	maps.DeleteFunc(s.following, func(ly *ledger.Layer, _ []ledger.Link) bool { return !subscribed[ly] || p.Area == nil })
	// Rows that refer to a filtered layer bring their parents along, so they are counted too.
	toFiltered := func(k ledger.Link) bool { return p.Share(k.Parent).Filtered != 0 }
	for more := true; more; {
		more = false
		for ly := range subscribed {
			share := p.Share(ly)
			hasRule := s.rules[ly] != nil || s.unconvertible[ly]
			if share.Filtered == 0 && (hasRule || slices.ContainsFunc(s.Layers.Outbound(ly), toFiltered)) {
				share.Filtered = head
				s.narrowed[ly] = !s.fresh[ly]
				more = true
				for _, k := range ly.Inbound {
					everything[k.Child] = true
				}
			}
		}
	}
	redefined := s.redefined()
	for _, ly := range s.Layers.All() {
		share := p.Share(ly)
		if share == nil || share.Filtered == 0 {
			continue
		}
		ruleChanged := p.Rescope || redefined[ly]
		logPruned := p.Scoped < s.Meta.Pruned
		if everything[ly] || s.fresh[ly] || s.narrowed[ly] || ruleChanged || logPruned {
			s.Progress.Start("choosing rows of "+ly.Name, 0)
			for ids := range s.Base.IDs(ly) {
				for _, id := range ids {
					s.add(ly, id, false)
				}
			}
		}
	}
}

// redefined marks the layers that have a new definition, and those that may follow them or have done so.
func (s *scoping) redefined() map[*ledger.Layer]bool {
	marked := map[*ledger.Layer]bool{}
	var mark func(*ledger.Layer)
	mark = func(ly *ledger.Layer) {
		marked[ly] = true
		for _, k := range ly.Inbound {
			if !marked[k.Child] && s.unit.Area != nil && (k.Child.Geometry() < 0 || k.Child.Follow != nil) {
				mark(k.Child)
			}
		}
	}
	for _, ly := range s.Layers.All() {
		if ly.Changed > s.unit.Scoped {
			mark(ly)
		}
	}
	return marked
}

// add queues a row, if its layer is filtered. own says that the unit has written it.
func (s *scoping) add(ly *ledger.Layer, id string, own bool) {
	if share := s.unit.Share(ly); share != nil && share.Filtered != 0 {
		if own {
			s.todo.Put(ly, id, writtenByUnit)
		} else if !s.todo.Contains(ly, id) {
			s.todo.Put(ly, id, touchedByOther)
		}
	}
}

// follow gathers the rows that the log has touched since the last time.
func (s *scoping) follow() {
	own := map[uint64]bool{}
	for r := range s.Log.After(s.unit.Scoped) {
		own[r.Seq] = r.Author == s.unit.ID
		for c := range s.Conflicts.Mentioned(r) {
			if ly := s.Layers.Get(c.Layer); c.Author == s.unit.ID {
				s.add(ly, ly.Identity(c.Key()), false)
			}
		}
	}
	for entries := range s.Log.Entries(s.unit.Scoped+1, s.Meta.Head.Seq) {
		s.followValues(entries)
		for _, e := range entries {
			s.add(e.Layer, e.ID, own[e.Seq])
			if own[e.Seq] && e.Layer.AwaitsFile(e.After) {
				s.state.Put(awaitedKey(s.unit, e.Layer, e.ID), state.Present)
			}
		}
	}
}

func awaitedKey(p *Peer, ly *ledger.Layer, id string) string {
	return state.KeyAwaited + state.Num(p.ID) + ly.Prefix + id
}

// decide works out whether each of a batch of rows is a member, and records what has changed.
func (s *scoping) decide(ly *ledger.Layer, items []ledger.Item[prompt]) {
	p := s.unit
	share := s.unit.Share(ly)
	ids := ledger.IDs(items)
	head := s.Meta.Head.Seq
	s.Base.Prefetch(ly, ids)
	s.PrefetchMembers(p, ly, ids)
	rows := s.belonging(ly, share, ids)
	parents := s.parents(ly, ids, rows)
	for i, id := range ids {
		m := s.member(p, ly, id)
		had := m.in || s.narrowed[ly] && items[i].Value != referredTo
		before := m.parents
		if m.in {
			share.Rows--
			share.Sum -= m.hash
		} else if !had {
			m.since = head
		}
		m.in = rows[i] != nil
		m.parents = parents[i]
		if m.in {
			m.hash = ly.Hash(rows[i], true)
			share.Rows++
			share.Sum += m.hash
		}
		s.putMember(p, ly, id, m)
		// What the unit wrote itself it has, member or not.
		crossed := m.in != had || !m.in && items[i].Value == writtenByUnit
		if crossed && !s.fresh[ly] && s.Base.Get(ly, id).Known() {
			s.state.Put(state.KeyCrossing+state.Num(p.ID)+state.Num(head)+ly.Prefix+id, state.Present)
		}
		if !slices.Equal(before, m.parents) {
			s.countWanted(m.parents, 1)
			s.countWanted(before, -1)
		}
	}
}

// belonging returns, for each id, its row if that belongs in the unit's part, and otherwise nil.
func (s *scoping) belonging(ly *ledger.Layer, share *Share, ids []string) []wire.Row {
	p := s.unit
	// A row stays while the unit has a conflict on it to resolve.
	pinned := map[string]bool{}
	if ly.Mode != policy.Backup {
		for id, records := range s.Conflicts.OpenOn(p.ID, ly, ids) {
			pinned[id] = slices.ContainsFunc(records, func(record string) bool { return !s.Conflicts.Get(record).Withheld })
		}
	}
	rows := make([]wire.Row, len(ids))
	for i, id := range ids {
		row := s.Base.Get(ly, id).Row
		// So does one whose file only this unit can send.
		if ly.AwaitsFile(row) && ly.Mode != policy.Backup && s.state.Get(awaitedKey(p, ly, id)) != "" {
			pinned[id] = true
		}
		if m := s.member(p, ly, id); row != nil && share.Ended == 0 && (m.own || m.wanted > 0 || pinned[id]) {
			rows[i] = row
		}
	}
	return rows
}

// parents returns, for each row that is not nil, the rows of filtered layers that it refers to.
func (s *scoping) parents(ly *ledger.Layer, ids []string, rows []wire.Row) []wire.Row {
	out := make([]wire.Row, len(rows))
	for _, k := range s.Layers.Outbound(ly) {
		if share := s.unit.Share(k.Parent); share == nil || share.Filtered == 0 {
			continue
		}
		for i, parent := range s.parentIDs(k, rows) {
			if parent != "" && (k.Parent != ly || parent != ids[i]) {
				out[i] = append(out[i], wire.Value{Kind: wire.Blob, Data: k.Parent.Prefix + parent})
			}
		}
	}
	return out
}

// parentIDs returns the id of the row that each row refers to by a link, or "", and prefetches those as members.
func (s *scoping) parentIDs(k ledger.Link, rows []wire.Row) []string {
	targets := make([]string, len(rows))
	for i, row := range rows {
		targets[i] = k.Refers(row)
	}
	if !k.ToKey() {
		given := slices.DeleteFunc(slices.Clone(targets), func(t string) bool { return t == "" })
		found := s.NewDraft().Parents(k, given)
		for i := range targets {
			targets[i] = found[targets[i]]
		}
	}
	s.PrefetchMembers(s.unit, k.Parent, targets)
	return targets
}

// countWanted adds to how many members want each of the parents, and queues those that may have to come or go.
func (s *scoping) countWanted(parents wire.Row, by int64) {
	for _, v := range parents {
		ly, id := s.splitRowKey(v.Data)
		m := s.member(s.unit, ly, id)
		m.wanted += uint64(by)
		s.putMember(s.unit, ly, id, m)
		if m.in != (m.wanted > 0) {
			s.todo.Put(ly, id, referredTo)
		}
	}
}
