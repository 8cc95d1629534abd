package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// reading is one look at an entry's origin.
type reading struct {
	*gathering
	entry *shelf.Entry
	db    database
	// stored is the project, if it is one in the database.
	stored []byte
	// setup is the entry's next [shelf.Origin.Setup].
	setup   uint64
	lessons lessons
}

// refresh reads again the entries whose origins have changed. If one cannot be read, its last good version stands.
func refresh(ctx context.Context, d *nodedir.Dir) error {
	var readings []*reading
	err := d.Do(ctx, store.Read, func(db *replica.DB) error {
		readings = nil
		for _, e := range slices.DeleteFunc(db.Shelf.Entries(), func(e *shelf.Entry) bool { return !isOwn(e) }) {
			r, err := startReading(ctx, d, db, e)
			if err != nil {
				return err
			}
			if r != nil {
				readings = append(readings, r)
			}
		}
		return nil
	})
	for _, r := range readings {
		if err == nil {
			err = r.renew(ctx)
		}
	}
	return err
}

// startReading gathers from the database what a reading needs. It returns nil if nothing has changed since the last.
func startReading(ctx context.Context, d *nodedir.Dir, db *replica.DB, e *shelf.Entry) (r *reading, err error) {
	r = &reading{entry: e, gathering: &gathering{
		dir: d, before: map[sight]shelf.Seen{}, seen: map[sight]shelf.Seen{}, listed: map[string]bool{}, vector: map[string]bool{},
	}}
	changed := e.Fault != "" || e.Files == nil
	whole := map[wire.Sum]bool{}
	for _, f := range e.Files {
		list, known := db.Shelf.Pieces(f)
		whole[f.Sum] = known && Store(d).HasAll(list)
		changed = changed || !whole[f.Sum]
	}
	for _, seen := range e.Origin.Seen {
		at := sight{path: seen.Path, tiles: seen.Tiles}
		changed = changed || seen.Stamp == "" || seen.Stamp != stampOf(ctx, at)
		if seen.File != nil && whole[seen.File.Sum] {
			r.before[at] = seen
		}
	}
	var stored store.Project
	if e.Origin.Stored {
		if stored, err = findStored(db, e.Origin.Path); err != nil {
			return nil, err
		}
	}
	if e.Project {
		r.setup = xxhash.Sum64String(fmt.Sprint(setupSum(d, db), stored.Version))
	}
	if !changed && r.setup == e.Origin.Setup {
		return nil, nil
	}
	if stored.Read != nil && stored.Size <= qgs.MaxSize {
		if r.stored, err = stored.Read(); err != nil {
			return nil, err
		}
	}
	if e.Project {
		r.db, err = readDatabase(d, db)
	}
	return r, err
}

func storedName(p store.Project) string {
	if p.Schema == "" {
		return p.Name
	}
	return p.Schema + "." + p.Name
}

// findStored returns the zero project if there is none of that name.
func findStored(db *replica.DB, name string) (store.Project, error) {
	all, err := db.Tables.Catalog().Projects()
	if at := slices.IndexFunc(all, func(p store.Project) bool { return storedName(p) == name }); at >= 0 {
		return all[at], err
	}
	return store.Project{}, err
}

// renew reads an entry that nobody is watching, and warns of what is new about it.
func (r *reading) renew(ctx context.Context) error {
	e := r.entry
	told := Remarks(e)
	if err := r.read(ctx); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		e.Fault = err.Error()
		return r.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
			if now := db.Shelf.Entry(e.Name); now != nil && now.Added == e.Added {
				db.Shelf.Put(e)
			}
			return nil
		})
	}
	learned, err := r.save(ctx, false)
	for _, text := range slices.Concat(Remarks(e), learned) {
		if err == nil && !slices.Contains(told, text) {
			slog.WarnContext(ctx, e.Name+": "+text)
		}
	}
	return err
}

// read gathers the origin's files, and on success gives them to the entry.
func (r *reading) read(ctx context.Context) (err error) {
	e := r.entry
	from := originPath(r.dir, e.Origin)
	info, err := os.Stat(from)
	switch {
	case e.Origin.Stored && r.stored == nil:
		return fmt.Errorf("the database has no project %s, or it is over the limit of %d MB", e.Origin.Path, qgs.MaxSize/1_000_000)
	case e.Origin.Stored:
		err = r.readProject(ctx, r.stored, r.dir.Place().Base)
	case err != nil:
		return err
	case e.Project:
		err = r.readProjectFile(ctx, from, info.Size())
	case info.IsDir():
		err = r.takeFolder(ctx, from, e.Name, "")
		r.joinSets()
	default:
		err = r.takeSet(ctx, filepath.Dir(realPath(from)), realPath(from), e.Name)
	}
	if err != nil {
		return err
	}
	e.Files, e.Notes, e.Fault = r.files, r.notes, ""
	e.Confirmed = slices.DeleteFunc(e.Confirmed, func(set string) bool { return r.vector[set] && slices.Contains(e.Plain, set) })
	e.Origin.Setup = r.setup
	e.Origin.Seen = slices.SortedFunc(maps.Values(r.seen), func(a, b shelf.Seen) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Tiles, b.Tiles))
	})
	return nil
}

func (r *reading) readProjectFile(ctx context.Context, from string, size int64) error {
	if size > qgs.MaxSize {
		return qgs.ErrTooLarge
	}
	r.watch(from)
	content, err := os.ReadFile(from)
	if err == nil {
		err = r.readProject(ctx, content, filepath.Dir(from))
	}
	if err != nil {
		return err
	}
	return r.takeSides(ctx, filepath.Dir(from), from, r.entry.Name)
}

func (r *reading) readProject(ctx context.Context, content []byte, home string) error {
	project, err := qgs.Read(content)
	if err != nil {
		return err
	}
	p := preparation{gathering: r.gathering, project: project, home: realPath(home), db: r.db}
	r.lessons, err = p.prepare(ctx, r.entry.Name, r.entry.Origin)
	return err
}

var errReplaced = errors.New("another node has replaced it meanwhile")

// save stores an entry that has been read, and has the layers learn from it. added says that a person has just added it.
func (r *reading) save(ctx context.Context, added bool) (learned []string, err error) {
	e := r.entry
	for _, a := range r.lessons.attachments {
		e.Origin.Taught = append(e.Origin.Taught, a.key())
	}
	level := store.Seal
	if added || r.lessons.attachments != nil {
		level = store.Write
	}
	err = r.dir.Do(ctx, level, func(db *replica.DB) error {
		if now := db.Shelf.Entry(e.Name); !added && (now == nil || now.Added != e.Added) {
			return errReplaced
		}
		var refused []string
		var err error
		if learned, refused, err = r.lessons.teach(db, added); err != nil {
			return err
		}
		e.Notes = slices.Concat(r.notes, refused)
		for _, list := range r.lists {
			db.Shelf.PutPieces(list)
		}
		if db.Shelf.Put(e) {
			db.Shelf.Announce(db.Meta.Node.ID, "published "+e.Name)
		}
		return nil
	})
	// An editor who has the database open only puts this off until the next run.
	if errors.Is(err, errReplaced) || !added && errors.Is(err, store.ErrInUse) {
		return nil, nil
	}
	return learned, err
}
