package gpkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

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
	view    bool
	// keyIsRowid says that the primary key is the rowid.
	keyIsRowid, withoutRowid bool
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

// keyMatch returns the condition that finds a row, with a parameter for each column of the key.
func keyMatch(l *wire.Layer) string {
	return store.Join(l.Key, " AND ", func(_, i int) string { return columnSQL(l, i) + " IS ?" })
}

// tableOf returns the table of a layer as it was last inspected.
func (t *tx) tableOf(l *wire.Layer) (*table, error) {
	if tb := t.tables[l.ID]; tb != nil {
		return tb, nil
	}
	tb, err := t.meta.inspect(tableName(l))
	if err != nil {
		return nil, fmt.Errorf("table %q: %w", tableName(l), err)
	}
	t.tables[l.ID] = tb
	return tb, nil
}

// inspect reads a table's columns, indexes and geometry. Its error is [store.ErrNoTable] if there is none of that name.
func (meta metadata) inspect(name string) (*table, error) {
	owner := foldName(name)
	found, err := meta.objectsWhere(func(o object) bool { return o.owner == owner && o.kind != "trigger" })
	if err != nil {
		return nil, err
	}
	if found == nil || found[0].kind == "index" {
		return nil, store.ErrNoTable
	}
	schema := store.Join(found, ";", func(_ int, o object) string { return o.sql })
	tb, ok := meta.known[found[0].name]
	// A view's columns follow those of other tables.
	if !ok || tb.schema != schema || tb.view {
		tb = table{name: found[0].name, sql: found[0].sql, schema: schema, view: found[0].kind == "view"}
		if err := meta.inspectSchema(&tb); err != nil {
			return nil, tb.unreadable(err)
		}
		meta.known[tb.name] = tb
	}
	return &tb, meta.inspectGeometry(&tb)
}

// unreadable turns SQLite's objection to a view, whose tables or functions may be missing, into an [*store.UnfitError].
func (tb *table) unreadable(err error) error {
	if tb.view && errors.Is(err, sqlite3.ERROR) {
		return &store.UnfitError{Reason: "it cannot be read (" + reason(err) + "); mend that"}
	}
	return err
}

// inspectSchema finds what follows from the SQL of a table and its indexes.
func (meta metadata) inspectSchema(tb *table) error {
	columns, err := meta.conn.All("PRAGMA table_xinfo(" + ident(tb.name) + ")")
	if err != nil {
		return err
	}
	tb.primary = make([]string, len(columns))
	for _, r := range columns {
		var c column
		var place int64 // in the primary key, counted from 1
		unpack(r, nil, &c.name, &c.declared, &c.notNull, &c.defaultSQL, &place, &c.generated)
		tb.columns = append(tb.columns, c)
		if place > 0 {
			tb.primary[place-1] = c.name
		}
	}
	tb.primary = slices.DeleteFunc(tb.primary, func(name string) bool { return name == "" })
	if err := meta.inspectIndexes(tb); err != nil {
		return err
	}
	// Any primary key but the rowid has an index.
	tb.keyIsRowid = len(tb.primary) == 1 && !slices.ContainsFunc(tb.indexes, func(x index) bool { return x.primary })
	words := keywords(tb.sql)
	tb.withoutRowid = strings.Contains(strings.Join(strings.Fields(foldName(words)), " "), "without rowid")
	tb.autoincrement = autoincrement().MatchString(words)
	tb.onConflict = onConflict().MatchString(words)
	return nil
}

func (meta metadata) inspectIndexes(tb *table) error {
	list, err := meta.conn.All("PRAGMA index_list(" + ident(tb.name) + ")")
	if err != nil {
		return err
	}
	for _, row := range list {
		var x index
		var origin string
		unpack(row, nil, &x.name, &x.unique, &origin, &x.opaque)
		x.primary = origin == "pk"
		if strings.HasPrefix(x.name, prefix) {
			continue
		}
		sql, err := meta.conn.One("SELECT sql FROM sqlite_master WHERE type = 'index' AND name = ?", text(x.name))
		if err != nil {
			return err
		}
		parts, err := meta.conn.All("PRAGMA index_xinfo(" + ident(x.name) + ")")
		if err != nil {
			return err
		}
		for _, p := range parts {
			var name wire.Value
			var collation string
			var inKey bool
			unpack(p, nil, nil, &name, nil, &collation, &inKey)
			switch {
			case !inKey:
			case name.Kind == wire.Null: // an expression
				x.opaque = true
			default:
				x.columns = append(x.columns, name.Data)
				x.collations = append(x.collations, collation)
			}
		}
		x.sql = sql.Data
		tb.indexes = append(tb.indexes, x)
	}
	slices.SortFunc(tb.indexes, func(a, b index) int { return strings.Compare(a.name, b.name) })
	return nil
}

func (meta metadata) inspectGeometry(tb *table) error {
	rows, err := meta.queryIfExists("gpkg_geometry_columns",
		"SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE", text(tb.name))
	if rows == nil {
		return err
	}
	var name string
	var srs int64
	unpack(rows[0], &name, &srs)
	c := tb.column(name)
	if c == nil {
		return err
	}
	tb.geometry = c.name
	tb.srs = int32(srs)
	indexed, err := meta.hasTable(rtreeName(tb.name, tb.geometry))
	if indexed {
		tb.rtree = rtreeName(tb.name, tb.geometry)
	}
	return err
}

func rtreeName(table, column string) string { return "rtree_" + table + "_" + column }
