package central

import (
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
		ly.Redefined(db.Log.Open().Seq)
		for c := range db.Conflicts.Open(ly) {
			if c.Author == unit.ID {
				db.Conflicts.Mention(c)
			}
		}
	}
	db.Log.End(true)
}
