package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Recovery is a restore that a node has noticed, and tells of for a while.
type Recovery struct {
	// Of is the node that was restored.
	Of      wire.NodeID `msgpack:"Of"`
	Noticed int64       `msgpack:"Noticed"`
}

// Recoveries returns the restores that are recent enough to tell of.
func (l *Ledger) Recoveries() []Recovery {
	return slices.DeleteFunc(slices.Clone(l.Meta.Recoveries), func(r Recovery) bool { return l.Now.Unix()-r.Noticed > warningDays*day })
}

// NoticeRestore records that a node was restored, and reports whether that is news.
func (l *Ledger) NoticeRestore(of wire.NodeID) bool {
	if l.Meta.Recoveries = l.Recoveries(); slices.ContainsFunc(l.Meta.Recoveries, func(r Recovery) bool { return r.Of == of }) {
		return false
	}
	l.Meta.Recoveries = append(l.Meta.Recoveries, Recovery{of, l.Now.Unix()})
	return true
}

// NoticeOwnRestore follows the proof that this node's database is an older one.
func (l *Ledger) NoticeOwnRestore() {
	l.NoticeRestore(l.Meta.Node.ID)
	l.doubt()
	if l.IsCentral() {
		l.Meta.Restored, l.Meta.RestoredAt = l.Now.Unix(), l.Meta.Head.Seq
		l.skipLostNumbers()
	}
}

// NoticeLostPosition follows, at central, a bundle from a position that it has
// lost. first says that its unit had given no sign of that restore before.
func (l *Ledger) NoticeLostPosition(first bool) {
	if l.NoticeRestore(0) || first {
		l.NoticeOwnRestore()
	}
}

// wasRestored reports whether a node was lately restored.
func (l *Ledger) wasRestored(node wire.NodeID) bool {
	return slices.ContainsFunc(l.Recoveries(), func(r Recovery) bool { return r.Of == node })
}

// doubt has a restored node ask its peers where they stand, even those with nothing to say.
func (l *Ledger) doubt() {
	for _, p := range l.Peers() {
		p.Owed, p.Doubt = true, l.IsCentral()
		l.PutPeer(p)
	}
}

// Lost reports whether a unit's position is one that central had only before it was restored.
func (l *Ledger) Lost(p wire.Position) bool { return p.Seq != 0 && !l.Has(p) && !l.Forgotten(p.Seq) }

// Lineage returns the layer's width and the tag of its last column, if it has gained any.
func (ly *Layer) Lineage() (columns int, tag uint32) {
	if tag = ly.Columns[len(ly.Columns)-1].Tag; tag != 0 {
		columns = len(ly.Columns)
	}
	return columns, tag
}

// Diverges reports whether a unit has columns in a layer that central has lost.
func (ly *Layer) Diverges(r wire.LayerReport) bool {
	return r.ID == ly.ID && r.Tag != 0 && (r.Columns < 1 || r.Columns > len(ly.Columns) || ly.Columns[r.Columns-1].Tag != r.Tag)
}

// shed takes out of a layer the columns that central has lost in a restore, so
// that their places can be used again. They stay in the table as local columns,
// whose values become edits if central gets such a column again.
func (l *Ledger) shed(ly *Layer, def *wire.Layer) {
	width := 0
	for width < min(len(ly.Columns), len(def.Columns)) && ly.Columns[width].Tag == def.Columns[width].Tag {
		width++
	}
	if width == len(ly.Columns) {
		return
	}
	narrow := func(rows ...*wire.Row) {
		for _, row := range rows {
			*row = (*row)[:min(len(*row), width)]
		}
	}
	spans := []store.Span{spanOf(keyBase + ly.key), spanOf(keyEntry), spanOf(keyUpstream + ly.key)}
	for pairs := range l.state.spans(spans) {
		l.Breathe()
		for _, p := range pairs {
			if t := l.tuple(p.Value, 0, 0); p.Key[:1] != keyEntry || layerID(p.Key[9:]) == ly.ID {
				for i := range t.Rows {
					narrow(&t.Rows[i])
				}
				l.state.put(p.Key, t.encode())
			}
		}
	}
	for c := range l.Conflicts("") {
		if c.Layer == ly.ID {
			narrow(&c.Base, &c.Unit, &c.Central, &c.OverBase, &c.OverUnit)
			l.PutConflict(c)
		}
	}
	for _, c := range ly.Columns[width:] {
		ly.Table.Extra, ly.Proposed = append(ly.Table.Extra, c.Name), append(ly.Proposed, c.Name)
	}
	ly.Columns, ly.Declared = ly.Columns[:width:width], nil
	if ly.Shape != nil {
		ly.Shape = ly.Shape[:min(len(ly.Shape), width)]
	}
	l.Recount(ly)
}
