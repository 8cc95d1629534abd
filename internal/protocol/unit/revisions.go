package unit

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Unacknowledged passes to write, as the sections of a bundle, each of the unit's revisions that central has not
// acknowledged. central/receive.go reads each [wire.Revision], and central/verdict.go the sections that follow it.
//
// room is how many bytes of geometry may be replaced by splices. It must be 0 unless the unit can send the edits
// again, since central may be unable to rebuild a splice.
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
		db.Log.WriteReplaced(r.Seq, write)
		for entries := range db.Log.Entries(r.Seq, r.Seq) {
			block := &wire.Block{Layer: entries[0].Layer.ID, Changes: make([]wire.Change, len(entries))}
			for i, e := range entries {
				block.Changes[i] = policy.Edit(&e.Layer.Layer, e.Before, e.Result())
			}
			splice(db, entries, block.Changes, &room)
			write(block)
		}
		// The records that this revision completed or resolved are read in central/conflicts.go.
		for c := range db.Conflicts.Mentioned(r) {
			record := c.Outgoing()
			// Central has its own copy of these fields.
			record.Central = nil
			record.OverBase = nil
			record.OverUnit = nil
			record.Guesses = nil
			record.Groups = nil
			if c.Agreed && room > 0 && db.Peers.Get(wire.CentralID).ReadsFormat2() && r.Seq > db.Meta.Resent {
				record = protocol.Abridge(db.Layers.Get(c.Layer), *record)
			}
			write(record)
		}
	}
}

// splice replaces changed geometries in edits with splices, and takes their sizes from room. It splices only from
// central's own version of a geometry, since an earlier edit by this unit may have been rejected. central/splice.go
// rebuilds them.
func splice(db *replica.DB, entries []ledger.Entry, edits []wire.Change, room *int) {
	ly := entries[0].Layer
	if ly.Paused() || ly.Drift {
		return
	}
	fetched := false
	for i, c := range ly.Columns {
		if c.Spatial == nil {
			continue
		}
		for n, e := range entries {
			size := len(edits[n].New[i].Data)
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
				edits[n].New[i] = short
				edits[n].Old[i] = wire.Value{}
				*room -= size
			}
		}
	}
}
