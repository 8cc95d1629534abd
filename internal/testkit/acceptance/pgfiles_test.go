package acceptance

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"
)

// plainValue spells a number or a time of either engine in one way. kind is the column's type in PostgreSQL.
func plainValue(kind, value string) string {
	switch kind {
	case "bool":
		return strings.NewReplacer("t", "1", "f", "0").Replace(value)
	case "float4", "float8", "numeric":
		if f, err := strconv.ParseFloat(value, 64); err == nil {
			return fmt.Sprint(f)
		}
	case "date", "timestamp", "timestamptz":
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07", time.DateTime, time.DateOnly} {
			if at, err := time.Parse(layout, value); err == nil {
				return at.UTC().Format(time.RFC3339Nano)
			}
		}
	}
	return value
}

// sameAcrossEngines compares every value of a table in a GeoPackage with the one in PostgreSQL.
func sameAcrossEngines(t *testing.T, file, pg *site, table string) {
	t.Helper()
	inFile := file.query("SELECT name FROM pragma_table_info(" + sqlText(table) + ")")
	var kinds, fromFile, fromPG []string
	for _, line := range pg.query("SELECT typname, attname FROM pg_attribute JOIN pg_type y ON y.oid = atttypid " +
		"WHERE attnum > 0 AND attrelid = " +
		sqlText(ident(table)) + "::regclass ORDER BY attnum") {
		kind, name, _ := strings.Cut(line, "|")
		here, there := ident(name), ident(name)
		if strings.HasPrefix(kind, "geo") {
			// With a GeoPackage's header, one reader serves both.
			there = `'\x47500001e6100000'::bytea || ST_AsBinary(` + there + ")"
			kind = "bytea"
		} else if !slices.Contains(inFile, name) {
			here = "_rowid_"
		}
		kinds, fromFile, fromPG = append(kinds, kind), append(fromFile, here), append(fromPG, there)
	}
	equal(t, "PostgreSQL has every column of "+table, len(kinds) >= len(inFile), true)
	line := func(values []string) string {
		for i, v := range values {
			values[i] = plainValue(kinds[i], v)
		}
		return strings.Join(values, "|")
	}
	want, err := file.db.(gpkgFile).read("SELECT "+strings.Join(fromFile, ", ")+" FROM "+ident(table), func(s *sqlite3.Stmt) []string {
		values := make([]string, len(kinds))
		for i := range values {
			values[i] = showValue(s, i)
		}
		return []string{line(values)}
	})
	must(t, err)
	rows, err := pg.db.(pgDatabase).read(sameSpelling+"SELECT "+strings.Join(fromPG, ", ")+" FROM "+ident(table),
		func(c pgconn.FieldDescription, v []byte) string {
			const bytea = 17
			if v == nil {
				return "∅"
			} else if c.DataTypeOID != bytea {
				return string(v)
			}
			blob, err := hex.DecodeString(string(v[2:]))
			must(t, err)
			if g, ok := readShape(blob); ok {
				return string(g.text)
			}
			return string(v[2:])
		})
	must(t, err)
	var got []string
	for _, r := range rows {
		got = append(got, line(r))
	}
	slices.Sort(got)
	slices.Sort(want)
	sameLines(t, "rows of "+table+" in PostgreSQL, against the GeoPackage", got, want)
}

func eachSampleFile(t *testing.T, test func(t *testing.T, content []byte)) {
	t.Parallel()
	root := os.Getenv("SATCHEL_TEST_DATA")
	if root == "" {
		t.Skip("SATCHEL_TEST_DATA does not name the folder of sample GeoPackages")
	}
	files, err := filepath.Glob(filepath.Join(root, "ordinary", "*.gpkg"))
	must(t, err)
	if files == nil {
		t.Fatalf("%s has no ordinary/*.gpkg", root)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			content, err := os.ReadFile(file)
			must(t, err)
			test(t, content)
		})
	}
}

// dumps returns the rows of every layer, exactly.
func (s *site) dumps() map[string][]string {
	s.t.Helper()
	all := map[string][]string{}
	for _, name := range s.layerNames() {
		rows, err := s.db.Dump(name, nil)
		must(s.t, err)
		all[name] = rows
	}
	return all
}

// onlyEdited checks that each layer has lost no more of its rows than were edited or deleted.
func onlyEdited(t *testing.T, before, after map[string][]string, touched map[string]int) {
	t.Helper()
	for name, rows := range before {
		gone := slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
			_, found := slices.BinarySearch(after[name], row)
			return found
		})
		if len(gone) > touched[name] {
			t.Errorf("%d rows of %s changed at central, and %d were edited", len(gone), name, touched[name])
		}
	}
}

