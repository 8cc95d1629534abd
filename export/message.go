package export

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/schedule"
	"github.com/satchel-sync/satchel/internal/wire"
)

// message is a bundle that has been planned and not yet written.
type message struct {
	head wire.Head
	body func(*output)
	// news says that the bundle is worth sending unasked.
	news    bool
	written ledger.Written
	census  []wire.Census
	// afresh says that the peer starts from nothing, so it has no files either.
	afresh bool
}

// compose plans a bundle. At central it builds on the answers in groundwork.
func compose(l *ledger.Ledger, s *nodedir.Dir, peer *ledger.Peer, groundwork []parcel, rowsOnly bool) *message {
	m := &message{head: s.Head(l, peer)}
	// Housekeeping is what the peer wants to hear of even if no row moved.
	housekeeping := fmt.Sprint(s.Keys().Chain.Len())
	if l.IsCentral() {
		m.head.Every, m.head.Window = peer.Every, peer.Window
		housekeeping += fmt.Sprint(" ", peer.Every, peer.Window) + takeCensus(l, peer, m)
		if peer.ReadsFormat2() {
			housekeeping += fmt.Sprint(" ", l.Meta.Revoked)
		}
	} else {
		if housekeeping += reportLayers(l, m); s.Listens() {
			m.head.Listens, housekeeping = true, housekeeping+" listens"
		}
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
		every := cmp.Or(peer.Report.Every, int64(schedule.DefaultInterval.Seconds()))
		// A clock that was ahead must not silence it until that date.
		quiet := m.head.Made - peer.Sent.Made
		m.news = m.news || changed || quiet > every/2 || quiet < -every/2
	}
	m.written.Lacks = hashLacks(l, peer, rowsOnly)
	m.news = m.news || peer.Owed || m.written.Lacks != 0 && m.written.Lacks != cmp.Or(peer.Told, noLacks)
	m.written.Content = xxhash.Sum64String(fmt.Sprint(content, housekeeping, m.head.Position, m.head.Layers, m.head.KnownKeys, m.written.Lacks))
	return m
}

// allotNumbers tells a unit where to number its new rows from. It is for a bundle that is
// about to be written, since a block that is never sent would be wasted.
func (m *message) allotNumbers(l *ledger.Ledger, unit *ledger.Peer) (err error) {
	for i := range m.head.Layers {
		if report := &m.head.Layers[i]; l.IsCentral() && !report.Ended && err == nil {
			report.NextKey, err = l.Allot(l.Layer(report.ID), unit)
		}
	}
	return err
}

// noLacks is the hash of an empty list.
var noLacks = xxhash.Sum64(nil)

// hashLacks stands for the list of files that the node lacks. It is 0 if the bundle is to have none:
// a link that is too dear for files does not carry a long list of them in every bundle.
func hashLacks(l *ledger.Ledger, peer *ledger.Peer, rowsOnly bool) uint64 {
	if !l.Meta.Files {
		return 0
	}
	const fewLacks = 64
	h, n := xxhash.New(), 0
	for lacks := range l.Lacks(peer.ID) {
		if n += len(lacks.Sums) / wire.LackSize; rowsOnly && n > fewLacks {
			return 0
		}
		_, _ = h.Write(lacks.Sums) // it cannot fail
	}
	return h.Sum64()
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
	to      func(wire.Section)
	written *ledger.Written
	afresh  bool
}

func (o *output) write(s wire.Section) {
	o.to(s)
	o.l.Sending(o.written.To, s, o.afresh)
	switch s := s.(type) {
	case *wire.Block:
		o.written.Rows += int64(len(s.Changes))
		o.l.Progress.Add(int64(len(s.Changes)))
	case *wire.Revision:
		o.written.Revisions++
	case *wire.Conflict:
		o.written.Conflicts++
	}
}
