package acceptance

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
	"github.com/satchel-sync/satchel/node"
)

// typist is a person at QGIS. testdata/typist.py says what it can do.
type typist struct{ qgis }

// try takes a step's names and values in turn, and returns what QGIS has complained of.
func (q typist) try(pairs ...any) (said string) {
	step := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		step[pair[0].(string)] = pair[1]
	}
	q.ask(step, &said)
	return said
}

func (q typist) do(pairs ...any) {
	q.t.Helper()
	equal(q.t, "what QGIS said", q.try(pairs...), "")
}

func TestQGISTypesAfterItsFirstSaveAndMeetsAnImport(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		do := typist{q}.do
		for _, e := range []engine{geoPackage, postGIS} {
			n := newNetwork(t, e, e, points())
			provider, source := sourceOf(t, n.a.db, "t")
			do("provider", provider, "source", source)
			do("fid", 2, "name", "saved")
			do()
			do("fid", 1, "name", "typed")
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			do()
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

// leave quits as a program does, and returns once the server has forgotten the session.
func (c pgSession) leave(at *site) {
	must(c.t, c.conn.Close(c.t.Context()))
	c.awaitEnd(at)
}

// loseConnection leaves the server to find that the client has gone.
func (c pgSession) loseConnection(at *site) {
	must(c.t, c.conn.Conn().Close())
	c.awaitEnd(at)
}

func (c pgSession) awaitEnd(at *site) {
	for at.query(fmt.Sprint("SELECT 1 FROM pg_stat_activity WHERE pid = ", c.conn.PID())) != nil {
		time.Sleep(5 * time.Millisecond)
	}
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
		"pgAdmin, which came later":   {func(_ *network, at *site, _ pgSession) { at.connectAs("editor", "pgAdmin 4").exec(save) }, 0},
		"that QGIS, after it was cut off": {func(n *network, at *site, open pgSession) {
			open.loseConnection(at)
			n.settle()
			at.connectAs("editor", "QGIS").exec(save)
		}, 1},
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

func TestAnEditorThatWasCutOffBeforeAnImportIsDoubtedForAWeekend(t *testing.T) {
	for name, c := range map[string]struct {
		end             func(pgSession, *site)
		application     string
		days, conflicts int
	}{
		"asleep":         {pgSession.loseConnection, "QGIS", 0, 1},
		"since Friday":   {pgSession.loseConnection, "QGIS", 2, 1},
		"since long ago": {pgSession.loseConnection, "QGIS", 4, 0},
		"a script":       {pgSession.loseConnection, "psql", 0, 0},
		"it has quit":    {pgSession.leave, "QGIS", 0, 0},
		"thrown out": {func(c pgSession, at *site) {
			at.connect("postgres").exec(fmt.Sprintf("SELECT pg_terminate_backend(%d, 60000)", c.conn.PID()))
		}, "QGIS", 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			n := postgresNetwork(t, points())
			n.a.exec("GRANT ALL ON t TO editor")
			c.end(n.a.connectAs("editor", "QGIS"), n.a)
			n.a.later(-c.days)
			n.a.sync()
			n.a.later(0)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			n.a.connectAs("editor", c.application).exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(c.conflicts)
			n.expect("SELECT name FROM t WHERE fid = 1", []string{"mine", "theirs"}[c.conflicts])
		})
	}
}

func TestAnEditorThatWasSeenAndCutOffIsAwaited(t *testing.T) {
	sleep := func(open pgSession, at *site) { open.loseConnection(at) }
	for name, c := range map[string]struct {
		end func(pgSession, *site)
		// away is how many days ago it went. If then is set, its login was back a week ago, and that ended the session.
		away      int
		then      func(pgSession, *site)
		login     string
		conflicts int
	}{
		"after a holiday":                {sleep, 30, nil, "editor", 1},
		"back, and still open":           {sleep, 30, func(pgSession, *site) {}, "editor", 1},
		"back, and asleep again":         {sleep, 30, sleep, "editor", 1},
		"back, and idle with no session": {sleep, 30, pgSession.leave, "editor", 1},
		"a colleague":                    {sleep, 30, nil, "postgres", 0},
		"since long ago":                 {sleep, 91, nil, "editor", 0},
		"it quit before it went":         {pgSession.leave, 30, nil, "editor", 0},
	} {
		t.Run(name, func(t *testing.T) {
			n := postgresNetwork(t, points())
			n.a.exec("GRANT ALL ON t TO editor")
			n.a.later(-c.away)
			open := n.a.connectAs("editor", "QGIS")
			n.a.sync()
			c.end(open, n.a)
			n.a.sync()
			n.a.later(5 - c.away)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			if c.conflicts > 0 {
				contains(t, n.a.satchel("status"), "has lost its connection")
			}
			if c.then != nil {
				n.a.later(-7)
				back := n.a.connectAs("editor", "QGIS")
				n.a.sync()
				c.then(back, n.a)
				n.a.sync()
			}
			n.a.later(0)
			n.a.sync()
			n.a.connectAs(c.login, "QGIS").exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(c.conflicts)
			n.expect("SELECT name FROM t WHERE fid = 1", []string{"mine", "theirs"}[c.conflicts])
		})
	}
}

func TestAnEditorThatSavedAndWasCutOffBetweenTwoRunsIsAwaited(t *testing.T) {
	for conflicts, end := range []func(pgSession, *site){pgSession.leave, pgSession.loseConnection} {
		t.Run(fmt.Sprint(conflicts), func(t *testing.T) {
			n := postgresNetwork(t, points())
			n.a.exec("GRANT ALL ON t TO editor")
			open := n.a.connectAs("editor", "QGIS")
			open.exec("UPDATE t SET name = 'saved' WHERE fid = 2")
			end(open, n.a)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.b.push()
			n.c.sync()
			n.a.sync()
			n.a.later(14)
			n.a.sync()
			n.a.connectAs("editor", "QGIS").exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(conflicts)
			n.expect("SELECT name FROM t WHERE fid = 1", []string{"mine", "theirs"}[conflicts])
		})
	}
}

func TestASaveEndsTheWaitForAnEditorThatWasCutOff(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.exec("GRANT ALL ON t TO editor")
	n.a.later(-30)
	open := n.a.connectAs("editor", "QGIS")
	n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
	n.settle()
	open.loseConnection(n.a)
	n.a.sync()
	n.a.later(0)
	back := n.a.connectAs("editor", "QGIS")
	back.exec("UPDATE t SET name = 'mine' WHERE fid = 2")
	back.leave(n.a)
	n.settle()
	contains(t, n.a.satchel("status"), "has lost its connection")
	n.a.later(4)
	equal(t, "a word of it", strings.Contains(fmt.Sprint(n.a.status().Notes), "has lost its connection"), false)
}

// cutOffQGIS ends the sessions of every QGIS, as a restart of the server does.
func (s *site) cutOffQGIS() {
	s.connect("postgres").exec(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE datname = current_database() AND application_name LIKE 'QGIS%'`)
}

func TestQGISThatHasConnectedAgainIsStillAnEditor(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		do := typist{q}.do
		edits := [][]any{{"name", "typed"}, {"shape", "POINT(7 7)"}, {"name", "typed", "shape", "POINT(7 7)"}, {"delete", true}}
		for _, edit := range edits {
			n := newNetwork(t, postGIS, postGIS, points())
			provider, source := sourceOf(t, n.a.db, "t")
			do("provider", provider, "source", source)
			do("fid", 2, "name", "saved")
			do()
			do(append(edit, "fid", 1)...)
			n.a.cutOffQGIS()
			n.b.exec("UPDATE t SET name = 'theirs', geom = 'SRID=4326;POINT(8 8)' WHERE fid = 1")
			n.settle()
			do()
			n.settle()
			n.c.conflicts(1)
			n.b.expect("SELECT name, ST_AsText(geom) FROM t WHERE fid = 1", "theirs|POINT(8 8)")
		}
	})
}

func TestASessionWithNoNameMayBeQGISIfThatUsesItsLogin(t *testing.T) {
	for conflicts, saved := range []string{"psql", "QGIS"} {
		t.Run("after a save from "+saved, func(t *testing.T) {
			n := postgresNetwork(t, points())
			n.a.exec("GRANT ALL ON t TO editor")
			earlier := n.a.connectAs("editor", saved)
			earlier.exec("INSERT INTO t (fid, name) VALUES (50, 'new')")
			earlier.leave(n.a)
			n.a.connect("editor")
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			n.a.connectAs("editor", "QGIS").exec("UPDATE t SET name = 'mine' WHERE fid = 1")
			n.converge()
			n.c.conflicts(conflicts)
		})
	}
}

func TestAScriptWithNoNameIsNotTakenForQGIS(t *testing.T) {
	n := postgresNetwork(t, points())
	n.a.exec("GRANT ALL ON t TO editor")
	n.a.connectAs("editor", "QGIS")
	n.b.exec("UPDATE t SET name = 'theirs'")
	n.settle()
	script := n.a.connect("editor")
	script.exec(`UPDATE "public"."t" SET "name" = 'mine' WHERE "public"."t"."fid" = 1`)
	script.exec(`DELETE FROM "public"."t" WHERE "fid" = 2`)
	script.exec(`UPDATE "public"."t" SET "name"='mine' WHERE "fid"=1`)
	script.exec(`UPDATE "public"."t" SET "name"='mine' WHERE "fid"=99`)
	n.converge()
	n.c.conflicts(0)
	n.expect("SELECT name FROM t WHERE fid < 3", "mine")
}

func TestQGISBehindAPoolerThatSatchelDoesNotUse(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		do := typist{q}.do
		n := newNetwork(t, postGIS, postGIS, points())
		provider, source := sourceOf(t, pgDatabase{n.a.postgres().ThroughPooler(t), ""}, "t")
		do("provider", provider, "source", source)
		do("fid", 2, "name", "saved")
		do()
		do("fid", 1, "name", "typed")
		equal(t, "the sessions that can be seen", len(n.a.query(`SELECT 1 FROM pg_stat_activity
			WHERE datname = current_database() AND application_name LIKE 'QGIS%'`)), 0)
		n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
		n.settle()
		do()
		n.settle()
		equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), "one|typed|theirs")
	})
}

func TestQGISsFirstSaveThroughAPoolerIsDoubtedToo(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		for _, c := range []struct {
			atCentral, watched bool
			versions           string
		}{{false, false, "one|typed|theirs"}, {true, false, "one|theirs|typed"}, {false, true, "one|typed|theirs"}} {
			do, s := typist{q}.do, points()
			s.allowEdits = true
			n := newNetwork(t, postGIS, postGIS, s)
			at := map[bool]*site{true: n.c, false: n.a}[c.atCentral]
			provider, source := sourceOf(t, pgDatabase{at.postgres().ThroughPooler(t), ""}, "t")
			do("provider", provider, "source", source)
			do("fid", 1, "name", "typed")
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			if c.watched {
				at.connectAs("editor", "pgAdmin 4")
			}
			n.b.exec("UPDATE t SET name = 'later' WHERE fid = 2")
			n.settle()
			do()
			n.settle()
			equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), c.versions)
		}
	})
}

func TestOtherEditorsOfPostGIS(t *testing.T) {
	for _, c := range []struct {
		application, rows string
		conflicts         int
	}{
		{"pgAdmin 4 - CONN:5123", "fid = 1", 1},
		{"DBeaver 24.1.0 - Main <gis>", "fid = 1", 1},
		{"Parcel Editor", "fid = 1", 1},
		{"pgAdmin 4 - CONN:5123", "true", 0},
		{"creditors", "fid = 1", 0},
	} {
		t.Run(c.application+" where "+c.rows, func(t *testing.T) {
			n := postgresNetwork(t, points())
			n.a.exec("GRANT ALL ON t TO editor")
			open := n.a.connectAs("editor", c.application)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			open.exec("UPDATE t SET name = 'mine' WHERE " + c.rows)
			n.converge()
			n.c.conflicts(c.conflicts)
			n.expect("SELECT name FROM t WHERE fid = 1", []string{"mine", "theirs"}[c.conflicts])
		})
	}
}

func TestQGISThatOnlyViewedDuringAnImportHasSeenOldValues(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		n := newNetwork(t, geoPackage, geoPackage, points())
		provider, source := sourceOf(t, n.a.db, "t")
		typist{q}.do("provider", provider, "source", source)
		typist{q}.do("rollback", true)
		n.a.lookAgain()
		n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
		n.settle()
		typist{q}.do("fid", 1, "name", "typed")
		typist{q}.do()
		n.settle()
		equal(t, "the versions", sides(n.c.conflicts(1)[0], "name"), "one|typed|theirs")
	})
}

func TestQGISIsToldThatItHasEditedADeletedFeature(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		for _, edit := range [][]any{{"name", "typed"}, {"shape", "POINT(7 7)"}, {"name", "typed", "shape", "POINT(7 7)"}} {
			for _, e := range []engine{geoPackage, postGIS} {
				n := newNetwork(t, e, e, points())
				provider, source := sourceOf(t, n.a.db, "t")
				typist{q}.do("provider", provider, "source", source)
				typist{q}.do(append(edit, "fid", 1)...)
				typist{q}.do("fid", 2, "name", "kept")
				n.b.exec("DELETE FROM t WHERE fid = 1")
				n.settle()
				said := typist{q}.try()
				if provider == "ogr" {
					equal(t, "QGIS is silent", said == "", false)
					continue
				}
				contains(t, said, "have been deleted meanwhile")
				typist{q}.do()
				contains(t, n.a.satchel("status"), "were dropped")
				n.a.satchel("status", "--seen")
				n.converge()
				n.expect("SELECT name FROM t WHERE fid < 3", "kept")
			}
		}
	})
}

func TestOnlyASaveOfAMissingFeatureIsRefused(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id int PRIMARY KEY, name text, editor text);
		INSERT INTO t VALUES (1, 'a'), (2, 'b');
		CREATE TABLE "p""q" (id int PRIMARY KEY, name text) PARTITION BY HASH (id);
		CREATE TABLE part PARTITION OF "p""q" FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
	n.c.satchel("config", "allow-edits", "true")
	qgis := n.c.connectAs("postgres", "QGIS")
	const missing = `UPDATE "public"."t" SET "name"='x' WHERE "id"=9`
	n.c.connectAs("postgres", "psql").exec(missing)
	qgis.exec("UPDATE t SET name = 'x' WHERE id = 9")
	qgis.exec(`UPDATE "public"."t" SET "name"='x' WHERE "id"=1`)
	qgis.exec(`CREATE VIEW v AS SELECT * FROM t; CREATE VIEW ruled AS SELECT * FROM t;
		CREATE RULE never AS ON UPDATE TO ruled DO INSTEAD UPDATE t SET name = NEW.name WHERE false`)
	qgis.exec(`UPDATE "public"."ruled" SET "name"='x' WHERE "id"=1`)
	for _, table := range []string{"t", `p""q`, "part", "v"} {
		save := `UPDATE "public"."` + table + `" SET "name"='x' WHERE "id"=9`
		contains(t, fmt.Sprint(qgis.try(save)), "have been deleted meanwhile")
		// QGIS may take another session for its next save, which has any number of such edits.
		again := n.c.connectAs("postgres", "QGIS")
		for _, sql := range []string{"BEGIN", save, save + "0", "COMMIT"} {
			again.exec(sql)
		}
		// A later save is told too, and so is another that takes turns with it.
		for _, sql := range []string{save, save + "0"} {
			contains(t, fmt.Sprint(qgis.try(sql)), "have been deleted meanwhile")
		}
		qgis.exec(save)
		qgis.exec(save + "0")
	}
	n.a.exec("DELETE FROM t WHERE id = 2")
	n.settle()
	// A refusal would cost a transaction group its other edits.
	qgis.exec("BEGIN; SAVEPOINT layer; " + missing + "; COMMIT")
	contains(t, fmt.Sprint(qgis.try(missing)), "have been deleted meanwhile")
	contains(t, fmt.Sprint(n.c.connectAs("satchel", "QGIS").try(missing)), "have been deleted meanwhile")
	qgis.exec(`CREATE FUNCTION flag() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET editor = 1 WHERE false; RETURN NULL; END';
		CREATE TRIGGER flag AFTER UPDATE OF name ON t FOR EACH ROW EXECUTE FUNCTION flag()`)
	qgis.exec(`UPDATE "public"."t" SET "name"='x' WHERE "id"=1`)
	qgis.exec("CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
	n.c.connectAs("postgres", "QGIS").exec(`UPDATE "public"."t" SET "name"='x' WHERE "id"=1`)
}

func TestStatusTellsOfAnEditThatATransactionGroupHasDropped(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		do := typist{q}.do
		n := newNetwork(t, postGIS, postGIS, points())
		provider, source := sourceOf(t, n.a.db, "t")
		do("provider", provider, "source", source, "grouped", true)
		n.b.exec("DELETE FROM t WHERE fid = 1")
		n.settle()
		// An attribute table still shows the feature.
		do("fid", 1, "name", "typed")
		do("fid", 2, "name", "kept")
		do()
		n.settle()
		n.expect("SELECT name FROM t WHERE fid < 3", "kept")
		equal(t, "attention", n.a.status().NeedsAttention(), true)
		contains(t, n.a.satchel("status"), "in t were dropped, since their features had been deleted or could not be updated (1 in all")
		n.a.exits(0, "could not be updated (1 in all", "status", "--seen", "--check")
		contains(t, fmt.Sprint(n.a.query("SELECT statement FROM satchel_sync.dropped")), "'typed'")
	})
}

func TestQGISKeepsAChangeOfKeyBesideAnEditOfADeletedFeature(t *testing.T) {
	withEachQGIS(t, "typist.py", func(t *testing.T, q qgis) {
		do := typist{q}.do
		n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (name text PRIMARY KEY, geom geometry(Point, 4326));
			INSERT INTO t VALUES ('a', 'POINT(1 1)'), ('b', 'POINT(2 2)')`)
		provider, source := sourceOf(t, n.b.db, "t")
		do("provider", provider, "source", source)
		do("fid", 1, "name", "live")
		do("fid", 2, "name", "gone")
		n.a.exec("DELETE FROM t WHERE name = 'b'")
		n.settle()
		do()
		contains(t, n.b.satchel("status"), "were dropped")
		n.b.satchel("status", "--seen")
		n.settle()
		n.expect("SELECT name FROM t", "live")
	})
}

