package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// write is a file that is to be put in place.
type write struct {
	file wire.PublishedFile
	// list has the pieces of what is written. content is that, if it is not to be joined from the stock.
	list    pieces.List
	content []byte
}

// move is a renaming on the disk.
type move struct{ from, to string }

var errInUse = errors.New("a program has it open; close QGIS, and sync again")

// replace puts a set of files in place, all or none. If a person has changed any of those that are there, it keeps them
// all under another name. A program that is reading an old file goes on with that, or on Windows stops the renaming.
func (dl *delivery) replace(ctx context.Context, writes []write) error {
	if err := dl.checkTargets(ctx, writes); err != nil {
		return err
	}
	var arrivals []move
	defer func() {
		for _, m := range arrivals {
			_ = os.Remove(m.from) // it is gone if it has been renamed
		}
	}()
	for i, w := range writes {
		at := dl.place.Path(w.file.Path)
		// The name is always the same, so killed runs leave few such files.
		arrivals = append(arrivals, move{from: filepath.Join(filepath.Dir(at), fmt.Sprintf(".satchel-%d.tmp", i)), to: at})
		if err := dl.stage(ctx, w, arrivals[i].from); err != nil {
			return err
		}
	}
	// This comes last, since a person may have saved a file meanwhile.
	departures, err := dl.planDepartures(ctx, writes)
	if err != nil {
		return err
	}
	var moves []move
	for _, d := range departures {
		moves = append(moves, d.move)
	}
	if err := renameAll(append(moves, arrivals...)); err != nil {
		return err
	}
	disk.SyncFolder(os.Open(filepath.Dir(arrivals[0].to)))
	var kept []string
	for _, d := range departures {
		if d.keep {
			kept = append(kept, filepath.Base(d.to))
		} else {
			_ = os.Remove(d.to) // one that stays does no harm
		}
	}
	if kept != nil {
		slog.WarnContext(ctx, fmt.Sprintf("a new %s has come; what was changed here is kept as %s",
			writes[0].file.Set(), strings.Join(kept, ", ")))
	}
	for _, w := range writes {
		at, p := dl.place.Path(w.file.Path), dl.placed[w.file.Path]
		dl.record(w.file, w.list.Sum())
		dl.lists[w.list.Sum()] = w.list
		dl.stock.SetFile(at, w.list)
		p.Found = new(w.list.File(w.file.Path))
		p.Stamp, _ = stamp(at)
	}
	return nil
}

// checkTargets refuses to replace a node's database, or a SQLite file that is in use. The log of that would damage the new one.
func (dl *delivery) checkTargets(ctx context.Context, writes []write) error {
	for _, w := range writes {
		at := dl.place.Path(w.file.Path)
		start, _ := readStart(at) // a file that is not there is in nobody's way
		if isSQLite(start) {
			if survey, _ := gpkg.Look(ctx, at); survey.Node {
				return errors.New("another node's database is in the way; give each node a folder of its own")
			}
			if gpkg.HasLog(at) {
				gpkg.Settle(ctx, at)
			}
		}
		if gpkg.HasLog(at) && start == nil {
			return fmt.Errorf("a log of an earlier %s lies beside it; close QGIS, delete that, and sync again", path.Base(w.file.Path))
		} else if gpkg.HasLog(at) {
			return errInUse
		}
	}
	return nil
}

// stage writes a file under a temporary name. It first saves those pieces of the old file that a patch may still build on.
func (dl *delivery) stage(ctx context.Context, w write, temp string) error {
	if err := dl.saveSpare(w); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(temp), 0o777); err != nil {
		return err
	}
	f, err := os.Create(temp)
	if err != nil {
		return err
	}
	if w.content != nil {
		_, err = f.Write(w.content)
		return errors.Join(err, disk.Close(f))
	}
	progress.From(ctx).Start("storing "+w.file.Path, w.file.Size)
	err = pieces.Join(f, w.list, func(sum wire.Sum) ([]byte, error) {
		data, err := dl.stock.Get(sum)
		progress.From(ctx).Add(int64(len(data)))
		return data, errors.Join(err, ctx.Err())
	})
	return errors.Join(err, disk.Close(f))
}

