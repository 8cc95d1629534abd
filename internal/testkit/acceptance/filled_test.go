package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// withEachUnit runs a test of a PostGIS central once with each engine's unit as a. b has the other engine.
func withEachUnit(t *testing.T, sql string, test func(*testing.T, *network), layers ...node.LayerOptions) {
	t.Parallel()
	for _, name := range []string{"gpkg", "postgis"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postGIS, postGIS, sql, layers...)
			if name == "postgis" {
				n.a, n.b = n.b, n.a
			}
			test(t, n)
		})
	}
}

func (s *site) isGeoPackage() bool { _, is := s.db.(gpkgFile); return is }

func forTable(name, sql string) string { return strings.ReplaceAll(sql, "{t}", name) }

// keyKinds are the ways in which central gives a parent its key, with the keys that three new ones then have.
var keyKinds = map[string]struct{ before, key, trigger, pattern string }{
	"function":       {before: nextCode, key: "text DEFAULT {t}_code()", pattern: `^W-\d$`},
	"short function": {before: nextCode, key: "varchar(5) DEFAULT {t}_code()", pattern: `^W-\d$`},
	"checked text":   {before: nextCode, key: "text CHECK (k LIKE 'W-%') DEFAULT {t}_code()", pattern: `^W-\d$`},
	"text of a domain": {
		before: nextCode + "CREATE DOMAIN short AS text CHECK (length(VALUE) = 3);", key: "short DEFAULT {t}_code()", pattern: `^W-\d$`,
	},
	"number of a domain": {before: "CREATE DOMAIN positive AS integer CHECK (VALUE > 0);", key: "positive", pattern: `^\d$`},
	"plain bigint":       {key: "bigint", pattern: `^\d$`},
	"plain smallint":     {key: "smallint", pattern: `^\d$`},
	"text by trigger":    {before: nextCode, key: "text", trigger: "NEW.k := coalesce(NEW.k, {t}_code())", pattern: `^W-\d$`},
	"uuid by trigger":    {key: "uuid DEFAULT gen_random_uuid()", trigger: "NEW.k := md5(NEW.name)::uuid", pattern: `^[0-9a-f-]{36}$`},
	"number overruled":   {before: "CREATE SEQUENCE own START 700;", key: "serial", trigger: "NEW.k := nextval('own')", pattern: `^70\d$`},
}

func TestChildrenFollowAKeyThatCentralMakes(t *testing.T) {
	for name, kind := range keyKinds {
		t.Run(name, func(t *testing.T) {
			keyType := strings.Replace(strings.Fields(kind.key)[0], "serial", "integer", 1)
			sql := kind.before + "CREATE TABLE {t} (k " + kind.key + " PRIMARY KEY, name text, note text);" +
				"CREATE TABLE child (id serial PRIMARY KEY, parent " + keyType + " NOT NULL REFERENCES {t}, name text);"
			if kind.trigger != "" {
				sql += setBy(kind.trigger)
			}
			withEachUnit(t, forTable("parent", sql), func(t *testing.T, n *network) {
				adopt := func(s *site, parent, child string) {
					s.exec(fmt.Sprintf("INSERT INTO child (parent, name) SELECT k, '%s' FROM parent WHERE name = '%s'", child, parent))
				}
				n.a.exec("INSERT INTO parent (name) VALUES ('first'), ('second')")
				n.b.exec("INSERT INTO parent (name) VALUES ('other')")
				adopt(n.a, "first", "early")
				adopt(n.b, "other", "elsewhere")
				n.a.push()
				n.b.push()
				answer := n.a.answer()

				// The crew works on before the answer comes, and sends some of that too.
				n.a.exec("UPDATE parent SET note = 'sent' WHERE name = 'first'")
				adopt(n.a, "second", "sent")
				n.a.push()
				n.a.exec("UPDATE parent SET note = 'unsent' WHERE name = 'second'")
				adopt(n.a, "first", "unsent")
				n.a.receive(answer, importer.Applied)
				n.rest(0)

				n.expect("SELECT c.name, p.name, p.note FROM child c JOIN parent p ON p.k = c.parent ORDER BY 1",
					"early|first|sent", "elsewhere|other|∅", "sent|second|unsent", "unsent|first|sent")
				keys := n.c.query("SELECT k FROM parent ORDER BY name")
				n.expect("SELECT k FROM parent ORDER BY name", keys...)
				equal(t, "parents", len(keys), 3)
				for _, key := range keys {
					equal(t, key+" is central's", regexp.MustCompile(kind.pattern).MatchString(key), true)
				}
			})
		})
	}
}

