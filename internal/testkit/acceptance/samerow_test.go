package acceptance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// sameRowCase is a table of central's, with the column v beside a label and a line.
type sameRowCase struct {
	name string
	// columns defines v and the key. before and after are further SQL, in which {t} is the table.
	columns, before, after string
	// seed is v in the rows that there are. With none, the database fills it.
	seed string
	// typed goes into the form, and calculated is for the field calculator. Either may be left out.
	typed, calculated string
	// shown is what is compared, if not v. want is its value in the rows that were added, typed into and calculated.
	shown, want string
	// noForm says that QGIS 3.44 shifts the value of a row in PostgreSQL whenever its form is saved, so that there is
	// nothing to compare with. TestATimeThatIsTypedIsTheTimeThatArrives has those edits.
	noForm bool
}

const (
	serialKey = "id serial PRIMARY KEY, v "
	// fresh is true in every row only if each has its own value of the right form.
	freshUUID = `v::text ~ '^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}$' AND count(*) OVER (PARTITION BY v) = 1`
	freshCode = `v ~ '^W-\d+$' AND count(*) OVER (PARTITION BY v) = 1`
	nextCode  = `CREATE SEQUENCE {t}_codes;
		CREATE FUNCTION {t}_code() RETURNS text LANGUAGE sql AS $$SELECT 'W-' || nextval('{t}_codes')$$;`
)

// setBy returns a trigger that runs a statement before each insert.
func setBy(statement string) string {
	return `CREATE FUNCTION {t}_fill() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ` + statement + `; RETURN NEW; END$$;
		CREATE TRIGGER fill BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}_fill();`
}

// list is for an expression that yields a list or a map. The older QGIS can save only the text of one in a GeoPackage.
func list(expression, json string) string {
	return fmt.Sprintf("if(@qgis_version_no < 33000 AND layer_property(@layer, 'source') LIKE '%%.gpkg%%', '%s', %s)", json, expression)
}

