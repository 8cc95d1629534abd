package publish

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Offer brings the node's listing for a peer up to date. An admin unit lists all that it publishes, and central what the
// unit may have.
func Offer(d *nodedir.Dir, db *replica.DB, peer *peers.Peer) {
	if !db.Meta.Shelf || !peer.ReadsFormat2() {
		return
	}
	if db.IsCentral() {
		db.Shelf.Offer(peer.ID, listFor(Store(d), db, peer.Unit))
		return
	}
	var listing []wire.Publication
	for _, e := range db.Shelf.Entries() {
		for i, f := range e.Files {
			e.Files[i].Confirmed = e.IsConfirmed(f)
		}
		listing = append(listing, e.Publication)
	}
	db.Shelf.Offer(peer.ID, listing)
}

// IsRestricted reports whether a unit gets less than every layer everywhere.
func IsRestricted(u wire.Unit) bool { return u.Area != nil || len(u.Layers) > 0 }

func listFor(store pieces.Store, db *replica.DB, unit wire.Unit) (listing []wire.Publication) {
	entries := slices.DeleteFunc(db.Shelf.Entries(), func(e *shelf.Entry) bool { return !e.IsFor(unit.ID) })
	// A file that a project uses is confirmed too if it has been published by itself.
	confirmed := map[wire.PublishedFile]bool{}
	for _, e := range entries {
		for _, f := range e.Files {
			confirmed[bare(f)] = confirmed[bare(f)] || e.IsConfirmed(f)
		}
	}
	listed := map[string]bool{}
	room := wire.MaxListing
	for _, e := range entries {
		p := wire.Publication{Name: e.Name, Project: e.Project}
		for _, f := range e.Files {
			if !IsRestricted(unit) || confirmed[bare(f)] {
				p.Files = append(p.Files, bare(f))
			}
		}
		if p.Project {
			p.Files = filesOfVariant(store, db, unit, p.Files)
		}
		p.Files = slices.DeleteFunc(p.Files, func(f wire.PublishedFile) bool { return listed[strings.ToLower(f.Path)] })
		// A listing past the limit would have the unit refuse its rows too.
		cost := p.Size()
		for _, list := range piecesOf(db, p.Files) {
			cost += len(list) * wire.PieceEntrySize
		}
		if len(p.Files) == 0 || p.Project && p.Files[0].Path != p.Name || cost > room {
			continue
		}
		room -= cost
		for _, f := range p.Files {
			listed[strings.ToLower(f.Path)] = true
		}
		listing = append(listing, p)
	}
	return listing
}

func bare(f wire.PublishedFile) wire.PublishedFile {
	f.Confirmed = false
	return f
}

// filesOfVariant returns a project as a unit gets it, and after it those of its files that it still uses. If an admin
// unit's project has yet to arrive, the unit keeps the version that it was offered last.
func filesOfVariant(store pieces.Store, db *replica.DB, unit wire.Unit, files []wire.PublishedFile) []wire.PublishedFile {
	layers := map[string]bool{}
	for ly := range db.Layers.Subscribed(unit) {
		layers[layerKey(ly.ID)] = true
	}
	// A layer's own file may be a side file of another's.
	allowed := map[string]string{}
	for _, f := range files {
		allowed[f.Path], allowed[f.Set()] = f.Set(), f.Set()
	}
	hash := xxhash.Sum64String(fmt.Sprint(files[0], layers, allowed, IsRestricted(unit)))
	v := db.Shelf.Variant(hash)
	if v == nil || !isStored(store, db, v.File) {
		var err error
		if v, err = makeVariant(store, db, files[0], layers, allowed, IsRestricted(unit)); err != nil {
			return lastOffered(db, unit, files[0].Path)
		}
		db.Shelf.PutVariant(hash, v)
	}
	unused := func(f wire.PublishedFile) bool { return f.With != v.File.Path && !slices.Contains(v.Uses, f.Set()) }
	return append([]wire.PublishedFile{v.File}, slices.DeleteFunc(files[1:], unused)...)
}

func isStored(store pieces.Store, db *replica.DB, f wire.PublishedFile) bool {
	list, known := db.Shelf.Pieces(f)
	return known && store.HasAll(list)
}

func lastOffered(db *replica.DB, unit wire.Unit, project string) []wire.PublishedFile {
	if link := db.Shelf.Link(unit.ID); link != nil {
		for _, p := range db.Shelf.Listing(link.Offered).Publications {
			if p.Name == project {
				return p.Files
			}
		}
	}
	return nil
}

// makeVariant leaves out of a project the layers whose tables or files a unit does not get. allowed has the set of
// each file that it may get.
func makeVariant(
	store pieces.Store, db *replica.DB, f wire.PublishedFile, layers map[string]bool, allowed map[string]string, restricted bool,
) (*shelf.Variant, error) {
	list, _ := db.Shelf.Pieces(f)
	project, err := readProject(list, store.Get)
	if err != nil {
		return nil, err
	}
	v := &shelf.Variant{}
	var gone []string
	for _, l := range project.Layers() {
		switch name := strings.TrimPrefix(l.Source.Path, "./"); {
		case l.Source.Kind == qgs.File && allowed[name] != "":
			v.Uses = append(v.Uses, allowed[name])
		case l.Source.Kind == qgs.File, l.Source.Kind == qgs.Synced && !layers[l.Source.Table]:
			gone = append(gone, l.ID)
		case restricted && l.Source.IsAttached() && l.Source.IsVector():
			gone = append(gone, l.ID)
		}
	}
	project.LeaveOut(gone)
	project.Pictures(func(path string) string {
		v.Uses = append(v.Uses, allowed[strings.TrimPrefix(path, "./")])
		return path
	})
	if restricted {
		// An archive can hold layers of its own, and values for the features of any layer.
		project.DropMembers(func(name string) bool { return !plainFile().MatchString(name) })
	}
	content, err := project.Bytes(f.Path)
	if err == nil {
		list, err = pieces.Cut(bytes.NewReader(content), store.Put)
	}
	db.Shelf.PutPieces(list)
	v.File = list.File(f.Path)
	return v, err
}

func readProject(list pieces.List, get func(wire.Sum) ([]byte, error)) (*qgs.Project, error) {
	if list.Size() > qgs.MaxSize {
		return nil, qgs.ErrTooLarge
	}
	var content bytes.Buffer
	if err := pieces.Join(&content, list, get); err != nil {
		return nil, err
	}
	return qgs.Read(content.Bytes())
}
