package acceptance

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// portoAlegre returns a network in which a has about a tenth of the city's lines, and a database that has them all.
func portoAlegre(t *testing.T) (*network, database) {
	source := filepath.Join(testData(t), "bench", "osm_portoalegre_lines.gpkg")
	content, err := os.ReadFile(source)
	must(t, err)
	prepare := func(db database) { must(t, os.WriteFile(db.Address(), content, 0o600)) }
	n := centralOnly(t, geoPackage, prepare, node.LayerOptions{ByArea: true})
	n.a = n.join("a", geoPackage)
	n.c.satchel("unit", "set", "a", "--area", tenthOfPortoAlegre, "--may-ask", "lines")
	n.a.exchange()
	oracle := postGIS(t, "")
	run(t, "ogr2ogr", "-update", "-preserve_fid", "-lco", "FID=fid", "-lco", "GEOMETRY_NAME=geom", forGDAL(oracle), source)
	must(t, oracle.Exec("CREATE FUNCTION my_area() RETURNS geometry IMMUTABLE LANGUAGE sql AS "+
		"'SELECT ST_MakeEnvelope("+tenthOfPortoAlegre+", 4326)'; ANALYZE"))
	return n, oracle
}

// forGDAL returns the name by which GDAL opens a database. It adds a parameter of its own to a URL.
func forGDAL(db database) string {
	if pg, ok := db.(pgDatabase); ok {
		url, _, _ := strings.Cut(pg.URL(), "?")
		return "PG:" + strings.Replace(url, "postgres:", "postgresql:", 1)
	}
	return db.Address()
}

const tenthOfPortoAlegre = "-51.22,-30.053,-51.193,-30.025"

// agreesWith compares a result with PostGIS's for the same SQL. Numbers may differ by a share.
func (q asked) agreesWith(t *testing.T, oracle database, share float64) {
	t.Helper()
	want, err := oracle.Query(q.SQL)
	must(t, err)
	if q.State != node.QueryDone || len(q.Rows) != len(want) || len(want) == 0 {
		t.Fatalf("%s: %s %s with %d rows, and PostGIS has %d", q.SQL, q.State, q.Reason, len(q.Rows), len(want))
	}
	for n, row := range q.Rows {
		for i, theirs := range strings.Split(want[n], "|") {
			ours := strings.Replace(fmt.Sprint(row[i]), "<nil>", "∅", 1)
			a, errA := strconv.ParseFloat(ours, 64)
			b, errB := strconv.ParseFloat(theirs, 64)
			if ours != theirs && (errA != nil || errB != nil || math.Abs(a-b) > share*math.Abs(b)) {
				t.Fatalf("%s: row %d has %s in %s, and PostGIS has %s", q.SQL, n, ours, q.Columns[i], theirs)
			}
		}
	}
}

func TestAUnitWithATenthOfACityGetsWhatPostGISGives(t *testing.T) {
	t.Parallel()
	n, oracle := portoAlegre(t)
	held, _ := strconv.Atoi(n.a.query("SELECT count(*) FROM lines")[0])
	equal(t, fmt.Sprint("the unit has about a tenth, with ", held), held > 1300 && held < 1900, true)

	count, bytes := n.a.askCentral("SELECT count(*) FROM lines")
	count.agreesWith(t, oracle, 0)
	equal(t, "where it ran", count.RanAt, "central")
	equal(t, "its revision", count.Revision, n.c.log(node.LogFilter{Limit: 1}, 1)[0].Number)
	equal(t, fmt.Sprint("it saved the city, in ", count.SavedBytes), count.SavedBytes > 200_000 && bytes < 1500, true)

	into := filepath.Join(t.TempDir(), "near border.gpkg")
	near, _ := n.a.askCentral("SELECT fid, name, ST_NPoints(geom) AS points FROM lines " +
		"WHERE ST_DWithin(geom::geography, ST_Boundary(my_area())::geography, 500) ORDER BY fid")
	near.agreesWith(t, oracle, 0)
	// An earlier result goes to central as an input.
	shapes, _ := n.a.askCentral("SELECT l.* FROM lines l JOIN result_"+near.ID+" r USING (fid)", "--into", into)
	equal(t, "rows", shapes.RowCount, near.RowCount)
	contains(t, string(run(t, "ogrinfo", "-so", "-al", into)), fmt.Sprint("Feature Count: ", near.RowCount), "Line String", "WGS 84")
	contains(t, n.c.satchel("query", "list"), count.ID+"  a", "SELECT count(*) FROM lines")
}