var sameRowCases = []sameRowCase{
	{name: "boolean", columns: serialKey + "boolean", seed: "false", typed: "true", calculated: "1 < 2", want: "t"},
	{name: "smallint", columns: serialKey + "smallint", seed: "1", typed: "-300", calculated: "-300", want: "-300"},
	{name: "integer", columns: serialKey + "integer", seed: "1", typed: "70000", calculated: "v * 70000", want: "70000"},
	{name: "bigint", columns: serialKey + "bigint", seed: "9007199254740993", typed: "5000000001", want: "5000000001"},
	{name: "real", columns: serialKey + "real", seed: "0.1", typed: "2.3", calculated: "2.3", want: "2.3"},
	{name: "double", columns: serialKey + "double precision", seed: "0.1", typed: "2.3", calculated: "2.3", want: "2.3"},
	{name: "numeric", columns: serialKey + "numeric", seed: "1.5", typed: "12.25", calculated: "v + 10.75", want: "12.25"},
	{name: "scaled", columns: serialKey + "numeric(6, 2)", seed: "1.10", typed: "3.3", calculated: "v * 3", want: "3.30"},
	{name: "text", columns: serialKey + "text", seed: "'a'", typed: "Zürich's", calculated: "'Zürich''s'", want: "Zürich's"},
	{name: "varchar", columns: serialKey + "varchar(5)", seed: "'a'", typed: "abc", calculated: "v || 'bc'", want: "abc"},
	{name: "padded", columns: serialKey + "char(5)", seed: "'a'", typed: "abc", calculated: "'abc'", want: "abc  "},
	{
		name: "date", columns: serialKey + "date", seed: "'2024-01-31'",
		typed: "2024-07-01", calculated: "to_date('2024-07-01')", want: "2024-07-01",
	},
	{name: "time", columns: serialKey + "time", seed: "'08:00'", typed: "12:30:00", calculated: "'12:30:00'", want: "12:30:00"},
	{
		name: "timestamp", columns: serialKey + "timestamp", seed: "'2024-01-15 08:00:00'",
		typed: "2024-07-01T12:00:00", calculated: "to_datetime('2024-07-01 12:00:00')", want: "2024-07-01 12:00:00",
	},
	{
		name: "timestamptz", columns: serialKey + "timestamptz", seed: "'2024-01-15 08:00:00+01'", noForm: true,
		typed: "2024-07-01T15:00:00", calculated: "to_datetime('2024-07-01 15:00:00')", want: "2024-07-01 15:00:00+02",
	},
	{
		name: "uuid", columns: serialKey + "uuid", seed: "'00000000-0000-4000-8000-000000000001'",
		typed: "{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}", want: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
	},
	{
		name: "enum", before: "CREATE TYPE {t}_kind AS ENUM ('oak', 'ash', 'elm');", columns: serialKey + "{t}_kind",
		seed: "'oak'", typed: "elm", calculated: "'elm'", want: "elm",
	},
	{
		name: "domain", before: "CREATE DOMAIN {t}_share AS integer CHECK (VALUE <= 100);", columns: serialKey + "{t}_share",
		seed: "1", typed: "50", calculated: "50", want: "50",
	},
	{
		name: "texts", columns: serialKey + "text[]", seed: `'{x,"y z"}'`,
		calculated: list("array('a', 'b c')", `["a", "b c"]`), shown: "nullif(v, '{}')", want: `{a,"b c"}`,
	},
	{
		name: "integers", columns: serialKey + "integer[]", seed: "'{1}'",
		calculated: list("array(1, 2)", "[1, 2]"), shown: "nullif(v, '{}')", want: "{1,2}",
	},
	{name: "jsonb", columns: serialKey + "jsonb", seed: `'{"a": 1}'`, calculated: list("map('b', 2)", `{"b": 2}`), want: `{"b": 2}`},

	{name: "constant", columns: serialKey + "text NOT NULL DEFAULT 'new'", want: "new"},
	{name: "constant_empty", columns: serialKey + "text NOT NULL DEFAULT ''", shown: "length(v)", want: "0"},
	{
		name: "constant_label", before: "CREATE TYPE {t}_kind AS ENUM ('oak', 'ash');",
		columns: serialKey + "{t}_kind DEFAULT 'ash'", want: "ash",
	},
	{
		name: "required_label", before: "CREATE TYPE {t}_kind AS ENUM ('oak', 'ash');",
		columns: serialKey + "{t}_kind NOT NULL DEFAULT 'ash'", want: "ash",
	},
	{name: "constant_number", columns: serialKey + "numeric DEFAULT 1.5", want: "1.5"},
	{name: "constant_scaled", columns: serialKey + "numeric(5, 2) DEFAULT -1.5", want: "-1.50"},
	{name: "constant_date", columns: serialKey + "date DEFAULT '2020-02-02'", want: "2020-02-02"},
	{name: "constant_time", columns: serialKey + "timestamptz DEFAULT '2020-02-02 10:00+01'", noForm: true, want: "2020-02-02 10:00:00+01"},
	{name: "constant_wall_time", columns: serialKey + "timestamp DEFAULT '2020-02-02 10:00'", want: "2020-02-02 10:00:00"},
	{name: "constant_boolean", columns: serialKey + "boolean NOT NULL DEFAULT true", want: "t"},
	{name: "now", columns: serialKey + "timestamptz DEFAULT now()", shown: "now() - v BETWEEN '-1 s' AND '30 min'", want: "t"},
	{
		name: "local_now", columns: serialKey + "timestamp NOT NULL DEFAULT now()", seed: "localtimestamp",
		shown: "localtimestamp - v BETWEEN '-1 s' AND '30 min'", want: "t",
	},
	{name: "today", columns: serialKey + "date DEFAULT current_date", shown: "current_date - v BETWEEN 0 AND 1", want: "t"},
	{name: "expression", columns: serialKey + "text DEFAULT upper('a' || 'b')", want: "AB"},
	{name: "random_uuid", columns: serialKey + "uuid DEFAULT gen_random_uuid()", shown: "v IS NOT NULL", want: "t"},
	{name: "unique_uuid", columns: serialKey + "uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()", shown: freshUUID, want: "t"},
	{name: "second_serial", columns: serialKey + "serial", shown: "v > 0", want: "t"},
	{name: "function", before: nextCode, columns: serialKey + "text NOT NULL DEFAULT {t}_code()", shown: `v ~ '^W-\d+$'`, want: "t"},
	{
		name: "unique_function", before: nextCode, columns: serialKey + "text NOT NULL UNIQUE DEFAULT {t}_code()",
		shown: freshCode, want: "t",
	},
	{name: "trigger", columns: serialKey + "float8", after: setBy("NEW.v := ST_Length(NEW.geom)"), want: "4"},
	{name: "uuid_key", columns: "v uuid PRIMARY KEY DEFAULT gen_random_uuid()", shown: freshUUID, want: "t"},
	{name: "uuid_text_key", columns: "v text PRIMARY KEY DEFAULT gen_random_uuid()", shown: freshUUID, want: "t"},
	{name: "function_key", before: nextCode, columns: "v text PRIMARY KEY DEFAULT {t}_code()", shown: freshCode, want: "t"},
	{name: "identity_key", columns: "v bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY", shown: "v > 0", want: "t"},
}

