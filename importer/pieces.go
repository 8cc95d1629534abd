package importer

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/wire"
)

// piecesIn takes the pieces of published files that one bundle has.
type piecesIn struct {
	stock *pieces.Stock
	// allowed says that the sender may publish.
	allowed, dry bool
	// fresh holds the pieces that the node did not have.
	fresh map[wire.Sum]bool
	// bases is room for those of one patch.
	bases bytes.Buffer
}

// take stores a piece. It passes over a patch whose bases are gone: the node's next report has that sent whole.
func (in *piecesIn) take(p *wire.Piece) error {
	if !in.allowed {
		return protocol.Refusal("it has published files, and its sender is not an admin unit")
	}
	if in.stock.Has(p.Sum) {
		return nil
	}
	in.bases.Reset()
	for _, sum := range p.Bases {
		base, err := in.stock.Get(sum)
		if err != nil {
			return nil //nolint:nilerr // the bundle is not at fault
		}
		in.bases.Write(base)
	}
	data, err := p.Data, error(nil)
	if len(p.Bases) > 0 {
		data, err = pieces.Apply(p.Data, in.bases.Bytes())
	}
	if err != nil || len(data) > pieces.MaxSize || sha256.Sum256(data) != p.Sum {
		return protocol.Refusal("a file in it does not match its sum")
	}
	in.fresh[p.Sum] = true
	if in.dry {
		return nil
	}
	return in.stock.Put(p.Sum, data)
}

// countFiles returns how many of the sender's files have got new pieces. Pieces that are ahead of their listing count as one.
func (in *piecesIn) countFiles(db *replica.DB, sender wire.NodeID) (n int) {
	if link := db.Shelf.Link(sender); link != nil && len(in.fresh) > 0 {
		for _, f := range db.Shelf.Listing(link.Listed).Files() {
			list, _ := db.Shelf.Pieces(f)
			if slices.ContainsFunc(list, func(p pieces.Piece) bool { return in.fresh[p.Sum] }) {
				n++
			}
		}
	}
	return max(n, min(len(in.fresh), 1))
}
