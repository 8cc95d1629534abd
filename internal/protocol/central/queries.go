package central

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// takeQuestions records those that follow a unit's revisions, and returns how many there are. Package query runs them
// before the next export. One that is at fault is refused by itself, so that it holds up no edit.
func (r *reception) takeQuestions() int {
	arrival := &book.Arrival{Book: r.db.Queries, Unit: r.unit.ID, Serial: r.in.Label.Serial, Made: r.in.Head.Made}
	defer arrival.End()
	return protocol.Each(r.in, func(q *wire.Question) error {
		var refused string
		inputs, fits := protocol.ReadSheets(r.in)
		if !fits || len(q.SQL) > wire.MaxSQL || !protocol.WellFormed(inputs) {
			q.SQL, inputs = q.SQL[:min(len(q.SQL), wire.MaxSQL)], nil
			refused = "its text or its inputs are malformed, or over the limit"
		}
		if arrival.Take(q, inputs, refused) {
			r.report.Queries = append(r.report.Queries, q.ID)
		}
		return nil
	})
}

// planReplies has an answer end with the unit's catalog, if it has another, and with the replies that are ready. The
// unit reads them in unit/queries.go.
func planReplies(db *replica.DB, unit *peers.Peer, m *protocol.Message, plan *protocol.Plan) {
	catalog := db.Queries.CatalogFor(unit.Unit)
	// A unit that is upgraded while the answer travels learns from this that it lacks a catalog.
	m.Head.Catalog = catalog.Sum()
	if !unit.ReadsFormat2() {
		return
	}
	if m.Head.Catalog != 0 {
		plan.Housekeeping += fmt.Sprint(" ", m.Head.Catalog)
	}
	sendsCatalog := m.Head.Catalog != 0 && m.Head.Catalog != unit.Report.Catalog
	if m.Waiting != nil {
		m.Written.Replies = slices.Clone(m.Waiting.Replies)
	}
	var writes []func(*protocol.Output)
	var fetches []string
	for _, q := range db.Queries.Waiting(unit.ID) {
		reply, use := db.Queries.ReplyFor(unit, q, fetches)
		if reply == nil {
			continue
		}
		fetches = append(fetches, reply.Fetch)
		name := fmt.Sprint(q.ID, q.WantsResult)
		if slices.Contains(m.Written.Replies, name) {
			continue
		}
		m.Written.Replies = append(m.Written.Replies, name)
		plan.Content, plan.Pending = plan.Content+" "+name+reply.Fetch, true
		writes = append(writes, func(out *protocol.Output) {
			out.Write(reply)
			if use != "" {
				out.WriteSheets(db.Queries.Sheets(q, use))
			}
		})
	}
	if sendsCatalog {
		plan.Content += " catalog"
	}
	rows := m.Body
	m.Body = func(out *protocol.Output) {
		rows(out)
		if sendsCatalog {
			out.Write(catalog)
		}
		for _, write := range writes {
			write(out)
		}
	}
}