func TestARowKeepsItsFeatureIDWhenCentralReplacesItsKey(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, forTable("t", nextCode+"CREATE TABLE t (k text PRIMARY KEY DEFAULT t_code(), name text)"))
	n.a.exec("ALTER TABLE t ADD COLUMN mine TEXT; INSERT INTO t (name, mine) VALUES ('one', 'kept'), ('two', 'kept too')")
	before := n.a.query("SELECT fid, name, mine FROM t ORDER BY name")
	n.a.exchange()
	n.a.expect("SELECT fid, name, mine FROM t ORDER BY name", before...)
	n.a.expect("SELECT k FROM t ORDER BY k", "W-1", "W-2")
}

func TestChildrenFollowAKeyThatCentralRespells(t *testing.T) {
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	for name, c := range map[string]struct{ key, reference, trigger, typed, want string }{
		"braces":  {key: "uuid", reference: "text", typed: "{" + strings.ToUpper(id) + "}", want: id},
		"padding": {key: "char(5)", reference: "char(5)", typed: "ab", want: "ab   "},
		"case":    {key: "text", reference: "text", trigger: "NEW.k := upper(NEW.k)", typed: "ab", want: "AB"},
	} {
		t.Run(name, func(t *testing.T) {
			sql := "CREATE TABLE {t} (k " + c.key + " PRIMARY KEY, note text);" +
				"CREATE TABLE child (id serial PRIMARY KEY, parent " + c.reference + ");"
			if c.trigger != "" {
				sql += setBy(c.trigger)
			}
			withEachUnit(t, forTable("parent", sql), func(t *testing.T, n *network) {
				n.a.exec(fmt.Sprintf("INSERT INTO parent (k) VALUES ('%s'); INSERT INTO child (parent) VALUES ('%[1]s')", c.typed))
				n.a.push()
				n.a.exec("UPDATE parent SET note = 'later'")
				n.rest(0)
				n.expect("SELECT k, note FROM parent", c.want+"|later")
				n.expect("SELECT parent FROM child", c.want)
			}, node.LayerOptions{References: []node.Reference{{Column: "parent", Layer: "parent"}}})
		})
	}
}

func TestAColumnThatATriggerFillsMayBeLeftEmpty(t *testing.T) {
	sql := "CREATE TABLE {t} (id serial PRIMARY KEY, name text NOT NULL, shout text NOT NULL);" + setBy("NEW.shout := upper(NEW.name)")
	withEachUnit(t, forTable("t", sql), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('oak')")
		equal(t, "a row with no name is refused", n.a.db.Exec("INSERT INTO t (shout) VALUES ('X')") != nil, true)
		n.rest(0)
		n.expect("SELECT name, shout FROM t", "oak|OAK")
	})
}

