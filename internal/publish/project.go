package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// preparation turns a project as its author saved it into one that can travel. That names layers in place of a database,
// has only relative paths, and has no secrets.
type preparation struct {
	*gathering
	project *qgs.Project
	// home is the folder that the project's paths start from.
	home string
	db   database
	// namesOurs says that some layer names the node's own database, so that any other is truly another.
	namesOurs bool
}

// prepare adds the project and its files to the gathering, the project first.
func (p *preparation) prepare(ctx context.Context, name string, origin shelf.Origin) (lessons, error) {
	p.files = []wire.PublishedFile{{}}
	p.listed[strings.ToLower(name)] = true
	for _, layer := range p.project.StripSecrets(origin.Secrets) {
		p.note("the online layer %q goes without its login or key; --online-secrets keeps that", layer)
	}
	if !origin.Code && p.project.StripCode() {
		p.note("its macros, actions and form code are left out, since they would run at the units; --allow-code keeps them")
	}
	if err := p.placeLayers(ctx); err != nil {
		return lessons{}, err
	}
	if err := p.takePictures(ctx); err != nil {
		return lessons{}, err
	}
	p.project.MakeRelative()
	taught := p.lessons(origin.Taught)
	content, err := p.project.Bytes(name)
	if err != nil {
		return lessons{}, err
	}
	list, err := pieces.Cut(bytes.NewReader(content), Store(p.dir).Put)
	p.lists = append(p.lists, list)
	p.files[0] = list.File(name)
	return taught, err
}

// placeLayers gives each layer the source that it travels with, or leaves it out.
func (p *preparation) placeLayers(ctx context.Context) error {
	layers := p.project.Layers()
	p.namesOurs = slices.ContainsFunc(layers, p.isOurs)
	for _, group := range p.project.LeaveOutEmbedded() {
		p.note("the group %q is not sent, since it is another project's", group)
	}
	sources := map[string]qgs.Source{}
	var gone []string
	for _, l := range layers {
		source, err := p.sourceFor(ctx, l)
		if err != nil {
			gone = append(gone, l.ID)
		} else if source.Text != l.Source.Text {
			sources[l.ID] = source
		}
		if err := p.leftOut(l, err); err != nil {
			return err
		}
	}
	for _, name := range p.project.LeaveOut(gone) {
		p.note("the layer %q is not sent, since it is made of one that is not", name)
	}
	p.project.Point(sources)
	return nil
}

// leftOut is [gathering.passOver] for a layer.
func (p *preparation) leftOut(l qgs.Layer, err error) error {
	if l.Source.Kind == qgs.File {
		return p.passOver(fmt.Sprintf("the layer %q (%s)", l.Name, l.Source.Path), err)
	}
	return p.passOver(fmt.Sprintf("the layer %q", l.Name), err)
}

const (
	errNoLayer = unsendable("its table is not synced; `satchel layer add` changes that")
	errForeign = unsendable("it is a query, or in another kind of database or another project")
)

func (p *preparation) sourceFor(ctx context.Context, l qgs.Layer) (qgs.Source, error) {
	switch s := l.Source; s.Kind {
	case qgs.File:
		return p.fileSource(ctx, l)
	case qgs.Postgres:
		return p.syncedSource(l)
	case qgs.Foreign, qgs.Synced:
		return s, errForeign
	default:
		return s, nil
	}
}

// isOurs reports whether a layer surely names the node's own database or, at an admin unit, central's.
func (p *preparation) isOurs(l qgs.Layer) bool {
	switch s := l.Source; {
	case s.Kind == qgs.Postgres && p.db.path == "":
		return s.Database == "" || s.Database == p.db.server.Database
	case s.Kind == qgs.Postgres:
		t, ok := p.db.byName(s)
		return ok && t.Origin.Schema != ""
	case s.Kind == qgs.File && p.db.path != "":
		from, found := p.find(s.Path)
		return realPath(from) == realPath(p.db.path) || !found && strings.EqualFold(path.Base(s.Path), filepath.Base(p.db.path))
	}
	return false
}

