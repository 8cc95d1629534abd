package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/disk"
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
	departures, keep, err := dl.planDepartures(ctx, writes)
	if err != nil {
		return err
	}
	if err := renameAll(slices.Concat(departures, arrivals)); err != nil {
		return err
	}
	disk.SyncFolder(os.Open(filepath.Dir(arrivals[0].to)))
	for _, m := range departures {
		if !keep {
			_ = os.Remove(m.to) // one that stays does no harm
		}
	}
	if keep {
		slog.WarnContext(ctx, fmt.Sprintf("a new %s has come; the one that was changed here is kept as %s",
			writes[0].file.Set(), filepath.Base(departures[0].to)))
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

// planDepartures returns how to move the old files out of the way, and whether they are to be kept there. Side files that
// the new set lacks go too, since an old index or overview would show the wrong features or pixels.
func (dl *delivery) planDepartures(ctx context.Context, writes []write) (moves []move, keep bool, err error) {
	var old []string
	var mark wire.Sum
	for _, w := range writes {
		dl.look(ctx, w.file.Path, true)
		p := dl.placed[w.file.Path]
		if p.Fault != "" {
			return nil, false, errors.New(p.Fault)
		}
		if p.Found != nil {
			old = append(old, dl.place.Path(w.file.Path))
		}
		if p.Changed() && p.Found.Sum != w.list.Sum() {
			keep, mark = true, p.Found.Sum
		}
	}
	main := dl.place.Path(writes[0].file.Set())
	if old != nil {
		leftovers, personal := dl.leftoverSides(ctx, writes[0].file.Set())
		old, keep = append(old, leftovers...), keep || personal
	}
	// A single file is replaced in one step.
	if len(writes) == 1 && len(old) == 1 && !keep {
		return nil, false, nil
	}
	stem := strings.TrimSuffix(filepath.Base(main), filepath.Ext(main))
	for n := 0; moves == nil && old != nil; n++ {
		moves = asides(old, stem, fmt.Sprintf("-%x", mark[:4])+strings.Repeat("_", n))
	}
	return moves, keep, nil
}

// derived are the endings of the side files that QGIS and GDAL make by themselves, and can make again.
var derived = []string{".qix", ".sbn", ".sbx", ".aux.xml", ".ovr", ".gfs"}

// leftoverSides returns the side files of main that are on the disk and not listed. personal says that one may be a person's work.
func (dl *delivery) leftoverSides(ctx context.Context, main string) (found []string, personal bool) {
	if dl.projects[main] || main == dl.madeName {
		return nil, false
	}
	entries, _ := os.ReadDir(filepath.Dir(dl.place.Path(main))) // the new files have just been written there
	for _, e := range entries {
		side, lower := path.Join(path.Dir(main), e.Name()), strings.ToLower(e.Name())
		isListed := func(f wire.PublishedFile) bool { return strings.EqualFold(f.Path, side) }
		if !slices.Contains(sideNames(path.Base(main)), lower) || slices.ContainsFunc(dl.listed, isListed) {
			continue
		}
		found = append(found, dl.place.Path(side))
		if !slices.ContainsFunc(derived, func(ending string) bool { return strings.HasSuffix(lower, ending) }) {
			dl.look(ctx, side, true)
			personal = personal || dl.placed[side].Changed()
		}
	}
	return found, personal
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
