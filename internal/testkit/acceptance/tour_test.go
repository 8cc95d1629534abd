package acceptance

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/node"
)

var screenshots = flag.String("screenshots", "", "the folder in which TestEveryPageFits leaves its pictures")

// province is made up: a coast cut into districts, with parcels in a projected system.
const province = `SELECT setseed(0.31);
	CREATE TABLE land AS SELECT ST_MakePolygon(ST_AddPoint(l, ST_StartPoint(l))) AS g FROM (
		SELECT ST_MakeLine(ST_Point(500000 + r * 62000 * cos(a), 5500000 + r * 70000 * sin(a), 25832) ORDER BY a) AS l FROM (
		SELECT a, 1 + .16 * sin(3 * a + 1) + .09 * sin(5 * a) + .04 * sin(13 * a) + .02 * sin(31 * a) + .012 * random() AS r
		FROM (SELECT radians(i) AS a FROM generate_series(0, 359) i) i) p) l;
	CREATE TABLE cells AS SELECT ST_Intersection(g, (ST_Dump(ST_VoronoiPolygons(ST_GeneratePoints(g, 420, 4)))).geom) AS g FROM land;
	CREATE TABLE parishes (fid serial PRIMARY KEY, geom geometry(MULTIPOLYGON, 25832));
	INSERT INTO parishes (geom) SELECT ST_Multi(g) FROM cells;
	CREATE TABLE districts AS SELECT k, ST_Transform(ST_Union(g), 4326) AS g
		FROM (SELECT g, ST_ClusterKMeans(ST_Centroid(g), 12) OVER () AS k FROM cells) c GROUP BY k;
	CREATE TABLE parcels (fid serial PRIMARY KEY, reference text, land_use text, fenced boolean, area_ha numeric,
		surveyed date, remarks text, geom geometry(POLYGON, 25832));
	INSERT INTO parcels (reference, land_use, fenced, area_ha, surveyed, geom) SELECT 'P-' || 2040 + i, 'pasture', false, 2.1, '2024-05-14',
		ST_Translate('SRID=25832;POLYGON((0 0,150 -15,185 70,140 140,60 150,-10 95,0 0))'::geometry, 500000 + 300 * i, 5500000)
			FROM generate_series(1, 6) i`

