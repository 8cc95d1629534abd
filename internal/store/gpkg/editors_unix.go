//go:build !windows

package gpkg

import (
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/version"
)

// holder is a process that has the file open.
type holder struct {
	id     int
	name   string
	writes bool
}

func isQGIS(name string) bool { return strings.EqualFold(name, "qgis") || name == "qgis.bin" }

func anyName(string) bool { return true }

// editorsWithoutWAL returns each program that has the file open, and may be editing it outside WAL mode.
func (s *Store) editorsWithoutWAL() (sessions []store.Session) {
	named := anyName
	if s.lastLook.noWriter {
		// To go through the files of every process is slow on a busy server.
		named = isQGIS
	}
	for _, h := range holdersOf(s.path, named) {
		if h.writes && !version.IsIn(h.program()) || isQGIS(h.name) && (s.lastLook.onNetwork || isEarlyQGIS(h.libraries())) {
			sessions = append(sessions, store.Session{ID: strconv.Itoa(h.id)})
		}
	}
	return sessions
}
