package postgis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// catalog reads what PostgreSQL's system catalogue says about users' tables. It changes nothing.
type catalog struct{ *session }

// place is where a layer's table is, by name, since a dump and restore changes every oid.
type place struct {
	schema, name string
	// storage is what storageOf returned, and the versions of the triggers, when the rows were last compared.
	storage string
}

func (p place) sql() string { return ident(p.schema, p.name) }

// table is a user's table as the catalogue describes it.
type table struct {
	place
	oid         int64
	partitioned bool
	// view says that it is a view, materialized or not, and inherits that it has a parent or children by INHERITS.
	view, inherits bool
	comment        string
	// unfit says why it cannot be synced.
	unfit   string
	columns []*column
	// synced holds the table's column for each column of its layer, in the layer's order.
	synced []*column
	// byName holds those under their names in the layer.
	byName map[string]*column
	// fetch is how many of its rows make a batch, as far as is known.
	fetch int
	// passive caches [catalog.isPassive].
	passive *bool
}

// own names the table's own rows, without those of the tables that inherit from it.
func (tb *table) own() string {
	if tb.inherits {
		return "ONLY " + tb.sql()
	}
	return tb.sql()
}

// column is one column of a table. Its number is the attnum.
type column struct {
	number int64
	name   string
	// declared is its type in full. base is the type under any domain, with no
	// length: a cast to that cuts nothing off, and the assignment then checks.
	declared, base string
	typeOID        int64
	kind           wire.Type
	// modifier is the length or precision, as PostgreSQL encodes it.
	modifier   int64
	notNull    bool
	defaultSQL string
	// generated says that it is computed from other columns, and always that it is GENERATED ALWAYS AS IDENTITY.
	generated, always bool
	// sequence is the one that fills it.
	sequence  string
	collation string
	// plain says that its text is the same under any session settings.
	plain bool
	// baseName is the bare name of that type, and equals its operator for equality.
	baseName, equals string
	isArray          bool
	// labels are those of an enum.
	labels  []string
	comment string
	// zone is that of this node's editors, if the column's values come from a GeoPackage.
	zone *time.Location
	// ownDefault says that its default uses functions or sequences of this database's.
	ownDefault bool
	// shape and srid are what a geometry column is confined to.
	shape string
	// wanted is shape, parsed.
	wanted geom.Shape
	srid   int32
}

func (tb *table) column(name string) *column {
	if i := slices.IndexFunc(tb.columns, func(c *column) bool { return c.name == name }); i >= 0 {
		return tb.columns[i]
	}
	return nil
}

// key returns the columns of a layer's key.
func (tb *table) key(l *wire.Layer) []*column {
	columns := make([]*column, len(l.Key))
	for n, i := range l.Key {
		columns[n] = tb.synced[i]
	}
	return columns
}

// tableOf returns the table of a layer as it was last inspected.
func (t *tx) tableOf(l *wire.Layer) (*table, error) {
	if tb := t.tables[l.ID]; tb != nil {
		return tb, nil
	}
	p, err := t.placeOf(l)
	if err != nil {
		return nil, err
	}
	tb, err := t.catalog.inspect(p)
	if err != nil {
		return nil, err
	}
	tb.byName = map[string]*column{}
	for _, c := range l.Columns {
		local := tb.column(columnName(l, c.Name))
		if local == nil {
			return nil, store.LostColumn(c.Name)
		}
		tb.synced = append(tb.synced, local)
		tb.byName[c.Name] = local
		if l.Origin.Engine != Engine {
			local.zone = t.zone
		}
	}
	// A table that was only described has no id to be kept under.
	if l.ID != 0 {
		t.tables[l.ID] = tb
	}
	return tb, nil
}

// unfitSQL says, of the table c, why capture could miss a change, and the remedy.
const unfitSQL = `CASE
	WHEN c.relkind IN ('v', 'm') AND NOT has_table_privilege(c.oid, 'SELECT')
		THEN format('this role may not read it; run: GRANT SELECT ON %s TO %I', c.oid::regclass, current_user)
	WHEN NOT c.relispopulated THEN format('it has not been filled; run: REFRESH MATERIALIZED VIEW %s', c.oid::regclass)
	WHEN c.relkind IN ('v', 'm') THEN ''
	WHEN c.relkind = 'f' THEN 'it is a foreign table, whose changes fire no trigger here; sync it where it is kept'
	WHEN c.relispartition THEN 'it is a partition; add the table that it is part of'
	WHEN NOT pg_has_role(c.relowner, 'USAGE')
		THEN format('it belongs to role %s; connect as that role, or run: GRANT %1$s TO %I', c.relowner::regrole, current_user)
	WHEN c.relpersistence != 'p'
		THEN format('it is unlogged, so a crash empties it; run: ALTER TABLE %s SET LOGGED', c.oid::regclass)
	WHEN row_security_active(c.oid)
		THEN format('row security hides some of its rows from this role; run: ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', c.oid::regclass)
	ELSE '' END`

