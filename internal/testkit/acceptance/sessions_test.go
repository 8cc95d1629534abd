package acceptance

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

func TestQGISTypesAfterItsFirstSaveAndMeetsAnImport(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		do := func(step map[string]any) {
			var done bool
			q.ask(step, &done)
			equal(t, "the step's success", done, true)
		}
		for _, e := range []engine{geoPackage, postGIS} {
			n := newNetwork(t, e, e, points())
			provider, source := sourceOf(t, n.a.db, "t")
			do(map[string]any{"provider": provider, "source": source})
			do(map[string]any{"fid": 2, "name": "saved"})
			do(map[string]any{})
			do(map[string]any{"fid": 1, "name": "typed"})
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			do(map[string]any{})
			n.settle()
			equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), "one|typed|theirs")
			n.expect("SELECT name FROM t WHERE fid < 3 ORDER BY fid", "theirs", "saved")
		}
	})
}

// connectAs opens a session that gives the name of an application.
func (s *site) connectAs(role, application string) pgSession {
	c := s.connect(role)
	c.exec("SET application_name = '" + application + "'")
	return c
}

// leave returns once the server has forgotten the session.
func (c pgSession) leave(at *site) {
	at.connect("postgres").exec(fmt.Sprintf("SELECT pg_terminate_backend(%d, 60000)", c.conn.PID()))
}

func TestWhichSavesInPostGISMayBeFromBeforeAnImport(t *testing.T) {
	const save = "UPDATE t SET name = 'mine' WHERE fid = 1"
	// Each case is given a QGIS that was open during the import.
	cases := map[string]struct {
		then      func(*network, *site, pgSession)
		conflicts int
	}{
		"that QGIS":                   {func(_ *network, _ *site, open pgSession) { open.exec(save) }, 1},
		"its other connection":        {func(_ *network, at *site, _ pgSession) { at.connectAs("editor", "QGIS").exec(save) }, 1},
		"a script":                    {func(_ *network, at *site, _ pgSession) { at.connectAs("editor", "psql").exec(save) }, 0},
		"QGIS Server":                 {func(_ *network, at *site, _ pgSession) { at.connectAs("editor", "QGIS3 server").exec(save) }, 0},
		"a colleague who came later":  {func(_ *network, at *site, _ pgSession) { at.connectAs("postgres", "QGIS").exec(save) }, 0},
		"that QGIS, which then quits": {func(_ *network, at *site, open pgSession) { open.exec(save); open.leave(at) }, 1},
		"the next shift": {func(n *network, at *site, open pgSession) {
			next := at.connectAs("editor", "QGIS")
			n.b.exec("UPDATE t SET name = 'also theirs' WHERE fid = 2")
			n.settle()
			open.leave(at)
			n.settle()
			next.exec(save)
		}, 0},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			atBothEnds(t, func(t *testing.T, atCentral bool) {
				s := points()
				s.allowEdits = true
				n := postgresNetwork(t, s)
				at, want := n.a, "mine"
				if atCentral {
					at = n.c
				} else if c.conflicts > 0 {
					want = "theirs"
				}
				at.exec("GRANT ALL ON t TO editor")
				open := at.connectAs("editor", "QGIS3 desktop")
				n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
				n.settle()
				c.then(n, at, open)
				n.converge()
				n.c.conflicts(c.conflicts)
				n.expect("SELECT name FROM t WHERE fid = 1", want)
			})
		})
	}
}

func TestAllSavedSpeaksOnlyForEditorsThatAreSeenToBeOnThisMachine(t *testing.T) {
	for conflicts, role := range []string{"satchel", "editor"} {
		t.Run(role, func(t *testing.T) {
			n := postgresNetwork(t, points())
			n.a.exec("GRANT ALL ON t TO editor")
			open := n.a.connectAs(role, "QGIS")
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.b.push()
			n.c.sync()
			n.a.satchel("sync", "--all-saved", n.stick)
			open.exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(conflicts)
		})
	}
}

