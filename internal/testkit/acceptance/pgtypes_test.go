package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

// bothEngines makes central with sql. Unit a is a GeoPackage, and b is of the engine given.
func bothEngines(t *testing.T, central, b engine, sql string, layers ...node.LayerOptions) *network {
	t.Helper()
	n := centralOnly(t, central, func(db database) {
		if file, ok := db.(gpkgFile); ok {
			must(t, file.Create(nil))
		}
		must(t, db.Exec(sql))
	}, layers...)
	n.a, n.b = n.join("a", geoPackage), n.join("b", b)
	return n
}

func centralOnly(t testing.TB, central engine, prepare func(database), layers ...node.LayerOptions) *network {
	t.Helper()
	n := &network{t: t, stick: t.TempDir()}
	n.c = n.newSite(central)
	prepare(n.c.db)
	n.c.adopt(node.Init(t.Context(), n.c.folder(), n.c.db.Address(), node.InitOptions{}))
	if layers == nil {
		layers = []node.LayerOptions{{}}
	}
	for _, opts := range layers {
		opts.All = opts.Tables == nil
		_, err := n.c.AddLayers(t.Context(), opts)
		must(t, err)
	}
	return n
}

// rest exchanges with each unit, and checks that nothing is left to send or to
// report. Unlike converge it compares no rows, since engines spell them differently.
func (n *network) rest(conflicts int) {
	n.t.Helper()
	units := slices.DeleteFunc([]*site{n.a, n.b}, func(s *site) bool { return s == nil })
	for _, u := range units {
		u.push()
	}
	for _, u := range units {
		u.pull()
	}
	n.c.conflicts(conflicts)
	for _, u := range units {
		up := u.send()
		n.c.receive(up, importer.Applied)
		down := u.answer()
		u.receive(down, importer.Applied)
		equal(n.t, "rows in one more exchange with "+u.Name(), up.Rows+down.Rows, 0)
	}
	for _, s := range append(units, n.c) {
		if st := s.status(); len(st.Problems) > 0 || st.LastError != "" || st.Unsent+st.Unacknowledged != 0 {
			n.t.Fatalf("%s is not at rest: %+v", s.Name(), st)
		}
	}
}

// sees is expect for a test with many independent checks: it goes on after a failure.
func (s *site) sees(sql string, want ...string) {
	s.t.Helper()
	if got := s.query(sql); !slices.Equal(got, want) {
		s.t.Errorf("at %s, %s:\n got %q\nwant %q", s.Name(), sql, got, want)
	}
}

// pgWith is a PostGIS database whose sessions start with these settings.
func pgWith(settings ...string) engine {
	return func(t testing.TB, home string) database {
		db := postGIS(t, home)
		name, err := db.Query("SELECT current_database()")
		must(t, err)
		for _, s := range settings {
			must(t, db.Exec("ALTER DATABASE "+name[0]+" SET "+s))
		}
		return db
	}
}

const (
	sameSpelling = "SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; " +
		"SET extra_float_digits = 3; SET bytea_output = 'hex';"
	ownTypes = `CREATE TYPE mood AS ENUM ('sad', 'so so', 'it''s ok');
		CREATE DOMAIN percent AS numeric(5, 2) CHECK (VALUE BETWEEN 0 AND 100);
		CREATE DOMAIN code AS varchar(3) CHECK (VALUE ~ '^[A-Z]+$'); CREATE TYPE pair AS (m mood, at timestamptz);`
)

