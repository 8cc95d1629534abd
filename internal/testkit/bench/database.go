package main

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// database is a PostGIS database or a GeoPackage. Only stock programs such as psql and ogr2ogr touch it.
type database interface {
	// address is what satchel's --db takes.
	address() string
	clone() database
	// blank returns a new database of the same engine, with no tables.
	blank() database
	// emptied returns a copy in which the table has no rows.
	emptied(table string) database
	edit(table string, e edit) cost
	// exec runs statements that need no spatial function, and value a query with one result.
	exec(sql string) cost
	value(query string) string
	// fingerprint stands for every value in a table.
	fingerprint(table string) string
	drop()
}

// generate returns a new database that holds the layer. The rows are always made in PostGIS.
func generate(engine string, l layer) database {
	db := newPostGIS("with_postgis")
	db.exec(fmt.Sprintf(`SELECT setseed(0);
		CREATE TABLE %s (fid serial PRIMARY KEY, name text, n integer, geom geometry(%s, 4326));
		INSERT INTO %[1]s %[3]s;
		SELECT setval('%[1]s_fid_seq', max(fid)) FROM %[1]s;
		CREATE INDEX ON %[1]s USING gist (geom)`, l.table, l.shape, l.rows))
	db.exec("VACUUM ANALYZE")
	if engine == "postgis" {
		return db
	}
	defer db.drop()
	file := geoPackage("").blank()
	run("ogr2ogr", "-f", "GPKG", "-preserve_fid", file.address(), db.address(), l.table)
	return file
}

// postGIS is the name of a database on the server that scripts/postgres starts.
type postGIS string

func administer(sql string) { run("psql", "-qX", os.Getenv("SATCHEL_TEST_POSTGRES"), "-c", sql) }

func newPostGIS(template postGIS) postGIS {
	db := postGIS("bench_" + strings.ToLower(rand.Text()[:8]))
	administer(fmt.Sprintf("CREATE DATABASE %s OWNER satchel TEMPLATE %s", db, template))
	return db
}

func (db postGIS) address() string {
	u, err := url.Parse(os.Getenv("SATCHEL_TEST_POSTGRES"))
	must(err)
	password, _ := u.User.Password()
	u.Scheme = "postgresql"
	u.User = url.UserPassword("satchel", password)
	u.Path = "/" + string(db)
	return u.String()
}

func (db postGIS) exec(sql string) cost { return run("psql", "-qX", db.address(), "-c", sql) }
func (db postGIS) clone() database      { return newPostGIS(db) }
func (postGIS) blank() database         { return newPostGIS("with_postgis") }
func (db postGIS) drop()                { administer("DROP DATABASE " + string(db) + " WITH (FORCE)") }

func (db postGIS) value(query string) string {
	return strings.TrimSpace(output("psql", "-qXAt", db.address(), "-c", query))
}

func (db postGIS) emptied(table string) database {
	empty := newPostGIS(db)
	empty.exec("TRUNCATE " + table)
	return empty
}

// edit first vacuums and checkpoints, as the server would between two exchanges, so that neither
// happens while an exchange is being timed.
func (db postGIS) edit(table string, e edit) cost {
	db.exec("VACUUM (ANALYZE, SKIP_LOCKED)")
	administer("CHECKPOINT")
	return db.exec(fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", table, e.column, e.postgis, e.where))
}

func (db postGIS) fingerprint(table string) string {
	query := "SELECT count(*), sum(hashtextextended(concat_ws('|', fid, name, n, md5(geom::bytea)), 0)) FROM " + table
	return output("psql", "-qXAt", db.address(), "-c", query)
}

// geoPackage is the path of a file.
type geoPackage string

func (g geoPackage) address() string { return string(g) }
func (geoPackage) blank() database   { return geoPackage(filepath.Join(folder(), "data.gpkg")) }
func (g geoPackage) drop()           { must(os.RemoveAll(filepath.Dir(string(g)))) }

func (g geoPackage) exec(sql string) cost { return run("sqlite3", "-bail", string(g), sql) }

func (g geoPackage) value(query string) string {
	return strings.TrimSpace(output("sqlite3", string(g), query))
}

func (g geoPackage) clone() database {
	twin := g.blank()
	run("install", "-m", "644", string(g), twin.address())
	return twin
}

func (g geoPackage) emptied(table string) database {
	empty := g.blank()
	run("ogr2ogr", "-f", "GPKG", "-limit", "0", empty.address(), string(g), table)
	return empty
}

func (g geoPackage) edit(table string, e edit) cost {
	return run("ogrinfo", "-q", string(g), "-sql", fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", table, e.column, e.gpkg, e.where))
}

// fingerprint skips the header and the envelope of a geometry, which are 40 bytes in these files.
func (g geoPackage) fingerprint(table string) string {
	listColumns := fmt.Sprintf(`SELECT group_concat('"' || name || '"') FROM pragma_table_info('%s') WHERE name != 'geom'`, table)
	columns := strings.Join(sorted(output("sqlite3", string(g), listColumns)), ",")
	query := fmt.Sprintf("SELECT count(*), hex(sha3_query('SELECT %s, substr(geom, 41) FROM %s ORDER BY fid')) FROM %[2]s", columns, table)
	return output("sqlite3", string(g), query)
}

func sorted(columns string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(columns), ","))
}
