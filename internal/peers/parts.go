package peers

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// A unit may get only some rows of a layer: those in its area, or its own. For
// such a layer central keeps the rows that are members, and when each came or
// went. It follows the log, so the cost is that of the changes.

// Share is a unit's part in one layer.
type Share struct {
	Layer wire.LayerID `msgpack:"Layer"`
	// Since and Ended are the revisions at which the unit got, and lost, the layer.
	Since uint64 `msgpack:"Since"`
	Ended uint64 `msgpack:"Ended"`
	// Filtered is the revision from which members are kept, or 0. Rows and Sum are theirs.
	Filtered uint64 `msgpack:"Filtered"`
	Rows     int64  `msgpack:"Rows"`
	Sum      uint64 `msgpack:"Sum"`
}

// Share returns the unit's part in a layer, or nil if it never had one.
func (p *Peer) Share(ly *ledger.Layer) *Share {
	if i := slices.IndexFunc(p.Shares, func(s *Share) bool { return s.Layer == ly.ID }); i >= 0 {
		return p.Shares[i]
	}
	return nil
}

// Filter returns the rule by which a row is a unit's in its own right, or nil if every row is.
func Filter(u wire.Unit, def *wire.Layer) (func(wire.Row) bool, error) {
	switch {
	case def.Mode == policy.Backup:
		return func(row wire.Row) bool { return policy.Owns(def, u.Name, row) }, nil
	case def.ByArea && u.Area != nil:
		return area.Test(u.Area, def)
	}
	return nil, nil
}

type member struct {
	in bool
	// wanted counts the members that refer to the row.
	wanted, hash, since uint64
	// parents holds the layer and id of each row that it counts towards.
	parents wire.Row
}

func memberKey(p *Peer, ly *ledger.Layer) string {
	return state.KeyMember + state.Num(p.ID) + ly.Prefix
}

func (pt *Parts) member(p *Peer, ly *ledger.Layer, id string) member {
	t := pt.state.Tuple(pt.state.Get(memberKey(p, ly)+id), 4, 1)
	return member{in: t.Nums[0] != 0, wanted: t.Nums[1], hash: t.Nums[2], since: t.Nums[3], parents: t.Rows[0]}
}

func (pt *Parts) putMember(p *Peer, ly *ledger.Layer, id string, m member) {
	value := ""
	if m.in || m.wanted > 0 {
		value = state.Tuple{Nums: []uint64{state.Flag(m.in), m.wanted, m.hash, m.since}, Rows: []wire.Row{m.parents}}.Encode()
	}
	pt.state.Put(memberKey(p, ly)+id, value)
}

// PrefetchMembers readies a batch for IsMember.
func (pt *Parts) PrefetchMembers(p *Peer, ly *ledger.Layer, ids []string) {
	pt.state.Prefetch(state.Prefixed(memberKey(p, ly), ids))
}

// IsMember reports whether a unit gets a row of a filtered layer.
func (pt *Parts) IsMember(p *Peer, ly *ledger.Layer, id string) bool { return pt.member(p, ly, id).in }

// Members yields the ids of the rows that a unit gets of a filtered layer.
func (pt *Parts) Members(p *Peer, ly *ledger.Layer) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		stem := memberKey(p, ly)
		for pairs := range pt.state.Scan(stem) {
			var ids []string
			for _, pair := range pairs {
				if pt.state.Tuple(pair.Value, 1, 0).Nums[0] != 0 {
					ids = append(ids, pair.Key[len(stem):])
				}
			}
			if !yield(ids) {
				return
			}
		}
	}
}

// Had reports whether a unit at central's revision seq was meant to hold a row.
func (pt *Parts) Had(p *Peer, ly *ledger.Layer, id string, seq uint64) bool {
	s := p.Share(ly)
	if s == nil || s.Ended != 0 || s.Since > seq {
		return false
	}
	m := pt.member(p, ly, id)
	return s.Filtered == 0 || m.in && m.since <= seq
}

