package postgis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Track implements [store.Tx].
func (t *tx) Track(l *wire.Layer, g store.Guard) (store.Table, error) {
	delete(t.tables, l.ID)
	tb, err := t.tableOf(l)
	if m, ok := t.fresh[l.ID]; ok && !m.finished && err == nil {
		m.finished = true
		err = t.ddl.finish(l, tb)
		t.fresh[l.ID] = m
		if err == nil {
			// Inspect the table again, now that it has its indexes and defaults.
			return t.Track(l, g)
		}
	}
	switch {
	case errors.Is(err, store.ErrNoTable):
		return store.Table{}, tableGone()
	case err != nil:
		return store.Table{}, err
	case tb.unfit != "":
		return store.Table{}, &store.UnfitError{Reason: tb.unfit}
	case tb.view && !g.Derived:
		return store.Table{}, &store.UnfitError{Reason: "a view has taken its table's name; give the view another"}
	}
	facts, err := t.facts(l, tb)
	switch {
	case err != nil:
	case g.Derived:
		facts.Capture, err = t.trackView(l, tb)
	default:
		facts.Capture, err = t.installTriggers(l, tb, g)
	}
	return facts, err
}

// TrackTogether implements [store.Tx].
func (*tx) TrackTogether(fn func() error) error { return fn() }

// facts describes a layer's table, and checks that it still has the layer's key.
func (t *tx) facts(l *wire.Layer, tb *table) (store.Table, error) {
	facts := store.Table{Holds: tb.holds, Cascades: func() (bool, error) {
		return t.exists("SELECT FROM pg_constraint WHERE confrelid = $1::oid AND confdeltype NOT IN ('a', 'r')", number(tb.oid))
	}}
	facts.Around = rowSearch{tx: t, layer: l, table: tb}.around
	for _, c := range tb.columns {
		if !c.generated && !slices.Contains(tb.synced, c) {
			facts.Extra = append(facts.Extra, c.name)
		}
	}
	indexes, err := t.catalog.indexes(tb)
	if err != nil {
		return facts, err
	}
	indexes = slices.DeleteFunc(indexes, func(x index) bool { return !x.unique })
	for i, c := range tb.synced {
		facts.Declared = append(facts.Declared, c.declared)
		covers := func(x index) bool {
			return slices.Contains(x.columns, c) || x.opaque && strings.Contains(x.sql, c.name)
		}
		if !l.IsKey(i) && slices.ContainsFunc(indexes, covers) {
			facts.Unique = append(facts.Unique, i)
		}
	}
	if sequence := tb.synced[l.Key[0]].sequence; l.Numbered && sequence != "" {
		if _, err := t.scanRow("SELECT "+drawnSQL(sequence), nil, orZero(&facts.Drawn)); err != nil {
			return facts, err
		}
		facts.Sequence = sequence
	}
	if !tb.view && !tb.hasKey(l, indexes) {
		return facts, store.LostKey(l)
	}
	facts.Rules = func() (sum uint64, err error) {
		_, err = t.scanRow(rulesSQL, []param{number(tb.oid)}, &sum)
		return sum, err
	}
	facts.Rewrites = func() ([]int, error) {
		set, err := t.catalog.setByTriggers(tb)
		return set.rewrites(tb), err
	}
	return facts, nil
}

// rulesSQL returns a hash that changes with any row of the catalogue from which the table $1 is described, since such a
// row then has the id of another transaction.
const rulesSQL = planOnce + `WITH functions AS (SELECT g.xmin AS own, f.xmin FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid
		WHERE g.tgrelid = $1::oid AND NOT g.tgisinternal AND g.tgname NOT LIKE 'satchel\_%'),
	types AS (SELECT unnest(ARRAY[y.oid, y.typbasetype]) AS id FROM pg_attribute JOIN pg_type y ON y.oid = atttypid
		WHERE attrelid = $1::oid AND y.typtype IN ('d', 'e'))
SELECT coalesce(bit_xor(hashtextextended(version, 0)), 0) & 9223372036854775807 FROM (
	SELECT concat('a', attnum, ' ', xmin) FROM pg_attribute WHERE attrelid = $1::oid
	UNION SELECT concat('d', oid) FROM pg_attrdef WHERE adrelid = $1::oid
	UNION SELECT concat('k', oid, ' ', xmin) FROM pg_constraint WHERE conrelid = $1::oid
	UNION SELECT concat('k', oid, ' ', xmin) FROM pg_constraint WHERE contypid = ANY (ARRAY(SELECT id FROM types WHERE id != 0))
	UNION SELECT concat('i', indexrelid, ' ', xmin) FROM pg_index WHERE indrelid = $1::oid
	UNION SELECT concat('c', objsubid, ' ', xmin) FROM pg_description WHERE objoid = $1::oid AND classoid = 'pg_class'::regclass
	UNION SELECT concat('e', oid, ' ', xmin) FROM pg_enum WHERE enumtypid IN (SELECT id FROM types)
	UNION SELECT concat('f', own, ' ', xmin) FROM functions) AS versions(version)`

// Lock implements [store.Tx].
func (t *tx) Lock(l *wire.Layer, keys []wire.Row) error {
	if keys == nil {
		_, err := t.exec("DELETE FROM satchel_sync.locks WHERE layer = $1", number(int64(l.ID)))
		return err
	}
	tb, err := t.tableOf(l)
	if err != nil {
		return err
	}
	from, params, err := tb.unnest(l, l.Key, keys)
	if err != nil {
		return err
	}
	values := fmt.Sprintf("v.c%d::bigint, NULL", l.Key[0])
	if !integerKey(l, tb) {
		values = "NULL, ARRAY[" + store.Join(l.Key, ", ", func(_, i int) string { return fmt.Sprintf("v.c%d", i) }) + "]"
	}
	_, err = t.exec(fmt.Sprintf("INSERT INTO satchel_sync.locks SELECT %d, %s FROM %s", l.ID, values, from), params...)
	return err
}

// Untrack implements [store.Tx]. The triggers go with their function.
func (t *tx) Untrack(l *wire.Layer) error {
	if err := t.locks.need(l); err != nil {
		return err
	}
	if t.level != store.Write {
		return store.ErrNeedsWrite
	}
	delete(t.tracked, l.ID)
	return t.script(fmt.Sprintf(`SET CONSTRAINTS ALL IMMEDIATE; DROP FUNCTION IF EXISTS %s() CASCADE; SET CONSTRAINTS ALL DEFERRED;
		DROP SEQUENCE IF EXISTS %[3]s;
		DELETE FROM satchel_sync.notes WHERE layer = %[2]d; DELETE FROM satchel_sync.locks WHERE layer = %[2]d;
			DELETE FROM satchel_sync.tracked WHERE layer = %[2]d`, functionName(l), l.ID, toldName(l)))
}

// Unlink implements [store.Tx].
func (t *tx) Unlink(l *wire.Layer) error {
	if err := t.locks.need(l); err != nil {
		return err
	}
	p, err := t.placeOf(l)
	if err != nil {
		return err
	}
	const query = "SELECT conname FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'f' AND conparentid = 0"
	constraints, err := collect(t.session, pgx.RowTo[string], query, text(p.sql()))
	for _, name := range constraints {
		drop := "ALTER TABLE " + p.sql() + " DROP CONSTRAINT " + ident(name)
		err = cmp.Or(err, t.script("SET CONSTRAINTS ALL IMMEDIATE; "+drop+"; SET CONSTRAINTS ALL DEFERRED"))
	}
	return err
}
