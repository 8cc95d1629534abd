package reshape

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Seams sums up edits of the polygons in one layer. An edge closes once two features have gained or lost it, so edits that
// keep neighbours together leave open only the edges that no neighbour shares. It holds a hash of each open one.
type Seams map[uint64]bool

// Add takes one edit.
func (s Seams) Add(before, after string) {
	for e := range ChangedEdges(before, after) {
		if s[e] {
			delete(s, e)
		} else {
			s[e] = true
		}
	}
}

// Of returns the open edges of one of the edits. It is never nil.
func (s Seams) Of(before, after string) []uint64 {
	open := []uint64{}
	for e := range ChangedEdges(before, after) {
		if s[e] {
			open = append(open, e)
		}
	}
	return open
}

// Excuse closes the edges that other edits leave open too.
func (s Seams) Excuse(other Seams) {
	for e := range other {
		delete(s, e)
	}
}

// ChangedEdges yields a hash of each edge that polygons have gained or lost, and nothing for points and lines.
func ChangedEdges(before, after string) iter.Seq[uint64] {
	return slices.Values(slices.Concat(LostAndGained(before, after)))
}

// LostAndGained returns the two kinds of [ChangedEdges] apart.
func LostAndGained(before, after string) (lost, gained []uint64) {
	if outlineOf(before).dimension != 2 && outlineOf(after).dimension != 2 {
		return nil, nil
	}
	c := changeOrNone(before, after)
	return hashEdges(c.gone.edges), hashEdges(c.come.edges)
}

func hashEdges(edges []edge) []uint64 {
	hashes := make([]uint64, len(edges))
	for n, e := range edges {
		var ends [32]byte
		for i, ordinate := range [...]float64{e[0].X, e[0].Y, e[1].X, e[1].Y} {
			binary.LittleEndian.PutUint64(ends[8*i:], math.Float64bits(ordinate))
		}
		hashes[n] = xxhash.Sum64(ends[:])
	}
	return hashes
}
