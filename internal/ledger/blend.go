package ledger

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Blend says that an edit's geometry was merged with the edits of others. It is zero if not.
type Blend struct {
	// From names the nodes whose edits the result holds, the author first.
	From []string
	// Base and Sent hold, at central, the geometries before and after the edit as its author had them. The author's next
	// edit builds on those.
	Base, Sent wire.Row
}

func (b Blend) rows() []wire.Row {
	if b.From == nil {
		return nil
	}
	return []wire.Row{TextRow(b.From), b.Base, b.Sent}
}

// blendOf undoes [Blend.rows].
func blendOf(rows []wire.Row) Blend {
	if len(rows) < 3 {
		return Blend{}
	}
	return Blend{From: Texts(rows[0]), Base: rows[1], Sent: rows[2]}
}

// NoteBlend records, at a unit, that central has merged the shape in one of its edits.
func (lg *Log) NoteBlend(seq uint64, ly *Layer, id string, from []string) {
	if e, ok := lg.Entry(seq, ly, id); ok {
		e.Blend = Blend{From: from}
		lg.state.Put(entryKey(seq, ly, cmp.Or(e.formerID, id)), e.encode(lg.state))
		lg.blended(ly, id, from)
	}
}

// AsSeen returns, at central, a row as a unit had it when it made an edit: central's row at that position, with the unit's
// own edits since replayed on it. It also returns the authors of the other entries since then that have changed its shape.
func (lg *Log) AsSeen(ly *Layer, id string, v Vantage) (row wire.Row, others []wire.NodeID) {
	row = lg.base.Get(ly, id).Row
	var own []Entry
	for e := range lg.History(ly, id) {
		if e.Seq <= v.SeenIn(ly) {
			break
		}
		switch r := lg.Get(e.Seq); {
		case r == nil:
		case r.Author == v.Author && r.Source.Seq < v.Revision:
			own = append(own, e)
		case e.Reshapes() && !slices.Contains(others, r.Author):
			others = slices.Insert(others, 0, r.Author)
		}
		row = e.Undo(row)
	}
	for _, e := range slices.Backward(own) {
		row = e.replay(row)
	}
	return row, others
}

// replay is [Entry.Redo] as the entry's author has done it, on its own version of the row.
func (e Entry) replay(row wire.Row) wire.Row {
	if e.Op() != wire.Update || row == nil {
		return e.Redo(row)
	}
	base, sent := e.Before.Patched(e.Blend.Base), e.After.Patched(e.Blend.Sent)
	out := row.Patched(sent)
	for i := range sent {
		if blend, ok := policy.Blend(&e.Layer.Layer, base[i], sent[i], row[i]); ok {
			out[i] = blend
		}
	}
	return out
}

// Reshapes reports whether the entry adds, changes or deletes a geometry.
func (e Entry) Reshapes() bool {
	isShape := func(v wire.Value) bool { return v.Kind == wire.Geometry }
	return slices.ContainsFunc(e.After, isShape) || e.Layer.ShapeOf(e.Before) != e.Layer.ShapeOf(e.Result())
}
