package gpkg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Conform implements [store.Tx].
func (t *tx) Conform(l *wire.Layer, others []*wire.Layer, had store.Constraints) (complete bool, err error) {
	tb, err := t.fitTable(l)
	if err != nil || tb.view {
		return true, err
	}
	defer delete(t.tables, l.ID)
	complete, err = t.remodel.conformColumns(l, others, tb)
	if err != nil {
		return false, err
	}
	indexed, err := t.remodel.conformIndexes(l, tb, had)
	if err == nil {
		err = t.remodel.conformGeometry(l, tb)
	}
	if err == nil {
		err = cmp.Or(t.meta.writeComments(l), t.meta.renewCatalog(l))
	}
	return complete && indexed, err
}

// errBroken undoes a constraint that rows break.
var errBroken = errors.New("rows break the constraint")

// conformColumns gives the table its layer's NOT NULL, DEFAULT and CHECK clauses. If rows break one, it only takes
// away those that are to go.
func (t remodeller) conformColumns(l *wire.Layer, others []*wire.Layer, tb *table) (complete bool, err error) {
	present := parseTable(tb.sql)
	wanted := wantedSQL(l, others, tb)
	if sameRules(present, wanted) {
		return true, nil
	}
	if err := t.keepOldDefaults(tb, present, wanted); err != nil {
		return false, err
	}
	err = t.Savepoint(func() error {
		if err := t.setTableSQL(tb, wanted.String()); err != nil {
			return err
		}
		verdict, err := t.conn.One("SELECT * FROM pragma_quick_check(?)", text(tb.name))
		if errors.Is(err, sqlite3.ERROR) || err == nil && verdict.Data != "ok" {
			return errBroken
		}
		return err
	})
	if !errors.Is(err, errBroken) {
		return true, err
	}
	return false, t.setTableSQL(tb, withoutNewConstraints(present, wanted).String())
}

// wantedSQL returns a table's SQL with the rules that its layer asks for.
func wantedSQL(l *wire.Layer, others []*wire.Layer, tb *table) tableSQL {
	sql := parseTable(tb.sql)
	if l.Origin.Engine == Engine {
		sql.takeRules(l, parseTable(strings.Join(l.Origin.Create, "")))
		return sql
	}
	for i, c := range l.Columns {
		if p := sql.column(c.Name); p != nil && !l.IsNumber(i) {
			ownChecks := slices.DeleteFunc(p.rules, func(rule string) bool { return ruleKind(rule) != "check" })
			p.rules = append(ownChecks, columnRules(l, i)...)
		}
	}
	sql.takeActions(l, others)
	// The first release declared the key apart from its column, where QGIS does not see it. Its index stays the first.
	key := ident(l.Columns[l.Key[0]].Name)
	apart := slices.IndexFunc(sql.parts, func(p tablePart) bool { return p.rest == "UNIQUE ("+key+")" })
	if apart >= 0 && strings.Count(keywords(tb.sql), "UNIQUE") == 1 && tb.keyIsRowid {
		sql.parts = slices.Delete(sql.parts, apart, apart+1)
		sql.column(l.Columns[l.Key[0]].Name).rest += " UNIQUE"
	}
	return sql
}

// takeActions has the foreign keys that satchel has made do what central's do.
func (t *tableSQL) takeActions(l *wire.Layer, others []*wire.Layer) {
	for _, r := range l.References {
		parent := slices.IndexFunc(others, func(other *wire.Layer) bool { return other.ID == r.Layer })
		if parent < 0 || slices.Max(r.To) >= len(others[parent].Columns) {
			continue
		}
		key := foreignKeySQL(l, r, others[parent])
		if at := slices.IndexFunc(t.parts, func(p tablePart) bool { return strings.HasPrefix(p.rest, key) }); at >= 0 {
			t.parts[at].rest = key + actionsSQL(r)
		}
	}
}

// takeRules gives a layer's columns the rules that they have in another table, and takes that one's own checks too.
func (t *tableSQL) takeRules(l *wire.Layer, from tableSQL) {
	for i, c := range l.Columns {
		if own, theirs := t.column(c.Name), from.column(c.Name); own != nil && theirs != nil && !l.IsKey(i) {
			own.rules = theirs.rules
		}
	}
	t.parts = slices.DeleteFunc(t.parts, tablePart.isCheck)
	for _, p := range from.parts {
		if p.isCheck() {
			t.parts = append(t.parts, p)
		}
	}
}

