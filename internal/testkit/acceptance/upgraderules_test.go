package acceptance

import (
	"path/filepath"
	"strings"
	"testing"
)

const publishedModel = `CREATE TYPE material AS ENUM ('iron', 'clay');
	CREATE TABLE pipe (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text, age int CHECK (age < 500), material material,
		laid date DEFAULT current_date, seen timestamptz, wall timestamp, geom geometry(LineString, 2056));
	INSERT INTO pipe (name, material, seen, wall, geom)
		VALUES ('old', 'clay', '2024-07-01 08:00+02', '2024-07-01 08:00', 'SRID=2056;LINESTRING(0 0, 4 0)');
	CREATE TABLE valve (k text PRIMARY KEY DEFAULT valve_code(), name text);
	CREATE TABLE part (id serial PRIMARY KEY, valve text REFERENCES valve, name text)`

// oldModel is a network of the first release with that model. a is a GeoPackage, and b is PostGIS. Their machines are
// in the editors' zone.
func oldModel(t *testing.T) *network {
	n := &network{t: t, stick: t.TempDir(), env: []string{"TZ=" + editorsZone}}
	n.c, n.a, n.b = n.newSite(postGIS), n.newSite(geoPackage), n.newSite(postGIS)
	for _, s := range n.sites() {
		s.binary = firstRelease(t)
	}
	n.c.exec(forTable("valve", nextCode) + publishedModel)
	n.c.satchel("init", "--db", n.c.db.Address())
	n.c.satchel("layer", "add", "--all")
	for name, s := range map[string]*site{"a": n.a, "b": n.b} {
		n.c.satchel("unit", "add", name, "--invite", name+".invite")
		s.satchel("join", filepath.Join(n.c.home, name+".invite"), "--db", s.db.Address())
	}
	n.goRound(2)
	return n
}

func (n *network) expectCalm() {
	n.t.Helper()
	for _, s := range n.sites() {
		contains(n.t, s.satchel("conflicts", "list"), "no open conflicts")
		s.satchel("verify")
		s.satchel("status", "--check")
	}
}

func TestAUnitOfTheFirstReleaseIsMendedInPlace(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := oldModel(t)
		line := func(name, shape string) step { return step{Do: "add", Values: values{"name": name}, Shape: shape} }
		e.edit(n.a.db, "pipe", line("under the old default", "LINESTRING(0 1, 4 1)"))
		contains(t, strings.Join(n.a.query("SELECT id FROM pipe"), " "), "randomblob")
		fids := n.a.query("SELECT fid, name FROM pipe ORDER BY 1")

		// The unit is upgraded first, and can add and split before it hears from central.
		n.a.binary = ""
		n.a.satchel("export", t.TempDir())
		e.edit(n.a.db, "pipe", line("second", "LINESTRING(0 2, 4 2)"), line("third", "LINESTRING(0 3, 4 3)"),
			step{Do: "split", Where: "name = 'old'", Shape: "LINESTRING(1 -1, 1 0.5)"})
		n.c.binary, n.b.binary = "", ""
		n.goRound(3)
		n.a.expect("SELECT fid, name FROM pipe WHERE fid <= 2 ORDER BY 1", fids...)

		contains(t, e.try(n.a.db, "pipe", step{Do: "form", Where: "name = 'third'", Values: values{"age": "900"}}).Error, "age < 500")
		e.edit(n.a.db, "pipe", step{Do: "form", Where: "name = 'third'",
			Values: values{"material": "iron", "seen": "2025-07-01T15:00:00", "wall": "2025-07-01T12:00:00"}})
		for _, u := range []*site{n.a, n.b} {
			u.exec("INSERT INTO valve (name) VALUES ('new')")
		}
		n.goRound(2)
		n.c.expect("SET TimeZone = 'UTC'; SELECT name, material, laid IS NOT NULL, seen, wall FROM pipe ORDER BY 1",
			"old|clay|t|2024-07-01 06:00:00+00|2024-07-01 08:00:00", "old|clay|t|2024-07-01 06:00:00+00|2024-07-01 08:00:00",
			"second|∅|t|∅|∅", "third|iron|t|2025-07-01 13:00:00+00|2025-07-01 12:00:00", "under the old default|∅|t|∅|∅")
		n.expect("SELECT id FROM pipe ORDER BY 1", n.c.query("SELECT id FROM pipe ORDER BY 1")...)
		n.expect("SELECT k FROM valve ORDER BY 1", "W-1", "W-2")
		n.a.expect("SELECT DISTINCT seen FROM pipe WHERE name = 'old'", "2024-07-01T08:00:00.000")
		n.expectCalm()
	})
}

func TestAnUpgradedDatabaseCapturesWhatASubscriptionWrites(t *testing.T) {
	t.Parallel()
	n := oldModel(t)
	n.c.binary, n.b.binary = "", ""
	n.goRound(2)
	for _, s := range []*site{n.c, n.b} {
		// Only a row trigger that is enabled for replicas fires in the worker of a subscription.
		s.expect("SELECT count(*) > 0 FROM pg_trigger WHERE tgrelid = 'pipe'::regclass AND tgname LIKE 'satchel%' "+
			"AND tgenabled IN ('R', 'A') AND tgtype & 5 = 5", "t")
		s.connect("postgres").exec("CREATE PUBLICATION everything FOR ALL TABLES")
	}
	n.b.exec("UPDATE pipe SET name = 'renamed'")
	n.goRound(2)
	n.expect("SELECT name FROM pipe", "renamed")
	n.expectCalm()
}

func TestAUnitOfTheFirstReleaseFollowsAKeyThatCentralReplaces(t *testing.T) {
	t.Parallel()
	n := oldModel(t)
	n.c.binary = ""
	n.c.exec(forTable("valve", setBy("NEW.k := upper(NEW.k)")))
	for name, u := range map[string]*site{"a": n.a, "b": n.b} {
		u.exec("INSERT INTO valve (k, name) VALUES ('" + name + "', 'new');" +
			"INSERT INTO part (valve, name) VALUES ('" + name + "', 'first')")
		u.satchel("sync", n.stick)
		n.c.satchel("sync", n.stick)
	}
	n.goRound(3)
	n.expect("SELECT v.k, p.name FROM valve v LEFT JOIN part p ON p.valve = v.k ORDER BY 1", "A|first", "B|first")
	n.expectCalm()
}

func TestAnUpgradedUnitEditsUnderACentralOfTheFirstRelease(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := oldModel(t)
		n.a.binary = ""
		n.goRound(1)
		typed := values{"name": "new", "seen": "2025-07-01T15:00:00", "wall": "2025-07-01T12:00:00"}
		add := step{Do: "add", Values: typed, Shape: "LINESTRING(0 2, 4 2)"}
		e.edit(n.a.db, "pipe", add, add)
		n.goRound(2)
		n.c.expect("SET TimeZone = 'UTC'; SELECT name, seen, wall FROM pipe ORDER BY 1",
			"new|2025-07-01 13:00:00+00|2025-07-01 12:00:00", "new|2025-07-01 13:00:00+00|2025-07-01 12:00:00",
			"old|2024-07-01 06:00:00+00|2024-07-01 08:00:00")
		n.expectCalm()
	})
}
