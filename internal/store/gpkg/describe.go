package gpkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Tables implements [store.Tx].
func (t *tx) Tables() ([]store.Listing, error) {
	rows, err := t.conn.All(`SELECT m.name, m.type, m.sql LIKE 'CREATE VIRTUAL%', lower(c.data_type)
		FROM sqlite_master m LEFT JOIN gpkg_contents c ON lower(c.table_name) = lower(m.name)
		WHERE m.type IN ('table', 'view') ORDER BY m.name`)
	if err != nil {
		return nil, err
	}
	// The tables behind a virtual table are named after it, and sort after it.
	hidden := []string{"sqlite_", "gpkg_", "gpkgext_", "rtree_"}
	var list []store.Listing
	for _, r := range rows {
		var l store.Listing
		var objectType, kind string
		var virtual bool
		unpack(r, &l.Name, &objectType, &virtual, &kind)
		if slices.ContainsFunc(hidden, func(p string) bool { return strings.HasPrefix(foldName(l.Name), p) }) {
			continue
		}
		switch {
		case objectType == "view":
			l.View = true
		case virtual:
			l.Skip = "it is a virtual table, which cannot have triggers"
			hidden = append(hidden, foldName(l.Name)+"_")
		case kind != "" && kind != "features" && kind != "attributes" && kind != "aspatial":
			l.Skip = fmt.Sprintf("it holds tiles (%s); copy those by hand", kind)
		}
		list = append(list, l)
	}
	return list, nil
}

// Describe implements [store.Tx].
func (t *tx) Describe(name string, ignore []string) (*store.Description, error) {
	tb, err := t.meta.inspect(name)
	if err != nil {
		return nil, err
	}
	d := &store.Description{Layer: wire.Layer{
		Name:   tb.name,
		Origin: wire.Origin{Engine: Engine, Table: tb.name, Create: []string{tb.sql}},
	}}
	l := &d.Layer
	for _, name := range ignore {
		c := tb.column(name)
		if c == nil {
			continue
		}
		if c.notNull && c.defaultSQL == "" {
			const message = "column %q cannot be ignored, since it is NOT NULL and has no default; give it one"
			return nil, &store.UnfitError{Reason: fmt.Sprintf(message, name)}
		}
		d.Ignored = append(d.Ignored, name)
	}
	if err := t.meta.describeColumns(tb, l, ignore); err != nil {
		return nil, tb.unreadable(err)
	}
	if err := t.meta.describeKey(tb, l); err != nil {
		return nil, err
	}
	if err := t.meta.readComments(l); err != nil {
		return nil, err
	}
	d.Pinned, err = t.meta.pinned(tb)
	if err != nil {
		return nil, err
	}
	d.Declared = make([]string, len(l.Columns))
	for i, c := range l.Columns {
		if !c.Hidden {
			d.Declared[i] = strings.ToUpper(tb.column(c.Name).declared)
		}
	}
	for _, x := range tb.indexes {
		if x.sql != "" {
			l.Origin.Finish = append(l.Origin.Finish, x.sql)
		}
		if columns := places(l, x.columns); !x.opaque && !x.primary && !slices.Contains(columns, -1) {
			l.Indexes = append(l.Indexes, wire.Index{Columns: columns, Unique: x.unique})
		}
	}
	l.Origin.Catalog, err = t.meta.readCatalog(tb)
	if err != nil {
		return nil, err
	}
	d.Foreign, err = t.meta.foreignKeys(tb.name)
	return d, err
}

// pinned names the columns that satchel's rules name.
func (meta metadata) pinned(tb *table) (names []string, err error) {
	rules, err := meta.objectsWhere(func(o object) bool {
		return o.owner == foldName(tb.name) && strings.HasPrefix(o.name, prefix) && strings.Contains(o.name, "_rule_")
	})
	for _, c := range tb.columns {
		if slices.ContainsFunc(rules, func(o object) bool { return strings.Contains(o.sql, "NEW."+ident(c.name)) }) {
			names = append(names, c.name)
		}
	}
	return names, err
}

// places returns where the named columns are in a layer, with -1 for one that it lacks.
func places(l *wire.Layer, names []string) []int {
	out := make([]int, len(names))
	for i, name := range names {
		out[i] = slices.IndexFunc(l.Columns, func(c wire.Column) bool { return sameName(c.Name, name) })
	}
	return out
}

func (meta metadata) describeColumns(tb *table, l *wire.Layer, ignore []string) (err error) {
	for _, c := range tb.columns {
		if c.generated || slices.ContainsFunc(ignore, func(name string) bool { return sameName(name, c.name) }) {
			continue
		}
		out := wire.Column{Name: c.name, Type: declaredType(c.declared), NotNull: c.notNull}
		if c.name == tb.geometry {
			out.Type = wire.TypeGeometry
			out.Spatial, err = meta.describeGeometry(tb)
			if err != nil {
				return err
			}
		}
		if constantDefault().MatchString(c.defaultSQL) {
			v, err := meta.conn.One("SELECT " + c.defaultSQL)
			if err != nil {
				return err
			}
			out.Default = wire.Row{v}
		} else if c.defaultSQL != "" && !sameName(c.defaultSQL, "NULL") && out.Spatial == nil {
			out.Fill = wire.FillDefault
			out.NotNull = false
		}
		l.Columns = append(l.Columns, out)
	}
	return meta.fitTypes(tb, l)
}

