package main

import (
	_ "embed"
	"fmt"
	"log"
	"os"
	"strings"
)

//go:embed draw.py
var drawing string

// draw runs draw.py, which needs the Python that has Debian's GDAL.
func draw(args ...string) { run("/usr/bin/python3", append([]string{"-c", drawing}, args...)...) }

// growthCase is work whose cost could grow faster than its size.
type growthCase struct {
	title string
	// small is the lesser size. The other is ten times that.
	small int
	run   func(engine string, n int) cost
}

var growthCases = []growthCase{
	{"a unique column is shifted onto a value that is taken", 40, shiftUnique},
	{"a chain is hung on a deleted root", 200, hangChain},
	{"a chain is deleted that has a new leaf", 200, deleteChain},
	{"layers are added and loaded", 30, manyLayers},
	{"parents are rejected whose children's key has no index", 1000, rejectParents},
}

func (r *report) measureGrowth(engine string) {
	for _, c := range growthCases {
		if !strings.Contains(c.title, *growth) {
			continue
		}
		for _, n := range []int{c.small, 10 * c.small} {
			log.Printf("%s: %s, %d", engine, c.title, n)
			*r = append(*r, line{engine: engine, layer: "growth", workload: c.title, tool: count(n), cost: c.run(engine, n)})
		}
	}
}

// withTables returns a new database with tables that have a numbered key and no geometry. Each is a name and more columns.
func withTables(engine string, tables ...[2]string) database {
	if engine == "postgis" {
		var sql strings.Builder
		for _, t := range tables {
			fmt.Fprintf(&sql, "CREATE TABLE %s (fid serial PRIMARY KEY, %s);", t[0], t[1])
		}
		db := newPostGIS("with_postgis")
		db.exec(sql.String())
		return db
	}
	db := geoPackage("").blank()
	run("ogr2ogr", "-f", "GPKG", "-nln", "seed", db.address(), `{"type": "Point", "coordinates": [0, 0]}`)
	for _, t := range tables {
		db.exec(fmt.Sprintf("CREATE TABLE %s (fid INTEGER PRIMARY KEY AUTOINCREMENT, %s);"+
			"INSERT INTO gpkg_contents (table_name, data_type) VALUES ('%[1]s', 'attributes')", t[0], t[1]))
	}
	return db
}

// upTo is a table with a column i, from 1 to n.
func upTo(n int) string { return "(" + every(n, n) + ") AS numbers" }

func shiftUnique(engine string, n int) cost {
	db := withTables(engine, [2]string{"t", "code INTEGER UNIQUE"})
	db.exec("INSERT INTO t (code) SELECT i FROM " + upTo(n))
	net, _ := newNetwork(db, "a", "b")
	defer net.drop()
	took := net.clash("UPDATE t SET code = -code; UPDATE t SET code = 1 - code", fmt.Sprintf("INSERT INTO t (code) VALUES (%d)", n+1))
	net.expect("SELECT count(*) FROM t WHERE code = fid OR code > "+fmt.Sprint(n), n+1)
	return took
}

var chainTable = [2]string{"t", "parent INTEGER REFERENCES t (fid) ON DELETE CASCADE"}

// linksFrom adds n rows, each of which refers to the one before.
func linksFrom(root, n int) string {
	return fmt.Sprintf("INSERT INTO t (fid, parent) SELECT i + %d, i + %[1]d - 1 FROM %s", root, upTo(n))
}

func hangChain(engine string, n int) cost {
	db := withTables(engine, chainTable)
	db.exec("INSERT INTO t (parent) VALUES (NULL), (NULL), (NULL)")
	net, _ := newNetwork(db, "a", "b")
	defer net.drop()
	took := net.clash(linksFrom(3, n), "DELETE FROM t WHERE fid = 3")
	net.expect("SELECT count(*) FROM t", 2)
	return took
}

func deleteChain(engine string, n int) cost {
	db := withTables(engine, chainTable)
	db.exec("INSERT INTO t (parent) SELECT NULL FROM " + upTo(2*n) + ";" + linksFrom(2*n, n))
	net, _ := newNetwork(db, "a", "b")
	defer net.drop()
	took := net.clash(fmt.Sprint("DELETE FROM t WHERE fid > ", 2*n), fmt.Sprintf("INSERT INTO t (parent) VALUES (%d)", 3*n))
	net.expect("SELECT count(*) FROM t", 3*n+1)
	return took
}

func manyLayers(engine string, n int) cost {
	db := geoPackage("").blank()
	target := db.address()
	if engine == "postgis" {
		db.drop()
		db = newPostGIS("with_postgis")
		target = "PG:" + db.address()
	}
	draw("layers", target, fmt.Sprint(n))
	net, took := newNetwork(db, "a")
	defer net.drop()
	net.expect(fmt.Sprint("SELECT count(*) FROM l", n-1), 1)
	return took
}

func rejectParents(engine string, n int) cost {
	db := withTables(engine, [2]string{"parent", "code INTEGER UNIQUE"}, [2]string{"child", "parent INTEGER REFERENCES parent (fid)"})
	db.exec("INSERT INTO parent (code) VALUES (0); INSERT INTO child (parent) SELECT 1 FROM " + upTo(n))
	net, _ := newNetwork(db, "a", "b")
	defer net.drop()
	parents := "INSERT INTO parent (code) SELECT i FROM " + upTo(n)
	took := net.clash(parents+"; INSERT INTO child (parent) SELECT fid FROM parent WHERE code > 0", parents)
	net.expect("SELECT count(*) FROM child", n)
	return took
}

// measureLargeCells has conflicts in rows that are mostly one large cell.
func (r *report) measureLargeCells() {
	add := func(workload, what string, c cost) {
		*r = append(*r, line{engine: "gpkg", layer: "large cells", workload: workload, tool: what, cost: c})
	}
	log.Print("gpkg: large cells")
	db := withTables("gpkg", [2]string{"t", "caption TEXT, photo BLOB"})
	db.exec("INSERT INTO t (photo) SELECT randomblob(2000000) FROM " + upTo(100))
	plain := sizeOf(db.address())
	net, _ := newNetwork(db, "a", "b")
	const captions = "100 captions clash, beside BLOBs of 2 MB"
	add(captions, "the plain file", plain)
	add(captions, "the unit's file before", sizeOf(net.databases["a"].address()))
	add(captions, "the exchange", net.clash("UPDATE t SET caption = 'a'", "UPDATE t SET caption = 'b'"))
	add(captions, "the unit's file after", sizeOf(net.databases["a"].address()))
	add(captions, "the unit's folder", cost{bytes: net.folderSize("a")})
	add(captions, "central's folder", cost{bytes: net.folderSize("hq")})
	net.expect("SELECT count(*) FROM t WHERE caption = 'b' AND length(photo) = 2000000", 100)
	net.drop()

	db = geoPackage("").blank()
	draw("lines", db.address(), "0")
	net, loaded := newNetwork(db, "a", "b")
	defer net.drop()
	draw("lines", net.databases["a"].address(), "1")
	draw("lines", net.databases["b"].address(), "2")
	const lines = "five lines of 30 MB"
	add(lines, "first load", loaded)
	add(lines, "an edit that goes in", net.send("b"))
	add(lines, "one that clashes", net.send("a"))
	add(lines, "its answer", net.answer("a"))
	if _, err := os.Stat(net.path("a/conflicts.gpkg")); err != nil {
		must(fmt.Errorf("the lines are not in conflict: %w", err))
	}
}
