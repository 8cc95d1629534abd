// Package postgis is the store for PostgreSQL 14 and later, with or without
// PostGIS. It keeps nothing in the session, so it works behind a pooler.
package postgis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Engine is this store's name in a layer's origin.
const Engine = "postgis"

const (
	// lockWait is how long satchel queues for a layer. Editors queue behind it
	// meanwhile, so it soon steps back, and tries again until patience runs out.
	lockWait = "2s"
	patience = time.Minute
	// maxNextWait is below the second after which a waiting editor looks for a deadlock.
	maxNextWait = 300 * time.Millisecond
	// turnWait is how long it waits for another satchel on the same database.
	turnWait = "10min"
)

// IsURL reports whether a database's name is meant for this store.
func IsURL(database string) bool {
	scheme, _, ok := strings.Cut(database, "://")
	return ok && (strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql"))
}

// Redact returns a URL without its password or parameters, which can hold one.
func Redact(database string) string {
	u, err := url.Parse(database)
	if err != nil {
		return "the PostgreSQL database"
	}
	if u.RawQuery, u.Fragment = "", ""; u.User != nil {
		u.User = url.User(u.User.Username())
	}
	return u.String()
}

// Store is a connection to one database.
type Store struct {
	name   string
	config *pgconn.Config
	conn   *pgconn.PgConn
	// busy lists the tables that a write has failed to lock, the latest first.
	busy []string
	// listed is the layers' tables as the last transaction found them, which spares the next a query.
	listed []string
}

// Open connects. The PG* variables and the password file fill in what the URL leaves out.
func Open(database string) (*Store, error) {
	scheme, rest, _ := strings.Cut(database, "://")
	config, err := pgconn.ParseConfig(strings.ToLower(scheme) + "://" + rest)
	if err != nil {
		// The parser's message quotes the URL, and cannot find the password in a malformed one.
		return nil, errors.New("the PostgreSQL URL, or a file or PG* variable that it relies on, cannot be read; " +
			"write postgres://USER@HOST:PORT/DATABASE, with any special character percent-encoded")
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "satchel"
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 30 * time.Second
	}
	s := &Store{name: Redact(database), config: config}
	if err := s.connect(context.Background()); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context) (err error) {
	if s.conn, err = pgconn.ConnectConfig(ctx, s.config); err != nil {
		return fmt.Errorf("cannot reach %s: %w; check the address, the role and its password", s.name, err)
	}
	return nil
}

// Close implements [store.Store].
func (s *Store) Close() error {
	if s.conn == nil {
		return nil
	}
	return s.conn.Close(context.Background())
}

// Do implements [store.Store].
func (s *Store) Do(ctx context.Context, a store.Access, fn func(store.Tx) error) error {
	giveUp := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		// A connection that sat idle between runs may have been dropped.
		if s.conn == nil || s.conn.Ping(ctx) != nil {
			if err := s.connect(ctx); err != nil {
				return err
			}
		}
		t := &tx{session: session{ctx: ctx, conn: s.conn}, level: a.Level, tables: map[wire.LayerID]*table{}, fresh: map[wire.LayerID]made{}}
		t.busy, t.listed, t.nextWait = s.busy, s.listed, min(pause, maxNextWait)
		err := t.run(a, fn)
		s.busy, s.listed = t.busy, t.listed
		if !s.conn.IsClosed() && s.conn.TxStatus() != 'I' {
			_ = s.conn.Exec(context.WithoutCancel(ctx), "ROLLBACK").Close() // if it fails the connection is gone, which undoes it too
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case s.conn.IsClosed():
			return fmt.Errorf("the connection to %s was lost (%w); the step under way took effect wholly or not at all, so run this again", s.name, err)
		case t.contended == nil:
			return err
		case time.Now().After(giveUp):
			return fmt.Errorf("another transaction keeps a layer of %s locked (%w); nothing was changed; let it finish, and run this again", s.name, t.contended)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause + rand.N(pause)):
		}
	}
}

type tx struct {
	session
	level  store.Level
	tables map[wire.LayerID]*table
	// tracked is where each layer's table is.
	tracked map[wire.LayerID]place
	// fresh holds the tables that this transaction made.
	fresh map[wire.LayerID]made
	// uninstalled says that satchel's tables are gone.
	uninstalled bool
	// busy and listed are the store's. nextWait is how long a write that holds one layer queues for the next.
	busy, listed []string
	nextWait     time.Duration
}

