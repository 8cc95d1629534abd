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

// editorsWithoutWAL returns each program that has the file open, and may be editing it outside WAL mode.
func editorsWithoutWAL(path string) (sessions []store.Session) {
	for _, h := range holdersOf(path) {
		isQGIS := strings.EqualFold(h.name, "qgis") || h.name == "qgis.bin"
		if h.writes && !version.IsIn(h.program()) || isQGIS && isEarlyQGIS(h.libraries()) {
			sessions = append(sessions, store.Session{ID: strconv.Itoa(h.id)})
		}
	}
	return sessions
}
