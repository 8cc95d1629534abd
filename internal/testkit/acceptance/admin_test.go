package acceptance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

func (n *network) appoint(name string) *site {
	n.t.Helper()
	s := n.enrol(func(invite string) error {
		return n.c.AddUnit(n.t.Context(), name, node.UnitOptions{Invite: invite, Admin: true})
	})
	s.pull()
	s.push()
	return s
}

func (s *site) unitCalled(name string) node.Unit {
	s.t.Helper()
	units, err := s.Units(s.t.Context())
	must(s.t, err)
	i := slices.IndexFunc(units, func(u node.Unit) bool { return u.Name == name })
	if i < 0 {
		s.t.Fatalf("%s knows no unit %s: %+v", s.Name(), name, units)
	}
	return units[i]
}

func (s *site) changeUnit(name string, settings node.UnitSettings) {
	s.t.Helper()
	must(s.t, s.SetUnit(s.t.Context(), name, settings))
}

func TestAdminUnitDrivesCentral(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		ctx, hq := t.Context(), n.appoint("hq")
		tables := "CREATE TABLE species (id {serial}, name TEXT); " +
			"CREATE TABLE tree (id {serial}, name TEXT, species_id INTEGER REFERENCES species (id));"
		serial := "serial PRIMARY KEY"
		if _, ok := hq.db.(gpkgFile); ok {
			serial = "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"
			tables += "INSERT INTO gpkg_contents (table_name, data_type) VALUES ('species', 'attributes'), ('tree', 'attributes');"
		}
		hq.exec(strings.ReplaceAll(tables, "{serial}", serial) +
			"INSERT INTO species VALUES (4, 'oak'), (7, 'elm'); INSERT INTO tree (name, species_id) VALUES ('old', 7)")
		_, err := hq.AddLayers(ctx, node.LayerOptions{Tables: []string{"tree", "species"}, Mode: "publish"})
		must(t, err)
		hq.changeLayer("t", node.LayerSettings{ByArea: new(true)})
		hq.changeUnit("a", node.UnitSettings{Area: new("0,0,1.5,1.5"), Every: new(48 * time.Hour), Window: new("22:00 - 4:00")})
		east := n.enrol(func(invite string) error {
			return hq.AddUnit(ctx, "east", node.UnitOptions{Invite: invite, UnitSettings: node.UnitSettings{Layers: &[]string{"tree"}}})
		})
		early := east.send()
		n.c.receive(early, importer.Refused, importer.Postponed)

		equal(t, "declined orders", len(hq.push().Declined), 0)
		hq.pull()
		n.c.receive(early, importer.Applied)
		east.pull()
		n.a.exchange()
		for _, s := range []*site{n.c, n.a, hq, east} {
			s.expect("SELECT t.name, s.id, s.name FROM tree t JOIN species s ON s.id = t.species_id", "old|7|elm")
		}
		equal(t, "east's layers", fmt.Sprint(east.layerNames()), "[species tree]")
		n.a.expect("SELECT name FROM t", "one")
		for _, s := range []*site{n.c, hq} {
			u := s.unitCalled("a")
			equal(t, "a's set-up at "+s.Name(), u.Area+" "+u.Every+" "+u.Window, "0,0,1.5,1.5 2d 22:00-04:00")
		}
		east.refuses("DELETE FROM tree", "publish")
		hq.exec("INSERT INTO species (name) VALUES ('ash'); UPDATE tree SET name = 'older'")
		hq.exchange()
		east.exchange()
		east.expect("SELECT name, (SELECT count(*) FROM species) FROM tree", "older|3")
		hq.calm()

		invite := filepath.Join(t.TempDir(), "invite")
		mentions(t, hq.AddUnit(ctx, "boss", node.UnitOptions{Invite: invite, Admin: true}), "only central")
		mentions(t, hq.ReinviteUnit(ctx, "hq", node.UnitOptions{Invite: invite}), "only central")
		mentions(t, hq.RevokeUnit(ctx, "hq"), "only central")
		mentions(t, hq.AddUnit(ctx, "East", node.UnitOptions{Invite: invite}), "taken")
		mentions(t, hq.SetUnit(ctx, "eats", node.UnitSettings{}), "eats", "east")
		mentions(t, hq.SetUnit(ctx, "a", node.UnitSettings{Layers: &[]string{"tre"}}), "tree")
		mentions(t, hq.RemoveLayers(ctx, []string{"species"}), "tree refers to species")
		_, addErr := n.a.AddLayers(ctx, node.LayerOptions{All: true})
		_, setErr := n.a.SetLayer(ctx, "tree", node.LayerSettings{Mode: "sync"})
		for _, err := range []error{
			addErr, setErr, n.a.AddUnit(ctx, "x", node.UnitOptions{Invite: invite}), n.a.RevokeUnit(ctx, "b"),
			n.a.SetUnit(ctx, "a", node.UnitSettings{Area: new("")}), n.a.RemoveLayers(ctx, []string{"t"}),
		} {
			mentions(t, err, "ordinary unit")
		}
		if _, err := os.Stat(invite); !errors.Is(err, os.ErrNotExist) {
			t.Fatalf("a refused order left an invite: %v", err)
		}

		// Both give out one name before they hear of each other.
		must(t, hq.AddUnit(ctx, "west", node.UnitOptions{Invite: invite}))
		must(t, n.c.AddUnit(ctx, "west", node.UnitOptions{Invite: invite + "2"}))
		must(t, hq.RevokeUnit(ctx, "east"))
		before := east.send()
		equal(t, "declined orders", len(hq.push().Declined), 1)
		hq.pull()
		if p := hq.status().Problems; len(p) != 1 || p[0].Kind != "declined" || !strings.Contains(p[0].Text, "west is taken") {
			t.Fatalf("problems at hq: %+v", p)
		}
		if r := n.c.receive(before, importer.Refused); !strings.Contains(r.Reason, "revoked") {
			t.Fatalf("a revoked unit's bundle: %+v", r)
		}

		// A revoked admin's orders count for nothing, even those given before.
		must(t, hq.RevokeUnit(ctx, "a"))
		must(t, n.c.RevokeUnit(ctx, "hq"))
		n.c.receive(hq.send(), importer.Refused)
		equal(t, "a is revoked", n.c.unitCalled("a").Revoked, false)
	})
}

