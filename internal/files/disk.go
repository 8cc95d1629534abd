package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// DiskFile is what is known of a file in a folder of attachments. It may be out of date,
// so a file's size and [filedir.Dirs.Version], which is kept in Modified, are checked before it is used.
type DiskFile struct {
	Path     filedir.Path `msgpack:"Path"`
	Size     int64        `msgpack:"Size"`
	Modified int64        `msgpack:"Modified"`
	Sum      wire.Sum     `msgpack:"Sum"`
	// Was is the content before someone changed it, until a seal has dealt with that.
	Was wire.Sum `msgpack:"Was"`
	// Cited says that a row has named this content here.
	Cited bool `msgpack:"Cited"`
	// Former holds the last contents that rows have named here before.
	Former []wire.Sum `msgpack:"Former,omitempty"`
	// Knew is the content that the database knew before it caught up with the folder's log.
	Knew wire.Sum `msgpack:"Knew,omitempty"`
}

// formerAfter returns the Former of the record that replaces f when the file's content becomes next. f may be nil.
func (f *DiskFile) formerAfter(next wire.Sum) []wire.Sum {
	const kept = 16
	if f == nil {
		return nil
	}
	former := slices.Clone(f.Former)
	if f.Cited && f.Sum != next && !slices.Contains(former, f.Sum) {
		former = append(former, f.Sum)
	}
	return former[max(len(former)-kept, 0):]
}

// diskKey returns the state's key for the record of the file at p.
func diskKey(p filedir.Path) string { return state.KeyOnDisk + filedir.Key(p.String()) }

// contentKey returns the key of f's entry in the index of files by content.
func contentKey(f *DiskFile) string {
	return state.KeyContent + string(f.Sum[:]) + filedir.Key(f.Path.String())
}

// scratchCache keeps the cache of [filedir.Dirs] in the transaction's scratch space, under a prefix of its own.
type scratchCache struct{ kv *state.Scratch }

func (m scratchCache) Get(key string) string { return m.kv.Get("m" + key) }
func (m scratchCache) Put(key, value string) { m.kv.Put("m"+key, value) }

// dirs returns the folders of attachments, which it opens on first use.
func (fl *Files) dirs() *filedir.Dirs {
	if fl.openDirs == nil {
		fl.openDirs = fl.Place.Open(scratchCache{kv: fl.state.Scratch})
	}
	return fl.openDirs
}

// known returns the record of the file at p, or nil if there is none. It does not look at the disk.
func (fl *Files) known(p filedir.Path) *DiskFile {
	return state.Decode[DiskFile](fl.state, fl.state.Get(diskKey(p)))
}

// amendFile changes the record of the file at p, if there is one.
func (fl *Files) amendFile(p filedir.Path, change func(*DiskFile)) {
	if f := fl.known(p); f != nil {
		change(f)
		state.Save(fl.state, diskKey(p), f)
	}
}

// noteFile replaces the record old with now. Either may be nil.
func (fl *Files) noteFile(old, now *DiskFile) {
	if old != nil {
		fl.Meta.CountFiles(-1)
		fl.state.Put(contentKey(old), "")
		fl.state.Put(diskKey(old.Path), "")
	}
	if now != nil {
		fl.Meta.CountFiles(1)
		fl.state.Put(contentKey(now), state.Encode(fl.state, &now.Path))
		fl.state.Put(diskKey(now.Path), state.Encode(fl.state, now))
		if old == nil || old.Sum != now.Sum {
			fl.turnedUp = append(fl.turnedUp, now.Sum)
		}
	}
}

// look returns the file that a cell with path p finds, or nil if there is none.
func (fl *Files) look(p filedir.Path) (*DiskFile, error) { return fl.lookAt(fl.dirs().Spell(p)) }

// clockGrain is how exactly FAT keeps times. A file as new as that can change without a change in its time.
const clockGrain = 2 * time.Second

