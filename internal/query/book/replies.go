package book

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Arrival is the questions of one of a unit's bundles, as central takes them.
type Arrival struct {
	*Book
	Unit wire.NodeID
	// Serial and Made are the bundle's.
	Serial uint64
	Made   int64
	asked  []string
}

// Take opens a query, and reports whether that is news. refused is why it cannot be answered, or empty.
func (a *Arrival) Take(question *wire.Question, inputs []*wire.Sheet, refused string) (isNew bool) {
	a.asked = append(a.asked, question.ID)
	q := a.Get(a.Unit, question.ID)
	// The log must keep what was asked first under an id.
	if q != nil && q.SQL != question.SQL || len(a.asked) > wire.MaxQuestions {
		return false
	}
	isNew = q == nil
	if isNew {
		q = &Query{Question: *question, Asker: a.Unit}
	}
	if !q.Open {
		q.Open, q.Reply = true, nil
		a.SetSheets(q, Inputs, inputs...)
	}
	q.Question, q.Serial, q.Made = *question, max(q.Serial, a.Serial), a.Made
	if refused != "" {
		q.Reply = &wire.Reply{ID: q.ID, Refused: refused}
	}
	a.Put(q)
	return isNew
}

// End closes the queries that an earlier bundle asked and this one does not. Their records stay, as the log.
func (a *Arrival) End() {
	for _, q := range a.Waiting(a.Unit) {
		if !slices.Contains(a.asked, q.ID) && (a.Serial > q.Serial || a.Made > q.Made) {
			q.Open, q.Holds = false, nil
			a.Put(q)
			for _, use := range []Use{Inputs, Result, Features} {
				a.SetSheets(q, use)
			}
		}
	}
}

// ReplyFor returns, at central, what an answer can say of a query now, and which sheets go with that. It returns nil if
// the query has yet to run, or to run again since the unit's rights have changed. sent names the fetches of the replies
// before it in the answer.
func (b *Book) ReplyFor(unit *peers.Peer, q *Query, sent []string) (*wire.Reply, Use) {
	isMissing := func(fetch string) bool { return !slices.Contains(q.Holds, fetch) && !slices.Contains(sent, fetch) }
	switch r := q.Reply; {
	case r == nil || q.Rights != 0 && q.Rights != b.Rights(unit.Unit):
		return nil, ""
	case r.Refused != "":
		return r, ""
	case r.Fetch == "":
		return r, Result
	case q.WantsResult || q.Basis != b.Basis(unit, q.Layers) || slices.ContainsFunc(r.Uses, isMissing):
		// The features no longer fit what the unit will have.
		return &wire.Reply{ID: r.ID, Revision: r.Revision, Partial: r.Partial}, Result
	}
	return q.Reply, Features
}

// TakeReply stores, at a unit, a reply with its sheets. It reports whether the query was waiting for that.
func (b *Book) TakeReply(reply *wire.Reply, sheets []*wire.Sheet) bool {
	// A later reply may count on these features, whatever has become of their own query.
	if reply.Fetch != "" {
		b.KeepFeatures(reply.Fetch, sheets)
	}
	q := b.Get(b.Meta.Node.ID, reply.ID)
	if q == nil || !q.Open || q.WantsResult && reply.Fetch != "" {
		return false
	}
	q.Reply = reply
	b.SetSheets(q, Features, slices.DeleteFunc(slices.Clone(sheets), func(s *wire.Sheet) bool { return !s.Gone })...)
	if reply.Fetch == "" {
		q.Open, q.AtCentral = false, true
		b.SetSheets(q, Inputs)
		b.SetSheets(q, Result, sheets...)
	}
	if reply.Fetch == "" && reply.Refused == "" {
		q.Rows = len(sheets[0].Rows)
	}
	b.Put(q)
	return true
}
