package postgis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The op of a note. The first three are those of a [store.Stamp], and the last is [store.Inserted].
const (
	noteTouched   = "0"
	noteDeleted   = "1"
	noteRekeyed   = "2"
	noteTruncated = "3"
	noteInserted  = "4"
)

// functionName is the name of a layer's trigger function.
func functionName(l *wire.Layer) string {
	return fmt.Sprintf("satchel_sync.capture_%08x", uint32(l.ID))
}

// integerKey reports whether notes and locks keep the key as a number.
func integerKey(l *wire.Layer, tb *table) bool {
	return len(l.Key) == 1 && tb.synced[l.Key[0]].isInteger()
}

// rekeyed returns the condition under which an update changes a row's key.
func rekeyed(l *wire.Layer, tb *table) string {
	return store.Join(l.Key, " OR ", func(_, i int) string {
		if tb.synced[i].isInteger() {
			return fmt.Sprintf("OLD.%s != NEW.%[1]s", ident(tb.synced[i].name))
		}
		return fmt.Sprintf(`OLD.%s::text != NEW.%[1]s::text COLLATE "C"`, ident(tb.synced[i].name))
	})
}

// noteSQL returns the statement that notes the key of row. from is the FROM clause that row needs, if any.
func noteSQL(l *wire.Layer, tb *table, op, row, from string) string {
	column := "n"
	key := row + "." + ident(tb.synced[l.Key[0]].name)
	if !integerKey(l, tb) {
		column = "key"
		key = "ARRAY[" + store.Join(l.Key, ", ", func(_, i int) string { return row + "." + ident(tb.synced[i].name) + "::text" }) + "]"
	}
	return fmt.Sprintf("INSERT INTO satchel_sync.notes (layer, op, %s) SELECT %d, %s, %s%s;", column, l.ID, op, key, from)
}

// lockedSQL returns the condition that row is locked, or with no row, that any of the layer's rows is.
func lockedSQL(l *wire.Layer, tb *table, row, from string) string {
	var match string
	switch {
	case row == "":
		match = "true"
	case integerKey(l, tb):
		match = "k.n = " + row + "." + ident(tb.synced[l.Key[0]].name)
	default:
		match = store.Join(l.Key, " AND ", func(n, i int) string {
			return fmt.Sprintf("k.key[%d]::%s = %s.%s", n+1, tb.synced[i].base, row, ident(tb.synced[i].name))
		})
	}
	// OFFSET keeps the casts away from other layers' keys.
	return fmt.Sprintf("EXISTS (SELECT FROM satchel_sync.locks WHERE layer = %d) AND "+
		"EXISTS (SELECT FROM (SELECT * FROM satchel_sync.locks WHERE layer = %[1]d OFFSET 0) AS k%s WHERE %s)",
		l.ID, strings.Replace(from, " FROM", ",", 1), match)
}

// functionBody returns a layer's trigger function, which notes keys and refuses edits of what is locked.
// It runs with its owner's rights, so editors need none on satchel's schema.
func functionBody(l *wire.Layer, tb *table, g store.Guard) string {
	note := func(op, row, from string) string { return noteSQL(l, tb, op, row, from) }
	guard := func(row, from string) string {
		refused := "true"
		message := g.All
		if message == "" {
			refused = lockedSQL(l, tb, row, from)
			message = g.Locked
		} else if from != "" {
			refused = "EXISTS (SELECT" + from + ")"
		}
		return fmt.Sprintf("IF %s AND NOT EXISTS (SELECT FROM satchel_sync.marker) THEN RAISE object_in_use USING MESSAGE = %s; END IF;",
			refused, quote(message))
	}
	const changed = " FROM changed AS c"
	return strings.Join([]string{
		"BEGIN" + ownerCheck(g),
		"IF TG_OP = 'TRUNCATE' THEN",
		guard("", ""),
		fmt.Sprintf("INSERT INTO satchel_sync.notes (layer, op) VALUES (%d, %s);", l.ID, noteTruncated),

		"ELSIF TG_LEVEL = 'STATEMENT' THEN",
		guard("c", changed),
		"IF TG_OP = 'DELETE' THEN", note(noteDeleted, "c", changed),
		"ELSIF TG_OP = 'INSERT' THEN", note(noteInserted, "c", changed),
		"ELSE", note(noteTouched, "c", changed),
		"END IF;",

		"ELSIF TG_OP = 'DELETE' THEN",
		guard("OLD", ""),
		note(noteDeleted, "OLD", ""),

		"ELSIF TG_OP = 'UPDATE' AND (" + rekeyed(l, tb) + ") THEN",
		guard("OLD", ""),
		note(noteDeleted, "OLD", ""),
		note(noteRekeyed, "NEW", ""),

		"ELSIF TG_OP = 'INSERT' THEN",
		guard("NEW", ""),
		note(noteInserted, "NEW", ""),

		"ELSE",
		guard("NEW", ""),
		note(noteTouched, "NEW", ""),
		"END IF;",
		"RETURN NULL;",
		"END",
	}, "\n")
}

