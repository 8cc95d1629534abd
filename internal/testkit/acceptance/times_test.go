package acceptance

import (
	"testing"
)

const timedRows = `CREATE TABLE t (id serial PRIMARY KEY, name text, note text, wall timestamp, at timestamptz);
	INSERT INTO t (name, wall, at) VALUES ('summer', '2024-07-01 08:00', '2024-07-01 08:00+02'),
		('fine', '2024-01-15 08:00:00.123456', '2024-01-15 08:00:00.123456+01'),
		('skipped hour', '2024-03-31 02:30', '2024-03-31 01:30+00'),
		('first of the repeated hours', '2024-10-27 02:30', '2024-10-27 02:30+02'),
		('second of them', '2024-10-27 02:30', '2024-10-27 02:30+01'),
		('far', '2096-12-31 12:00', '2096-12-31 12:00+01'), ('none', NULL, NULL)`

const everyTime = "SET TimeZone = 'Europe/Zurich'; SELECT name, wall, at FROM t ORDER BY id"

func TestATimeThatIsTypedIsTheTimeThatArrives(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, postGIS, timedRows)
		before := n.c.query(everyTime)
		n.a.satchel("config", "time-zone", "europe/zurich")
		contains(t, n.a.satchel("config"), "Europe/Zurich")
		e.edit(n.a.db, "t", step{Do: "form", Where: "true", Values: values{"note": "seen"}})
		n.rest(0)
		n.c.expect("SELECT count(note) FROM t", "7")
		n.c.expect(everyTime, before...)

		for _, day := range []struct{ date, offset string }{{"2025-07-01", "+02"}, {"2025-12-01", "+01"}} {
			typed := values{"wall": day.date + "T12:00:00", "at": day.date + "T15:00:00"}
			e.edit(n.a.db, "t", step{Do: "form", Where: "name IN ('summer', 'none')", Values: typed})
			n.rest(0)
			n.c.expect("SET TimeZone = 'Europe/Zurich'; SELECT DISTINCT wall, at FROM t WHERE name IN ('summer', 'none')",
				day.date+" 12:00:00|"+day.date+" 15:00:00"+day.offset)
		}
	})
}

func TestANodeTakesItsMachinesZoneAndKeepsItUnderCron(t *testing.T) {
	t.Parallel()
	n := centralOnly(t, postGIS, func(db database) { must(t, db.Exec(timedRows)) })
	untouched := n.c.query("SET TimeZone = 'UTC'; SELECT at FROM t WHERE name != 'summer' ORDER BY id")
	a := n.newSite(geoPackage)
	n.c.satchel("unit", "add", "a", "--invite", "a.invite")
	a.env = []string{"TZ=America/Los_Angeles"}
	a.satchel("join", n.c.home+"/a.invite", "--db", a.db.Address())
	a.env = nil
	round := func() {
		for _, s := range []*site{a, n.c, a} {
			s.satchel("sync", n.stick)
		}
	}
	round()
	a.expect("SELECT at FROM t WHERE name = 'summer'", "2024-06-30T23:00:00.000")
	a.exec("UPDATE t SET at = '2024-07-01T09:00:00' WHERE name = 'summer'")

	// The edit was typed before the crew moved.
	a.satchel("config", "time-zone", "Asia/Kolkata")
	a.expect("SELECT at FROM t WHERE name = 'summer'", "2024-07-01T21:30:00.000")
	round()
	n.c.expect("SET TimeZone = 'UTC'; SELECT at FROM t WHERE name = 'summer'", "2024-07-01 16:00:00+00")
	n.c.expect("SET TimeZone = 'UTC'; SELECT at FROM t WHERE name != 'summer' ORDER BY id", untouched...)
	a.exits(1, "not a time zone", "config", "time-zone", "Mars/Olympus")
}
