package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// diff returns a line for each change that `diff --json` lists: its key, op, name before and after, and any conflict.
func (s *site) diff(args ...string) (lines []string) {
	s.t.Helper()
	var changes []struct {
		Layer, Key, Op, Conflict string
		Before, After            map[string]any
	}
	must(s.t, json.Unmarshal([]byte(s.satchel(append([]string{"diff", "--json"}, args...)...)), &changes))
	for _, c := range changes {
		line := fmt.Sprint(c.Layer, " ", c.Op, " ", c.Before["name"], ">", c.After["name"], " ", c.Conflict)
		lines = append(lines, strings.TrimSpace(line))
	}
	slices.Sort(lines)
	return lines
}

// keep puts a bundle in a file at this site, and returns its path.
func (s *site) keep(p parcel) string {
	s.t.Helper()
	must(s.t, os.WriteFile(s.path(p.File), p.content, 0o600))
	return s.path(p.File)
}

func TestDiffShowsWhatWaitsNetPerFeature(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		equal(t, "with no edit", n.a.satchel("diff")+n.a.satchel("diff", "--json"), "no changes\n[]\n")
		n.a.sendEach("UPDATE t SET name = 'x' WHERE fid = 1", "UPDATE t SET name = 'y' WHERE fid = 1",
			"INSERT INTO t (name) VALUES ('brief')")
		n.a.exec(`UPDATE t SET name = 'z', geom = ST_Point(1, 1.00004, 4326) WHERE fid = 1;
			DELETE FROM t WHERE fid = 2 OR name = 'brief'; INSERT INTO t (name) VALUES ('new')`)
		sameLines(t, "what waits", n.a.diff(), []string{"t delete two><nil>", "t insert <nil>>new", "t update one>z"})
		contains(t, n.a.satchel("diff", "--layer", "T"), "t 1: changed\n  name: one -> z\n  geom: moved 4.4 m\n",
			"t 2: deleted\n  fid: 2\n  name: two\n",
			"1 row added, 1 changed, 1 deleted")
		n.a.exits(1, "no layer", "diff", "--layer", "trees")
		n.a.exchange()
		sameLines(t, "what waits after the answer", n.a.diff(), nil)
	})
}

func TestDiffOfABundleSaysWhatItWouldDoAndChangesNothing(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.b.sendEach("UPDATE t SET name = 'b' WHERE fid = 1")
		n.a.exec("UPDATE t SET name = 'a' WHERE fid < 3; DELETE FROM t WHERE fid = 3")
		p := n.a.send()
		file := n.c.keep(p)
		want := []string{"t delete three><nil>", "t update one>a both sides changed name", "t update two>a"}
		sameLines(t, "the bundle's changes", n.c.diff(file), want)
		dry := n.c.satchel("import", "--dry-run", file)
		contains(t, dry, "t 1: changed, but that does not go in: both sides changed name\n  name: one -> a")
		lacks(t, dry, "conflicts list")

		p.content = p.content[:len(p.content)-9]
		equal(t, "diff of a damaged bundle", n.c.exits(3, "damaged", "diff", n.c.keep(p)),
			ran{status: 3, stderr: n.c.exits(3, "", "import", "--dry-run", file).stderr})
		n.c.exits(0, "found no bundle for central", "diff", n.c.keep(n.b.answer()))
		n.c.expect("SELECT name FROM t ORDER BY fid", "b", "two", "three")
		equal(t, "whether central needs attention", n.c.status().NeedsAttention(), false)

		before := fmt.Sprint(n.c.log(node.LogFilter{Limit: 1}, 1)[0].Number)
		n.a.push()
		sameLines(t, "what the import did", n.c.diff("--from", before), []string{want[0], want[2]})
		n.a.pull()
		n.a.resolve(node.KeepCentral(), n.a.conflicts(1)...)
		must(t, n.a.History().Note(t.Context(), "theirs is right"))
		contains(t, n.c.exits(0, "", "diff", n.c.keep(n.a.send())).stderr, "notes: theirs is right", "conflict of t 1 (kept: central)")
		contains(t, n.c.satchel("revert", "--unit", "a", "--since", before, "--dry-run"), "t 2: changed\n  name: a -> two")
	})
}

