package replica

import (
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/tables"
)

// Prune forgets the history that is past keeping, at most once a day. It keeps
// all that is unacknowledged or open, every row's identity, and which revisions
// central has judged, so that a bundle may still be any age.
func (db *DB) Prune() {
	cutoff, due := db.StartPruning()
	if !due {
		return
	}
	db.Tables.NoteFiles.PruneNotes()
	db.Files.PruneInbox(time.Unix(min(cutoff, db.Now.Unix()-db.KeepDays()*ledger.Day), 0))
	db.Shelf.Prune(cutoff)
	db.Exchanges.PruneBundles(cutoff)
	db.Queries.Prune()
	tables.PruneImports(db.Tables)
	if db.Meta.KeepsAll {
		return
	}
	if db.PruneRevisions(db.Peers.LastConfirmed()) {
		db.Parts.Prune()
		db.Exchanges.PruneOffers()
		// The records that are hidden hold old values too.
		for _, ly := range db.Layers.All() {
			db.Base.Fold(ly)
		}
	}
	db.Base.PruneDeleted(cutoff)
	db.Conflicts.Prune()
}
