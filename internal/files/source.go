package files

import (
	"io"
	"time"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Source is where a content can be read: in the inbox, if Path is zero.
type Source struct {
	Sum  wire.Sum
	Path filedir.Path
	Size int64
}

// Read opens the content. The caller must check it against Sum, since a file can change at any time.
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
			path := state.Decode[filedir.Path](fl.state, p.Value)
			f, _ := fl.lookAt(*path)
			if f != nil && f.Sum == sum {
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

// Distrust deals with a source that did not hold its content. A file in the inbox is deleted, and any other will be
// read again.
func (fl *Files) Distrust(s Source) {
	if s.Path == (filedir.Path{}) {
		fl.Place.Inbox.Remove(s.Sum)
		fl.Received([]wire.Sum{s.Sum})
		return
	}
	if old := fl.known(s.Path); old != nil {
		now := *old
		now.Modified = 0
		fl.noteFile(old, &now)
		fl.Citations.Touch(s.Path.Key())
	}
}

// Received says that files have come into the inbox.
func (fl *Files) Received(sums []wire.Sum) {
	fl.turnedUp = append(fl.turnedUp, sums...)
	fl.touchWaitingNames()
}

// touchWaitingNames touches the names that are waiting for any of the contents that have turned up.
func (fl *Files) touchWaitingNames() {
	for pairs := range fl.state.Scan(sumKeys(state.KeyWanted, fl.turnedUp)...) {
		for _, p := range pairs {
			fl.Citations.Touch(p.Key[len(p.Key)-filedir.KeySize:])
		}
	}
	fl.turnedUp = nil
}

// sumKeys returns prefix followed by each of the sums.
func sumKeys(prefix string, sums []wire.Sum) []string {
	keys := make([]string, len(sums))
	for i, sum := range sums {
		keys[i] = prefix + string(sum[:])
	}
	return keys
}

// PruneInbox deletes the files that came into the inbox before cutoff, and that no row has asked for. If one does
// later, they are sent again.
func (fl *Files) PruneInbox(cutoff time.Time) {
	for sum := range fl.Place.Inbox.Sums() {
		wanted := false
		for range fl.state.Scan(state.KeyWanted + string(sum[:])) {
			wanted = true
		}
		if info := fl.Place.Inbox.Stat(sum); !wanted && info != nil && info.ModTime().Before(cutoff) {
			fl.Place.Inbox.Remove(sum)
		}
	}
}
