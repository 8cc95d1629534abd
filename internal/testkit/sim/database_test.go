package sim

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/ncruces/go-sqlite3/ext/rtree"
)

// table is one of the simulation's layers. Each row has a tag, which names it
// for life, and columns a and b. Every value written to those three is used once.
type table struct {
	name string
	// columns are the others, for comparing nodes.
	columns string
	// parents are referred to by PARENT_id, and named by PARENT_tag to show a wrong join.
	parents []string
	// cascade is the parent whose delete takes the row with it.
	cascade string
}

var tables = []table{
	{name: "species", columns: "fid, code"},
	{name: "tree", columns: "fid, species_id, species_tag, place(geom)", parents: []string{"species"}},
	{name: "visit", columns: "ROWID, tree_id, tree_tag", parents: []string{"tree"}, cascade: "tree"},
	{name: "plot", columns: "name, rank, outline(border)"},
	{name: "link", columns: "species_id, species_tag, tree_id, tree_tag", parents: []string{"species", "tree"}, cascade: "species"},
	{name: "notice", columns: "fid"},
	{name: "diary", columns: "fid, owner"},
	// Nothing tells satchel of this relation at first.
	{name: "memo", columns: "fid, species_id, species_tag", parents: []string{"species"}},
}

// engine is what differs between kinds of database.
type engine interface {
	// place returns the --db of a new node; at central, with the tables made.
	place(t *testing.T, dir string, central bool) string
	// connect opens it as an editor would.
	connect(t *testing.T, place string, central bool) *sql.DB
	// adapt turns portable SQL into the engine's.
	adapt(query string) string
	point(x, y int) string
	// line has a vertex for each digit, at that height. The SQL function outline gives the digits back.
	line(digits string) string
	// unsealed counts what satchel has not looked at yet, and can be given a WHERE on the layer.
	unsealed() string
}

type geoPackage struct{}

const geoPackageSchema = `
PRAGMA application_id = 0x47504B47;
CREATE TABLE gpkg_spatial_ref_sys (srs_name, srs_id INTEGER PRIMARY KEY, organization, organization_coordsys_id, definition, description);
CREATE TABLE gpkg_contents (table_name TEXT PRIMARY KEY, data_type, identifier, description, last_change,
	min_x, min_y, max_x, max_y, srs_id);
CREATE TABLE gpkg_geometry_columns (table_name, column_name, geometry_type_name, srs_id, z, m);
INSERT INTO gpkg_spatial_ref_sys VALUES ('WGS 84', 4326, 'EPSG', 4326, 'undefined', NULL);
INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES ('tree', 'features', 4326), ('plot', 'features', 4326);
INSERT INTO gpkg_geometry_columns VALUES ('tree', 'geom', 'POINT', 4326, 0, 0), ('plot', 'border', 'LINESTRING', 4326, 0, 0);
CREATE TABLE species (fid INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT, a TEXT, b TEXT, code TEXT UNIQUE);
CREATE TABLE tree (fid INTEGER PRIMARY KEY, geom POINT, tag TEXT, a TEXT, b TEXT,
	species_id INTEGER REFERENCES species (fid), species_tag TEXT);
CREATE TABLE visit (tag TEXT, a TEXT, b TEXT, tree_id INTEGER REFERENCES tree (fid) ON DELETE CASCADE, tree_tag TEXT);
CREATE TABLE plot (name TEXT PRIMARY KEY, tag TEXT, a TEXT, b TEXT, rank INTEGER NOT NULL UNIQUE, border LINESTRING, drawn TEXT);
CREATE TABLE link (species_id INTEGER NOT NULL REFERENCES species (fid) ON DELETE CASCADE, tree_id INTEGER NOT NULL,
	tag TEXT, a TEXT, b TEXT, species_tag TEXT, tree_tag TEXT, PRIMARY KEY (species_id, tree_id));
CREATE TABLE notice (fid INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT, a TEXT, b TEXT);
CREATE TABLE diary (fid INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT, a TEXT, b TEXT, owner TEXT);
CREATE TABLE memo (fid INTEGER PRIMARY KEY AUTOINCREMENT, tag TEXT, a TEXT, b TEXT, species_id INTEGER, species_tag TEXT);
CREATE TABLE audit (n INTEGER PRIMARY KEY, old_tag, old_a, old_b, new_tag, new_a, new_b, parent);`

func (g geoPackage) place(t *testing.T, dir string, central bool) string {
	path := filepath.Join(dir, "data.gpkg")
	if !central {
		return path
	}
	schema := geoPackageSchema
	for _, tb := range tables {
		schema += "ALTER TABLE " + tb.name + " ADD COLUMN spare TEXT;"
		for event, values := range map[string]string{
			"INSERT": "NULL, NULL, NULL, NEW.tag, NEW.a, NEW.b, NULL",
			"UPDATE": "OLD.tag, OLD.a, OLD.b, NEW.tag, NEW.a, NEW.b, NULL",
			"DELETE": "OLD.tag, OLD.a, OLD.b, NULL, NULL, NULL, " + tb.cascadeTag(),
		} {
			schema += fmt.Sprintf("CREATE TRIGGER audit_%s_%s AFTER %[2]s ON %[1]s BEGIN INSERT INTO audit VALUES (NULL, %[3]s); END;",
				tb.name, event, values)
		}
	}
	db := g.connect(t, path, true)
	_, err := db.Exec(schema)
	must(t, err)
	must(t, db.Close())
	return path
}

