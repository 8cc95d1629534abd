package postgis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Conform implements [store.Tx].
func (t *tx) Conform(l *wire.Layer, others []*wire.Layer, had store.Constraints) (complete bool, err error) {
	if err := t.locks.need(l); err != nil {
		return false, err
	}
	if t.level != store.Write {
		return false, store.ErrNeedsWrite
	}
	delete(t.tables, l.ID)
	tb, err := t.tableOf(l)
	if err != nil {
		return false, err
	}
	defer delete(t.tables, l.ID)
	indexes, err := t.catalog.indexes(tb)
	if err != nil {
		return false, err
	}
	// A table cannot be altered while its deferred checks are pending.
	if err := t.script("SET CONSTRAINTS ALL IMMEDIATE;" + commentSQL(l, tb)); err != nil {
		return false, err
	}
	labels := labelSQL(l, tb)
	for _, sql := range slices.Concat(labels, loosenSQL(l, tb, indexes, had)) {
		if _, err := t.try(sql); err != nil {
			return false, err
		}
	}
	// A new label cannot be used until the transaction has committed.
	complete = labels == nil
	for _, sql := range tightenSQL(l, tb, indexes, had) {
		waits, err := t.ddl.addIfPossible(l, sql)
		if err != nil {
			return false, err
		}
		complete = complete && !waits
	}
	if err := t.ddl.conformDomains(l); err != nil {
		return false, err
	}
	if err := t.ddl.admitStandIns(l, others, tb); err != nil {
		return false, err
	}
	if err := t.ddl.link(l, others, tb.place); err != nil {
		return false, err
	}
	return complete, t.script("SET CONSTRAINTS ALL DEFERRED")
}

// labelSQL adds the labels that central's enums have gained.
func labelSQL(l *wire.Layer, tb *table) (statements []string) {
	for i, c := range tb.synced {
		choices := l.Columns[i].Choices
		for n, label := range choices {
			if c.labels == nil || slices.Contains(c.labels, label) {
				continue
			}
			where := "BEFORE " + quote(c.labels[0])
			if n > 0 {
				where = "AFTER " + quote(choices[n-1])
			}
			statements = append(statements, fmt.Sprintf("ALTER TYPE %s ADD VALUE IF NOT EXISTS %s %s", c.base, quote(label), where))
		}
	}
	return statements
}

// These find what one of a layer's statements has made.
var (
	madeConstraint = lazy.Regexp(`^ALTER TABLE .*? ADD CONSTRAINT ("(?:[^"]|"")*") `)
	madeIndex      = lazy.Regexp(`^CREATE (?:UNIQUE )?INDEX ("(?:[^"]|"")*"|\S+) ON `)
)

// defaultsOf returns the statements that set a layer's defaults.
func defaultsOf(l *wire.Layer, tb *table) []string {
	if l.Origin.Engine != Engine {
		return defaultSQL(l, tb)
	}
	return slices.DeleteFunc(slices.Clone(l.Origin.Finish), func(sql string) bool {
		return !slices.ContainsFunc(tb.synced, func(c *column) bool { return strings.HasPrefix(sql, setDefaultSQL(tb, c)) })
	})
}

// loosenSQL drops the defaults and constraints that central no longer has.
func loosenSQL(l *wire.Layer, tb *table, indexes []index, had store.Constraints) (statements []string) {
	alter := "ALTER TABLE " + tb.sql()
	defaults := defaultsOf(l, tb)
	for i, c := range tb.synced {
		def := &l.Columns[i]
		setsDefault := func(sql string) bool { return strings.HasPrefix(sql, setDefaultSQL(tb, c)) }
		hasDefault := slices.ContainsFunc(defaults, setsDefault)
		if c.defaultSQL != "" && !hasDefault && !l.IsKey(i) {
			statements = append(statements, alter+" ALTER COLUMN "+ident(c.name)+" DROP DEFAULT")
		}
		// A definition leaves NOT NULL out for a column that is filled, which this table's own default does.
		filledHere := hasDefault && def.Default == nil
		if c.notNull && !def.NotNull && !filledHere && !l.IsKey(i) {
			statements = append(statements, alter+" ALTER COLUMN "+ident(c.name)+" DROP NOT NULL")
		}
	}
	if l.Origin.Engine != Engine {
		for _, x := range indexes {
			if x.unique && !x.primary && slices.ContainsFunc(had.Dropped(l), func(columns []string) bool { return x.isOn(l, columns) }) {
				statements = append(statements, "DROP INDEX "+ident(tb.schema, x.name))
			}
		}
		return statements
	}
	for _, sql := range had.Finish {
		if slices.Contains(l.Origin.Finish, sql) || strings.Contains(sql, `" PRIMARY KEY (`) {
			continue
		}
		if m := madeConstraint().FindStringSubmatch(sql); m != nil {
			statements = append(statements, alter+" DROP CONSTRAINT IF EXISTS "+m[1])
		} else if m := madeIndex().FindStringSubmatch(sql); m != nil {
			statements = append(statements, "DROP INDEX IF EXISTS "+ident(tb.schema)+"."+m[1])
		}
	}
	return statements
}

// tightenSQL adds the defaults and constraints that central has gained.
func tightenSQL(l *wire.Layer, tb *table, indexes []index, had store.Constraints) []string {
	statements := defaultsOf(l, tb)
	for i, c := range tb.synced {
		if l.Columns[i].NotNull && !c.notNull {
			statements = append(statements, "ALTER TABLE "+tb.sql()+" ALTER COLUMN "+ident(c.name)+" SET NOT NULL")
		}
	}
	if l.Origin.Engine == Engine {
		for _, sql := range l.Origin.Finish {
			if !slices.Contains(had.Finish, sql) && !slices.Contains(statements, sql) {
				statements = append(statements, sql)
			}
		}
		return statements
	}
	for _, wanted := range l.Indexes {
		has := func(x index) bool { return x.unique && slices.Equal(tb.places(x.columns), wanted.Columns) }
		if wanted.Unique && !slices.ContainsFunc(indexes, has) {
			statements = append(statements, createIndexSQL(l, tb, wanted))
		}
	}
	return statements
}

// Respell implements [store.Tx]. PostgreSQL shows each editor the times in that editor's own zone.
func (*tx) Respell(*wire.Layer, *time.Location) error { return nil }

// RestoreKey implements [store.Tx]. It gives the key a unique index, and a numbered one a counter.
func (t *tx) RestoreKey(l *wire.Layer, _ []*wire.Layer, _ bool) error {
	if err := t.locks.need(l); err != nil {
		return err
	}
	delete(t.tables, l.ID)
	tb, err := t.tableOf(l)
	if err != nil || tb.view {
		return err
	}
	defer delete(t.tables, l.ID)
	indexes, err := t.catalog.indexes(tb)
	if err != nil || tb.hasKey(l, indexes) {
		return err
	}
	statements := []string{fmt.Sprintf("ALTER TABLE %s ADD UNIQUE (%s)", tb.sql(), names(l, l.Key))}
	if key := tb.synced[l.Key[0]]; l.Numbered && key.sequence == "" {
		alter := "ALTER TABLE " + tb.sql() + " ALTER COLUMN " + ident(key.name)
		statements = append(statements, alter+" SET NOT NULL", alter+" ADD GENERATED BY DEFAULT AS IDENTITY")
	}
	for _, sql := range statements {
		if _, err := t.try(sql); err != nil {
			return err
		}
	}
	return nil
}
