package postgis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A seal reads one snapshot, so an edit that commits late keeps its note for the next. A write that keeps editors out of every
// layer can let each statement see what is newest. One that locks only some reads a snapshot too, in which the others are
// sealed, and in which its own effects on them cannot be confused with an editor's.

// locking is what the tries of one transaction learn about its locks.
type locking struct {
	// all says that a write locks every layer. Otherwise it locks wanted, and the layers that those can touch.
	all    bool
	wanted []wire.LayerID
	// widened counts the tries that needed more. After a few, the possible layers are wanted too.
	widened  int
	possible []wire.LayerID
	// missed is the table that the last try could not lock, and blockers are the transactions that then had it.
	missed   string
	blockers []blocker
	// told says that those have been named in the log.
	told bool
}

// locker takes a transaction's locks.
type locker struct{ *tx }

// errWiden ends a try that must write to a layer which it has not locked.
var errWiden = errors.New("another layer must be locked")

// need starts the transaction again unless it has locked some layers. With none it needs them all.
func (t locker) need(layers ...*wire.Layer) error {
	if t.locked == nil || t.level != store.Write {
		return nil
	}
	lacking := layers == nil
	for _, l := range layers {
		if _, fresh := t.fresh[l.ID]; !fresh && !t.locked[l.ID] {
			t.locking.wanted, lacking = append(t.locking.wanted, l.ID), true
		}
	}
	if !lacking {
		return nil
	}
	const few = 3
	if t.locking.widened++; t.locking.widened == few {
		t.locking.wanted = append(t.locking.wanted, t.locking.possible...)
	}
	t.locking.all = layers == nil || t.locking.widened > 2*few
	t.contended = errWiden
	return errWiden
}

// begin takes every lock before the first query.
func (t locker) begin(a store.Access) (err error) {
	if a.Install {
		return t.install()
	}
	tables := t.listed
	remembered := tables != nil && (a.Level != store.Write || t.locking.all)
	t.listed = nil
	if !remembered && a.Level != store.Read {
		if tables, err = t.lockList(); err != nil {
			return err
		}
	}
	if a.Level == store.Read {
		err = t.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" + t.settings())
	} else {
		err = t.beginLocked(tables)
	}
	if err != nil {
		// The list of tables may be out of date. The next try reads it again.
		if c := code(err); c == undefinedTable || remembered && (c == undefinedSchema || c == noPrivilege) {
			t.contended = err
		}
		return err
	}
	t.listed, err = t.lockList()
	if err != nil || a.Level == store.Read || slices.Equal(t.listed, tables) {
		return err
	}
	t.contended = errors.New("the layers changed while satchel waited for them")
	return t.contended
}

func (t locker) beginLocked(tables []string) error {
	written, err := t.chooseWritten(tables)
	if err != nil {
		return err
	}
	isolation := "REPEATABLE READ"
	if t.level == store.Write && t.locked == nil {
		isolation = "READ COMMITTED"
	}
	sql := fmt.Sprintf("BEGIN ISOLATION LEVEL %s READ WRITE; %s SET LOCAL lock_timeout = '%s'; "+
		"LOCK satchel_sync.state IN EXCLUSIVE MODE; SET LOCAL lock_timeout = '%s';",
		isolation, t.settings(), otherRunWait, lockWait)
	if len(written) < len(tables) {
		sql += "LOCK " + strings.Join(tables, ", ") + " IN ACCESS SHARE MODE;"
	}
	if err := t.script(sql); err != nil || t.level != store.Write {
		return err
	}
	if err := t.excludeEditors(written); err != nil {
		return err
	}
	if t.locked != nil {
		// A foreign key's check may wait for a row in a layer that is not locked, and must give way as soon.
		if err := t.script(fmt.Sprintf("SET LOCAL lock_timeout = %d", t.nextWait.Milliseconds())); err != nil {
			return err
		}
	}
	// The triggers refuse nothing while this row exists. No other transaction ever sees it.
	return t.script("SET CONSTRAINTS ALL DEFERRED; INSERT INTO satchel_sync.marker DEFAULT VALUES")
}

