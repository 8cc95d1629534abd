package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ncruces/go-sqlite3"
	"github.com/rogpeppe/go-internal/testscript"
)

type script = testscript.TestScript

var commands = map[string]func(*script, bool, []string){
	"exits":    always(2, exits),
	"gpkg":     always(1, makeGeoPackage),
	"network":  always(0, network),
	"round":    always(1, round),
	"sql":      runSQL,
	"rows":     always(3, rows),
	"dump":     always(2, dump),
	"json":     always(2, expectJSON),
	"jsonenv":  always(2, func(ts *script, args []string) { ts.Setenv(args[0], strings.Trim(field(ts, args[1]), `"`)) }),
	"glob":     always(2, glob),
	"files":    always(2, files),
	"alter":    always(3, alter),
	"harmless": always(0, harmless),
}

// harmless demands that the last output has no control characters but line ends.
func harmless(ts *script, _ []string) {
	out := ts.ReadFile("stdout") + ts.ReadFile("stderr")
	control := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if strings.ContainsFunc(out, control) {
		ts.Fatalf("control characters in %q", out)
	}
}

// always adapts a command that cannot be negated, and takes at least n arguments.
func always(n int, fn func(*script, []string)) func(*script, bool, []string) {
	return func(ts *script, neg bool, args []string) {
		if neg || len(args) < n {
			ts.Fatalf("this command takes %d arguments, and no !", n)
		}
		fn(ts, args)
	}
}

// exits STATUS PROGRAM ARG... runs a program that must end with that status.
func exits(ts *script, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
		err = nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// survey has no spatial index, so that plain SQLite can edit it.
const survey = `
PRAGMA application_id = 1196444487;
PRAGMA user_version = 10200;
BEGIN;
CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER PRIMARY KEY, organization TEXT NOT NULL,
	organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
INSERT INTO gpkg_spatial_ref_sys VALUES ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL),
	('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL);
CREATE TABLE gpkg_contents (table_name TEXT PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
	description TEXT DEFAULT '',
	last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
	min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER);
CREATE TABLE gpkg_geometry_columns (table_name TEXT PRIMARY KEY, column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
	srs_id INTEGER NOT NULL, z TINYINT NOT NULL, m TINYINT NOT NULL);
CREATE TABLE trees (fid INTEGER PRIMARY KEY AUTOINCREMENT, geom POINT, species TEXT, height INTEGER);
CREATE TABLE visits (fid INTEGER PRIMARY KEY AUTOINCREMENT, tree INTEGER, note TEXT);
INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
	VALUES ('trees', 'features', 'trees', 0), ('visits', 'attributes', 'visits', 0);
INSERT INTO gpkg_geometry_columns VALUES ('trees', 'geom', 'POINT', 0, 0, 0);
INSERT INTO trees VALUES (1, x'47500001000000000101000000000000000000f03f0000000000000040', 'oak', 10),
	(2, NULL, 'ash', 20), (3, NULL, 'elm', 30);
INSERT INTO visits VALUES (1, 1, 'planted');
COMMIT;`

// gpkg FILE makes a GeoPackage with three trees and one visit.
func makeGeoPackage(ts *script, args []string) {
	ts.Check(withDatabase(ts, args[0], sqlite3.OPEN_CREATE, func(c *sqlite3.Conn) error { return c.Exec(survey) }))
}

func withDatabase(ts *script, file string, flags sqlite3.OpenFlag, fn func(*sqlite3.Conn) error) error {
	c, err := sqlite3.OpenFlags(ts.MkAbs(file), sqlite3.OPEN_READWRITE|flags)
	ts.Check(err)
	return errors.Join(fn(c), c.Close())
}

// network UNIT... makes central in hq, on hq.gpkg, and units that have its layers. It leaves an empty stick.
func network(ts *script, units []string) {
	if _, err := os.Stat(ts.MkAbs("hq.gpkg")); err != nil {
		makeGeoPackage(ts, []string{"hq.gpkg"})
	}
	ts.Check(os.Mkdir(ts.MkAbs("stick"), 0o777))
	lines := []string{"-C hq init --db hq.gpkg", "-C hq layer add --all"}
	for _, unit := range units {
		for _, line := range []string{"-C hq unit add U --invite U.invite", "-C U join U.invite --db U.gpkg"} {
			lines = append(lines, strings.ReplaceAll(line, "U", unit))
		}
	}
	for _, line := range lines {
		ts.Check(ts.Exec("satchel", strings.Fields(line)...))
	}
	round(ts, append(append([]string{"hq"}, units...), "hq"))
}

// round NODE... syncs each node with the stick in turn.
func round(ts *script, nodes []string) {
	for _, node := range nodes {
		ts.Check(ts.Exec("satchel", "-C", node, "sync", "stick"))
	}
}

// sql FILE STATEMENTS edits as any other program would. With !, the error is on stderr.
func runSQL(ts *script, neg bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: sql FILE STATEMENTS")
	}
	err := withDatabase(ts, args[0], 0, func(c *sqlite3.Conn) error { return c.Exec(args[1]) })
	if (err != nil) != neg {
		ts.Fatalf("sql ended with error %v", err)
	}
	if neg {
		_, _ = fmt.Fprintln(ts.Stderr(), err)
	}
}