// Crossings yields a row each time it came into, or had to leave, a unit's part after revision seq.
func (pt *Parts) Crossings(p *Peer, seq uint64) iter.Seq2[*ledger.Layer, string] {
	stem := state.KeyCrossing + state.Num(p.ID)
	return func(yield func(*ledger.Layer, string) bool) {
		for pairs := range pt.state.Spans([]store.Span{{From: stem + state.Num(seq+1), To: state.SpanOf(stem).To}}) {
			for _, pair := range pairs {
				if rest := pair.Key[len(stem)+8:]; !yield(pt.Layers.Get(state.LayerID(rest)), rest[4:]) {
					return
				}
			}
		}
	}
}

// scoping brings one unit's members up to date.
type scoping struct {
	*Parts
	unit  *Peer
	rules map[*ledger.Layer]func(wire.Row) bool
	// fresh marks layers that go as a snapshot; narrowed, those that the unit has had whole so far.
	fresh, narrowed map[*ledger.Layer]bool
	// todo holds the rows to look at.
	todo *ledger.Set[prompt]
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
	s := &scoping{Parts: pt, unit: p, rules: map[*ledger.Layer]func(wire.Row) bool{}, fresh: map[*ledger.Layer]bool{}, narrowed: map[*ledger.Layer]bool{}, todo: ledger.NewSet(pt.Layers, ledger.NumberCodec[prompt]())}
	if err := s.shares(); err != nil {
		return err
	}
	if slices.ContainsFunc(p.Shares, func(share *Share) bool { return share.Filtered != 0 }) && p.Scoped != 0 {
		s.follow()
	}
	for !s.todo.Empty() && pt.Err() == nil {
		round := s.todo
		s.todo = ledger.NewSet(pt.Layers, ledger.NumberCodec[prompt]())
		for _, ly := range slices.Backward(pt.Layers.All()) {
			for items := range round.Batches(ly) {
				s.decide(ly, items)
			}
		}
	}
	p.Scoped, p.Rescope = pt.Meta.Head.Seq, false
	return pt.Err()
}

func (s *scoping) shares() error {
	p, head, subscribed := s.unit, s.Meta.Head.Seq, s.Layers.Subscribed(s.unit.Unit)
	everything := map[*ledger.Layer]bool{}
	for _, ly := range s.Layers.All() {
		share := p.Share(ly)
		switch {
		case subscribed[ly] && share == nil:
			p.Shares = append(p.Shares, &Share{Layer: ly.ID, Since: head})
			s.fresh[ly] = true
		case subscribed[ly] && share.Ended != 0:
			share.Since, share.Ended, s.fresh[ly] = head, 0, true
		case !subscribed[ly] && share != nil && share.Ended == 0:
			share.Ended, everything[ly] = head, true
		}
		var err error
		if subscribed[ly] {
			s.rules[ly], err = Filter(p.Unit, &ly.Layer)
			if err != nil {
				return err
			}
		}
	}
	// Rows that refer to a filtered layer bring their parents along, so they are counted too.
	for more := true; more; {
		more = false
		for ly := range subscribed {
			share := p.Share(ly)
			if share.Filtered == 0 && (s.rules[ly] != nil || slices.ContainsFunc(s.Layers.Outbound(ly), func(k ledger.Link) bool { return p.Share(k.Parent).Filtered != 0 })) {
				share.Filtered, s.narrowed[ly], more = head, !s.fresh[ly], true
				for _, k := range ly.Inbound {
					everything[k.Child] = true
				}
			}
		}
	}
	for _, ly := range s.Layers.All() {
		share := p.Share(ly)
		if share != nil && share.Filtered != 0 && (everything[ly] || s.fresh[ly] || s.narrowed[ly] || p.Rescope || ly.Changed > p.Scoped || p.Scoped < s.Meta.Pruned) {
			s.Progress.Start("choosing rows of "+ly.Name, 0)
			for ids := range s.state.Suffixes(state.KeyBase + ly.Prefix) {
				for _, id := range ids {
					s.add(ly, id, false)
				}
			}
		}
	}
	return nil
}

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
		for _, e := range entries {
			s.add(e.Layer, e.ID, own[e.Seq])
			if own[e.Seq] && e.Layer.AwaitsFile(e.After) {
				s.state.Put(state.KeyAwaited+state.Num(s.unit.ID)+e.Layer.Prefix+e.ID, state.Present)
			}
		}
	}
}

