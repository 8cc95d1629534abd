package shelf

import (
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Links returns the records by their peers.
func (sh *Shelf) Links() map[wire.NodeID]*Link {
	all := map[wire.NodeID]*Link{}
	for peer, value := range sh.state.Pairs(state.KeyShelfLink) {
		all[wire.NodeID(state.NumOf(peer))] = state.Decode[Link](sh.state, value)
	}
	return all
}

// Holdings returns a hash of what this node has of its peers' listings.
func (sh *Shelf) Holdings() (hash uint64) {
	if !sh.Meta.Shelf {
		return 0
	}
	for _, link := range sh.Links() {
		if link.Ours.Listing != 0 {
			hash += link.Ours.Listing + xxhash.Sum64(link.Ours.Lacking)
		}
	}
	return hash
}

// Sendable returns the versions whose pieces this node may have to send, or to make patches from.
func (sh *Shelf) Sendable() (files []wire.PublishedFile) {
	for _, e := range sh.Entries() {
		files = append(files, slices.Concat(e.Files, e.Earlier)...)
	}
	listings := map[uint64]bool{}
	for _, link := range sh.Links() {
		files = append(files, link.Theirs.Earlier...)
		listings[link.Offered], listings[link.Theirs.Listing] = true, true
	}
	for hash := range listings {
		files = append(files, sh.Listing(hash).Files()...)
	}
	return files
}

// Known yields every list of pieces that the node has.
func (sh *Shelf) Known() iter.Seq[pieces.List] {
	return func(yield func(pieces.List) bool) {
		for _, value := range sh.state.Pairs(state.KeyPieces) {
			if !yield(pieces.Decode(state.Decode[Content](sh.state, value).Pieces)) {
				return
			}
		}
	}
}

// Prune forgets the listings, variants and lists of pieces that are from before cutoff, and in no use.
func (sh *Shelf) Prune(cutoff int64) {
	if !sh.Meta.Shelf {
		return
	}
	used := map[string]bool{}
	files := sh.Sendable()
	for _, link := range sh.Links() {
		for _, hash := range []uint64{link.Offered, link.Theirs.Listing, link.Listed, link.Ours.Listing} {
			used[state.KeyListing+state.Num(hash)] = true
		}
		files = append(files, sh.Listing(link.Listed).Files()...)
	}
	for _, p := range sh.AllPlaced() {
		files = append(append(files, p.Published), p.Spare...)
		if p.Found != nil {
			files = append(files, *p.Found)
		}
	}
	for _, f := range files {
		used[state.KeyPieces+string(f.Sum[:])] = true
	}
	// aged is what the three kinds of record have in common.
	type aged struct {
		Aged int64 `msgpack:"Aged"`
	}
	for _, kind := range []string{state.KeyListing, state.KeyPieces, state.KeyVariant} {
		for key, value := range sh.state.Pairs(kind) {
			if !used[kind+key] && state.Decode[aged](sh.state, value).Aged < cutoff {
				sh.state.Put(kind+key, "")
			}
		}
	}
}
