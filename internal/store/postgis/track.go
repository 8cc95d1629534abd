package postgis

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Track implements [store.Tx].
func (t *tx) Track(l *wire.Layer, g store.Guard) (store.Table, error) {
	delete(t.tables, l.ID)
	tb, err := t.tableOf(l)
	if m, ok := t.fresh[l.ID]; ok && !m.finished && err == nil {
		m.finished = true
		if t.fresh[l.ID], err = m, t.finish(l, tb); err == nil {
			return t.Track(l, g)
		}
	}
	switch {
	case errors.Is(err, store.ErrNoTable):
		return store.Table{}, &store.UnfitError{Reason: "its table is gone; put it back under its name, or have `satchel layer discard` make it again"}
	case err != nil:
		return store.Table{}, err
	case tb.unfit != "":
		return store.Table{}, &store.UnfitError{Reason: tb.unfit}
	}
	facts, err := t.facts(l, tb)
	if err == nil {
		facts.Capture, err = t.installTriggers(l, tb, g)
	}
	return facts, err
}

func (t *tx) facts(l *wire.Layer, tb *table) (store.Table, error) {
	facts := store.Table{Holds: tb.holds, KeepsSRID: true, Cascades: func() (bool, error) {
		return t.exists("SELECT FROM pg_constraint WHERE confrelid = $1::oid AND confdeltype NOT IN ('a', 'r')", number(tb.oid))
	}}
	for _, c := range tb.columns {
		if !c.generated && !slices.Contains(tb.of, c) {
			facts.Extra = append(facts.Extra, c.name)
		}
	}
	indexes, err := t.indexes(tb)
	if err != nil {
		return facts, err
	}
	indexes = slices.DeleteFunc(indexes, func(x index) bool { return !x.unique })
	for i, c := range tb.of {
		facts.Declared = append(facts.Declared, c.declared)
		if !l.IsKey(i) && slices.ContainsFunc(indexes, func(x index) bool {
			return slices.Contains(x.columns, c) || x.opaque && strings.Contains(x.sql, c.name)
		}) {
			facts.Unique = append(facts.Unique, i)
		}
	}
	if sequence := tb.of[l.Key[0]].sequence; l.Numbered && sequence != "" {
		drawn, err := t.all("SELECT " + drawnSQL(sequence))
		if err != nil {
			return facts, err
		}
		facts.Sequence, facts.Drawn = sequence, drawn[0].int(0)
	}
	key := slices.Sorted(slices.Values(l.Key))
	if !slices.ContainsFunc(indexes, func(x index) bool {
		return !x.opaque && slices.Equal(slices.Sorted(slices.Values(tb.places(x.columns))), key)
	}) {
		return facts, &store.UnfitError{Reason: fmt.Sprintf("its key is no longer %s; put that back", names(l, l.Key))}
	}
	return facts, nil
}

// trigger is one of satchel's, on a table or a partition.
type trigger struct {
	table, name, sql string
	// lost is the state of capture if it is missing.
	lost store.Capture
}

const ownerTrigger = "satchel_owner"

// triggers are for each statement, which costs a bulk update least. A write
// straight to a partition fires none of those on its parent, so a partitioned
// table has them for each row, which every partition inherits.
func triggers(l *wire.Layer, tb *table, g store.Guard, partitions []string) (list []trigger) {
	add := func(table, name, event, how string, lost store.Capture) {
		list = append(list, trigger{table, name, fmt.Sprintf("CREATE OR REPLACE TRIGGER %s %s ON %s %s EXECUTE FUNCTION %s(); ALTER TABLE %[3]s ENABLE ALWAYS TRIGGER %[1]s;",
			name, event, table, how, functionName(l)), lost})
	}
	add(tb.sql(), "satchel_truncate", "AFTER TRUNCATE", "", store.Gone)
	for _, p := range partitions {
		add(p, "satchel_truncate", "AFTER TRUNCATE", "", store.Partial)
	}
	if g.OwnerColumn != "" {
		add(tb.sql(), ownerTrigger, "BEFORE INSERT OR UPDATE OR DELETE", "FOR EACH ROW", store.Intact)
	}
	if tb.partitioned {
		add(tb.sql(), "satchel_row", "AFTER INSERT OR UPDATE OR DELETE", "FOR EACH ROW", store.Gone)
		return list
	}
	add(tb.sql(), "satchel_insert", "AFTER INSERT", "REFERENCING NEW TABLE AS changed", store.Gone)
	add(tb.sql(), "satchel_update", "AFTER UPDATE", "REFERENCING NEW TABLE AS changed", store.Gone)
	add(tb.sql(), "satchel_delete", "AFTER DELETE", "REFERENCING OLD TABLE AS changed", store.Gone)
	add(tb.sql(), "satchel_rekey", "AFTER UPDATE", "FOR EACH ROW WHEN ("+rekeyed(l, tb)+")", store.Gone)
	return list
}

