package acceptance

import (
	"archive/zip"
	"cmp"
	"fmt"
	"image/png"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

// mapper is a person at QGIS who works with whole projects. testdata/project.py says what it can do.
type mapper struct{ qgis }

func withEachMapper(t *testing.T, test func(*testing.T, mapper)) {
	withEachQGIS(t, "project.py", func(t *testing.T, q qgis) { test(t, mapper{q}) })
}

// entry is a feature that is entered through its form.
type entry struct {
	Layer  string `json:"layer"`
	Shape  string `json:"shape,omitempty"`
	Values values `json:"values"`
}

// opened is what QGIS makes of a project.
type opened struct {
	Layers map[string]struct {
		Valid, ReadOnly bool
		System          string
		Features        int
		Widgets         map[string]string
	}
	Order               []string
	Relations, Pictures []bool
	View                []float64
	Refused             string
	// image is the path of the map as it was drawn.
	image string
}

// open demands that every layer, relation and picture of a project is valid, and enters features. It draws the box, or
// with nil the project's own view.
func (m mapper) open(s *site, path string, box []float64, entries ...entry) (o opened) {
	m.t.Helper()
	image := filepath.Join(m.t.TempDir(), "map.png")
	if keep := os.Getenv("SATCHEL_TEST_PICTURES"); keep != "" {
		image = filepath.Join(keep, strings.ReplaceAll(m.t.Name(), "/", "-")+"-"+s.Name()+"-"+filepath.Base(path)+".png")
	}
	m.ask(map[string]any{"do": "open", "path": path, "password": passwordOf(m.t, s.db), "image": image, "box": box, "enter": entries}, &o)
	o.image = image
	for name, l := range o.Layers {
		equal(m.t, "whether the layer "+name+" is valid at "+s.Name(), l.Valid, true)
	}
	equal(m.t, "a broken relation or picture at "+s.Name(), slices.Contains(slices.Concat(o.Relations, o.Pictures), false), false)
	sameLines(m.t, "layers in the legend", slices.Sorted(slices.Values(o.Order)), slices.Sorted(maps.Keys(o.Layers)))
	return o
}

// sameMap demands that two pictures show something, and differ in hardly any pixel.
func sameMap(t *testing.T, got, want opened) {
	t.Helper()
	a, errA := png.Decode(strings.NewReader(contentOf(t, got.image)))
	b, errB := png.Decode(strings.NewReader(contentOf(t, want.image)))
	must(t, cmp.Or(errA, errB))
	differ, drawn, size := 0, 0, a.Bounds().Max
	for i := range size.X * size.Y {
		x, y := i%size.X, i/size.X
		if a.At(x, y) != b.At(x, y) {
			differ++
		}
		if b.At(x, y) != b.At(0, 0) {
			drawn++
		}
	}
	if drawn < 20 || differ > drawn/100 {
		t.Fatalf("%s and %s differ in %d pixels, of %d that are drawn", got.image, want.image, differ, drawn)
	}
}

func contentOf(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

// xmlOf returns the XML of a .qgs or a .qgz.
func xmlOf(t *testing.T, path string) string {
	t.Helper()
	if filepath.Ext(path) == ".qgs" {
		return contentOf(t, path)
	}
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer func() { must(t, archive.Close()) }()
	names, err := fs.Glob(archive, "*.qgs")
	must(t, err)
	content, err := fs.ReadFile(archive, names[0])
	must(t, err)
	return string(content)
}

func lacks(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if at := strings.Index(text, word); at >= 0 {
			t.Fatalf("%q is in: …%s…", word, text[max(at-150, 0):min(at+150, len(text))])
		}
	}
}

// publishing is a network whose units, a on a GeoPackage and b on PostGIS, have not synced yet.
func publishing(t *testing.T, central engine, prepare func(*site)) *network {
	n := &network{t: t, stick: t.TempDir()}
	n.c, n.a, n.b = n.newSite(central), n.newSite(geoPackage), n.newSite(postGIS)
	prepare(n.c)
	n.c.adopt(node.Init(t.Context(), n.c.folder(), n.c.db.Address(), node.InitOptions{}))
	n.c.satchel("layer", "add", "--all")
	for name, s := range map[string]*site{"a": n.a, "b": n.b} {
		s.adopt(node.Join(t.Context(), s.folder(), n.inviteFor(name, node.UnitOptions{}), s.db.Address(), node.JoinOptions{}))
	}
	return n
}

// sampleProject copies one of the sample projects to central, whose database is its file db.
func sampleProject(t *testing.T, folder, db string) *network {
	at := func(_ testing.TB, home string) database { return gpkgFile(filepath.Join(home, db)) }
	return publishing(t, at, func(c *site) {
		must(t, os.CopyFS(c.home, os.DirFS(filepath.Join(testData(t), "projects", folder))))
	})
}

func TestTheSampleProjectsOpenAtEveryUnit(t *testing.T) {
	withEachMapper(t, func(t *testing.T, m mapper) {
		n := sampleProject(t, "planes", "geo-layers.gpkg")
		contains(t, n.c.satchel("project", "add", "quickapp_project.qgs"), "learned: airport-towers: airport_fk refers to airports")
		n.c.sync()
		box := []float64{-122, 22, -80, 49}
		atCentral := m.open(n.c, n.c.path("quickapp_project.qgs"), box)
		for _, u := range []*site{n.a, n.b} {
			u.sync()
			sameMap(t, m.open(u, u.path("quickapp_project.qgs"), box), atCentral)
			o := m.open(u, u.path("quickapp_project.qgs"), box,
				entry{"airports", "POLYGON((0 0, 1 0, 1 1, 0 0))", values{"Name": u.Name()}},
				entry{"airport-towers", "POINT(0 0)", values{"Code": u.Name(), "airport_fk": "$fid"}})
			equal(t, "the layers and relations", fmt.Sprint(len(o.Layers), len(o.Relations), o.Refused), "8 1")
		}
		n.settle()
		n.c.expect(`SELECT a.Name, t.Code FROM airports a JOIN "airport-towers" t ON airport_fk = a.fid
			WHERE a.Name IN ('a', 'b') ORDER BY 1`, "a|a", "b|b")

		n = sampleProject(t, "relations", "db.gpkg")
		contains(t, n.c.satchel("project", "add", "proj.qgz"), "mainFK refers to main", "subFK refers to sub")
		n.c.sync()
		for _, u := range []*site{n.a, n.b} {
			u.sync()
			lacks(t, xmlOf(t, u.path("proj.qgz")), "db.gpkg", "/Users/")
			o := m.open(u, u.path("proj.qgz"), nil,
				entry{"main", "POINT(0 0)", values{"Name": u.Name()}},
				entry{"sub", "", values{"Name": u.Name(), "mainFK": "$pk"}},
				entry{"subsub", "", values{"Name": u.Name(), "subFK": "$pk"}})
			equal(t, "the layers and relations", fmt.Sprint(len(o.Layers), len(o.Relations), o.Refused), "3 2")
		}
		n.settle()
		n.c.expect(`SELECT m.Name, s.Name, ss.Name FROM main m JOIN sub s ON mainFK = m.pk JOIN subsub ss ON subFK = s.pk
			WHERE m.Name IN ('a', 'b') ORDER BY 1`, "a|a|a", "b|b|b")
	})
}

// orchard is a network whose central has a base map, a shapefile and symbols in its home.
func orchard(t *testing.T, central engine) *network {
	return publishing(t, central, func(c *site) {
		must(t, c.db.Create([]table{
			{"species", "fid {serial}, name TEXT", ""},
			{"trees", "fid {serial}, name TEXT, code TEXT, kind INTEGER", "POINT"},
			{"visits", "fid {serial}, tree TEXT, remark TEXT, photo TEXT", ""},
		}))
		c.exec(`INSERT INTO species (name) VALUES ('oak'), ('elm'); INSERT INTO trees (name, code, kind, geom) VALUES
			('old', 'x', 1, ST_Point(8.2, 47.2, 4326)), ('young', 'y', 2, ST_Point(8.7, 47.6, 4326)),
			('felled', 'z', 2, ST_Point(8.5, 47.5, 4326))`)
		if _, ok := c.db.(pgDatabase); ok {
			c.exec("ALTER TABLE visits ADD tag uuid NOT NULL DEFAULT gen_random_uuid(), ADD day date NOT NULL DEFAULT current_date")
		}
		at := func(name string) string { return filepath.Join(c.home, name) }
		must(t, cmp.Or(os.Mkdir(at("maps"), 0o700), os.Mkdir(at("symbols"), 0o700)))
		must(t, os.WriteFile(at("symbols/tree.svg"), []byte(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10">`+
			`<path d="M5 0 10 10H0z" fill="green"/></svg>`), 0o600))
		must(t, os.WriteFile(at("fence.csv"), []byte("WKT,n\n\"LINESTRING(8.1 47.9,8.9 47.1)\",1\n"), 0o600))
		run(t, "ogr2ogr", "-a_srs", "EPSG:4326", at("maps/fence.shp"), at("fence.csv"))
		run(t, "gdal_create", "-outsize", "300", "300", "-bands", "3", "-burn", "240", "-burn", "220", "-burn", "150",
			"-a_srs", "EPSG:4326", "-a_ullr", "8", "48", "8.6", "47", at("maps/Base Map.tif"))
		run(t, "gdal_translate", "-q", "-scale", "0", "255", "0", "200", "-a_ullr", "8.6", "48", "9", "47.5",
			at("maps/Base Map.tif"), at("t.tif"))
		run(t, "gdal_translate", "-q", at("t.tif"), at("maps/tiles & more.mbtiles"))
		run(t, "gdal_translate", "-q", at("t.tif"), at("symbols/logo.png"))
		if _, ok := c.db.(gpkgFile); ok {
			run(t, "gdal_translate", "-q", "-of", "GPKG", "-co", "APPEND_SUBDATASET=YES", "-co", "RASTER_TABLE=ortho",
				"-scale", "0", "255", "0", "99",
				"-a_ullr", "8.6", "47.5", "9", "47", at("t.tif"), c.db.Address())
		}
	})
}

// build has QGIS save a project for the orchard at path, which may be the address of one in a database.
func (m mapper) build(c *site, path string, absolute bool) {
	question := map[string]any{"do": "build", "home": c.home, "path": path, "absolute": absolute}
	sources := map[string]string{}
	for _, name := range []string{"species", "trees", "visits"} {
		question["provider"], sources[name] = sourceOf(m.t, c.db, name)
	}
	files := map[string][2]string{
		"base":  {"gdal", filepath.Join(c.home, "maps/Base Map.tif")},
		"fence": {"ogr", filepath.Join(c.home, "maps/fence.shp")},
		"tiles": {"wms", "type=mbtiles&url=file://" + filepath.Join(c.home, "maps/tiles%20%26%20more.mbtiles")},
	}
	if _, ok := c.db.(gpkgFile); ok {
		files["ortho"] = [2]string{"gdal", "GPKG:" + c.db.Address() + ":ortho"}
	}
	question["sources"], question["files"] = sources, files
	m.ask(question, new(struct{}))
}

var orchardBox = []float64{7.9, 46.9, 9.1, 48.1}

func TestAProjectOverPostGISWorksAtEveryUnit(t *testing.T) {
	withEachMapper(t, func(t *testing.T, m mapper) {
		n := orchard(t, postGIS)
		path := filepath.Join(n.c.home, "survey.qgz")
		m.build(n.c, path, false)
		contains(t, xmlOf(t, path), "password=", "macro-ran", "action-ran", "variable-secret")
		contains(t, n.c.satchel("project", "add", path),
			"tree refers to trees", "kind refers to species", "photo names files in DCIM", "macros")
		n.c.sync()
		atCentral := m.open(n.c, path, orchardBox)
		for _, u := range []*site{n.a, n.b} {
			u.sync()
			lacks(t, xmlOf(t, u.path("survey.qgz")), "password=", "macro-ran", "action-ran", "variable-secret", n.c.home,
				n.c.query("SELECT current_database()")[0])
			sameMap(t, m.open(u, u.path("survey.qgz"), orchardBox), atCentral)
			u.put("DCIM/"+u.Name()+".jpg", "a photo by "+u.Name())
			o := m.open(u, u.path("survey.qgz"), orchardBox,
				entry{"trees", "POINT(8.3 47.3)", values{"name": u.Name(), "kind": "2"}},
				entry{"visits", "", values{"tree": "$code", "photo": "DCIM/" + u.Name() + ".jpg"}})
			equal(t, "the layers, relations and pictures", fmt.Sprint(len(o.Layers), len(o.Relations), len(o.Pictures), o.Refused), "6 1 1")
			equal(t, "the trees that the filter lets through", o.Layers["trees"].Features, 2)
		}
		n.settle()
		n.c.expect("SELECT name, kind, photo FROM trees JOIN visits ON tree = code ORDER BY 1", "a|2|DCIM/a.jpg", "b|2|DCIM/b.jpg")
		equal(t, "the photo at central", contentOf(t, n.c.path("DCIM/b.jpg")), "a photo by b")

		// A contractor gets one layer, and no shapefile until that is confirmed.
		c := n.newSite(geoPackage)
		invite := n.inviteFor("contractor", node.UnitOptions{UnitSettings: node.UnitSettings{Layers: &[]string{"trees"}}})
		c.adopt(node.Join(t.Context(), c.folder(), invite, c.db.Address(), node.JoinOptions{}))
		n.c.sync()
		c.sync()
		sameLines(t, "the contractor's layers", slices.Sorted(slices.Values(m.open(c, c.path("survey.qgz"), orchardBox).Order)),
			[]string{"base", "tiles", "trees"})
		lacks(t, xmlOf(t, c.path("survey.qgz")), "species", "visit", "fence")
		equal(t, "the shapefile", c.has("maps/fence.shp"), false)
		n.c.satchel("project", "confirm", "survey")
		n.c.sync()
		c.sync()
		equal(t, "the fences", m.open(c, c.path("survey.qgz"), orchardBox).Layers["fence"].Features, 1)
	})
}

func (s *site) has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

// onWindows respells a project as if it had been saved in a folder on Windows.
func onWindows(xml, home string) string {
	paths := regexp.MustCompile(`(file://)?` + regexp.QuoteMeta(home) + `[^"<|:]*`)
	xml = paths.ReplaceAllStringFunc(xml, func(path string) string {
		if rest, isURL := strings.CutPrefix(path, "file://"+home); isURL {
			return "file:///C:/GIS%20Data/Survey" + rest
		}
		return `C:\GIS Data\Survey` + strings.ReplaceAll(strings.Replace(strings.TrimPrefix(path, home), "maps", "MAPS", 1), "/", `\`)
	})
	return "\ufeff" + strings.ReplaceAll(xml, "\n", "\r\n")
}

func TestAProjectFromWindowsOrFromTheDatabaseIsTheSame(t *testing.T) {
	withEachMapper(t, func(t *testing.T, m mapper) {
		n := orchard(t, geoPackage)
		m.build(n.c, n.c.path("plain.qgs"), true)
		m.build(n.c, "geopackage:"+n.c.db.Address()+"?projectName=stored", false)
		n.c.put("windows.qgs", onWindows(xmlOf(t, n.c.path("plain.qgs")), n.c.home))
		contains(t, xmlOf(t, n.c.path("windows.qgs")), `C:\GIS Data\Survey\MAPS\Base Map.tif`, "\r\n")
		for _, name := range []string{"plain.qgs", "windows.qgs", "stored"} {
			lacks(t, n.c.satchel("project", "add", name), "is not sent")
		}
		n.c.sync()
		n.a.sync()
		plain := xmlOf(t, n.a.path("plain.qgs"))
		lacks(t, plain, n.c.home)
		sameLines(t, "lines of the project from Windows",
			strings.Split(xmlOf(t, n.a.path("windows.qgs")), "\n"), strings.Split(plain, "\n"))
		sameLines(t, "the tables beside the tiles", mustQuery(t, gpkgFile(n.a.path("ortho-tiles.gpkg")),
			"SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'gpkg\\_%' ESCAPE '\\' AND name NOT LIKE 'sqlite%'"),
			[]string{"ortho"})

		// The folder is copied to a tablet, where it has another path.
		tablet := t.TempDir()
		must(t, os.CopyFS(tablet, os.DirFS(n.a.home)))
		must(t, os.RemoveAll(n.a.path("maps")))
		sameMap(t, m.open(n.a, filepath.Join(tablet, "windows.qgs"), orchardBox), m.open(n.c, n.c.path("plain.qgs"), orchardBox))
		equal(t, "the layers of the stored project", len(m.open(n.a, filepath.Join(tablet, "stored.qgz"), orchardBox).Layers), 7)
	})
}

func mustQuery(t testing.TB, db database, sql string) []string {
	t.Helper()
	rows, err := db.Query(sql)
	must(t, err)
	return rows
}

func TestAProjectThatIsStoredInPostgreSQLTravelsWhenItIsSaved(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, postGIS, geoPackage, points())
	n.c.exec("CREATE SCHEMA gis; CREATE TABLE gis.qgis_projects (name text PRIMARY KEY, metadata jsonb, content bytea)")
	_, source := sourceOf(t, n.c.db, "t")
	for _, title := range []string{"first", "second"} {
		qgz := zipOf(t, "x.qgs", projectOf(title, layerOf("t", "postgres", source)))
		n.c.exec(fmt.Sprintf(`DELETE FROM gis.qgis_projects; INSERT INTO gis.qgis_projects VALUES ('field', '{"saved": "%s"}', '\x%x')`,
			title, qgz))
		if title == "first" {
			n.c.exits(1, "gis.field", "project", "add", "feild")
			n.c.satchel("project", "add", "postgresql://u:p@host?dbname=d&schema=gis&project=field")
		}
		n.settle()
		contains(t, xmlOf(t, n.a.path("field.qgz")), "<title>"+title, "./map.gpkg|layername=t")
	}
}

func TestAUnitWithNoProjectMakesItsOwn(t *testing.T) {
	withEachMapper(t, func(t *testing.T, m mapper) {
		n := publishing(t, postGIS, func(c *site) {
			c.exec(`CREATE TYPE health AS ENUM ('sound', 'sick');
				CREATE TABLE districts (id serial PRIMARY KEY, name text, geom geometry(Polygon, 2056));
				CREATE TABLE paths (id serial PRIMARY KEY, geom geometry(LineString, 2056));
				CREATE TABLE trees (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text NOT NULL, state health,
					height float8 CHECK (height > 0), geom geometry(Point, 2056));
				CREATE TABLE visits (id serial PRIMARY KEY, tree uuid NOT NULL REFERENCES trees ON DELETE CASCADE, photo text);
				CREATE TABLE marks (id serial PRIMARY KEY, geom geometry(Geometry, 2056));
				INSERT INTO marks (geom) VALUES (ST_Point(2600200, 1200900, 2056)),
					('SRID=2056;LINESTRING(2600800 1200100, 2600900 1200300)');
				INSERT INTO districts (name, geom) VALUES ('north', ST_MakeEnvelope(2600000, 1200000, 2601000, 1201000, 2056));
				INSERT INTO paths (geom) VALUES ('SRID=2056;LINESTRING(2600100 1200100, 2600900 1200800)');
				INSERT INTO trees (name, geom) VALUES ('oak', ST_Point(2600500, 1200700, 2056))`)
		})
		n.c.satchel("layer", "set", "visits", "--attachments", "photo=DCIM")
		n.c.satchel("layer", "set", "districts", "--mode", "publish")
		n.c.satchel("project", "make", "made.qgz")
		n.c.exits(1, "exists already", "project", "make", "made.qgz")
		atCentral := m.open(n.c, filepath.Join(n.c.home, "made.qgz"), nil)
		n.c.sync()
		for u, name := range map[*site]string{n.a: "map.qgs", n.b: "b.qgs"} {
			u.sync()
			contains(t, u.satchel("status"), u.path(name))
			o := m.open(u, u.path(name), nil, entry{"trees", "POINT(2600100 1200900)", values{"name": "low", "height": "-1"}})
			sameMap(t, o, atCentral)
			contains(t, o.Refused, "the form refuses height")
			contains(t, m.open(u, u.path(name), nil, entry{"trees", "POINT(0 0)", values{}}).Refused, "the form refuses name")
			sameLines(t, "the legend", o.Order,
				[]string{"marks (Point)", "trees", "marks (LineString)", "paths", "districts", "marks (Polygon)", "visits"})
			equal(t, "the marks", fmt.Sprint(o.Layers["marks (Point)"].Features, o.Layers["marks (Polygon)"].Features), "1 0")
			equal(t, "what is read-only", fmt.Sprint(o.Layers["districts"].ReadOnly, o.Layers["trees"].ReadOnly), "true false")
			equal(t, "the system", o.Layers["trees"].System, "EPSG:2056")
			equal(t, "the widgets", fmt.Sprint(o.Layers["trees"].Widgets["state"], " ", o.Layers["visits"].Widgets["tree"]),
				"ValueMap RelationReference")
			u.put("DCIM/"+u.Name()+".jpg", "a photo")
			o = m.open(u, u.path(name), nil,
				entry{"trees", "POINT(2600100 1200900)", values{"name": u.Name(), "state": "sick"}},
				entry{"visits", "", values{"tree": "$id", "photo": "DCIM/" + u.Name() + ".jpg"}})
			equal(t, "the refusal", o.Refused, "")
		}
		n.settle()
		n.c.expect("SELECT name, state, photo FROM trees t JOIN visits ON tree = t.id ORDER BY 1", "a|sick|DCIM/a.jpg", "b|sick|DCIM/b.jpg")
		equal(t, "the photo at central", n.c.has("DCIM/a.jpg"), true)

		// A published project takes the place of one that nobody has changed.
		n.b.put("b.qgs", contentOf(t, n.b.path("b.qgs"))+"\n")
		n.c.satchel("project", "add", "made.qgz")
		n.settle()
		equal(t, "the projects that were made", fmt.Sprint(n.a.has("map.qgs"), n.b.has("b.qgs")), "false true")
		equal(t, "the layers", len(m.open(n.a, n.a.path("made.qgz"), nil).Layers), 7)
	})
}

func TestTheProjectsThatUnitsMakeOfRealFiles(t *testing.T) {
	withEachMapper(t, func(t *testing.T, m mapper) {
		for _, file := range []string{"nga_drawing_styles.gpkg", "ogc_sewers.gpkg"} {
			n := publishing(t, geoPackage, func(c *site) { fromSample(t, "ordinary/"+file).prepare(c.db) })
			n.c.sync()
			n.a.sync()
			n.b.sync()
			sameMap(t, m.open(n.b, n.b.path("b.qgs"), nil), m.open(n.a, n.a.path("map.qgs"), nil))
		}
	})
}
