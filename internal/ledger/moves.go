package ledger

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A cell that satchel does not know for a reference holds a plain number. If the
// row that had that number has moved, only the record of who had which number
// when can tell what the cell's author meant.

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

// Tenure is a row's time on a number that it no longer has, at one node.
type Tenure struct {
	// Birth is the row's identity. It is unset for a time in which the number was known to be vacant.
	Birth wire.Value
	// From and Until are the first and the last of that node's revisions in which the row had the number.
	From, Until uint64
	// Told is central's revision that tells the node of the row's new number.
	// The tenure does not cover a revision that was made on that one, or on a later one.
	Told uint64
	// FromID is the id of the revision From, at central.
	FromID wire.RevisionID
}

// Forever is the Until or Told of a tenure whose end is not known.
const Forever = math.MaxInt64

// covers reports whether an edit from that vantage was made during the tenure.
func (t Tenure) covers(ly *Layer, v Vantage) bool {
	if v.Revision < t.From || t.Until < v.Revision || v.SeenIn(ly) >= t.Told {
		return false
	}
	return v.Follows == nil || t.FromID == wire.RevisionID{} || v.Follows(wire.Position{Seq: t.From, ID: t.FromID})
}

func tenureStem(node wire.NodeID, ly *Layer) string {
	return state.KeyVacated + state.Num(node) + ly.Prefix
}

// maxTenures is how many tenures of one number are kept.
const maxTenures = 32

// encodeTenures gives each tenure a row of five cells.
func encodeTenures(list []Tenure) string {
	var t state.Tuple
	for _, e := range list {
		t.Rows = append(t.Rows, wire.Row{
			e.Birth,
			wire.IntValue(int64(e.From)),
			wire.IntValue(int64(e.Until)),
			wire.IntValue(int64(e.Told)),
			{Kind: wire.Blob, Data: string(e.FromID[:])},
		})
	}
	return t.Encode()
}

func decodeTenures(s *state.State, value string) (list []Tenure) {
	for _, r := range s.Tuple(value, 0, 0).Rows {
		t := Tenure{Birth: r[0], From: uint64(r[1].Num), Until: uint64(r[2].Num), Told: uint64(r[3].Num)}
		copy(t.FromID[:], r[len(r)-1].Data)
		list = append(list, t)
	}
	return list
}

// tenures returns the tenures under a key, oldest first.
func (ms *Moves) tenures(key string) []Tenure { return decodeTenures(ms.state, ms.state.Get(key)) }

// putTenures stores the newest maxTenures of a list.
func (ms *Moves) putTenures(key string, list []Tenure) {
	ms.state.Put(key, encodeTenures(list[max(len(list)-maxTenures, 0):]))
}

// AddTenure records that a row had a number at a node. Under the stem alone it also keeps one tenure that covers all
// of the layer's, so that one read can rule them all out.
func (ms *Moves) AddTenure(node wire.NodeID, ly *Layer, number int64, t Tenure) {
	stem := tenureStem(node, ly)
	ms.putTenures(stem+state.Num(number), append(ms.tenures(stem+state.Num(number)), t))
	for _, all := range ms.tenures(stem) {
		t.Until = max(t.Until, all.Until)
		t.Told = max(t.Told, all.Told)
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

// movedRow returns the row that had a number from that vantage, if it has another now.
func (ms *Moves) movedRow(ly *Layer, number int64, v Vantage) (birth wire.Value, moved bool) {
	birth, _ = ms.formerOwner(ly, number, v)
	return birth, birth.Kind == wire.Birth && ms.numbers.Lookup(ly, birth).Key != number
}

// formerOwner returns the identity of the row that had a number from that vantage, if that is on record.
func (ms *Moves) formerOwner(ly *Layer, number int64, v Vantage) (identity wire.Value, recorded bool) {
	if v.Meanings != nil {
		return v.Meanings.Get(ly, state.Num(number))
	}
	list := ms.tenures(tenureStem(v.Author, ly) + state.Num(number))
	list = slices.DeleteFunc(list, func(t Tenure) bool { return !t.covers(ly, v) })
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

// NoteVacated records, at a unit, that a row has moved away from a number. It reports whether an editor can have seen
// it there.
func (ms *Moves) NoteVacated(ly *Layer, birth wire.Value, number int64) (wasSeen bool) {
	if ms.unseen.Contains(ly, state.Num(number)) || ms.IsCentral() {
		return false
	}
	ms.AddTenure(ms.Meta.Node.ID, ly, number, Tenure{Birth: birth, Until: ms.Meta.Head.Seq, Told: Forever})
	return true
}

// NoteReused records, at a unit, that the row with a number is deleted. The caller must call it before a new row takes
// that number.
func (ms *Moves) NoteReused(ly *Layer, number int64) {
	if !ms.IsCentral() {
		tenure := Tenure{Birth: ms.numbers.Owner(ly, number), Until: ms.Meta.Head.Seq, Told: Forever}
		ms.AddTenure(ms.Meta.Node.ID, ly, number, tenure)
	}
}

// provisionalMove is the stored record of a row's move to a provisional number, which a unit has yet to tell central.
type provisionalMove struct {
	birth    wire.Value
	from, to int64
}

func (m provisionalMove) encode() string {
	return state.Tuple{Nums: []uint64{uint64(m.from), uint64(m.to)}, Rows: []wire.Row{{m.birth}}}.Encode()
}

func decodeProvisionalMove(s *state.State, value string) provisionalMove {
	t := s.Tuple(value, 2, 1)
	return provisionalMove{birth: t.Rows[0][0], from: int64(t.Nums[0]), to: int64(t.Nums[1])}
}

// NoteProvisional keeps a unit's new provisional number for its next revision, to tell central.
func (ms *Moves) NoteProvisional(ly *Layer, birth wire.Value, m store.Move) {
	if ms.IsCentral() {
		return
	}
	ms.unseen.Add(ly, state.Num(m.To))
	move := provisionalMove{birth: birth, from: m.From, to: m.To}
	ms.state.Put(state.KeyMove+state.Num(ms.Meta.Head.Seq+1)+ly.Prefix+state.Num(m.To), move.encode())
}

// WriteMoves gives write the moves to provisional numbers that a unit made before its revision seq.
func (ms *Moves) WriteMoves(seq uint64, write func(wire.Section)) {
	for _, ly := range ms.layers.Synced() {
		if !ly.Births {
			continue
		}
		for pairs := range ms.state.Scan(state.KeyMove + state.Num(seq) + ly.Prefix) {
			moves := &wire.Moves{Layer: ly.ID}
			for _, p := range pairs {
				move := decodeProvisionalMove(ms.state, p.Value)
				moves.Births = append(moves.Births, move.birth)
				moves.From = append(moves.From, move.from)
				moves.To = append(moves.To, move.to)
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

// numberIn returns a number that meant a row in a unit's revision seq, or with 0 the number that the row has now.
func (ms *Moves) numberIn(ly *Layer, birth wire.Value, seq uint64) int64 {
	now := ms.numbers.Lookup(ly, birth)
	if !now.Known {
		return birth.Num
	}
	// Another row may have had the present number then, and this one the number that it was born with.
	other, recorded := ms.formerOwner(ly, now.Key, Vantage{Author: ms.Meta.Node.ID, Revision: seq})
	if seq != 0 && recorded && other != birth {
		return birth.Num
	}
	return now.Key
}
