package export

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
)

// message is a bundle that has been planned and not yet written.
type message struct {
	head bundle.Head
	body func(*output)
	// news says that the bundle is worth sending unasked.
	news    bool
	written ledger.Written
}

func compose(l *ledger.Ledger, s *site.Site, peer *ledger.Peer) *message {
	m := &message{head: s.Head(l, peer)}
	// Housekeeping is what a person at central wants to hear of even if no row moved.
	housekeeping := fmt.Sprint(s.Keys().Chain.Len())
	if !l.IsCentral() {
		housekeeping += reportLayers(l, m)
	}
	m.written = ledger.Written{To: peer.ID, Made: m.head.Made, Head: l.Meta.Head.Seq, Housekeeping: xxhash.Sum64String(housekeeping)}
	var content string
	if l.IsCentral() {
		l.Fail(l.Scope(peer))
		content = planAnswer(l, peer, m)
		l.PutPeer(peer)
	} else {
		content = planRevisions(l, m)
		m.news = m.news || m.written.Housekeeping != peer.Sent.Housekeeping
	}
	m.news = m.news || peer.Owed
	m.written.Content = xxhash.Sum64String(fmt.Sprint(content, housekeeping, m.head.Position, m.head.Layers, m.head.KnownKeys))
	return m
}

// output writes sections and counts them.
type output struct {
	l      *ledger.Ledger
	to     func(bundle.Section)
	result Result
}

func (o *output) write(s bundle.Section) {
	o.to(s)
	switch s := s.(type) {
	case *bundle.Block:
		o.result.Rows += int64(len(s.Changes))
		o.l.Progress.Add(int64(len(s.Changes)))
	case *bundle.Revision:
		o.result.Revisions++
	case *bundle.Conflict:
		o.result.Conflicts++
	}
}
