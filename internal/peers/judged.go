package peers

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Central records each revision of a unit's that it has judged, and never forgets one. That is what makes an edit
// apply once, however often its bundle comes.

func judgedKey(unit *Peer, id wire.RevisionID) string {
	return state.KeyJudged + state.Num(unit.ID) + string(id[:])
}

// judgedRevision is the stored record of a unit's revision that central has judged. The revision's id is in the key.
type judgedRevision struct {
	seq uint64
	// lastImport is what [Peer.Imports] was when a bundle last held the revision.
	lastImport uint64
	// parent is the id of the revision before it. hasParent is false if that is not on record.
	parent    wire.RevisionID
	hasParent bool
}

func (j judgedRevision) encode() string {
	return state.Tuple{Nums: []uint64{j.seq, j.lastImport}, Rows: []wire.Row{revisionIDRow(j.parent)}}.Encode()
}

func decodeJudgedRevision(s *state.State, value string) judgedRevision {
	t := s.Tuple(value, 2, 1)
	return judgedRevision{
		seq:        t.Nums[0],
		lastImport: t.Nums[1],
		parent:     revisionIDOf(t.Rows[0]),
		hasParent:  t.Rows[0] != nil,
	}
}

// revisionIDRow puts an id in a form that a tuple can hold.
func revisionIDRow(id wire.RevisionID) wire.Row {
	return wire.Row{{Kind: wire.Blob, Data: string(id[:])}}
}

// revisionIDOf undoes revisionIDRow. It returns the zero id for a nil row.
func revisionIDOf(row wire.Row) (id wire.RevisionID) {
	if row != nil {
		copy(id[:], row[0].Data)
	}
	return id
}

// Judged reports whether central has judged a revision, and if so whether the
// unit's last bundle held it.
func (ex *Exchanges) Judged(unit *Peer, id wire.RevisionID) (judged, inLast bool) {
	value := ex.state.Get(judgedKey(unit, id))
	if value == "" {
		return false, false
	}
	return true, decodeJudgedRevision(ex.state, value).lastImport == unit.Imports
}

// MarkJudged records that a revision is judged, and was in the bundle being imported.
func (ex *Exchanges) MarkJudged(unit *Peer, r wire.Position, parent wire.RevisionID) {
	record := judgedRevision{seq: r.Seq, lastImport: unit.Imports, parent: parent}
	ex.state.Put(judgedKey(unit, r.ID), record.encode())
}

// Ancestry returns a test of whether a revision that central has judged leads to r. Where that is not on record, it says yes.
func (ex *Exchanges) Ancestry(unit *Peer, r *wire.Revision) func(wire.Position) bool {
	// line[i] is the id of the revision i before r.
	line := []wire.RevisionID{r.ID, r.Parent}
	return func(p wire.Position) bool {
		for uint64(len(line)) <= r.Seq-p.Seq {
			oldest := decodeJudgedRevision(ex.state, ex.state.Get(judgedKey(unit, line[len(line)-1])))
			if !oldest.hasParent {
				return true
			}
			line = append(line, oldest.parent)
		}
		return line[r.Seq-p.Seq] == p.ID
	}
}

// AllJudged yields every revision of a unit that central has judged.
func (ex *Exchanges) AllJudged(unit *Peer) iter.Seq[wire.Position] {
	return func(yield func(wire.Position) bool) {
		for id, value := range ex.state.Pairs(state.KeyJudged + state.Num(unit.ID)) {
			seq := decodeJudgedRevision(ex.state, value).seq
			if !yield(wire.Position{Seq: seq, ID: wire.RevisionID([]byte(id))}) {
				return
			}
		}
	}
}
