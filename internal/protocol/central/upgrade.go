package central

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// resendAfterUpgrade makes a revision that touches the definitions and open conflicts of which a unit's earlier
// release has dropped a part, so that its next answer carries them again.
func resendAfterUpgrade(db *replica.DB, unit *peers.Peer) {
	db.Log.Begin(0, wire.Position{})
	db.Log.Describe("unit " + unit.Name + " was upgraded")
	for _, ly := range db.Layers.Synced() {
		since := func(r wire.Reference) bool { return r.Since != 0 }
		unrelated := func(c wire.Column) bool { return c.Unrelated }
		hasNewerFields := ly.Dense || ly.Pointers != nil ||
			slices.ContainsFunc(ly.References, since) || slices.ContainsFunc(ly.Columns, unrelated)
		if hasNewerFields {
			ly.Redefined(db.Log.Open().Seq)
		}
		for c := range db.Conflicts.Open(ly) {
			if c.Author == unit.ID {
				db.Conflicts.Mention(c)
			}
		}
	}
	db.Log.End(true)
}