func TestEveryPageFits(t *testing.T) {
	t.Parallel()
	n := &network{t: t, stick: t.TempDir()}
	folder := cmp.Or(*screenshots, t.TempDir())
	n.c = n.newSite(postGIS)
	n.c.exec(province)
	n.c.adopt(node.Init(t.Context(), n.c.folder(), n.c.db.Address(), node.InitOptions{}))
	b := browse(t, n.c.console())
	look := func(b *tab, page, name, words string) {
		t.Helper()
		b.open(page)
		b.shows("main", words)
		b.photograph(filepath.Join(folder, name))
	}
	look(b, "", "empty-network", "No units yet")
	look(b, "conflicts", "empty-conflicts", "No open conflicts")
	look(b, "history", "empty-history", "No changes on record")

	n.c.satchel("layer", "add", "parishes", "--mode", "publish")
	n.c.satchel("layer", "add", "parcels")
	names := []string{"bay", "coast", "delta", "forest", "harbour", "heath", "hills", "lakes", "marsh", "plains", "ridge", "valley"}
	names[7] = strings.Repeat("lakes_", 8)
	units := map[string]*site{}
	for k, name := range names {
		area := filepath.Join(n.c.home, "area.geojson")
		must(t, os.WriteFile(area, []byte(n.c.query(fmt.Sprint("SELECT ST_AsGeoJSON(g) FROM districts WHERE k = ", k))[0]), 0o600))
		if name == "marsh" {
			n.c.satchel("unit", "add", name, "--invite", "invite")
		} else {
			n.c.later(-map[string]int{"delta": 12, "ridge": 41, "heath": 15, "bay": 3, "plains": 5}[name])
			units[name] = n.join(name, geoPackage)
		}
		must(t, n.c.SetUnit(t.Context(), name, node.UnitSettings{Area: &area, Every: new(7 * 24 * time.Hour)}))
	}
	n.c.later(0)
	n.a, n.b = n.join("survey", postGIS), units["valley"]
	n.a.exec(`UPDATE parcels SET land_use = 'orchard', surveyed = '2026-11-03', area_ha = 2.4, geom = ST_SetSRID(ST_MakePolygon(
		ST_SetPoint(ST_ExteriorRing(geom), 2, ST_Translate(ST_PointN(ST_ExteriorRing(geom), 3), 40, 15))), 25832) WHERE fid < 4;
		DELETE FROM parcels WHERE fid = 5`)
	n.a.exchange()
	n.b = n.join("office", postGIS)
	n.a.exec(`UPDATE parcels SET land_use = 'vineyard', area_ha = 2.6, geom = ST_MakePolygon(
		ST_SetPoint(ST_ExteriorRing(geom), 1, ST_Translate(ST_PointN(ST_ExteriorRing(geom), 2), 35, -25))) WHERE fid < 4;
		DELETE FROM parcels WHERE fid = 4`)
	n.b.exec(`UPDATE parcels SET land_use = 'meadow', fenced = true, remarks = 'Takes in the strip along the stream.',
		geom = ST_MakePolygon(
		ST_SetPoint(ST_ExteriorRing(geom), 4, ST_Translate(ST_PointN(ST_ExteriorRing(geom), 5), -45, 35))) WHERE fid < 5`)
	n.a.exchange()
	n.b.exchange()
	n.b.exchange()
	must(t, os.WriteFile(filepath.Join(n.stick, "answer.satchel"), nil, 0o600))
	units["forest"].exits(3, "refused", "import", n.stick)
	units["forest"].push()

	conflict := "conflict?id=" + n.c.conflicts(4)[0].ID
	look(b, "", "network", "valley")
	look(b, "conflicts", "conflicts", "parcels 4")
	look(b, conflict, "conflict", "both changed")
	look(b, "history", "history", "survey")
	look(b, "history?layer=parcels&key=1", "feature", "vineyard")
	look(b, "nowhere", "failure", "no such page")
	n.b.satchel("remote", "add", "stick", n.stick)
	n.b.satchel("remote", "add", "headquarters", "https://127.0.0.1:8443")
	n.b.exec("UPDATE parcels SET fenced = true WHERE fid = 6")
	link := n.b.console()
	unit := browse(t, link)
	look(unit, "", "home", "did not go in")
	n.b.exec(`UPDATE parcels SET land_use = 'Streuobstwiese', geom = ST_MakePolygon(
		ST_SetPoint(ST_ExteriorRing(geom), 3, ST_Translate(ST_PointN(ST_ExteriorRing(geom), 4), 20, 45))) WHERE fid = 6;
		INSERT INTO parcels (reference, geom) SELECT 'P-2051', ST_Translate(geom, 0, 260) FROM parcels WHERE fid = 6`)
	look(unit, "changes", "waiting", "1 vertex moved")
	look(unit, "changes?arrival=2", "arrival", "vineyard")
	look(b, fmt.Sprint("changes?revision=", n.c.log(node.LogFilter{Unit: "survey", Limit: 1}, 1)[0].Number), "revision", "vineyard")
	look(unit, "history?layer=parcels&key=1", "rejected", "did not go in")
	n.b.hide("parcels", "remarks")
	n.b.exits(3, "refused", "import", n.stick)
	must(t, os.RemoveAll(n.stick))
	n.b.exits(1, "does not exist", "sync", "stick")
	look(unit, "", "trouble", "held back")
	bare, _, _ := strings.Cut(link, "?")
	look(browse(t, bare), "", "token", "token")
}

// BenchmarkConsole times each page until its map is drawn, with 500 units and 10,000 conflicts.
func BenchmarkConsole(b *testing.B) {
	s := points()
	s.seed = "INSERT INTO t (name, geom) SELECT 'tree', ST_Point(25 * random(), 20 * random(), 4326) FROM generate_series(1, 10000)"
	n := newNetwork(b, postGIS, geoPackage, s)
	n.clash()
	for i := range 498 {
		area := fmt.Sprintf("%d,%d,%d,%d", i%25, i/25, i%25+1, i/25+1)
		must(b, n.c.AddUnit(b.Context(), fmt.Sprint("u", i), node.UnitOptions{
			Invite: filepath.Join(b.TempDir(), "invite"), UnitSettings: node.UnitSettings{Area: &area},
		}))
	}
	central, unit := browse(b, n.c.console()), browse(b, n.b.console())
	for _, c := range []struct {
		name       string
		tab        *tab
		page, last string
	}{
		{"map", central, "network", "path.area.never"},
		{"list", central, "conflicts?unit=b", ".list"},
		{"conflict", central, "conflict?id=" + n.c.conflictIDs(n.b)[5000], "path.version"},
		{"history", central, "history?layer=t&key=5000", ".log"},
		{"front page", unit, "", "#waiting"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.tab.open(c.page)
				c.tab.wait(c.last, "1", "1")
			}
		})
	}
}