// syncedSource takes a table for the layer of its name. It does so for another database's only if the project has none of
// the node's own, as when it was made on a copy.
func (p *preparation) syncedSource(l qgs.Layer) (qgs.Source, error) {
	s := l.Source
	t, ok := p.db.byName(s)
	if s.Table == "" && !s.ByNumber {
		// QGIS names no table if the file had only one with geometry.
		spatial := slices.DeleteFunc(slices.Clone(p.db.tables), func(t table) bool { return t.Geometry() < 0 })
		if ok = len(spatial) == 1; ok {
			t = spatial[0]
		}
	}
	switch {
	case s.IsQuery:
		return s, errForeign
	case p.namesOurs && !p.isOurs(l):
		return s, unsendable("it is in another database")
	case !ok && s.Table == "":
		return s, unsendable("its source does not name its table; choose that again with Change Data Source")
	case !ok:
		return s, errNoLayer
	case !p.isOurs(l):
		p.note("the layers of %s are taken for the synced ones of the same names", cmp.Or(s.Path, s.Database, "its database"))
	}
	if !s.IsPortable() {
		p.note("the filter of the layer %q may show nothing at a unit with the other kind of database; write it in plain SQL", l.Name)
	}
	return qgs.SyncedSource(layerKey(t.ID), s.View), nil
}

func (p *preparation) fileSource(ctx context.Context, l qgs.Layer) (qgs.Source, error) {
	s := l.Source
	from, found := p.find(s.Path)
	var survey gpkg.Survey
	if strings.EqualFold(path.Ext(s.Path), ".gpkg") || p.isOurs(l) {
		_, isLayer := p.db.byName(s)
		if !found && isLayer && s.IsVector() && (p.isOurs(l) || !p.namesOurs) {
			return p.syncedSource(l)
		}
		survey, _ = gpkg.Look(ctx, from) // taking the file says what is wrong with it
	}
	switch {
	case survey.Node && s.IsVector():
		return p.syncedSource(l)
	case survey.Node:
		return p.extract(ctx, s, from, survey.Tiles)
	}
	name, err := p.takeFile(ctx, from)
	if err == nil && s.IsVector() {
		p.vector[name] = true
		p.note("%s goes as a file, so edits to it do not sync", name)
	}
	return s.At(name), err
}

var unsafeInName = lazy.Regexp(`[^\pL\pN_-]+`)

// extract sends a table of tiles as a file of its own, since the database that it is in must not go.
func (p *preparation) extract(ctx context.Context, s qgs.Source, from string, tables []string) (qgs.Source, error) {
	at := slices.IndexFunc(tables, func(t string) bool { return strings.EqualFold(t, s.Table) || s.Table == "" && len(tables) == 1 })
	if at < 0 {
		return s, unsendable("the database has no such table of tiles")
	}
	name := unsafeInName().ReplaceAllString(tables[at], "_") + "-tiles.gpkg"
	return s.At(name), p.take(ctx, sight{path: from, tiles: tables[at]}, name, "")
}

// takeFile adds a file that the project names, and returns its path from the project's folder.
func (p *preparation) takeFile(ctx context.Context, from string) (name string, err error) {
	p.watch(from)
	if _, err := os.Stat(from); err != nil {
		return "", unsendable("it is missing")
	}
	name, ok := inside(p.home, from)
	if !ok || name == "." {
		return "", unsendable("it is outside the project's folder, " + p.home)
	}
	return name, p.takeSet(ctx, p.home, from, name)
}

func (p *preparation) takePictures(ctx context.Context) (err error) {
	p.project.Pictures(func(text string) string {
		from, found := p.find(text)
		// A path with no start is one in QGIS's own library of symbols.
		if err != nil || !found && !isAbsolute(text) && !strings.HasPrefix(text, ".") {
			return text
		}
		name, failure := p.takeFile(ctx, from)
		if failure != nil {
			err = p.passOver(text, failure)
			return text
		}
		return "./" + name
	})
	return err
}

var absolutePath = lazy.Regexp(`^(/|[A-Za-z]:)`)

func isAbsolute(text string) bool { return absolutePath().MatchString(text) }

// find returns where the file is that the project names. A project from another machine has that machine's spelling,
// and may have its whole path. That is taken for the longest end of it which is in the project's folder.
func (p *preparation) find(text string) (from string, found bool) {
	if !isAbsolute(text) {
		return spelt(p.home, strings.Split(text, "/"))
	}
	if _, err := os.Stat(text); err == nil && filepath.IsAbs(text) {
		return filepath.FromSlash(text), true
	}
	names := strings.Split(path.Clean(text), "/")
	for i := 1; i < len(names); i++ {
		if from, found := spelt(p.home, names[i:]); found {
			return from, true
		}
	}
	return filepath.Join(p.home, path.Base(text)), false
}

// spelt follows names from a folder, whatever their case.
func spelt(folder string, names []string) (at string, found bool) {
	at, found = folder, true
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(at, name)); err != nil {
			entries, _ := os.ReadDir(at) // what cannot be listed is not found
			i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
			if found = found && i >= 0; found {
				name = entries[i].Name()
			}
		}
		at = filepath.Join(at, name)
	}
	return at, found
}
