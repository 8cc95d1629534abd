package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// delivery is one pass of a unit over what central lists for it.
type delivery struct {
	dir   *nodedir.Dir
	place filedir.Place
	stock *pieces.Stock
	// placed has the records by their paths. A nil one is to be deleted.
	placed map[string]*shelf.Placed
	// lists has the pieces of every version that is listed, placed or found.
	lists map[wire.Sum]pieces.List

	listed []wire.PublishedFile
	// isListed marks their paths, in lower case, and projects those that are projects.
	isListed, projects map[string]bool
	// sources marks the files on the disk that the unit itself publishes.
	sources map[string]bool
	db      database
	setup   uint64
	// made is the project that the unit is to make for itself, if one is due, and madeName its path.
	made     []byte
	madeName string
}

// deliver puts in place the published files whose pieces have all come, and gives a unit with no project its own.
func deliver(ctx context.Context, d *nodedir.Dir) error {
	var dl *delivery
	err := d.Do(ctx, store.Read, func(db *replica.DB) (err error) {
		dl, err = startDelivery(d, db)
		return err
	})
	if err != nil {
		return err
	}
	bySet := map[string][]wire.PublishedFile{}
	for _, f := range dl.listed {
		bySet[f.Set()] = append(bySet[f.Set()], f)
		dl.isListed[strings.ToLower(f.Path)] = true
		dl.look(ctx, f.Path, false)
	}
	// A project comes last, so that it finds the files which came with it.
	for _, isProject := range []bool{false, true} {
		for _, set := range slices.Sorted(maps.Keys(bySet)) {
			if dl.projects[set] == isProject {
				dl.deliverSet(ctx, bySet[set])
			}
		}
	}
	dl.tendMade(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return d.Do(ctx, store.Seal, dl.save)
}

func startDelivery(d *nodedir.Dir, db *replica.DB) (dl *delivery, err error) {
	dl = &delivery{
		dir: d, place: d.Place(), stock: Stock(d, db), placed: db.Shelf.AllPlaced(), setup: setupSum(d, db),
		lists: map[wire.Sum]pieces.List{}, isListed: map[string]bool{}, projects: map[string]bool{}, sources: map[string]bool{},
	}
	link := db.Shelf.Link(wire.CentralID)
	if link == nil {
		link = &shelf.Link{}
	}
	for _, p := range db.Shelf.Listing(link.Listed).Publications {
		dl.listed = append(dl.listed, p.Files...)
		if p.Project {
			dl.projects[p.Name] = true
		}
	}
	versions := slices.Clone(dl.listed)
	for _, p := range dl.placed {
		if link.Settled {
			p.Spare = nil
		}
		versions = append(append(versions, p.Published), p.Spare...)
	}
	for _, f := range versions {
		dl.lists[f.Sum], _ = db.Shelf.Pieces(f)
	}
	hasProject := len(dl.projects) > 0
	for _, e := range db.Shelf.Entries() {
		hasProject = hasProject || e.Project
		for _, seen := range e.Origin.Seen {
			dl.sources[seen.Path] = true
		}
	}
	if dl.db, err = readDatabase(d, db); err != nil {
		return nil, err
	}
	dl.madeName = madeName(db, dl.db)
	if old := dl.placed[dl.madeName]; !hasProject && dl.setup != 0 && (old == nil || old.Made && old.Setup != dl.setup) {
		dl.made, err = makeProject(db, dl.db, dl.place.Path(dl.madeName))
	}
	return dl, err
}

// look brings a path's record up to date with the disk. It reads the file if that has changed, or if it is to be sure.
func (dl *delivery) look(ctx context.Context, path string, sure bool) {
	if dl.placed[path] == nil {
		dl.placed[path] = &shelf.Placed{}
	}
	p, at := dl.placed[path], dl.place.Path(path)
	p.Fault = ""
	if err := dl.guard(path); err != nil {
		p.Fault = err.Error()
		return
	}
	if now, _ := stamp(at); now == p.Stamp && !sure {
		return
	}
	p.Stamp, p.Found = settledStamp(at), nil
	list, err := cutFile(ctx, at, path, nil)
	dl.stock.SetFile(at, list)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		p.Stamp, p.Fault = "", err.Error()
	default:
		p.Found = new(list.File(path))
		dl.lists[p.Found.Sum] = list
	}
}

// guard refuses a path that would leave the unit's files, or reach its own.
func (dl *delivery) guard(path string) error {
	if err := filedir.CheckName(path); err != nil {
		return err
	}
	if own := dl.place.Overlap(dl.place.Path(path)); own != "" {
		return fmt.Errorf("the node's own %s is in the way; have it published under another name", own)
	}
	return nil
}

