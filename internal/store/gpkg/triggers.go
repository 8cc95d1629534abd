package gpkg

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// trigger is one of satchel's objects on a user's table.
type trigger struct {
	name, sql string
	// lost is the state of capture if it is missing.
	lost store.Capture
}

func (t *tx) installTriggers(l *wire.Layer, tb *table, g store.Guard) (store.Capture, error) {
	stem := fmt.Sprintf("%s%08x_", prefix, uint32(l.ID))
	found, err := t.objectsWhere(func(o object) bool { return strings.HasPrefix(o.name, stem) })
	if err != nil {
		return 0, err
	}
	capture := store.Intact
	var create []string
	for _, want := range triggers(l, tb, g, stem) {
		i := slices.IndexFunc(found, func(o object) bool { return o.name == want.name && o.owner == foldName(tb.name) })
		switch {
		case i < 0:
			capture = max(capture, want.lost)
		case found[i].sql != want.sql:
			capture = max(capture, min(want.lost, store.Partial))
		default:
			found = slices.Delete(found, i, i+1)
			continue
		}
		create = append(create, want.sql)
	}
	for _, stale := range found {
		if err := t.conn.Run("DROP " + stale.kind + " " + ident(stale.name)); err != nil {
			return 0, err
		}
	}
	for _, sql := range create {
		if err := t.conn.Run(sql); err != nil {
			return 0, fmt.Errorf("installing triggers on %q: %w", tb.name, err)
		}
	}
	return capture, nil
}

// triggers are plain SQL, so that every editor fires them, and name no column
// but the key and the unique ones, since GDAL cannot drop a column that they name.
func triggers(l *wire.Layer, tb *table, g store.Guard, stem string) []trigger {
	table := ident(tb.name)
	key := func(row string) string {
		return store.Join(l.Key, ", ", func(_, i int) string { return row + columnSQL(l, i) })
	}
	note := func(op, row, from string) string {
		return fmt.Sprintf("INSERT INTO %s (layer, op, %s) SELECT %d, %s, %s%s; ",
			notesTable, strings.Join(keyColumns(len(l.Key)), ", "), l.ID, op, key(row), from)
	}
	var out []trigger
	add := func(name, event, when, body string, lost store.Capture) {
		out = append(out, trigger{stem + name, fmt.Sprintf("CREATE TRIGGER %s %s ON %s %sBEGIN %sEND", stem+name, event, table, when, body), lost})
	}
	touched, deleted := fmt.Sprint(store.Touched), fmt.Sprint(store.Deleted)
	rekeyed := store.Join(l.Key, " OR ", func(_, i int) string { return fmt.Sprintf("OLD.%s IS NOT NEW.%[1]s COLLATE BINARY", columnSQL(l, i)) })
	add("insert", "AFTER INSERT", "", note(touched, "NEW.", ""), store.Gone)
	add("update", "AFTER UPDATE", "", note(touched, "NEW.", ""), store.Gone)
	// SQLite leaves this one out of a statement that sets none of these names, so they are all that a key can go by.
	names := key("") + ", rowid, _rowid_, oid"
	if tb.alias && l.Columns[l.Key[0]].Hidden {
		names += ", " + ident(tb.primary[0])
	}
	add("rekey", "AFTER UPDATE OF "+names, "WHEN "+rekeyed+" ", note(deleted, "OLD.", "")+note(fmt.Sprint(store.Rekeyed), "NEW.", ""), store.Gone)
	add("delete", "AFTER DELETE", "", note(deleted, "OLD.", ""), store.Gone)

	// REPLACE deletes the rows that it collides with, and fires no trigger for them.
	victims := ""
	for _, x := range tb.indexes {
		if x.unique && !x.opaque {
			victims += note(touched, "", " FROM "+table+" WHERE "+store.Join(x.columns, " AND ", func(n int, name string) string {
				return fmt.Sprintf("%s = NEW.%[1]s COLLATE %s", ident(name), ident(x.collations[n]))
			}))
		}
	}
	if tb.alias && places(l, tb.primary)[0] < 0 {
		victims += note(touched, "", fmt.Sprintf(" FROM %s WHERE %s = NEW.%[2]s", table, ident(tb.primary[0])))
	}
	if victims != "" {
		add("replace_insert", "BEFORE INSERT", "", victims, store.Partial)
		add("replace_update", "BEFORE UPDATE", "", victims, store.Partial)
	}

	for _, event := range [][2]string{{"INSERT", "NEW."}, {"UPDATE", "OLD."}, {"DELETE", "OLD."}} {
		when, message := "NOT EXISTS (SELECT 1 FROM "+markerTable+") ", g.All
		if message == "" {
			// The plus sign drops the column's affinity, which would keep the index from being used.
			when, message = fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE layer = %d AND %s) AND %s", locksTable, l.ID,
				store.Join(l.Key, " AND ", func(n, i int) string { return fmt.Sprintf("k%d = +%s%s", n, event[1], columnSQL(l, i)) }), when), g.Locked
		}
		add("lock_"+strings.ToLower(event[0]), "BEFORE "+event[0], "WHEN "+when, "SELECT RAISE(ABORT, "+quote(message)+"); ", store.Intact)
	}

	if g.OwnerColumn != "" {
		owner, editor := ident(g.OwnerColumn), "WHEN NOT EXISTS (SELECT 1 FROM "+markerTable+") AND "
		foreign := func(row string) string {
			return fmt.Sprintf("(coalesce(%s%s, '') != '' AND %[1]s%[2]s NOT GLOB %[3]s)", row, owner, quote(anyCase(g.Owner)))
		}
		refuse := "SELECT RAISE(ABORT, " + quote(g.Foreign) + "); "
		add("owner_insert", "BEFORE INSERT", editor+foreign("NEW.")+" ", refuse, store.Intact)
		add("owner_update", "BEFORE UPDATE", editor+"("+foreign("OLD.")+" OR "+foreign("NEW.")+") ", refuse, store.Intact)
		add("owner_delete", "BEFORE DELETE", editor+foreign("OLD.")+" ", refuse, store.Intact)
		stamp := fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s; ", table, owner, quote(g.Owner),
			store.Join(l.Key, " AND ", func(_, i int) string { return fmt.Sprintf("%s = NEW.%[1]s", columnSQL(l, i)) }))
		for _, event := range []string{"INSERT", "UPDATE"} {
			add("owner_stamp_"+strings.ToLower(event), "AFTER "+event, editor+"coalesce(NEW."+owner+", '') = '' ", stamp, store.Intact)
		}
	}

	if l.Columns[l.Key[0]].Hidden && !tb.alias {
		// VACUUM renumbers the rows of a table that has no index. This one holds nothing.
		out = append(out, trigger{stem + "rowids", "CREATE INDEX " + stem + "rowids ON " + table + " (0 + 0) WHERE 0", store.Gone})
	}
	return out
}

// anyCase returns a GLOB pattern for what [strings.EqualFold] takes for name.
// NOCASE would fold only ASCII, and lock a unit out of rows that central gives it.
func anyCase(name string) string {
	var pattern []rune
	for _, r := range name {
		forms := []rune{r}
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			forms = append(forms, other)
		}
		if len(forms) > 1 || strings.ContainsRune("*?[", r) {
			forms = slices.Concat([]rune{'['}, forms, []rune{']'})
		}
		pattern = append(pattern, forms...)
	}
	return string(pattern)
}