// saveSpare copies to the store the pieces that would go with the old file, and that another version still has.
func (dl *delivery) saveSpare(w write) error {
	p := dl.placed[w.file.Path]
	if p.Found == nil {
		return nil
	}
	staying := map[wire.Sum]bool{}
	for _, piece := range w.list {
		staying[piece.Sum] = true
	}
	for _, version := range append([]wire.PublishedFile{p.Published}, p.Spare...) {
		for _, piece := range dl.lists[version.Sum] {
			if version.Size <= pieces.MinSize || staying[piece.Sum] || dl.stock.Store.Has(piece.Sum) {
				continue
			}
			// Central sends whole what cannot be patched.
			if data, err := dl.stock.Get(piece.Sum); err == nil {
				if err := dl.stock.Put(piece.Sum, data); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// departure is the move of an old file out of the way. keep says that it stays under its new name.
type departure struct {
	move
	keep bool
}

// planDepartures returns those of a set's old files. Side files that the new set lacks go too, since an old index or
// overview would show the wrong features or pixels.
func (dl *delivery) planDepartures(ctx context.Context, writes []write) (departures []departure, err error) {
	var old []string
	var mark wire.Sum
	changed := false
	for _, w := range writes {
		dl.look(ctx, w.file.Path, true)
		p := dl.placed[w.file.Path]
		if p.Fault != "" {
			return nil, errors.New(p.Fault)
		}
		if p.Found == nil {
			continue
		}
		old = append(old, dl.place.Path(w.file.Path))
		if !changed {
			mark, changed = p.Found.Sum, p.Changed() && p.Found.Sum != w.list.Sum()
		}
	}
	if old == nil {
		return nil, nil
	}
	main := writes[0].file.Set()
	leftovers := dl.leftoverSides(ctx, main)
	// A single file is replaced in one step.
	if len(writes) == 1 && !changed {
		old = nil
	}
	old = append(old, slices.Sorted(maps.Keys(leftovers))...)
	var moves []move
	for n := 0; moves == nil && old != nil; n++ {
		moves = asides(old, strings.TrimSuffix(path.Base(main), path.Ext(main)), fmt.Sprintf("-%x", mark[:4])+strings.Repeat("_", n))
	}
	for _, m := range moves {
		departures = append(departures, departure{move: m, keep: changed || leftovers[m.from]})
	}
	return departures, nil
}

var (
	// derived matches the side files that QGIS and GDAL make by themselves.
	derived = lazy.Regexp(`\.(qix|sbn|sbx|aux\.xml|ovr|gfs)$`)
	// handMade matches what a person may have put in one of them, beside statistics.
	handMade = lazy.Regexp(`<(GeoTransform|GCPList|SRS|GDALRasterAttributeTable|NoDataValue)\b`)
)

// leftoverSides returns the side files of main that are not listed, and that satchel or QGIS has made. Each is true if
// it may hold a person's work. Any other file may belong to a person's own data of the same name.
func (dl *delivery) leftoverSides(ctx context.Context, main string) map[string]bool {
	found := map[string]bool{}
	if dl.projects[main] || main == dl.madeName {
		return found
	}
	stem := strings.TrimSuffix(main, path.Ext(main))
	for _, side := range sideNames(main) {
		if strings.HasPrefix(side, strings.ToLower(main)) {
			side = main + side[len(strings.ToLower(main)):]
		} else {
			side = stem + side[len(strings.ToLower(stem)):]
		}
		wasPublished := dl.placed[side] != nil && dl.placed[side].Written != nil
		if dl.isListed[strings.ToLower(side)] || !wasPublished && !derived().MatchString(side) {
			continue
		}
		start, err := readStart(dl.place.Path(side))
		if err != nil {
			continue
		}
		found[dl.place.Path(side)] = handMade().Match(start)
		if wasPublished {
			dl.look(ctx, side, true)
			found[dl.place.Path(side)] = dl.placed[side].Changed()
		}
	}
	return found
}

// asides adds a mark to the names of files, after their stem, so that they still are one set. It returns nil if a name is taken.
func asides(files []string, stem, mark string) (moves []move) {
	for _, from := range files {
		name := filepath.Base(from)
		at := len(name) - len(filepath.Ext(name))
		if len(name) >= len(stem) && strings.EqualFold(name[:len(stem)], stem) {
			at = len(stem)
		}
		to := filepath.Join(filepath.Dir(from), name[:at]+mark+name[at:])
		if _, err := os.Lstat(to); err == nil {
			return nil
		}
		moves = append(moves, move{from: from, to: to})
	}
	return moves
}

// renameAll makes the moves, or takes back those that it has made.
func renameAll(moves []move) error {
	for i, m := range moves {
		err := os.Rename(m.from, m.to)
		if err == nil {
			continue
		}
		for _, made := range slices.Backward(moves[:i]) {
			_ = os.Rename(made.to, made.from) // the first error is the one to report
		}
		if failure, ok := errors.AsType[*os.LinkError](err); ok && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; if QGIS has it open, close that, and sync again", failure.Err)
		}
		return err
	}
	return nil
}
