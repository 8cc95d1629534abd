package ledger

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// diskFile is what is known of a file in a folder of attachments. The disk is
// the truth: files are written outside the transaction, and by people.
type diskFile struct {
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
func (f *diskFile) formerAnd(next wire.Sum) []wire.Sum {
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

func diskKey(p filedir.Path) string { return keyOnDisk + filedir.Key(p.String()) }

func contentKey(f *diskFile) string {
	return keyContent + string(f.Sum[:]) + filedir.Key(f.Path.String())
}

// memo lends the shelf a corner of the scratch space.
type memo struct{ kv *kv }

func (m memo) Get(key string) string { return m.kv.get("m" + key) }
func (m memo) Put(key, value string) { m.kv.put("m"+key, value) }

func (l *Ledger) shelf() *filedir.Dirs {
	if l.files == nil {
		l.files = l.Place.Open(memo{&l.scratch})
	}
	return l.files
}

// noteFile replaces what is known of a path. Either may be nil.
func (l *Ledger) noteFile(old, now *diskFile) {
	if old != nil {
		l.Meta.FileCount--
		l.state.put(contentKey(old), "")
		l.state.put(diskKey(old.Path), "")
	}
	if now != nil {
		l.Meta.FileCount++
		l.state.put(contentKey(now), encode(l, &now.Path))
		l.state.put(diskKey(now.Path), encode(l, now))
		if old == nil || old.Sum != now.Sum {
			l.turnedUp = append(l.turnedUp, now.Sum)
		}
	}
}

// look returns the file that a cell with path p finds, or nil if there is none.
func (l *Ledger) look(p filedir.Path) (*diskFile, error) { return l.lookAt(l.shelf().Spell(p)) }

// FAT keeps times to two seconds, so a file as new as that can change unnoticed.
const clockGrain = 2 * time.Second

// lookAt takes a path as the disk spells it. It reads a file only if its size or time has changed.
func (l *Ledger) lookAt(p filedir.Path) (*diskFile, error) {
	old := decode[diskFile](l, l.state.get(diskKey(p)))
	info, err := l.shelf().Stat(p)
	if err == nil && old != nil && old.Size == info.Size() && (old.Modified == info.ModTime().UnixNano() || l.Glance) {
		return old, nil
	}
	var now *diskFile
	if err == nil {
		now = &diskFile{Path: p, Size: info.Size(), Modified: info.ModTime().UnixNano()}
		if time.Since(info.ModTime()).Abs() < clockGrain {
			now.Modified = 0
		}
		now.Sum, err = l.digest(p, info, l.Glance && old == nil)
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
	case old != nil && l.keptAside(old, false):
		// satchel replaced it, in a time that the database has lost to a kill or a restore.
	case old != nil && l.keptAside(now, true):
		// So is a file that satchel has moved away.
	case old != nil:
		if now.Was = old.Was; old.Was == (wire.Sum{}) {
			now.Was = old.Sum
		}
	}
	if old != nil && now != nil {
		now.Former, now.Knew = old.formerAnd(now.Sum), old.Knew
	}
	if old != nil && (now == nil || old.Sum != now.Sum) {
		l.untend(p.Key())
	}
	l.noteFile(old, now)
	return now, err
}

// keptAside reports whether f's content is under its alias too, with or without a
// record of that. If so, the change at f's path is no edit of a row.
func (l *Ledger) keptAside(f *diskFile, recorded bool) bool {
	alias := l.shelf().Spell(f.Path.Aside(f.Sum))
	if (l.state.get(diskKey(alias)) != "") != recorded {
		return false
	}
	kept, _ := l.lookAt(alias)
	return kept != nil && kept.Sum == f.Sum
}

// explore records every file in the folders, whether or not a row names it.
func (l *Ledger) explore() {
	done := map[string]bool{}
	for _, ly := range l.layers {
		for _, dir := range ly.folders() {
			if done[dir] {
				continue
			}
			done[dir] = true
			for p := range l.shelf().Walk(dir) {
				l.Breathe()
				_, _ = l.lookAt(p) // what cannot be read is not found
			}
			l.announce()
		}
	}
}

func (l *Ledger) digest(p filedir.Path, info fs.FileInfo, guess bool) (wire.Sum, error) {
	if guess {
		return sha256.Sum256(fmt.Append(nil, p, info.Size())), nil
	}
	f, err := l.shelf().Read(p)
	if err != nil {
		return wire.Sum{}, err
	}
	h := sha256.New()
	l.Progress.Start("reading "+p.String(), info.Size())
	_, err = io.Copy(h, progress.Reader(l.Progress, f))
	return wire.Sum(h.Sum(nil)), errors.Join(err, f.Close())
}

// fewFiles is how many are checked at every seal. More are checked only when [Env.Rescan] asks.
const fewFiles = 1000

// rescan finds the files that were changed or deleted, or have turned up.
func (l *Ledger) rescan() {
	if l.Rescanned || !l.Rescan && l.Meta.FileCount+l.Meta.Missing > fewFiles {
		return
	}
	l.Rescanned = true
	for pairs := range l.state.scan(keyOnDisk) {
		l.Breathe()
		for _, p := range pairs {
			l.state.remember(p.Key, p.Value)
			path := decode[diskFile](l, p.Value).Path
			if _, err := l.lookAt(path); err != nil {
				l.untend(path.Key())
			}
		}
		l.announce()
	}
	for name, value := range l.state.pairs(keyMissing) {
		l.Breathe()
		if m := decode[Missing](l, value); m.Path != (filedir.Path{}) {
			if _, err := l.shelf().Stat(l.shelf().Spell(m.Path)); m.Fault != "" || m.Absent != errors.Is(err, fs.ErrNotExist) {
				l.untend(name)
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
func (l *Ledger) Received(sums []wire.Sum) {
	l.turnedUp = append(l.turnedUp, sums...)
	l.announce()
}

// announce tells the names that want them of the contents that have turned up.
func (l *Ledger) announce() {
	for pairs := range l.state.scan(sumKeys(keyWanted, l.turnedUp)...) {
		for _, p := range pairs {
			l.untend(p.Key[len(p.Key)-filedir.KeySize:])
		}
	}
	l.turnedUp = nil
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
func (l *Ledger) Locate(sums []wire.Sum) map[wire.Sum]Source {
	found := map[wire.Sum]Source{}
	for pairs := range l.state.scan(sumKeys(keyContent, sums)...) {
		for _, p := range pairs {
			sum := wire.Sum([]byte(p.Key[1:]))
			if _, ok := found[sum]; ok {
				continue
			}
			if f, _ := l.lookAt(*decode[filedir.Path](l, p.Value)); f != nil && f.Sum == sum {
				found[sum] = Source{sum, f.Path, f.Size}
			}
		}
	}
	for _, sum := range sums {
		if _, ok := found[sum]; !ok {
			if info := l.Place.Inbox.Stat(sum); info != nil {
				found[sum] = Source{Sum: sum, Size: info.Size()}
			}
		}
	}
	return found
}

// Distrust has a source read again, since it did not hold what it was taken for.
func (l *Ledger) Distrust(s Source) {
	if s.Path == (filedir.Path{}) {
		l.Place.Inbox.Remove(s.Sum)
		l.Received([]wire.Sum{s.Sum})
	} else if old := decode[diskFile](l, l.state.get(diskKey(s.Path))); old != nil {
		now := *old
		now.Modified = 0
		l.noteFile(old, &now)
		l.untend(s.Path.Key())
	}
}

// Versions is [Ledger.Local] for versions of one row that people compare. Where
// they have different files under one path, each shows where its own is kept.
func (l *Ledger) Versions(ly *Layer, rows ...wire.Row) []wire.Row {
	out := l.Local(ly, rows...)
	for i, dir := range ly.folders() {
		for n, row := range rows {
			if row == nil || row[i].Kind != wire.File {
				continue
			}
			text, sum := row[i].File()
			p, err := filedir.Parse(dir, text)
			if err != nil || !slices.ContainsFunc(rows, func(r wire.Row) bool { return r != nil && r[i] != row[i] && Plain(r[i]).Data == text }) {
				continue
			}
			if f := decode[diskFile](l, l.state.get(diskKey(l.shelf().Spell(p)))); f == nil || f.Sum != sum {
				out[n][i] = wire.TextValue(filedir.Alias(text, sum))
			}
		}
	}
	return out
}
