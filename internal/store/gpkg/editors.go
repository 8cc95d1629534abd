package gpkg

import (
	"errors"
	"strconv"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// others is what the system tells of the other programs that have the file open, while the store itself has not.
type others struct {
	at time.Time
	// none says that there is proven to be no such program.
	none bool
	// onNetwork says that the file is on a network drive, where QGIS does without WAL.
	onNetwork bool
	// noWriter says that none has it open for writing.
	noWriter bool
	// unseenWriter says that one has it open for writing, and that editorsWithoutWAL may not find it.
	unseenWriter bool
}

// Editors implements [store.Tx].
func (t *tx) Editors() (store.Editors, error) {
	if t.alone || t.allSaved {
		return store.Editors{None: t.alone}, nil
	}
	sessions := t.holders()
	if t.shared {
		sessions = append(sessions, store.Session{ID: "wal"})
	}
	if t.unseenWriter {
		sessions = append(sessions, store.Session{ID: "writer"})
	}
	return store.Editors{Sessions: sessions}, nil
}

// openElsewhere finds an editor by its lock. QGIS puts a file in WAL mode while
// it edits, and in that mode even an idle connection holds one.
func (t *tx) openElsewhere() (bool, error) {
	mode, err := t.conn.One("PRAGMA journal_mode")
	if err != nil || mode.Data != "wal" {
		return false, err
	}
	// A connection whose first read is exclusive can never go back to sharing.
	if _, err := t.meta.hasTable(stateTable); err != nil {
		return false, err
	}
	if err := t.conn.BusyTimeout(0); err != nil {
		return false, err
	}
	probe := t.conn.Exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT")
	err = errors.Join(t.conn.BusyTimeout(t.wait), t.conn.Exec("PRAGMA locking_mode = NORMAL"))
	if errors.Is(probe, sqlite3.BUSY) {
		return true, err
	}
	t.alone = probe == nil
	return false, errors.Join(probe, err)
}

// qgisRelease finds the minor version in the path of QGIS's core library, or of its installation on Windows.
var qgisRelease = lazy.Regexp(`(?:libqgis_core\.(?:so\.)?|qgis_core\.framework/Versions/|QGIS )3\.(\d+)`)

// isEarlyQGIS reports whether a path belongs to a QGIS that may leave WAL mode at a save, and go on editing. 3.38 does, and 3.40 does not.
func isEarlyQGIS(path string) bool {
	found := qgisRelease().FindStringSubmatch(path)
	if found == nil {
		return false
	}
	minor, err := strconv.Atoi(found[1])
	return err == nil && minor < 40
}
