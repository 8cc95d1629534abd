package postgis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// catalog reads what PostgreSQL's system catalogue says about users' tables. It changes nothing.
type catalog struct{ *session }

// place is where a layer's table is, by name, since a dump and restore changes every oid.
type place struct {
	schema, name string
	// storage is what storageOf returned when the rows were last compared.
	storage string
}

func (p place) sql() string { return ident(p.schema, p.name) }

// table is a user's table as the catalogue describes it.
type table struct {
	place
	oid         int64
	partitioned bool
	// unfit says why it cannot be synced.
	unfit   string
	columns []*column
	// synced holds the table's column for each column of its layer, in the layer's order.
	synced []*column
	// fetch is how many of its rows make a batch, as far as is known.
	fetch int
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
	// shape and srid are what a geometry column is confined to.
	shape string
	srid  int32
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

// localName fits a name from another engine to PostgreSQL, which would cut a
// long one itself, and keeps a few for its own columns.
func localName(name string) string {
	if slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}, name) {
		return name + "_"
	}
	return strings.ToValidUTF8(name[:min(len(name), 63)], "")
}

// placeOf returns where a layer's table is, or is to be.
func (t *tx) placeOf(l *wire.Layer) (place, error) {
	if p, ok := t.tracked[l.ID]; ok {
		return p, nil
	}
	if l.Origin.Engine == Engine {
		return place{schema: l.Origin.Schema, name: l.Origin.Relation}, nil
	}
	schema, err := t.catalog.defaultSchema()
	return place{schema: schema, name: localName(l.Name)}, err
}

func (cat catalog) defaultSchema() (schema string, err error) {
	_, err = cat.scanRow("SELECT coalesce(current_schema(), 'public')", nil, &schema)
	return schema, err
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
	for _, c := range l.Columns {
		local := tb.column(localName(c.Name))
		if local == nil {
			return nil, store.LostColumn(c.Name)
		}
		tb.synced = append(tb.synced, local)
	}
	// A table that was only described has no id to be kept under.
	if l.ID != 0 {
		t.tables[l.ID] = tb
	}
	return tb, nil
}

// unfitSQL says, of the table c, why capture could miss a change, and the remedy.
const unfitSQL = `CASE
	WHEN c.relkind IN ('v', 'm') THEN 'it is a view; add the tables that it reads'
	WHEN c.relkind = 'f' THEN 'it is a foreign table, whose changes fire no trigger here; sync it where it is kept'
	WHEN c.relispartition THEN 'it is a partition; add the table that it is part of'
	WHEN NOT pg_has_role(c.relowner, 'USAGE')
		THEN format('it belongs to role %s; connect as that role, or run: GRANT %1$s TO %I', c.relowner::regrole, current_user)
	WHEN c.relpersistence != 'p'
		THEN format('it is unlogged, so a crash empties it; run: ALTER TABLE %s SET LOGGED', c.oid::regclass)
	WHEN row_security_active(c.oid)
		THEN format('row security hides some of its rows from this role; run: ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', c.oid::regclass)
	WHEN c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhparent, inhrelid))
		THEN 'it uses table inheritance, through which rows change with no trigger; use partitions instead'
	ELSE '' END`

// inspect reads a table and its columns. Its error is [store.ErrNoTable] if there is none at p.
func (cat catalog) inspect(p place) (*table, error) {
	const query = `SELECT c.oid::bigint, c.relkind = 'p', ` + unfitSQL + `
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1::name AND c.relname = $2::name AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`
	tb := &table{place: p}
	found, err := cat.scanRow(query, []param{text(p.schema), text(p.name)}, &tb.oid, &tb.partitioned, &tb.unfit)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, store.ErrNoTable
	}
	var next column
	var baseName, baseDeclared, checks string
	var enum bool
	targets := []any{
		&next.number, &next.name, &next.declared, &next.base,
		&next.typeOID, &baseName, &next.modifier, &next.notNull, orEmpty(&next.defaultSQL),
		&next.generated, &next.always,
		orEmpty(&next.sequence),
		orEmpty(&next.collation), &enum, &baseDeclared,
		orEmpty(&checks),
	}
	err = cat.forEach(columnsSQL, []param{number(tb.oid)}, targets, func() {
		c := next
		c.kind, c.plain = kindOf(baseName, enum)
		if c.kind == wire.TypeGeometry {
			c.readGeometryLimits(baseName, baseDeclared, checks)
		}
		tb.columns = append(tb.columns, &c)
	})
	return tb, err
}

