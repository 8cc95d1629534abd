package gpkg

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// RestoreKey implements [store.Tx]. It makes the table again, since SQLite cannot change a primary key.
func (t *tx) RestoreKey(l *wire.Layer, others []*wire.Layer, keepRows bool) error {
	delete(t.tables, l.ID)
	old, err := t.tableOf(l)
	if err != nil || old.view || old.hasKey(l) {
		return err
	}
	// sources names, for each column that is to be filled, the one that holds its values now.
	sources := map[string]string{}
	for _, c := range old.columns {
		isNewID := old.keyIsRowid && c.name == old.primary[0] && places(l, old.primary)[0] < 0
		switch main := mainGeometry(l); {
		case c.name == old.geometry && main != nil && old.column(main.Name) == nil:
			sources[main.Name] = c.name
		case !isNewID && !c.generated:
			sources[c.name] = c.name
		}
	}
	for _, i := range l.Key {
		if old.column(l.Columns[i].Name) == nil && keepRows {
			return store.LostColumn(l.Columns[i].Name)
		}
	}
	// Dropping a table would delete the rows that refer to it.
	enforced, err := t.conn.Config(sqlite3.DBCONFIG_ENABLE_FKEY)
	if err != nil {
		return err
	}
	_, err = t.conn.Config(sqlite3.DBCONFIG_ENABLE_FKEY, false)
	if err == nil {
		err = t.remodel.rebuild(l, others, old, sources, keepRows)
	}
	_, failure := t.conn.Config(sqlite3.DBCONFIG_ENABLE_FKEY, enforced)
	if errors.Is(err, sqlite3.CONSTRAINT) || errors.Is(err, sqlite3.MISMATCH) {
		return &store.UnfitError{Reason: fmt.Sprintf("its rows do not fit its key and constraints (%s); mend them", reason(err))}
	}
	return cmp.Or(err, failure)
}

// heldRows keeps the rows of a table while it is made again.
const heldRows = prefix + "rebuilt"

func (t remodeller) rebuild(l *wire.Layer, others []*wire.Layer, old *table, sources map[string]string, keepRows bool) error {
	table := ident(old.name)
	copyRows := fmt.Sprintf("CREATE TABLE %s AS SELECT * FROM %s WHERE %t ORDER BY _rowid_", heldRows, table, keepRows)
	if err := cmp.Or(t.conn.Run(copyRows), t.unregisterGeometry(old)); err != nil {
		return err
	}
	if err := t.conn.Run("DROP TABLE " + table); err != nil {
		return err
	}
	if err := t.Create(l, others); err != nil {
		return err
	}
	made, err := t.meta.inspect(old.name)
	if err != nil {
		return err
	}
	var to, from []string
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if made.column(name) == nil {
			err = cmp.Or(err, t.conn.Run("ALTER TABLE "+table+" ADD COLUMN "+ident(name)+" "+old.column(sources[name]).declared))
		}
		value := ident(sources[name])
		// A row that was added or split since has no number of its own.
		if l.Numbered && sameName(name, l.Columns[l.Key[0]].Name) {
			value = fmt.Sprintf("CASE WHEN row_number() OVER (PARTITION BY %s ORDER BY _rowid_) = 1 THEN %[1]s END", value)
			to, from = slices.Insert(to, 0, name), slices.Insert(from, 0, value)
			continue
		}
		to, from = append(to, name), append(from, value)
	}
	values := store.Join(from, ", ", func(n int, value string) string { return fmt.Sprintf("%s AS c%d", value, n) })
	load := fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM (SELECT %s FROM %s) ORDER BY c0 IS NULL", table, identList(to), values, heldRows)
	if err := cmp.Or(err, t.conn.Run(load), t.conn.Run("DROP TABLE "+heldRows)); err != nil {
		return err
	}
	w := t.written[l.ID]
	w.box, err = t.measure(made)
	t.written[l.ID] = w
	return err
}

// measure returns the extent of a table's geometries.
func (t remodeller) measure(tb *table) (geom.Box, error) {
	if tb.geometry == "" {
		return geom.NoBox, nil
	}
	rows, err := t.conn.All(fmt.Sprintf("SELECT min(ST_MinX(%s)), min(ST_MinY(%[1]s)), max(ST_MaxX(%[1]s)), max(ST_MaxY(%[1]s)) FROM %s",
		ident(tb.geometry), ident(tb.name)))
	if err != nil || rows[0][0].Kind != wire.Float {
		return geom.NoBox, err
	}
	edges := rows[0]
	return geom.Box{MinX: edges[0].Float(), MinY: edges[1].Float(), MaxX: edges[2].Float(), MaxY: edges[3].Float()}, nil
}

// unregisterGeometry removes the index and the extensions of a table's geometry column.
func (t remodeller) unregisterGeometry(tb *table) error {
	if tb.rtree != "" {
		triggers, err := t.meta.objectsWhere(func(o object) bool {
			return o.kind == "trigger" && o.owner == foldName(tb.name) && strings.HasPrefix(o.key, foldName(tb.rtree)+"_")
		})
		for _, o := range triggers {
			err = cmp.Or(err, t.conn.Run("DROP TRIGGER "+ident(o.name)))
		}
		if err := cmp.Or(err, t.conn.Run("DROP TABLE "+ident(tb.rtree))); err != nil {
			return err
		}
	}
	return t.conn.Run("DELETE FROM gpkg_extensions WHERE table_name = ? COLLATE NOCASE AND column_name = ? COLLATE NOCASE",
		text(tb.name), text(tb.geometry))
}

// conformGeometry registers another of a table's geometries, if that has become the feature's.
func (t remodeller) conformGeometry(l *wire.Layer, old *table) error {
	main := mainGeometry(l)
	if main == nil || old.geometry == "" || sameName(main.Name, old.geometry) {
		return nil
	}
	tb, err := t.meta.inspect(old.name)
	if err != nil {
		return err
	}
	sql := parseTable(tb.sql)
	for name, declared := range map[string]string{tb.geometry: "BLOB", main.Name: geometryType(main.Spatial)} {
		p := sql.column(name)
		p.rest = declared + strings.TrimPrefix(p.rest, tb.column(name).declared)
	}
	if err := cmp.Or(t.unregisterGeometry(tb), t.setTableSQL(tb, sql.String()), t.register.registerGeometry(tb.name, main)); err != nil {
		return err
	}
	tb, err = t.meta.inspect(old.name)
	if err != nil {
		return err
	}
	w := unwritten(l)
	w.reshaped = true
	w.box, err = t.measure(tb)
	t.written[l.ID] = w
	if err != nil {
		return err
	}
	return t.register.buildRtree(tb, w.box)
}
