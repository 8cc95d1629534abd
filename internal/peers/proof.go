package peers

import (
	"iter"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Central records each position that it sends a unit, with a digest of the rows that the unit should have there. If
// the unit later reports the same from that position, its copy is proven equal to central's.

// Proof is a revision of central's, with the time at which it was sent to a unit.
type Proof struct {
	Seq  uint64 `msgpack:"Seq"`
	Made int64  `msgpack:"Made"`
}

// digest folds the layers' counts and sums into eight bytes, whatever their order.
func digest(layers []wire.LayerReport) string {
	var sum uint64
	for _, r := range layers {
		if !r.Ended {
			sum += xxhash.Sum64String(state.Num32(r.ID) + state.Num(r.Rows) + state.Num(r.Sum))
		}
	}
	return state.Num(sum)
}

func offerKey(unit *Peer, seq uint64) string {
	return state.KeyOffer + state.Num(unit.ID) + state.Num(seq)
}

// offerStart returns how the stored value of an offer starts: with the revision's id and the digest. The time follows.
func offerStart(id wire.RevisionID, layers []wire.LayerReport) string {
	return string(id[:]) + digest(layers)
}

// NoteOffer records that a unit is being sent central's present position, with these counts and sums.
func (ex *Exchanges) NoteOffer(unit *Peer, layers []wire.LayerReport) {
	head := ex.Meta.Head
	ex.state.Put(offerKey(unit, head.Seq), offerStart(head.ID, layers)+state.Num(ex.Now.Unix()))
}

// Prove compares a unit's own counts and sums with those that central had at the unit's position.
func (ex *Exchanges) Prove(unit *Peer, head wire.Head) {
	offer := ex.state.Get(offerKey(unit, head.Position.Seq))
	sentAt, equal := strings.CutPrefix(offer, offerStart(head.Position.ID, head.Layers))
	unit.Proven = equal && len(sentAt) == state.NumSize
	for _, r := range head.Layers {
		unit.Proven = unit.Proven && r.Held == "" && !r.Want && !r.Drift
	}
	if unit.Proven {
		unit.Proof = Proof{Seq: head.Position.Seq, Made: state.NumOf(sentAt)}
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