func (tb table) cascadeTag() string {
	if tb.cascade == "" {
		return "NULL"
	}
	return "OLD." + tb.cascade + "_tag"
}

// pointFunctions are place, and what the triggers of an rtree call.
var pointFunctions = map[string]func(ctx sqlite3.Context, x, y float64){
	"place":      func(ctx sqlite3.Context, x, y float64) { ctx.ResultText(fmt.Sprintf("%g %g", x, y)) },
	"ST_IsEmpty": func(ctx sqlite3.Context, _, _ float64) { ctx.ResultBool(false) },
	"ST_MinX":    func(ctx sqlite3.Context, x, _ float64) { ctx.ResultFloat(x) },
	"ST_MaxX":    func(ctx sqlite3.Context, x, _ float64) { ctx.ResultFloat(x) },
	"ST_MinY":    func(ctx sqlite3.Context, _, y float64) { ctx.ResultFloat(y) },
	"ST_MaxY":    func(ctx sqlite3.Context, _, y float64) { ctx.ResultFloat(y) },
}

// editorClocks holds a counter for each seed, in hundredths of a second. The real clock would make a story depend on the machine's speed.
var editorClocks sync.Map

// connect leaves foreign keys off at a unit, as GDAL does.
func (geoPackage) connect(t *testing.T, path string, central bool) *sql.DB {
	clock, _ := editorClocks.LoadOrStore(t.Name(), new(atomic.Int64))
	saves := clock.(*atomic.Int64)
	db, err := driver.Open(path, func(c *sqlite3.Conn) error {
		if err := c.Exec(fmt.Sprintf("PRAGMA trusted_schema = on; PRAGMA foreign_keys = %t", central)); err != nil {
			return err
		}
		err := errors.Join(rtree.Register(c),
			c.CreateFunction("outline", 1, sqlite3.INNOCUOUS, func(ctx sqlite3.Context, args ...sqlite3.Value) {
				blob := args[0].RawBlob()
				ctx.ResultText(outline(blob[8+32*int(blob[3]>>1&1):]))
			}))
		err = errors.Join(err, c.CreateFunction("julianday", 1, sqlite3.INNOCUOUS, func(ctx sqlite3.Context, _ ...sqlite3.Value) {
			ctx.ResultFloat(2461000 + float64(saves.Add(1))/8640000)
		}))
		for name, result := range pointFunctions {
			err = errors.Join(err, c.CreateFunction(name, 1, sqlite3.INNOCUOUS, func(ctx sqlite3.Context, args ...sqlite3.Value) {
				if blob := args[0].RawBlob(); len(blob) == 29 {
					var order binary.ByteOrder = binary.BigEndian
					if blob[8] == 1 {
						order = binary.LittleEndian
					}
					result(ctx, math.Float64frombits(order.Uint64(blob[13:])), math.Float64frombits(order.Uint64(blob[21:])))
				}
			}))
		}
		return err
	})
	must(t, err)
	db.SetMaxOpenConns(1)
	return db
}

func (geoPackage) adapt(query string) string { return query }

// point is big-endian, which satchel never writes.
func (geoPackage) point(x, y int) string {
	return fmt.Sprintf("x'47500000000010e60000000001%016x%016x'", math.Float64bits(float64(x)), math.Float64bits(float64(y)))
}

func (geoPackage) line(digits string) string {
	return fmt.Sprintf("x'47500001e6100000%x'", lineWKB(digits))
}

func lineWKB(digits string) []byte {
	wkb := binary.LittleEndian.AppendUint32([]byte{1, 2, 0, 0, 0}, uint32(len(digits)))
	for i, digit := range digits {
		// The last vertices keep their places if one comes or goes.
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(float64(min(0, i-8))))
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(float64(digit-'0')))
	}
	return wkb
}

func outline(wkb []byte) string {
	var digits []byte
	for rest := wkb[9:]; len(rest) > 0; rest = rest[16:] {
		digits = append(digits, '0'+byte(math.Float64frombits(binary.LittleEndian.Uint64(rest[8:]))))
	}
	return string(digits)
}

func (geoPackage) unsealed() string { return "SELECT count(*) FROM gpkgext_satchel_notes" }

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// query returns every value as text, and NULL as "".
func query(t *testing.T, db querier, text string) (out [][]string) {
	t.Helper()
	rows, err := db.Query(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	names, err := rows.Columns()
	must(t, err)
	for rows.Next() {
		values, into := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range values {
			into[i] = &values[i]
		}
		must(t, rows.Scan(into...))
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String
		}
		out = append(out, row)
	}
	must(t, rows.Err())
	return out
}

func lines(rows [][]string) (out []string) {
	for _, row := range rows {
		out = append(out, strings.Join(row, "|"))
	}
	return out
}