// reachSQL finds the layers that a write to those in $1 can change: by a foreign key's action, or by a trigger or a rule that
// names them. One that it misses is still changed rightly, but may have to be waited for.
const reachSQL = planOnce + `WITH RECURSIVE layers AS (
		SELECT layer, c.oid, c.relname FROM satchel_sync.tracked JOIN pg_class c ON c.relname = table_name
			JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = schema_name),
	reached(oid) AS (SELECT oid FROM layers WHERE layer = ANY ($1)
		UNION SELECT next FROM reached, LATERAL (
			SELECT conrelid FROM pg_constraint WHERE confrelid = reached.oid
				AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))
			UNION ALL SELECT layers.oid FROM layers, (
				SELECT f.prosrc FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid
					WHERE g.tgrelid = reached.oid AND NOT g.tgisinternal AND g.tgname NOT LIKE 'satchel\_%'
				UNION ALL SELECT pg_get_ruledef(r.oid) FROM pg_rewrite r WHERE r.ev_class = reached.oid) AS code(text)
			WHERE lower(code.text) ~ ('(^|\W)' || regexp_replace(lower(layers.relname), '\W', '.', 'g') || '(\W|$)')) AS steps(next))
	SELECT layer FROM layers JOIN reached USING (oid)`

// chooseWritten returns those of the tables that are to be locked against editors. It sets t.locked unless that is all.
func (t locker) chooseWritten(tables []string) ([]string, error) {
	if t.level != store.Write {
		return nil, nil
	}
	if t.locking.all {
		return tables, nil
	}
	locked := map[wire.LayerID]bool{}
	var ids []int64
	for _, id := range t.locking.wanted {
		ids, locked[id] = append(ids, int64(id)), true
	}
	if ids != nil && len(tables) > 1 {
		reached, err := collect(t.session, pgx.RowTo[int64], reachSQL, numbers(ids))
		if err != nil {
			return nil, err
		}
		for _, id := range reached {
			locked[wire.LayerID(id)] = true
		}
	}
	names := map[string]bool{}
	for id := range locked {
		names[t.tracked[id].sql()] = true
	}
	written := slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return !names[strings.TrimPrefix(table, "ONLY ")] })
	if len(written) < len(tables) {
		t.locked = locked
	}
	return written, nil
}

// excludeEditors locks the layers for a write. An editor who holds a later one
// may be queueing for an earlier one, and the server would end that deadlock by
// failing the editor. So satchel soon steps back, and next starts with the table
// that it missed, which teaches it the order that editors use.
func (t locker) excludeEditors(tables []string) error {
	known := slices.DeleteFunc(slices.Clone(t.busy), func(table string) bool { return !slices.Contains(tables, table) })
	rest := slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return slices.Contains(known, table) })
	for i, table := range slices.Concat(known, rest) {
		sql := "LOCK " + table + " IN EXCLUSIVE MODE"
		if i > 0 {
			sql = fmt.Sprintf("SET LOCAL lock_timeout = %d; %s; SET LOCAL lock_timeout = '%s'", t.nextWait.Milliseconds(), sql, lockWait)
		}
		if err := t.script(sql); err != nil {
			t.locking.missed = strings.TrimPrefix(table, "ONLY ")
			t.busy = slices.Insert(slices.DeleteFunc(known, func(other string) bool { return other == table }), 0, table)
			return err
		}
	}
	return nil
}

// blocker is a transaction that has a layer locked.
type blocker struct {
	Transaction       string
	Session           int64
	Role, Application string
}

func (b blocker) String() string {
	return fmt.Sprintf("session %d (role %q, application %q)", b.Session, b.Role, b.Application)
}

// blockersOf returns the transactions that keep a write from locking a table.
func (s *session) blockersOf(table string) ([]blocker, error) {
	const query = `SELECT DISTINCT l.virtualtransaction, coalesce(l.pid, 0)::bigint,
			coalesce(a.usename::text, ''), coalesce(a.application_name, '')
		FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
		WHERE l.granted AND l.mode NOT IN ('AccessShareLock', 'SIReadLock') AND coalesce(a.backend_type, '') != 'autovacuum worker'
			AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND (l.relation = to_regclass($1) OR l.relation IN (SELECT relid FROM pg_partition_tree(to_regclass($1))))
		ORDER BY 2`
	return collect(s, pgx.RowToStructByPos[blocker], query, text(table))
}

// stillBlocked reports whether a transaction that was in the last try's way is there yet. To queue behind it again would
// only hold up the editors who come after.
func (l *locking) stillBlocked(s *session) (bool, error) {
	if len(l.blockers) == 0 {
		return false, nil
	}
	now, err := s.blockersOf(l.missed)
	l.blockers = slices.DeleteFunc(l.blockers, func(b blocker) bool { return !slices.Contains(now, b) })
	return len(l.blockers) > 0, err
}

func (l *locking) obstacle() error {
	return fmt.Errorf("table %s is locked by %s", l.missed, l.blockers[0])
}
