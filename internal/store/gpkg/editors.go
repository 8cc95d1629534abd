package gpkg

import (
	"errors"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
)

// others is what the system tells of the other programs that have the file open, while the store itself has not.
type others struct {
	at time.Time
	// none says that there is proven to be no such program, and closed that there was none a moment ago.
	none, closed bool
	// noWriter says that none has it open for writing.
	noWriter bool
	// unseenWriter says that one has it open for writing, and that editorsWithoutWAL may not find it.
	unseenWriter bool
	// hidden says that an editor may be among them, though there is no sign of one.
	hidden bool
	// onNetwork says that the file is on a network drive, or is served as one, so that they may be on other machines.
	onNetwork bool
}

// Editors implements [store.Tx].
func (t *tx) Editors() (store.Editors, error) {
	if t.alone || t.allSaved {
		return store.Editors{None: t.alone, Hidden: !t.alone && t.others.onNetwork}, nil
	}
	sessions := t.holders()
	if t.shared {
		sessions = append(sessions, store.Session{ID: "wal"})
	}
	if t.others.unseenWriter {
		sessions = append(sessions, store.Session{ID: "writer"})
	}
	return store.Editors{Sessions: sessions, Hidden: t.others.hidden || t.others.onNetwork}, nil
}

// Server implements [store.Tx].
func (*tx) Server() store.Server { return nil }

// lookout finds out about other programs as a transaction begins.
type lookout struct{ *tx }

// openElsewhere finds an editor by its lock. QGIS puts a file in WAL mode while
// it edits, and in that mode even an idle connection holds one.
func (t lookout) openElsewhere() (bool, error) {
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

// isQGIS reports whether a process's name is that of the desktop program, and not that of its server or its tools.
//
// Such a QGIS counts as an editor whenever it has the file open. Its attribute tables go on showing old values, and after a rollback,
// or in early versions a save, it shows no sign of edit mode.
func isQGIS(name string) bool {
	rest, ok := strings.CutPrefix(strings.ToLower(name), "qgis")
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '-')
}
