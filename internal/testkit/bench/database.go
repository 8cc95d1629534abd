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

// database is one of either engine, reached by stock programs only.
type database interface {
	// address is what satchel's --db takes.
	address() string
	clone() database
	// another returns one of the same engine with no tables, and emptied a copy with no rows.
	another() database
	emptied(table string) database
	edit(table string, e edit) cost
	// fingerprint stands for every value in a table.
	fingerprint(table string) string
	drop()
}

func generate(engine string, l layer) database {
	db := newPostGIS("with_postgis")
	db.exec(fmt.Sprintf(`SELECT setseed(0);
		CREATE TABLE %s (fid serial PRIMARY KEY, name text, n integer, geom geometry(%s, 4326));
		INSERT INTO %[1]s %[3]s;
		SELECT setval('%[1]s_fid_seq', max(fid)) FROM %[1]s;
		CREATE INDEX ON %[1]s USING gist (geom)`, l.table, l.shape, l.rows))
	if db.exec("VACUUM ANALYZE"); engine == "postgis" {
		return db
	}
	defer db.drop()
	file := geoPackage("").another()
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
	u.Scheme, u.User, u.Path = "postgresql", url.UserPassword("satchel", password), "/"+string(db)
	return u.String()
}

func (db postGIS) exec(sql string) cost { return run("psql", "-qX", db.address(), "-c", sql) }
func (db postGIS) clone() database      { return newPostGIS(db) }
func (postGIS) another() database       { return newPostGIS("with_postgis") }
func (db postGIS) drop()                { administer("DROP DATABASE " + string(db) + " WITH (FORCE)") }

func (db postGIS) emptied(table string) database {
	empty := newPostGIS(db)
	empty.exec("TRUNCATE " + table)
	return empty
}

// edit first does what the server would between two exchanges, so that it does not fall into one.
func (db postGIS) edit(table string, e edit) cost {
	db.exec("VACUUM (ANALYZE, SKIP_LOCKED)")
	administer("CHECKPOINT")
	return db.exec(fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", table, e.column, e.postgis, e.where))
}

func (db postGIS) fingerprint(table string) string {
	return output("psql", "-qXAt", db.address(), "-c", "SELECT count(*), sum(hashtextextended(concat_ws('|', fid, name, n, md5(geom::bytea)), 0)) FROM "+table)
}

// geoPackage is the path of a file.
type geoPackage string

func (g geoPackage) address() string { return string(g) }
func (geoPackage) another() database { return geoPackage(filepath.Join(folder(), "data.gpkg")) }
func (g geoPackage) drop()           { must(os.RemoveAll(filepath.Dir(string(g)))) }

func (g geoPackage) clone() database {
	twin := g.another()
	run("install", "-m", "644", string(g), twin.address())
	return twin
}

func (g geoPackage) emptied(table string) database {
	empty := g.another()
	run("ogr2ogr", "-f", "GPKG", "-limit", "0", empty.address(), string(g), table)
	return empty
}

func (g geoPackage) edit(table string, e edit) cost {
	return run("ogrinfo", "-q", string(g), "-sql", fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", table, e.column, e.gpkg, e.where))
}

// fingerprint skips the header and the envelope of a geometry, which are 40 bytes in these files.
func (g geoPackage) fingerprint(table string) string {
	columns := output("sqlite3", string(g), fmt.Sprintf(`SELECT group_concat('"' || name || '"') FROM pragma_table_info('%s') WHERE name != 'geom'`, table))
	return output("sqlite3", string(g), fmt.Sprintf("SELECT count(*), hex(sha3_query('SELECT %s, substr(geom, 41) FROM %s ORDER BY fid')) FROM %[2]s", strings.Join(sorted(columns), ","), table))
}

func sorted(columns string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(columns), ","))
}
