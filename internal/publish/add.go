package publish

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Request is what a person wants published.
type Request struct {
	// Source is a path. For a project it may be the name or QGIS's address of one in the database.
	Source  string
	Project bool
	// Units names those that get it, or is "all". With none, something that is published already keeps its units.
	Units []string
	// Code and Secrets are as in [shelf.Origin].
	Code, Secrets bool
}

// Add publishes a project, a file or a folder. It returns the entry's name, and what the layers have learned from it.
func Add(ctx context.Context, d *nodedir.Dir, req Request) (name string, learned []string, err error) {
	err = exclusively(ctx, d, func() error {
		var r *reading
		err := d.Do(ctx, store.Read, func(db *replica.DB) error {
			e, err := newEntry(d, db, req)
			if err == nil {
				r, err = startReading(ctx, d, db, e)
			}
			return err
		})
		if err != nil {
			return err
		}
		name = r.entry.Name
		if err := r.read(ctx); err != nil {
			return fmt.Errorf("%s is not published, since %w", r.entry.Origin.Path, err)
		}
		if len(r.files) == 0 && r.notes != nil {
			return errors.New(strings.Join(r.notes, "\n"))
		}
		// The person has seen which files there are. Only a project can hide features among them.
		for _, set := range sets(r.files) {
			if !req.Project {
				confirm(r.entry, set)
			} else if !r.vector[set] && !slices.Contains(r.entry.Confirmed, set) {
				confirm(r.entry, set)
				r.entry.Plain = append(r.entry.Plain, set)
			}
		}
		learned, err = r.save(ctx, true)
		return err
	})
	return name, learned, err
}

// newEntry returns the entry for a request, with what can be kept of an earlier one from the same place.
func newEntry(d *nodedir.Dir, db *replica.DB, req Request) (*shelf.Entry, error) {
	if !db.MayGiveOrders() {
		return nil, orders.ErrNotAdmin
	}
	if central := db.Peers.Get(wire.CentralID); !db.IsCentral() && !central.ReadsFormat2() {
		return nil, errors.New("central's satchel is too old to pass projects and files on; upgrade it, sync, and run this again")
	}
	name, origin, err := locateOrigin(d, db, req)
	if err != nil {
		return nil, err
	}
	if err := filedir.CheckName(name); err != nil {
		return nil, fmt.Errorf("%s cannot be published, since %w; rename it", name, err)
	}
	e := &shelf.Entry{Author: db.Meta.Node.ID}
	if old := db.Shelf.Entry(name); old != nil {
		e.Units = old.Units
		if old.Origin.Path == origin.Path {
			e.Files, e.Confirmed, e.Plain = old.Files, old.Confirmed, old.Plain
			origin.Seen, origin.Taught = old.Origin.Seen, old.Origin.Taught
		}
	}
	e.Name, e.Project, e.Origin = name, req.Project, origin
	e.Origin.Code, e.Origin.Secrets = req.Code, req.Secrets
	e.Added = binary.BigEndian.Uint64(db.RandomBytes(8))
	// This has it read, whether or not it has changed.
	e.Fault = "it is yet to be read"
	if req.Units != nil {
		e.Units, err = findUnits(db, req.Units)
	}
	return e, err
}

