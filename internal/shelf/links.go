package shelf

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Listing is what one node publishes to another.
type Listing struct {
	Publications []wire.Publication `msgpack:"Publications"`
	// Aged is the node's age when it was stored.
	Aged int64 `msgpack:"Aged"`
}

// Files returns the files of all publications, in the order in which [wire.Holding.Lacking] counts them.
func (l *Listing) Files() (all []wire.PublishedFile) {
	for _, p := range l.Publications {
		all = append(all, p.Files...)
	}
	return all
}

// Listing returns the one with that hash. It is empty if the node does not know it.
func (sh *Shelf) Listing(hash uint64) *Listing {
	if hash == 0 {
		return &Listing{}
	}
	return cmp.Or(state.Decode[Listing](sh.state, sh.state.Get(state.KeyListing+state.Num(hash))), &Listing{})
}

func (sh *Shelf) putListing(hash uint64, publications []wire.Publication) {
	if hash != 0 {
		state.Save(sh.state, state.KeyListing+state.Num(hash), &Listing{Publications: publications, Aged: sh.Meta.Age})
	}
}

// Link is how this node and a peer stand.
type Link struct {
	// Offered is the hash of this node's listing for the peer. Agreed says that the peer has reported it since it last changed.
	Offered uint64 `msgpack:"Offered"`
	Agreed  bool   `msgpack:"Agreed"`
	// Theirs is the peer's last report on this node's listing.
	Theirs wire.Holding `msgpack:"Theirs"`
	// Listed is the hash of the peer's listing, and Ours is what this node last found that it has of one.
	Listed uint64       `msgpack:"Listed"`
	Ours   wire.Holding `msgpack:"Ours"`
	// Settled says that the peer knows that this node has all of Listed, and so builds no patch on an earlier version.
	Settled bool `msgpack:"Settled"`
}

func linkKey(peer wire.NodeID) string { return state.KeyShelfLink + state.Num(peer) }

// Link returns the record for a peer, or nil if neither has ever published to the other.
func (sh *Shelf) Link(peer wire.NodeID) *Link {
	if !sh.Meta.Shelf {
		return nil
	}
	return state.Decode[Link](sh.state, sh.state.Get(linkKey(peer)))
}

func (sh *Shelf) amendLink(peer wire.NodeID, change func(*Link)) {
	link := cmp.Or(sh.Link(peer), &Link{})
	change(link)
	sh.Meta.ShelfUsed()
	state.Save(sh.state, linkKey(peer), link)
}

// Unlink forgets a unit's machine, and ends what that has published.
func (sh *Shelf) Unlink(unit wire.NodeID) {
	for _, e := range sh.Entries() {
		if e.Author == unit {
			sh.Remove(e.Name)
		}
	}
	if sh.Link(unit) != nil {
		sh.state.Put(linkKey(unit), "")
	}
}

// Offer sets this node's listing for a peer.
func (sh *Shelf) Offer(peer wire.NodeID, publications []wire.Publication) {
	var hash uint64
	if publications != nil {
		hash = xxhash.Sum64String(state.Encode(sh.state, &publications))
	}
	if cmp.Or(sh.Link(peer), &Link{}).Offered == hash {
		return
	}
	sh.putListing(hash, publications)
	sh.amendLink(peer, func(link *Link) { link.Offered, link.Agreed = hash, false })
}

// Hold records what this node has of a peer's listing.
func (sh *Shelf) Hold(peer wire.NodeID, h wire.Holding) {
	sh.amendLink(peer, func(link *Link) { link.Ours = h })
}

// Report returns the section for a bundle to a peer, or nil if it needs none.
func (sh *Shelf) Report(peer wire.NodeID, withListing bool) *wire.Shelf {
	link := sh.Link(peer)
	if link == nil {
		return nil
	}
	return &wire.Shelf{
		Offers:  link.Offered,
		Follows: withListing && !link.Agreed,
		Agreed:  link.Agreed,
		Settled: link.Agreed && link.Theirs.Lacking == nil,
		Holding: link.Ours,
	}
}

