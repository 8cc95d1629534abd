package gpkg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// table is a user's table as SQLite and the GeoPackage catalogue describe it.
type table struct {
	name, sql string
	// schema is its SQL with that of its indexes.
	schema  string
	columns []column
	indexes []index
	// primary names the columns of the primary key, in its order.
	primary []string
	// alias says that the primary key is the rowid.
	alias, withoutRowid bool
	// autoincrement and onConflict say that its SQL has those clauses.
	autoincrement, onConflict bool
	// geometry is the registered geometry column, and rtree its index, if any.
	geometry, rtree string
	srs             int32
}

type column struct {
	name, declared, defaultSQL string
	notNull, generated         bool
}

type index struct {
	name, sql       string
	unique, primary bool
	// opaque is an index on an expression, or on only some rows.
	opaque              bool
	columns, collations []string
}

func (tb *table) column(name string) *column {
	if i := slices.IndexFunc(tb.columns, func(c column) bool { return sameName(c.name, name) }); i >= 0 {
		return &tb.columns[i]
	}
	return nil
}

// tableName keeps the name that foreign keys in the origin's SQL refer to.
func tableName(l *wire.Layer) string {
	if l.Origin.Engine == Engine {
		return l.Origin.Table
	}
	return l.Name
}

// columnSQL is how a statement names column i of a layer.
func columnSQL(l *wire.Layer, i int) string {
	if l.Columns[i].Hidden {
		return "_rowid_"
	}
	return ident(l.Columns[i].Name)
}

func keyMatch(l *wire.Layer) string {
	return store.Join(l.Key, " AND ", func(_, i int) string { return columnSQL(l, i) + " IS ?" })
}

// tableOf returns the table of a layer as it was last inspected.
func (t *tx) tableOf(l *wire.Layer) (tb *table, err error) {
	if tb = t.tables[l.ID]; tb == nil {
		if tb, err = t.inspect(tableName(l)); err != nil {
			return nil, fmt.Errorf("table %q: %w", tableName(l), err)
		}
		t.tables[l.ID] = tb
	}
	return tb, nil
}

func (t *tx) inspect(name string) (*table, error) {
	owner := foldName(name)
	found, err := t.objectsWhere(func(o object) bool { return o.owner == owner && (o.kind == "table" || o.kind == "index") })
	if err != nil {
		return nil, err
	}
	if found == nil || found[0].kind != "table" {
		return nil, store.ErrNoTable
	}
	schema := store.Join(found, ";", func(_ int, o object) string { return o.sql })
	tb, ok := t.known[found[0].name]
	if !ok || tb.schema != schema {
		tb = table{name: found[0].name, sql: found[0].sql, schema: schema}
		if err := t.inspectSchema(&tb); err != nil {
			return nil, err
		}
		t.known[tb.name] = tb
	}
	return &tb, t.inspectGeometry(&tb)
}

// inspectSchema finds what follows from the SQL of a table and its indexes.
func (t *tx) inspectSchema(tb *table) error {
	columns, err := t.conn.All("PRAGMA table_xinfo(" + ident(tb.name) + ")")
	if err != nil {
		return err
	}
	tb.primary = make([]string, len(columns))
	for _, c := range columns {
		tb.columns = append(tb.columns, column{c[1].Data, c[2].Data, c[4].Data, c[3].Num != 0, c[6].Num != 0})
		if place := c[5].Num; place > 0 {
			tb.primary[place-1] = c[1].Data
		}
	}
	tb.primary = slices.DeleteFunc(tb.primary, func(name string) bool { return name == "" })
	if err := t.inspectIndexes(tb); err != nil {
		return err
	}
	// Any primary key but the rowid has an index.
	tb.alias = len(tb.primary) == 1 && !slices.ContainsFunc(tb.indexes, func(x index) bool { return x.primary })
	words := keywords(tb.sql)
	tb.withoutRowid = strings.Contains(strings.Join(strings.Fields(foldName(words)), " "), "without rowid")
	tb.autoincrement, tb.onConflict = autoincrement.MatchString(words), onConflict.MatchString(words)
	return nil
}

func (t *tx) inspectIndexes(tb *table) error {
	list, err := t.conn.All("PRAGMA index_list(" + ident(tb.name) + ")")
	if err != nil {
		return err
	}
	for _, row := range list {
		x := index{name: row[1].Data, unique: row[2].Num != 0, primary: row[3].Data == "pk", opaque: row[4].Num != 0}
		if strings.HasPrefix(x.name, prefix) {
			continue
		}
		sql, err := t.conn.One("SELECT sql FROM sqlite_master WHERE type = 'index' AND name = ?", text(x.name))
		if err != nil {
			return err
		}
		parts, err := t.conn.All("PRAGMA index_xinfo(" + ident(x.name) + ")")
		if err != nil {
			return err
		}
		for _, p := range parts {
			switch {
			case p[5].Num == 0: // not part of the index's key
			case p[2].Kind == wire.Null:
				x.opaque = true
			default:
				x.columns, x.collations = append(x.columns, p[2].Data), append(x.collations, p[4].Data)
			}
		}
		x.sql = sql.Data
		tb.indexes = append(tb.indexes, x)
	}
	slices.SortFunc(tb.indexes, func(a, b index) int { return strings.Compare(a.name, b.name) })
	return nil
}

func (t *tx) inspectGeometry(tb *table) error {
	rows, err := t.optional("gpkg_geometry_columns",
		"SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE", text(tb.name))
	if rows == nil || tb.column(rows[0][0].Data) == nil {
		return err
	}
	tb.geometry, tb.srs = tb.column(rows[0][0].Data).name, int32(rows[0][1].Num)
	indexed, err := t.hasTable(rtreeName(tb.name, tb.geometry))
	if indexed {
		tb.rtree = rtreeName(tb.name, tb.geometry)
	}
	return err
}

func rtreeName(table, column string) string { return "rtree_" + table + "_" + column }
