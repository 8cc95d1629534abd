package protocol

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/wire"
)

// planShelf has a message tell what this node publishes to the peer, and what it holds of the peer's. The listing goes
// again until the peer reports it, but not where the files could not follow.
func planShelf(db *replica.DB, peer *peers.Peer, m *Message, plan *Plan, rowsOnly bool) {
	m.shelf = db.Shelf.Report(peer.ID, !rowsOnly)
	if m.shelf == nil || !peer.ReadsFormat2() {
		m.shelf = nil
		return
	}
	plan.Housekeeping += fmt.Sprint(" ", m.shelf.Holding)
	if m.shelf.Follows {
		plan.Content += fmt.Sprint(" ", m.shelf.Offers, db.Shelf.Link(peer.ID).Theirs.Listing)
		m.News = true
	}
}

func (m *Message) writeShelf(db *replica.DB, write func(wire.Section)) {
	if m.shelf == nil {
		return
	}
	write(m.shelf)
	if m.shelf.Follows {
		db.Shelf.WriteListing(m.Written.To, write)
	}
}

// readShelf reads what writeShelf has written. The result has no [wire.Shelf] if the bundle has none.
func readShelf(in *Stream) (a shelf.Arrival) {
	room := wire.MaxListing
	spend := func(bytes int) error {
		if room -= bytes; room < 0 {
			return Refusal(fmt.Sprintf("its list of published files is over the limit of %d MiB", wire.MaxListing>>20))
		}
		return nil
	}
	One(in, func(s *wire.Shelf) error {
		a.Shelf = s
		return nil
	})
	Each(in, func(p *wire.Publication) error {
		a.Publications = append(a.Publications, *p)
		return spend(p.Size())
	})
	Each(in, func(c *wire.Content) error {
		a.Contents = append(a.Contents, c)
		return spend(len(c.Pieces))
	})
	return a
}

// takeShelf applies what readShelf has read. Only central and admin units may publish.
func takeShelf(db *replica.DB, peer *peers.Peer, a shelf.Arrival) {
	if a.Shelf == nil {
		return
	}
	if db.IsCentral() && !peer.Admin {
		a.Offers, a.Publications, a.Contents = 0, nil, nil
	}
	if db.Shelf.Take(peer.ID, a) {
		peer.Owe()
	}
}
