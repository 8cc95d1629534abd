package wire

import (
	"errors"
	"fmt"
	"slices"
)

// These sections carry published projects and files. A node lists what it has for a peer, the peer reports what it
// lacks of that, and the pieces follow in bundles of files.

// Limits on what is published.
const (
	// MaxPublished is the most files in one publication.
	MaxPublished = 10_000
	// MaxListing is the most bytes that the sections of one listing hold.
	MaxListing = 64 << 20
	// MaxPatchBases is the most pieces that one patch builds on.
	MaxPatchBases = 12
	// PieceEntrySize is the length of a piece's entry in a [Content].
	PieceEntrySize = len(Sum{}) + 12
)

// Shelf says how two nodes stand as to what they publish to each other.
type Shelf struct {
	// Offers is the hash of the sender's listing for the recipient, or 0 if that is empty.
	Offers uint64 `msgpack:"offers,omitempty"`
	// Follows says that the listing comes next: its [Publication] sections, and then each [Content] that may be new.
	Follows bool `msgpack:"follows,omitempty"`
	// Agreed says that the sender has heard that the recipient has that listing, and Settled that it has every piece too.
	Agreed  bool `msgpack:"agreed,omitempty"`
	Settled bool `msgpack:"settled,omitempty"`
	// Holding is what the sender has of the recipient's listing.
	Holding `msgpack:",inline"`
}

// Holding is what a node has of a peer's listing.
type Holding struct {
	// Listing is its hash.
	Listing uint64 `msgpack:"holds,omitempty"`
	// Lacking has a bit for each piece of each of its files in turn, from the lowest bit on. It ends at the last that is set.
	Lacking []byte `msgpack:"lacking,omitempty"`
	// Earlier lists former versions of its files, of which the node still has every piece.
	Earlier []PublishedFile `msgpack:"earlier,omitempty"`
}

// Publication is a project with the files that it uses, or a file or a folder.
type Publication struct {
	// Name is its path at the units.
	Name string `msgpack:"name"`
	// Project says that the first file is a QGIS project, whose sources the unit points at its own database.
	Project bool            `msgpack:"project,omitempty"`
	Files   []PublishedFile `msgpack:"files,omitempty"`
	// Added, from an admin unit, is random, and new each time that a person adds the publication.
	Added uint64 `msgpack:"added,omitempty"`
	// Units, from an admin unit, are those that get it. With none, all do.
	Units []NodeID `msgpack:"units,omitempty"`
}

// PublishedFile is one version of one file.
type PublishedFile struct {
	// Path has slashes.
	Path string `msgpack:"path"`
	// Sum is that of the file's [Content], or of the file itself if it is too small to be cut.
	Sum  Sum   `msgpack:"sum"`
	Size int64 `msgpack:"size"`
	// With is the path of the file to which this one is a side file.
	With string `msgpack:"with,omitempty"`
	// Confirmed, from an admin unit, says that it may go to units with a restricted part.
	Confirmed bool `msgpack:"confirmed,omitempty"`
}

// Set names the files that are of use only together, such as those of a shapefile, by the main one's path.
func (f PublishedFile) Set() string {
	if f.With != "" {
		return f.With
	}
	return f.Path
}

// Size returns what the publication counts towards [MaxListing].
func (p *Publication) Size() int {
	const each = 64
	size := each + len(p.Name) + 8*len(p.Units)
	for _, f := range p.Files {
		size += each + len(f.Path) + len(f.With)
	}
	return size
}

func (p *Publication) check() error {
	switch {
	case len(p.Files) > MaxPublished:
		return fmt.Errorf("it has over %d files", MaxPublished)
	case p.Name == "" || p.Project && (len(p.Files) == 0 || p.Files[0].Path != p.Name):
		return errors.New("it lacks a name, or its project")
	case slices.ContainsFunc(p.Files, func(f PublishedFile) bool { return f.Size < 0 }):
		return errors.New("a size is negative")
	}
	return nil
}

// Content lists the pieces of a file.
type Content struct {
	// Pieces has, for each, its sum, its size, a hash of a landmark in it, and the offset of that. The numbers have
	// 32 bits, big-endian.
	Pieces []byte `msgpack:"pieces"`
}

// Piece is a stretch of a published file, in a bundle of files.
type Piece struct {
	Sum Sum `msgpack:"sum"`
	// Bases, if there are any, make Data a patch: a zstd frame whose raw dictionary is those pieces in turn.
	Bases []Sum  `msgpack:"bases,omitempty"`
	Data  []byte `msgpack:"data"`
}
