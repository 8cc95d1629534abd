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

func TestChecksAndOldYearsTakeTheTimeThatWasTyped(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, postGIS, `CREATE TABLE t (id serial PRIMARY KEY, began timestamp, ended timestamp,
			CHECK (ended >= began)); INSERT INTO t (began) VALUES ('2025-07-01 12:00')`)
		n.a.satchel("config", "time-zone", "Europe/Zurich")
		e.edit(n.a.db, "t", step{Do: "form", Where: "true", Values: values{"ended": "2025-07-01T13:00:00"}})
		early := e.try(n.a.db, "t", step{Do: "form", Where: "true", Values: values{"ended": "2025-07-01T11:00:00"}})
		contains(t, early.Error, "ended >= began")
		for _, day := range []string{"1965-07-01", "1890-01-01", "2025-07-01"} {
			e.edit(n.a.db, "t", step{Do: "form", Where: "true", Values: values{"began": day + "T00:00:00"}})
			n.rest(0)
			n.c.expect("SELECT began, ended FROM t", day+" 00:00:00|2025-07-01 13:00:00")
		}
	})
}

func TestATimeTypedOverOneInUTCArrivesOrIsRefused(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, geoPackage, `CREATE TABLE t (id serial PRIMARY KEY, at timestamptz);
			CREATE TABLE reading (well int, at timestamptz, PRIMARY KEY (well, at));
			INSERT INTO t (at) VALUES ('2024-10-27 02:30+02'); INSERT INTO reading SELECT 1, at FROM t`)
		n.a.satchel("config", "time-zone", "Europe/Zurich")
		for _, table := range []string{"t", "reading"} {
			want := "2025-07-01 15:00:00+02"
			if s := e.try(n.a.db, table, step{Do: "form", Where: "true", Values: values{"at": "2025-07-01T15:00:00"}}); s.Error != "" {
				contains(t, s.Error, "is shown in UTC")
				want = "2024-10-27 02:30:00+02"
			}
			n.rest(0)
			n.c.expect("SET TimeZone = 'Europe/Zurich'; SELECT at FROM "+table, want)
		}
	})
}

func TestTheTimeInAKeyMayBeLeftEmpty(t *testing.T) {
	inEachQGIS(t, func(t *testing.T, e editor) {
		n := bothEngines(t, postGIS, geoPackage, `CREATE TABLE reading (well int, at timestamptz DEFAULT now(),
			wall timestamp DEFAULT localtimestamp, day date DEFAULT current_date, PRIMARY KEY (well, at, wall, day))`)
		n.a.satchel("config", "time-zone", "Europe/Zurich")
		e.edit(n.a.db, "reading", step{Do: "add", Values: values{"well": "1", "at": "2025-07-01T15:00:00"}},
			step{Do: "add", Values: values{"well": "2"}})
		n.rest(0)
		n.c.expect("SET TimeZone = 'Europe/Zurich'; SELECT at FROM reading WHERE well = 1", "2025-07-01 15:00:00+02")
		n.c.expect(`SET TimeZone = 'Europe/Zurich'; SELECT now() - at BETWEEN '0' AND '30 min',
			wall - at::timestamp BETWEEN '-1 s' AND '1 s', day = wall::date FROM reading WHERE well = 2`, "t|t|t")
	})
}
