package ledger

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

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
	Meanings *Set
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

// tenure is a row's time on a number that it no longer has. It covers its author's
// revisions from from to until, but for those made on central's revision told or a later one.
type tenure struct {
	birth             wire.Value
	from, until, told uint64
	// fromID is the id of the revision from, at central.
	fromID wire.RevisionID
}

const forever = math.MaxInt64

func (t tenure) covers(ly *Layer, v Vantage) bool {
	if v.Revision < t.from || t.until < v.Revision || v.SeenIn(ly) >= t.told {
		return false
	}
	return v.Follows == nil || t.fromID == wire.RevisionID{} || v.Follows(wire.Position{Seq: t.from, ID: t.fromID})
}

func tenureStem(node wire.NodeID, ly *Layer) string { return keyVacated + be64(node) + ly.key }

// tenures reads a list in which each has a row of five cells.
func (l *Ledger) tenures(key string) (list []tenure) {
	for _, r := range l.tuple(l.state.get(key), 0, 0).Rows {
		t := tenure{birth: r[0], from: uint64(r[1].Num), until: uint64(r[2].Num), told: uint64(r[3].Num)}
		copy(t.fromID[:], r[len(r)-1].Data)
		list = append(list, t)
	}
	return list
}

func (l *Ledger) putTenures(key string, list []tenure) {
	const most = 32
	var t Tuple
	for _, e := range list[max(len(list)-most, 0):] {
		from, until, told := wire.IntValue(int64(e.from)), wire.IntValue(int64(e.until)), wire.IntValue(int64(e.told))
		t.Rows = append(t.Rows, wire.Row{e.birth, from, until, told, {Kind: wire.Blob, Data: string(e.fromID[:])}})
	}
	l.state.put(key, t.encode())
}

// addTenure also keeps, under the stem alone, one tenure that covers all of the layer's.
func (l *Ledger) addTenure(node wire.NodeID, ly *Layer, number int64, t tenure) {
	stem := tenureStem(node, ly)
	l.putTenures(stem+be64(number), append(l.tenures(stem+be64(number)), t))
	for _, all := range l.tenures(stem) {
		t.until, t.told = max(t.until, all.until), max(t.told, all.told)
	}
	l.putTenures(stem, []tenure{{until: t.until, told: t.told}})
}

// anyMoved reports whether some number of a layer may have meant another row from that vantage.
func (l *Ledger) anyMoved(ly *Layer, v Vantage) bool {
	if v.Meanings != nil {
		return v.Meanings.Has(ly)
	}
	return slices.ContainsFunc(l.tenures(tenureStem(v.Author, ly)), func(t tenure) bool { return t.covers(ly, v) })
}

// tenant returns the row that had a number from that vantage, if it has another now.
func (l *Ledger) tenant(ly *Layer, number int64, v Vantage) (birth wire.Value, moved bool) {
	birth, _ = l.formerOwner(ly, number, v)
	return birth, birth.Kind == wire.Birth && l.number(ly, birth).key != number
}

// formerOwner returns the identity of the row that had a number from that vantage, if that is on record.
func (l *Ledger) formerOwner(ly *Layer, number int64, v Vantage) (identity wire.Value, recorded bool) {
	if v.Meanings != nil {
		t, ok := v.Meanings.Get(ly, be64(number))
		if ok {
			identity = t.Rows[0][0]
		}
		return identity, ok
	}
	list := slices.DeleteFunc(l.tenures(tenureStem(v.Author, ly)+be64(number)), func(t tenure) bool { return !t.covers(ly, v) })
	if len(list) == 0 {
		return identity, false
	}
	// A unit records when a row leaves a number, and central when one takes it.
	t := slices.MinFunc(list, func(a, b tenure) int { return cmp.Compare(a.until, b.until) })
	if l.IsCentral() {
		t = list[len(list)-1]
	}
	return t.birth, t.birth.Kind != wire.Unset
}

// noteVacated follows, at a unit, the move of a row away from a number.
func (l *Ledger) noteVacated(ly *Layer, birth wire.Value, number int64) {
	if _, unseen := l.unseen.Get(ly, be64(number)); unseen || l.IsCentral() {
		return
	}
	l.addTenure(l.Meta.Node.ID, ly, number, tenure{birth: birth, until: l.Meta.Head.Seq, told: forever})
	l.doubtNumber(ly, number)
}

// noteReused precedes, at a unit, a new row's taking the number of one that is deleted.
func (l *Ledger) noteReused(ly *Layer, number int64) {
	if !l.IsCentral() {
		l.addTenure(l.Meta.Node.ID, ly, number, tenure{birth: l.Owner(ly, number), until: l.Meta.Head.Seq, told: forever})
	}
}

// noteProvisional keeps a unit's new provisional number for its next revision, to tell central.
func (l *Ledger) noteProvisional(ly *Layer, birth wire.Value, m store.Move) {
	if l.IsCentral() {
		return
	}
	l.unseen.Put(ly, be64(m.To), Tuple{})
	move := Tuple{Nums: []uint64{uint64(m.From), uint64(m.To)}, Rows: []wire.Row{{birth}}}
	l.state.put(keyMove+be64(l.Meta.Head.Seq+1)+ly.key+be64(m.To), move.encode())
}

func (l *Ledger) writeMoves(seq uint64, write func(wire.Section)) {
	for _, ly := range l.layers {
		if !ly.Births {
			continue
		}
		for pairs := range l.state.scan(keyMove + be64(seq) + ly.key) {
			moves := &wire.Moves{Layer: ly.ID}
			for _, p := range pairs {
				t := l.tuple(p.Value, 2, 1)
				moves.Births = append(moves.Births, t.Rows[0][0])
				moves.From = append(moves.From, int64(t.Nums[0]))
				moves.To = append(moves.To, int64(t.Nums[1]))
			}
			write(moves)
		}
	}
}

// TakeMoves records, at central, how a unit's rows had moved before one of its revisions.
func (l *Ledger) TakeMoves(moves *wire.Moves, v Vantage) {
	ly := l.byID[moves.Layer]
	for i, birth := range moves.Births {
		if ly == nil || birth.Kind != wire.Birth {
			return
		}
		if birth.Num == noProposal {
			l.proposals.Put(ly, birth.Data, Tuple{Nums: []uint64{uint64(moves.To[i])}})
		}
		next := tenure{birth: birth, from: v.Revision, fromID: v.ID, until: forever, told: l.open.Seq}
		list := l.tenures(tenureStem(v.Author, ly) + be64(moves.From[i]))
		if at := slices.IndexFunc(list, func(t tenure) bool { return t.birth == birth }); at >= 0 {
			next.told = list[at].told
			// From this revision on, the old number is no longer that row's.
			vacancy := next
			vacancy.birth = wire.Value{}
			l.addTenure(v.Author, ly, moves.From[i], vacancy)
		}
		l.addTenure(v.Author, ly, moves.To[i], next)
	}
}