// lookAt brings the record of the file at p up to date, and returns it, or nil if there is no file. p must be spelt
// as on the disk. The file is read only if its size or version has changed.
func (fl *Files) lookAt(p filedir.Path) (*DiskFile, error) {
	old := fl.known(p)
	info, err := fl.dirs().Stat(p)
	if err == nil && old != nil && old.Size == info.Size() && (old.Modified == fl.dirs().Version(p, info) || fl.Preview) {
		return old, nil
	}
	var now *DiskFile
	if err == nil {
		now = &DiskFile{Path: p, Size: info.Size(), Modified: fl.dirs().Version(p, info)}
		if time.Since(info.ModTime()).Abs() < clockGrain {
			now.Modified = 0
		}
		now.Sum, err = fl.digest(p, info, fl.Preview && old == nil)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		now, err = nil, nil
	case err != nil:
		// What is known stays, so that a change is still seen once the file can be read.
		return nil, err
	case old == nil:
		// The file is new, so there is nothing to carry over.
	case old.Sum == now.Sum:
		now.Was = old.Was
		now.Cited = old.Cited
	case slices.Contains(old.Former, now.Sum):
		// An earlier version is back, as when an old copy of the folder is put over the new.
	case fl.keptAside(old, false):
		// satchel replaced it, in a time that the database has lost to a kill or a restore.
	case fl.keptAside(now, true):
		// A file that satchel has moved away is back.
	default:
		now.Was = old.Was
		if old.Was == (wire.Sum{}) {
			now.Was = old.Sum
		}
	}
	if old != nil && now != nil {
		now.Former = old.formerAfter(now.Sum)
		now.Knew = old.Knew
	}
	if old != nil && (now == nil || old.Sum != now.Sum) {
		fl.Citations.Touch(p.Key())
	}
	fl.noteFile(old, now)
	return now, err
}

// keptAside reports whether f's content is under its alias too. If so, the change at f's path is no edit of a row.
// It counts only an alias that has a record if recorded is true, and only one that has none if it is false.
func (fl *Files) keptAside(f *DiskFile, recorded bool) bool {
	alias := fl.dirs().Spell(f.Path.Aside(f.Sum))
	if (fl.state.Get(diskKey(alias)) != "") != recorded {
		return false
	}
	kept, _ := fl.lookAt(alias)
	return kept != nil && kept.Sum == f.Sum
}

// lookAtAll records every file in the folders, whether or not a row names it.
func (fl *Files) lookAtAll() {
	done := map[string]bool{}
	for _, ly := range fl.Layers.Synced() {
		for _, dir := range slices.Concat(slices.Collect(maps.Values(ly.Folders()))...) {
			if done[dir] {
				continue
			}
			done[dir] = true
			for p := range fl.dirs().Walk(dir) {
				fl.TrimCaches()
				_, _ = fl.lookAt(p) // what cannot be read is not found
			}
			fl.touchWaitingNames()
		}
	}
}

// digest returns the SHA-256 of a file. If guess is true, as in a preview, it does not read the file, and makes up a
// sum from its path and size.
func (fl *Files) digest(p filedir.Path, info fs.FileInfo, guess bool) (wire.Sum, error) {
	if guess {
		return sha256.Sum256(fmt.Append(nil, p, info.Size())), nil
	}
	f, err := fl.dirs().Read(p)
	if err != nil {
		return wire.Sum{}, err
	}
	h := sha256.New()
	fl.Progress.Start("reading "+p.String(), info.Size())
	_, err = io.Copy(h, progress.Reader(fl.Progress, f))
	return wire.Sum(h.Sum(nil)), errors.Join(err, f.Close())
}

// fewFiles is how many are checked at every seal. More are checked only when [Config.RescanAll] asks.
const fewFiles = 1000

// rescan finds the files that were changed or deleted, or have turned up.
func (fl *Files) rescan() {
	if fl.rescanned || !fl.RescanAll && fl.Meta.FileCount+fl.Meta.Missing > fewFiles {
		return
	}
	fl.rescanned = true
	for pairs := range fl.state.Scan(state.KeyOnDisk) {
		fl.TrimCaches()
		for _, p := range pairs {
			path := state.Decode[DiskFile](fl.state, p.Value).Path
			if _, err := fl.lookAt(path); err != nil {
				fl.Citations.Touch(path.Key())
			}
		}
		fl.touchWaitingNames()
	}
	for name, value := range fl.state.Pairs(state.KeyMissing) {
		fl.TrimCaches()
		m := state.Decode[Missing](fl.state, value)
		if m.Path == (filedir.Path{}) {
			continue
		}
		_, err := fl.dirs().Stat(fl.dirs().Spell(m.Path))
		absent := errors.Is(err, fs.ErrNotExist)
		if m.Fault != "" || m.Absent != absent {
			fl.Citations.Touch(name)
		}
	}
}
