package acceptance

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel"
)

func layerOf(name, provider, source string) string {
	return fmt.Sprintf("<maplayer><id>%s_id</id><layername>%[1]s</layername><provider>%s</provider><datasource>%s</datasource></maplayer>",
		name, provider, html.EscapeString(source))
}

func projectOf(title string, layers ...string) string {
	return "<qgis><title>" + title + "</title><projectlayers>" + strings.Join(layers, "") + "</projectlayers></qgis>"
}

var ownLayer = layerOf("t", "ogr", "./map.gpkg|layername=t")

// fileBytes adds up the bundles of files that a visit has written.
func fileBytes(v satchel.Visit) (bytes int64) {
	for _, r := range v.Exported {
		if !r.Waiting && r.Files > 0 {
			bytes += r.Bytes
		}
	}
	return bytes
}

// retouch changes about 1% of a text, in many places.
func retouch(text string) string {
	const spot = 2000
	content := []byte(text)
	for at := 50 * spot; at+spot < len(content); at += 100 * spot {
		copy(content[at:], noise(spot))
	}
	return "shifted" + string(content)
}

func TestAChangedBaseMapSendsOnlyTheChange(t *testing.T) {
	n := geoPackages(t, points())
	first := noise(6e6)
	n.c.put("maps/base.tif", first)
	n.c.satchel("file", "add", "maps/base.tif", "--units", "a")
	equal(t, "files on a link for rows", fileBytes(n.c.visit(n.stick, "--rows-only")), 0)
	for visits := 0; !n.a.has("maps/base.tif"); visits++ {
		if sent := fileBytes(n.c.visit(n.stick, "--file-budget", "2MB")); sent > 2e6 || visits > 3 {
			t.Fatalf("visit %d has sent %d bytes", visits, sent)
		}
		n.a.visit(n.stick)
	}
	equal(t, "the base map", contentOf(t, n.a.path("maps/base.tif")) == first, true)
	equal(t, "bytes once it has arrived", fileBytes(n.c.visit(n.stick)), 0)

	// Central hears nothing between these two, so both build on the first.
	content := first
	for range 2 {
		content = retouch(first)
		n.c.put("maps/base.tif", content)
		stick := t.TempDir()
		if sent := fileBytes(n.c.visit(stick)); sent > 6e6*3/100 {
			t.Fatalf("a change of 1%% has cost %d bytes", sent)
		}
		n.a.satchel("import", stick)
		equal(t, "the changed base map", contentOf(t, n.a.path("maps/base.tif")) == content, true)
	}
	n.converge()
	equal(t, "the base map at the other unit", n.b.has("maps/base.tif"), false)
	left, err := os.ReadDir(filepath.Join(n.a.folder(), "pieces"))
	must(t, err)
	equal(t, "the pieces that the unit keeps", len(left), 0)

	// A patch is of no use once its bases are gone.
	content = retouch(content)
	n.c.put("maps/base.tif", content)
	n.c.visit(n.stick)
	must(t, os.Remove(n.a.path("maps/base.tif")))
	n.converge()
	equal(t, "the base map that was fetched again", contentOf(t, n.a.path("maps/base.tif")) == content, true)
}

func TestAUnitsChangesToPublishedFilesAreKept(t *testing.T) {
	n := geoPackages(t, points())
	save := func(version string) {
		n.c.put("survey.qgs", projectOf(version, ownLayer, layerOf("roads", "ogr", "./roads.shp")))
		n.c.put("roads.shp", "shapes "+version)
		n.c.put("roads.dbf", "table "+version)
	}
	save("one")
	n.c.satchel("project", "add", "survey.qgs")
	n.converge()
	older := contentOf(t, n.b.path("survey.qgs"))
	n.a.put("survey.qgs", "my project")
	n.a.put("roads.dbf", "my table")
	n.b.put("roads.qix", "an index")
	n.converge()
	contains(t, n.a.satchel("status"), "survey.qgs was changed here", "roads.dbf was changed here")

	save("two")
	n.c.sync()
	contains(t, n.a.exits(0, "is kept as survey-", "sync", n.stick).stderr, "is kept as roads-")
	n.converge()
	for pattern, want := range map[string]string{"survey-*.qgs": "my project", "roads-*.dbf": "my table", "roads-*.shp": "shapes one"} {
		kept, err := filepath.Glob(n.a.path(pattern))
		must(t, err)
		equal(t, "copies like "+pattern, len(kept), 1)
		equal(t, pattern, contentOf(t, kept[0]), want)
	}
	for _, u := range []*site{n.a, n.b} {
		contains(t, contentOf(t, u.path("survey.qgs")), "<title>two")
		equal(t, "the table", contentOf(t, u.path("roads.dbf")), "table two")
	}
	copies, err := filepath.Glob(n.b.path("*-*"))
	must(t, err)
	equal(t, "copies and old indexes where nothing was changed", fmt.Sprint(copies, n.b.has("roads.qix")), "[] false")

	// A tablet brings an older copy back.
	n.b.put("survey.qgs", older)
	n.b.sync()
	contains(t, contentOf(t, n.b.path("survey.qgs")), "<title>two")

	contains(t, n.c.satchel("project", "remove", "survey"), "survey.qgs is no longer published")
	n.converge()
	equal(t, "the files that stay", fmt.Sprint(n.b.has("survey.qgs"), n.b.has("roads.shp")), "true true")
}