// columnsSQL describes the columns of the table $1. b is the type that is left when all domains are taken off.
const columnsSQL = `SELECT
	a.attnum, a.attname, format_type(a.atttypid, a.atttypmod), format('%s.%I', b.typnamespace::regnamespace, b.typname),
	a.atttypid::bigint, b.typname, b.modifier, a.attnotnull OR b.required, pg_get_expr(d.adbin, d.adrelid),
	a.attgenerated != '', a.attidentity = 'a',
	(SELECT s.oid::regclass FROM pg_depend p JOIN pg_class s ON s.relkind = 'S' AND s.oid = p.refobjid
		WHERE p.classid = 'pg_attrdef'::regclass AND p.objid = d.oid AND p.refclassid = 'pg_class'::regclass
	UNION ALL SELECT p.objid::regclass FROM pg_depend p
		WHERE p.refclassid = 'pg_class'::regclass AND p.refobjid = a.attrelid AND p.refobjsubid = a.attnum
			AND p.deptype = 'i' AND a.attidentity != ''
			AND p.classid = 'pg_class'::regclass LIMIT 1),
	CASE WHEN a.attcollation != b.typcollation THEN a.attcollation::regcollation END, b.typtype = 'e', format_type(b.oid, b.modifier),
	CASE WHEN b.typname = 'geometry' THEN (SELECT string_agg(pg_get_constraintdef(k.oid), ' ') FROM pg_constraint k
		WHERE k.conrelid = a.attrelid AND k.contype = 'c' AND k.conkey = ARRAY[a.attnum]) END
FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
LATERAL (WITH RECURSIVE under(id, modifier, required) AS (
		SELECT a.atttypid, a.atttypmod, false
		UNION ALL SELECT y.typbasetype, y.typtypmod, u.required OR y.typnotnull FROM under u
			JOIN pg_type y ON y.oid = u.id AND y.typtype = 'd')
	SELECT y.oid, y.typname, y.typnamespace, y.typtype, y.typcollation, u.modifier, u.required
		FROM under u JOIN pg_type y ON y.oid = u.id AND y.typtype != 'd') AS b
WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

// index is one of a table's indexes.
type index struct {
	primary, unique bool
	// opaque says that its columns do not tell what it enforces: it is on an expression, partial, or an exclusion.
	opaque  bool
	method  string
	columns []*column
	// sql makes it, or the constraint that it stands behind.
	sql string
}

// indexes returns a table's valid indexes, with the primary key's first.
func (cat catalog) indexes(tb *table) (list []index, err error) {
	const query = `SELECT x.indisprimary, x.indisunique OR x.indisexclusion,
			x.indexprs IS NOT NULL OR x.indpred IS NOT NULL OR x.indisexclusion,
			m.amname, array_to_string((x.indkey::int2[])[0:x.indnkeyatts - 1], ' '), pg_get_indexdef(x.indexrelid),
			k.conname, pg_get_constraintdef(k.oid)
		FROM pg_index x JOIN pg_class c ON c.oid = x.indexrelid JOIN pg_am m ON m.oid = c.relam
		LEFT JOIN pg_constraint k ON k.conindid = x.indexrelid AND k.conrelid = x.indrelid AND k.contype IN ('p', 'u', 'x')
		WHERE x.indrelid = $1::oid AND x.indisvalid ORDER BY 1 DESC, c.relname`
	var x index
	var columnNumbers, constraint, definition string
	targets := []any{&x.primary, &x.unique, &x.opaque, &x.method, &columnNumbers, &x.sql, orEmpty(&constraint), orEmpty(&definition)}
	err = cat.forEach(query, []param{number(tb.oid)}, targets, func() {
		x.columns = tb.numbered(columnNumbers)
		if constraint != "" {
			x.sql = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", tb.sql(), ident(constraint), definition)
		}
		list = append(list, x)
	})
	return list, err
}

// numbered returns the columns whose numbers are listed.
func (tb *table) numbered(list string) (columns []*column) {
	for n := range strings.FieldsSeq(list) {
		if i := slices.IndexFunc(tb.columns, func(c *column) bool { return fmt.Sprint(c.number) == n }); i >= 0 {
			columns = append(columns, tb.columns[i])
		}
	}
	return columns
}

// places returns where columns are in the table's layer, with -1 for one that does not travel.
func (tb *table) places(columns []*column) []int {
	out := make([]int, len(columns))
	for i, c := range columns {
		out[i] = slices.Index(tb.synced, c)
	}
	return out
}