// typeCases lists, for a PostgreSQL type, its type in a GeoPackage and some
// values. "x → y" is a value x that the GeoPackage shows as y.
var typeCases = []struct {
	pg, file string
	values   []string
}{
	{"boolean", "BOOLEAN", []string{"true → 1", "false → 0"}},
	{"smallint", "SMALLINT", []string{"-32768", "32767"}},
	{"integer", "MEDIUMINT", []string{"-2147483648", "2147483647"}},
	{"bigint", "INTEGER", []string{"9007199254740993", "-9223372036854775808", "9223372036854775807"}},
	{"numeric(30,10)", "TEXT", []string{"12345678901234567890.0123456789", "-0.0000000001", "NaN", "1.5000000000"}},
	{"numeric", "REAL", []string{"1.1", "Infinity → +Inf", "-Infinity → -Inf", "NaN → ∅",
		"0.000000000000000000000000000000000000001 → 1e-39"}},
	{"numeric(15,2)", "REAL", []string{"9999999999999.99 → 9.99999999999999e+12", "0.10 → 0.1", "5.00 → 5", "NaN → ∅"}},
	{"real", "FLOAT", []string{"0.1", "3.4028235e+38", "1e-45", "Infinity → +Inf", "NaN → ∅"}},
	{"double precision", "REAL", []string{
		"0.30000000000000004", "5e-324", "1.7976931348623157e+308", "-Infinity → -Inf", "NaN → ∅", "Infinity → +Inf",
	}},
	{"text", "TEXT", []string{"", "NULL", `\N`, "a\tb\r\nc\\", "O'Brien 大衡 🌳", "2024-05-01 12:00"}},
	{"varchar(3)", "TEXT(3)", []string{"大衡é", "a "}},
	{"char(3)", "TEXT(3)", []string{"a → a  ", "abc"}},
	{"bytea", "BLOB", []string{`\x → `, `\x00ff5c0a → 00ff5c0a`}},
	{"date", "DATE", []string{"2024-02-29", "0001-01-01", "infinity", "0044-03-15 BC", "12345-01-01"}},
	{"timestamp", "DATETIME", []string{
		"2024-03-10 02:30:00.123456 → 2024-03-10T02:30:00.123", "2024-05-01 12:00 → 2024-05-01T12:00:00.000",
		"-infinity", "0044-03-15 12:00:00 BC",
	}},
	{"timestamptz", "DATETIME", []string{
		"2024-05-01 12:00:00.123456+05:30 → 2024-05-01T06:30:00.123Z", "1850-01-01 00:00+00 → 1850-01-01T00:00:00.000Z",
		"infinity", "0044-03-15 12:00:00+00 BC", "12345-01-01 00:00:00.5+00",
	}},
	{"time", "TEXT", []string{"12:00:00.123456", "24:00:00"}},
	{"timetz", "TEXT", []string{"12:00:00+05:45"}},
	{"interval", "TEXT", []string{"1 year 2 mons -3 days +04:05:06.000007", "-1 days -02:00:00", "-1 days +02:00:00", "-1 years -2 mons"}},
	{"uuid", "TEXT", []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
	{"json", "TEXT", []string{`{"b": 1,  "a": 1.10, "a": "\u00e9\n"}`, "null", "12"}},
	{"jsonb", "TEXT", []string{`{"b":1,"a":12345678901234567890.10} → {"a": 12345678901234567890.10, "b": 1}`, "null", `""`}},
	{"integer[]", "TEXT", []string{"{}", "{{1,2},{3,NULL}}", "[0:1]={1,2}"}},
	{"text[]", "TEXT", []string{`{"a,b","",NULL,"NULL","\"\\"}`}},
	{"double precision[]", "TEXT", []string{"{0.30000000000000004,NaN}"}},
	{"timestamptz[]", "TEXT", []string{`{"2024-05-01 12:00:00.123456+00"}`}},
	{"date[]", "TEXT", []string{"{2024-01-02}"}},
	{"bytea[]", "TEXT", []string{`{"\\x00ff"}`}},
	{"mood", "TEXT", []string{"it's ok", "so so"}},
	{"mood[]", "TEXT", []string{`{sad,"so so"}`}},
	{"percent", "REAL", []string{"99.99", "100.00 → 100"}},
	{"code", "TEXT(3)", []string{"ABC"}},
	{"pair", "TEXT", []string{`(sad,"2024-05-01 12:00:00+00")`, "(,)"}},
	{"tstzrange", "TEXT", []string{`["2024-05-01 12:00:00+00",)`, "empty"}},
	{"inet", "TEXT", []string{"10.0.0.0/8", "10.0.0.1 → 10.0.0.1/32"}},
	{"bit(3)", "TEXT", []string{"101"}},
	{"money", "TEXT", []string{"$1,234.50"}},
	{"point", "TEXT", []string{"(0.30000000000000004,2)"}},
}

// typeRows is one more than the most values in a case, so each column has a NULL too.
const typeRows = 7

func sqlText(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func TestEveryPostgresTypeTravels(t *testing.T) {
	t.Parallel()
	var definitions, names []string
	rows, shown := make([][]string, typeRows), make([][]string, len(typeCases))
	for i, c := range typeCases {
		names, definitions = append(names, ident(c.pg)), append(definitions, ident(c.pg)+" "+c.pg)
		for r := range rows {
			value, inFile := "NULL", "∅"
			if r < len(c.values) {
				sides := strings.Split(c.values[r], " → ")
				value, inFile = sqlText(sides[0]), sides[len(sides)-1]
			}
			rows[r], shown[i] = append(rows[r], value), append(shown[i], inFile)
		}
	}
	columns := strings.Join(names, ", ")
	sql := sameSpelling + ownTypes + "CREATE TABLE t (id serial PRIMARY KEY, note text, " + strings.Join(definitions, ", ") + ");"
	for _, r := range rows {
		sql += "INSERT INTO t (" + columns + ") VALUES (" + strings.Join(r, ", ") + ");"
	}
	n := bothEngines(t,
		pgWith("TimeZone = 'America/New_York'", "DateStyle = 'German'", "IntervalStyle = 'sql_standard'", "extra_float_digits = -3"),
		pgWith("TimeZone = 'Asia/Kathmandu'", "DateStyle = 'SQL, DMY'", "IntervalStyle = 'iso_8601'", "bytea_output = 'escape'"), sql)
	column := func(name, where string) string { return "SELECT " + name + " FROM t WHERE " + where + " ORDER BY id" }
	var original [][]string
	for _, name := range names {
		original = append(original, n.c.query(sameSpelling+column(name, "true")))
	}

	// Each value goes up once in a row that is edited, once in a new row, and once as an update.
	for _, u := range []*site{n.a, n.b} {
		u.exec(fmt.Sprintf("INSERT INTO t (note, %s) SELECT 'copy %s', %[1]s FROM t WHERE id <= %[3]d ORDER BY id",
			columns, u.Name(), typeRows))
	}
	n.a.exec(fmt.Sprintf("INSERT INTO t (note) SELECT 'filled' FROM t WHERE id <= %d; UPDATE t SET note = 'edited' WHERE note IS NULL",
		typeRows))
	n.rest(0)
	n.a.exec(fmt.Sprintf("UPDATE t SET (%s) = (SELECT %[1]s FROM t AS o WHERE o.id = t.id - %d) WHERE note = 'filled'",
		columns, 2*typeRows))
	n.rest(0)

	const types = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass ORDER BY attnum"
	n.b.sees(types, n.c.query(types)...)
	for i, c := range typeCases {
		n.a.sees("SELECT type FROM pragma_table_info('t') WHERE name = "+sqlText(c.pg), c.file)
		for _, note := range []string{"edited", "copy a", "copy b", "filled"} {
			want := slices.Clone(original[i])
			// SQLite has no NaN, so a copy that is made there is of NULL.
			if r := slices.Index(c.values, "NaN → ∅"); r >= 0 && (note == "copy a" || note == "filled") {
				want[r] = "∅"
			}
			// Nor has a DATETIME microseconds.
			if c.file == "DATETIME" && (note == "copy a" || note == "filled") {
				want[0] = strings.Replace(want[0], ".123456", ".123", 1)
			}
			query := column(names[i], "note = '"+note+"'")
			n.a.sees(query, shown[i]...)
			n.c.sees(sameSpelling+query, want...)
			n.b.sees(sameSpelling+query, want...)
		}
	}
}

func TestEveryGeoPackageTypeTravels(t *testing.T) {
	t.Parallel()
	const columns = "yes, tiny, medium, big, single, double, words, bytes, day, at, zoned, wide, fraction, vague, loose, xmin"
	n := bothEngines(t, geoPackage, pgWith("TimeZone = 'Pacific/Auckland'"),
		`CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT,
		yes BOOLEAN, tiny TINYINT, medium MEDIUMINT, big INTEGER, single FLOAT, double DOUBLE,
			words TEXT(2), bytes BLOB, day DATE, at DATETIME, zoned DATETIME,
		wide SMALLINT, fraction INTEGER, vague DATE, loose INTEGER, xmin REAL);
		INSERT INTO t (`+columns+`) VALUES (1, -128, 2147483647, 9007199254740993, 0.1 + 0.2, 9e999, 'longer', x'00ff',
			'2024-02-29', '2024-05-01T12:00:00.123456789Z',
			'2024-05-01T12:00:00.000+05:30', 70000, 1.5, 'spring', 'n/a', 1),
			(0, 0, 0, 0, -9e999, 5e-324, '', x'', '2024-02-29T10:00:00', '2024-05-01 12:00', NULL,
			1, 9007199254740993, '2024-01-01', 7, 2)`, everyLayerDense)
	n.b.sees("SELECT string_agg(atttypid::regtype::text, ', ' ORDER BY attnum) "+
		"FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0",
		"bigint, text, boolean, smallint, integer, bigint, double precision, double precision, text, bytea, "+
			"date, timestamp with time zone, "+
			"timestamp with time zone, bigint, double precision, text, text, double precision")
	n.b.sees(sameSpelling+"SELECT "+columns+"_ FROM t ORDER BY fid",
		`t|-128|2147483647|9007199254740993|0.30000000000000004|Infinity|longer|\x00ff|2024-02-29|`+
			`2024-05-01 12:00:00.123457+00|2024-05-01 06:30:00+00|70000|1.5|spring|n/a|1`,
		`f|0|0|0|-Infinity|5e-324||\x|2024-02-29|2024-05-01 12:00:00+00|∅|1|9.007199254740992e+15|2024-01-01|7|2`)
	const exactly = "SELECT " + columns + ", typeof(loose), typeof(fraction) FROM t WHERE fid < 3 ORDER BY fid"
	before := n.c.query(exactly)
	n.b.exec("UPDATE t SET note = 'edited'; " +
		"INSERT INTO t (yes, double, day, at, bytes, xmin_) VALUES (true, 'NaN', '2024-01-02', '2024-05-01 12:00:00.000001', '', 3)")
	n.rest(0)
	for _, s := range []*site{n.c, n.a} {
		s.sees(exactly, before...)
		s.sees("SELECT count(*) FROM t WHERE note = 'edited'", "2")
		s.sees("SELECT yes, double, day, at, typeof(bytes), xmin FROM t WHERE fid = 3", "1|∅|2024-01-02|2024-05-01T00:00:00.000001Z|blob|3")
	}
}

func TestTimesKeepTheirMeaningInThreeZones(t *testing.T) {
	t.Parallel()
	n := centralOnly(t, pgWith("TimeZone = 'America/New_York'"), func(db database) {
		must(t, db.Exec("CREATE TABLE t (id serial PRIMARY KEY, at timestamptz, wall timestamp, words text)"))
	})
	n.a, n.b = n.join("a", pgWith("TimeZone = 'Asia/Kathmandu'")), n.join("b", pgWith("TimeZone = 'Pacific/Auckland'"))
	for _, u := range []*site{n.a, n.b} {
		u.exec("INSERT INTO t (at, wall, words) VALUES ('2024-03-10 02:30', '2024-03-10 02:30', '2024-03-10 02:30')")
	}
	n.converge()
	n.expect("SELECT at AT TIME ZONE 'UTC', wall, words FROM t ORDER BY id",
		"2024-03-09 20:45:00|2024-03-10 02:30:00|2024-03-10 02:30", "2024-03-09 13:30:00|2024-03-10 02:30:00|2024-03-10 02:30")
}

func TestGDALSavingARowChangesNoOtherValue(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, note text, at timestamptz, wall timestamp, day date,
			exact numeric(30,10), price numeric(8,2) NOT NULL, big bigint, single real, sum float8, j jsonb, geom geometry(Point, 4326));
		INSERT INTO t VALUES (1, '', '2024-05-01 12:00:00.123456+00', '2024-05-01 12:00:59.999999', '2024-05-01',
			12345678901234567890.0123456789, 0.1,
				9007199254740993, 0.1, 0.1::float8 + 0.2, '{"a": 1}', ST_Point(1, 2, 4326)),
			(2, '', 'infinity', '-infinity', 'infinity', 'NaN', 'NaN', 0, 'NaN', 'Infinity', 'null', 'SRID=4326;POINT EMPTY')`)
	const others = "SELECT at, wall, day, exact, price, big, single, sum, j, geom FROM t ORDER BY id"
	before := n.c.query(others)
	if python() == "" {
		t.Skip("no python3 has GDAL's osgeo module; install python3-gdal")
	}
	run(t, python(), "-c", `import sys
from osgeo import ogr
ogr.UseExceptions()
for fid in 1, 2:
    source = ogr.Open(sys.argv[1], 1)
    layer = source.GetLayer("t")
    feature = layer.GetFeature(fid)
    feature["note"] = "saved"
    layer.SetFeature(feature)
    source = None`, n.a.db.Address())
	n.a.expect("SELECT note FROM t", "saved", "saved")
	n.rest(0)
	n.expect("SELECT note FROM t", "saved", "saved")
	n.c.sees(others, before...)
	n.b.sees(others, before...)
}

func TestUnitGetsWhatCentralMadeOfItsValue(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, withoutPostGIS, withoutPostGIS,
		"CREATE TABLE t (id serial PRIMARY KEY, price numeric(6,2), wall timestamp, doc jsonb, span interval)")
	n.a.exec(`INSERT INTO t (price, wall, doc, span) VALUES (1.239, '2024-05-01T12:00:00+02:00', '{"b":1,"a":2}', '90 minutes')`)
	n.rest(0)
	n.expect("SELECT price, doc, span FROM t", `1.24|{"a": 2, "b": 1}|01:30:00`)
	n.c.sees("SELECT wall FROM t", "2024-05-01 12:00:00")
}

func TestTextInABlobColumnReachesPostGIS(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, withoutPostGIS, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT, photo BLOB);
		INSERT INTO t (photo) VALUES ('none'), (x'ff00'), (0)`)
	n.b.expect("SELECT photo FROM t ORDER BY fid", `\x6e6f6e65`, `\xff00`, `\x30`)
	n.b.exec("UPDATE t SET note = 'b'")
	n.rest(0)
	n.c.sees("SELECT note, quote(photo) FROM t ORDER BY fid", "b|'none'", "b|X'FF00'", "b|0")
}

