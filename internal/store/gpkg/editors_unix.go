//go:build !windows

package gpkg

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/version"
)

// holder is a process that has the file open.
type holder struct {
	id     int
	name   string
	writes bool
	// guessed says that it may only have some other file open.
	guessed bool
}

func anyName(string) bool { return true }

// editorsWithoutWAL returns each program that has the file open, and may be editing it outside WAL mode.
func (s *Store) editorsWithoutWAL() (sessions []store.Session) {
	named := anyName
	if s.lastLook.noWriter {
		// To go through the files of every process is slow on a busy server.
		named = isQGIS
	}
	for _, h := range holdersOf(s.path, named) {
		if h.guessed && s.lastLook.closed {
			continue
		}
		if isQGIS(h.name) || h.writes && !version.IsIn(h.program()) {
			sessions = append(sessions, store.Session{ID: strconv.Itoa(h.id)})
		}
	}
	return sessions
}

// othersMayWrite reports whether a file can be written from an account that is not this one's.
func othersMayWrite(path string) bool {
	var file unix.Stat_t
	return unix.Stat(path, &file) == nil && (int(file.Uid) != os.Geteuid() || file.Mode&0o022 != 0)
}
