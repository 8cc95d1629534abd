package peers

import (
	"encoding/binary"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Proof is a revision of central's, with the time at which it was sent to a unit.
type Proof struct {
	Seq  uint64 `msgpack:"Seq"`
	Made int64  `msgpack:"Made"`
}

func digest(layers []wire.LayerReport) string {
	var sum uint64
	for _, r := range layers {
		if !r.Ended {
			sum += xxhash.Sum64String(state.Num32(r.ID) + state.Num(r.Rows) + state.Num(r.Sum))
		}
	}
	return state.Num(sum)
}

// NoteOffer records that a unit is being sent central's present position, with these counts and sums.
func (ex *Exchanges) NoteOffer(unit *Peer, layers []wire.LayerReport) {
	ex.state.Put(state.KeyOffer+state.Num(unit.ID)+state.Num(ex.Meta.Head.Seq), string(ex.Meta.Head.ID[:])+digest(layers)+state.Num(ex.Now.Unix()))
}

// Prove compares a unit's own counts and sums with those that central had at the unit's position.
func (ex *Exchanges) Prove(unit *Peer, head wire.Head) {
	offer, want := ex.state.Get(state.KeyOffer+state.Num(unit.ID)+state.Num(head.Position.Seq)), string(head.Position.ID[:])+digest(head.Layers)
	unit.Proven = len(offer) == len(want)+8 && offer[:len(want)] == want
	for _, r := range head.Layers {
		unit.Proven = unit.Proven && r.Held == "" && !r.Want && !r.Drift
	}
	if unit.Proven {
		unit.Proof = Proof{Seq: head.Position.Seq, Made: int64(binary.BigEndian.Uint64([]byte(offer[len(want):])))}
	}
}

// Offers yields the positions from seq on that a unit was ever sent, and so may have.
func (ex *Exchanges) Offers(unit *Peer, seq uint64) iter.Seq[[]wire.RevisionID] {
	stem := state.KeyOffer + state.Num(unit.ID)
	return func(yield func([]wire.RevisionID) bool) {
		for pairs := range ex.state.Spans([]store.Span{{From: stem + state.Num(seq), To: state.SpanOf(stem).To}}) {
			ids := make([]wire.RevisionID, len(pairs))
			for i, p := range pairs {
				copy(ids[i][:], p.Value)
			}
			if !yield(ids) {
				return
			}
		}
	}
}
