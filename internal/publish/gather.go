package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// gathering is one reading of a publication's files into the store.
type gathering struct {
	dir *nodedir.Dir
	// before has what the last reading saw, of the files whose pieces are all still in the store.
	before map[sight]shelf.Seen

	files []wire.PublishedFile
	// listed has the path of each of files, in lower case.
	listed map[string]bool
	seen   map[sight]shelf.Seen
	// lists are the pieces of the files that were read this time.
	lists []pieces.List
	// vector marks the sets that hold features.
	vector map[string]bool
	notes  []string
}

// sight is a path on the disk, or a table of tiles in the file there.
type sight struct{ path, tiles string }

// unsendable is why one file stays behind. Any other error ends the reading, and the last good one stands.
type unsendable string

func (u unsendable) Error() string { return string(u) }

func (g *gathering) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(g.notes, text) {
		g.notes = append(g.notes, text)
	}
}

// passOver notes a file that cannot be sent, and returns any other error.
func (g *gathering) passOver(name string, err error) error {
	if why, ok := errors.AsType[unsendable](err); ok {
		g.note("%s is not sent, since %s", name, why)
		return nil
	}
	return err
}

// watch has the publication read again once what is at path changes.
func (g *gathering) watch(path string) {
	if _, ok := g.seen[sight{path: path}]; !ok {
		g.seen[sight{path: path}] = shelf.Seen{Path: path, Stamp: settledStamp(path)}
	}
}

func stampOf(ctx context.Context, at sight) string {
	if at.tiles == "" {
		return settledStamp(at.path)
	}
	text, _ := gpkg.TilesStamp(ctx, at.path, at.tiles) // reading the table says what is wrong
	return text
}

// takeSet adds a file with its side files, or a folder with all that it holds. Nothing outside home is read.
func (g *gathering) takeSet(ctx context.Context, home, from, name string) error {
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		return g.takeFolder(ctx, from, name, name)
	}
	if err := g.take(ctx, sight{path: from}, name, ""); err != nil {
		return err
	}
	return g.takeSides(ctx, home, from, name)
}

// inVirtualRaster matches the name of a file that a VRT is made of.
var inVirtualRaster = lazy.Regexp(`relativeToVRT="1"[^>]*>([^<]+)<`)

