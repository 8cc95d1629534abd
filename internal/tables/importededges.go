package tables

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// changedEdges is the kind of row that has an [edgeChange], by turn.
const changedEdges = "\xff\xffc"

// edgeChange is what one import has done to one polygon.
type edgeChange struct {
	turn uint64
	// lost and gained are the hashes of edges.
	lost, gained []uint64
	// former is the shape that had the lost ones, and box bounds them. A save of the polygon does not end the need for either.
	former string
	box    geom.Box
}

func newEdgeChange(ly *ledger.Layer, before, after wire.Row, turn uint64) edgeChange {
	c := edgeChange{turn: turn, box: geom.NoBox}
	was, now := ly.ShapeOf(before), ly.ShapeOf(after)
	if was != now {
		c.lost, c.gained = reshape.LostAndGained(was, now)
	}
	if len(c.lost) > 0 {
		c.former, c.box = was, reshape.LostBox(was, now)
	}
	return c
}

// keepEdges notes what an import does to a feature's edges, if anything.
func (u unsaved) keepEdges(ly *ledger.Layer, id string, c edgeChange) {
	if len(c.lost)+len(c.gained) > 0 {
		u.state.Put(shownKey(ly, changedEdges+state.Num(c.turn)+id), u.state.Pack(c.tuple()))
	}
}

// signature is the same for two changes of the same edges.
func (c edgeChange) signature() string {
	return state.Num(xxhash.Sum64String(joinHashes(slices.Concat(c.lost, c.gained))))
}

// tuple has the hashes as blobs, since there can be any number of them.
func (c edgeChange) tuple() state.Tuple {
	t := state.Tuple{Nums: []uint64{c.turn}}
	for _, bound := range []float64{c.box.MinX, c.box.MinY, c.box.MaxX, c.box.MaxY} {
		t.Nums = append(t.Nums, math.Float64bits(bound))
	}
	for _, data := range []string{joinHashes(c.lost), joinHashes(c.gained), c.former} {
		t.Rows = append(t.Rows, wire.Row{{Kind: wire.Blob, Data: data}})
	}
	return t
}

// edgeChanges yields those of a layer in the order of their turns, each with its polygon's identity.
func (u unsaved) edgeChanges(ly *ledger.Layer) iter.Seq2[string, edgeChange] {
	return func(yield func(string, edgeChange) bool) {
		for id, t := range u.kept(ly, changedEdges) {
			bound := func(i int) float64 { return math.Float64frombits(t.Nums[i]) }
			c := edgeChange{
				turn:   t.Nums[0],
				lost:   splitHashes(t.Rows[0][0].Data),
				gained: splitHashes(t.Rows[1][0].Data),
				former: t.Rows[2][0].Data,
				box:    geom.Box{MinX: bound(1), MinY: bound(2), MaxX: bound(3), MaxY: bound(4)},
			}
			if !yield(id, c) {
				return
			}
		}
	}
}

func joinHashes(hashes []uint64) string {
	data, _ := binary.Append(nil, binary.LittleEndian, hashes) // numbers of a fixed size always encode
	return string(data)
}

func splitHashes(data string) []uint64 {
	hashes := make([]uint64, len(data)/8)
	_, _ = binary.Decode([]byte(data), binary.LittleEndian, hashes) // there are enough bytes for them
	return hashes
}