// isCurrent reports whether a path needs no writing. A file that a person has changed stays until another version comes.
func (dl *delivery) isCurrent(f wire.PublishedFile) bool {
	p := dl.placed[f.Path]
	switch {
	case p.Found == nil:
		return false
	case p.Found.Sum == f.Sum && !dl.projects[f.Path]:
		dl.record(f, f.Sum)
		return true
	case p.Published.Sum != f.Sum:
		return false
	case p.Changed():
		return true
	}
	// An earlier content is back if an old copy of the folder was put over the new.
	return p.Found.Sum == p.Written[0] && (!dl.projects[f.Path] || p.Setup == dl.setup)
}

// record notes that a version has been put in place, as the content written.
func (dl *delivery) record(f wire.PublishedFile, written wire.Sum) {
	const remembered, spares = 16, 4
	p := dl.placed[f.Path]
	if p.Published.Sum != f.Sum && p.Published.Size > pieces.MinSize && len(p.Spare) < spares {
		p.Spare = append(p.Spare, p.Published)
	}
	p.Published, p.Made, p.Setup = f, false, dl.setup
	p.Written = append([]wire.Sum{written}, slices.DeleteFunc(p.Written, func(sum wire.Sum) bool { return sum == written })...)
	p.Written = p.Written[:min(len(p.Written), remembered)]
}

// deliverSet writes a file and its side files, once they can all be written.
func (dl *delivery) deliverSet(ctx context.Context, files []wire.PublishedFile) {
	stale := slices.DeleteFunc(slices.Clone(files), dl.isCurrent)
	blocked := slices.ContainsFunc(files, func(f wire.PublishedFile) bool {
		return dl.placed[f.Path].Fault != "" || dl.sources[realPath(dl.place.Path(f.Path))] || !dl.stock.HasAll(dl.lists[f.Sum])
	})
	if len(stale) == 0 || blocked {
		return
	}
	var writes []write
	for _, f := range files {
		w, err := dl.writeOf(f)
		if err != nil {
			dl.placed[f.Path].Fault = err.Error()
			return
		}
		writes = append(writes, w)
	}
	err := dl.replace(ctx, writes)
	for path := range dl.stock.Changed {
		if relative, ok := inside(dl.place.Base, path); ok && dl.placed[relative] != nil {
			dl.look(ctx, relative, true)
		}
	}
	clear(dl.stock.Changed)
	// A piece that has turned out to be damaged is fetched again.
	if err != nil && !errors.Is(err, filedir.ErrChanged) {
		dl.placed[stale[0].Path].Fault = err.Error()
	}
}

// writeOf returns what a version is on this unit's disk. That differs only for a project.
func (dl *delivery) writeOf(f wire.PublishedFile) (write, error) {
	if !dl.projects[f.Path] {
		return write{file: f, list: dl.lists[f.Sum]}, nil
	}
	project, err := readProject(dl.lists[f.Sum], dl.stock.Get)
	if err != nil {
		return write{}, err
	}
	dl.db.point(project, dl.place.Base)
	content, err := project.Bytes(f.Path)
	if err != nil {
		return write{}, err
	}
	return writeOfContent(f, content)
}

func writeOfContent(f wire.PublishedFile, content []byte) (write, error) {
	list, err := pieces.Cut(bytes.NewReader(content), nil)
	return write{file: f, list: list, content: content}, err
}

// tendMade writes the unit's own project, or removes that once a published one is in place. It leaves alone one that a
// person has made or changed.
func (dl *delivery) tendMade(ctx context.Context) {
	arrived := slices.ContainsFunc(dl.listed, func(f wire.PublishedFile) bool {
		return dl.projects[f.Path] && dl.placed[f.Path].Found != nil
	})
	for path, p := range dl.placed {
		if !p.Made || !arrived && path == dl.madeName || dl.projects[path] {
			continue
		}
		dl.look(ctx, path, false)
		if p.Found != nil && !p.Changed() {
			_ = os.Remove(dl.place.Path(path)) // one that stays does no harm
		}
		dl.placed[path] = nil
	}
	if dl.made == nil {
		return
	}
	dl.look(ctx, dl.madeName, false)
	p := dl.placed[dl.madeName]
	w, err := writeOfContent(wire.PublishedFile{Path: dl.madeName}, dl.made)
	if err == nil && p.Fault == "" && (!p.Changed() || p.Found.Sum == w.list.Sum()) {
		err = dl.replace(ctx, []write{w})
	}
	if err != nil {
		p.Fault = err.Error()
	}
	p.Made = true
}

// save stores the records. A file that is no longer published stays on the disk.
func (dl *delivery) save(db *replica.DB) error {
	for path, p := range dl.placed {
		if p != nil && p.Found != nil && dl.lists[p.Found.Sum] != nil {
			db.Shelf.PutPieces(dl.lists[p.Found.Sum])
		}
		// Its contents are remembered, in case it is published again.
		if p != nil && !p.Made && !dl.isListed[strings.ToLower(path)] {
			p = &shelf.Placed{Written: p.Written}
		}
		db.Shelf.PutPlaced(path, p)
	}
	db.Meta.ProjectsWritten(dl.setup)
	return nil
}