func TestAPublishedGeoPackageThatIsOpenWaits(t *testing.T) {
	n := geoPackages(t, points())
	source := gpkgFile(n.c.path("zones.gpkg"))
	must(t, source.Create([]table{{"zones", "fid {serial}, name TEXT", ""}}))
	// The author's QGIS keeps its commits in the log.
	author, err := source.open()
	must(t, err)
	must(t, author.Exec("PRAGMA journal_mode = WAL; INSERT INTO zones (name) VALUES ('one')"))
	n.c.satchel("file", "add", "zones.gpkg")
	n.converge()
	copied := gpkgFile(n.a.path("zones.gpkg"))
	crew, err := copied.open()
	must(t, cmp.Or(err, crew.Exec("SELECT * FROM zones")))
	must(t, cmp.Or(author.Exec("UPDATE zones SET name = 'two'"), author.Close()))
	n.c.sync()
	n.a.exits(4, "zones.gpkg cannot be put in place: a program has it open", "sync", n.stick)
	sameLines(t, "zones while it is open", mustQuery(t, copied, "SELECT name FROM zones"), []string{"one"})
	must(t, crew.Close())
	n.converge()
	sameLines(t, "zones", mustQuery(t, copied, "SELECT name FROM zones"), []string{"two"})
}

func TestWhatIsNeverPublished(t *testing.T) {
	n := geoPackages(t, points())
	outside := filepath.Join(t.TempDir(), "outside.tif")
	must(t, cmp.Or(os.WriteFile(outside, []byte("outside"), 0o600), os.Mkdir(n.c.path("docs"), 0o700)))
	must(t, cmp.Or(os.Symlink(outside, n.c.path("linked.tif")), os.Symlink(outside, n.c.path("docs/linked.tif"))))
	n.c.satchel("unit", "add", "late", "--invite", "docs/late.txt")
	n.c.satchel("unit", "revoke", "late")
	n.c.put("docs/copy.db", contentOf(t, n.c.db.Address()))
	n.c.put("docs/notes.txt", contentOf(t, filepath.Join(n.c.folder(), "keys", "signing.json")))
	n.c.put("docs/old.qgs", "password")
	n.c.put("docs/manual.pdf", "a manual")
	contains(t, n.c.satchel("file", "add", "docs"), "1 file", "docs/late.txt is not sent",
		"docs/copy.db is not sent, since it is a node's database",
		"docs/notes.txt is not sent", "docs/old.qgs is not sent", "docs/linked.tif is not sent")
	for _, own := range []string{"map.gpkg", "node/keys/identity.txt", "node/satchel.json", "node/keys"} {
		n.c.exits(1, "one of the node's own files", "file", "add", own)
	}
	online := "type=xyz&authcfg=abc1234&url=https://tiles.invalid/{z}?apikey%3Dtile-key%26style%3Ddark"
	n.c.put("survey.qgs", projectOf("p", ownLayer, layerOf("online", "wms", online),
		layerOf("gone", "gdal", "./gone.tif"), layerOf("far", "gdal", outside), layerOf("linked", "gdal", "./linked.tif"),
		layerOf("keys", "ogr", "./node/keys/identity.txt"), layerOf("other", "mssql", "dbname='x' password='db-secret'"),
		layerOf("unsynced", "ogr", "./map.gpkg|layername=salaries")))
	said := n.c.satchel("project", "add", "survey.qgs")
	contains(t, said, "(./gone.tif) is not sent, since it is missing", "outside.tif) is not sent, since it is outside",
		"(./linked.tif) is not sent, since it is outside", `"keys"`, `"other"`, `"unsynced"`, "--online-secrets")
	n.converge()
	lacks(t, said+contentOf(t, n.a.path("survey.qgs")), "db-secret", "tile-key", "abc1234")
	equal(t, "the layers", strings.Count(contentOf(t, n.a.path("survey.qgs")), "<maplayer>"), 2)
	found, err := filepath.Glob(n.a.path("docs/*"))
	must(t, err)
	sameLines(t, "the folder", found, []string{n.a.path("docs/manual.pdf")})
	n.c.satchel("project", "add", "survey.qgs", "--online-secrets")
	n.converge()
	contains(t, contentOf(t, n.a.path("survey.qgs")), html.EscapeString(online))
	n.a.exits(1, "ordinary unit", "project", "add", "survey.qgs")
}