func TestLayersLeaveAndComeBack(t *testing.T) {
	s := points()
	s.tables = append(s.tables, table{"u", "fid {serial}, name TEXT", ""})
	s.seed += "; INSERT INTO u (name) VALUES ('first'), ('second')"
	portable(t, s.dense(), func(t *testing.T, n *network) {
		const rows = "SELECT name FROM u ORDER BY fid"
		n.a.exec("UPDATE u SET name = 'unsent' WHERE fid = 1")
		n.c.changeUnit("a", node.UnitSettings{Layers: &[]string{"t"}})
		n.a.pull()
		n.a.exchange()
		n.a.exchange()
		equal(t, "a's layers", fmt.Sprint(n.a.layerNames()), "[t]")
		n.c.expect(rows, "unsent", "second")

		n.b.exec("DELETE FROM u WHERE fid = 2; INSERT INTO u (name) VALUES ('third')")
		n.b.exchange()
		equal(t, "rows sent of a layer that a lacks", n.a.answer().Rows, 0)
		n.c.changeUnit("a", node.UnitSettings{Layers: &[]string{}})
		n.converge()
		n.expect(rows, "unsent", "third")

		n.a.exec("UPDATE u SET name = 'in flight' WHERE fid = 1")
		n.b.exec("UPDATE u SET name = 'unsealed' WHERE fid = 3")
		late := n.a.send()
		must(t, n.c.RemoveLayers(t.Context(), []string{"u"}))
		n.c.receive(late, importer.Applied)
		n.b.pull()
		n.converge()
		var kept []string
		for _, c := range n.c.conflicts(2) {
			kept = append(kept, cell(c.Rows.Unit, "name"))
		}
		equal(t, "edits kept as conflicts", fmt.Sprint(slices.Sorted(slices.Values(kept))), "[in flight unsealed]")
		n.c.expect(rows, "unsent", "third")
		for _, s := range n.sites() {
			equal(t, "layers at "+s.Name(), fmt.Sprint(s.layerNames()), "[t]")
			s.exec("UPDATE u SET name = 'free'")
			s.expect(rows, "free", "free")
			s.calm()
		}
	})
}

func TestAColumnThatCentralRenamesBeforeItsAdminUnitHears(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		admin := n.appoint("admin")
		admin.exec("ALTER TABLE t ADD COLUMN colour TEXT")
		admin.exec("UPDATE t SET colour = 'red' WHERE fid = 1")
		admin.push()
		n.c.exec("ALTER TABLE t RENAME COLUMN colour TO hue")
		n.c.satchel("layer", "set", "t", "--rename", "colour=hue")
		admin.pull()
		admin.exchange()
		n.c.expect("SELECT hue FROM t WHERE fid = 1", "red")
		n.c.exec("ALTER TABLE t RENAME COLUMN hue TO colour")
		n.c.satchel("layer", "set", "t", "--rename", "hue=colour")
		admin.pull()
		equal(t, "problems", len(admin.status().Problems), 0)
		admin.expect("SELECT colour FROM t WHERE fid = 1", "red")
	})
}
