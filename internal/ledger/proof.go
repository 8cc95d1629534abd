package ledger

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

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
			sum += xxhash.Sum64String(be32(r.ID) + be64(r.Rows) + be64(r.Sum))
		}
	}
	return be64(sum)
}

// Offer records that a unit is being sent central's present position, with these counts and sums.
func (l *Ledger) Offer(unit *Peer, layers []wire.LayerReport) {
	l.state.put(keyOffer+be64(unit.ID)+be64(l.Meta.Head.Seq), string(l.Meta.Head.ID[:])+digest(layers)+be64(l.Now.Unix()))
}

// Prove compares a unit's own counts and sums with those that central had at the unit's position.
func (l *Ledger) Prove(unit *Peer, head wire.Head) {
	offer, want := l.state.get(keyOffer+be64(unit.ID)+be64(head.Position.Seq)), string(head.Position.ID[:])+digest(head.Layers)
	unit.Proven = len(offer) == len(want)+8 && offer[:len(want)] == want
	for _, r := range head.Layers {
		unit.Proven = unit.Proven && r.Held == "" && !r.Want && !r.Drift
	}
	if unit.Proven {
		unit.Proof = Proof{head.Position.Seq, int64(binary.BigEndian.Uint64([]byte(offer[len(want):])))}
	}
}

// Recount works out a layer's count and sum from its base, and reports whether they were right.
func (l *Ledger) Recount(ly *Layer) bool {
	rows, sum := ly.Rows, ly.Sum
	ly.Rows, ly.Sum = 0, 0
	for _, r := range l.Records(ly) {
		if r.Row != nil {
			ly.Rows++
			ly.Sum += ly.Hash(r.Row, true)
		}
	}
	return rows == ly.Rows && sum == ly.Sum
}
