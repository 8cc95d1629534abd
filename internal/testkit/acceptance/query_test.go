package acceptance

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// asked is what `satchel query --json` prints.
type asked struct {
	node.Query
	Rows [][]any `json:"rows"`
}

func (q asked) lines() (lines []string) {
	for _, row := range q.Rows {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(row...)))
	}
	return lines
}

func (s *site) queryCommand(args ...string) (q asked) {
	s.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(s.satchel(append([]string{"query", "--json"}, args...)...)))
	decoder.UseNumber()
	must(s.t, decoder.Decode(&q))
	return q
}

// askCentral asks a query that has to travel, and returns its outcome with the size of the answer that brought that.
func (s *site) askCentral(sql string, more ...string) (q asked, bytes int) {
	s.t.Helper()
	q = s.queryCommand(append(more, sql)...)
	equal(s.t, "the state at first", q.State, node.QueryWaiting)
	s.push()
	answer := s.answer()
	s.receive(answer, importer.Applied)
	return s.queryCommand("show", q.ID), len(answer.content)
}

const wells = `CREATE TABLE well (id serial PRIMARY KEY, name text, drilled date, geom geometry(Point, 4326));
	CREATE TABLE kind (id serial PRIMARY KEY, name text);
	CREATE TABLE owner (id serial PRIMARY KEY, name text);
	CREATE TABLE diary (id serial PRIMARY KEY, name text, unit text);
	INSERT INTO well (name, drilled, geom) VALUES ('west', '2020-02-02', 'SRID=4326;POINT(1 1)'), ('east', NULL, 'SRID=4326;POINT(9 1)');
	INSERT INTO kind (name) VALUES ('dug'); INSERT INTO owner (name) VALUES ('the town');
	INSERT INTO diary (name, unit) VALUES ('of a', 'a'), ('of b', 'b')`

func withWells(t *testing.T, test func(*testing.T, *network)) {
	withEachUnit(t, wells, func(t *testing.T, n *network) {
		n.c.satchel("unit", "set", n.a.Name(), "--area", "0,0,2,2")
		n.c.satchel("layer", "add", "owner", "--mode", "publish")
		n.c.satchel("unit", "set", n.a.Name(), "--layers", "well,kind,diary")
		n.rest(0)
		test(t, n)
	}, node.LayerOptions{Tables: []string{"well", "kind"}, ByArea: true},
		node.LayerOptions{Tables: []string{"diary"}, Mode: "backup", OwnerColumn: "unit"})
}

func TestAUnitMayAskOnlyAboutItsPartUnlessMoreIsOpened(t *testing.T) {
	withWells(t, func(t *testing.T, n *network) {
		a := n.a
		a.exec("UPDATE kind SET name = 'bored'")
		whole := a.queryCommand("SELECT name FROM Kind")
		equal(t, "an answer at once", fmt.Sprint(whole.lines(), whole.RanAt, whole.Partial, whole.OwnEdits), "[bored]unit[] true")
		contains(t, a.satchel("query", "SELECT name, drilled FROM well"), "west  2020-02-02", "only the unit's own part of well")
		a.exits(1, "closed to this node", "query", "SELECT * FROM owner")
		a.exits(1, "can only read", "query", "DELETE FROM well")
		contains(t, a.exits(1, "", "query", "--json", "ATTACH 'x' AS x").stdout, `"state": "refused"`, "attach")

		n.c.exits(1, "backup layer", "unit", "set", a.Name(), "--may-ask", "well,diary")
		n.c.satchel("unit", "set", a.Name(), "--may-ask", "all")
		n.settle()
		const everything = "SELECT name FROM well UNION SELECT name FROM owner UNION SELECT name FROM diary ORDER BY 1"
		open, _ := a.askCentral(everything)
		equal(t, "the answer", fmt.Sprint(open.lines(), open.Partial), "[east of "+a.Name()+" the town west] [diary]")

		// What counts is what the unit may see when the answer leaves, even if the query has run.
		late := a.queryCommand(everything)
		a.push()
		a.answer()
		n.c.satchel("unit", "set", a.Name(), "--may-ask", "none")
		a.pull()
		contains(t, a.queryCommand("show", late.ID).Reason, "no layer owner, or it is closed")
		n.rest(0)
	})
}

func TestAQuerySurvivesLossAndRepeats(t *testing.T) {
	withWells(t, func(t *testing.T, n *network) {
		a := n.a
		n.c.satchel("unit", "set", a.Name(), "--may-ask", "well")
		n.settle()
		a.exec("CREATE TABLE wanted (id integer PRIMARY KEY, name text); INSERT INTO wanted VALUES (1, 'east'), (2, 'renamed')")
		a.exec("UPDATE well SET name = 'renamed'")
		q := a.queryCommand("SELECT w.id FROM well w JOIN wanted USING (name) ORDER BY 1")
		a.send()
		up := a.send()
		n.c.receive(up, importer.Applied)
		lost := a.answer()
		n.c.receive(up, importer.Repeat)
		a.pull()
		sameLines(t, "the result", a.queryCommand("show", q.ID[:4]).lines(), []string{"1", "2"})
		a.receive(lost, importer.Outdated)
		n.settle()
		equal(t, "queries in central's log", len(n.c.queries()), 1)
		equal(t, "the network is silent", a.sync() || n.c.sync(), false)

		removed := a.queryCommand("SELECT count(*) FROM well")
		a.satchel("query", "remove", removed.ID)
		n.settle()
		equal(t, "queries in central's log", len(n.c.queries()), 1)
	})
}