func TestValuesOfAnotherKindSurviveASaveAtANewUnit(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, withoutPostGIS,
		"CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, note TEXT, yes BOOLEAN, size REAL, day DATE)")
	n.a.exec("INSERT INTO t (yes, size, day) VALUES ('true', 'NaN', '2024/5/1')")
	n.rest(0)
	late := n.join("d", withoutPostGIS)
	late.exec("UPDATE t SET note = 'saved'")
	late.push()
	n.c.sees("SELECT note, yes, size, day FROM t", "saved|true|NaN|2024/5/1")
}

func TestRowThatPostGISCannotHoldIsReported(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, withoutPostGIS, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
		INSERT INTO t (name) VALUES ('fine'), (CAST(x'e9' AS TEXT))`)
	n.b.expect("SELECT name FROM t", "fine")
	equal(t, "status names the column", strings.Contains(fmt.Sprint(n.b.status().Problems), "column name"), true)
	n.b.exchange()
	n.c.expect("SELECT count(*) FROM t", "2")
	n.a.exec("UPDATE t SET name = 'é' WHERE fid = 2")
	n.rest(0)
	n.expect("SELECT name FROM t ORDER BY fid", "fine", "é")
}

func TestValueThatDoesNotFitIsAConflictThatNamesItsColumn(t *testing.T) {
	t.Parallel()
	misfits := []struct{ column, kind, value string }{
		{"small", "smallint", "70000"}, {"whole", "integer", "1.5"}, {"count", "bigint", "'many'"}, {"short", "varchar(3)", "'long'"},
		{"price", "numeric(4,2)", "100"}, {"single", "real", "1e300"}, {"yes", "boolean", "2"}, {"day", "date", "'01/02/03'"},
		{"leap", "date", "'2023-02-29'"}, {"at", "timestamptz", "'now'"}, {"clock", "time", "'25:00'"}, {"span", "interval", "'a while'"},
		{"ref", "uuid", "'x'"}, {"doc", "jsonb", "'{'"}, {"list", "integer[]", "'{a}'"},
		{"feel", "mood", "'glad'"}, {"share", "percent", "101"},
		{"abbreviation", "code", "'abc'"}, {"words", "text", "x'ff'"}, {"nul", "text", "'a' || char(0)"},
		{"geom", "geometry(LineString, 4326)", "ST_Point(1, 2, 4326)"}, {"solid", "geometry(PointZ, 4326)", "ST_Point(1, 2, 4326)"},
		{"junk", "geometry", "x'0102'"}, {"globe", "geography(Polygon)", "ST_Point(1, 2, 4326)"},
	}
	sql, edits := ownTypes+"CREATE TABLE t (id serial PRIMARY KEY, note text", "INSERT INTO t (id, note) VALUES (500, 'fits');"
	for i, m := range misfits {
		sql += ", " + m.column + " " + m.kind
		edits += fmt.Sprintf("UPDATE t SET note = '%s', %[1]s = %s WHERE id = %d; INSERT INTO t (note, %[1]s) VALUES ('%[1]s', %[2]s);",
			m.column, m.value, i+1)
	}
	n := bothEngines(t, postGIS, postGIS,
		fmt.Sprintf("%s); INSERT INTO t (note) SELECT NULL FROM generate_series(1, %d)", sql, len(misfits)))
	// The unit's own checks would refuse some of these, which a program may have dropped.
	for _, name := range n.a.query("SELECT name FROM sqlite_master WHERE name LIKE '%rule_check%'") {
		n.a.exec("DROP TRIGGER " + ident(name))
	}
	n.a.exec(edits)
	n.rest(2 * len(misfits))
	n.expect("SELECT note FROM t WHERE note IS NOT NULL", "fits")
	for _, c := range n.a.conflicts(2 * len(misfits)) {
		if column := strings.Trim(cell(c.Rows.Unit, "note"), `'"`); !strings.Contains(c.Reason, "column "+column+":") {
			t.Errorf("row %s has a bad %s, and the reason is: %s", c.Key, column, c.Reason)
		}
	}
}

