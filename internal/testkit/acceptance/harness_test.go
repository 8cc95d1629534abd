// Package acceptance tests whole networks: real nodes, real databases and real
// bundles. It edits and reads the databases as another program would, and
// shares no code with satchel's stores.
package acceptance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

// database is a node's database as an editor sees it.
type database interface {
	// Address is what --db takes.
	Address() string
	// Create makes the database, with these tables.
	Create(tables []table) error
	Exec(sql string) error
	// Query returns each row as its values with "|" between them, and NULL as "∅".
	Query(sql string) ([]string, error)
	// Dump returns a table's rows exactly, in a fixed order, without the skipped columns.
	Dump(table string, skip []string) ([]string, error)
}

// engine gives a node its database. home is the folder that holds all else of that node.
type engine func(t testing.TB, home string) database

// table is a definition that every engine can make. In columns, {serial} stands
// for an auto-numbered primary key.
type table struct {
	name, columns string
	// geometry, if set, adds a column geom of that type, in EPSG:4326.
	geometry string
}

// setup describes a network.
type setup struct {
	tables []table
	// seed runs at central before the layers are added.
	seed string
	// layers adds every table unless it names some.
	layers     node.LayerOptions
	allowEdits bool
	// prepare makes central's database, in place of tables.
	prepare func(database)
}

// points is the network that most tests use.
func points() setup {
	return setup{
		tables: []table{{"t", "fid {serial}, name TEXT, n INTEGER", "POINT"}},
		seed: `INSERT INTO t (name, n, geom) VALUES
			('one', 1, ST_Point(1, 1, 4326)), ('two', 2, ST_Point(2, 2, 4326)), ('three', 3, ST_Point(3, 3, 4326))`,
	}
}

// dense returns s with no gaps in its numbers, so that two units' new rows meet on one.
func (s setup) dense() setup {
	s.layers.Numbers = "dense"
	return s
}

// network is a central, c, and two units that have had its layers.
type network struct {
	t       testing.TB
	c, a, b *site
	stick   string
	// local names the columns that may differ between nodes.
	local []string
	// env is added to the environment of every command.
	env []string
}

type site struct {
	*node.Node
	t    testing.TB
	net  *network
	home string
	db   database
	env  []string
	// binary, if set, is the satchel that its commands run, in place of this checkout's.
	binary string
}

// portable runs a test that needs no particular engine on each of them.
func portable(t *testing.T, s setup, test func(*testing.T, *network)) {
	t.Parallel()
	t.Run("gpkg", func(t *testing.T) { test(t, newNetwork(t, geoPackage, geoPackage, s)) })
	t.Run("postgis", func(t *testing.T) { test(t, newNetwork(t, postGIS, postGIS, s)) })
}

// geoPackages starts a test of something that only SQLite does.
func geoPackages(t *testing.T, s setup) *network {
	t.Parallel()
	return newNetwork(t, geoPackage, geoPackage, s)
}

func newNetwork(t testing.TB, central, units engine, s setup) *network {
	t.Helper()
	n := &network{t: t, stick: t.TempDir(), local: s.layers.Ignore}
	n.c = n.newSite(central)
	if s.prepare != nil {
		s.prepare(n.c.db)
	} else {
		must(t, n.c.db.Create(s.tables))
	}
	if s.seed != "" {
		n.c.exec(s.seed)
	}
	n.c.adopt(node.Init(t.Context(), n.c.folder(), n.c.db.Address(), node.InitOptions{AllowEdits: s.allowEdits}))
	s.layers.All = s.layers.Tables == nil
	_, err := n.c.AddLayers(t.Context(), s.layers)
	must(t, err)
	n.a, n.b = n.join("a", units), n.join("b", units)
	return n
}

func (n *network) newSite(e engine) *site {
	s := &site{t: n.t, net: n, home: n.t.TempDir()}
	s.db = e(n.t, s.home)
	n.t.Cleanup(func() {
		if s.Node != nil {
			must(n.t, s.Close())
		}
	})
	return s
}

func (n *network) join(name string, e engine) *site {
	n.t.Helper()
	invite := filepath.Join(n.t.TempDir(), name+".invite")
	must(n.t, n.c.AddUnit(n.t.Context(), name, node.UnitOptions{Invite: invite}))
	s := n.newSite(e)
	s.adopt(node.Join(n.t.Context(), s.folder(), invite, s.db.Address(), node.JoinOptions{}))
	s.pull()
	s.push()
	return s
}

