package gpkg

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// tx is one try at a transaction. It implements [store.Tx].
type tx struct {
	lite.State
	conn     *lite.Conn
	meta     metadata
	remodel  remodeller
	register registrar
	tables   map[wire.LayerID]*table
	written  map[wire.LayerID]written
	systems  conversions
	// shared says that another program has the file open, and alone that none has. Often neither is known.
	shared, alone bool
	others        others
	// wait is how long an editor's save may hold up the transaction.
	wait time.Duration
	// allSaved is the promise of [store.AllSaved].
	allSaved bool
	// holders returns the sessions of the editors that have the file open and take no lock on it.
	holders func() []store.Session
	// zone is that of this node's editors.
	zone *time.Location
	// uninstalled says that satchel's tables are gone.
	uninstalled bool
	// rollbacks holds the message for each write on which a trigger rolled the transaction back. It lasts across tries.
	rollbacks map[string]string
	// waiting is nil except during TrackTogether.
	waiting []waitingTrigger
}

func (s *Store) newTx(rollbacks map[string]string) *tx {
	t := &tx{
		State:     lite.State{Conn: s.conn, Table: stateTable},
		conn:      s.conn,
		meta:      metadata{conn: s.conn, known: s.known, listed: &s.listed},
		tables:    map[wire.LayerID]*table{},
		written:   map[wire.LayerID]written{},
		systems:   conversions{},
		rollbacks: rollbacks,
		zone:      time.UTC,
		holders:   sync.OnceValue(s.editorsWithoutWAL),
	}
	t.remodel, t.register = remodeller{t}, registrar{t}
	return t
}

// remodeller changes the definition of a table that exists.
type remodeller struct{ *tx }

// registrar keeps the standard's own tables, and a table's rtree, in step with that table.
type registrar struct{ *tx }

// run begins, calls fn and commits. The caller rolls back whatever is left open.
func (t *tx) run(a store.Access, fn func(store.Tx) error) error {
	if err := t.begin(a); err != nil {
		return err
	}
	// A trigger or a full disk can end the transaction. SQLite would then commit each later write by itself.
	rolledBack := false
	t.conn.RollbackHook(func() { rolledBack = true })
	t.conn.CommitHook(func() bool { return !rolledBack })
	defer t.conn.CommitHook(nil)
	if err := fn(t); err != nil || a.Level == store.Read {
		return err
	}
	if err := t.register.updateCatalog(); err != nil {
		return err
	}
	if a.Level == store.Write && !t.uninstalled {
		if err := t.conn.Run("DELETE FROM " + markerTable); err != nil {
			return err
		}
	}
	return t.conn.Exec("COMMIT")
}

func (t *tx) begin(a store.Access) (err error) {
	if a.Level != store.Read {
		t.shared, err = lookout{t}.openElsewhere()
		if err != nil {
			return err
		}
	}
	begin := "BEGIN IMMEDIATE"
	if a.Level == store.Read {
		begin = "BEGIN"
	}
	// Setting either foreign key option makes SQLite compile every statement again, so each is set only when needed.
	enforced, err := t.conn.Config(sqlite3.DBCONFIG_ENABLE_FKEY)
	if err != nil {
		return err
	}
	if enforced != a.Judge {
		begin = fmt.Sprintf("PRAGMA foreign_keys = %t; %s", a.Judge, begin)
	}
	if a.Judge && a.Level == store.Write {
		begin += "; PRAGMA defer_foreign_keys = true"
	}
	// A sort takes as much again as the cache. A larger one gains little, since the system caches the file too.
	err = t.conn.Exec("PRAGMA cache_size = -6144; " + begin)
	if err != nil {
		return err
	}
	installed, err := t.meta.hasTable(stateTable)
	switch {
	case err != nil:
		return err
	case installed && a.Install:
		return store.ErrInstalled
	case a.Install:
		err = t.install()
	case !installed:
		return store.ErrNotInstalled
	}
	if err != nil || a.Level != store.Write {
		return err
	}
	// The triggers refuse nothing while this row exists. No other connection ever sees it.
	return t.conn.Run("INSERT INTO " + markerTable + " VALUES (1)")
}

// Savepoint implements [store.Tx].
func (t *tx) Savepoint(fn func() error) error {
	if err := t.conn.Run("SAVEPOINT satchel"); err != nil {
		return err
	}
	written := maps.Clone(t.written)
	err := fn()
	if err != nil {
		if t.conn.GetAutocommit() {
			return err
		}
		t.written = written
		*t.meta.listed = listing{}
		if undo := t.conn.Run("ROLLBACK TO satchel"); undo != nil {
			return undo
		}
	}
	if release := t.conn.Run("RELEASE satchel"); release != nil {
		return release
	}
	return err
}

// Engine implements [store.Tx].
func (*tx) Engine() string { return Engine }

// SetZone implements [store.Tx].
func (t *tx) SetZone(zone *time.Location) { t.zone = zone }

// Attribute implements [store.Tx]. SQLite has no session settings for a trigger to read.
func (t *tx) Attribute(string) error { return nil }
