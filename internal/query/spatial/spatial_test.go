package spatial

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// onGrid runs a query on the table grid, which has a point at each whole x and y below a size. It returns the rows, and
// the ids of those that were needed.
func onGrid(t *testing.T, size int, limit time.Duration, sql string) (rows, needed []string, err error) {
	s, err := Open(sql, Config{Dir: t.TempDir(), Time: limit, Find: func(name string) (*wire.Sheet, error) {
		if !strings.EqualFold(name, "grid") {
			return nil, Refusal("closed: " + name)
		}
		return &wire.Sheet{Name: name, Columns: []wire.Column{
			{Name: "x", Type: wire.TypeInt32}, {Name: "y", Type: wire.TypeInt32}, {Name: "gone", Type: wire.TypeText, Dropped: true},
			{Name: "geom", Type: wire.TypeGeometry, Spatial: &wire.Spatial{CRS: crs.EPSG(2056)}},
		}}, nil
	}})
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	var counts []int64
	for _, in := range s.Inputs {
		for n := range size * size {
			x, y := n/size, n%size
			point := wire.Value{Kind: wire.Geometry, Data: string(sf.XY{X: float64(x), Y: float64(y)}.AsPoint().AsBinary())}
			row := wire.Row{wire.IntValue(int64(x)), wire.IntValue(int64(y)), wire.TextValue("old"), point}
			err = errors.Join(err, in.Add(fmt.Sprint(x, y), row))
		}
		counts = append(counts, in.Count)
	}
	if err != nil {
		t.Fatal(err)
	}
	result, err := s.Run(t.Context(), counts)
	if err != nil {
		return nil, nil, err
	}
	for _, row := range result.Rows {
		var cells []string
		for _, v := range row {
			cells = append(cells, ledger.Text(v))
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	for _, in := range s.Inputs {
		err = errors.Join(err, in.Needed(func(id string) { needed = append(needed, id) }))
	}
	return rows, needed, err
}

func TestOnlyTheRowsThatMatterAreNeeded(t *testing.T) {
	const box = "ST_MakeEnvelope(1, 1, 2, 1.5, 2056)"
	for sql, want := range map[string]string{
		"SELECT count(*) FROM grid WHERE ST_Intersects(geom, " + box + ")":                           "[2] [1 1 2 1]",
		"select count(*) from \"GRID\" g where st_covers(" + box + ", g.geom); -- done":              "[2] [1 1 2 1]",
		"\ufeff/* first */ SELECT y FROM grid\r\nWHERE x = 3 AND y > 18":                             "[19] [3 19]",
		"SELECT count(*) FROM grid WHERE NOT ST_DWithin(geom, ST_Point(0, 0, 2056), 26.8) AND x > 0": "[1] [19 19]",
		"WITH near AS (SELECT ST_Buffer(geom, 0.5) AS ring FROM grid WHERE x + y = 0) SELECT count(*) FROM near " +
			"WHERE ST_Intersects(ring, ST_Point(0.2, 0, 2056))": "[1] [0 0]",

		"SELECT b.x FROM grid a JOIN grid b ON ST_DWithin(a.geom, b.geom, 1) WHERE a.x + a.y = 0 AND b.y = 0 ORDER BY 1": "[0 1] [0 0 1 0]",

		"SELECT count(*) FROM public.grid WHERE x + y = 0 AND NOT (ST_Within(geom, NULL) AND ST_DWithin(geom, geom, NULL))": "[0] [0 0]",
		"SELECT count(*) FROM grid JOIN (SELECT 3 AS x, 4 AS y) USING (x, y)":                                               "[1] [3 4]",
		"SELECT count(*) FROM (SELECT 3 AS x, 4 AS y) NATURAL JOIN grid":                                                    "[1] [3 4]",

		"SELECT 'ST_Within(geom, x)::geography', sum(value) FROM json_each('[1, 2]')": "[ST_Within(geom, x)::geography|3] []",
	} {
		rows, needed, err := onGrid(t, 20, 0, sql)
		if got := fmt.Sprint(rows, needed); err != nil || got != want {
			t.Errorf("%s: got %.200s, %v; want %s", sql, got, err, want)
		}
	}
}

// With no index this would compare over a thousand million pairs.
func TestAJoinFindsItsPairsByAnIndex(t *testing.T) {
	for sql, want := range map[string]int{
		"SELECT count(*) FROM grid a JOIN grid b ON ST_DWithin(a.geom, b.geom, 1)":        200*200 + 4*200*199,
		"SELECT count(b.x) FROM grid a LEFT JOIN grid b ON ST_Intersects(a.geom, b.geom)": 200 * 200,
		"SELECT count(*) FROM grid a JOIN grid b ON a.x = b.y AND a.y = b.x":              200 * 200,
		"SELECT count(*) FROM grid a WHERE EXISTS (SELECT 1 FROM grid " +
			"WHERE ST_Intersects(geom, ST_Point(a.x + 1, a.y, 2056)))": 200 * 199,
	} {
		if rows, _, err := onGrid(t, 200, 5*time.Minute, sql); err != nil || rows[0] != fmt.Sprint(want) {
			t.Errorf("%s: got %v, %v; want %d", sql, rows, err, want)
		}
	}
}

func TestBadQueriesAreRefusedWithTheReason(t *testing.T) {
	const numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
	const some = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) "
	const zigzag = "ST_GeomFromText('LINESTRING(' || (SELECT group_concat(%s) FROM n) || ')')"
	for sql, want := range map[string]string{
		"":                         "one SELECT",
		"DELETE FROM grid":         "can only read",
		"SELECT 1; DROP VIEW grid": "can only read",
		"WITH a AS (SELECT 1) DELETE FROM satchel_tree": "can only read",
		"ATTACH '/etc/passwd' AS other":                 "attach",
		"PRAGMA writable_schema = ON":                   "change a setting",
		"VACUUM INTO 'copy'":                            "can only read",
		"SELECT * FROM secret":                          "closed: secret",
		"SELECT * FROM water.pipes":                     "closed: water.pipes",
		"SELECT gone FROM grid":                         "no such column: gone",
		`SELECT "hieght" FROM grid`:                     "no such column",
		"SELECT c0 FROM grid, satchel_0":                "no layer",
		"SELECT * FROM pragma_database_list":            "",
		"SELECT satchel_touch(0, 1)":                    "no such function",
		"SELECT load_extension('x')":                    "load_extension",
		"SELECT my_area()":                              "no area",
		"WITH grid AS (SELECT * FROM pragma_database_list) SELECT * FROM grid":   "",
		"SELECT x FROM grid WHERE x > 0 AND ST_Within(geom, ST_Point(-50, -50))": "the other has none",
		"SELECT x FROM grid WHERE x > 0 AND ST_Within(geom, 'POINT(1 1)')":       "not a geometry",
		"SELECT ST_Transform(ST_Point(5e7, 0, 32632), 4326)":                     "outside",
		"SELECT extract(year FROM x) FROM grid":                                  "SQLite's dialect",

		"SELECT ST_Area(unhex('0067656f' || hex(zeroblob(45)) || " +
			"replace(hex(zeroblob(1e6)), '00', '010700000001000000')))": "cannot be read",
		"SELECT ?":                          "parameter",
		"SELECT ST_Area(x) FROM grid":       "ST_Area: its argument 1 is not a geometry",
		"SELECT geography(geom) FROM grid":  "ST_Transform",
		"SELECT ST_GeomFromText('POINT(1')": "not WKT",
		"SELECT x FROM grid WHERE ST_Within(geom, ST_Point(-50, -50, 4326))":                                 "SRIDs 2056 and 4326",
		"SELECT '" + strings.Repeat("x", wire.MaxSQL) + "'":                                                  "64 KiB",
		"SELECT " + strings.Repeat("ST_Within(geom, ", 30) + "geom" + strings.Repeat(")", 30) + " FROM grid": "too deeply",
		"SELECT zeroblob(1e9)":                     "over the limit",
		numbers + "SELECT zeroblob(100000) FROM n": "64 MiB",
		some + "SELECT " + strings.Repeat("group_concat(hex(randomblob(1000))), ", 20) + "1 FROM n": "memory",
		some + "SELECT ST_Intersection(" + fmt.Sprintf(zigzag, "i || ' ' || (i % 2 * 2000)") + ", " +
			fmt.Sprintf(zigzag, "(i % 2 * 2000) || ' ' || i") + ")": "pairs of edges",
	} {
		_, _, err := onGrid(t, 2, time.Minute, sql)
		if !errors.As(err, new(Refusal)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want a refusal with %q", sql, err, want)
		}
	}
	_, _, err := onGrid(t, 2, 50*time.Millisecond, numbers+"SELECT count(*) FROM n")
	if err == nil || !strings.Contains(err.Error(), "seconds") {
		t.Errorf("an endless query: got %v", err)
	}
}

func TestMeasuresOnTheGlobe(t *testing.T) {
	// The figures are those of GeographicLib.
	for expression, want := range map[string]float64{
		"ST_Distance(ST_Point(179.9, 0)::geography, ST_Point(-179.9, 0))":                       22263.898,
		"ST_Length(ST_GeomFromText('LINESTRING(0 0, 0 90)', 4326)::geography)":                  10001965.729,
		"ST_Area(ST_GeomFromText('POLYGON((0 0, 90 0, 0 90, 0 0))', 4326)::geography) / 1e6":    63758202.715,
		"ST_Intersects(ST_Buffer(ST_Point(179.999, 0)::geography, 500), ST_Point(2, 0))":        0,
		"ST_Intersects(ST_Buffer(ST_Point(179.999, 0)::geography, 500), ST_Point(-179.999, 0))": 1,
		"ST_DWithin(ST_Point(179.9, 0)::geography, ST_Point(-179.9, 0), 22264)":                 1,
	} {
		var got float64
		rows, _, err := onGrid(t, 0, 0, "SELECT "+expression)
		if err == nil {
			_, err = fmt.Sscan(rows[0], &got)
		}
		if err != nil || math.Abs(got-want) > 0.01 {
			t.Errorf("%s: got %v, %v; want %v", expression, got, err, want)
		}
	}
}