func findUnits(db *replica.DB, names []string) (ids []wire.NodeID, err error) {
	if len(names) == 0 {
		return nil, errors.New("name the units that get it, or all")
	}
	if len(names) == 1 && strings.EqualFold(names[0], "all") {
		return nil, nil
	}
	for _, name := range names {
		u, err := orders.FindUnit(db, strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		ids = append(ids, u.ID)
	}
	return ids, nil
}

// locateOrigin returns the name that a request has at the units, and where it is read from.
func locateOrigin(d *nodedir.Dir, db *replica.DB, req Request) (name string, origin shelf.Origin, err error) {
	_, err = os.Stat(req.Source)
	if req.Project && (err != nil || !qgs.IsProject(req.Source)) {
		return locateStored(d, db, req.Source)
	}
	if err != nil {
		return "", origin, fmt.Errorf("%s does not exist; check the path", req.Source)
	}
	from, err := filepath.Abs(req.Source)
	// A link keeps its own name.
	folder, within := inside(d.Place().Base, filepath.Dir(from))
	name, origin.Path = filepath.Base(from), filepath.ToSlash(from)
	if within {
		origin.Path = path.Join(folder, name)
	}
	if req.Project {
		return name, origin, err
	}
	// A file keeps its path from a project that may use it, or else from the node's files.
	homes := []string{d.Place().Base}
	for _, e := range db.Shelf.Entries() {
		if e.Project && isOwn(e) && !e.Origin.Stored {
			homes = slices.Insert(homes, 0, filepath.Dir(originPath(d, e.Origin)))
		}
	}
	for _, home := range homes {
		if folder, within := inside(home, filepath.Dir(from)); within {
			return path.Join(folder, name), origin, err
		}
	}
	return name, origin, err
}

func originPath(d *nodedir.Dir, origin shelf.Origin) string {
	from := filepath.FromSlash(origin.Path)
	if !filepath.IsAbs(from) {
		from = filepath.Join(realPath(d.Place().Base), from)
	}
	return from
}

// locateStored finds a project in the database by its name, by QGIS's address for it, or by the GeoPackage's path if
// that holds only one.
func locateStored(d *nodedir.Dir, db *replica.DB, source string) (name string, origin shelf.Origin, err error) {
	all, err := db.Tables.Catalog().Projects()
	if err != nil {
		return "", origin, err
	}
	if _, query, isAddress := strings.Cut(source, "?"); isAddress {
		given, _ := url.ParseQuery(query) // what can be read is enough
		source = storedName(store.Project{Schema: given.Get("schema"), Name: given.Get("project") + given.Get("projectName")})
	}
	var names []string
	for _, p := range all {
		names = append(names, storedName(p))
	}
	matches := slices.DeleteFunc(all, func(p store.Project) bool {
		isDatabase := realPath(source) == realPath(nodedir.Address(d))
		return !isDatabase && !strings.EqualFold(p.Name, source) && !strings.EqualFold(storedName(p), source)
	})
	switch {
	case len(matches) == 1:
		name = notInName.Replace(matches[0].Name) + ".qgz"
		return name, shelf.Origin{Path: storedName(matches[0]), Stored: true}, nil
	case names == nil || qgs.IsProject(source):
		return "", origin, fmt.Errorf("%s is no .qgs or .qgz file here, and no project in the database; check the path", source)
	}
	return "", origin, fmt.Errorf("name a .qgs or .qgz file, or one of the projects in the database: %s", strings.Join(names, ", "))
}

var notInName = strings.NewReplacer("/", "_", `\`, "_", ":", "_", "*", "_", "?", "_", `"`, "_", "<", "_", ">", "_", "|", "_")

// Find returns the entry that a person named, by its name or by the path that it was added with.
func Find(db *replica.DB, name string, project bool) (*shelf.Entry, error) {
	if !db.MayGiveOrders() {
		return nil, orders.ErrNotAdmin
	}
	entries := slices.DeleteFunc(db.Shelf.Entries(), func(e *shelf.Entry) bool { return e.Project != project })
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	var names []string
	for _, e := range entries {
		if project && strings.EqualFold(strings.TrimSuffix(e.Name, path.Ext(e.Name)), name) || e.Origin.Path == name {
			return e, nil
		}
		names = append(names, e.Name)
	}
	for spelling.FindName(name, names) < 0 && strings.Contains(name, "/") {
		_, name, _ = strings.Cut(name, "/")
	}
	kind := map[bool]string{true: "project", false: "file"}[project]
	at, err := spelling.PickName("published "+kind, name, names, "`satchel "+kind+" list` shows who publishes what")
	if err != nil {
		return nil, err
	}
	return entries[at], nil
}

// Amend changes an entry that a person has named, within a transaction. It returns the entry's name.
func Amend(ctx context.Context, d *nodedir.Dir, name string, project bool, fn func(*replica.DB, *shelf.Entry) error) (string, error) {
	err := exclusively(ctx, d, func() error {
		return d.Do(ctx, store.Seal, func(db *replica.DB) error {
			e, err := Find(db, name, project)
			if err != nil {
				return err
			}
			name = e.Name
			return fn(db, e)
		})
	})
	return name, err
}

// Remove ends a publication. The units keep their copies.
func Remove(db *replica.DB, e *shelf.Entry) error {
	db.Shelf.Remove(e.Name)
	db.Shelf.Announce(db.Meta.Node.ID, "stopped publishing "+e.Name)
	return nil
}

// Unconfirmed names the sets of an entry's files that do not go to units with a restricted part.
func Unconfirmed(e *shelf.Entry) []string {
	return sets(slices.DeleteFunc(slices.Clone(e.Files), e.IsConfirmed))
}

// Confirm clears some sets of an entry's files for units with a restricted part, or with none all. It returns their names.
func Confirm(db *replica.DB, e *shelf.Entry, files []string) (confirmed []string, err error) {
	if files == nil {
		confirmed = Unconfirmed(e)
	}
	names := sets(e.Files)
	for _, file := range files {
		at, err := spelling.PickName("file", path.Clean(strings.ReplaceAll(file, `\`, "/")), names, "`satchel project list` shows them")
		if err != nil {
			return nil, err
		}
		confirmed = append(confirmed, names[at])
	}
	for _, set := range confirmed {
		confirm(e, set)
	}
	if db.Shelf.Put(e) {
		db.Shelf.Announce(db.Meta.Node.ID, fmt.Sprintf("confirmed %s of %s", strings.Join(confirmed, ", "), e.Name))
	}
	return confirmed, nil
}

func confirm(e *shelf.Entry, set string) {
	e.Plain = slices.DeleteFunc(e.Plain, func(plain string) bool { return plain == set })
	if at, found := slices.BinarySearch(e.Confirmed, set); !found {
		e.Confirmed = slices.Insert(e.Confirmed, at, set)
	}
}

// Remarks returns what a person should know of an entry.
func Remarks(e *shelf.Entry) []string {
	const shown = 10
	waiting := Unconfirmed(e)
	if len(waiting) == 0 {
		return e.Notes
	}
	list := strings.Join(waiting[:min(len(waiting), shown)], ", ")
	if len(waiting) > shown {
		list += fmt.Sprintf(" and %d more", len(waiting)-shown)
	}
	command := "file"
	if e.Project {
		command = "project"
	}
	return append(slices.Clone(e.Notes), fmt.Sprintf("units with an area or a choice of layers get %s only after `satchel %s confirm %s`",
		list, command, e.Name))
}