func TestEachFunctionGivesWhatPostGISDoes(t *testing.T) {
	t.Parallel()
	n, oracle := portoAlegre(t)
	const (
		box   = "ST_MakeEnvelope(-51.22, -30.055, -51.19, -30.025, 4326)"
		spot  = "ST_SetSRID(ST_MakePoint(-51.2, -30.04), 4326)"
		some  = " FROM lines WHERE fid % 400 = 0 ORDER BY fid"
		local = "ST_Transform(geom, 31982)"
	)
	counts := "SELECT 1"
	for _, name := range strings.Fields("Intersects Disjoint Within CoveredBy Crosses Touches") {
		counts += ", (SELECT count(*) FROM lines WHERE ST_" + name + "(geom, " + box + "))"
	}
	for _, name := range strings.Fields("Contains Covers") {
		counts += ", (SELECT count(*) FROM lines WHERE ST_" + name + "(" + box + ", geom))"
	}
	for sql, share := range map[string]float64{
		counts: 0,
		"SELECT count(*) FROM lines a JOIN lines b ON ST_Touches(a.geom, b.geom) WHERE a.fid % 50 = 0":                            0,
		"SELECT count(*) FROM lines a JOIN lines b ON ST_DWithin(a.geom::geography, b.geom::geography, 30) WHERE a.fid % 900 = 0": 0,
		"SELECT ST_Length(geom), ST_Length(geom::geography), ST_Length(" + local + "), ST_XMin(" + local + ")" + some:             1e-6,
		"SELECT ST_Distance(geom, " + spot + "), ST_Distance(geom::geography, " + spot + "::geography)" + some:                    1e-5,
		"SELECT ST_X(ST_Centroid(geom)), ST_Area(ST_ConvexHull(geom)), ST_Area(ST_Envelope(geom)::geography)" + some:              1e-5,
		"SELECT ST_Perimeter(ST_Envelope(geom)::geography), GeometryType(geom), ST_SRID(geom)" + some:                             1e-6,
		"SELECT ST_Area(ST_Buffer(" + local + ", 25)), ST_Area(ST_Buffer(geom::geography, 25))" + some:                            3e-3,
		"SELECT ST_Area(ST_Buffer(" + box + ", -0.01)), ST_Area(ST_Buffer(" + spot + ", 1, 2))":                                   1e-9,
		"SELECT sum(ST_Length(ST_Intersection(geom, " + box + "))), sum(ST_Length(ST_Difference(geom, " + box + "))) " +
			"FROM lines WHERE ST_Crosses(geom, " + box + ")": 1e-9,

		"SELECT ST_Area(ST_Union(ST_Buffer(" + local + ", 40))) FROM lines WHERE ST_DWithin(geom, " + spot + ", 0.002)": 3e-3,

		"SELECT ST_Area(ST_Union(a, b)), ST_Area(ST_SymDifference(a, b)) FROM (SELECT " + box + " AS a, " +
			"ST_Buffer(" + spot + ", 0.02) AS b) AS two": 1e-9,
	} {
		n.c.queryCommand(sql).agreesWith(t, oracle, share)
	}
}