// sameRules reports whether two spellings of one table differ at most in the order of their clauses.
func sameRules(a, b tableSQL) bool {
	clauses := func(t tableSQL) (all []string) {
		for _, p := range t.parts {
			for _, clause := range append([]string{p.rest}, p.rules...) {
				all = append(all, p.name+" "+clause)
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	return slices.Equal(clauses(a), clauses(b))
}

// withoutNewConstraints returns wanted without each NOT NULL and CHECK that present lacks.
func withoutNewConstraints(present, wanted tableSQL) tableSQL {
	for i := range wanted.parts {
		p := &wanted.parts[i]
		p.rules = slices.DeleteFunc(slices.Clone(p.rules), func(rule string) bool {
			has := func(other tablePart) bool { return other.name == p.name && slices.Contains(other.rules, rule) }
			return ruleKind(rule) != "default" && !slices.ContainsFunc(present.parts, has)
		})
	}
	wanted.parts = slices.DeleteFunc(wanted.parts, func(p tablePart) bool { return p.isCheck() && len(p.rules) == 0 })
	return wanted
}

// keepOldDefaults writes out the values that rows have only by a default which is about to change. SQLite stores
// nothing in the older rows for a column that was added later.
func (t remodeller) keepOldDefaults(tb *table, present, wanted tableSQL) error {
	defaults := func(t tableSQL, name string) []string {
		return slices.DeleteFunc(slices.Clone(t.column(name).rules), func(rule string) bool { return ruleKind(rule) != "default" })
	}
	changed := slices.IndexFunc(tb.columns, func(c column) bool {
		return present.column(c.name) != nil && !slices.Equal(defaults(present, c.name), defaults(wanted, c.name))
	})
	if changed < 0 {
		return nil
	}
	// Setting any column stores them all.
	sql := fmt.Sprintf("UPDATE %s SET %s = %[2]s", ident(tb.name), ident(tb.columns[changed].name))
	return t.withoutTriggers(tb, func() error { return t.conn.Run(sql) })
}

// setTableSQL replaces a table's SQL. The new one must have the same columns and indexes, in the same order.
func (t remodeller) setTableSQL(tb *table, sql string) error {
	version, err := t.conn.One("PRAGMA schema_version")
	if err != nil {
		return err
	}
	return t.conn.Exec(fmt.Sprintf(`PRAGMA writable_schema = ON;
		UPDATE sqlite_master SET sql = %s WHERE type = 'table' AND name = %s;
		PRAGMA schema_version = %d;
		PRAGMA writable_schema = RESET`, quote(sql), quote(tb.name), version.Num+1))
}

// withoutTriggers runs fn, which changes no row's meaning, with no trigger on the table.
func (t *tx) withoutTriggers(tb *table, fn func() error) error {
	triggers, err := t.conn.All("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE ORDER BY rowid",
		text(tb.name))
	for _, r := range triggers {
		err = cmp.Or(err, t.conn.Run("DROP TRIGGER "+ident(r[0].Data)))
	}
	if err == nil {
		err = fn()
	}
	for _, r := range triggers {
		err = cmp.Or(err, t.conn.Run(r[1].Data))
	}
	return err
}

// conformIndexes drops the indexes that central has dropped, and makes those that it has gained. It reports false if
// rows keep it from making one.
func (t remodeller) conformIndexes(l *wire.Layer, tb *table, had store.Constraints) (complete bool, err error) {
	for _, x := range tb.indexes {
		isOn := func(columns []string) bool { return x.unique && slices.EqualFunc(x.columns, columns, sameName) }
		gone := slices.ContainsFunc(had.Dropped(l), isOn)
		if l.Origin.Engine == Engine {
			gone = slices.Contains(had.Finish, x.sql) && !slices.Contains(l.Origin.Finish, x.sql)
		}
		if gone && x.sql != "" {
			err = cmp.Or(err, t.conn.Run("DROP INDEX "+ident(x.name)))
		}
	}
	complete = true
	for _, sql := range missingIndexes(l, tb) {
		// Central still enforces one that cannot be made here.
		switch failure := t.define([]string{sql}, "CREATE INDEX ", "CREATE UNIQUE INDEX "); {
		case errors.Is(failure, sqlite3.CONSTRAINT):
			complete = false
		case !errors.Is(failure, sqlite3.ERROR):
			err = cmp.Or(err, failure)
		}
	}
	return complete, err
}

// missingIndexes returns the statements that make the indexes which a table lacks.
func missingIndexes(l *wire.Layer, tb *table) (statements []string) {
	if l.Origin.Engine == Engine {
		return slices.DeleteFunc(slices.Clone(l.Origin.Finish), func(sql string) bool {
			return slices.ContainsFunc(tb.indexes, func(x index) bool { return x.sql == sql })
		})
	}
	n := 0
	for _, wanted := range l.Indexes {
		has := func(x index) bool { return x.unique && slices.Equal(places(l, x.columns), wanted.Columns) }
		if !wanted.Unique || slices.ContainsFunc(tb.indexes, has) {
			continue
		}
		for n++; slices.ContainsFunc(tb.indexes, func(x index) bool { return sameName(x.name, indexName(l, n)) }); {
			n++
		}
		statements = append(statements, indexSQL(l, wanted, n))
	}
	return statements
}

// Widen implements [store.Tx]. SQLite stores any value in any column.
func (*tx) Widen(*wire.Layer, wire.Row) (bool, error) { return false, nil }
