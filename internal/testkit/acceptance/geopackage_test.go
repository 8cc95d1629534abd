package acceptance

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/rtree"
)

// gpkgFile is the path of a GeoPackage. Each call opens it anew, as an editor that saves and quits.
type gpkgFile string

func geoPackage(_ testing.TB, home string) database { return gpkgFile(filepath.Join(home, "map.gpkg")) }

func (f gpkgFile) Address() string { return string(f) }

const catalogue = `PRAGMA application_id = 0x47504B47; PRAGMA user_version = 10200; BEGIN;
CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
	organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
INSERT INTO gpkg_spatial_ref_sys VALUES ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL),
	('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL),
	('WGS 84', 4326, 'EPSG', 4326, 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],` +
	`PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]', NULL);
CREATE TABLE gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL,
	identifier TEXT UNIQUE, description TEXT DEFAULT '',
	last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
		min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER);
CREATE TABLE gpkg_geometry_columns (table_name TEXT NOT NULL, column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
	srs_id INTEGER NOT NULL, z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));`

func (f gpkgFile) Create(tables []table) error {
	sql := catalogue
	for _, t := range tables {
		columns, kind := strings.ReplaceAll(t.columns, "{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"), "attributes"
		if t.geometry != "" {
			columns, kind = columns+", geom "+t.geometry, "features"
			sql += fmt.Sprintf("INSERT INTO gpkg_geometry_columns VALUES ('%s', 'geom', '%s', 4326, 2, 2);", t.name, t.geometry)
		}
		sql += fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES ('%s', '%s', 4326);",
			ident(t.name), columns, t.name, kind)
	}
	return f.Exec(sql + "COMMIT")
}

func ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// open connects as GDAL does: with the rtree and its functions, and foreign keys off.
func (f gpkgFile) open() (*sqlite3.Conn, error) {
	c, err := sqlite3.Open(string(f))
	if err != nil {
		return nil, err
	}
	for _, option := range []sqlite3.DBConfig{sqlite3.DBCONFIG_DQS_DDL, sqlite3.DBCONFIG_DQS_DML, sqlite3.DBCONFIG_TRUSTED_SCHEMA} {
		_, failure := c.Config(option, true)
		err = errors.Join(err, failure)
	}
	err = errors.Join(err, c.BusyTimeout(10*time.Second), rtree.Register(c), spatialFunctions(c),
		c.Exec("PRAGMA foreign_keys = off; PRAGMA synchronous = off"))
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// editor returns a connection that stays open until it is closed or the test ends.
func (s *site) editor() *sqlite3.Conn {
	s.t.Helper()
	c, err := gpkgFile(s.db.Address()).open()
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, c.Close()) })
	return c
}

func (f gpkgFile) Exec(sql string) error {
	c, err := f.open()
	if err != nil {
		return err
	}
	return errors.Join(c.Exec(sql), c.Close())
}

func (f gpkgFile) read(sql string, show func(*sqlite3.Stmt) []string) (rows []string, err error) {
	c, err := f.open()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	s, _, err := c.Prepare(sql)
	if err != nil {
		return nil, err
	}
	for s.Step() {
		rows = append(rows, strings.Join(show(s), "|"))
	}
	return rows, errors.Join(s.Err(), s.Close())
}

func (f gpkgFile) Query(sql string) ([]string, error) {
	return f.read(sql, func(s *sqlite3.Stmt) (values []string) {
		for i := range s.ColumnCount() {
			values = append(values, showValue(s, i))
		}
		return values
	})
}

func (f gpkgFile) Dump(table string, skip []string) ([]string, error) {
	rows, err := f.read("SELECT * FROM "+ident(table), func(s *sqlite3.Stmt) (values []string) {
		for i := range s.ColumnCount() {
			kind, value := s.ColumnType(i), showValue(s, i)
			// GDAL respells every time in a row that it saves, which changes no value.
			if at, err := time.Parse(time.RFC3339Nano, value); err == nil && strings.EqualFold(s.ColumnDeclType(i), "DATETIME") {
				value = at.Format(time.RFC3339Nano)
			}
			if !slices.Contains(skip, s.ColumnName(i)) {
				values = append(values, fmt.Sprintf("%s=%v %q", s.ColumnName(i), kind, value))
			}
		}
		// An overwrite can reorder the columns.
		slices.Sort(values)
		return values
	})
	slices.Sort(rows)
	return rows, err
}

func showValue(s *sqlite3.Stmt, i int) string {
	switch s.ColumnType(i) {
	case sqlite3.NULL:
		return "∅"
	case sqlite3.FLOAT:
		return strconv.FormatFloat(s.ColumnFloat(i), 'g', -1, 64)
	case sqlite3.BLOB:
		if g, ok := readShape(s.ColumnRawBlob(i)); ok {
			return string(g.text)
		}
		return fmt.Sprintf("%x", s.ColumnRawBlob(i))
	}
	return s.ColumnText(i)
}

// shape is a geometry without its envelope and byte order. Its text is the WKB
// type code, and then its parts or its ordinates in brackets.
type shape struct {
	text   []byte
	xs, ys []float64
	rest   []byte
}