func (c sameRowCase) table() string { return "of_" + c.name }

// sql makes the table, with a row for each thing that is done to it.
func (c sameRowCase) sql() string {
	sql := c.before + "CREATE TABLE {t} (" + c.columns + ", label text, geom geometry(LineString, 2056));" + c.after
	for n, label := range []string{"typed", "calculated", "untouched", "duplicated", "split", "merged", "merged too"} {
		from := 4 * n
		sql += fmt.Sprintf("INSERT INTO {t} (label, v, geom) VALUES ('%s', %s, 'SRID=2056;LINESTRING(%d 0, %d 0)');",
			label, cmp.Or(c.seed, "DEFAULT"), from, from+4)
	}
	return strings.ReplaceAll(sql, "{t}", c.table())
}

// steps returns the edits, and the labels of the rows that are then to have the wanted value.
func (c sameRowCase) steps() (steps []step, wanted []string) {
	steps = []step{
		{Do: "duplicate", Where: "label = 'duplicated'"},
		{Do: "split", Where: "label = 'split'", Shape: "LINESTRING(17 -1, 17 1)"},
		{Do: "merge", Where: "label LIKE 'merged%'"},
	}
	for _, label := range []string{"added", "added too"} {
		typed := values{"label": label}
		if c.typed != "" {
			typed["v"] = c.typed
		}
		if c.typed != "" || c.calculated == "" {
			wanted = append(wanted, label)
		}
		steps = append(steps, step{Do: "add", Values: typed, Shape: "LINESTRING(0 9, 4 9)"})
	}
	if !c.noForm {
		steps = append(steps, step{Do: "form", Where: "label = 'untouched'", Values: values{"label": "untouched but for this"}})
	}
	if c.typed != "" && !c.noForm {
		steps = append(steps, step{Do: "form", Where: "label = 'typed'", Values: values{"v": c.typed}})
		wanted = append(wanted, "typed")
	}
	if c.calculated != "" {
		steps = append(steps, step{Do: "calculate", Where: "label = 'calculated'", Values: values{"v": c.calculated}})
		wanted = append(wanted, "calculated")
	}
	return steps, wanted
}

func (c sameRowCase) rows(t *testing.T, db database) []string {
	rows, err := db.Query(fmt.Sprintf("SET TimeZone = '%s'; SELECT label, %s, ST_AsText(geom) FROM %s ORDER BY 1, 3",
		editorsZone, cmp.Or(c.shown, "v"), c.table()))
	must(t, err)
	return rows
}

func TestAnEditAtAUnitGivesTheSameRowAsAtCentral(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		prepare := func(db database) {
			for _, c := range sameRowCases {
				must(t, db.Exec("SET TimeZone = '"+editorsZone+"';"+c.sql()))
			}
		}
		direct := postGIS(t, "")
		prepare(direct)
		networks := map[string]*network{}
		for name, unit := range map[string]engine{"a GeoPackage": geoPackage, "PostGIS": postGIS} {
			n := centralOnly(t, postGIS, prepare)
			n.a = n.join("a", unit)
			n.a.satchel("config", "time-zone", editorsZone)
			networks[name] = n
		}
		for _, c := range sameRowCases {
			steps, _ := c.steps()
			e.edit(direct, c.table(), steps...)
			for _, n := range networks {
				e.edit(n.a.db, c.table(), steps...)
			}
		}
		for _, n := range networks {
			n.a.exchange()
		}
		for _, c := range sameRowCases {
			want := c.rows(t, direct)
			_, labels := c.steps()
			for _, label := range labels {
				if !slices.ContainsFunc(want, func(row string) bool { return strings.HasPrefix(row, label+"|"+c.want+"|") }) {
					t.Errorf("%s: edited directly, the row %q does not have %s: %q", c.name, label, c.want, want)
				}
			}
			for name, n := range networks {
				if got := c.rows(t, n.c.db); !slices.Equal(got, want) {
					t.Errorf("%s, through %s:\n got %q\nwant %q", c.name, name, got, want)
				}
			}
		}
		for _, n := range networks {
			n.rest(0)
		}
	})
}
