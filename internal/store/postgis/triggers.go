package postgis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// trigger is one of satchel's, on a table or a partition.
type trigger struct {
	table, name, sql string
	// enabled is when it fires.
	enabled firing
	// lost is the state of capture if it is missing.
	lost store.Capture
}

// firing says in which sessions a trigger fires, as ALTER TABLE spells that.
type firing string

const (
	always    firing = "ALWAYS"
	inReplica firing = "REPLICA"
)

const (
	ownerTrigger   = "satchel_owner"
	rowTrigger     = "satchel_row"
	insertTrigger  = "satchel_insert"
	replicaTrigger = "satchel_replica"
	qgisTrigger    = "satchel_qgis"
	missedTrigger  = "satchel_missed"
)

// triggers returns those that a layer needs. They fire for each statement, which costs a bulk update least. A write
// straight to a partition fires none of those on its parent, nor does a write to a parent fire those of the tables that
// inherit from it. So such tables have them for each row. A subscription fires none at all, and has one of its own.
func triggers(l *wire.Layer, tb *table, g store.Guard, partitions []string) (list []trigger) {
	add := func(table, name, event, how string, lost store.Capture) {
		enabled := always
		if name == replicaTrigger {
			enabled = inReplica
		}
		sql := fmt.Sprintf("CREATE OR REPLACE TRIGGER %s %s ON %s %s EXECUTE FUNCTION %s(); ALTER TABLE %[3]s ENABLE %[6]s TRIGGER %[1]s;",
			name, event, table, how, functionName(l), enabled)
		list = append(list, trigger{table: table, name: name, sql: sql, enabled: enabled, lost: lost})
	}
	add(tb.sql(), "satchel_truncate", "AFTER TRUNCATE", "", store.Gone)
	for _, p := range partitions {
		add(p, "satchel_truncate", "AFTER TRUNCATE", "", store.Partial)
	}
	if g.OwnerColumn != "" {
		add(tb.sql(), ownerTrigger, "BEFORE INSERT OR UPDATE OR DELETE", "FOR EACH ROW", store.Intact)
	}
	mayBeQGIS := "WHEN (pg_trigger_depth() = 0 AND (" + isQGIS + " OR " + mayBeReconnectedQGIS + "))"
	add(tb.sql(), qgisTrigger, "BEFORE INSERT OR UPDATE OR DELETE", "FOR EACH STATEMENT "+mayBeQGIS, store.Intact)
	// An update that a user's trigger makes may well change nothing.
	byQGIS := "WHEN (pg_trigger_depth() = 0 AND " + isQGIS + ")"
	for _, table := range append([]string{tb.sql()}, partitions...) {
		add(table, missedTrigger, "AFTER UPDATE", "REFERENCING NEW TABLE AS changed FOR EACH STATEMENT "+byQGIS, store.Intact)
	}
	if tb.partitioned || tb.inherits {
		add(tb.sql(), rowTrigger, "AFTER INSERT OR UPDATE OR DELETE", "FOR EACH ROW", store.Gone)
		return list
	}
	add(tb.sql(), insertTrigger, "AFTER INSERT", "REFERENCING NEW TABLE AS changed", store.Gone)
	add(tb.sql(), "satchel_update", "AFTER UPDATE", "REFERENCING NEW TABLE AS changed", store.Gone)
	add(tb.sql(), "satchel_delete", "AFTER DELETE", "REFERENCING OLD TABLE AS changed", store.Gone)
	add(tb.sql(), "satchel_rekey", "AFTER UPDATE", "FOR EACH ROW WHEN ("+rekeyed(l, tb)+")", store.Gone)
	add(tb.sql(), replicaTrigger, "AFTER INSERT OR UPDATE OR DELETE", "FOR EACH ROW", store.Partial)
	return list
}

// partitionsOf returns a table's partitions as SQL names, or an [*store.UnfitError] if one cannot be synced.
func (cat catalog) partitionsOf(tb *table) (names []string, err error) {
	if !tb.partitioned {
		return nil, nil
	}
	const query = `SELECT n.nspname, c.relname, c.relkind = 'f' OR c.relpersistence != 'p' OR NOT pg_has_role(c.relowner, 'USAGE')
		FROM pg_partition_tree($1::oid::regclass) p JOIN pg_class c ON c.oid = p.relid JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE p.level > 0 ORDER BY 1, 2`
	type partition struct {
		Schema, Name string
		Unfit        bool
	}
	partitions, err := collect(cat.session, pgx.RowToStructByPos[partition], query, number(tb.oid))
	for _, p := range partitions {
		names = append(names, ident(p.Schema, p.Name))
		if p.Unfit {
			const reason = "its partition %s is foreign, unlogged or another role's; change that, or detach it"
			return nil, &store.UnfitError{Reason: fmt.Sprintf(reason, p.Name)}
		}
	}
	return names, err
}

// storageOf returns a text that changes whenever DDL may have changed rows, which
// fires no trigger: a partition that came, went or was away for a while, a table
// rewritten by ALTER ... USING, a column dropped and added again, a label of an enum renamed.
func (cat catalog) storageOf(tb *table) (string, error) {
	const query = planOnce + `SELECT string_agg(concat_ws(':', c.oid, c.relfilenode, i.xmin), ',' ORDER BY c.oid)
		FROM pg_class c LEFT JOIN pg_inherits i ON i.inhrelid = c.oid
		WHERE c.oid = ANY ($1::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)))`
	var files string
	if _, err := cat.scanRow(query, []param{number(tb.oid)}, orEmpty(&files)); err != nil {
		return "", err
	}
	columns := store.Join(tb.synced, ",", func(_ int, c *column) string { return fmt.Sprint(c.number) + strings.Join(c.labels, " ") })
	return files + " " + columns, nil
}

