package gpkg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// mainGeometry returns the one geometry column that a GeoPackage table can
// register, or nil. Any other is a BLOB column.
func mainGeometry(l *wire.Layer) *wire.Column {
	if i := l.Geometry(); i >= 0 {
		return &l.Columns[i]
	}
	return nil
}

// Create implements [store.Tx].
func (t *tx) Create(l *wire.Layer, others []*wire.Layer) error {
	name := tableName(l)
	if taken, err := t.meta.hasTable(name); err != nil {
		return err
	} else if taken {
		return store.ErrExists
	}
	create, catalog := l.Origin.Create, l.Origin.Catalog
	if l.Numbered && len(create) == 1 {
		create = []string{withAutoincrement(create[0])}
	}
	if l.Origin.Engine != Engine {
		create = []string{createSQL(l, others)}
		catalog = []wire.CatalogRows{{
			Table: "gpkg_contents", Columns: []string{"table_name", "data_type", "identifier"},
			Rows: []wire.Row{{text(name), text("attributes"), text(name)}},
		}}
	}
	if err := t.define(create, "CREATE TABLE "); err != nil {
		return cannotCreate(err)
	}
	if err := t.meta.writeCatalog(name, catalog); err != nil {
		return err
	}
	if err := t.meta.writeComments(l); err != nil {
		return err
	}
	delete(t.tables, l.ID)
	w := unwritten(l)
	w.fresh = true
	t.written[l.ID] = w
	if c := mainGeometry(l); c != nil {
		if err := t.register.registerGeometry(name, c); err != nil {
			return err
		}
	}
	// The name of an index may be taken, and after the load it is too late to put the layer on hold.
	// So build the indexes now, on the empty table, and undo that.
	dryRun := errors.New("rehearsed")
	err := t.Savepoint(func() error { return cmp.Or(t.finish(l), dryRun) })
	if errors.Is(err, dryRun) {
		return nil
	}
	return cannotCreate(err)
}

// cannotCreate turns SQLite's objection to a layer's definition into an [*store.UnfitError].
func cannotCreate(err error) error {
	if errors.Is(err, sqlite3.ERROR) {
		const message = "its table cannot be made here (%s); remove what is in the way, and the layer arrives with the next exchanges"
		return &store.UnfitError{Reason: fmt.Sprintf(message, reason(err))}
	}
	return err
}

// define runs SQL that came in a layer's definition, if each statement starts with one of allowed.
// A prefix is test enough, since SQLite keeps such statements with their first words in capitals.
func (t *tx) define(statements []string, allowed ...string) error {
	for _, sql := range statements {
		if !slices.ContainsFunc(allowed, func(start string) bool { return strings.HasPrefix(sql, start) }) {
			return fmt.Errorf("its definition holds a statement other than %s", strings.TrimSpace(allowed[0]))
		}
		if err := t.conn.Run(sql); err != nil {
			return err
		}
	}
	return nil
}

func (t registrar) registerGeometry(table string, c *wire.Column) error {
	srs, err := t.meta.writeCRS(c.Spatial.CRS)
	if err != nil {
		return err
	}
	// The row is missing if its title was taken.
	err = t.conn.Run(`INSERT INTO gpkg_contents (table_name, data_type) SELECT ?1, 'features'
		WHERE NOT EXISTS (SELECT 1 FROM gpkg_contents WHERE table_name = ?1 COLLATE NOCASE)`, text(table))
	if err != nil {
		return err
	}
	err = t.conn.Run("UPDATE gpkg_contents SET table_name = ?1, data_type = 'features', srs_id = ?2 WHERE table_name = ?1 COLLATE NOCASE",
		text(table), num(int64(srs)))
	if err != nil {
		return err
	}
	if err := t.meta.ensure("gpkg_geometry_columns"); err != nil {
		return err
	}
	kind := geometryType(c.Spatial)
	err = t.conn.Run(
		`INSERT OR REPLACE INTO gpkg_geometry_columns (table_name, column_name, geometry_type_name, srs_id, z, m)
			VALUES (?, ?, ?, ?, ?, ?)`,
		text(table), text(c.Name), text(kind), num(int64(srs)), num(int64(c.Spatial.Z)), num(int64(c.Spatial.M)))
	if err != nil || slices.Contains(coreTypes, kind) {
		return err
	}
	return t.registerType(table, c.Name, kind)
}