func TestADiffUsesUpNoNumbers(t *testing.T) {
	s := points().dense()
	s.tables[0].columns += ", ticket serial"
	n := postgresNetwork(t, s)
	n.b.sendEach("INSERT INTO t (name) VALUES ('b')")
	n.a.exec("INSERT INTO t (name) VALUES ('a')")
	p := n.a.send()
	const drawn = "SELECT last_value FROM pg_sequences WHERE schemaname = 'public' ORDER BY sequencename"
	before := n.c.query(drawn)
	for range 2 {
		contains(t, n.c.satchel("diff", n.c.keep(p)), "t 5: added")
	}
	n.c.expect(drawn, before...)
	n.c.receive(p, importer.Applied)
	n.c.expect("SELECT fid FROM t WHERE name = 'a'", "5")
}

func TestACorrectedNumberMustFitItsColumn(t *testing.T) {
	n := geoPackages(t, setup{tables: []table{{"t", "fid {serial}, n MEDIUMINT", ""}}, seed: "INSERT INTO t (n) VALUES (1)"})
	n.a.sendEach("UPDATE t SET n = 2")
	n.b.sendEach("UPDATE t SET n = 3")
	n.c.exits(1, "up to 2147483647", "conflicts", "resolve", "--all", "--set", "n=99999999999")
}

func TestDiffKeepsAFoldersBundlesApart(t *testing.T) {
	n := geoPackages(t, points())
	for _, s := range []*site{n.a, n.b} {
		s.exec("UPDATE t SET n = 10 WHERE fid = 1")
		s.satchel("export", n.stick)
	}
	contains(t, n.c.satchel("diff", n.stick), "from a:\nt 1: changed\n  n: 1 -> 10\n1 row changed\n",
		"from b:\nt 1: changed\n  n: 1 -> 10\n1 row changed\n")
	n.c.exits(1, "only one bundle", "diff", n.stick, "--gpkg", "both.gpkg")
	equal(t, "whether a file was left", n.c.has("both.gpkg"), false)
}

func TestALayerThatWasAddedAgainKeepsItsEarlierHistory(t *testing.T) {
	n := geoPackages(t, points())
	n.a.sendEach("DELETE FROM t WHERE fid = 2")
	n.c.satchel("layer", "remove", "t")
	n.c.satchel("layer", "add", "t")
	r := n.c.exits(0, "layer t was removed from sync", "diff", "--from", "1", "--layer", "t")
	contains(t, r.stdout+r.stderr, "t 2: deleted", "the rows that it began with are not listed")
	contains(t, n.c.satchel("log", "t")+n.c.satchel("log", "t", "2"), "t: 1 row deleted", "name: two")
}

func TestADateDividesTheDirectEditsOfOneRevision(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := postgresNetwork(t, s)
	// No run comes between two saves that are days apart.
	n.c.exec("UPDATE t SET name = 'first' WHERE fid = 1; UPDATE satchel_sync.notes SET at = at + 86400000")
	n.c.exec("UPDATE t SET name = 'third' WHERE fid = 2; UPDATE satchel_sync.notes SET at = at + 3 * 86400000 WHERE n = 2")
	second := time.Now().UTC().AddDate(0, 0, 2).Format(time.DateOnly)
	file := gpkgFile(n.c.path("then.gpkg"))
	n.c.satchel("snapshot", string(file), "--as-of", second)
	sameLines(t, "the rows", mustQuery(t, file, "SELECT name FROM t"), []string{"first", "two", "three"})
	sameLines(t, "the changes since", n.c.diff("--from", second), []string{"t update two>third"})
	sameLines(t, "the changes until then", n.c.diff("--from", "1", "--to", second), []string{"t update one>first"})
	n.c.exits(1, "in the future", "snapshot", "x.gpkg", "--as-of", "2999-01-01")
	n.c.exits(2, "give --as-of", "snapshot", "x.gpkg", "--as-of", "")
	n.c.exits(1, "name the earlier one first", "log", "--since", second, "--until", "today")
}

func TestDiffOfAnotherNetworksBundleGivesImportsReason(t *testing.T) {
	n := geoPackages(t, points())
	file := n.c.keep(newNetwork(t, geoPackage, geoPackage, points()).a.send())
	reason := n.c.exits(3, "network", "diff", file).stderr
	equal(t, "import's reason", n.c.exits(3, "", "import", file).stderr, reason)
}