func TestASaveThatMovesARowToAnotherPartitionIsNotRefused(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (zone text PRIMARY KEY, name text) PARTITION BY LIST (zone);
		CREATE TABLE north PARTITION OF t FOR VALUES IN ('n'); CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES ('n')`)
	n.c.satchel("config", "allow-edits", "true")
	n.c.connectAs("postgres", "QGIS").exec(`UPDATE "public"."t" SET "zone"='s' WHERE "zone"::text='n';
		UPDATE "public"."t" SET "name"='x' WHERE "zone"::text='gone'`)
	contains(t, n.c.satchel("status"), "(1 in all")
}

func TestQGISIsToldAnewOfWhatACascadeHasDeleted(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, `CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (2)`)
	// The child's layer is added by an administrator, whose objects the node's own role must be able to use.
	n.c.exec("CREATE TABLE c (id int PRIMARY KEY, name text, p int REFERENCES p ON DELETE CASCADE)")
	n.c.exec("INSERT INTO c VALUES (1, '', 1), (2, '', 2)")
	n.c.satchel("config", "allow-edits", "true")
	n.c.satchel("config", "db", n.c.postgres().As("postgres"))
	n.c.satchel("layer", "add", "c")
	n.c.satchel("config", "db", n.c.postgres().As("satchel"))
	qgis := n.c.connectAs("postgres", "QGIS")
	for _, id := range []string{"1", "2"} {
		n.settle()
		n.a.exec("DELETE FROM p WHERE id = " + id)
		n.settle()
		contains(t, fmt.Sprint(qgis.try(`UPDATE "public"."c" SET "name"='x' WHERE "id"=`+id)), "have been deleted meanwhile")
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
	n.a.connect("postgres").exec("REVOKE ALL ON pg_stat_activity, pg_stat_database FROM PUBLIC")
	n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
	n.converge()
	n.a.expect("SELECT name FROM t WHERE fid = 1", "theirs")
	n.a.connectAs("satchel", "QGIS").exec("UPDATE t SET name = 'mine' WHERE fid = 1")
	n.converge()
	n.c.conflicts(1)
}

func TestQGISBehindAPoolerIsDoubtedForAWhile(t *testing.T) {
	pooled := func(t testing.TB, _ string) database {
		db := pgtest.New(t)
		return pgDatabase{db, db.Pooled(t)}
	}
	for name, c := range map[string]struct {
		application, unsaved string
		days, conflicts      int
	}{
		"QGIS":                       {"QGIS3 desktop", "", 0, 1},
		"QGIS after two months":      {"QGIS3 desktop", "", 60, 1},
		"QGIS since long ago":        {"QGIS3 desktop", "", 91, 0},
		"QGIS within a shorter time": {"QGIS3 desktop", "3d", 2, 1},
		"QGIS past a shorter time":   {"QGIS3 desktop", "3", 4, 0},
		"a script":                   {"psql", "", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, pooled, pooled, points())
			n.a.exec("GRANT ALL ON t TO editor")
			n.a.later(-c.days)
			n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 1")
			n.settle()
			contains(t, fmt.Sprint(n.a.status().Notes), "is a conflict, for 90 days after")
			n.a.later(0)
			if c.unsaved != "" {
				n.a.satchel("config", "unsaved", c.unsaved)
			}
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
	s.lookAgain()
}

// lookAgain opens the node anew, since one that stays open looks for other programs only every two seconds.
func (s *site) lookAgain() {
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
