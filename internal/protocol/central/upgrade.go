package central

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// retell has central send again, to a unit that has been upgraded, the definitions
// and open conflicts of which its earlier release has dropped a part.
func retell(db *replica.DB, unit *peers.Peer) {
	db.Log.Begin(0, wire.Position{})
	db.Log.Describe("unit " + unit.Name + " was upgraded")
	for _, ly := range db.Layers.Synced() {
		since := func(r wire.Reference) bool { return r.Since != 0 }
		unrelated := func(c wire.Column) bool { return c.Unrelated }
		if ly.Dense || ly.Pointers != nil || slices.ContainsFunc(ly.References, since) || slices.ContainsFunc(ly.Columns, unrelated) {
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