func TestTodayIsTheDayOfTheEdit(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, name text, day date DEFAULT current_date,
		at timestamptz DEFAULT now(), wall timestamp DEFAULT now(), due date DEFAULT current_date + 30)`)
	n.a.satchel("config", "time-zone", "Pacific/Auckland")
	n.a.exec("INSERT INTO t (name) VALUES ('left empty'); INSERT INTO t (name, day) VALUES ('typed', '2020-02-02')")
	// The save was made a month ago, when it was evening in UTC and morning in Auckland.
	saved := time.Now().UTC().AddDate(0, -1, 0).Truncate(24 * time.Hour).Add(20 * time.Hour)
	n.a.exec(fmt.Sprintf("UPDATE gpkgext_satchel_notes SET at = %d + rowid", saved.UnixMilli()))
	n.rest(0)
	auckland, err := time.LoadLocation("Pacific/Auckland")
	must(t, err)
	local := saved.In(auckland)
	equal(t, "it was another day there", local.Day() != saved.Day(), true)
	n.c.expect("SET TimeZone = 'UTC'; SELECT day, date_trunc('minute', at), date_trunc('minute', wall), due "+
		"FROM t WHERE name = 'left empty'",
		strings.Join([]string{
			local.Format(time.DateOnly), saved.Format(time.DateTime) + "+00", local.Format(time.DateTime),
			local.AddDate(0, 0, 30).Format(time.DateOnly),
		}, "|"))
	n.expect("SELECT day FROM t WHERE name = 'typed'", "2020-02-02")
}

func TestAValueThatWasClearedLaterStaysEmpty(t *testing.T) {
	withEachUnit(t, "CREATE TABLE t (id serial PRIMARY KEY, name text, day date DEFAULT current_date)", func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('one')")
		n.rest(0)
		n.expect("SELECT count(day) FROM t", "1")
		n.a.exec("UPDATE t SET day = NULL")
		n.rest(0)
		n.expect("SELECT day FROM t", "∅")
	})
}

func TestChangedDefaultsAndConstraintsTravel(t *testing.T) {
	const sql = `CREATE TYPE kind AS ENUM ('oak');
		CREATE TABLE t (id serial PRIMARY KEY, name text, state text DEFAULT 'new', age int CONSTRAINT young CHECK (age < 500),
			tag text NOT NULL DEFAULT 'x', code text UNIQUE, ref uuid, kind kind)`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('before')")
		n.rest(0)
		n.c.exec(`ALTER TABLE t ALTER state SET DEFAULT 'planned', DROP CONSTRAINT young, ADD CHECK (age < 2000), ALTER tag DROP NOT NULL,
			ALTER tag DROP DEFAULT, ALTER name SET NOT NULL, DROP CONSTRAINT t_code_key, ALTER ref SET DEFAULT gen_random_uuid();
			ALTER TYPE kind ADD VALUE 'elm'`)
		n.rest(0)
		n.a.exec("INSERT INTO t (name, age, code, kind) VALUES ('after', 900, 'same', 'elm'), ('after too', 900, 'same', 'oak')")
		for _, refused := range []string{"(name, age) VALUES ('too old', 2000)", "(age) VALUES (1)"} {
			equal(t, refused+" is refused", n.a.db.Exec("INSERT INTO t "+refused) != nil, true)
		}
		n.rest(0)
		n.expect("SELECT name, state, tag, kind, length(CAST(ref AS text)) FROM t ORDER BY name",
			"after|planned|∅|elm|36", "after too|planned|∅|oak|36", "before|new|x|∅|∅")
	})
}

func TestANewLabelArrivesWithTheRowsThatUseIt(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, "CREATE TYPE kind AS ENUM ('oak'); CREATE TABLE t (id serial PRIMARY KEY, kind kind)")
	n.c.satchel("config", "allow-edits", "true")
	n.c.exec("ALTER TYPE kind ADD VALUE 'elm'")
	n.c.exec("INSERT INTO t (kind) VALUES ('elm')")
	n.a.pull()
	n.b.pull()
	n.expect("SELECT kind FROM t", "elm")
	n.rest(0)
}

func TestRulesOfAGeoPackageCentralTravel(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, postGIS, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT,
		day DATE DEFAULT CURRENT_DATE, state TEXT DEFAULT 'new')`)
	n.c.exec("CREATE UNIQUE INDEX one_name ON t (name)")
	n.rest(0)
	for _, u := range []*site{n.a, n.b} {
		u.exec("INSERT INTO t (name) VALUES ('" + u.Name() + "')")
		equal(t, "a second row of that name is refused", u.db.Exec("INSERT INTO t (name) VALUES ('"+u.Name()+"')") != nil, true)
	}
	n.rest(0)
	n.expect("SELECT name, state, length(CAST(day AS text)) FROM t ORDER BY name", "a|new|10", "b|new|10")
}

func TestAFeatureWithAUUIDKeyCanBeAddedAndSplitInQGIS(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, postGIS, `CREATE TABLE pipe (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text,
			geom geometry(LineString, 2056)); CREATE TABLE leak (id serial PRIMARY KEY, pipe uuid REFERENCES pipe, name text)`)
		e.edit(n.a.db, "pipe",
			step{Do: "add", Values: values{"name": "first"}, Shape: "LINESTRING(0 0, 4 0)"},
			step{Do: "add", Values: values{"name": "second"}, Shape: "LINESTRING(0 5, 4 5)"},
			step{Do: "split", Where: "name = 'first'", Shape: "LINESTRING(1 -1, 1 1)"},
			step{Do: "split", Where: "name = 'first' AND $length > 2", Shape: "LINESTRING(2 -1, 2 1)"})
		n.a.exec("INSERT INTO leak (pipe, name) SELECT id, CAST(ST_MinX(geom) AS INTEGER) FROM pipe WHERE name = 'first'")
		n.rest(0)
		n.c.expect("SELECT l.name, ST_AsText(p.geom) FROM pipe p LEFT JOIN leak l ON l.pipe = p.id ORDER BY 2",
			"0|LINESTRING(0 0,1 0)", "∅|LINESTRING(0 5,4 5)", "1|LINESTRING(1 0,2 0)", "2|LINESTRING(2 0,4 0)")
		n.expect("SELECT id FROM pipe ORDER BY 1", n.c.query("SELECT id FROM pipe ORDER BY 1")...)
	})
}

