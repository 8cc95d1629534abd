package judge

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Sight reports whether the author of an edit had seen another row, given by layer and id, as it is now. An edit may
// take rows that refer to its own along, as in a cascading delete, only if the author had seen them.
type Sight func(edit Case, ly *ledger.Layer, id string) bool

// SawAll is the sight of a person who has the tables before them.
func SawAll(Case, *ledger.Layer, string) bool { return true }

// SawNothing is the sight of an edit that is to touch no row but its own.
func SawNothing(Case, *ledger.Layer, string) bool { return false }

// Chosen returns the sight of a person who resolves a conflict by making its edit after all. At a unit that is an
// edit like any other. At central it takes along only the rows that were there when the conflict was recorded.
func Chosen(db *replica.DB, c *ledger.Conflict) Sight {
	switch {
	case !db.IsCentral():
		return SawAll
	case c.Cause.Code == reason.UnseenChildren:
		return func(_ Case, ly *ledger.Layer, id string) bool {
			return db.Base.Get(ly, id).Seq <= max(c.Opened, c.Retried)
		}
	}
	return asOf(db, c, func(_ Case, ly *ledger.Layer, id string) bool {
		return db.Base.Get(ly, id).SeenBy(c.Author, c.Seen)
	})
}

// sightOf returns, at central, the sight of a unit's edits that were made at v.
func sightOf(db *replica.DB, unit *peers.Peer, v ledger.Vantage) Sight {
	return func(_ Case, ly *ledger.Layer, id string) bool {
		r := db.Base.Get(ly, id)
		seen := v.SeenIn(ly)
		ownLaterEdit := r.By == unit.ID && r.Seq > seen
		return r.SeenBy(unit.ID, seen) && (ownLaterEdit || db.Parts.Had(unit, ly, id, seen))
	}
}

// asOf limits a sight to the rows as they were when a record was made. Its author may have added more since.
func asOf(db *replica.DB, c *ledger.Conflict, sight Sight) Sight {
	return func(edit Case, ly *ledger.Layer, id string) bool {
		return db.Base.Get(ly, id).Seq <= c.Opened && sight(edit, ly, id)
	}
}
