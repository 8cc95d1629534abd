package shelf

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Owed is a piece that a peer is still to get.
type Owed struct {
	pieces.Piece
	// Path is that of a file which has it.
	Path string
	// Large says that the file is such as a base map.
	Large bool
	// Bases are pieces that the peer has, and that probably share bytes with it.
	Bases []wire.Sum
}

const largeFile = 16e6

// Lacking returns [wire.Holding.Lacking] for the files of a listing.
func Lacking(files []pieces.List, has func(wire.Sum) bool) (bits []byte) {
	n := 0
	for _, list := range files {
		for _, p := range list {
			if !has(p.Sum) {
				bits = append(bits, make([]byte, n/8+1-len(bits))...)
				bits[n/8] |= 1 << (n % 8)
			}
			n++
		}
	}
	return bits
}

// Held returns the pieces that a peer has, as far as this node knows.
func (sh *Shelf) Held(peer wire.NodeID) map[wire.Sum]bool {
	held := map[wire.Sum]bool{}
	link := sh.Link(peer)
	if link == nil {
		return held
	}
	for _, f := range slices.Concat(link.Theirs.Earlier, sh.Listing(link.Listed).Files()) {
		list, _ := sh.Pieces(f)
		for _, p := range list {
			held[p.Sum] = true
		}
	}
	n, bits := 0, link.Theirs.Lacking
	for _, f := range sh.Listing(link.Theirs.Listing).Files() {
		list, _ := sh.Pieces(f)
		for _, p := range list {
			held[p.Sum] = n/8 >= len(bits) || bits[n/8]&(1<<(n%8)) == 0
			n++
		}
	}
	return held
}

// Owed returns the pieces that a peer lacks. Projects come first and then the smaller files, so that a large base map
// holds nothing up.
func (sh *Shelf) Owed(peer wire.NodeID) (owed []Owed) {
	link := sh.Link(peer)
	if link == nil || link.Agreed && link.Theirs.Lacking == nil {
		return nil
	}
	held := sh.Held(peer)
	listed := map[wire.Sum]bool{}
	earlier := map[string][]wire.PublishedFile{}
	for _, f := range slices.Concat(link.Theirs.Earlier, sh.Listing(link.Theirs.Listing).Files()) {
		earlier[f.Path] = append(earlier[f.Path], f)
	}
	for _, f := range sh.Listing(link.Offered).byUrgency() {
		list, _ := sh.Pieces(f)
		alignment := pieces.Align(sh.bestHeld(f, earlier[f.Path], held), list)
		for i, p := range list {
			if !held[p.Sum] && !listed[p.Sum] {
				listed[p.Sum] = true
				o := Owed{Piece: p, Path: f.Path, Large: f.Size > largeFile}
				for _, base := range alignment.Bases(i) {
					if held[base.Sum] {
						o.Bases = append(o.Bases, base.Sum)
					}
				}
				owed = append(owed, o)
			}
		}
	}
	return owed
}

func (l *Listing) byUrgency() []wire.PublishedFile {
	var projects, others []wire.PublishedFile
	for _, p := range l.Publications {
		for i, f := range p.Files {
			if p.Project && i == 0 {
				projects = append(projects, f)
			} else {
				others = append(others, f)
			}
		}
	}
	slices.SortStableFunc(others, func(a, b wire.PublishedFile) int { return cmp.Compare(a.Size, b.Size) })
	return append(projects, others...)
}

// bestHeld returns the other version of f of which the peer has the most pieces. It is empty if there is none.
func (sh *Shelf) bestHeld(f wire.PublishedFile, versions []wire.PublishedFile, held map[wire.Sum]bool) (best pieces.List) {
	most := 0
	for _, v := range versions {
		list, _ := sh.Pieces(v)
		n := 0
		for _, p := range list {
			if held[p.Sum] {
				n++
			}
		}
		if v.Sum != f.Sum && v.Size > pieces.MinSize && n > most {
			best, most = list, n
		}
	}
	return best
}

// Wants reports whether a peer still lacks any of some pieces, and has all the bases of their patches.
func (sh *Shelf) Wants(peer wire.NodeID, sums, bases []wire.Sum) bool {
	link := sh.Link(peer)
	held := sh.Held(peer)
	if link == nil || slices.ContainsFunc(bases, func(sum wire.Sum) bool { return !held[sum] }) {
		return false
	}
	wanted := map[wire.Sum]bool{}
	for _, f := range sh.Listing(link.Offered).Files() {
		list, _ := sh.Pieces(f)
		for _, p := range list {
			wanted[p.Sum] = !held[p.Sum]
		}
	}
	return slices.ContainsFunc(sums, func(sum wire.Sum) bool { return wanted[sum] })
}
