package postgis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// tx is one try at a transaction. It implements [store.Tx].
type tx struct {
	*session
	catalog catalog
	ddl     definer
	locks   locker
	level   store.Level
	tables  map[wire.LayerID]*table
	// tracked is where each layer's table is.
	tracked map[wire.LayerID]place
	// fresh holds the tables that this transaction made.
	fresh map[wire.LayerID]createdTable
	// zone is that of this node's editors.
	zone *time.Location
	// uninstalled says that satchel's tables are gone.
	uninstalled bool
	// forgotTold says that forgetTold has run.
	forgotTold bool
	// busy and listed are the store's. nextWait is how long a write that holds one layer queues for the next.
	busy, listed []string
	nextWait     time.Duration
	locking      *locking
	// locked marks the layers that a write has locked. It is nil if that is all.
	locked map[wire.LayerID]bool
	lookout
}

func (s *Store) newTx(ctx context.Context, level store.Level, nextWait time.Duration, locks *locking) *tx {
	statements := &session{ctx: ctx, conn: s.conn, prepared: s.prepared}
	t := &tx{
		session:  statements,
		catalog:  catalog{session: statements},
		level:    level,
		tables:   map[wire.LayerID]*table{},
		fresh:    map[wire.LayerID]createdTable{},
		busy:     s.busy,
		listed:   s.listed,
		nextWait: nextWait,
		locking:  locks,
	}
	t.ddl, t.locks = definer{t}, locker{t}
	t.lookout = lookout{catalog: t.catalog, editors: sync.OnceValues(t.catalog.editors)}
	return t
}

// definer writes and runs the statements that define a layer's table.
type definer struct{ *tx }

// run begins, calls fn and commits. The caller rolls back whatever is left open.
func (t *tx) run(a store.Access, fn func(store.Tx) error) error {
	if err := t.locks.begin(a); err != nil {
		return err
	}
	if err := fn(t); err != nil || a.Level == store.Read {
		return err
	}
	if errors.Is(t.contended, errWiden) {
		return errWiden
	}
	if a.Level != store.Write || t.uninstalled {
		return t.script("COMMIT")
	}
	if err := t.ddl.addForeignKeys(); err != nil {
		return err
	}
	// Deferred triggers must run while the marker row still lets their writes past the locks.
	return t.script("SET CONSTRAINTS ALL IMMEDIATE; DELETE FROM satchel_sync.marker; COMMIT")
}

// settings fix how values are spelt, and lift the limits on time. The time zone is left alone, since users' triggers
// depend on it.
func (t *tx) settings() string {
	sql := commonSettings
	var major int
	_, _ = fmt.Sscanf(t.conn.ParameterStatus("server_version"), "%d", &major) // 0 sets nothing more
	if major >= 17 {
		sql += "SET LOCAL transaction_timeout = 0;"
	}
	if t.takesAnyBytes() {
		// The server would fail a whole query for one byte, and name no row.
		sql += "SET LOCAL client_encoding = 'SQL_ASCII';"
	}
	return sql
}

// takesAnyBytes reports whether the database has no encoding, so that its text need not be UTF-8.
func (t *tx) takesAnyBytes() bool { return t.conn.ParameterStatus("server_encoding") == "SQL_ASCII" }

const commonSettings = `SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on;
	SET LOCAL jit = off; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;`

// lockList reads where the layers are, and returns the tables that exist, in one order for every run.
func (t *tx) lockList() (tables []string, err error) {
	const query = planOnce + `SELECT k.layer, k.schema_name, k.table_name, k.storage, (
			SELECT c.relkind::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE n.nspname = k.schema_name AND c.relname = k.table_name AND c.relkind IN ('r', 'p') AND pg_has_role(c.relowner, 'USAGE'))
		FROM satchel_sync.tracked k ORDER BY 1`
	tracked := map[wire.LayerID]place{}
	var layer int64
	var p place
	var kind string
	err = t.forEach(query, nil, []any{&layer, &p.schema, &p.name, &p.storage, orEmpty(&kind)}, func() {
		tracked[wire.LayerID(layer)] = p
		// The tables that inherit from a layer need not be layers, nor this role's.
		if kind != "" {
			tables = append(tables, (&table{place: p, inherits: kind == "r"}).own())
		}
	})
	if code(err) == undefinedTable {
		return nil, store.ErrNotInstalled
	}
	t.tracked = tracked
	return tables, err
}

// Savepoint implements [store.Tx].
func (t *tx) Savepoint(fn func() error) error {
	if err := t.script("SAVEPOINT satchel"); err != nil {
		return err
	}
	fresh, tracked := maps.Clone(t.fresh), maps.Clone(t.tracked)
	err := fn()
	if err == nil {
		return t.script("RELEASE satchel")
	}
	if t.contended != nil || t.conn.IsClosed() {
		return err
	}
	t.fresh, t.tracked = fresh, tracked
	if undo := t.script("ROLLBACK TO satchel; RELEASE satchel"); undo != nil {
		return undo
	}
	return err
}

// Engine implements [store.Tx].
func (*tx) Engine() string { return Engine }

// SetZone implements [store.Tx].
func (t *tx) SetZone(zone *time.Location) {
	t.zone = zone
	clear(t.tables)
}

// Attribute implements [store.Tx].
func (t *tx) Attribute(node string) error {
	_, err := t.exec("SELECT set_config('satchel.unit', $1, true)", text(node))
	return err
}
