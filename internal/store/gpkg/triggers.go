package gpkg

import (
	"fmt"
	"slices"
	"strings"
	"time"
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

// installTriggers brings a layer's triggers up to date, and returns the state that it found them in.
func (t *tx) installTriggers(l *wire.Layer, tb *table, g store.Guard) (store.Capture, error) {
	stem := fmt.Sprintf("%s%08x_", prefix, uint32(l.ID))
	found, err := t.meta.objectsWhere(func(o object) bool { return strings.HasPrefix(o.name, stem) })
	if err != nil {
		return 0, err
	}
	capture := store.Intact
	var create []trigger
	for _, want := range t.triggers(l, tb, g, stem) {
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
		create = append(create, want)
	}
	for _, stale := range found {
		if err := t.conn.Run("DROP " + stale.kind + " " + ident(stale.name)); err != nil {
			return 0, err
		}
	}
	if t.zone != time.UTC && hasTimes(l) {
		if err := t.keepZone(); err != nil {
			return 0, err
		}
	}
	for _, want := range create {
		if err := t.register.createOn(tb.name, want.name, want.sql); err != nil {
			return 0, fmt.Errorf("installing triggers on %q: %w", tb.name, err)
		}
	}
	return capture, nil
}

// triggers returns the objects that a layer needs, with names that start with stem. They are plain SQL,
// so that every editor fires them. GDAL cannot drop a column that a trigger names, so in a layer of this
// engine's they name only the key, the unique ones and the owner.
func (t *tx) triggers(l *wire.Layer, tb *table, g store.Guard, stem string) []trigger {
	set := triggerSet{layer: l, table: tb, stem: stem, zoned: t.zone != time.UTC}
	set.addNoting()
	set.addReplace()
	set.addLocks(g)
	if g.OwnerColumn != "" {
		set.addOwner(g)
	}
	if !tb.withoutRowid {
		set.addFills()
	}
	if !tb.withoutRowid && set.zoned {
		set.addTimes()
	}
	set.addChecks()
	if l.Columns[l.Key[0]].Hidden && !tb.keyIsRowid {
		// VACUUM renumbers the rows of a table that has no index. This one holds nothing.
		sql := "CREATE INDEX " + stem + "rowids ON " + ident(tb.name) + " (0 + 0) WHERE 0"
		set.list = append(set.list, trigger{name: stem + "rowids", sql: sql, lost: store.Gone})
	}
	return set.list
}

// triggerSet gathers the triggers of one layer.
type triggerSet struct {
	// zoned says that the editors' clocks do not show UTC.
	zoned bool
	layer *wire.Layer
	table *table
	stem  string
	list  []trigger
}

// byEditor is true of every write but satchel's own.
const byEditor = "NOT EXISTS (SELECT 1 FROM " + markerTable + ") "

// add appends a trigger. when and body end in a space, unless they are empty.
func (s *triggerSet) add(suffix, event, when, body string, lost store.Capture) {
	name := s.stem + suffix
	sql := fmt.Sprintf("CREATE TRIGGER %s %s ON %s %sBEGIN %sEND", name, event, ident(s.table.name), when, body)
	s.list = append(s.list, trigger{name: name, sql: sql, lost: lost})
}

// setOwn returns the statement that makes an assignment in the row which has fired a trigger.
func (s *triggerSet) setOwn(assignment string) string {
	return "UPDATE " + ident(s.table.name) + " SET " + assignment + " WHERE _rowid_ = NEW._rowid_; "
}

// key lists the key's columns, each after row, which is "OLD.", "NEW." or empty.
func (s *triggerSet) key(row string) string {
	return store.Join(s.layer.Key, ", ", func(_, i int) string { return row + columnSQL(s.layer, i) })
}

// note returns the statement that notes the key of row. from is the FROM clause that row needs, if any.
func (s *triggerSet) note(op int, row, from string) string {
	return fmt.Sprintf("INSERT INTO %s (layer, op, %s) SELECT %d, %d, %s%s; ",
		notesTable, strings.Join(keyColumns(len(s.layer.Key)), ", "), s.layer.ID, op, s.key(row), from)
}

// addNoting adds the triggers that note the key of each row that is written.
func (s *triggerSet) addNoting() {
	l, tb := s.layer, s.table
	touched := s.note(store.Touched, "NEW.", "")
	deleted := s.note(store.Deleted, "OLD.", "")
	s.add("insert", "AFTER INSERT", "", s.note(store.Inserted, "NEW.", ""), store.Gone)
	s.add("update", "AFTER UPDATE", "", touched, store.Gone)

	// SQLite skips this trigger in a statement that sets none of these names, so they include every name of the rowid.
	names := s.key("") + ", rowid, _rowid_, oid"
	if tb.keyIsRowid && l.Columns[l.Key[0]].Hidden {
		names += ", " + ident(tb.primary[0])
	}
	rekeyed := store.Join(l.Key, " OR ", func(_, i int) string {
		return fmt.Sprintf("OLD.%s IS NOT NEW.%[1]s COLLATE BINARY", columnSQL(l, i))
	})
	s.add("rekey", "AFTER UPDATE OF "+names, "WHEN "+rekeyed+" ", deleted+s.note(store.Rekeyed, "NEW.", ""), store.Gone)
	s.add("delete", "AFTER DELETE", "", deleted, store.Gone)
}

// addReplace adds the triggers that note the rows which a write collides with.
// REPLACE deletes those rows, and fires no trigger for them.
func (s *triggerSet) addReplace() {
	tb := s.table
	from := " FROM " + ident(tb.name) + " WHERE "
	body := ""
	for _, x := range tb.indexes {
		if x.unique && !x.opaque {
			collides := store.Join(x.columns, " AND ", func(n int, name string) string {
				return fmt.Sprintf("%s = NEW.%[1]s COLLATE %s", ident(name), ident(x.collations[n]))
			})
			body += s.note(store.Touched, "", from+collides)
		}
	}
	if tb.keyIsRowid && places(s.layer, tb.primary)[0] < 0 {
		body += s.note(store.Touched, "", from+fmt.Sprintf("%s = NEW.%[1]s", ident(tb.primary[0])))
	}
	if body != "" {
		s.add("replace_insert", "BEFORE INSERT", "", body, store.Partial)
		s.add("replace_update", "BEFORE UPDATE", "", body, store.Partial)
	}
}

// addLocks adds the triggers that refuse an editor's change to a locked row, or to any row if the guard says so.
func (s *triggerSet) addLocks(g store.Guard) {
	l := s.layer
	for _, on := range []struct{ event, row string }{
		{event: "INSERT", row: "NEW."},
		{event: "UPDATE", row: "OLD."},
		{event: "DELETE", row: "OLD."},
	} {
		when := byEditor
		message := g.All
		if message == "" {
			// The plus sign drops the column's affinity, which would keep the index from being used.
			match := store.Join(l.Key, " AND ", func(n, i int) string { return fmt.Sprintf("k%d = +%s%s", n, on.row, columnSQL(l, i)) })
			when = fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE layer = %d AND %s) AND %s", locksTable, l.ID, match, byEditor)
			message = g.Locked
		}
		s.add("lock_"+strings.ToLower(on.event), "BEFORE "+on.event, "WHEN "+when, raise(message), store.Intact)
	}
}