var envelopeSizes = [8]int{0, 32, 48, 48, 64}

func readShape(blob []byte) (*shape, bool) {
	if len(blob) < 13 || string(blob[:3]) != "GP\x00" {
		return nil, false
	}
	g := &shape{rest: blob[8+envelopeSizes[blob[3]>>1&7]:]}
	g.geometry()
	return g, true
}

func (g *shape) take(n int) (b []byte) {
	b, g.rest = g.rest[:n], g.rest[n:]
	return b
}

func (g *shape) geometry() {
	var order binary.ByteOrder = binary.BigEndian
	if g.take(1)[0] == 1 {
		order = binary.LittleEndian
	}
	code := order.Uint32(g.take(4))
	if code&(1<<31) != 0 {
		// Some writers mark Z as it was done before ISO.
		code = code&^(1<<31) + 1000
	}
	point := func() {
		for i := range []int{2, 3, 3, 4}[code/1000] {
			v := math.Float64frombits(order.Uint64(g.take(8)))
			if i > 0 {
				g.text = append(g.text, ' ')
			}
			g.text = strconv.AppendFloat(g.text, v, 'g', -1, 64)
			if i == 0 && !math.IsNaN(v) {
				g.xs = append(g.xs, v)
			} else if i == 1 && !math.IsNaN(v) {
				g.ys = append(g.ys, v)
			}
		}
	}
	list := func(n uint32, item func()) {
		g.text = append(g.text, '(')
		for i := range n {
			if i > 0 {
				g.text = append(g.text, ',')
			}
			item()
		}
		g.text = append(g.text, ')')
	}
	counted := func(item func()) { list(order.Uint32(g.take(4)), item) }
	g.text = strconv.AppendUint(g.text, uint64(code), 10)
	switch code % 1000 {
	case 1:
		list(1, point)
	case 2, 8:
		counted(point)
	case 3, 17:
		counted(func() { counted(point) })
	default:
		counted(g.geometry)
	}
}

// byteOrder can both be appended with and name itself in a blob.
type byteOrder struct {
	binary.AppendByteOrder
	flag byte
}

var little, big = byteOrder{binary.LittleEndian, 1}, byteOrder{binary.BigEndian, 0}

func (o byteOrder) floats(b []byte, values ...float64) []byte {
	for _, v := range values {
		b = o.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

// wkb starts a geometry. Every type but a point has a count.
func (o byteOrder) wkb(code uint32, count ...uint32) []byte {
	b := o.AppendUint32([]byte{o.flag}, code)
	for _, n := range count {
		b = o.AppendUint32(b, n)
	}
	return b
}

const emptyFlag = 1 << 4

// blob puts a GeoPackage header before wkb. envelope is the standard's code for its size.
func (o byteOrder) blob(flags, envelope byte, wkb []byte) []byte {
	b := o.AppendUint32([]byte{'G', 'P', 0, flags | envelope<<1 | o.flag}, 4326)
	for range envelopeSizes[envelope] / 16 {
		b = o.floats(b, -1000, 1000)
	}
	return append(b, wkb...)
}

func literal(blob []byte) string { return fmt.Sprintf("x'%x'", blob) }

func emptyPoint() string {
	return literal(little.blob(emptyFlag, 0, little.floats(little.wkb(1), math.NaN(), math.NaN())))
}

func spatialFunctions(c *sqlite3.Conn) error {
	const flags = sqlite3.DETERMINISTIC | sqlite3.INNOCUOUS
	err := errors.Join(
		c.CreateFunction("ST_Point", 3, flags, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			ctx.ResultBlob(little.blob(0, 0, little.floats(little.wkb(1), arg[0].Float(), arg[1].Float())))
		}),
		c.CreateFunction("decode", 2, flags, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			wkb, _ := hex.DecodeString(arg[0].Text())
			ctx.ResultBlob(wkb)
		}),
		c.CreateFunction("ST_GeomFromWKB", 2, flags, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			ctx.ResultBlob(little.blob(0, 0, arg[0].RawBlob()))
		}),
		c.CreateFunction("ST_AsBinary", 1, flags, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			blob := arg[0].RawBlob()
			ctx.ResultBlob(slices.Clone(blob[8+32*int(blob[3]>>1&1):]))
		}),
		c.CreateFunction("ST_IsEmpty", 1, flags, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			if g, ok := readShape(arg[0].RawBlob()); ok {
				ctx.ResultBool(g.xs == nil)
			}
		}),
	)
	minX, minY := func(g *shape) float64 { return slices.Min(g.xs) }, func(g *shape) float64 { return slices.Min(g.ys) }
	for name, measure := range map[string]func(*shape) float64{
		"ST_X": minX, "ST_MinX": minX, "ST_MaxX": func(g *shape) float64 { return slices.Max(g.xs) },
		"ST_Y": minY, "ST_MinY": minY, "ST_MaxY": func(g *shape) float64 { return slices.Max(g.ys) },
	} {
		err = errors.Join(err, c.CreateFunction(name, 1, flags, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			if g, ok := readShape(arg[0].RawBlob()); ok && g.xs != nil {
				ctx.ResultFloat(measure(g))
			}
		}))
	}
	return err
}