func TestOneEditorsSaveSaysNothingOfAnothers(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.exec("GRANT ALL ON t TO editor")
	first, second := n.a.connectAs("editor", "QGIS"), n.a.connectAs("editor", "QGIS")
	n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
	n.settle()
	first.exec("UPDATE t SET n = 99 WHERE fid = 1")
	n.settle()
	second.exec("UPDATE t SET name = 'typed' WHERE fid = 1")
	n.converge()
	equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), "one|typed|theirs")
	n.expect("SELECT name, n FROM t WHERE fid = 1", "theirs|99")
}

func TestARingOfLayersComesInUnderAnEditor(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE c (id serial PRIMARY KEY); CREATE TABLE d (id serial PRIMARY KEY);
		CREATE TABLE a (id serial PRIMARY KEY, name text, b int, d int REFERENCES d);
		CREATE TABLE b (id serial PRIMARY KEY, name text, a int REFERENCES a, c int REFERENCES c);
		ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b;
		INSERT INTO c VALUES (1); INSERT INTO d VALUES (1); INSERT INTO a VALUES (1, '', NULL, 1); INSERT INTO b VALUES (1, '', 1, 1)`)
	n.b.connectAs("editor", "QGIS")
	n.a.exec("UPDATE a SET name = 'x'; UPDATE b SET name = 'y'")
	n.rest(0)
	n.b.expect("SELECT a.name, b.name FROM a, b", "x|y")
}

func TestAServerThatHidesItsSessionsStillImports(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.connect("postgres").exec("REVOKE ALL ON pg_stat_activity FROM PUBLIC")
	n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
	n.converge()
	n.a.expect("SELECT name FROM t WHERE fid = 1", "theirs")
}

func TestQGISBehindAPoolerIsDoubtedForAWhile(t *testing.T) {
	pooled := func(t testing.TB, _ string) database {
		db := pgtest.New(t)
		return pgDatabase{db, db.Pooled(t)}
	}
	for name, c := range map[string]struct {
		application     string
		days, conflicts int
	}{
		"QGIS":              {"QGIS3 desktop", 0, 1},
		"QGIS on a new day": {"QGIS3 desktop", 1, 0},
		"a script":          {"psql", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, pooled, pooled, points())
			n.a.exec("GRANT ALL ON t TO editor")
			n.a.later(-c.days)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			n.a.later(0)
			// A pooler lends an editor a session only as it saves.
			n.a.connectAs("editor", c.application).exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(c.conflicts)
			n.expect("SELECT name FROM t WHERE fid = 1", []string{"mine", "theirs"}[c.conflicts])
		})
	}
}

// holdOpen has another program keep a site's GeoPackage open in a mode of SQLite's, outside WAL mode, until the test ends.
func (s *site) holdOpen(mode string) {
	const script = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1], uri=True); print(flush=True); sys.stdin.read()"
	program := exec.Command("python3", "-c", script, "file:"+s.db.Address()+"?mode="+mode)
	in, err := program.StdinPipe()
	must(s.t, err)
	out, err := program.StdoutPipe()
	must(s.t, err)
	must(s.t, program.Start())
	s.t.Cleanup(func() { must(s.t, errors.Join(in.Close(), program.Wait())) })
	_, err = out.Read(make([]byte, 1))
	must(s.t, err)
	// A node that stays open looks for such programs only every two seconds.
	must(s.t, s.Close())
	s.adopt(node.Open(s.folder()))
}

func TestAProgramThatMayWriteIsAnEditor(t *testing.T) {
	for conflicts, mode := range []string{"ro", "rw"} {
		t.Run(mode, func(t *testing.T) {
			n := geoPackages(t, points())
			n.a.holdOpen(mode)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			n.a.exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(conflicts)
			n.expect("SELECT name FROM t WHERE fid = 1", []string{"mine", "theirs"}[conflicts])
		})
	}
}

func TestOneProgramsSaveSaysNothingOfAnothers(t *testing.T) {
	n := geoPackages(t, points())
	n.a.holdOpen("rw")
	n.a.holdOpen("rw")
	n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
	n.settle()
	n.a.exec("UPDATE t SET n = 99 WHERE fid = 1")
	n.settle()
	n.a.exec("UPDATE t SET name = 'typed' WHERE fid = 1")
	n.converge()
	equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), "one|typed|theirs")
}