func TestSampleFilesFromGeoPackageToPostGIS(t *testing.T) {
	eachSampleFile(t, func(t *testing.T, content []byte) {
		n := centralOnly(t, geoPackage, func(db database) { must(t, os.WriteFile(db.Address(), content, 0o600)) })
		before := n.c.dumps()
		n.a = n.join("a", postGIS)
		var sql string
		var want [3]int64
		touched := map[string]int{}
		for name, rows := range before {
			sameAcrossEngines(t, n.c, n.a, name)
			if len(rows) == 0 {
				continue
			}
			// Columns in a key, a unique index or a reference are left alone; other tests cover those.
			table := ident(name)
			roles := map[string][]string{}
			for _, line := range n.a.query(`SELECT CASE WHEN attidentity != '' THEN 'counted'
					WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND attnum = ANY (indkey))
						OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
							THEN 'bound'
					ELSE atttypid::regtype::text END, quote_ident(attname)
				FROM pg_attribute WHERE attnum > 0 AND attrelid = ` + sqlText(table) + `::regclass ORDER BY attnum`) {
				role, column, _ := strings.Cut(line, "|")
				roles[role] = append(roles[role], column)
				if role != "counted" && role != "bound" {
					roles["free"] = append(roles["free"], column)
				}
			}
			// Every row is saved, and only the first differs.
			key := slices.Concat(roles["counted"], roles["bound"])
			sql += fmt.Sprintf("UPDATE %s SET %s = %[2]s;", table, key[0])
			var set []string
			for _, c := range roles["text"] {
				set = []string{c + " = 'édité'"}
			}
			for _, c := range roles["geometry"] {
				if n.a.query(fmt.Sprintf("SELECT ST_IsEmpty(%s) FROM %s ORDER BY %s LIMIT 1", c, table, key[0]))[0] == "f" {
					set = append(set, fmt.Sprintf("%s = ST_Translate(%[1]s, 0.25, 0.125)", c))
				}
			}
			if set != nil {
				sql += fmt.Sprintf("UPDATE %s SET %s WHERE %s = (SELECT min(%[3]s) FROM %[1]s);", table, strings.Join(set, ", "), key[0])
				want[1]++
				touched[name]++
			}
			if free := strings.Join(roles["free"], ", "); free != "" && roles["bound"] == nil {
				sql += fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[1]s ORDER BY %[3]s DESC LIMIT 1;", table, free, key[0])
				want[0]++
				if len(rows) > 10 && n.a.query("SELECT 1 FROM pg_constraint WHERE confrelid = "+sqlText(table)+"::regclass") == nil {
					sql += fmt.Sprintf("DELETE FROM %s WHERE %s = (SELECT %[2]s FROM %[1]s ORDER BY 1 OFFSET 9 LIMIT 1);", table, key[0])
					want[2]++
					touched[name]++
				}
			}
		}
		n.a.exec(sql)
		got := n.a.push()
		n.rest(0)
		equal(t, "rows inserted, updated and deleted", [3]int64{got.Inserted, got.Updated, got.Deleted}, want)
		equal(t, "some rows were edited", want[1] > 0, true)
		onlyEdited(t, before, n.c.dumps(), touched)
		for name := range before {
			sameAcrossEngines(t, n.c, n.a, name)
		}
	})
}

func TestSampleFilesFromPostGISToGeoPackage(t *testing.T) {
	eachSampleFile(t, func(t *testing.T, content []byte) {
		original := filepath.Join(t.TempDir(), "original.gpkg")
		must(t, os.WriteFile(original, content, 0o600))
		n := centralOnly(t, mayRegister, func(db database) {
			// GDAL appends to the address, which it can only do in this form.
			c, err := pgconn.ParseConfig(db.Address())
			must(t, err)
			to := fmt.Sprintf("PG:host=%s port=%d dbname=%s user=%s password=%s", c.Host, c.Port, c.Database, c.User, c.Password)
			args := []string{"-f", "PostgreSQL", to, original, "-lco", "EXTRACT_SCHEMA_FROM_LAYER_NAME=NO"}
			// These hold other types too, which a PostGIS collection column refuses.
			loose, err := gpkgFile(original).Query("SELECT 1 FROM gpkg_geometry_columns WHERE geometry_type_name LIKE 'GEOM%COLLECTION'")
			must(t, err)
			if loose != nil {
				args = append(args, "-nlt", "GEOMETRY")
			}
			run(t, "ogr2ogr", args...)
		})
		layers, before := n.c.layerNames(), n.c.dumps()
		equal(t, "layers", fmt.Sprint(len(layers)), n.c.query(`SELECT count(*) FROM pg_tables
			WHERE tableowner = current_user AND schemaname NOT IN ('satchel_sync', 'ogr_system_tables')
				AND tablename <> 'layer_styles'`)[0])
		n.a = n.join("a", geoPackage)
		for _, name := range layers {
			sameAcrossEngines(t, n.a, n.c, name)
		}
		type edits struct{ Inserted, Updated, Deleted int64 }
		var made edits
		touched := map[string]int{}
		for name, e := range gdal[map[string]edits](t, "edit.py", append([]string{n.a.db.Address(), "a"}, layers...)...) {
			made = edits{made.Inserted + e.Inserted, made.Updated + e.Updated, made.Deleted + e.Deleted}
			touched[name] = int(e.Updated + e.Deleted)
		}
		got := n.a.push()
		n.rest(0)
		equal(t, "edits that went in", edits{got.Inserted, got.Updated, got.Deleted}, made)
		onlyEdited(t, before, n.c.dumps(), touched)
		for _, name := range layers {
			sameAcrossEngines(t, n.a, n.c, name)
		}
	})
}
