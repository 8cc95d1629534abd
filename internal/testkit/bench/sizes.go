package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// measureSizes compares each file's first load with the file after xz, and a unit's copy with the file itself.
func (r *report) measureSizes(data string) {
	files, _ := filepath.Glob(filepath.Join(data, "*", "*.gpkg")) // the pattern is sound
	for _, file := range files {
		if sizeOf(file).bytes > 300_000 {
			r.measureSize(filepath.Base(file), geoPackage(file).clone())
		}
	}
	for name, system := range map[string]string{"osm_bayreuth_polygons": "EPSG:25832", "osm_portoalegre_lines": "EPSG:31982"} {
		db := geoPackage("").blank()
		run("ogr2ogr", "-t_srs", system, db.address(), filepath.Join(data, "bench", name+".gpkg"))
		r.measureSize(name+" in "+system, db)
	}
	tracts := geoPackage(filepath.Join(data, "ordinary", "spdata_ny8_custom_crs.gpkg")).clone()
	defer tracts.drop()
	table := tracts.value("SELECT table_name FROM gpkg_contents")
	db := tracts.blank()
	for i := 1; i <= 10; i++ {
		name, allButOne := fmt.Sprint("l", i), fmt.Sprint("fid != ", i)
		run("ogr2ogr", "-append", "-f", "GPKG", "-nln", name, "-where", allButOne, db.address(), tracts.address(), table)
	}
	r.measureSize("its tracts in ten layers", db)
	r.measureSize("a census of 20 tables with 300 columns", census())
}

// census returns tables of counts and shares, whose sizes vary by the column and by the row.
func census() database {
	var columns, values []string
	for i := range 150 {
		columns = append(columns, fmt.Sprintf("count%d INTEGER, share%[1]d REAL", i))
		values = append(values, fmt.Sprintf("abs(random() %% (1 + i * %d / 20)), abs(random() %% 1000) / (1000.0 + i)", i))
	}
	var tables [][2]string
	for i := range 20 {
		tables = append(tables, [2]string{fmt.Sprint("t", i), strings.Join(columns, ", ")})
	}
	db := withTables("gpkg", tables...)
	for _, t := range tables {
		db.exec(fmt.Sprintf("INSERT INTO %s SELECT i, %s FROM %s", t[0], strings.Join(values, ", "), upTo(280)))
	}
	return db
}

func (r *report) measureSize(title string, db database) {
	log.Print("sizes: ", title)
	add := func(workload, tool string, c cost) {
		*r = append(*r, line{engine: "gpkg", layer: title, workload: workload, tool: tool, cost: c})
	}
	plain := sizeOf(db.address())
	add("first load", "xz -6", run("xz", "-6k", db.address()).plus(sizeOf(db.address()+".xz")))
	must(os.Remove(db.address() + ".xz"))
	net, loaded := newNetwork(db, "a")
	defer net.drop()
	add("first load", "satchel", loaded)
	add("the file", "plain", plain)
	add("the file", "at a unit", sizeOf(net.databases["a"].address()))
}
