package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// DiskFile is what is known of a file in a folder of attachments. The disk is
// the truth: files are written outside the transaction, and by people.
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

// formerAnd returns Former for the time when the content next has taken f's place.
func (f *DiskFile) formerAnd(next wire.Sum) []wire.Sum {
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

func diskKey(p filedir.Path) string { return state.KeyOnDisk + filedir.Key(p.String()) }

func contentKey(f *DiskFile) string {
	return state.KeyContent + string(f.Sum[:]) + filedir.Key(f.Path.String())
}

// memo lends the shelf a corner of the scratch space.
type memo struct{ kv *state.Map }

func (m memo) Get(key string) string { return m.kv.Get("m" + key) }
func (m memo) Put(key, value string) { m.kv.Put("m"+key, value) }

func (fl *Files) dirs() *filedir.Dirs {
	if fl.openDirs == nil {
		fl.openDirs = fl.Place.Open(memo{fl.state.Scratch})
	}
	return fl.openDirs
}

// noteFile replaces what is known of a path. Either may be nil.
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

// FAT keeps times to two seconds, so a file as new as that can change unnoticed.
const clockGrain = 2 * time.Second

// lookAt takes a path as the disk spells it. It reads a file only if its size or time has changed.
func (fl *Files) lookAt(p filedir.Path) (*DiskFile, error) {
	old := state.Decode[DiskFile](fl.state, fl.state.Get(diskKey(p)))
	info, err := fl.dirs().Stat(p)
	if err == nil && old != nil && old.Size == info.Size() && (old.Modified == info.ModTime().UnixNano() || fl.Preview) {
		return old, nil
	}
	var now *DiskFile
	if err == nil {
		now = &DiskFile{Path: p, Size: info.Size(), Modified: info.ModTime().UnixNano()}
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
	case old != nil && old.Sum == now.Sum:
		now.Was, now.Cited = old.Was, old.Cited
	case old != nil && slices.Contains(old.Former, now.Sum):
		// An earlier version is back, as when an old copy of the folder is put over the new.
	case old != nil && fl.keptAside(old, false):
		// satchel replaced it, in a time that the database has lost to a kill or a restore.
	case old != nil && fl.keptAside(now, true):
		// So is a file that satchel has moved away.
	case old != nil:
		now.Was = old.Was
		if old.Was == (wire.Sum{}) {
			now.Was = old.Sum
		}
	}
	if old != nil && now != nil {
		now.Former, now.Knew = old.formerAnd(now.Sum), old.Knew
	}
	if old != nil && (now == nil || old.Sum != now.Sum) {
		fl.Citations.Touch(p.Key())
	}
	fl.noteFile(old, now)
	return now, err
}

// keptAside reports whether f's content is under its alias too, with or without a
// record of that. If so, the change at f's path is no edit of a row.
func (fl *Files) keptAside(f *DiskFile, recorded bool) bool {
	alias := fl.dirs().Spell(f.Path.Aside(f.Sum))
	if (fl.state.Get(diskKey(alias)) != "") != recorded {
		return false
	}
	kept, _ := fl.lookAt(alias)
	return kept != nil && kept.Sum == f.Sum
}

// explore records every file in the folders, whether or not a row names it.
func (fl *Files) explore() {
	done := map[string]bool{}
	for _, ly := range fl.Layers.Synced() {
		for _, dir := range ly.Folders() {
			if done[dir] {
				continue
			}
			done[dir] = true
			for p := range fl.dirs().Walk(dir) {
				fl.TrimCaches()
				_, _ = fl.lookAt(p) // what cannot be read is not found
			}
			fl.announce()
		}
	}
}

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

// fewFiles is how many are checked at every seal. More are checked only when [Env.Rescan] asks.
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
			fl.state.Remember(p.Key, p.Value)
			path := state.Decode[DiskFile](fl.state, p.Value).Path
			if _, err := fl.lookAt(path); err != nil {
				fl.Citations.Touch(path.Key())
			}
		}
		fl.announce()
	}
	for name, value := range fl.state.Pairs(state.KeyMissing) {
		fl.TrimCaches()
		if m := state.Decode[Missing](fl.state, value); m.Path != (filedir.Path{}) {
			if _, err := fl.dirs().Stat(fl.dirs().Spell(m.Path)); m.Fault != "" || m.Absent != errors.Is(err, fs.ErrNotExist) {
				fl.Citations.Touch(name)
			}
		}
	}
}