// everyShape has each type of geometry, with # after the ordinates x and y, and @ for the dimension.
var everyShape = map[string]string{
	"Point": "@(0.1 0.3333333333333333#)", "LineString": "@(0 0#,1 1#)", "Polygon": "@((0 0#,1 0#,1 1#,0 0#))",
	"MultiPoint": "@((0 0#),(1 1#))", "MultiLineString": "@((0 0#,1 1#),EMPTY)", "MultiPolygon": "@(EMPTY,((0 0#,1 0#,1 1#,0 0#)))",
	"GeometryCollection": "@(POINT@(1 1#),GEOMETRYCOLLECTION@(POINT@(2 2#),POINT@ EMPTY))", "CircularString": "@(0 0#,1 1#,2 0#)",
	"CompoundCurve": "@(CIRCULARSTRING@(0 0#,1 1#,2 0#),(2 0#,3 0#))", "CurvePolygon": "@(CIRCULARSTRING@(0 0#,2 0#,0 0#))",
	"MultiCurve": "@((0 0#,1 1#),CIRCULARSTRING@(0 0#,1 1#,2 0#))", "MultiSurface": "@(CURVEPOLYGON@(CIRCULARSTRING@(0 0#,2 0#,0 0#)))",
	"PolyhedralSurface": "@(((0 0#,1 0#,1 1#,0 0#)))", "Tin": "@(((0 0#,1 0#,1 1#,0 0#)))", "Triangle": "@((0 0#,1 0#,1 1#,0 0#))",
}