func TestADamagedProjectLeavesTheLastGoodOne(t *testing.T) {
	n := geoPackages(t, points())
	good := projectOf("good", ownLayer)
	n.c.put("survey.qgs", good)
	n.c.satchel("project", "add", "survey.qgs")
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "survey.qgs", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	must(t, cmp.Or(err, archive.Close()))
	for content, cause := range map[string]string{
		good[:len(good)-20]: "damaged", "": "damaged", "PK\x03\x04": "damaged", bomb.String(): "over the limit",
		"<qgis>" + strings.Repeat("<a>", 1e5): "damaged",
	} {
		n.c.put("survey.qgs", content)
		n.c.exits(1, cause, "project", "add", "survey.qgs")
		contains(t, n.c.exits(4, cause, "sync", n.stick).stderr, "the units keep its last good version")
	}
	n.a.sync()
	contains(t, contentOf(t, n.a.path("survey.qgs")), "<title>good")
	n.c.put("survey.qgs", projectOf("mended", ownLayer))
	n.converge()
	contains(t, contentOf(t, n.a.path("survey.qgs")), "<title>mended")
}

func TestFilesThatTurnUpLaterWaitForARestrictedUnit(t *testing.T) {
	n := geoPackages(t, points())
	n.c.satchel("unit", "set", "b", "--layers", "t")
	n.c.put("old.tif", "old")
	n.c.put("new.tif", "new")
	n.c.put("docs/1.pdf", "one")
	layers := []string{ownLayer, layerOf("old", "gdal", "./old.tif"), layerOf("new", "gdal", "./new.tif")}
	n.c.put("survey.qgs", projectOf("p", layers[:2]...))
	n.c.satchel("project", "add", "survey.qgs")
	n.c.satchel("file", "add", "docs")
	n.c.put("survey.qgs", projectOf("p", layers...))
	n.c.put("docs/2.pdf", "two")
	contains(t, n.c.exits(0, "satchel project confirm survey.qgs", "sync", n.stick).stderr, "docs/2.pdf only after")
	n.converge()
	got := func(s *site) string {
		return fmt.Sprint(s.has("old.tif"), s.has("docs/1.pdf"), s.has("new.tif"), s.has("docs/2.pdf"))
	}
	equal(t, "the files of the whole unit", got(n.a), "true true true true")
	equal(t, "the files of the restricted unit", got(n.b), "true true false false")
	lacks(t, contentOf(t, n.b.path("survey.qgs")), "new")
	n.c.satchel("file", "add", "new.tif")
	n.c.satchel("file", "confirm", "docs", "docs/2.pdf")
	n.converge()
	equal(t, "the files once they are confirmed", got(n.b), "true true true true")
	contains(t, contentOf(t, n.b.path("survey.qgs")), "./new.tif")
}

func zipOf(t *testing.T, name, content string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	w, err := archive.Create(name)
	must(t, err)
	_, err = w.Write([]byte(content))
	must(t, cmp.Or(err, archive.Close()))
	return out.String()
}