var (
	coreTypes     = strings.Fields("GEOMETRY POINT LINESTRING POLYGON MULTIPOINT MULTILINESTRING MULTIPOLYGON GEOMETRYCOLLECTION")
	extendedTypes = strings.Fields("CIRCULARSTRING COMPOUNDCURVE CURVEPOLYGON MULTICURVE MULTISURFACE CURVE SURFACE")
)

func geometryType(s *wire.Spatial) string {
	if slices.Contains(coreTypes, s.Type) || slices.Contains(extendedTypes, s.Type) {
		return s.Type
	}
	return "GEOMETRY"
}

func (t registrar) registerType(table, column, kind string) error {
	const definition = "http://www.geopackage.org/spec120/#extension_geometry_types"
	return t.meta.register(table, text(column), "gpkg_geom_"+kind, definition, "read-write")
}

// createSQL is the table for a layer that comes from another engine.
func createSQL(l *wire.Layer, others []*wire.Layer) string {
	const rowid = " INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"
	var parts []string
	if !l.Numbered {
		// GDAL needs a feature id. This one is local, and does not travel.
		fid := "fid"
		for places(l, []string{fid})[0] >= 0 {
			fid += "_"
		}
		parts = append(parts, ident(fid)+rowid)
	}
	// The feature id and the geometry come first. In any other order, GDAL 3.6
	// moves values between columns when it changes a column's type.
	var geometry, rest []string
	for i := range l.Columns {
		switch {
		case l.IsNumber(i):
			parts = append(parts, ident(l.Columns[i].Name)+rowid)
		case &l.Columns[i] == mainGeometry(l):
			geometry = append(geometry, columnDefinition(l, i))
		default:
			rest = append(rest, columnDefinition(l, i))
		}
	}
	parts = slices.Concat(parts, geometry, rest)
	if len(l.Key) > 1 {
		parts = append(parts, "UNIQUE ("+names(l, l.Key)+")")
	}
	for _, r := range l.References {
		i := slices.IndexFunc(others, func(o *wire.Layer) bool { return o.ID == r.Layer })
		if i < 0 || !r.Declared {
			continue
		}
		parts = append(parts, foreignKeySQL(l, r, others[i])+actionsSQL(r))
	}
	return "CREATE TABLE " + ident(l.Name) + " (" + strings.Join(parts, ", ") + ")"
}

func names(l *wire.Layer, columns []int) string {
	return store.Join(columns, ", ", func(_, i int) string { return ident(l.Columns[i].Name) })
}

func foreignKeySQL(l *wire.Layer, r wire.Reference, parent *wire.Layer) string {
	return fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s)", names(l, r.Columns), ident(tableName(parent)), names(parent, r.To))
}

func actionsSQL(r wire.Reference) (sql string) {
	if r.OnDelete == wire.Cascade || r.OnDelete == wire.SetNull {
		sql += " ON DELETE " + string(r.OnDelete)
	}
	if r.OnUpdate == wire.Cascade || r.OnUpdate == wire.SetNull {
		sql += " ON UPDATE " + string(r.OnUpdate)
	}
	return sql
}

func columnDefinition(l *wire.Layer, i int) string {
	words := []string{ident(l.Columns[i].Name), columnType(l, i)}
	// QGIS gives a copy of a feature another value only if the column itself is declared UNIQUE.
	if len(l.Key) == 1 && l.IsKey(i) {
		words = append(words, "UNIQUE")
	}
	return strings.Join(append(words, columnRules(l, i)...), " ")
}