func TestAJoinThatIsLargerThanItsInputsGetsTheInputs(t *testing.T) {
	t.Parallel()
	n, oracle := portoAlegre(t)
	const join = "SELECT a.fid AS own, b.fid AS other, ST_Distance(a.geom, b.geom) FROM lines a " +
		"JOIN lines b ON ST_DWithin(a.geom, b.geom, 0.002) WHERE ST_Intersects(a.geom, ST_Boundary(my_area())) ORDER BY 1, 2"
	first, firstBytes := n.a.askCentral(join)
	first.agreesWith(t, oracle, 1e-6)
	equal(t, "where it ran", first.RanAt, "unit")
	equal(t, fmt.Sprint("it saved more than it took: ", first.SavedBytes, firstBytes), first.SavedBytes > int64(firstBytes), true)
	rows := n.a.query("SELECT count(*) FROM lines")

	again, bytes := n.a.askCentral(join)
	again.agreesWith(t, oracle, 1e-6)
	equal(t, fmt.Sprint("no feature came twice, in ", bytes, " bytes after ", firstBytes), bytes < 1500 && firstBytes > 10_000, true)

	// Two of the fetched features change at central, and only those come again.
	outside, err := oracle.Query("SELECT DISTINCT other FROM (" + join + ") j JOIN lines ON fid = other " +
		"WHERE NOT ST_Intersects(geom, my_area()) ORDER BY 1 LIMIT 2")
	must(t, err)
	edit := fmt.Sprintf("DELETE FROM lines WHERE fid = %s; UPDATE lines SET name = 'renamed' WHERE fid = %s", outside[0], outside[1])
	n.c.satchel("config", "allow-edits", "true")
	n.c.exec(edit)
	must(t, oracle.Exec(edit))
	changed, bytes := n.a.askCentral(join)
	changed.agreesWith(t, oracle, 1e-6)
	equal(t, "where it ran", changed.RanAt, "unit")
	equal(t, fmt.Sprint("only the change came, in ", bytes, " bytes"), bytes < 2500, true)
	n.a.expect("SELECT count(*) FROM lines", rows...)
}