func TestFeaturesDoNotSlipThroughToARestrictedUnit(t *testing.T) {
	n := geoPackages(t, points())
	n.c.satchel("unit", "set", "b", "--layers", "t")
	tiles := gpkgFile(n.c.path("base.mbtiles"))
	must(t, tiles.Exec("CREATE TABLE metadata (name, value); CREATE TABLE tiles (tile_data)"))
	n.c.put("survey.qgs", projectOf("p", ownLayer, layerOf("base", "gdal", "./base.mbtiles")))
	n.c.satchel("project", "add", "survey.qgs")
	must(t, tiles.Exec("INSERT INTO metadata VALUES ('format', 'pbf')"))
	n.c.put("survey.qgd", "labels")
	n.c.put("survey_attachments.zip", zipOf(t, "nests.csv", "x,y"))
	n.converge()
	for _, name := range []string{"base.mbtiles", "survey.qgd", "survey_attachments.zip"} {
		equal(t, "who has "+name, fmt.Sprint(n.a.has(name), n.b.has(name)), "true false")
	}
	n.c.put("backup.zip", zipOf(t, "old/data.bin", contentOf(t, n.c.db.Address())))
	n.c.exits(1, "it is a node's database", "file", "add", "backup.zip")
}

func TestOnlyTheNodesOwnTablesAreTakenForItsLayers(t *testing.T) {
	n := geoPackages(t, points())
	n.c.put("2019.gpkg", contentOf(t, n.c.db.Address()))
	n.c.put("all.vrt", `<VRTDataset><SourceFilename relativeToVRT="1">a.tif</SourceFilename></VRTDataset>`)
	n.c.put("a.tif", "pixels")
	copied := layerOf("copied", "ogr", "./2019.gpkg|layername=t")
	n.c.put("survey.qgs", projectOf("p", ownLayer, copied, layerOf("lost", "ogr", "./2015.gpkg|layername=t"),
		layerOf("other", "postgres", `dbname='cadastre' table="public"."t"`), layerOf("second", "ogr", "./map.gpkg|layerid=1"),
		layerOf("query", "ogr", "./map.gpkg|subset=SELECT * FROM x"), layerOf("all", "gdal", "./all.vrt"), layerOf("a", "gdal", "./a.tif")))
	equal(t, "the layers that are named", strings.Count(n.c.satchel("project", "add", "survey.qgs"), "is not sent"), 5)
	n.c.put("test.qgs", projectOf("p", copied))
	contains(t, n.c.satchel("project", "add", "test.qgs"), "2019.gpkg are taken for the synced ones")
	n.converge()
	equal(t, "the layers", strings.Count(contentOf(t, n.a.path("survey.qgs")), "<maplayer>"), 3)
	contains(t, contentOf(t, n.a.path("test.qgs")), "./map.gpkg|layername=t")

	// These are the crew's own, though they look like the raster's side files.
	n.a.put("all.prj", "of all.shp")
	n.a.put("all.vrt.aux.xml", "<GeoTransform>")
	n.c.put("a.tif", "other pixels")
	n.converge()
	kept, err := filepath.Glob(n.a.path("*-*"))
	must(t, err)
	equal(t, "the crew's files", fmt.Sprint(n.a.has("all.prj"), len(kept)), "true 1")
}

func TestAnAdminUnitPublishes(t *testing.T) {
	n := geoPackages(t, points())
	admin := n.appoint("admin")
	round := func() {
		for range 2 {
			admin.sync()
			n.settle()
		}
	}
	base := noise(1e6)
	admin.put("base.tif", base)
	admin.put("survey.qgs", projectOf("by the admin", ownLayer, layerOf("base", "gdal", "./base.tif")))
	admin.satchel("project", "add", "survey.qgs", "--units", "a")
	round()
	contains(t, contentOf(t, n.a.path("survey.qgs")), "by the admin", "./map.gpkg|layername=t")
	equal(t, "the base map", contentOf(t, n.a.path("base.tif")) == base, true)
	equal(t, "the project at the other unit", n.b.has("survey.qgs"), false)
	contains(t, n.c.satchel("project", "list"), "survey.qgs", "admin")

	// The later of two projects with one name wins, also at the admin unit.
	n.c.put("survey.qgs", projectOf("by central", ownLayer))
	n.c.satchel("project", "add", "survey.qgs", "--units", "all")
	round()
	for _, s := range []*site{admin, n.a, n.b} {
		contains(t, contentOf(t, s.path("survey.qgs")), "by central")
	}
	admin.satchel("file", "add", "base.tif")
	round()
	equal(t, "the base map at the other unit", n.b.has("base.tif"), true)
	n.c.satchel("unit", "revoke", "admin")
	contains(t, n.c.satchel("file", "list"), "no file is published")
}