// WriteListing passes to write the sections of the listing for a peer. It leaves out the pieces of the files in the
// listing that the peer has reported.
func (sh *Shelf) WriteListing(peer wire.NodeID, write func(wire.Section)) {
	link := sh.Link(peer)
	listing := sh.Listing(link.Offered)
	for i := range listing.Publications {
		write(&listing.Publications[i])
	}
	told := map[wire.Sum]bool{}
	for _, f := range sh.Listing(link.Theirs.Listing).Files() {
		told[f.Sum] = true
	}
	for _, f := range listing.Files() {
		if f.Size > pieces.MinSize && !told[f.Sum] {
			told[f.Sum] = true
			list, _ := sh.Pieces(f)
			write(&wire.Content{Pieces: list.Encode()})
		}
	}
}

// Arrival is what a peer's bundle says of the shelf.
type Arrival struct {
	*wire.Shelf
	Publications []wire.Publication
	Contents     []*wire.Content
}

// Take applies what a peer's newest bundle says, and reports whether the peer should hear from this node.
func (sh *Shelf) Take(peer wire.NodeID, a Arrival) (owed bool) {
	if a.Follows && sh.takeContents(a) {
		before := sh.Listing(cmp.Or(sh.Link(peer), &Link{}).Listed)
		sh.putListing(a.Offers, a.Publications)
		sh.amendLink(peer, func(link *Link) { link.Listed = a.Offers })
		if sh.IsCentral() {
			sh.adopt(peer, before, a.Publications)
		}
	}
	sh.amendLink(peer, func(link *Link) {
		link.Theirs = a.Holding
		link.Agreed = a.Listing == link.Offered
		link.Settled = a.Settled && a.Offers == link.Listed
		// A restore or a lost bundle can leave the peer with the wrong idea of what is here.
		owed = a.Follows || a.Agreed && a.Offers != link.Listed || a.Settled && link.Ours.Lacking != nil
	})
	if !sh.IsCentral() {
		sh.yield()
	}
	return owed
}

// takeContents stores the lists of pieces, and reports whether the node now has one for each file. If it does not, its
// next report has the sender send them all.
func (sh *Shelf) takeContents(a Arrival) (complete bool) {
	for _, c := range a.Contents {
		sum := sha256.Sum256(c.Pieces)
		state.Save(sh.state, state.KeyPieces+string(sum[:]), &Content{Pieces: c.Pieces, Aged: sh.Meta.Age})
	}
	return !slices.ContainsFunc((&Listing{Publications: a.Publications}).Files(), func(f wire.PublishedFile) bool {
		_, known := sh.Pieces(f)
		return !known
	})
}

// adopt makes an admin unit's publications central's entries. One that is newly added takes its name over. One that
// central has since replaced or removed stays so.
func (sh *Shelf) adopt(unit wire.NodeID, before *Listing, now []wire.Publication) {
	for _, e := range sh.Entries() {
		if e.Author == unit && !slices.ContainsFunc(now, func(p wire.Publication) bool { return p.Name == e.Name }) {
			sh.Remove(e.Name)
			sh.Announce(unit, "stopped publishing "+e.Name)
		}
	}
	for _, p := range slices.Backward(now) {
		e := sh.Entry(p.Name)
		isNew := !slices.ContainsFunc(before.Publications, func(o wire.Publication) bool { return o.Added == p.Added })
		if isNew {
			e = &Entry{Author: unit}
		} else if e == nil || e.Added != p.Added {
			continue
		}
		e.Publication = p
		if sh.Put(e) {
			sh.Announce(unit, "published "+e.Name)
		}
	}
}

// yield ends those of an admin unit's publications whose names central has given to later ones.
func (sh *Shelf) yield() {
	link := sh.Link(wire.CentralID)
	if !link.Agreed {
		return
	}
	for _, offered := range sh.Listing(link.Offered).Publications {
		e := sh.Entry(offered.Name)
		taken := func(p wire.Publication) bool { return entryKey(p.Name) == entryKey(offered.Name) }
		if e != nil && e.Added == offered.Added && slices.ContainsFunc(sh.Listing(link.Listed).Publications, taken) {
			sh.Remove(e.Name)
		}
	}
}