func TestValuesCompareAsInPostGIS(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, cost numeric(8, 2), code char(4), ok boolean, day date,
			at timestamptz, geom geometry(Geometry, 4326));
		INSERT INTO t (cost, code, ok, day, at, geom) VALUES
			(9, 'ab', true, '2020-01-02', '2020-01-01 23:30:00.123456Z', 'SRID=4326;LINESTRING(0 60,10 60)'),
			(3, 'abcd', false, current_date, now(), 'SRID=4326;LINESTRING(5 60.104,5 80)'),
			(NULL, NULL, NULL, NULL, NULL, 'SRID=4326;LINESTRING(-30 70,60 70)'), (1, 'x', true, NULL, '2020-01-01 12:00Z', NULL)`)
	n.a.satchel("config", "time-zone", "Europe/Zurich")
	const spot = "ST_SetSRID(ST_MakePoint(5, 60.094), 4326)"
	for _, sql := range []string{
		"SELECT sum(cost / 2), sum(cost) / count(*), max(cost)::int / 2, min(id)::numeric / 2 FROM public.t",
		"SELECT id FROM t WHERE code = 'ab' AND ok = 't' AND code ILIKE 'AB%'",
		"SELECT id FROM t WHERE ok != 'true'",
		"SELECT id FROM t WHERE at BETWEEN '2020-01-02 00:00' AND '2020-01-02 00:59' AND at::date = day " +
			"AND at > '2020-01-01T23:30:00.123Z'",
		"SELECT id FROM t WHERE at = '2020-01-01 13:00' OR day >= '2020-1-3' AND at > '2020-01-02' ORDER BY 1",
		"SELECT count(*) FROM t WHERE at < now() AND day < current_date AND day < '2021-01-01'",
		"SELECT count(*) FROM t a, t b WHERE NOT ST_Intersects(a.geom, b.geom)",
		"SELECT id FROM t WHERE ST_DWithin(geom ::geography, " + spot + "::geography, 1000)",
		"SELECT ST_Distance(a.geom::geography, b.geom::geography) FROM t a, t b WHERE a.id = 1 AND b.id IN (2, 3) ORDER BY 1",
		"SELECT a.id FROM t a, t b GROUP BY a.id, a.geom HAVING ST_Within(a.geom, ST_Union(b.geom)) ORDER BY 1",
		"SELECT GeometryType(ST_Intersection(geom, ST_MakeEnvelope(0, 0, 1, 1, 4326))) FROM t WHERE id = 1",
	} {
		q := n.a.queryCommand("-- as people type it\n" + sql)
		q.SQL = "SET TimeZone = 'Europe/Zurich';" + sql
		q.agreesWith(t, n.c.db, 2e-3)
	}
	n.a.exits(1, "write the year first", "query", "SELECT id FROM t WHERE day > '01/02/2020'")

	none := filepath.Join(t.TempDir(), "none.gpkg")
	n.a.satchel("query", "SELECT id, cost, geom FROM t WHERE id < 0", "--into", none)
	contains(t, string(run(t, "ogrinfo", "-so", "-al", none)), "Feature Count: 0", "id: Integer", "cost: Real", "WGS 84")
}

func TestExpressionsKeepTheirTypes(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, name text, ok boolean, h float8, d date,
			w timestamp, ts timestamptz);
		INSERT INTO t (name, ok, h, d, w, ts) VALUES ('Ärger', true, 2.5, '2020-03-01', '2020-03-01 14:30', '2020-10-25 02:45+02'),
			('b_c', false, 0.5, '2020-03-02', '2020-03-02 00:00', '2020-10-25 02:15+01'),
			('bxc', NULL, 5, current_date, NULL, '2020-10-25 01:50+02'), (NULL, NULL, NULL, NULL, NULL, now())`)
	n.a.satchel("config", "time-zone", "Europe/Zurich")
	queries := []string{
		"SELECT (d + 7)::text, (1 + d - id * 2)::text, d - '2020-01-01'::date, d - '2020-01-01', -id * -2 + 1e-1 FROM t WHERE id = 2",
		"SELECT count(*) FROM t HAVING max(w) < '2020-03-02 12:00' AND max(h) > '4' AND count(*) = '4'",
		"SELECT h::int, cast(h AS text), h || 'm', ok::text, w::text, upper(name), cast(w AS date)::text FROM t WHERE id < 4 ORDER BY id",
		"SELECT id FROM (SELECT id, ok AS good, coalesce(w, ts) latest FROM t) AS s WHERE good = 't' AND latest < '2020-03-01 15:00'",
		"WITH s (last) AS (SELECT max(d) FROM t) SELECT last - d FROM s, t WHERE id = 1",
		"SELECT CASE WHEN coalesce(w, ts) < '2020-03-01 15:00' THEN 'old' ELSE 'new' END AS k, count(*) FROM t GROUP BY k ORDER BY k",
		"SELECT d - lag(d) OVER (ORDER BY d + 1), count(*) FILTER (WHERE ok = 'f') OVER w FROM t WINDOW w AS () ORDER BY id",
		"SELECT id FROM t ORDER BY ts",
	}
	for _, condition := range []string{
		"ts::date >= current_date - 7", "now()::date - d > 30", "coalesce(w, ts) <= '2020-03-01 15:00'", "d = '2020-3-1'::date",
		"(SELECT max(w) FROM t) NOT BETWEEN '2020-03-02 00:01' AND '2021-01-01'", "coalesce(w, d) IN ('2020-3-2', '2020-01-01')",
		"ok IN ('t')", "'t' = ok", "coalesce(ok, false) = 'f'", "ok IS DISTINCT FROM 't'", "CASE ok WHEN 'f' THEN true END",
		"name ILIKE 'är%'", `name LIKE 'b\_c'`, "name NOT ILIKE 'B%'", "ts > '2020-10-25 01:00Z'", "ts < '2020-10-25 02:00'",
		"w IS NULL", "w = d", "d IN (SELECT max(d) FROM t)",
	} {
		queries = append(queries, "SELECT id FROM t WHERE "+condition+" ORDER BY id")
	}
	for _, sql := range queries {
		q := n.a.queryCommand(sql)
		q.SQL = "SET TimeZone = 'Europe/Zurich';" + sql
		q.agreesWith(t, n.c.db, 1e-12)
	}
	sameLines(t, "a time that comes twice", n.a.queryCommand("SELECT ts FROM t WHERE id = 1").lines(), []string{"2020-10-25T02:45:00.000"})
	for sql, reason := range map[string]string{
		"name::int": "used as a number", "name + 1": "used as a number", "now() - ts": "julianday", "'1 March 2020'::date": "year first",
		"cast(ts AS timestamp)": "cannot cast",
	} {
		n.a.exits(1, reason, "query", "SELECT "+sql+" FROM t")
	}
}

