package publish

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// lessons are what a project declares about the layers.
type lessons struct {
	relations   map[wire.LayerID][]store.ForeignKey
	attachments []attachment
}

// attachment is a column whose widget picks a file. folder is where the widget starts, and may be empty.
type attachment struct {
	layer          wire.LayerID
	column, folder string
}

func (a attachment) key() string { return layerKey(a.layer) + a.column }

// cameraFolder is where QField puts photos.
const cameraFolder = "DCIM"

// lessons reads them from a project whose sources are in transit. It leaves out the columns that were taught before, and
// has each attachment's widget save paths that can travel.
func (p *preparation) lessons(taught []string) (l lessons) {
	l.relations = map[wire.LayerID][]store.ForeignKey{}
	for _, r := range p.project.Relations() {
		child, hasChild := p.db.byKey(r.Child)
		parent, hasParent := p.db.byKey(r.Parent)
		if hasChild && hasParent {
			key := store.ForeignKey{Columns: r.Columns, Table: parent.at.Name, To: r.To, List: r.List}
			l.relations[child.ID] = append(l.relations[child.ID], key)
		}
	}
	for _, w := range p.project.Attachments() {
		t, ok := p.db.byKey(w.Source)
		if !ok || t.Column(w.Field) < 0 {
			continue
		}
		a := attachment{layer: t.ID, column: w.Field, folder: p.folderOf(w)}
		if w.FromFolder && a.folder != "." {
			p.note("the files of %s.%s do not travel, since its widget stores paths relative to its default folder; "+
				"choose Relative to Project Path", t.Name, w.Field)
			continue
		}
		if base := realPath(p.dir.Place().Base); base != p.home {
			p.note("the files of %s.%s arrive here under %s; to see them in the project, keep that there too", t.Name, w.Field, base)
		}
		w.StoreRelative()
		if isAbsolute(w.Folder) {
			w.StartIn(a.folder)
		}
		if !slices.Contains(taught, a.key()) && t.Columns[t.Column(w.Field)].Attachments == "" {
			l.attachments = append(l.attachments, a)
		}
	}
	return l
}

// folderOf returns a widget's folder as a path from the project's, or "" if it is none there.
func (p *preparation) folderOf(w qgs.Attachment) string {
	if w.Folder == "" {
		return ""
	}
	if !isAbsolute(w.Folder) {
		return path.Clean(w.Folder)
	}
	from, found := p.find(w.Folder)
	if name, ok := inside(p.home, from); found && ok {
		return name
	}
	return ""
}

// teach orders what the layers do not know yet, and says what that was. A relation only keeps numbers right until a
// person confirms it. The folders that the cells name are taken only if a person is watching, since units write those.
func (l lessons) teach(db *replica.DB, watched bool) (learned, refused []string, err error) {
	if len(l.relations)+len(l.attachments) == 0 {
		return nil, nil, nil
	}
	if _, err := orders.Seal(db); err != nil {
		return nil, nil, err
	}
	head := db.Meta.Head.Seq
	for _, ly := range slices.Clone(db.Layers.Synced()) {
		var errs []error
		if keys := l.relations[ly.ID]; keys != nil {
			errs = append(errs, orders.Learn(db, ly, keys))
		}
		for _, a := range l.attachments {
			if a.layer == ly.ID {
				errs = append(errs, orders.Submit(db, wire.Order{Layer: &wire.LayerOrder{ID: ly.ID, Attach: a.folders(db, ly, watched)}}))
			}
		}
		for _, err := range errs {
			if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
				refused = append(refused, fmt.Sprintf("satchel cannot follow what it declares about %s: %s", ly.Name, unfit.Reason))
			} else if err != nil {
				return nil, nil, err
			}
		}
	}
	for r := range db.Log.After(head) {
		learned = append(learned, r.Note)
	}
	_, err = orders.Reseal(db)
	return learned, refused, err
}

func (a attachment) folders(db *replica.DB, ly *ledger.Layer, fromCells bool) (folders []wire.Folder) {
	names := []string{a.folder, cameraFolder}
	if column := ly.Column(a.column); fromCells && column >= 0 {
		names = append(names, foldersIn(db, ly, column)...)
	}
	for _, name := range names {
		dir, err := filedir.CleanDir(name)
		known := slices.ContainsFunc(folders, func(f wire.Folder) bool { return strings.EqualFold(f.Dir, dir) })
		if err == nil && !known && db.Files.Place.Check(dir) == nil {
			folders = append(folders, wire.Folder{Column: a.column, Dir: dir})
		}
	}
	return folders
}

// foldersIn returns the first few folders that a column's paths start with.
func foldersIn(db *replica.DB, ly *ledger.Layer, column int) (names []string) {
	const sample, most = 2000, 8
	n := 0
	for _, r := range db.Base.All(ly) {
		if column < len(r.Row) && r.Row[column].Kind == wire.Text {
			dir, _, nested := strings.Cut(strings.TrimPrefix(strings.ReplaceAll(r.Row[column].Data, `\`, "/"), "./"), "/")
			if nested && !slices.Contains(names, dir) {
				names = append(names, dir)
			}
		}
		if n++; n == sample || len(names) == most {
			break
		}
	}
	return names
}
