package export

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/policy"
)

// message is a bundle that has been planned and not yet written.
type message struct {
	head bundle.Head
	body func(*output)
	// news says that the bundle is worth sending unasked.
	news    bool
	written ledger.Written
	census  []bundle.Census
}

// compose plans a bundle. At central it builds on the answers in groundwork.
func compose(l *ledger.Ledger, s *site.Site, peer *ledger.Peer, groundwork []parcel) *message {
	m := &message{head: s.Head(l, peer)}
	// Housekeeping is what the peer wants to hear of even if no row moved.
	housekeeping := fmt.Sprint(s.Keys().Chain.Len())
	if l.IsCentral() {
		m.head.Every, m.head.Window = peer.Every, peer.Window
		housekeeping += fmt.Sprint(" ", peer.Every, peer.Window) + takeCensus(l, peer, m)
	} else {
		housekeeping += reportLayers(l, m)
	}
	m.written = ledger.Written{To: peer.ID, Made: m.head.Made, Head: l.Meta.Head, Housekeeping: xxhash.Sum64String(housekeeping), Basis: l.Basis(peer)}
	changed := m.written.Housekeeping != peer.Sent.Housekeeping
	var content string
	if l.IsCentral() {
		l.Fail(l.Scope(peer))
		content = planAnswer(l, peer, m, groundwork)
		m.news = m.news || changed && peer.Sent.Made != 0
		l.PutPeer(peer)
	} else {
		content = planRevisions(l, m)
		// A unit with nothing to say still shows that it is alive.
		every := cmp.Or(peer.Report.Every, int64(policy.DefaultInterval.Seconds()))
		m.news = m.news || changed || m.head.Made-peer.Sent.Made > every/2
	}
	m.news = m.news || peer.Owed
	m.written.Content = xxhash.Sum64String(fmt.Sprint(content, housekeeping, m.head.Position, m.head.Layers, m.head.KnownKeys))
	return m
}

// takeCensus returns what of it is worth an answer of its own: a unit's grade, and not the hour of its last call.
func takeCensus(l *ledger.Ledger, admin *ledger.Peer, m *message) string {
	if !admin.Admin {
		return ""
	}
	var grades strings.Builder
	census := l.Census()
	for _, u := range l.Units() {
		c := census[u.ID]
		if m.census = append(m.census, c); u.ID != admin.ID {
			fmt.Fprint(&grades, ledger.Freshness(l.Now, u, c), c.Conflicts, c.Held, c.Drift, c.Version, c.Equal)
		}
	}
	return grades.String()
}

// output writes sections and counts them.
type output struct {
	l       *ledger.Ledger
	to      func(bundle.Section)
	written *ledger.Written
}

func (o *output) write(s bundle.Section) {
	o.to(s)
	switch s := s.(type) {
	case *bundle.Block:
		o.written.Rows += int64(len(s.Changes))
		o.l.Progress.Add(int64(len(s.Changes)))
	case *bundle.Revision:
		o.written.Revisions++
	case *bundle.Conflict:
		o.written.Conflicts++
	}
}