func (n *network) sites() []*site { return []*site{n.c, n.a, n.b} }

func (s *site) folder() string { return filepath.Join(s.home, "node") }

func (s *site) adopt(opened *node.Node, err error) {
	s.t.Helper()
	s.Node = opened
	must(s.t, err)
}

func (s *site) exec(sql string) {
	s.t.Helper()
	if err := s.db.Exec(sql); err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
}

// refuses checks that the database turns an edit down, with these words.
func (s *site) refuses(sql, words string) {
	s.t.Helper()
	if err := s.db.Exec(sql); err == nil || !strings.Contains(err.Error(), words) {
		s.t.Fatalf("at %s, %s: got %v, want an error with %q", s.Name(), sql, err, words)
	}
}

func (s *site) query(sql string) []string {
	s.t.Helper()
	rows, err := s.db.Query(sql)
	if err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

func (s *site) expect(sql string, want ...string) {
	s.t.Helper()
	if got := s.query(sql); !slices.Equal(got, want) {
		s.t.Fatalf("at %s, %s:\n got %q\nwant %q", s.Name(), sql, got, want)
	}
}

// expect checks a query at every node.
func (n *network) expect(sql string, want ...string) {
	n.t.Helper()
	for _, s := range n.sites() {
		s.expect(sql, want...)
	}
}

// parcel is one bundle on its way.
type parcel struct {
	export.Result
	content []byte
}

func (s *site) export(opts export.Options) parcel {
	s.t.Helper()
	folder := s.t.TempDir()
	results, err := export.Run(s.t.Context(), s.Node, openBox(s.t, folder), opts)
	must(s.t, err)
	equal(s.t, "bundles written", len(results), 1)
	content, err := os.ReadFile(filepath.Join(folder, results[0].File))
	must(s.t, err)
	return parcel{results[0], content}
}

// send makes a unit's bundle, and answer, central's for that unit. Neither delivers it.
func (s *site) send() parcel   { s.t.Helper(); return s.export(export.Options{}) }
func (s *site) answer() parcel { s.t.Helper(); return s.net.c.export(export.Options{Unit: s.Name()}) }

func (p parcel) box(t testing.TB) transport.Box {
	t.Helper()
	folder := t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "parcel"+transport.Suffix), p.content, 0o600))
	return openBox(t, folder)
}

// receive imports a bundle, whose outcome must be one of those given.
func (s *site) receive(p parcel, want ...importer.Outcome) importer.Result {
	s.t.Helper()
	results, err := importer.Run(s.t.Context(), s.Node, p.box(s.t), importer.Options{})
	must(s.t, err)
	if len(results) != 1 || !slices.Contains(want, results[0].Outcome) {
		s.t.Fatalf("import at %s: got %+v, want one of %q", s.Name(), results, want)
	}
	return results[0]
}

func (s *site) push() importer.Result {
	s.t.Helper()
	return s.net.c.receive(s.send(), importer.Applied)
}

func (s *site) pull() importer.Result {
	s.t.Helper()
	return s.receive(s.answer(), importer.Applied)
}

func (s *site) exchange() {
	s.t.Helper()
	s.push()
	s.pull()
}

// sync visits the stick that all share, and reports whether a bundle came or went.
func (s *site) sync() (busy bool) {
	s.t.Helper()
	v, err := satchel.Sync(s.t.Context(), s.Node, openBox(s.t, s.net.stick), satchel.SyncOptions{})
	must(s.t, err)
	for _, r := range v.Imported {
		if r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
			s.t.Fatalf("sync at %s: %+v", s.Name(), r)
		}
	}
	return len(v.Imported) > 0 || slices.ContainsFunc(v.Exported, func(r export.Result) bool { return !r.Waiting })
}

// settle carries the stick round until no one has anything to say. Central hears a before b.
func (n *network) settle() {
	n.t.Helper()
	for range 8 {
		busy := false
		for _, s := range []*site{n.a, n.c, n.b, n.c} {
			busy = s.sync() || busy
		}
		if !busy {
			return
		}
	}
	n.t.Fatal("the nodes never go quiet")
}