func columnType(l *wire.Layer, i int) string {
	switch c := &l.Columns[i]; {
	case c == mainGeometry(l):
		return geometryType(c.Spatial)
	case c.Type == wire.TypeDecimal && c.Size == 0 && links(l, i):
		// Such a number must keep every digit.
		return "TEXT"
	default:
		return declaredFor(c)
	}
}

// links reports whether a column is in a layer's key, or refers to rows.
func links(l *wire.Layer, i int) bool { return l.IsKey(i) || l.Refers(i) }

// columnRules returns the NOT NULL and the DEFAULT of a column that comes from another engine. A default that is no
// constant is left to a trigger, since GDAL and QGIS would take its SQL for the value.
func columnRules(l *wire.Layer, i int) (rules []string) {
	c := &l.Columns[i]
	// SQLite stores NaN as NULL, so a float column must allow that.
	required := c.NotNull && c.Type != wire.TypeFloat32 && sqlType(c) != "REAL" || l.IsKey(i)
	if required && fillSQL(l, i) == "" {
		rules = append(rules, "NOT NULL")
	}
	if len(c.Default) == 1 && c.Type != wire.TypeWallTime {
		rules = append(rules, "DEFAULT "+defaultLiteral(c))
	}
	return rules
}

// defaultLiteral spells a column's constant default. GDAL would read a number in quotes as 0.
func defaultLiteral(c *wire.Column) string {
	v := c.Default[0]
	if number, err := strconv.ParseFloat(v.Data, 64); err == nil && sqlType(c) == "REAL" {
		v = wire.FloatValue(number)
	}
	return literal(v)
}

// finish builds what is quicker to build after a first load than during it.
func (t *tx) finish(l *wire.Layer) error {
	name := tableName(l)
	statements := l.Origin.Finish
	if l.Origin.Engine != Engine {
		statements = nil
		for n, x := range l.Indexes {
			statements = append(statements, indexSQL(l, x, n+1))
		}
	}
	if err := t.define(statements, "CREATE INDEX ", "CREATE UNIQUE INDEX "); err != nil {
		return fmt.Errorf("indexing table %q: %w", name, err)
	}
	tb, err := t.meta.inspect(name)
	if err != nil {
		return err
	}
	if c := mainGeometry(l); c != nil && c.Spatial.Indexed {
		if err := t.register.buildRtree(tb, t.written[l.ID].box); err != nil {
			return err
		}
	}
	return t.register.countFeatures(name)
}

// indexSQL makes an index of a layer that comes from another engine. n tells it from the table's others.
func indexSQL(l *wire.Layer, x wire.Index, n int) string {
	kind := "INDEX"
	if x.Unique {
		kind = "UNIQUE INDEX"
	}
	return fmt.Sprintf("CREATE %s %s ON %s (%s)", kind, ident(indexName(l, n)), ident(tableName(l)), names(l, x.Columns))
}

func indexName(l *wire.Layer, n int) string { return fmt.Sprintf("%s_index%d", tableName(l), n) }

// countFeatures keeps the count that GDAL trusts, under the trigger names that it looks for.
func (t registrar) countFeatures(table string) error {
	listed, err := t.meta.queryIfExists("gpkg_ogr_contents", "SELECT 1 FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE", text(table))
	if listed == nil {
		return err
	}
	count := "INSERT OR REPLACE INTO gpkg_ogr_contents (table_name, feature_count) SELECT ?, count(*) FROM " + ident(table)
	if err := t.conn.Run(count, text(table)); err != nil {
		return err
	}
	const create = "CREATE TRIGGER %s AFTER %s ON %s BEGIN " +
		"UPDATE gpkg_ogr_contents SET feature_count = feature_count %s 1 WHERE lower(table_name) = lower(%s); END"
	for _, on := range []struct{ event, sign string }{{event: "insert", sign: "+"}, {event: "delete", sign: "-"}} {
		name := "trigger_" + on.event + "_feature_count_" + table
		err := t.createOn(table, name, fmt.Sprintf(create, ident(name), strings.ToUpper(on.event), ident(table), on.sign, quote(table)))
		if err != nil {
			return err
		}
	}
	return nil
}
