package protocol

import (
	"cmp"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Message is a bundle that has been planned and not yet written.
type Message struct {
	Head wire.Head
	Body func(*Output)
	// News says that the bundle is worth sending unasked.
	News    bool
	Written peers.Written
	// Waiting is the answer that this one builds on, or nil.
	Waiting *peers.Written
	// Afresh says that the peer starts from nothing, so it has no files either.
	Afresh bool
}

// Circumstances are what a bundle depends on besides the database.
type Circumstances struct {
	// Head is the bundle's, but for its reports on the layers.
	Head wire.Head
	// Keys is this node's chain.
	Keys wire.Chain
	// Waiting is, at central, a large answer in the box on which this one is to build, or nil.
	Waiting *peers.Written
	// Listens says that a unit has a broker, and RowsOnly that the box carries no files.
	Listens, RowsOnly bool
}

// Compose plans the next bundle for a peer.
func Compose(db *replica.DB, role Role, peer *peers.Peer, c Circumstances) *Message {
	m := &Message{Head: c.Head, Waiting: c.Waiting}
	m.Head.Listens = c.Listens
	m.Written = peers.Written{To: peer.ID, Made: m.Head.Made, Head: db.Meta.Head, Basis: db.Exchanges.Basis(peer)}
	plan := role.Plan(db, peer, m)

	housekeeping := fmt.Sprint(c.Keys.Len()) + plan.Housekeeping
	w := &m.Written
	w.Housekeeping = xxhash.Sum64String(housekeeping)
	w.Lacks = hashLacks(db, peer, c.RowsOnly)
	w.Content = xxhash.Sum64String(fmt.Sprint(plan.Content, housekeeping, m.Head.Position, m.Head.Layers, m.Head.KnownKeys, w.Lacks))

	newHousekeeping := w.Housekeeping != peer.Sent.Housekeeping && !plan.Quiet
	newLacks := w.Lacks != 0 && w.Lacks != cmp.Or(peer.Told, noLacks)
	m.News = m.News || newHousekeeping || newLacks || peer.Owed
	return m
}

// WriteSections gives write the sections that follow the head.
func (m *Message) WriteSections(db *replica.DB, write func(wire.Section)) {
	if m.Written.Lacks != 0 {
		for lacks := range db.Queue.Lacks(m.Written.To) {
			write(lacks)
		}
	}
	m.Body(&Output{db: db, To: write, Written: &m.Written, Afresh: m.Afresh})
}

// noLacks is the hash of an empty list.
var noLacks = xxhash.Sum64(nil)

// hashLacks stands for the list of files that the node lacks. It is 0 if the bundle is to have none:
// a link that is too dear for files does not carry a long list of them in every bundle.
func hashLacks(db *replica.DB, peer *peers.Peer, rowsOnly bool) uint64 {
	if !db.Meta.Files {
		return 0
	}
	const fewLacks = 64
	h, n := xxhash.New(), 0
	for lacks := range db.Queue.Lacks(peer.ID) {
		n += len(lacks.Sums) / wire.LackSize
		if rowsOnly && n > fewLacks {
			return 0
		}
		_, _ = h.Write(lacks.Sums) // it cannot fail
	}
	return h.Sum64()
}

// Output writes sections and counts them.
type Output struct {
	db      *replica.DB
	To      func(wire.Section)
	Written *peers.Written
	Afresh  bool
}

func (o *Output) Write(s wire.Section) {
	o.To(s)
	o.db.Queue.Sending(o.Written.To, s, o.Afresh)
	switch s := s.(type) {
	case *wire.Block:
		o.Written.Rows += int64(len(s.Changes))
		o.db.Progress.Add(int64(len(s.Changes)))
	case *wire.Revision:
		o.Written.Revisions++
	case *wire.Conflict:
		o.Written.Conflicts++
	}
}
