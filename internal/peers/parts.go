package peers

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// A unit may get only some rows of a layer: those in its area, or its own. Such a layer is filtered. Central keeps
// which of its rows are members of the unit's part, and when each came or went. This file reads those records, and
// parts_update.go keeps them up to date.

// Share is a unit's part in one layer.
type Share struct {
	// Layer is the layer that the share is of.
	Layer wire.LayerID `msgpack:"Layer"`
	// Since is the revision at which the unit got the layer.
	Since uint64 `msgpack:"Since"`
	// Ended is the revision at which it lost the layer, or 0 while it has it.
	Ended uint64 `msgpack:"Ended"`
	// Filtered is the revision from which members are kept, or 0 if the unit gets every row.
	Filtered uint64 `msgpack:"Filtered"`
	// Rows counts the members of a filtered layer.
	Rows int64 `msgpack:"Rows"`
	// Sum is the sum of their hashes.
	Sum uint64 `msgpack:"Sum"`
}

// Share returns the unit's part in a layer, or nil if it never had one.
func (p *Peer) Share(ly *ledger.Layer) *Share {
	if i := slices.IndexFunc(p.Shares, func(s *Share) bool { return s.Layer == ly.ID }); i >= 0 {
		return p.Shares[i]
	}
	return nil
}

// Narrowed marks the layers of which a unit gets only some rows, if it gets them at all.
func Narrowed(layers *ledger.Layers, u wire.Unit) map[*ledger.Layer]bool {
	narrowed := map[*ledger.Layer]bool{}
	if u.Area != nil {
		for ly := range layers.Following() {
			narrowed[ly] = true
		}
	}
	for _, ly := range layers.Synced() {
		narrowed[ly] = narrowed[ly] || ly.Mode == policy.Backup || ly.ByArea && u.Area != nil
	}
	return narrowed
}

// Filter returns the rule by which a row's own cells put it in a unit's part, or nil if they do not matter.
func Filter(u wire.Unit, def *wire.Layer) (func(wire.Row) bool, error) {
	switch {
	case def.Mode == policy.Backup:
		return func(row wire.Row) bool { return policy.Owns(def, u.Name, row) }, nil
	case def.ByArea && u.Area != nil:
		return area.Test(u.Area, def)
	}
	return nil, nil
}

// member is the stored record of how a row of a filtered layer stands to a unit's part.
type member struct {
	// in says that the unit gets the row.
	in bool
	// own says that it is the unit's in its own right; see parts_own.go.
	own bool
	// wanted counts the members that refer to the row, and so bring it along.
	wanted uint64
	// hash is what the row has added to [Share.Sum].
	hash uint64
	// since is the revision at which it came in.
	since uint64
	// parents holds a cell for each row whose wanted it counts towards: the layer's prefix, then the id.
	parents wire.Row
}

// encode returns "", which deletes the entry, for a row that is neither in nor wanted.
func (m member) encode() string {
	if !m.in && !m.own && m.wanted == 0 {
		return ""
	}
	return state.Tuple{Nums: []uint64{state.Flag(m.in), m.wanted, m.hash, m.since, state.Flag(m.own)}, Rows: []wire.Row{m.parents}}.Encode()
}

func decodeMember(s *state.State, value string) member {
	t := s.Tuple(value, 5, 1)
	return member{in: t.Nums[0] != 0, wanted: t.Nums[1], hash: t.Nums[2], since: t.Nums[3], own: t.Nums[4] != 0, parents: t.Rows[0]}
}

// memberStem returns the start of the keys of a unit's members in a layer. A row's id follows.
func memberStem(p *Peer, ly *ledger.Layer) string {
	return state.KeyMember + state.Num(p.ID) + ly.Prefix
}

func (pt *Parts) member(p *Peer, ly *ledger.Layer, id string) member {
	return decodeMember(pt.state, pt.state.Get(memberStem(p, ly)+id))
}

func (pt *Parts) putMember(p *Peer, ly *ledger.Layer, id string, m member) {
	pt.state.Put(memberStem(p, ly)+id, m.encode())
}

// PrefetchMembers readies a batch for IsMember.
func (pt *Parts) PrefetchMembers(p *Peer, ly *ledger.Layer, ids []string) {
	pt.state.Prefetch(state.Prefixed(memberStem(p, ly), ids))
}

// IsMember reports whether a unit gets a row of a filtered layer.
func (pt *Parts) IsMember(p *Peer, ly *ledger.Layer, id string) bool { return pt.member(p, ly, id).in }

// Members yields the ids of the rows that a unit gets of a filtered layer.
func (pt *Parts) Members(p *Peer, ly *ledger.Layer) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		stem := memberStem(p, ly)
		for pairs := range pt.state.Scan(stem) {
			var ids []string
			for _, pair := range pairs {
				if decodeMember(pt.state, pair.Value).in {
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
		for pairs := range pt.state.Spans(state.SpanFrom(stem, seq)) {
			for _, pair := range pairs {
				if !yield(pt.splitRowKey(pair.Key[len(stem)+state.NumSize:])) {
					return
				}
			}
		}
	}
}

// splitRowKey parts a layer's prefix from the row's id that follows it.
func (pt *Parts) splitRowKey(key string) (ly *ledger.Layer, id string) {
	return pt.Layers.Get(state.LayerID(key)), key[state.LayerIDSize:]
}

// StillGets reports whether a unit may be shown a row that it has once edited, as that is now or was last.
func (pt *Parts) StillGets(p *Peer, ly *ledger.Layer, row wire.Row) bool {
	if !pt.Layers.Subscribed(p.Unit)[ly] {
		return false
	}
	// A part is as of the unit's last answer, so it does not yet follow a new area, nor have the rows that the unit has added since.
	had := pt.Had(p, ly, ly.Identity(row), pt.Meta.Head.Seq)
	if had && (!p.Rescope || p.Area == nil) {
		return true
	}
	belongs, err := Filter(p.Unit, &ly.Layer)
	if belongs == nil {
		return had && err == nil && pt.Layers.Following()[ly] == nil
	}
	return belongs(row)
}