// ownerCheck keeps a unit's editors to its own rows, and fills in the owner where it is empty.
func ownerCheck(g store.Guard) string {
	if g.OwnerColumn == "" {
		return ""
	}
	return fmt.Sprintf(`
IF TG_WHEN = 'BEFORE' THEN
IF NOT EXISTS (SELECT FROM satchel_sync.marker) THEN
IF lower(OLD.%[1]s) NOT IN ('', lower(%[2]s)) OR lower(NEW.%[1]s) NOT IN ('', lower(%[2]s)) `+
		`THEN RAISE insufficient_privilege USING MESSAGE = %[3]s; END IF;
IF TG_OP != 'DELETE' AND coalesce(NEW.%[1]s, '') = '' THEN NEW.%[1]s := %[2]s; END IF;
END IF;
IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
RETURN NEW;
END IF;`, ident(localName(g.OwnerColumn)), quote(g.Owner), quote(g.Foreign))
}

// trigger is one of satchel's, on a table or a partition.
type trigger struct {
	table, name, sql string
	// lost is the state of capture if it is missing.
	lost store.Capture
}

const ownerTrigger = "satchel_owner"

// triggers returns those that a layer needs. They fire for each statement, which costs a bulk update least. A write
// straight to a partition fires none of those on its parent, so a partitioned
// table has them for each row, which every partition inherits.
func triggers(l *wire.Layer, tb *table, g store.Guard, partitions []string) (list []trigger) {
	add := func(table, name, event, how string, lost store.Capture) {
		sql := fmt.Sprintf("CREATE OR REPLACE TRIGGER %s %s ON %s %s EXECUTE FUNCTION %s(); ALTER TABLE %[3]s ENABLE ALWAYS TRIGGER %[1]s;",
			name, event, table, how, functionName(l))
		list = append(list, trigger{table: table, name: name, sql: sql, lost: lost})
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
// rewritten by ALTER ... USING, a column dropped and added again.
func (cat catalog) storageOf(tb *table) (string, error) {
	const query = `SELECT string_agg(concat_ws(':', c.oid, c.relfilenode, i.xmin), ',' ORDER BY c.oid)
		FROM pg_class c LEFT JOIN pg_inherits i ON i.inhrelid = c.oid
		WHERE c.oid = ANY ($1::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)))`
	var files string
	if _, err := cat.scanRow(query, []param{number(tb.oid)}, orEmpty(&files)); err != nil {
		return "", err
	}
	return files + " " + store.Join(tb.synced, ",", func(_ int, c *column) string { return fmt.Sprint(c.number) }), nil
}

// installedTrigger is a trigger that calls a layer's function, as installedSQL finds it.
type installedTrigger struct {
	Schema, Table, Name string
	// Always says that it is enabled as satchel left it.
	Always bool
	// Current says that the function has the body $2, and Truncated that the layer $3 has a note of a TRUNCATE.
	Current, Truncated bool
}

const installedSQL = `SELECT n.nspname, c.relname, g.tgname, g.tgenabled = 'A', f.prosrc = $2,
		EXISTS (SELECT FROM satchel_sync.notes WHERE layer = $3 AND op = ` + noteTruncated + `)
	FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_proc f ON f.oid = g.tgfoid
	WHERE g.tgfoid = to_regproc($1)`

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
	found, err := collect(t.session, pgx.RowToStructByPos[installedTrigger], installedSQL,
		text(functionName(l)), text(body), number(int64(l.ID)))
	if err != nil {
		return 0, err
	}
	capture := store.Intact
	var sql string
	here := place{schema: tb.schema, name: tb.name, storage: storage}
	if t.tracked[l.ID] != here {
		capture = store.Partial
		sql = fmt.Sprintf("DELETE FROM satchel_sync.tracked WHERE layer = %d; INSERT INTO satchel_sync.tracked VALUES (%[1]d, %s, %s, %s);",
			l.ID, quote(here.schema), quote(here.name), quote(here.storage))
	}
	if len(found) == 0 || !found[0].Current {
		sql += fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %s; "+
			"REVOKE ALL ON FUNCTION %[1]s() FROM PUBLIC;", functionName(l), spellingSettings, quote(body))
	}
	for _, want := range triggers(l, tb, g, partitions) {
		isWanted := func(r installedTrigger) bool { return ident(r.Schema, r.Table) == want.table && r.Name == want.name }
		// ENABLE TRIGGER does not restore ALWAYS, so a trigger that was off for a while shows.
		wasDisabled := func(r installedTrigger) bool { return r.Name == want.name && !r.Always }
		switch {
		case !slices.ContainsFunc(found, isWanted):
			capture = max(capture, want.lost)
			sql += want.sql
		case slices.ContainsFunc(found, wasDisabled):
			capture = max(capture, store.Partial)
			sql += want.sql
		}
	}
	for _, r := range found {
		table := ident(r.Schema, r.Table)
		inherited := r.Name == ownerTrigger || strings.HasSuffix(r.Name, "_row")
		onOtherTable := table != tb.sql() && !slices.Contains(partitions, table) && !inherited
		unneeded := table == tb.sql() && r.Name == ownerTrigger && g.OwnerColumn == ""
		if onOtherTable || unneeded {
			sql += fmt.Sprintf("DROP TRIGGER %s ON %s;", ident(r.Name), table)
		}
		if r.Truncated {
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
