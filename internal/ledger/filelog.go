package ledger

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/satchel-sync/satchel/internal/files/filedir"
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

// fileLog is the log while it is open. read is the state's key for how much of it the database has.
type fileLog struct {
	*os.File
	read string
	size int64
}

// openFileLog makes the log if there is none.
func (l *Ledger) openFileLog() {
	if l.fileLog != nil || l.FileLog == "" || l.err != nil {
		return
	}
	f, err := os.OpenFile(l.FileLog, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if l.Fail(err); err != nil {
		return
	}
	l.fileLog = &fileLog{File: f}
	name, err := bufio.NewReader(f).ReadString('\n')
	if errors.Is(err, io.EOF) {
		name = rand.Text() + "\n"
		_, err = f.WriteString(name)
	}
	l.Fail(err)
	l.fileLog.read = keyFileLog + name
}

// replayFiles gives the database the events that it has lost. It must come before any file is looked at.
func (l *Ledger) replayFiles() {
	l.openFileLog()
	if l.fileLog == nil {
		return
	}
	size, err := l.fileLog.Seek(0, io.SeekEnd)
	l.Fail(err)
	l.fileLog.size = size
	from := int64(l.tuple(l.state.get(l.fileLog.read), 1, 0).Nums[0])
	if from == size {
		return
	}
	for lines := bufio.NewScanner(io.NewSectionReader(l.fileLog, from, max(size-from, 0))); lines.Scan(); {
		var e fileEvent
		// The first line is no event, and nor is one that a kill has cut short.
		if l.Breathe(); json.Unmarshal(lines.Bytes(), &e) == nil {
			l.replayFile(e)
		}
	}
	l.markFilesRead()
}

func (l *Ledger) markFilesRead() {
	l.state.put(l.fileLog.read, Tuple{Nums: []uint64{uint64(l.fileLog.size)}}.encode())
}

func (l *Ledger) replayFile(e fileEvent) {
	if e.Awaited != nil {
		l.state.put(keyOwnName+string(e.Awaited), present)
	}
	if len(e.Content) != len(wire.Sum{}) {
		return
	}
	now := &diskFile{Path: filedir.Path{Dir: e.Dir, Name: e.Name}, Size: -1, Sum: wire.Sum(e.Content), Cited: true}
	old := decode[diskFile](l, l.state.get(diskKey(now.Path)))
	if old != nil && old.Sum == now.Sum {
		return
	}
	if old != nil {
		now.Former, now.Knew = old.formerAnd(now.Sum), cmp.Or(old.Knew, old.Sum)
	}
	l.noteFile(old, now)
	l.untend(now.Path.Key())
}

// logFile is not undone with the transaction, just like the writes to the disk that it tells of.
func (l *Ledger) logFile(e fileEvent) {
	if l.fileLog == nil || l.Glance {
		return
	}
	line, _ := json.Marshal(e) // it cannot fail
	n, err := fmt.Fprintf(l.fileLog, "\n%s", line)
	l.Fail(err)
	l.fileLog.size += int64(n)
	l.markFilesRead()
}

func (l *Ledger) logContent(p filedir.Path, sum wire.Sum) {
	l.logFile(fileEvent{Dir: p.Dir, Name: p.Name, Content: sum[:]})
}