func TestLongEdgesAreMeasuredAsInPostGIS(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, "CREATE TABLE t (id serial PRIMARY KEY)")
	for _, pair := range [][2]string{
		{"POINT(12 45)", "LINESTRING(7 40,7 50)"}, {"POINT(11 46.5)", "POLYGON((6 45,10 45,10 48,6 48,6 45))"},
		{"POINT(12 45)", "LINESTRING(7 30,9 60)"}, {"POINT(-3.7 40.4)", "POLYGON((172 -42,179 -42,179 -36,172 -36,172 -42))"},
		{"POINT(-3.7 40.4)", "LINESTRING(175 -41,178 -39)"}, {"POINT(0 0)", "POLYGON((-60 -50,60 -50,60 50,-60 50,-60 -50))"},
	} {
		const sql = "SELECT ST_Distance(ST_GeomFromText('%s', 4326)::geography, ST_GeomFromText('%s', 4326)::geography)"
		n.a.queryCommand(fmt.Sprintf(sql, pair[0], pair[1])).agreesWith(t, n.c.db, 2e-5)
	}
}

// BenchmarkQuery asks about a small box in a layer of 1,000,000 rows, and reports what central's sync takes.
func BenchmarkQuery(b *testing.B) {
	for name, central := range map[string]engine{"gpkg": geoPackage, "postgis": postGIS} {
		b.Run(name, func(b *testing.B) {
			const grid = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999999) " +
				"SELECT 'tree ' || i AS name, SetSRID(MakePoint(i % 1000 / 1000.0, i / 1000 / 1000.0), 4326) AS geom FROM n"
			n := centralOnly(b, central, func(db database) {
				into, empty := forGDAL(db), filepath.Join(b.TempDir(), "empty.geojson")
				must(b, os.WriteFile(empty, []byte(`{"type": "FeatureCollection", "features": []}`), 0o600))
				run(b, "ogr2ogr", "-nln", "t", "-nlt", "POINT", "-a_srs", "EPSG:4326", "-lco", "GEOMETRY_NAME=geom",
					"-dialect", "sqlite", "-sql", grid, into, empty)
			}, node.LayerOptions{ByArea: true})
			invite := filepath.Join(b.TempDir(), "invite")
			n.c.satchel("unit", "add", "a", "--invite", invite, "--area", "0,0,0.01,0.01", "--may-ask", "t")
			n.a = n.newSite(geoPackage)
			n.a.adopt(node.Join(b.Context(), n.a.folder(), invite, n.a.db.Address(), node.JoinOptions{}))
			n.a.pull()
			for b.Loop() {
				q := n.a.queryCommand("SELECT * FROM t WHERE ST_Intersects(geom, ST_MakeEnvelope(0.5005, 0.5005, 0.5105, 0.5105, 4326))")
				n.a.sync()
				peak, _ := n.c.measure("sync", n.stick)
				n.a.sync()
				equal(b, "rows", n.a.queryCommand("show", q.ID).RowCount, 100)
				b.ReportMetric(peak, "peak-MB")
			}
		})
	}
}