func TestDiffWritesStyledLayersThatQGISDraws(t *testing.T) {
	withEachMapper(t, func(t *testing.T, m mapper) {
		n := newNetwork(t, geoPackage, geoPackage, points())
		n.a.exec(`UPDATE t SET geom = ST_Point(1, 2, 4326) WHERE fid = 1; DELETE FROM t WHERE fid = 2;
			INSERT INTO t (name, geom) VALUES ('new', ST_Point(3, 1, 4326))`)
		n.a.satchel("diff", "--gpkg", "review.gpkg")
		file := gpkgFile(n.a.path("review.gpkg"))
		const rows = "SELECT diff_op, name, coalesce(diff_changed, '') FROM %s ORDER BY 1"
		sameLines(t, "before", mustQuery(t, file, fmt.Sprintf(rows, "t_before")), []string{"delete|two|", "update|one|geom"})
		sameLines(t, "after", mustQuery(t, file, fmt.Sprintf(rows, "t_after")), []string{"insert|new|", "update|one|geom"})
		for layer, want := range map[string]string{"t_before": "2 delete update", "t_after": "2 insert update"} {
			var drawn struct {
				Colours int
				Classes []string
			}
			m.ask(map[string]any{"do": "style", "source": string(file) + "|layername=" + layer}, &drawn)
			equal(t, "the colours and classes of "+layer, fmt.Sprint(drawn.Colours, " ", strings.Join(drawn.Classes, " ")), want)
		}
		n.a.exits(1, "exists", "diff", "--gpkg", "review.gpkg")
	})
}

func TestASnapshotHasTheRowsAndColumnsOfItsDay(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		day := func(days int) time.Time { return time.Now().UTC().AddDate(0, 0, days) }
		n.c.later(10)
		n.a.sendEach("UPDATE t SET name = 'ten' WHERE fid = 1; DELETE FROM t WHERE fid = 3")
		n.c.later(20)
		n.c.exec("ALTER TABLE t ADD COLUMN height INTEGER")
		_, err := n.c.SetLayer(t.Context(), "t", node.LayerSettings{})
		must(t, err)
		n.a.exchange()
		n.a.sendEach("UPDATE t SET name = 'twenty', height = 7 WHERE fid = 1")
		// Central keeps its history with no setting.
		for days := 30; days < 400; days += 40 {
			n.c.later(days)
			n.a.sendEach(fmt.Sprint("UPDATE t SET n = ", days, " WHERE fid = 1"))
		}
		for i, c := range []struct{ asOf, rows string }{
			{day(9).Format("2 January 2006"), "1|one|1 2|two|2 3|three|3"},
			{day(10).Format(time.DateOnly), "1|ten|1 2|two|2"},
			{day(20).Format("Jan 2, 2006"), "1|twenty|1|7 2|two|2|∅"},
		} {
			file := gpkgFile(n.c.path(fmt.Sprint(i, ".gpkg")))
			n.c.satchel("snapshot", string(file), "--as-of", c.asOf, "--layers", "t")
			columns := mustQuery(t, file, "SELECT group_concat(name) FROM pragma_table_info('t') WHERE name != 'geom'")[0]
			equal(t, "the rows as of "+c.asOf, strings.Join(mustQuery(t, file, "SELECT "+columns+" FROM t"), " "), c.rows)
			contains(t, mustQuery(t, file, "SELECT description FROM gpkg_contents")[0], "As of revision")
			lacks(t, strings.ToLower(contentOf(t, string(file))), "satchel")
			contains(t, string(run(t, "ogrinfo", "-al", "-spat", "0", "0", "1.5", "1.5", string(file))), "POINT (1 1)", "Feature Count: 1")
		}
		sameLines(t, "the tenth day's changes", n.c.diff("--from", day(10).Format(time.DateOnly), "--to", day(10).Format(time.DateOnly)),
			[]string{"t delete three><nil>", "t update one>ten"})
		n.c.exits(1, "goes back only to "+day(0).Format(time.DateOnly), "snapshot", n.c.path("old.gpkg"), "--as-of", "2020-01-01")
		n.c.exits(1, "2026-02-01 or 2026-01-02", "snapshot", n.c.path("old.gpkg"), "--as-of", "01/02/2026")
		n.c.exits(1, "exists", "snapshot", n.c.path("0.gpkg"))
		n.a.exits(1, "ask central", "snapshot", n.c.path("old.gpkg"), "--as-of", "1")
		equal(t, "whether a refusal left a file", n.c.has("old.gpkg"), false)
	})
}