func query(ts *script, file, sql string) (lines []string) {
	ts.Check(withDatabase(ts, file, 0, func(c *sqlite3.Conn) error {
		s, _, err := c.Prepare(sql)
		if err != nil {
			return err
		}
		for s.Step() {
			cells := make([]string, s.ColumnCount())
			for i := range cells {
				cells[i] = s.ColumnText(i)
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
		return errors.Join(s.Err(), s.Close())
	}))
	return lines
}

// rows FILE QUERY WANT compares a result, written as "a|b; c|d".
func rows(ts *script, args []string) {
	if got := strings.Join(query(ts, args[0], args[1]), "; "); got != args[2] {
		ts.Fatalf("got %q, want %q", got, args[2])
	}
}

// dump FILE OUT writes every row of every table, satchel's own included.
func dump(ts *script, args []string) {
	var out bytes.Buffer
	for _, table := range query(ts, args[0], "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name") {
		for _, row := range query(ts, args[0], "SELECT * FROM "+sqlite3.QuoteIdentifier(table)) {
			fmt.Fprintf(&out, "%s %q\n", table, row)
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), out.Bytes(), 0o666))
}

// json PATH WANT compares a part of stdout. A path is like units.0.name; # is an array's length.
func expectJSON(ts *script, args []string) {
	if got := field(ts, args[0]); got != args[1] {
		ts.Fatalf("%s is %s, want %s", args[0], got, args[1])
	}
}

func field(ts *script, path string) string {
	at := json.RawMessage(ts.ReadFile("stdout"))
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		// A step that fits neither a list nor an object fails below.
		_ = json.Unmarshal(at, &list)
		_ = json.Unmarshal(at, &object)
		i, notIndex := strconv.Atoi(step)
		switch {
		case step == "#" && list != nil:
			return strconv.Itoa(len(list))
		case notIndex == nil && i < len(list):
			at = list[i]
		case object[step] != nil:
			at = object[step]
		default:
			ts.Fatalf("no %q in %s", step, at)
		}
	}
	var out bytes.Buffer
	ts.Check(json.Compact(&out, at))
	return out.String()
}

func matches(ts *script, pattern, want string) []string {
	found, err := filepath.Glob(ts.MkAbs(pattern))
	ts.Check(err)
	if strconv.Itoa(len(found)) != want {
		ts.Fatalf("%s matches %q, want %s files", pattern, found, want)
	}
	return found
}

// glob VARIABLE PATTERN sets a variable to the one file that matches.
func glob(ts *script, args []string) { ts.Setenv(args[0], matches(ts, args[1], "1")[0]) }

// files COUNT PATTERN counts the files that match.
func files(ts *script, args []string) { matches(ts, args[1], args[0]) }

// alter FROM TO HOW [OLD NEW] copies a file as a bad stick, an editor or a forger would.
func alter(ts *script, args []string) {
	b := []byte(ts.ReadFile(args[0]))
	switch args[2] {
	case "flip":
		b[len(b)-100] ^= 1
	case "cut":
		b = b[:len(b)-100]
	case "halve":
		b = b[:len(b)/2]
	case "empty":
		b = nil
	case "replace":
		if !bytes.Contains(b, []byte(args[3])) {
			ts.Fatalf("no %q in %s", args[3], args[0])
		}
		b = bytes.Replace(b, []byte(args[3]), []byte(args[4]), 1)
	case "crlf":
		b = bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n"))
	case "bom":
		b = append([]byte("\ufeff"), b...)
	case "utf16":
		units := utf16.Encode([]rune("\ufeff" + string(b)))
		b = nil
		for _, u := range units {
			b = append(b, byte(u), byte(u>>8))
		}
	default:
		ts.Fatalf("unknown alteration %q", args[2])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), b, 0o666))
}
