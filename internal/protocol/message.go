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
	// Body writes the role's sections.
	Body func(*Output)
	// News says that the bundle is worth sending unasked.
	News bool
	// Written is what the node will remember of this bundle once it is written.
	Written peers.Written
	// Waiting is the answer that this one builds on, or nil.
	Waiting *peers.Written
	// Afresh says that the peer starts from nothing, so it has no files either.
	Afresh bool

	shelf *wire.Shelf
}

// Circumstances are what [Compose] needs to know besides the database.
type Circumstances struct {
	// Head is the bundle's head, to which the role adds its reports on the layers.
	Head wire.Head
	// Keys is this node's chain.
	Keys wire.Chain
	// Waiting is, at central, a large answer in the box on which this one is to build, or nil.
	Waiting *peers.Written
	// Listens says that a unit has a broker, and RowsOnly that the box carries no files.
	Listens, RowsOnly bool
}

// Compose plans the next bundle for a peer. The caller decides whether to send it, and if so calls
// [Role.BeforeWriting] and then [Message.WriteSections].
func Compose(db *replica.DB, role Role, peer *peers.Peer, c Circumstances) *Message {
	m := &Message{Head: c.Head, Waiting: c.Waiting}
	m.Head.Listens = c.Listens
	m.Written = peers.Written{To: peer.ID, Made: m.Head.Made, Head: db.Meta.Head, Basis: db.Exchanges.Basis(peer)}
	plan := role.Plan(db, peer, m)
	planShelf(db, peer, m, &plan, c.RowsOnly)

	housekeeping := fmt.Sprint(c.Keys.Len()) + plan.Housekeeping
	w := &m.Written
	w.Housekeeping = xxhash.Sum64String(housekeeping)
	w.Lacks = hashLacks(db, peer, c.RowsOnly)
	w.Content = xxhash.Sum64String(fmt.Sprint(plan.Content, housekeeping, m.Head.Position, m.Head.Layers, m.Head.KnownKeys, w.Lacks))

	newHousekeeping := w.Housekeeping != peer.Sent.Housekeeping && !plan.Quiet
	newLacks := w.Lacks != 0 && w.Lacks != cmp.Or(peer.LacksSent, noLacks)
	m.News = m.News || newHousekeeping || newLacks || peer.Owed || plan.Pending && w.Content != peer.Sent.Content
	return m
}

// WriteSections passes the sections that follow the head to write: first those about files, which
// [Admit] reads, and then the role's own.
func (m *Message) WriteSections(db *replica.DB, write func(wire.Section)) {
	if m.Written.Lacks != 0 {
		for lacks := range db.Queue.Lacks(m.Written.To) {
			write(lacks)
		}
	}
	m.writeShelf(db, write)
	m.Body(&Output{db: db, emit: write, Written: &m.Written, afresh: m.Afresh})
}

// noLacks is the hash of an empty list.
var noLacks = xxhash.Sum64(nil)

// hashLacks returns a hash of the list of files that the node lacks, or 0 if the bundle is to have no such list. A
// link that is too costly for files does not carry a long list of them in every bundle.
func hashLacks(db *replica.DB, peer *peers.Peer, rowsOnly bool) uint64 {
	if !db.Meta.Files {
		return 0
	}
	const fewLacks = 64
	h := xxhash.New()
	n := 0
	for lacks := range db.Queue.Lacks(peer.ID) {
		n += len(lacks.Sums) / wire.LackSize
		if rowsOnly && n > fewLacks {
			return 0
		}
		_, _ = h.Write(lacks.Sums) // it cannot fail
	}
	return h.Sum64()
}

// Output is where a role writes its sections.
type Output struct {
	// Written is the message's record, in which the sections are counted.
	Written *peers.Written

	db     *replica.DB
	emit   func(wire.Section)
	afresh bool
}

// Write adds a section to the bundle, counts it, and queues the attachments that its rows name.
func (o *Output) Write(s wire.Section) {
	o.emit(s)
	o.db.Queue.Sending(o.Written.To, s, o.afresh)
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