func (s *scoping) decide(ly *ledger.Layer, items []ledger.Item[prompt]) {
	p, share, ids, head := s.unit, s.unit.Share(ly), ledger.IDs(items), s.Meta.Head.Seq
	s.Base.Prefetch(ly, ids)
	s.PrefetchMembers(p, ly, ids)
	// A row stays while the unit has a conflict on it to resolve.
	pinned := map[string]bool{}
	if ly.Mode != policy.Backup {
		for found := range s.Base.Matches(state.KeyPin+state.Num(p.ID)+ly.Prefix, ids) {
			for _, m := range found {
				pinned[m.Target] = true
			}
		}
	}
	rows := make([]wire.Row, len(items))
	for i, id := range ids {
		row, rule := s.Base.Get(ly, id).Row, s.rules[ly]
		// So does one whose file only this unit can send.
		if ly.AwaitsFile(row) && ly.Mode != policy.Backup && s.state.Get(state.KeyAwaited+state.Num(p.ID)+ly.Prefix+id) != "" {
			pinned[id] = true
		}
		if row != nil && share.Ended == 0 && (rule == nil || pinned[id] || s.member(p, ly, id).wanted > 0 || rule(row)) {
			rows[i] = row
		}
	}
	parents := s.parents(ly, ids, rows)
	for i, id := range ids {
		m := s.member(p, ly, id)
		had, before := m.in || s.narrowed[ly] && items[i].Value != referredTo, m.parents
		if m.in {
			share.Rows, share.Sum = share.Rows-1, share.Sum-m.hash
		} else if !had {
			m.since = head
		}
		m.in, m.parents = rows[i] != nil, parents[i]
		if m.in {
			m.hash = ly.Hash(rows[i], true)
			share.Rows, share.Sum = share.Rows+1, share.Sum+m.hash
		}
		s.putMember(p, ly, id, m)
		// What the unit wrote itself it has, member or not.
		if (m.in != had || !m.in && items[i].Value == writtenByUnit) && !s.fresh[ly] && s.Base.Get(ly, id).Known() {
			s.state.Put(state.KeyCrossing+state.Num(p.ID)+state.Num(head)+ly.Prefix+id, state.Present)
		}
		if !slices.Equal(before, m.parents) {
			s.count(m.parents, 1)
			s.count(before, -1)
		}
	}
}

// parents returns, for each row that is not nil, the rows of filtered layers that it refers to.
func (s *scoping) parents(ly *ledger.Layer, ids []string, rows []wire.Row) []wire.Row {
	out := make([]wire.Row, len(rows))
	for _, k := range s.Layers.Outbound(ly) {
		if share := s.unit.Share(k.Parent); share == nil || share.Filtered == 0 {
			continue
		}
		targets := make([]string, len(rows))
		for i, row := range rows {
			targets[i] = k.Refers(row)
		}
		if !k.ToKey() {
			found := s.NewDraft().Parents(k, slices.DeleteFunc(slices.Clone(targets), func(t string) bool { return t == "" }))
			for i := range targets {
				targets[i] = found[targets[i]]
			}
		}
		s.PrefetchMembers(s.unit, k.Parent, targets)
		for i, parent := range targets {
			if parent != "" && (k.Parent != ly || parent != ids[i]) {
				out[i] = append(out[i], wire.Value{Kind: wire.Blob, Data: k.Parent.Prefix + parent})
			}
		}
	}
	return out
}

func (s *scoping) count(parents wire.Row, by int64) {
	for _, v := range parents {
		ly, id := s.Layers.Get(state.LayerID(v.Data)), v.Data[4:]
		m := s.member(s.unit, ly, id)
		m.wanted += uint64(by)
		s.putMember(s.unit, ly, id, m)
		if m.in != (m.wanted > 0) {
			s.todo.Put(ly, id, referredTo)
		}
	}
}