func (t *tx) partitionsOf(tb *table) (names []string, err error) {
	if !tb.partitioned {
		return nil, nil
	}
	rows, err := t.all(`SELECT n.nspname, c.relname, c.relkind = 'f' OR c.relpersistence != 'p' OR NOT pg_has_role(c.relowner, 'USAGE')
		FROM pg_partition_tree($1::oid::regclass) p JOIN pg_class c ON c.oid = p.relid JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE p.level > 0 ORDER BY 1, 2`, number(tb.oid))
	for _, r := range rows {
		if names = append(names, ident(r.text(0), r.text(1))); r.bool(2) {
			return nil, &store.UnfitError{Reason: fmt.Sprintf("its partition %s is foreign, unlogged or another role's; change that, or detach it", r.text(1))}
		}
	}
	return names, err
}

// storageOf returns a text that changes whenever DDL may have changed rows, which
// fires no trigger: a partition that came, went or was away for a while, a table
// rewritten by ALTER ... USING, a column dropped and added again.
func (t *tx) storageOf(tb *table) (string, error) {
	rows, err := t.all(`SELECT string_agg(concat_ws(':', c.oid, c.relfilenode, i.xmin), ',' ORDER BY c.oid)
		FROM pg_class c LEFT JOIN pg_inherits i ON i.inhrelid = c.oid
		WHERE c.oid = ANY ($1::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)))`, number(tb.oid))
	if err != nil {
		return "", err
	}
	return rows[0].text(0) + " " + store.Join(tb.of, ",", func(_ int, c *column) string { return fmt.Sprint(c.number) }), nil
}

func (t *tx) installTriggers(l *wire.Layer, tb *table, g store.Guard) (store.Capture, error) {
	partitions, err := t.partitionsOf(tb)
	if err != nil {
		return 0, err
	}
	storage, err := t.storageOf(tb)
	if err != nil {
		return 0, err
	}
	body := functionBody(l, tb, g)
	found, err := t.all(`SELECT n.nspname, c.relname, g.tgname, g.tgenabled = 'A', f.prosrc = $2, EXISTS (SELECT FROM satchel_sync.notes WHERE layer = $3 AND op = `+noteTruncated+`)
		FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_proc f ON f.oid = g.tgfoid
		WHERE g.tgfoid = to_regproc($1)`, text(functionName(l)), text(body), number(int64(l.ID)))
	if err != nil {
		return 0, err
	}
	capture, sql := store.Intact, ""
	here := place{tb.schema, tb.name, storage}
	if t.tracked[l.ID] != here {
		capture = store.Partial
		sql = fmt.Sprintf("DELETE FROM satchel_sync.tracked WHERE layer = %d; INSERT INTO satchel_sync.tracked VALUES (%[1]d, %s, %s, %s);", l.ID, quote(here.schema), quote(here.name), quote(here.storage))
	}
	if found == nil || !found[0].bool(4) {
		sql += fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %s; REVOKE ALL ON FUNCTION %[1]s() FROM PUBLIC;", functionName(l), spellingSettings, quote(body))
	}
	for _, want := range triggers(l, tb, g, partitions) {
		switch i := slices.IndexFunc(found, func(r row) bool { return ident(r.text(0), r.text(1)) == want.table && r.text(2) == want.name }); {
		case i < 0:
			capture, sql = max(capture, want.lost), sql+want.sql
		case slices.ContainsFunc(found, func(r row) bool { return r.text(2) == want.name && !r.bool(3) }):
			// ENABLE TRIGGER does not restore ALWAYS, so a trigger that was off for a while shows.
			capture, sql = max(capture, store.Partial), sql+want.sql
		}
	}
	for _, r := range found {
		table, inherited := ident(r.text(0), r.text(1)), r.text(2) == ownerTrigger || strings.HasSuffix(r.text(2), "_row")
		if table != tb.sql() && !slices.Contains(partitions, table) && !inherited || table == tb.sql() && r.text(2) == ownerTrigger && g.OwnerColumn == "" {
			sql += fmt.Sprintf("DROP TRIGGER %s ON %s;", ident(r.text(2)), table)
		}
		if r.bool(5) {
			capture = max(capture, store.Partial)
		}
	}
	if sql == "" {
		return capture, nil
	}
	// A seal's snapshot would miss what is committed before the triggers are in place.
	if t.level != store.Write {
		return 0, store.ErrNeedsWrite
	}
	t.tracked[l.ID] = here
	return capture, t.script("LOCK " + tb.sql() + " IN EXCLUSIVE MODE;" + sql)
}
