package ledger

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Moves is the record of which row had which number when.
type Moves struct {
	*Node
	layers   *Layers
	log      *Log
	numbers  *Numbers
	suspects *Suspects

	// unseen holds the provisional numbers given in this transaction, which no editor can have.
	unseen *Marks
	// proposals holds, at central, the provisional numbers of births that were born with none.
	proposals *Set[int64]
}

// A cell that satchel does not know for a reference holds a plain number. If the
// row that had that number has moved, only the record of who had which number
// when can tell what the cell's author meant.

// Vantage is where an edit was made: by whom, in which of its own revisions, and on which of central's.
type Vantage struct {
	Author       wire.NodeID
	Revision, On uint64
	// Behind lists the layers in which the author had not got as far as On.
	Behind []wire.Lag
	// ID is that of the revision. Follows, unless it is nil, reports whether an earlier one is on the
	// same line: a restored unit uses its revisions' numbers again, for other rows.
	ID      wire.RevisionID
	Follows func(wire.Position) bool
	// Meanings, if the author has explained its numbers, holds the row that each meant. It takes the place of the record.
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

// Tenure is a row's time on a number that it no longer has. It covers its author's
// revisions from from to until, but for those made on central's revision told or a later one.
type Tenure struct {
	Birth             wire.Value
	From, Until, Told uint64
	// FromID is the id of the revision from, at central.
	FromID wire.RevisionID
}

const Forever = math.MaxInt64

func (t Tenure) covers(ly *Layer, v Vantage) bool {
	if v.Revision < t.From || t.Until < v.Revision || v.SeenIn(ly) >= t.Told {
		return false
	}
	return v.Follows == nil || t.FromID == wire.RevisionID{} || v.Follows(wire.Position{Seq: t.From, ID: t.FromID})
}

func tenureStem(node wire.NodeID, ly *Layer) string {
	return state.KeyVacated + state.Num(node) + ly.Prefix
}

// tenures reads a list in which each has a row of five cells.
func (ms *Moves) tenures(key string) (list []Tenure) {
	for _, r := range ms.state.Tuple(ms.state.Get(key), 0, 0).Rows {
		t := Tenure{Birth: r[0], From: uint64(r[1].Num), Until: uint64(r[2].Num), Told: uint64(r[3].Num)}
		copy(t.FromID[:], r[len(r)-1].Data)
		list = append(list, t)
	}
	return list
}

func (ms *Moves) putTenures(key string, list []Tenure) {
	const most = 32
	var t state.Tuple
	for _, e := range list[max(len(list)-most, 0):] {
		from, until, told := wire.IntValue(int64(e.From)), wire.IntValue(int64(e.Until)), wire.IntValue(int64(e.Told))
		t.Rows = append(t.Rows, wire.Row{e.Birth, from, until, told, {Kind: wire.Blob, Data: string(e.FromID[:])}})
	}
	ms.state.Put(key, t.Encode())
}

// AddTenure also keeps, under the stem alone, one tenure that covers all of the layer's.
func (ms *Moves) AddTenure(node wire.NodeID, ly *Layer, number int64, t Tenure) {
	stem := tenureStem(node, ly)
	ms.putTenures(stem+state.Num(number), append(ms.tenures(stem+state.Num(number)), t))
	for _, all := range ms.tenures(stem) {
		t.Until, t.Told = max(t.Until, all.Until), max(t.Told, all.Told)
	}
	ms.putTenures(stem, []Tenure{{Until: t.Until, Told: t.Told}})
}

// anyMoved reports whether some number of a layer may have meant another row from that vantage.
func (ms *Moves) anyMoved(ly *Layer, v Vantage) bool {
	if v.Meanings != nil {
		return v.Meanings.Has(ly)
	}
	return slices.ContainsFunc(ms.tenures(tenureStem(v.Author, ly)), func(t Tenure) bool { return t.covers(ly, v) })
}

// tenant returns the row that had a number from that vantage, if it has another now.
func (ms *Moves) tenant(ly *Layer, number int64, v Vantage) (birth wire.Value, moved bool) {
	birth, _ = ms.formerOwner(ly, number, v)
	return birth, birth.Kind == wire.Birth && ms.numbers.Lookup(ly, birth).Key != number
}

// formerOwner returns the identity of the row that had a number from that vantage, if that is on record.
func (ms *Moves) formerOwner(ly *Layer, number int64, v Vantage) (identity wire.Value, recorded bool) {
	if v.Meanings != nil {
		return v.Meanings.Get(ly, state.Num(number))
	}
	list := slices.DeleteFunc(ms.tenures(tenureStem(v.Author, ly)+state.Num(number)), func(t Tenure) bool { return !t.covers(ly, v) })
	if len(list) == 0 {
		return identity, false
	}
	// A unit records when a row leaves a number, and central when one takes it.
	t := slices.MinFunc(list, func(a, b Tenure) int { return cmp.Compare(a.Until, b.Until) })
	if ms.IsCentral() {
		t = list[len(list)-1]
	}
	return t.Birth, t.Birth.Kind != wire.Unset
}

// NoteVacated follows, at a unit, the move of a row away from a number. It reports whether an editor can have seen it there.
func (ms *Moves) NoteVacated(ly *Layer, birth wire.Value, number int64) (wasSeen bool) {
	if ms.unseen.Contains(ly, state.Num(number)) || ms.IsCentral() {
		return false
	}
	ms.AddTenure(ms.Meta.Node.ID, ly, number, Tenure{Birth: birth, Until: ms.Meta.Head.Seq, Told: Forever})
	return true
}

// NoteReused precedes, at a unit, a new row's taking the number of one that is deleted.
func (ms *Moves) NoteReused(ly *Layer, number int64) {
	if !ms.IsCentral() {
		ms.AddTenure(ms.Meta.Node.ID, ly, number, Tenure{Birth: ms.numbers.Owner(ly, number), Until: ms.Meta.Head.Seq, Told: Forever})
	}
}

// NoteProvisional keeps a unit's new provisional number for its next revision, to tell central.
func (ms *Moves) NoteProvisional(ly *Layer, birth wire.Value, m store.Move) {
	if ms.IsCentral() {
		return
	}
	ms.unseen.Add(ly, state.Num(m.To))
	move := state.Tuple{Nums: []uint64{uint64(m.From), uint64(m.To)}, Rows: []wire.Row{{birth}}}
	ms.state.Put(state.KeyMove+state.Num(ms.Meta.Head.Seq+1)+ly.Prefix+state.Num(m.To), move.Encode())
}

func (ms *Moves) WriteMoves(seq uint64, write func(wire.Section)) {
	for _, ly := range ms.layers.Synced() {
		if !ly.Births {
			continue
		}
		for pairs := range ms.state.Scan(state.KeyMove + state.Num(seq) + ly.Prefix) {
			moves := &wire.Moves{Layer: ly.ID}
			for _, p := range pairs {
				t := ms.state.Tuple(p.Value, 2, 1)
				moves.Births = append(moves.Births, t.Rows[0][0])
				moves.From = append(moves.From, int64(t.Nums[0]))
				moves.To = append(moves.To, int64(t.Nums[1]))
			}
			write(moves)
		}
	}
}

// TakeMoves records, at central, how a unit's rows had moved before one of its revisions.
func (ms *Moves) TakeMoves(moves *wire.Moves, v Vantage) {
	ly := ms.layers.Get(moves.Layer)
	for i, birth := range moves.Births {
		if ly == nil || birth.Kind != wire.Birth {
			return
		}
		if birth.Num == NoProposal {
			ms.proposals.Put(ly, birth.Data, moves.To[i])
		}
		next := Tenure{Birth: birth, From: v.Revision, FromID: v.ID, Until: Forever, Told: ms.log.open.Seq}
		list := ms.tenures(tenureStem(v.Author, ly) + state.Num(moves.From[i]))
		if at := slices.IndexFunc(list, func(t Tenure) bool { return t.Birth == birth }); at >= 0 {
			next.Told = list[at].Told
			// From this revision on, the old number is no longer that row's.
			vacancy := next
			vacancy.Birth = wire.Value{}
			ms.AddTenure(v.Author, ly, moves.From[i], vacancy)
		}
		ms.AddTenure(v.Author, ly, moves.To[i], next)
	}
}

// Proposal returns the number that a unit has given a row which was born with none, if the unit's revision has said.
func (ms *Moves) Proposal(ly *Layer, birth wire.Value) (key int64, ok bool) {
	key, ok = ms.proposals.Get(ly, birth.Data)
	return key, ok && birth.Num == NoProposal
}