// describeKey sets a layer's key. A table with no primary key is keyed by its rowid, as a hidden column.
func (meta metadata) describeKey(tb *table, l *wire.Layer) error {
	if tb.view {
		return meta.describeView(tb, l)
	}
	if len(tb.primary) == 0 {
		name := "fid"
		for tb.column(name) != nil {
			name += "_"
		}
		l.Columns = slices.Insert(l.Columns, 0, wire.Column{Name: name, Type: wire.TypeInt64, NotNull: true, Hidden: true})
		l.Key = []int{0}
		l.Numbered = true
		return nil
	}
	l.Key = places(l, tb.primary)
	l.Numbered = tb.keyIsRowid
	if slices.Contains(l.Key, -1) {
		return &store.UnfitError{Reason: "its key cannot be ignored"}
	}
	if tb.keyIsRowid {
		l.Columns[l.Key[0]].NotNull = true
		return nil
	}
	unkeyed := store.Join(tb.primary, " OR ", func(_ int, name string) string { return ident(name) + " IS NULL" })
	v, err := meta.conn.One("SELECT 1 FROM " + ident(tb.name) + " WHERE " + unkeyed + " LIMIT 1")
	if v.Num == 1 {
		return &store.UnfitError{Reason: fmt.Sprintf("some rows have NULL in the key (%s); fill it in", strings.Join(tb.primary, ", "))}
	}
	return err
}

func (meta metadata) describeGeometry(tb *table) (*wire.Spatial, error) {
	const query = "SELECT upper(geometry_type_name), z, m FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE"
	rows, err := meta.conn.All(query, text(tb.name))
	if err != nil {
		return nil, err
	}
	var kind string
	var z, m int64
	unpack(rows[0], &kind, &z, &m)
	s := &wire.Spatial{Type: kind, Z: int(z), M: int(m), Indexed: tb.rtree != ""}
	s.CRS, _, err = meta.readCRS(tb.srs)
	return s, err
}

// ForeignKeys implements [store.Tx].
func (t *tx) ForeignKeys(l *wire.Layer) ([]store.ForeignKey, error) {
	return t.meta.foreignKeys(tableName(l))
}

// foreignKeys returns the declared ones, and those that the Related Tables
// extension implies for a mapping table.
func (meta metadata) foreignKeys(table string) ([]store.ForeignKey, error) {
	rows, err := meta.conn.All("PRAGMA foreign_key_list(" + ident(table) + ")")
	if err != nil {
		return nil, err
	}
	var keys []store.ForeignKey
	for _, r := range rows {
		var position int64
		var parent, from, onUpdate, onDelete string
		var to wire.Value
		unpack(r, nil, &position, &parent, &from, &to, &onUpdate, &onDelete)
		if position == 0 {
			keys = append(keys, store.ForeignKey{Table: parent, Declared: true, OnUpdate: action(onUpdate), OnDelete: action(onDelete)})
		}
		k := &keys[len(keys)-1]
		k.Columns = append(k.Columns, from)
		if to.Kind != wire.Null {
			k.To = append(k.To, to.Data)
		}
	}
	related, err := meta.queryIfExists("gpkgext_relations", `
		SELECT 'base_id', base_table_name, base_primary_column FROM gpkgext_relations WHERE mapping_table_name = ?1 COLLATE NOCASE
		UNION ALL
		SELECT 'related_id', related_table_name, related_primary_column FROM gpkgext_relations
			WHERE mapping_table_name = ?1 COLLATE NOCASE`,
		text(table))
	for _, r := range related {
		var from, parent, to string
		unpack(r, &from, &parent, &to)
		keys = append(keys, store.ForeignKey{Columns: []string{from}, Table: parent, To: []string{to}})
	}
	for i := range keys {
		err = errors.Join(err, meta.matchCase(table, &keys[i]))
	}
	return keys, err
}

// matchCase gives a foreign key the letter case of the tables that it joins.
func (meta metadata) matchCase(table string, k *store.ForeignKey) error {
	spell := func(table *string, columns []string) error {
		tb, err := meta.inspect(*table)
		if err != nil {
			return err
		}
		*table = tb.name
		for i, name := range columns {
			if c := tb.column(name); c != nil {
				columns[i] = c.name
			}
		}
		return nil
	}
	if err := errors.Join(spell(&table, k.Columns), spell(&k.Table, k.To)); !errors.Is(err, store.ErrNoTable) {
		return err
	}
	return nil
}

func action(sql string) wire.Action {
	if sql == "NO ACTION" || sql == "RESTRICT" {
		return ""
	}
	return wire.Action(sql)
}