func (g *gathering) takeSides(ctx context.Context, home, from, name string) error {
	folder := filepath.Dir(from)
	g.watch(folder)
	entries, _ := os.ReadDir(folder) // a folder that cannot be listed shows no side files to QGIS either
	var sides []string
	wanted := sideNames(filepath.Base(from))
	for _, e := range entries {
		if slices.Contains(wanted, strings.ToLower(e.Name())) {
			sides = append(sides, e.Name())
		}
	}
	if strings.EqualFold(filepath.Ext(from), ".vrt") {
		text, _ := os.ReadFile(from) // it has just been read
		for _, m := range inVirtualRaster().FindAllSubmatch(text, wire.MaxPublished) {
			sides = append(sides, strings.ReplaceAll(html.UnescapeString(string(m[1])), `\`, "/"))
		}
	}
	for _, side := range sides {
		at, sideName := filepath.Join(folder, side), path.Join(path.Dir(name), side)
		err := error(unsendable("it is outside the folder"))
		if _, ok := inside(home, at); ok {
			err = g.take(ctx, sight{path: at}, sideName, name)
		}
		if err := g.passOver(sideName, err); err != nil {
			return err
		}
	}
	return nil
}

// takeFolder adds the files under a folder. Unless with is empty, they are all one set.
func (g *gathering) takeFolder(ctx context.Context, from, name, with string) error {
	root := realPath(from)
	return filepath.WalkDir(root, func(at string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(root, at) // the walk stays under root
		full := path.Join(name, filepath.ToSlash(relative))
		_, within := inside(root, at)
		switch {
		case at == root:
			g.watch(at)
		case debris().MatchString(e.Name()) && e.IsDir():
			return fs.SkipDir
		case debris().MatchString(e.Name()):
		case e.IsDir() && nodedir.IsNode(at):
			g.note("%s is not sent, since it is a node's folder", full)
			return fs.SkipDir
		case e.IsDir():
			g.watch(at)
		case !within:
			g.note("%s is not sent, since it is a link that leads out of the folder", full)
		default:
			return g.passOver(full, g.take(ctx, sight{path: at}, full, with))
		}
		return nil
	})
}

// joinSets marks the side files among those of a folder, so that a unit replaces each set in one step.
func (g *gathering) joinSets() {
	mains := map[string]string{}
	for _, f := range g.files {
		if _, listed := sideExtensions[strings.ToLower(path.Ext(f.Path))]; listed && !strings.EqualFold(path.Ext(f.Path), ".dbf") {
			for _, side := range sideNames(f.Path) {
				mains[side] = f.Path
			}
		}
	}
	for i, f := range g.files {
		g.files[i].With = mains[strings.ToLower(f.Path)]
	}
}

// take adds one file. It reads that only if it has changed since the last reading.
func (g *gathering) take(ctx context.Context, at sight, name, with string) error {
	if g.listed[strings.ToLower(name)] {
		g.share(name, with)
		return nil
	}
	if len(g.files) == wire.MaxPublished {
		return fmt.Errorf("it has more than the limit of %d files; pack tiles into one MBTiles file", wire.MaxPublished)
	}
	if err := filedir.CheckName(name); err != nil {
		return unsendable(err.Error())
	}
	seen := shelf.Seen{Path: at.path, Tiles: at.tiles, Stamp: stampOf(ctx, at)}
	g.seen[at] = seen
	if old, ok := g.before[at]; ok && old.Stamp != "" && old.Stamp == seen.Stamp {
		seen = old
	} else if err := g.read(ctx, &seen, name); err != nil {
		return err
	}
	g.seen[at] = seen
	g.add(wire.PublishedFile{Path: name, Sum: seen.File.Sum, Size: seen.File.Size, With: with}, seen.Vector)
	return nil
}

// share joins to the set with a file that was listed by itself, and its side files, since neither is whole without the other.
func (g *gathering) share(name, with string) {
	for i, f := range g.files {
		if with != "" && f.Set() == name && with != name {
			g.files[i].With = with
			g.vector[with] = g.vector[with] || g.vector[name]
		}
	}
}

func (g *gathering) add(f wire.PublishedFile, vector bool) {
	g.files = append(g.files, f)
	g.listed[strings.ToLower(f.Path)] = true
	g.vector[f.Set()] = g.vector[f.Set()] || vector
}

// read cuts a file into the store, and fills in seen.
func (g *gathering) read(ctx context.Context, seen *shelf.Seen, name string) (err error) {
	from := seen.Path
	if seen.Tiles == "" {
		if seen.Vector, err = g.examine(ctx, from); err != nil {
			return err
		}
	}
	if seen.Tiles != "" || gpkg.HasLog(from) {
		copied, remove, err := g.copyDatabase(ctx, from, seen.Tiles)
		if err != nil {
			return fmt.Errorf("%s cannot be read: %w", name, err)
		}
		defer remove()
		from = copied
	}
	before, _ := stamp(from)
	list, err := cutFile(ctx, from, name, Store(g.dir).Put)
	if err != nil {
		return err
	}
	if after, _ := stamp(from); after != before {
		return fmt.Errorf("%s changed while it was read", name)
	}
	g.lists = append(g.lists, list)
	seen.File = new(list.File(""))
	return nil
}

// examine refuses a file that must not be sent, and reports whether it may hold features.
func (g *gathering) examine(ctx context.Context, from string) (vector bool, err error) {
	info, err := os.Stat(from)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, unsendable("it is missing")
	case err != nil:
		return false, err
	case g.dir.Place().Overlap(from) != "":
		return false, unsendable("it is one of the node's own files")
	case !info.Mode().IsRegular():
		return false, unsendable("it is not a plain file")
	case info.Size() > pieces.MaxFile:
		return false, unsendable(fmt.Sprintf("it is over the limit of %.0f GB", pieces.MaxFile/1e9))
	}
	start, err := readStart(from)
	if err != nil {
		return false, err
	}
	if why := whySecret(filepath.Base(from), start); why != "" {
		return false, unsendable(why)
	}
	if strings.EqualFold(filepath.Ext(from), ".zip") {
		return examineArchive(from)
	}
	if !isSQLite(start) {
		isRasterIndex := bytes.Contains(start, []byte("<VRTDataset"))
		return info.Size() > 0 && !plainFile().MatchString(from) && !isRasterIndex, nil
	}
	survey, err := gpkg.Look(ctx, from)
	if err != nil {
		return false, fmt.Errorf("%s cannot be read: %w", from, err)
	}
	if survey.Node {
		return false, unsendable("it is a node's database")
	}
	return !survey.OnlyTiles, nil
}

func readStart(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(f, startSize))
	return start, errors.Join(err, f.Close())
}

// copyDatabase copies into the spool a SQLite file that is in use, or one table of its tiles.
func (g *gathering) copyDatabase(ctx context.Context, from, tiles string) (copied string, remove func(), err error) {
	file, remove, err := g.dir.Spool().File()
	if err != nil {
		return "", nil, err
	}
	copied = realPath(file.Name())
	if err = file.Close(); err == nil && tiles != "" {
		err = gpkg.ExtractTiles(ctx, from, tiles, copied)
	} else if err == nil {
		err = gpkg.Snapshot(ctx, from, copied)
	}
	if err != nil {
		remove()
	}
	return copied, remove, err
}

// cutFile reads a file's pieces, and passes each to keep, which may be nil.
func cutFile(ctx context.Context, from, name string, keep func(wire.Sum, []byte) error) (pieces.List, error) {
	f, err := os.Open(from)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	progress.From(ctx).Start("reading "+name, info.Size())
	return pieces.Cut(progress.Reader(progress.From(ctx), f), func(sum wire.Sum, data []byte) error {
		if ctx.Err() != nil || keep == nil {
			return ctx.Err()
		}
		return keep(sum, data)
	})
}