// addOwner adds the triggers that keep editors to this unit's rows, and fill in the owner where it is empty.
func (s *triggerSet) addOwner(g store.Guard) {
	l := s.layer
	owner := ident(g.OwnerColumn)
	const when = "WHEN " + byEditor + "AND "
	foreign := func(row string) string {
		return fmt.Sprintf("(coalesce(%s%s, '') != '' AND %[1]s%[2]s NOT GLOB %[3]s)", row, owner, quote(anyCase(g.Owner)))
	}
	refuse := raise(g.Foreign)
	s.add("owner_insert", "BEFORE INSERT", when+foreign("NEW.")+" ", refuse, store.Intact)
	s.add("owner_update", "BEFORE UPDATE", when+"("+foreign("OLD.")+" OR "+foreign("NEW.")+") ", refuse, store.Intact)
	s.add("owner_delete", "BEFORE DELETE", when+foreign("OLD.")+" ", refuse, store.Intact)

	sameRow := store.Join(l.Key, " AND ", func(_, i int) string { return fmt.Sprintf("%s = NEW.%[1]s", columnSQL(l, i)) })
	fill := fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s; ", ident(s.table.name), owner, quote(g.Owner), sameRow)
	for _, event := range []string{"INSERT", "UPDATE"} {
		s.add("owner_stamp_"+strings.ToLower(event), "AFTER "+event, when+"coalesce(NEW."+owner+", '') = '' ", fill, store.Intact)
	}
}

func raise(message string) string { return "SELECT RAISE(ABORT, " + quote(message) + "); " }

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
