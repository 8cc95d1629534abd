package ledger

import (
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Unacknowledged gives write every revision of a unit that central has not
// acknowledged, each kept apart, as the sections of a bundle. Splices stand for
// up to room bytes of geometry: only a unit that can send an edit again may use them.
func (l *Ledger) Unacknowledged(room int, write func(wire.Section)) {
	for r := range l.Revisions(l.Meta.Acked) {
		// The rest follow once these are acknowledged.
		if r.Seq > l.Meta.Acked+wire.MaxRevisions {
			return
		}
		l.Progress.Start("writing edits", r.Counts.Total())
		r.Explained = r.Explained || r.Seq <= l.Meta.Resent
		write(&r.Revision)
		l.writeMoves(r.Seq, write)
		if r.Explained {
			l.writeMeanings(r, write)
		}
		for entries := range l.Entries(r.Seq, r.Seq) {
			block := &wire.Block{Layer: entries[0].Layer.ID, Changes: make([]wire.Change, len(entries))}
			for i, e := range entries {
				block.Changes[i] = policy.Edit(&e.Layer.Layer, e.Before, e.Result())
			}
			l.splice(entries, block.Changes, &room)
			write(block)
		}
		for c := range l.Mentioned(r) {
			record := c.Outgoing()
			// Central has its own of these.
			record.Central, record.OverBase, record.OverUnit, record.Guesses = nil, nil, nil, nil
			write(record)
		}
	}
}

// splice shortens the edits of geometries that are central's own, which it thus
// has or had. One that the unit made itself may have been rejected.
func (l *Ledger) splice(entries []Entry, edits []wire.Change, room *int) {
	ly, fetched := entries[0].Layer, false
	for i, c := range ly.Columns {
		for n := 0; c.Spatial != nil && !ly.Paused() && !ly.Drift && n < len(edits); n++ {
			e, size := entries[n], len(edits[n].New[i].Data)
			if e.Op() != wire.Update || size > *room {
				continue
			}
			short := c.Splice(e.Before[i], edits[n].New[i])
			if short.Kind != wire.Splice {
				continue
			}
			if !fetched {
				l.state.prefetch(prefixed(keyUpstream+ly.key, EntryIDs(entries)))
				fetched = true
			}
			if up := l.tuple(l.state.get(keyUpstream+ly.key+e.ID), 0, 1).Rows[0]; i < len(up) && up[i] == e.Before[i] {
				edits[n].New[i], edits[n].Old[i] = short, wire.Value{}
				*room -= size
			}
		}
	}
}

// Unsplice returns the geometry that a unit's splice of column i stands for. It
// looks for the one that the splice was made from as far back as history goes.
func (l *Ledger) Unsplice(ly *Layer, id string, i int, splice wire.Value) (wire.Value, bool) {
	c := &ly.Columns[i]
	if row := l.Record(ly, id).Row; row != nil {
		if v, ok := c.Unsplice(row[i], splice); ok {
			return v, true
		}
	}
	for e := range l.History(ly, id) {
		if e.Before != nil {
			if v, ok := c.Unsplice(e.Before[i], splice); ok {
				return v, true
			}
		}
	}
	return splice, false
}
