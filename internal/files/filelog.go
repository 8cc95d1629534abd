package files

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Files stay as they are when a database is restored without them. So the node's folder
// has a log of what satchel has seen and done to them, and the database knows how far it has
// read that. The log's first line names it, and each further line is a fileEvent in JSON.

// fileEvent says that a row has named a content at a path, or that a row made here waits for its file.
type fileEvent struct {
	Dir     string `json:"dir,omitempty"`
	Name    string `json:"name,omitempty"`
	Content []byte `json:"content,omitempty"`
	// Awaited is the key of the file's name, followed by the row's layer and identity.
	Awaited []byte `json:"awaited,omitempty"`
}

// fileLog is the log while it is open.
type fileLog struct {
	*os.File
	// readKey is the state's key for how many bytes of the log the database has taken in.
	readKey string
	size    int64
}

// openFileLog opens the log, and makes it if there is none.
func (fl *Files) openFileLog() {
	if fl.log != nil || fl.LogPath == "" || fl.Err() != nil {
		return
	}
	f, err := os.OpenFile(fl.LogPath, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	fl.Fail(err)
	if err != nil {
		return
	}
	fl.log = &fileLog{File: f}
	name, err := bufio.NewReader(f).ReadString('\n')
	if errors.Is(err, io.EOF) {
		name = rand.Text() + "\n"
		_, err = f.WriteString(name)
	}
	fl.Fail(err)
	fl.log.readKey = state.KeyFileLog + name
}

// replayLog gives the database the events that it has lost. It must come before any file is looked at.
func (fl *Files) replayLog() {
	fl.openFileLog()
	if fl.log == nil {
		return
	}
	size, err := fl.log.Seek(0, io.SeekEnd)
	fl.Fail(err)
	fl.log.size = size
	from := fl.logOffset()
	if from == size {
		return
	}
	lines := bufio.NewScanner(io.NewSectionReader(fl.log, from, max(size-from, 0)))
	for lines.Scan() {
		fl.TrimCaches()
		var e fileEvent
		// The first line is no event, and nor is one that a kill has cut short.
		if json.Unmarshal(lines.Bytes(), &e) == nil {
			fl.replayEvent(e)
		}
	}
	fl.markLogRead()
}

// logOffset returns how many bytes of the log the database has taken in.
func (fl *Files) logOffset() int64 {
	return int64(fl.state.Tuple(fl.state.Get(fl.log.readKey), 1, 0).Nums[0])
}

// markLogRead records that the database has taken in the whole log.
func (fl *Files) markLogRead() {
	fl.state.Put(fl.log.readKey, state.Tuple{Nums: []uint64{uint64(fl.log.size)}}.Encode())
}

func (fl *Files) replayEvent(e fileEvent) {
	if e.Awaited != nil {
		fl.Citations.MarkOwn(string(e.Awaited))
	}
	if len(e.Content) != len(wire.Sum{}) {
		return
	}
	// No file has this size, so the next look at the path reads the file.
	now := &DiskFile{Path: filedir.Path{Dir: e.Dir, Name: e.Name}, Size: -1, Sum: wire.Sum(e.Content), Cited: true}
	old := fl.known(now.Path)
	if old != nil && old.Sum == now.Sum {
		return
	}
	if old != nil {
		now.Former = old.formerAfter(now.Sum)
		now.Knew = cmp.Or(old.Knew, old.Sum)
	}
	fl.noteFile(old, now)
	fl.Citations.Touch(now.Path.Key())
}

// logEvent appends an event to the log. That is not undone with the transaction, just like the writes to the disk
// that it tells of.
func (fl *Files) logEvent(e fileEvent) {
	if fl.log == nil || fl.Preview {
		return
	}
	line, _ := json.Marshal(e) // it cannot fail
	n, err := fmt.Fprintf(fl.log, "\n%s", line)
	fl.Fail(err)
	fl.log.size += int64(n)
	fl.markLogRead()
}

func (fl *Files) logContent(p filedir.Path, sum wire.Sum) {
	fl.logEvent(fileEvent{Dir: p.Dir, Name: p.Name, Content: sum[:]})
}