func TestHistorySaysWhenAnEditWasMadeByWhomAndWhy(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		login, err := user.Current()
		must(t, err)
		n.a.exec("DELETE FROM t WHERE fid = 2")
		saved := time.Now()
		n.a.later(30)
		must(t, n.a.History().Note(t.Context(), "felled after the storm"))
		n.c.later(60)
		n.c.receive(n.a.send(), importer.Applied)
		r := n.c.log(node.LogFilter{Unit: "a"}, 1)[0]
		days := func(at time.Time) int { return int(at.Sub(saved).Round(24*time.Hour).Hours() / 24) }
		equal(t, "the days of the edit, its seal and its merge", fmt.Sprint(days(r.Made), days(r.Sealed), days(r.Merged)), "0 30 60")
		equal(t, "the login", r.Login, login.Username)
		if _, onPostgres := n.a.db.(pgDatabase); onPostgres {
			sameLines(t, "the roles", r.Roles, n.a.query("SELECT session_user::text"))
		}
		contains(t, n.c.satchel("log", "t", "2", "--since", "yesterday", "--until", "today"),
			r.Editor(), "felled after the storm", "name: two")
		lacks(t, n.c.satchel("log", "--since", saved.AddDate(0, 0, 2).Format(time.DateOnly)), "felled")

		n.b.exec("UPDATE t SET n = 5 WHERE fid = 1")
		n.b.satchel("sync", n.stick, "--note", "counted again")
		n.c.sync()
		equal(t, "the note", n.c.log(node.LogFilter{Unit: "b"}, 1)[0].Note, "counted again")
	})
}

func TestLongValuesAndShapesShowWhereTheyDiffer(t *testing.T) {
	n := geoPackages(t, roads())
	long := strings.Repeat("the same words ", 300)
	n.a.bend(1, 5, 6, 7)
	n.a.sendEach("UPDATE road SET name = '" + long + "then east' WHERE fid = 1")
	n.b.bend(1, 6)
	n.b.sendEach("UPDATE road SET name = '" + long + "then west' WHERE fid = 1")
	id := n.c.conflicts(1)[0].ID
	contains(t, n.c.satchel("conflicts", "show", id), "then east", "then west", "geom at central: 3 vertices moved, up to 111.2 km")
	b := browse(t, n.c.console())
	b.open("conflict?id=" + id)
	contains(t, b.shows(".by-unit", "then west"), "1 vertex moved")
	contains(t, b.shows(".by-central", "then east"), "3 vertices moved")
}

// BenchmarkHistory measures a snapshot, and the diffs of 100 edits, at two sizes of a table.
func BenchmarkHistory(b *testing.B) {
	for name, central := range map[string]engine{"gpkg": geoPackage, "postgis": postGIS} {
		for _, rows := range []int{10_000, 1_000_000} {
			b.Run(fmt.Sprint(name, "/", rows), func(b *testing.B) {
				for b.Loop() {
					measureHistory(b, central, rows)
				}
			})
		}
	}
}