func (t *tx) run(a store.Access, fn func(store.Tx) error) error {
	if err := t.begin(a); err != nil {
		return err
	}
	if err := fn(t); err != nil || a.Level == store.Read {
		return err
	}
	if a.Level != store.Write || t.uninstalled {
		return t.script("COMMIT")
	}
	if err := t.addForeignKeys(); err != nil {
		return err
	}
	// Deferred triggers must run while the lock triggers still yield.
	return t.script("SET CONSTRAINTS ALL IMMEDIATE; DELETE FROM satchel_sync.marker; COMMIT")
}

// settings fix how values are spelt. The time zone is left alone, since users' triggers depend on it.
const settings = `SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3; SET LOCAL standard_conforming_strings = on;
	SET LOCAL jit = off; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;`

// begin takes every lock before the first query. A seal reads one snapshot, so
// an edit that commits late keeps its note for the next. A write keeps editors
// out instead, and so can let each statement see what is newest.
func (t *tx) begin(a store.Access) (err error) {
	if a.Install {
		return t.install()
	}
	tables, remembered := t.listed, t.listed != nil
	if t.listed = nil; !remembered && a.Level != store.Read {
		if tables, err = t.lockList(); err != nil {
			return err
		}
	}
	sql := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" + settings
	if a.Level != store.Read {
		isolation := "REPEATABLE READ"
		if a.Level == store.Write {
			isolation = "READ COMMITTED"
		}
		sql = fmt.Sprintf("BEGIN ISOLATION LEVEL %s READ WRITE; %s SET LOCAL lock_timeout = '%s'; LOCK satchel_sync.state IN EXCLUSIVE MODE; SET LOCAL lock_timeout = '%s';",
			isolation, settings, turnWait, lockWait)
		if tables != nil && a.Level != store.Write {
			sql += "LOCK " + strings.Join(tables, ", ") + " IN ACCESS SHARE MODE;"
		}
	}
	if a.Level == store.Write {
		// The lock triggers yield to this row, which no other transaction ever sees.
		sql += "SET CONSTRAINTS ALL DEFERRED; INSERT INTO satchel_sync.marker DEFAULT VALUES"
	}
	if err = t.script(sql); err == nil && a.Level == store.Write {
		err = t.excludeEditors(tables)
	}
	if err != nil {
		if c := code(err); c == undefinedTable || remembered && (c == undefinedSchema || c == noPrivilege) {
			t.contended = err
		}
		return err
	}
	if t.listed, err = t.lockList(); err != nil || a.Level == store.Read || slices.Equal(t.listed, tables) {
		return err
	}
	t.contended = errors.New("the layers changed while satchel waited for them")
	return t.contended
}

// excludeEditors locks the layers for a write. An editor who holds a later one
// may be queueing for an earlier one, and the server would end that deadlock by
// failing the editor. So satchel soon steps back, and next starts with the table
// that it missed, which teaches it the order that editors use.
func (t *tx) excludeEditors(tables []string) error {
	known := slices.DeleteFunc(slices.Clone(t.busy), func(table string) bool { return !slices.Contains(tables, table) })
	rest := slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return slices.Contains(known, table) })
	for i, table := range slices.Concat(known, rest) {
		sql := "LOCK " + table + " IN EXCLUSIVE MODE"
		if i > 0 {
			sql = fmt.Sprintf("SET LOCAL lock_timeout = %d; %s; SET LOCAL lock_timeout = '%s'", t.nextWait.Milliseconds(), sql, lockWait)
		}
		if err := t.script(sql); err != nil {
			t.busy = slices.Insert(slices.DeleteFunc(known, func(other string) bool { return other == table }), 0, table)
			return err
		}
	}
	return nil
}

// lockList reads where the layers are, and returns the tables that exist, in one order for every run.
func (t *tx) lockList() (tables []string, err error) {
	rows, err := t.all(`SELECT k.layer, k.schema_name, k.table_name, k.storage, EXISTS (
			SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE n.nspname = k.schema_name AND c.relname = k.table_name AND c.relkind IN ('r', 'p') AND pg_has_role(c.relowner, 'USAGE'))
		FROM satchel_sync.tracked k ORDER BY 1`)
	if code(err) == undefinedTable {
		return nil, store.ErrNotInstalled
	}
	t.tracked = map[wire.LayerID]place{}
	for _, r := range rows {
		p := place{r.text(1), r.text(2), r.text(3)}
		if t.tracked[wire.LayerID(r.int(0))] = p; r.bool(4) {
			tables = append(tables, p.sql())
		}
	}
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

// Attribute implements [store.Tx].
func (t *tx) Attribute(node string) error {
	_, err := t.all("SELECT set_config('satchel.unit', $1, true)", text(node))
	return err
}
