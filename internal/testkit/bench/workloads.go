package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// layer is a table, and what is done to it after its first load.
type layer struct {
	table, title string
	// rows is a query for its fid, name, n and geom, in PostGIS.
	rows, shape string
	edits       []edit
}

// edit sets one column of some rows.
type edit struct {
	title, column, where string
	// postgis and gpkg are the column's new value, in each engine's SQL.
	postgis, gpkg string
	// bulk has the editor's statement timed too.
	bulk bool
	// leastRuns is for an edit so quick that one run is mostly noise.
	leastRuns int
}

func count(n int) string { return humanize.Comma(int64(n)) }

// decimals rounds to the seven places of OpenStreetMap and of most receivers.
func decimals(sql string) string { return "round((" + sql + ") * 1e7) / 1e7" }

func polygons(rows, scale int) layer {
	vertex := fmt.Sprintf("ST_Point(%s, %s)",
		decimals("x + r[1 + k % 11] * cos(k % 11 * 2 * pi() / 11)"),
		decimals("y + r[1 + k % 11] * sin(k % 11 * 2 * pi() / 11)"))
	editOf := func(n int) edit {
		return edit{
			title:   "one column of " + count(n) + " rows",
			column:  "n",
			where:   fmt.Sprintf("fid IN (%s)", every(rows*scale, n)),
			postgis: "n + 1",
			gpkg:    "n + 1",
		}
	}
	few := editOf(100)
	few.leastRuns = 7
	tenth := editOf(rows * scale / 10)
	tenth.bulk = true
	return layer{
		table: "parcels", title: count(rows*scale) + " polygons", shape: "Polygon",
		rows: fmt.Sprintf(`SELECT i, 'parcel ' || i, (random() * 1000)::int,
				ST_SetSRID(ST_MakePolygon(ST_MakeLine(ARRAY(SELECT %s FROM generate_series(0, 11) k))), 4326)
			FROM (SELECT i, 10 + random() * 2 AS x, 48 + random() * 2 AS y,
					ARRAY(SELECT 0.0002 + random() * 0.0003 FROM generate_series(i, i + 10)) AS r
				FROM generate_series(1, %d) i) AS centres`, vertex, rows*scale),
		edits: []edit{few, tenth},
	}
}

// every is a query, on either engine, for n numbers spread evenly up to last.
func every(last, n int) string {
	return fmt.Sprintf("WITH RECURSIVE k(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM k WHERE i < %d) SELECT i * %d AS i FROM k", n, last/n)
}

func lines(rows, scale int) layer {
	n := rows / 200 * scale
	return layer{
		table: "roads", title: count(n) + " lines of 500 vertices", shape: "LineString",
		rows: fmt.Sprintf(`SELECT i, 'road ' || i, 0, ST_SetSRID(ST_MakeLine(ST_Point(%s, %s) ORDER BY k), 4326)
			FROM (SELECT i, k, sum(random() * 0.0004) OVER w AS x, sum(random() * 0.0004 - 0.0002) OVER w AS y
				FROM generate_series(1, %d) i, generate_series(1, 500) k WINDOW w AS (PARTITION BY i ORDER BY k)) AS walks
			GROUP BY i ORDER BY i`, decimals("10 + x"), decimals("48 + i * 0.0001 + y"), n),
		edits: []edit{{
			title: "one vertex of each", column: "geom", where: "true",
			postgis: "ST_SetPoint(geom, 250, ST_Translate(ST_PointN(geom, 251), 0.0000123, 0.0000321))",
			gpkg:    "AsGPB(SetPoint(GeomFromGPB(geom), 250, ShiftCoords(PointN(GeomFromGPB(geom), 251), 0.0000123, 0.0000321)))",
		}},
	}
}