func (s *site) queries() []node.Query {
	all, err := s.Queries(s.t.Context())
	must(s.t, err)
	return all
}

// endlessAtCentral never ends if it has the eastern well.
const endlessAtCentral = "WITH RECURSIVE n(i) AS (SELECT id FROM well WHERE name = 'east' UNION ALL SELECT i FROM n) "

func TestAQueryPastALimitHoldsUpNoEdit(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, wells, node.LayerOptions{ByArea: true})
	n.c.satchel("unit", "set", "a", "--area", "0,0,2,2", "--may-ask", "well")
	n.rest(0)
	q := n.a.queryCommand(endlessAtCentral + "SELECT zeroblob(1e5) FROM n")
	n.a.exec("UPDATE kind SET name = 'bored'")
	n.settle()
	n.expect("SELECT name FROM kind", "bored")
	contains(t, n.a.satchel("query", "show", q.ID), "was refused", "over the limit of 64 MiB")
}

func TestAResultOfAPartialResultIsPartial(t *testing.T) {
	withWells(t, func(t *testing.T, n *network) {
		first := n.a.queryCommand("SELECT name FROM well")
		sameLines(t, "partial", n.a.queryCommand("SELECT count(*) FROM "+first.Table()).Partial, []string{"well"})
	})
}

func TestAnotherUnitsBackupRowStaysOutOfAQuery(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, postGIS, wells+"; ALTER TABLE kind ADD entry int REFERENCES diary; UPDATE kind SET entry = 2",
		node.LayerOptions{Tables: []string{"diary"}, Mode: "backup", OwnerColumn: "unit"}, node.LayerOptions{ByArea: true})
	n.c.satchel("unit", "set", "a", "--area", "0,0,2,2", "--may-ask", "all")
	n.rest(0)
	sameLines(t, "at the unit", n.a.queryCommand("SELECT name FROM diary").lines(), []string{"of a"})
	q, _ := n.a.askCentral("SELECT DISTINCT d.name FROM diary d, well")
	sameLines(t, "at central", q.lines(), []string{"of a"})
}

func TestOtherUnitsAreServedWhileAQueryRuns(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, wells, node.LayerOptions{ByArea: true})
	n.c.satchel("unit", "set", "a", "--area", "0,0,2,2", "--may-ask", "well")
	n.rest(0)
	q := n.a.queryCommand(endlessAtCentral + "SELECT count(*) FROM n")
	n.a.push()
	// Central is killed in the middle of it, twice, and does not try a third time.
	for _, name := range []string{"bored", "driven"} {
		busy := n.startOnQuery()
		n.b.exec("UPDATE kind SET name = '" + name + "'")
		n.b.exchange()
		n.c.expect("SELECT name FROM kind", name)
		equal(t, "the query has ended", busy.over(), false)
		busy.kill()
	}
	n.a.pull()
	contains(t, n.a.queryCommand("show", q.ID).Reason, "stopped twice")
}

// startOnQuery starts an export at central, and returns once that runs a query.
func (n *network) startOnQuery() *process {
	copies := func() int {
		found, _ := filepath.Glob(filepath.Join(n.c.folder(), "spool", "query-*"))
		return len(found)
	}
	earlier := copies()
	busy := n.c.start("export", n.stick)
	eventually(n.t, "the query runs", func() bool { return copies() > earlier })
	return busy
}

func TestAQueryOutlivesInterruptsAndNotItsUnitsRevocation(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, postGIS, geoPackage, wells, node.LayerOptions{ByArea: true})
	n.c.satchel("unit", "set", "a", "--area", "0,0,2,2", "--may-ask", "well")
	n.rest(0)
	q := n.a.queryCommand(endlessAtCentral + "SELECT count(*) FROM n")
	n.a.push()
	for range 2 {
		busy := n.startOnQuery()
		n.c.satchel("export", n.stick)
		must(t, busy.Process.Signal(os.Interrupt))
		<-busy.ended
	}
	n.a.sync()
	equal(t, "the state", n.a.queryCommand("show", q.ID).State, node.QueryWaiting)

	busy := n.startOnQuery()
	n.c.satchel("unit", "revoke", "a")
	n.c.satchel("export", n.stick)
	list := func() (names []string) {
		must(t, filepath.WalkDir(n.stick, func(path string, _ fs.DirEntry, err error) error {
			names = append(names, path)
			return err
		}))
		return names
	}
	before := list()
	<-busy.ended
	sameLines(t, "the stick", list(), before)
}

func TestAQueryIsAnsweredThoughCentralWasRestored(t *testing.T) {
	t.Parallel()
	n := bothEngines(t, geoPackage, geoPackage, `CREATE TABLE t (fid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
		CREATE TABLE far (fid INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50) INSERT INTO far (name) SELECT 'n' || i FROM n`)
	n.c.satchel("unit", "set", "a", "--layers", "t", "--may-ask", "far")
	n.rest(0)
	saved := n.c.backup()
	const pairs = "SELECT x.fid * 1.1 / y.fid FROM far x, far y"
	first, _ := n.a.askCentral(pairs)
	equal(t, "the first ran on features", first.Fetched, true)
	second := n.a.queryCommand(pairs)
	n.a.push()
	n.a.answer()
	n.c.restore(saved)
	n.settle()
	sameLines(t, "the second result", n.a.queryCommand("show", second.ID).lines(), first.lines())
}