// inspect reads a table and its columns. Its error is [store.ErrNoTable] if there is none at p.
func (cat catalog) inspect(p place) (*table, error) {
	const query = planOnce + `SELECT c.oid::bigint, c.relkind = 'p', c.relkind IN ('v', 'm'),
			c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhparent, inhrelid)),
			obj_description(c.oid, 'pg_class'), ` + unfitSQL + `
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1::name AND c.relname = $2::name AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`
	tb := &table{place: p}
	found, err := cat.scanRow(query, []param{text(p.schema), text(p.name)},
		&tb.oid, &tb.partitioned, &tb.view, &tb.inherits, orEmpty(&tb.comment), &tb.unfit)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, store.ErrNoTable
	}
	var next column
	var baseDeclared, checks string
	var enum bool
	targets := []any{
		&next.number, &next.name, &next.declared, &next.base,
		&next.typeOID, &next.baseName, &next.modifier, &next.notNull, orEmpty(&next.defaultSQL),
		&next.generated, &next.always,
		orEmpty(&next.sequence),
		orEmpty(&next.collation), &enum, &baseDeclared,
		orEmpty(&checks),
		&next.equals, &next.isArray, &next.labels, orEmpty(&next.comment), &next.ownDefault,
	}
	err = cat.forEach(columnsSQL, []param{number(tb.oid)}, targets, func() {
		c := next
		c.kind, c.plain = kindOf(c.baseName, enum)
		if c.kind == wire.TypeGeometry {
			c.readGeometryLimits(c.baseName, baseDeclared, checks)
		}
		tb.columns = append(tb.columns, &c)
	})
	return tb, err
}

// columnsSQL describes the columns of the table $1. b is the type that is left when all domains are taken off.
const columnsSQL = planOnce + `SELECT
	a.attnum, a.attname, format_type(a.atttypid, a.atttypmod), format('%s.%I', b.typnamespace::regnamespace, b.typname),
	a.atttypid::bigint, b.typname, b.modifier,
	b.required OR a.attnotnull AND NOT EXISTS (SELECT FROM pg_constraint k
		WHERE k.conrelid = a.attrelid AND k.contype = 'n' AND NOT k.convalidated AND k.conkey = ARRAY[a.attnum]),
	coalesce(pg_get_expr(d.adbin, d.adrelid), (SELECT pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE oid = a.atttypid)),
	a.attgenerated != '', a.attidentity = 'a',
	(SELECT s.oid::regclass FROM pg_depend p JOIN pg_class s ON s.relkind = 'S' AND s.oid = p.refobjid
		WHERE p.classid = 'pg_attrdef'::regclass AND p.objid = d.oid AND p.refclassid = 'pg_class'::regclass
	UNION ALL SELECT p.objid::regclass FROM pg_depend p
		WHERE p.refclassid = 'pg_class'::regclass AND p.refobjid = a.attrelid AND p.refobjsubid = a.attnum
			AND p.deptype = 'i' AND a.attidentity != ''
			AND p.classid = 'pg_class'::regclass LIMIT 1),
	CASE WHEN a.attcollation != b.typcollation THEN a.attcollation::regcollation END, b.typtype = 'e', format_type(b.oid, b.modifier),
	CASE WHEN b.typname = 'geometry' THEN (SELECT string_agg(pg_get_constraintdef(k.oid), ' ') FROM pg_constraint k
		WHERE k.conrelid = a.attrelid AND k.contype = 'c' AND k.conkey = ARRAY[a.attnum]) END,
	coalesce((SELECT format('OPERATOR(%s.=)', o.oprnamespace::regnamespace) FROM pg_operator o
		WHERE o.oprname = '=' AND o.oprleft = b.oid AND o.oprright = b.oid AND o.oprnamespace = b.typnamespace
			AND b.typnamespace != 'pg_catalog'::regnamespace), '='),
	b.typcategory = 'A',
	CASE WHEN b.typtype = 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = b.oid ORDER BY enumsortorder) END,
	col_description(a.attrelid, a.attnum),
	EXISTS (SELECT FROM pg_depend p WHERE p.classid = 'pg_attrdef'::regclass AND p.objid = d.oid
		AND p.refclassid IN ('pg_proc'::regclass, 'pg_class'::regclass) AND p.refobjid != a.attrelid)
FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
LATERAL (WITH RECURSIVE under(id, modifier, required) AS (
		SELECT a.atttypid, a.atttypmod, false
		UNION ALL SELECT y.typbasetype, y.typtypmod, u.required OR y.typnotnull FROM under u
			JOIN pg_type y ON y.oid = u.id AND y.typtype = 'd')
	SELECT y.oid, y.typname, y.typnamespace, y.typtype, y.typcategory, y.typcollation, u.modifier, u.required
		FROM under u JOIN pg_type y ON y.oid = u.id AND y.typtype != 'd') AS b
WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

// numbered returns the columns whose numbers are listed.
func (tb *table) numbered(list string) (columns []*column) {
	for n := range strings.FieldsSeq(list) {
		if i := slices.IndexFunc(tb.columns, func(c *column) bool { return fmt.Sprint(c.number) == n }); i >= 0 {
			columns = append(columns, tb.columns[i])
		}
	}
	return columns
}

func (tb *table) typeOIDs() (oids []int64) {
	for _, c := range tb.columns {
		oids = append(oids, c.typeOID)
	}
	return oids
}

// places returns where columns are in the table's layer, with -1 for one that does not travel.
func (tb *table) places(columns []*column) []int {
	out := make([]int, len(columns))
	for i, c := range columns {
		out[i] = slices.Index(tb.synced, c)
	}
	return out
}
