package unit

import (
	"cmp"
	"fmt"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Plan plans a unit's bundle: how its layers stand, and the revisions that central has not acknowledged, which
// [Unacknowledged] writes. Central reads the bundle in central/receive.go.
func (Role) Plan(db *replica.DB, central *peers.Peer, m *protocol.Message) protocol.Plan {
	housekeeping := reportLayers(db, m)
	if m.Head.Listens {
		housekeeping += " listens"
	}
	m.Written.Carried = db.Meta.Head.Seq > db.Meta.Acked
	m.Head.Ask = db.Meta.NeedsAnswer
	m.News = m.News || m.Written.Carried || owesSignOfLife(central, m.Head.Made)
	m.Body = func(out *protocol.Output) { Unacknowledged(db, wire.MaxSpliced, out.Write) }
	plan := protocol.Plan{Housekeeping: housekeeping, Content: fmt.Sprint(db.Meta.Head, db.Meta.Acked)}
	planQuestions(db, central, m, &plan)
	return plan
}

// BeforeWriting has nothing to add at a unit.
func (Role) BeforeWriting(*replica.DB, *peers.Peer, *protocol.Message) error { return nil }

// owesSignOfLife reports whether half of the unit's interval has passed since its last bundle.
func owesSignOfLife(central *peers.Peer, now int64) bool {
	every := cmp.Or(central.Report.Every, int64(peers.DefaultInterval.Seconds()))
	// A clock that was ahead must not silence the unit until that date.
	quiet := now - central.Sent.Made
	return quiet > every/2 || quiet < -every/2
}

// reportLayers adds a report on each layer to the head of m. It returns a summary of the holds and the drift, which
// central should hear of even if no row has changed.
func reportLayers(db *replica.DB, m *protocol.Message) (housekeeping string) {
	for _, ly := range db.Layers.Synced() {
		report := wire.LayerReport{
			ID:    ly.ID,
			Rows:  ly.UpstreamRows,
			Sum:   ly.UpstreamSum,
			Held:  ly.Held,
			Want:  ly.Stale && !ly.Frozen(),
			Drift: ly.Drift,
		}
		report.Columns, report.Tag = ly.Lineage()
		if report.Held != "" || report.Drift {
			housekeeping += fmt.Sprint(ly.ID, report.Held, report.Drift)
		}
		m.News = m.News || report.Want
		m.Head.Layers = append(m.Head.Layers, report)
	}
	// Edits may still be on their way in a layer that has ended.
	for _, ly := range db.Layers.All()[len(db.Layers.Synced()):] {
		if columns, tag := ly.Lineage(); tag != 0 && db.Meta.Head.Seq > db.Meta.Acked {
			m.Head.Layers = append(m.Head.Layers, wire.LayerReport{ID: ly.ID, Ended: true, Columns: columns, Tag: tag})
		}
	}
	return housekeeping
}
