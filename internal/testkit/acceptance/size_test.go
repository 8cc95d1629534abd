package acceptance

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// road returns SQL for a line of 2,000 vertices, of which those listed are moved.
func road(moved ...int) string {
	r := rand.New(rand.NewPCG(1, 0))
	wkb := binary.LittleEndian.AppendUint32([]byte{1, 2, 0, 0, 0}, 2000)
	for i := range 2000 {
		x, y := float64(i)/1e3+r.Float64()/1e4, 50+r.Float64()
		if slices.Contains(moved, i) {
			y--
		}
		wkb = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(wkb, math.Float64bits(x)), math.Float64bits(y))
	}
	return fmt.Sprintf("ST_GeomFromWKB(decode('%x', 'hex'), 4326)", wkb)
}

func roads() setup {
	return setup{
		tables: []table{{"road", "fid {serial}, name TEXT", "LINESTRING"}},
		seed:   fmt.Sprintf("INSERT INTO road (name, geom) VALUES ('one', %s), ('two', %[1]s)", road()),
	}
}

func (s *site) bend(fid int, moved ...int) {
	s.t.Helper()
	s.exec(fmt.Sprintf("UPDATE road SET geom = %s WHERE fid = %d", road(moved...), fid))
}

func (n *network) expectBent(fid int, moved ...int) {
	n.t.Helper()
	n.expect(fmt.Sprintf("SELECT fid FROM road WHERE fid = %d AND ST_AsBinary(geom) = ST_AsBinary(%s)", fid, road(moved...)),
		fmt.Sprint(fid))
}

func atMost(t *testing.T, what string, p parcel, bytes int) parcel {
	t.Helper()
	if len(p.content) > bytes {
		t.Errorf("%s takes %d bytes, and should take at most %d", what, len(p.content), bytes)
	}
	return p
}

func TestOneCellIsASmallBundle(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		for i := range 3 {
			n.a.exec(fmt.Sprintf("UPDATE t SET n = %d WHERE fid = 1", 10+i))
			n.c.receive(atMost(t, "the edit", n.a.send(), 1200), importer.Applied)
			n.b.receive(atMost(t, "its news", n.b.answer(), 1200), importer.Applied)
			n.converge()
		}
	})
}

// The figures are a changeset of geodiff 2.3.0 for the same file, after zstd -3.
func TestSnapshotsOfRealLayersAreSmall(t *testing.T) {
	t.Parallel()
	for name, peer := range map[string]int{"osm_portoalegre_lines.gpkg": 1_073_409, "osm_bayreuth_polygons.gpkg": 634_550} {
		content, err := os.ReadFile(filepath.Join(testData(t), "bench", name))
		must(t, err)
		n := newNetwork(t, geoPackage, geoPackage, setup{prepare: func(db database) {
			must(t, os.WriteFile(db.Address(), content, 0o600))
		}})
		n.agree()
		must(t, n.c.AddUnit(t.Context(), "new", node.UnitOptions{Invite: filepath.Join(t.TempDir(), "invite")}))
		atMost(t, name, n.c.export(export.Options{Unit: "new"}), peer*2/7)
	}
}

func TestAMovedVertexTravelsAlone(t *testing.T) {
	portable(t, roads(), func(t *testing.T, n *network) {
		n.a.bend(1, 700)
		n.c.receive(atMost(t, "the edit", n.a.send(), 1200), importer.Applied)
		n.b.receive(atMost(t, "its news", n.b.answer(), 1200), importer.Applied)
		// Central has not heard that b is this far, so it sends the change again.
		n.b.receive(n.b.answer(), importer.Applied)
		// Now b has neither end of the range.
		n.a.bend(1, 700, 900)
		n.a.push()
		n.b.receive(n.b.answer(), importer.Applied)
		n.converge()
		n.expectBent(1, 700, 900)
	})
}

func TestARejectedVertexIsKeptWithItsWholeLine(t *testing.T) {
	portable(t, roads(), func(t *testing.T, n *network) {
		n.b.bend(1, 5)
		n.b.exec("DELETE FROM road WHERE fid = 2")
		n.b.push()
		n.a.bend(1, 6)
		n.a.bend(2, 7)
		n.c.receive(atMost(t, "the edits", n.a.send(), 1300), importer.Applied)
		n.c.resolve(node.KeepUnit(), n.c.conflicts(2)...)
		n.converge()
		n.expectBent(1, 6)
		n.expectBent(2, 7)
	})
}

// forgetRoad has a's next edit made on a line that central has lost.
func forgetRoad(t *testing.T) *network {
	n := geoPackages(t, roads())
	saved := n.c.backup()
	n.b.bend(1, 5)
	n.converge()
	n.c.restore(saved)
	return n
}

func TestAVertexWaitsIfCentralHasLostItsLine(t *testing.T) {
	n := forgetRoad(t)
	n.a.bend(1, 5, 6)
	equal(t, "revisions judged", n.a.push().Revisions, 0)
	n.b.exchange()
	n.b.exchange()
	n.recover()
	n.expectBent(1, 5, 6)
	n.c.conflicts(0)
}

func TestAnEditIsKeptIfBothEndsHaveLostItsLine(t *testing.T) {
	n := forgetRoad(t)
	saved := n.a.backup()
	n.a.bend(1, 5, 6)
	n.a.exec("UPDATE road SET name = 'renamed'")
	only := n.a.send()
	n.a.restore(saved)
	n.c.receive(only, importer.Applied)
	for range 3 {
		n.a.exchange()
	}
	n.c.receive(only, importer.Applied)
	n.c.expect("SELECT name FROM road ORDER BY fid", "one", "renamed")
	// The other is the unit's offer of the line that central lost.
	open := n.c.conflicts(2)
	c := open[slices.IndexFunc(open, func(c node.Conflict) bool { return c.Code != "lost" })]
	contains(t, c.Reason, "neither central nor the unit")
	equal(t, "the unit's name", cell(c.Rows.Unit, "name"), "renamed")
}
