package ledger

import "github.com/satchel-sync/satchel/internal/wire"

// Vantage is where an edit was made from, which decides what its author can have seen.
type Vantage struct {
	Author wire.NodeID
	// Revision is the author's revision that holds the edit, and On is central's revision that the author had reached.
	Revision, On uint64
	// Behind lists the layers in which the author had not got as far as On.
	Behind []wire.Lag
	// ID is the id of the author's revision.
	ID wire.RevisionID
	// Follows, unless it is nil, reports whether an earlier revision is on the same
	// line. A restored unit uses its revisions' numbers again, for other rows.
	Follows func(wire.Position) bool
	// Meanings, if the author has explained its numbers, holds the row that each meant. It takes the place of [Moves].
	Meanings *Set[wire.Value]
}

// SeenIn returns the last of central's revisions that the author had in a layer.
func (v Vantage) SeenIn(ly *Layer) uint64 {
	for _, lag := range v.Behind {
		if lag.Layer == ly.ID {
			return min(lag.On, v.On)
		}
	}
	return v.On
}

// SeenInAll returns the last of central's revisions that the author had in every layer.
func (v Vantage) SeenInAll() uint64 {
	seen := v.On
	for _, lag := range v.Behind {
		seen = min(seen, lag.On)
	}
	return seen
}