func sumKeys(prefix string, sums []wire.Sum) []string {
	keys := make([]string, len(sums))
	for i, sum := range sums {
		keys[i] = prefix + string(sum[:])
	}
	return keys
}

// Received says that files have come into the inbox.
func (fl *Files) Received(sums []wire.Sum) {
	fl.turnedUp = append(fl.turnedUp, sums...)
	fl.announce()
}

// announce tells the names that want them of the contents that have turned up.
func (fl *Files) announce() {
	for pairs := range fl.state.Scan(sumKeys(state.KeyWanted, fl.turnedUp)...) {
		for _, p := range pairs {
			fl.Citations.Touch(p.Key[len(p.Key)-filedir.KeySize:])
		}
	}
	fl.turnedUp = nil
}

// Source is where a content can be read: in the inbox, if Path is zero.
type Source struct {
	Sum  wire.Sum
	Path filedir.Path
	Size int64
}

// Read opens it. The reader must check the content, which can change at any time.
func (s Source) Read(from *filedir.Dirs) (io.ReadCloser, error) {
	if s.Path == (filedir.Path{}) {
		return from.Inbox.Read(s.Sum)
	}
	return from.Read(s.Path)
}

// Locate finds those of the contents that this node has.
func (fl *Files) Locate(sums []wire.Sum) map[wire.Sum]Source {
	found := map[wire.Sum]Source{}
	for pairs := range fl.state.Scan(sumKeys(state.KeyContent, sums)...) {
		for _, p := range pairs {
			sum := wire.Sum([]byte(p.Key[1:]))
			if _, ok := found[sum]; ok {
				continue
			}
			if f, _ := fl.lookAt(*state.Decode[filedir.Path](fl.state, p.Value)); f != nil && f.Sum == sum {
				found[sum] = Source{Sum: sum, Path: f.Path, Size: f.Size}
			}
		}
	}
	for _, sum := range sums {
		if _, ok := found[sum]; !ok {
			if info := fl.Place.Inbox.Stat(sum); info != nil {
				found[sum] = Source{Sum: sum, Size: info.Size()}
			}
		}
	}
	return found
}

// Distrust has a source read again, since it did not hold what it was taken for.
func (fl *Files) Distrust(s Source) {
	if s.Path == (filedir.Path{}) {
		fl.Place.Inbox.Remove(s.Sum)
		fl.Received([]wire.Sum{s.Sum})
	} else if old := state.Decode[DiskFile](fl.state, fl.state.Get(diskKey(s.Path))); old != nil {
		now := *old
		now.Modified = 0
		fl.noteFile(old, &now)
		fl.Citations.Touch(s.Path.Key())
	}
}

// Versions is [Ledger.Local] for versions of one row that people compare. Where
// they have different files under one path, each shows where its own is kept.
func (fl *Files) Versions(ly *ledger.Layer, rows ...wire.Row) []wire.Row {
	out := fl.Numbers.Local(ly, rows...)
	for i, dir := range ly.Folders() {
		for n, row := range rows {
			if row == nil || row[i].Kind != wire.File {
				continue
			}
			text, sum := row[i].File()
			p, err := filedir.Parse(dir, text)
			if err != nil || !slices.ContainsFunc(rows, func(r wire.Row) bool { return r != nil && r[i] != row[i] && ledger.Plain(r[i]).Data == text }) {
				continue
			}
			if f := state.Decode[DiskFile](fl.state, fl.state.Get(diskKey(fl.dirs().Spell(p)))); f == nil || f.Sum != sum {
				out[n][i] = wire.TextValue(filedir.Alias(text, sum))
			}
		}
	}
	return out
}