// installedTrigger is a trigger that calls a layer's function, as installedSQL finds it.
type installedTrigger struct {
	Schema, Table, Name string
	// Enabled is empty unless it is one of the ways in which satchel leaves its triggers.
	Enabled firing
	// Current says that the function has the body $2, and Truncated that the layer $3 has a note of a TRUNCATE.
	Current, Truncated bool
	// Version changes whenever the trigger is altered, so one that was off for a while shows, however it was enabled again.
	Version string
}

const installedSQL = planOnce + `SELECT n.nspname, c.relname, g.tgname,
	CASE g.tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' ELSE '' END,
		f.prosrc = $2,
		EXISTS (SELECT FROM satchel_sync.notes WHERE layer = $3 AND op = ` + noteTruncated + `),
		g.xmin::text
	FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_proc f ON f.oid = g.tgfoid
	WHERE g.tgfoid = to_regproc($1) ORDER BY g.oid`

// installed returns a layer's triggers, and the place of its table with a storage that has their versions.
func (cat catalog) installed(l *wire.Layer, tb *table, storage, body string) ([]installedTrigger, place, error) {
	found, err := collect(cat.session, pgx.RowToStructByPos[installedTrigger], installedSQL,
		text(functionName(l)), text(body), number(int64(l.ID)))
	versions := store.Join(found, ",", func(_ int, r installedTrigger) string { return r.Version })
	return found, place{schema: tb.schema, name: tb.name, storage: storage + " " + versions}, err
}

// installTriggers brings a layer's function and triggers up to date, and returns the state that it found them in.
func (t *tx) installTriggers(l *wire.Layer, tb *table, g store.Guard) (store.Capture, error) {
	partitions, err := t.catalog.partitionsOf(tb)
	if err != nil {
		return 0, err
	}
	storage, err := t.catalog.storageOf(tb)
	if err != nil {
		return 0, err
	}
	body := functionBody(l, tb, g)
	found, here, err := t.catalog.installed(l, tb, storage, body)
	if err != nil {
		return 0, err
	}
	capture := store.Intact
	var sql string
	moved := t.tracked[l.ID] != here
	if moved {
		capture = store.Partial
	}
	// The triggers that go with another function may have other conditions too.
	outdated := len(found) == 0 || !found[0].Current
	if outdated {
		sql += "CREATE SEQUENCE IF NOT EXISTS " + toldName(l) + " MINVALUE 0;" + handOverSQL(toldName(l))
		sql += fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %s; "+
			"REVOKE ALL ON FUNCTION %[1]s() FROM PUBLIC;", functionName(l), spellingSettings, quote(body))
	}
	wanted := triggers(l, tb, g, partitions)
	// A table that has begun or ceased to inherit has triggers of the other kind, which show that it was not replaced.
	switched := slices.ContainsFunc(found, func(r installedTrigger) bool {
		return ident(r.Schema, r.Table) == tb.sql() && (r.Name == rowTrigger || r.Name == insertTrigger) && !wants(wanted, r.Name)
	})
	for _, want := range wanted {
		if switched {
			want.lost = min(want.lost, store.Partial)
		}
		isWanted := func(r installedTrigger) bool { return ident(r.Schema, r.Table) == want.table && r.Name == want.name }
		wasDisabled := func(r installedTrigger) bool { return r.Name == want.name && r.Enabled != want.enabled }
		switch {
		case !slices.ContainsFunc(found, isWanted):
			capture = max(capture, want.lost)
			sql += want.sql
		case slices.ContainsFunc(found, wasDisabled):
			capture = max(capture, store.Partial)
			sql += want.sql
		case outdated:
			sql += want.sql
		}
	}
	for _, r := range found {
		table := ident(r.Schema, r.Table)
		inherited := r.Name == ownerTrigger || r.Name == rowTrigger
		onOtherTable := table != tb.sql() && !slices.Contains(partitions, table) && !inherited
		unneeded := table == tb.sql() && !wants(wanted, r.Name)
		if onOtherTable || unneeded {
			sql += fmt.Sprintf("DROP TRIGGER %s ON %s;", ident(r.Name), table)
		}
		if r.Truncated {
			capture = max(capture, store.Partial)
		}
	}
	if sql == "" && !moved {
		return capture, nil
	}
	// A seal's snapshot would miss what is committed before the triggers are in place.
	if t.level != store.Write {
		return 0, store.ErrNeedsWrite
	}
	if err := t.locks.need(l); err != nil {
		return 0, err
	}
	if err := t.script("LOCK " + tb.own() + " IN EXCLUSIVE MODE;" + sql); err != nil {
		return 0, err
	}
	if _, here, err = t.catalog.installed(l, tb, storage, body); err != nil {
		return 0, err
	}
	t.tracked[l.ID] = here
	return capture, t.script(trackedSQL(l, here))
}

func wants(wanted []trigger, name string) bool {
	return slices.ContainsFunc(wanted, func(t trigger) bool { return t.name == name })
}

// trackedSQL records where a layer's table is.
func trackedSQL(l *wire.Layer, p place) string {
	return fmt.Sprintf("DELETE FROM satchel_sync.tracked WHERE layer = %d; INSERT INTO satchel_sync.tracked VALUES (%[1]d, %s, %s, %s);",
		l.ID, quote(p.schema), quote(p.name), quote(p.storage))
}