func measureHistory(b *testing.B, central engine, rows int) {
	n := &network{t: b}
	n.c = n.newSite(central)
	must(b, n.c.db.Create(points().tables))
	n.c.exec("INSERT INTO t (name, n, geom) SELECT 'tree ' || i, i, ST_Point(i % 1000 / 100.0, i / 100000.0, 4326) FROM " + series(rows))
	n.c.adopt(node.Init(b.Context(), n.c.folder(), n.c.db.Address(), node.InitOptions{}))
	n.c.satchel("layer", "add", "t")
	n.a = n.join("a", central)
	before := fmt.Sprint(n.c.log(node.LogFilter{Limit: 1}, 1)[0].Number)
	timed := func(what string, s *site, args ...string) {
		start := time.Now()
		equal(b, "the changes", len(s.diff(args...)), 100)
		b.ReportMetric(time.Since(start).Seconds(), what+"-s")
	}
	n.a.exec(fmt.Sprint("UPDATE t SET name = 'edited' WHERE fid % ", rows/100, " = 0"))
	timed("waiting", n.a)
	timed("bundle", n.c, n.c.keep(n.a.send()))
	n.a.push()
	timed("from", n.c, "--from", before)
	start := time.Now()
	peak, _ := n.c.peakOf("snapshot", n.c.path("then.gpkg"), "--as-of", before)
	b.ReportMetric(time.Since(start).Seconds(), "snapshot-s")
	b.ReportMetric(peak, "snapshot-MB")
	sameLines(b, "its rows", mustQuery(b, gpkgFile(n.c.path("then.gpkg")), "SELECT count(*) FROM t WHERE name LIKE 'tree%'"),
		[]string{fmt.Sprint(rows)})
}

func TestASnapshotHasTheValuesThatANewTypeCutShort(t *testing.T) {
	n := postgresNetwork(t, madeBy(t, `CREATE TABLE t (fid serial PRIMARY KEY, seen timestamptz);
		INSERT INTO t (seen) VALUES ('2026-03-01 14:30Z')`))
	revision := func() string {
		log, err := n.c.Log(t.Context(), node.LogFilter{Limit: 1})
		must(t, err)
		return fmt.Sprint(log[0].Number)
	}
	before := revision()
	n.c.exec("ALTER TABLE t ALTER COLUMN seen TYPE date")
	n.c.setLayer(node.LayerSettings{}, "made seen date")
	after := revision()
	n.converge()
	n.a.sendEach("UPDATE t SET seen = '2026-04-02'")
	for asOf, want := range map[string]string{before: "2026-03-01T14:30:00.000Z", after: "2026-03-01", revision(): "2026-04-02"} {
		file := gpkgFile(n.c.path(asOf + ".gpkg"))
		n.c.satchel("snapshot", string(file), "--as-of", asOf)
		sameLines(t, "the value in revision "+asOf, mustQuery(t, file, "SELECT seen || '' FROM t"), []string{want})
	}
}

func TestADateOfEightDigitsTakesInUnsealedEdits(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	today := time.Now().UTC().Format("20060102")
	n.c.exec("UPDATE t SET name = 'uno' WHERE fid = 1")
	sameLines(t, "the changes", n.c.diff("--from", "1", "--to", today), []string{"t update one>uno"})
	file := gpkgFile(n.c.path("today.gpkg"))
	n.c.satchel("snapshot", string(file), "--as-of", today)
	sameLines(t, "the name", mustQuery(t, file, "SELECT name FROM t WHERE fid = 1"), []string{"uno"})
}

func TestARowThatComesBackIsNotRenumberedAgain(t *testing.T) {
	n := geoPackages(t, points().dense())
	n.a.exec("INSERT INTO t (name) VALUES ('a')")
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.converge()
	n.a.sendEach("DELETE FROM t WHERE fid = 5")
	n.a.sendEach("INSERT INTO t (fid, name) VALUES (5, 'b')")
	log, err := n.c.Log(t.Context(), node.LogFilter{Layer: "t", Key: "5"})
	must(t, err)
	var renumbered []int64
	for _, r := range log {
		renumbered = append(renumbered, r.Layers[0].Renumbered)
	}
	equal(t, "the renumberings, newest first", fmt.Sprint(renumbered), "[0 0 1]")
}

func TestDiffOfABundleLeavesOutAColumnThatWasDroppedHere(t *testing.T) {
	n := geoPackages(t, points())
	admin := n.newSite(geoPackage)
	admin.enter(n.inviteFor("admin", node.UnitOptions{Admin: true}), "")
	n.a.sendEach("UPDATE t SET n = 10 WHERE fid = 1; UPDATE t SET name = 'deux' WHERE fid = 2")
	answer := admin.answer()
	admin.exec("ALTER TABLE t DROP COLUMN n")
	admin.satchel("layer", "set", "t", "--drop", "n")
	sameLines(t, "the bundle's changes", admin.diff(admin.keep(answer)), []string{"t update two>deux"})
}