// converge settles the network, and checks that all agree and have nothing left to send.
func (n *network) converge() {
	n.t.Helper()
	n.settle()
	n.agree()
	for _, u := range []*site{n.a, n.b} {
		up := u.send()
		n.c.receive(up, importer.Applied)
		down := u.answer()
		u.receive(down, importer.Applied)
		if up.Rows+down.Rows != 0 || up.Revisions != 0 {
			n.t.Fatalf("one more exchange with %s carried %+v and %+v", u.Name(), up.Result, down.Result)
		}
		if here, there := u.conflictIDs(u), n.c.conflictIDs(u); !slices.Equal(here, there) {
			n.t.Fatalf("%s has the conflicts %q, and central has %q for it", u.Name(), here, there)
		}
	}
	for _, s := range n.sites() {
		if st := s.status(); len(st.Problems) > 0 || st.LastError != "" || st.Unsent+st.Unacknowledged != 0 {
			n.t.Fatalf("%s is not at rest: %+v", s.Name(), st)
		}
	}
}

// recover is converge after a restore of central, which stays a problem until a person has seen to it.
func (n *network) recover() {
	n.t.Helper()
	n.settle()
	contains(n.t, n.c.exits(4, "", "status", "--check").stdout, "problem: central was restored")
	n.c.satchel("status", "--seen")
	n.converge()
}

func (n *network) agree() {
	n.t.Helper()
	for _, name := range n.c.layerNames() {
		want, err := n.c.db.Dump(name, n.local)
		must(n.t, err)
		for _, u := range []*site{n.a, n.b} {
			got, err := u.db.Dump(name, n.local)
			must(n.t, err)
			sameLines(n.t, "rows of "+name+" at "+u.Name(), got, want)
		}
	}
}

func (s *site) layerNames() (names []string) {
	s.t.Helper()
	layers, err := s.Layers(s.t.Context())
	must(s.t, err)
	for _, l := range layers {
		names = append(names, l.Name)
	}
	if names == nil {
		s.t.Fatalf("%s has no layers", s.Name())
	}
	return names
}

func (s *site) status() node.Status {
	s.t.Helper()
	st, err := s.Status(s.t.Context())
	must(s.t, err)
	return st
}

func (s *site) conflictIDs(of *site) (ids []string) {
	s.t.Helper()
	open, err := s.Conflicts(s.t.Context(), node.ConflictFilter{})
	must(s.t, err)
	for _, c := range open {
		if c.Unit == of.Name() {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// conflicts checks how many are open, and returns them with their rows.
func (s *site) conflicts(want int) []node.Conflict {
	s.t.Helper()
	open, err := s.Conflicts(s.t.Context(), node.ConflictFilter{})
	must(s.t, err)
	if len(open) != want {
		s.t.Fatalf("%s has %d open conflicts, want %d: %+v", s.Name(), len(open), want, open)
	}
	for i, c := range open {
		open[i], err = s.Conflict(s.t.Context(), c.ID)
		must(s.t, err)
	}
	return open
}

func (s *site) resolve(how node.Resolution, conflicts ...node.Conflict) {
	s.t.Helper()
	var ids []string
	for _, c := range conflicts {
		ids = append(ids, c.ID)
	}
	done, err := s.Resolve(s.t.Context(), ids, how)
	must(s.t, err)
	equal(s.t, "conflicts resolved", len(done.IDs), len(ids))
}

// cell returns one value of a conflict's row, or "-" if there is no such row.
func cell(row node.Row, column string) string {
	if i := slices.IndexFunc(row, func(c node.Cell) bool { return c.Column == column }); i >= 0 {
		return row[i].String()
	}
	return "-"
}

// sides returns a column as the base, the unit and central have it.
func sides(c node.Conflict, column string) string {
	return cell(c.Rows.Base, column) + "|" + cell(c.Rows.Unit, column) + "|" + cell(c.Rows.Central, column)
}

func openBox(t testing.TB, folder string) transport.Box {
	t.Helper()
	box, err := dir.Open(folder)
	must(t, err)
	return box
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// sameLines shows only the first difference, since a table can be long.
func sameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s, line %d:\n got %.600s\nwant %.600s", what, i+1, got[i], want[i])
		}
	}
	equal(t, "number of "+what, len(got), len(want))
}

var everyLayerDense = node.LayerOptions{All: true, Numbers: "dense"}