func TestAServerHandsOutAProjectThatIsSavedAgain(t *testing.T) {
	n := geoPackages(t, points())
	n.c.put("survey.qgs", projectOf("one", ownLayer, layerOf("base", "gdal", "./base.tif")))
	n.c.put("base.tif", noise(5e6))
	n.c.satchel("project", "add", "survey.qgs")
	_, url := n.c.serve()
	n.a.visit(url)
	equal(t, "the base map after one visit", n.a.has("base.tif"), true)
	n.c.put("survey.qgs", projectOf("two", ownLayer))
	n.a.visit(url)
	contains(t, contentOf(t, n.a.path("survey.qgs")), "<title>two")
}

func TestAUnitOfTheFirstReleaseGetsTheProjectOnceItIsUpgraded(t *testing.T) {
	t.Parallel()
	n, _ := oldNetwork(t, geoPackage)
	n.c.binary = ""
	n.c.put("survey.qgs", projectOf("p", layerOf("tree", "ogr", "./map.gpkg|layername=tree")))
	n.c.satchel("project", "add", "survey.qgs")
	n.goRound(2)
	contains(t, n.c.satchel("status"), "projects and published files")
	n.a.binary = ""
	n.goRound(3)
	equal(t, "the projects", fmt.Sprint(n.a.has("survey.qgs"), n.b.has("survey.qgs")), "true false")
}

// BenchmarkBaseMap sends an MBTiles file of 500 MB, and then the same with 1% of its tiles drawn anew.
func BenchmarkBaseMap(b *testing.B) {
	for b.Loop() {
		n := newNetwork(b, geoPackage, geoPackage, points())
		tiles := gpkgFile(n.c.path("base.mbtiles"))
		must(b, tiles.Exec(`CREATE TABLE metadata (name, value); CREATE TABLE tiles (id INTEGER PRIMARY KEY, tile_data);
			WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 25000)
			INSERT INTO tiles SELECT i, randomblob(10000 + abs(random()) % 20000) FROM n`))
		n.c.put("survey.qgs", projectOf("p", ownLayer, layerOf("base", "gdal", "./base.mbtiles")))
		var peak float64
		cross := func(what string) {
			var sent int64
			for _, s := range []*site{n.c, n.a, n.c} {
				rss, v := s.measure("sync", n.stick)
				peak = max(peak, rss)
				for _, r := range v.Exported {
					sent += r.Bytes
				}
			}
			content := contentOf(b, string(tiles))
			equal(b, "the base map", contentOf(b, n.a.path("base.mbtiles")) == content, true)
			b.ReportMetric(100*float64(sent)/float64(len(content)), what+"-%")
		}
		n.c.satchel("unit", "revoke", "b")
		n.c.satchel("project", "add", "survey.qgs")
		cross("first")
		must(b, tiles.Exec("UPDATE tiles SET tile_data = randomblob(10000 + abs(random()) % 20000) WHERE id % 100 = 0"))
		cross("changed")
		must(b, tiles.Exec("UPDATE tiles SET tile_data = randomblob(10000 + abs(random()) % 20000) WHERE id % 100 = 1; VACUUM"))
		cross("vacuumed")
		b.ReportMetric(peak, "peak-MB")
	}
}

func TestAVisitsLastBundleOfPiecesKeepsToTheBudget(t *testing.T) {
	n := geoPackages(t, points())
	for _, name := range []string{"maps/east.tif", "maps/west.tif"} {
		n.c.put(name, noise(16000))
		n.c.satchel("file", "add", name, "--units", "a")
	}
	// Somewhere in this range the second file fits, and the label of its bundle does not.
	for budget := int64(33000); budget < 36000; budget += 100 {
		if sent := fileBytes(n.c.visit(t.TempDir(), "--file-budget", fmt.Sprint(budget))); sent == 0 || sent > budget {
			t.Fatalf("a budget of %d bytes has sent %d", budget, sent)
		}
	}
}