func TestEveryShapeTravels(t *testing.T) {
	t.Parallel()
	// The table free takes any shape. typed has a column for each, and a row of values, of empties and of NULLs.
	sql := "CREATE TABLE free (id serial PRIMARY KEY, note text, geom geometry, globe geography); INSERT INTO free DEFAULT VALUES;"
	var definitions, names, full, empty []string
	for kind, body := range everyShape {
		for dimension, more := range map[string]string{"": "", "Z": " 1e-300", "M": " 7", "ZM": " 3 -4"} {
			wkt := kind + strings.NewReplacer("@", " "+dimension, "#", more).Replace(body)
			types := []string{"geometry"}
			if !slices.ContainsFunc([]string{"Curve", "Circular", "Surface", "Tin", "Triangle"},
				func(s string) bool { return strings.Contains(kind, s) }) {
				types = append(types, "geography")
			}
			for _, base := range types {
				values := []string{"'SRID=4269;" + wkt + "'", "'SRID=4269;" + kind + " " + dimension + " EMPTY'"}
				sql += fmt.Sprintf("INSERT INTO free (%s) VALUES (%s), (%s);",
					map[string]string{"geometry": "geom", "geography": "globe"}[base], values[0], values[1])
				name := base + kind + dimension
				names, definitions = append(names, name), append(definitions, fmt.Sprintf("%s %s(%s%s, 4269)", name, base, kind, dimension))
				full, empty = append(full, values[0]), append(empty, values[1])
			}
		}
	}
	list := func(s []string) string { return strings.Join(s, ", ") }
	n := bothEngines(t, postGIS, postGIS, sql+fmt.Sprintf(`CREATE TABLE typed (id serial PRIMARY KEY, note text, %s);
		INSERT INTO typed (%s) VALUES (%s), (%s); INSERT INTO typed DEFAULT VALUES`,
		list(definitions), list(names), list(full), list(empty)))
	for table, columns := range map[string]string{"free": "geom, globe", "typed": list(names)} {
		before := n.c.query("SELECT " + columns + " FROM " + table + " ORDER BY id")
		for _, u := range []*site{n.a, n.b} {
			u.exec(fmt.Sprintf("INSERT INTO %s (note, %s) SELECT '%s', %[2]s FROM %[1]s WHERE note IS NULL ORDER BY id",
				table, columns, u.Name()))
		}
		n.a.exec("UPDATE " + table + " SET note = 'edited' WHERE note IS NULL")
		n.rest(0)
		for _, s := range []*site{n.c, n.b} {
			for _, note := range []string{"edited", "a", "b"} {
				sameLines(t, table+" "+note+" at "+s.Name(),
					s.query("SELECT "+columns+" FROM "+table+" WHERE note = '"+note+"' ORDER BY id"), before)
			}
		}
		sameAcrossEngines(t, n.a, n.c, table)
	}
	n.a.sees("SELECT column_name, geometry_type_name, srs_id, z, m FROM gpkg_geometry_columns WHERE table_name = 'free'",
		"geom|GEOMETRY|4269|2|2")
	n.a.sees("SELECT type FROM pragma_table_info('free') WHERE name = 'globe'", "BLOB")
}

