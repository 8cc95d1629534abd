package unit

import (
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// planQuestions has a bundle end with every query that waits for central. Like a revision, each goes again until it is
// answered. Central reads them in central/queries.go.
func planQuestions(db *replica.DB, central *peers.Peer, m *protocol.Message, plan *protocol.Plan) {
	catalog := db.Queries.Catalog()
	m.Head.Catalog = catalog.Sum
	waiting := slices.DeleteFunc(db.Queries.Waiting(db.Meta.Node.ID), func(q *book.Query) bool { return q.Reply != nil })
	if len(waiting) == 0 || !central.ReadsFormat2() {
		return
	}
	for _, q := range waiting {
		q.Holds = db.Queries.Holds()
		plan.Content += fmt.Sprint(" ", q.ID, q.WantsResult, q.Holds)
	}
	m.News = true
	revisions := m.Body
	m.Body = func(out *protocol.Output) {
		revisions(out)
		for _, q := range waiting {
			out.Write(&q.Question)
			out.WriteSheets(db.Queries.Sheets(q, book.Inputs))
		}
	}
}

// takeReplies reads the catalog and the replies that end an answer.
func (r *reception) takeReplies() error {
	var sent *wire.Catalog
	protocol.One(r.in, func(c *wire.Catalog) error {
		sent = c
		return nil
	})
	if !r.db.Queries.TakeCatalog(r.in.Head.Catalog, sent) {
		r.asked = true
	}
	protocol.Each(r.in, func(reply *wire.Reply) error {
		sheets, fits := protocol.ReadSheets(r.in)
		isResult := reply.Fetch == "" && reply.Refused == ""
		if !fits || !protocol.WellFormed(sheets) || isResult && len(sheets) != 1 {
			return protocol.Refusal("its reply to a query is malformed")
		}
		if r.db.Queries.TakeReply(reply, sheets) {
			r.result.Queries = append(r.result.Queries, reply.ID)
		}
		// Central sends a reply until it hears that the unit has it.
		r.asked = true
		return nil
	})
	return r.in.End()
}
