package unit

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Unacknowledged gives write every revision of a unit that central has not
// acknowledged, each kept apart, as the sections of a bundle. Splices stand for
// up to room bytes of geometry: only a unit that can send an edit again may use them.
func Unacknowledged(db *replica.DB, room int, write func(wire.Section)) {
	for r := range db.Log.After(db.Meta.Acked) {
		// The rest follow once these are acknowledged.
		if r.Seq > db.Meta.Acked+wire.MaxRevisions {
			return
		}
		db.Progress.Start("writing edits", r.Counts.Total())
		r.Explained = r.Explained || r.Seq <= db.Meta.Resent
		write(&r.Revision)
		db.Moves.WriteMoves(r.Seq, write)
		if r.Explained {
			db.Moves.WriteMeanings(r, write)
		}
		for entries := range db.Log.Entries(r.Seq, r.Seq) {
			block := &wire.Block{Layer: entries[0].Layer.ID, Changes: make([]wire.Change, len(entries))}
			for i, e := range entries {
				block.Changes[i] = policy.Edit(&e.Layer.Layer, e.Before, e.Result())
			}
			splice(db, entries, block.Changes, &room)
			write(block)
		}
		for c := range db.Conflicts.Mentioned(r) {
			record := c.Outgoing()
			// Central has its own of these.
			record.Central, record.OverBase, record.OverUnit, record.Guesses = nil, nil, nil, nil
			write(record)
		}
	}
}

// splice shortens the edits of geometries that are central's own, which it thus
// has or had. One that the unit made itself may have been rejected.
func splice(db *replica.DB, entries []ledger.Entry, edits []wire.Change, room *int) {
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
				db.Upstream.Prefetch(ly, ledger.EntryIDs(entries))
				fetched = true
			}
			if up := db.Upstream.Row(ly, e.ID); i < len(up) && up[i] == e.Before[i] {
				edits[n].New[i], edits[n].Old[i] = short, wire.Value{}
				*room -= size
			}
		}
	}
}
