package peers

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

func judgedKey(unit *Peer, id wire.RevisionID) string {
	return state.KeyJudged + state.Num(unit.ID) + string(id[:])
}

// Judged reports whether central has judged a revision, and if so whether the
// unit's last bundle held it.
func (ex *Exchanges) Judged(unit *Peer, id wire.RevisionID) (judged, inLast bool) {
	s := ex.state.Get(judgedKey(unit, id))
	return s != "", s != "" && ex.state.Tuple(s, 2, 0).Nums[1] == unit.Imports
}

func revisionIDRow(id wire.RevisionID) wire.Row {
	return wire.Row{{Kind: wire.Blob, Data: string(id[:])}}
}

func revisionIDOf(row wire.Row) (id wire.RevisionID) {
	if row != nil {
		copy(id[:], row[0].Data)
	}
	return id
}

// MarkJudged records that a revision is judged, and was in the bundle being imported.
func (ex *Exchanges) MarkJudged(unit *Peer, r wire.Position, parent wire.RevisionID) {
	ex.state.Put(judgedKey(unit, r.ID), state.Tuple{Nums: []uint64{r.Seq, unit.Imports}, Rows: []wire.Row{revisionIDRow(parent)}}.Encode())
}

// Ancestry returns a test of whether a revision that central has judged leads to r. Where that is not on record, it says yes.
func (ex *Exchanges) Ancestry(unit *Peer, r *wire.Revision) func(wire.Position) bool {
	// line[i] is the id of the revision i before r.
	line := []wire.RevisionID{r.ID, r.Parent}
	return func(p wire.Position) bool {
		for uint64(len(line)) <= r.Seq-p.Seq {
			link := ex.state.Tuple(ex.state.Get(judgedKey(unit, line[len(line)-1])), 0, 1).Rows[0]
			if link == nil {
				return true
			}
			line = append(line, revisionIDOf(link))
		}
		return line[r.Seq-p.Seq] == p.ID
	}
}

// AllJudged yields every revision of a unit that central has judged.
func (ex *Exchanges) AllJudged(unit *Peer) iter.Seq[wire.Position] {
	return func(yield func(wire.Position) bool) {
		for id, value := range ex.state.Pairs(state.KeyJudged + state.Num(unit.ID)) {
			if !yield(wire.Position{Seq: ex.state.Tuple(value, 2, 0).Nums[0], ID: wire.RevisionID([]byte(id))}) {
				return
			}
		}
	}
}

// Sighting is what is remembered of a bundle that was imported.
type Sighting struct {
	// Asked says that it asked for an answer; Gap, that it held revisions that had to wait for a parent.
	Asked, Gap bool
}

// Seen reports whether a bundle was imported before.
func (ex *Exchanges) Seen(sum [32]byte) (_ Sighting, seen bool) {
	s := ex.state.Get(state.KeySeen + string(sum[:]))
	t := ex.state.Tuple(s, 3, 0)
	return Sighting{Asked: t.Nums[1] != 0, Gap: t.Nums[2] != 0}, s != ""
}

// MarkSeen records that a bundle is imported.
func (ex *Exchanges) MarkSeen(sum [32]byte, s Sighting) {
	ex.state.Put(state.KeySeen+string(sum[:]), state.Tuple{Nums: []uint64{uint64(ex.Meta.Age), state.Flag(s.Asked), state.Flag(s.Gap)}}.Encode())
}
