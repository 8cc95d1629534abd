package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// firstRelease returns the binary of the release that wrote format 1.
func firstRelease(t *testing.T) string {
	path := os.Getenv("SATCHEL_TEST_FORMAT1")
	if path == "" {
		t.Skip("SATCHEL_TEST_FORMAT1 does not name a binary of the first release")
	}
	return path
}

// oldNetwork is run by the first release alone, and stops with edits at every stage.
func oldNetwork(t *testing.T, e engine) (n *network, invite string) {
	n = &network{t: t, stick: t.TempDir()}
	n.c, n.a, n.b = n.newSite(e), n.newSite(e), n.newSite(e)
	for _, s := range n.sites() {
		s.binary = firstRelease(t)
	}
	s := forest("ON DELETE CASCADE")
	must(t, n.c.db.Create(s.tables))
	n.c.exec(s.seed)
	n.c.satchel("init", "--db", n.c.db.Address())
	n.c.satchel("layer", "add", "--all")
	for name, s := range map[string]*site{"a": n.a, "b": n.b} {
		n.c.satchel("unit", "add", name, "--invite", name+".invite")
		s.satchel("join", filepath.Join(n.c.home, name+".invite"), "--db", s.db.Address())
	}
	n.goRound(2)
	n.a.exec("UPDATE tree SET name = 'by a'")
	n.b.exec("UPDATE tree SET name = 'by b'")
	n.a.sow("merged a")
	n.b.sow("merged b")
	n.goRound(2)

	n.a.sow("answered")
	n.a.satchel("sync", n.stick)
	n.c.satchel("sync", n.stick)
	n.b.sow("on the road")
	n.b.satchel("export", n.stick)
	n.a.sow("unsent a")
	n.b.sow("unsent b")
	n.c.satchel("unit", "add", "late", "--invite", "late.invite")
	return n, filepath.Join(n.c.home, "late.invite")
}

// sow adds a species and a tree of it, both with this name.
func (s *site) sow(name string) {
	s.exec(fmt.Sprintf("INSERT INTO species (name) VALUES ('%s'); "+
		"INSERT INTO tree (name, species_id) SELECT name, id FROM species WHERE name = '%[1]s'", name))
}

func (n *network) goRound(times int, others ...*site) {
	n.t.Helper()
	for range times {
		for _, s := range append([]*site{n.c, n.a, n.c, n.b, n.c}, others...) {
			s.satchel("sync", n.stick)
		}
	}
}

func TestANetworkOfTheFirstReleaseRunsToItsEnd(t *testing.T) {
	for name, upgraded := range map[string]func(*network) []*site{
		"all":          (*network).sites,
		"only central": func(n *network) []*site { return []*site{n.c} },
		"only a unit":  func(n *network) []*site { return []*site{n.b} },
	} {
		for kind, e := range map[string]engine{"gpkg": geoPackage, "postgis": postGIS} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				n, invite := oldNetwork(t, e)
				for _, s := range upgraded(n) {
					s.binary = ""
				}
				late := n.newSite(e)
				late.binary = n.a.binary
				late.satchel("join", invite, "--db", late.db.Address())
				n.goRound(2, late)
				contains(t, n.b.satchel("conflicts", "list"), "both sides changed name")
				n.b.satchel("conflicts", "resolve", "--all", "--keep", "unit")
				n.a.sow("later a")
				n.b.sow("later b")
				n.goRound(3, late)

				want := []string{"answered|answered", "by b|oak"}
				for _, name := range []string{"later a", "later b", "merged a", "merged b", "on the road", "unsent a", "unsent b"} {
					want = append(want, name+"|"+name)
				}
				for _, s := range append(n.sites(), late) {
					s.expect(everyTree, want...)
					s.expect("SELECT id, name FROM species ORDER BY 1", n.c.query("SELECT id, name FROM species ORDER BY 1")...)
					s.satchel("verify")
					s.satchel("status", "--check")
				}
				waits := strings.Contains(upgraded(n)[0].satchel("status"), "wait for an upgrade of satchel at")
				equal(t, "status says that something waits for an upgrade", waits, name != "all")
			})
		}
	}
}

func TestTheFirstReleaseRefusesWhatItCannotRead(t *testing.T) {
	n := geoPackages(t, points())
	n.a.binary = firstRelease(t)
	n.a.exits(1, "needs a newer satchel", "status")
	late := n.newSite(geoPackage)
	late.binary = n.a.binary
	late.exits(1, "needs a newer satchel", "join", n.inviteFor("late", node.UnitOptions{}), "--db", late.db.Address())
}

func TestATabletOfTheFirstReleaseDoublesNoRow(t *testing.T) {
	t.Parallel()
	n, _ := oldNetwork(t, geoPackage)
	n.goRound(2)
	n.a.sow("first")
	tablet := n.a.handOut()
	n.c.binary, n.a.binary = "", ""
	for _, day := range []string{"second", "third"} {
		(&site{t: t, db: tablet}).sow(day)
		content, err := os.ReadFile(tablet.Address())
		must(t, err)
		must(t, os.WriteFile(n.a.db.Address(), content, 0o600))
		n.goRound(2)
	}
	n.expect("SELECT t.name FROM tree t JOIN species s ON s.id = t.species_id AND s.name = t.name "+
		"AND s.name IN ('first', 'second', 'third') ORDER BY 1",
		"first", "second", "third")
	n.a.satchel("status", "--check")
}