func TestWhatCentralFillsClashesWithNoLaterEditOfItsAuthors(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, "CREATE TABLE t (id serial PRIMARY KEY, name text, day date DEFAULT current_date)")
	n.a.exec("INSERT INTO t (name) VALUES ('deleted'), ('dated')")
	n.a.push()
	answer := n.a.answer()
	n.a.exec("DELETE FROM t WHERE name = 'deleted'; UPDATE t SET day = '2020-02-02'")
	n.a.receive(answer, importer.Applied)
	n.a.conflicts(0)
	n.a.expect("SELECT name, day FROM t", "dated|2020-02-02")
	n.rest(0)
	n.expect("SELECT name, day FROM t", "dated|2020-02-02")
}

func TestChangedChecksOfADomainTravel(t *testing.T) {
	const sql = "CREATE DOMAIN age AS int CONSTRAINT young CHECK (VALUE < 500); CREATE TABLE t (id serial PRIMARY KEY, age age)"
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.c.exec("ALTER DOMAIN age DROP CONSTRAINT young")
		n.c.exec("ALTER DOMAIN age ADD CHECK (VALUE > 0); ALTER DOMAIN age ADD CHECK (VALUE < 2000)")
		n.rest(0)
		n.a.exec("INSERT INTO t (age) VALUES (900)")
		for _, age := range []string{"0", "2000"} {
			equal(t, age+" is refused", n.a.db.Exec("INSERT INTO t (age) VALUES ("+age+")") != nil, true)
		}
		n.rest(0)
		n.expect("SELECT age FROM t", "900")
	})
}

func TestChildrenFollowAKeyThatIsRetypedInQGIS(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, postGIS, `CREATE TABLE parent (k text PRIMARY KEY, name text);
			CREATE TABLE child (id serial PRIMARY KEY, parent text REFERENCES parent ON UPDATE CASCADE, name text);
			INSERT INTO parent VALUES ('T1', 'first'); INSERT INTO child (parent, name) VALUES ('T1', 'kid')`)
		e.edit(n.a.db, "parent", step{Do: "form", Where: "true", Values: values{"k": "T2"}})
		n.rest(0)
		n.expect("SELECT k, c.name FROM parent JOIN child c ON parent = k", "T2|kid")
	})
}

func TestOddNamesAndDefaultsStayText(t *testing.T) {
	const table, note = `"t'%s"" (x"`, `"n--"`
	const sql = `CREATE TYPE "k'%s""" AS ENUM ('a''%d\', 'b,)');
		CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$SELECT md5(random()::text)$$;
		CREATE TABLE ` + table + ` ("k'%s""?" text PRIMARY KEY DEFAULT f() CHECK (length("k'%s""?") > 20), "e %d'" "k'%s""",
		"w%s'""" timestamp NOT NULL DEFAULT '9999-12-31', "n--" text DEFAULT 'a''),--\' CHECK ("n--" <> '$$''%s'),
		"d?" timestamptz DEFAULT now(), name text); COMMENT ON COLUMN ` + table + `."n--" IS 'it''s \ %s $$'`
	withEachUnit(t, sql, func(t *testing.T, n *network) {
		n.a.satchel("config", "time-zone", "Europe/Zurich")
		n.a.exec(`INSERT INTO ` + table + ` (name, "e %d'") VALUES ('one', 'a''%d\')`)
		n.rest(0)
		n.c.exec(`ALTER TABLE ` + table + ` ALTER ` + note + ` SET DEFAULT '/*"'; ALTER TYPE "k'%s""" ADD VALUE 'c''\'`)
		n.rest(0)
		n.a.exec(`INSERT INTO ` + table + ` (name, "e %d'") VALUES ('two', 'c''\')`)
		n.rest(0)
		n.c.expect(`SELECT "n--", "w%s'""" FROM `+table+` ORDER BY name`, `a'),--\|9999-12-31 00:00:00`, `/*"|9999-12-31 00:00:00`)
	})
}
