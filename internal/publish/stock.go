package publish

import (
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/wire"
)

// takeStock records what the node has of each peer's listing, and deletes the pieces that are of no more use.
func takeStock(d *nodedir.Dir, db *replica.DB) {
	if !db.Meta.Shelf {
		return
	}
	stock := Stock(d, db)
	earlier := earlierVersions(db)
	wanted := slices.Clone(earlier)
	kept := db.Shelf.Sendable()
	for peer, link := range db.Shelf.Links() {
		listing := db.Shelf.Listing(link.Listed)
		h := wire.Holding{Listing: link.Listed, Lacking: shelf.Lacking(piecesOf(db, listing.Files()), stock.Has)}
		if h.Lacking != nil {
			h.Earlier = basesFor(db, listing.Files(), earlier, stock)
		}
		db.Shelf.Hold(peer, h)
		wanted = append(wanted, listing.Files()...)
		for _, p := range listing.Publications {
			// A project is written anew whenever the unit's layers change.
			if p.Project {
				kept = append(kept, p.Files[0])
			}
		}
	}
	sweep(db, stock, sumsOf(db, kept), sumsOf(db, wanted))
}

// earlierVersions returns the versions, other than the listed ones, on which a peer may build patches.
func earlierVersions(db *replica.DB) (versions []wire.PublishedFile) {
	for _, e := range db.Shelf.Entries() {
		versions = append(versions, e.Earlier...)
	}
	for _, p := range db.Shelf.AllPlaced() {
		versions = append(append(versions, p.Published), p.Spare...)
	}
	return versions
}

// basesFor returns, for each listed file that is incomplete, the first of its earlier versions that is whole.
func basesFor(db *replica.DB, listed, earlier []wire.PublishedFile, stock *pieces.Stock) (bases []wire.PublishedFile) {
	isWhole := func(f wire.PublishedFile) bool {
		list, known := db.Shelf.Pieces(f)
		return known && stock.HasAll(list)
	}
	for _, f := range listed {
		if f.Size <= pieces.MinSize || isWhole(f) {
			continue
		}
		fits := func(e wire.PublishedFile) bool { return e.Path == f.Path && e.Size > pieces.MinSize && isWhole(e) }
		if at := slices.IndexFunc(earlier, fits); at >= 0 {
			bases = append(bases, earlier[at])
		}
	}
	return bases
}

func piecesOf(db *replica.DB, files []wire.PublishedFile) (lists []pieces.List) {
	for _, f := range files {
		list, _ := db.Shelf.Pieces(f)
		lists = append(lists, list)
	}
	return lists
}

func sumsOf(db *replica.DB, files []wire.PublishedFile) map[wire.Sum]bool {
	sums := map[wire.Sum]bool{}
	done := map[wire.Sum]bool{}
	for _, f := range files {
		if done[f.Sum] {
			continue
		}
		done[f.Sum] = true
		list, _ := db.Shelf.Pieces(f)
		for _, p := range list {
			sums[p.Sum] = true
		}
	}
	return sums
}

// sweep deletes pieces from the store. It leaves those that are kept, and those that are wanted and in no file. A piece
// that no list has may have come ahead of its listing, so that stays for as long as history does.
func sweep(db *replica.DB, stock *pieces.Stock, kept, wanted map[wire.Sum]bool) {
	cutoff := time.Now().Add(-time.Duration(db.KeepDays()*ledger.Day) * time.Second)
	unused := map[wire.Sum]bool{}
	for sum := range stock.Sums() {
		switch {
		case kept[sum]:
		case stock.InFile(sum):
			stock.Remove(sum)
		case !wanted[sum]:
			unused[sum] = true
		}
	}
	if len(unused) == 0 {
		return
	}
	for list := range db.Shelf.Known() {
		for _, p := range list {
			if unused[p.Sum] {
				stock.Remove(p.Sum)
			}
		}
	}
	for sum := range unused {
		if info := stock.Stat(sum); info != nil && info.ModTime().Before(cutoff) {
			stock.Remove(sum)
		}
	}
}