func TestEmptyGeometryStaysApartFromNullAcrossEngines(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, postGIS, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, geom GEOMETRY);
		INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES ('t', 'features', 4326);
		INSERT INTO gpkg_geometry_columns VALUES ('t', 'geom', 'GEOMETRY', 4326, 0, 0);
		INSERT INTO t (geom) VALUES (`+literal(little.blob(emptyFlag, 0, slices.Concat(little.wkb(6, 1), little.wkb(3, 0))))+"), ("+
		emptyPoint()+"), (NULL)")
	n.b.exec("INSERT INTO t (geom) SELECT geom FROM t ORDER BY fid")
	n.rest(0)
	n.b.sees("SELECT ST_IsEmpty(geom) FROM t ORDER BY fid", "t", "t", "∅", "t", "t", "∅")
	for _, s := range []*site{n.c, n.a} {
		s.sees("SELECT geom FROM t ORDER BY fid", "6(3())", "1(NaN NaN)", "∅", "6(3())", "1(NaN NaN)", "∅")
	}
}

const siteGrid = `PROJCS["Site grid",GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],` +
	`UNIT["degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],PARAMETER["central_meridian",31.5],UNIT["metre",1]]`

// mayRegister is a PostGIS database whose owner may add coordinate systems.
func mayRegister(t testing.TB, home string) database {
	db := postGIS(t, home).(pgDatabase)
	pgtest.Exec(t, db.As("postgres"), "GRANT INSERT ON spatial_ref_sys TO satchel")
	return db
}

func TestCustomCoordinateSystemTravels(t *testing.T) {
	t.Parallel()
	const definition = "SELECT DISTINCT srtext FROM t JOIN spatial_ref_sys ON srid = ST_SRID(geom)"
	t.Run("from PostGIS", func(t *testing.T) {
		n := bothEngines(t, mayRegister, mayRegister, `INSERT INTO spatial_ref_sys (srid, srtext) VALUES (990001, '`+siteGrid+`');
			CREATE TABLE t (id serial PRIMARY KEY, geom geometry(Point, 990001));
			INSERT INTO t (geom) VALUES (ST_Point(1, 2, 990001))`, everyLayerDense)
		// This unit's role may not register the system, which must not stop the layer.
		unregistered := n.join("d", postGIS)
		n.a.exec("INSERT INTO t (geom) VALUES (ST_Point(3, 4, 990001))")
		n.a.push()
		unregistered.pull()
		unregistered.push()
		n.rest(0)
		n.a.sees("SELECT srs_id, definition FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id)", "990001|"+siteGrid)
		n.b.sees(definition, siteGrid)
		for _, s := range []*site{n.c, n.b, unregistered} {
			s.sees("SELECT ST_AsEWKT(geom) FROM t ORDER BY id", "SRID=990001;POINT(1 2)", "SRID=990001;POINT(3 4)")
		}
	})
	t.Run("from a GeoPackage", func(t *testing.T) {
		// In PostGIS, 2000 is another system's number.
		n := bothEngines(t, geoPackage, mayRegister,
			`INSERT INTO gpkg_spatial_ref_sys VALUES ('Site grid', 2000, 'NONE', 2000, '`+siteGrid+`', NULL);
			CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, geom POINT);
			INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES ('t', 'features', 2000);
			INSERT INTO gpkg_geometry_columns VALUES ('t', 'geom', 'POINT', 2000, 0, 0);
			INSERT INTO t (geom) VALUES (ST_Point(1, 2, 2000))`, everyLayerDense)
		n.b.exec("INSERT INTO t (geom) SELECT ST_Translate(geom, 2, 2) FROM t")
		n.rest(0)
		n.b.sees(definition, siteGrid)
		n.c.sees("SELECT geom, hex(substr(geom, 5, 4)) FROM t WHERE fid = 2", "1(3 4)|D0070000")
	})
}
