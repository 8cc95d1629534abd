package qgs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, xml string) *Project {
	t.Helper()
	p, err := Read([]byte(xml))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func text(t *testing.T, p *Project) string {
	t.Helper()
	xml, err := p.Bytes("p.qgs")
	if err != nil {
		t.Fatal(err)
	}
	return string(xml)
}

func TestPathsInSources(t *testing.T) {
	for _, c := range []struct{ provider, source, path, moved string }{
		{"ogr", `C:\GIS\a b.gpkg|layername=t|subset="a"||'b'`, "C:/GIS/a b.gpkg", `./m/x y|layername=t|subset="a"||'b'`},
		{"ogr", "/vsizip/../l.zip/l.shp|layername=l", "../l.zip", "/vsizip/./m/x y/l.shp|layername=l"},
		{"gdal", `GPKG:D:\t.gpkg:ortho`, "D:/t.gpkg", "GPKG:./m/x y:ortho"},
		{"gdal", `NETCDF:"/data/t.nc":rain`, "/data/t.nc", `NETCDF:"./m/x y":rain`},
		{"wms", "type=mbtiles&url=file:///C:/a%20b.mbtiles", "C:/a b.mbtiles", "type=mbtiles&url=file:./m/x%20y"},
		{"wms", "url=file%3A.%2Fa.mbtiles&type=mbtiles", "./a.mbtiles", "url=file:./m/x%20y&type=mbtiles"},
		{"delimitedtext", "file:./p%20q.csv?xField=x", "./p q.csv", "file:./m/x%20y?xField=x"},
		{"delimitedtext", "./p q.csv?xField=x", "./p q.csv", "./m/x y?xField=x"},
		{"spatialite", `dbname='C:\\it\'s.sqlite' table="t"`, "C:/it's.sqlite", `dbname='./m/x y' table="t"`},
	} {
		s := ParseSource(c.provider, c.source)
		if s.Kind != File || s.Path != c.path || s.At("m/x y").Text != c.moved {
			t.Errorf("%s: got the path %q, and moved %q", c.source, s.Path, s.At("m/x y").Text)
		}
	}
}

func TestASourceInPostgreSQL(t *testing.T) {
	s := ParseSource("postgres",
		`dbname='g is' password='a table="x"' type=Point table="wa\"ter"."pipes" (the geom) sql=type='x' AND a > 1`)
	want := View{Geometry: "the geom", Shape: "Point", Filter: "type='x' AND a > 1"}
	if s.Database != "g is" || s.Schema != `wa"ter` || s.Table != "pipes" || s.View != want {
		t.Errorf("got %+v", s)
	}
	again := PostgresSource([]Setting{{"dbname", s.Database}}, s.Schema, s.Table, s.View)
	if again.Schema != s.Schema || again.View != want {
		t.Errorf("written again, it is %+v", again)
	}
}

func TestSecrets(t *testing.T) {
	for with, without := range map[string]string{
		`dbname='d' password='it\'s s' authcfg=ab12 table="t"`:                               `dbname='d'   table="t"`,
		"url=https://me:pw@host/wms&password=pw&layers=a":                                    "url=https://host/wms&&layers=a",
		"url=https://host/{z}?access_token%3Dpk.1%26style%3Ddark":                            "url=https://host/{z}?%26style%3Ddark",
		"http-header:Authorization=Bearer%20x&url=y":                                         "&url=y",
		"url=https://h/w?authkey%3Dk&password=a'b&http-header:X-Key=k&http-header:referer=r": "url=https://h/w?&&&http-header:referer=r",
		"url=http%3A%2F%2Fh%3A8080%2F1%402x.png":                                             "url=http%3A%2F%2Fh%3A8080%2F1%402x.png",
		"dbname='d' sql=a AND is_secret=0":                                                   "dbname='d' sql=a AND is_secret=0",
		"fid>0 AND is_secret=0":                                                              "fid>0 AND is_secret=0",
		`"password"='x' AND key='fid'`:                                                       `"password"='x' AND key='fid'`,
	} {
		if got := withoutSecrets(with); got != without {
			t.Errorf("%s became %s", with, got)
		}
	}
}

func TestAKeyInAPathGoesOnlyIfItIsAllowed(t *testing.T) {
	for source, key := range map[string]string{
		"url=https://h/ogc/wms/0b1c2d3e-aaaa-4bbb-8ccc-123456789abc&layers=a":               "0b1c2d3e-aaaa-4bbb-8ccc-123456789abc",
		"url=https%3A%2F%2Fh%2Fan7nvfzojv5wa96dsga5nk8w%2Fwmts%3FSERVICE%3DWMTS":            "an7nvfzojv5wa96dsga5nk8w",
		"type=xyz&url=https://h/services;key%3Dab12cd34/tiles/%7Bz%7D/%7Bx%7D/%7By%7D.png":  "ab12cd34",
		"url='https://h/v1/apikey/Zx-9_k2Lm' typename='a'":                                  "Zx-9_k2Lm",
		"url=https://h/token/AbCdEfGh%2BIj/wms":                                             "AbCdEfGh%2BIj",
		"url=https://h/a8Kd93LmQz-71XbT0pW4_nR6yVq2Lx9/%7Bz%7D.png":                         "a8Kd93LmQz-71XbT0pW4_nR6yVq2Lx9",
		"url=https://h/services/Orthophoto2023Summer10cm/Census2020BlockGroups/key/%7Bz%7D": "",
		"url=https://h/content/items/291da5eab3a0412593b66d384379f89f/styles/root.json":     "",
		"url=https://h/geoserver/0b1c2d3e-aaaa-4bbb-8ccc-123456789abc/wms":                  "",
		"/vsicurl/https://h/S2B_MSIL2A_20230101T1030_R108_T32UQD_B8A.tif":                   "",
		"url=https://h/z3lhz925mhtcrvusugir68f0/wmts":                                       "z3lhz925mhtcrvusugir68f0",
		"url=https://h/7KQ2M-X9D4T-B6WZ3-H8N5C/wms":                                         "7KQ2M-X9D4T-B6WZ3-H8N5C",
		"url=https://h/qZkTwbNxRfLmVcHsJdPy/wms":                                            "qZkTwbNxRfLmVcHsJdPy",
		"url=https://h/Limites%20administratives/Gew%C3%A4sserschutzkarte/wms":              "",
		"url=https%3A%2F%2Fh%2FPublic%2520rights%2520of%2520way%2520diversions%2Fwms":       "",
		"url='https://h/arcgis/rest/services/survey123_0a1b2c3d4e5f60718293a4b5c6d7e8f9/0'": "",
		"url=https://h/geoserver/x-api-key/ab12cd34/wms":                                    "ab12cd34",
		"url=https://h/FloodZonesPublicView2023/USGS_3DEP_1m_2020Q4_Zone17N/Key/MapServer":  "",
		"url='https://h/V6ZHFr6zdgNZuVG0/arcgis/rest/services/Mountain_Pass/MapServer/0'":   "",
		"url=https://h/Digital_Orthophoto_2019_20cm/wmts?layer%3Dan7nvfzojv5wa96dsga5nk8w":  "",
		"type=xyz&url=https://d1b2c3d4e5f6g7h8i9j0k1.example.org/topographicmapofbavaria25": "",
	} {
		escaped := strings.ReplaceAll(source, "&", "&amp;")
		project := `<qgis><layer-tree-layer id="w" source="` + escaped + `"/><projectlayers><maplayer><id>w</id><layername>web</layername>
			<provider>wms</provider><datasource>` + escaped + `</datasource><legendUrl>` + escaped + `</legendUrl>
			</maplayer></projectlayers></qgis>`
		stripped, allowed := read(t, project), read(t, project)
		want := text(t, allowed)
		if allowed.StripSecrets(true); text(t, allowed) != want {
			t.Errorf("with its secrets %s became %s", source, text(t, allowed))
		}
		if key != "" {
			want = strings.ReplaceAll(want, key, "KEY")
		}
		if named := stripped.StripSecrets(false); text(t, stripped) != want || (named != nil) != (key != "") {
			t.Errorf("%s became %s, and %q are named", source, text(t, stripped), named)
		}
	}
}

func TestPropertiesAsNewerVersionsWriteThem(t *testing.T) {
	p := read(t, `<qgis><properties><properties name="Macros"><properties name="pythonCode">run()</properties></properties>
		<properties name="Variables"><properties name="variableNames"><value>crew</value><value>db_pass</value></properties>
		<properties name="variableValues"><value>north</value><value>hush</value></properties></properties></properties></qgis>`)
	p.StripSecrets(false)
	hadCode := p.StripCode()
	if xml := text(t, p); !hadCode || strings.Contains(xml, "run()") || strings.Contains(xml, "hush") || !strings.Contains(xml, "north") {
		t.Errorf("got %s", xml)
	}
}

func TestALayerThatIsLeftOutTakesItsJoinedValuesAlong(t *testing.T) {
	p := read(t, `<qgis><projectlayers><maplayer><id>o</id><layername>owners</layername></maplayer>
		<maplayer><id>t</id><vectorjoins><join joinLayerId="o"/></vectorjoins>
			<aliases><alias field="owners_name"/><alias field="height"/></aliases>
		<renderer-v2 attr="owners_name"><category value="Meier"/></renderer-v2></maplayer></projectlayers></qgis>`)
	p.LeaveOut([]string{"o"})
	if xml := text(t, p); strings.Contains(xml, "owners") || strings.Contains(xml, "Meier") || !strings.Contains(xml, "height") {
		t.Errorf("got %s", xml)
	}
}

func TestAllElseIsKept(t *testing.T) {
	data := os.Getenv("SATCHEL_TEST_DATA")
	if data == "" {
		t.Skip("needs SATCHEL_TEST_DATA")
	}
	original, err := os.ReadFile(filepath.Join(data, "projects", "planes", "quickapp_project.qgs"))
	if err != nil {
		t.Fatal(err)
	}
	p := read(t, string(original))
	if online := p.StripSecrets(false); online != nil || p.StripCode() {
		t.Error("it has neither secrets nor code")
	}
	p.Point(nil)
	// These are two spellings of the same XML.
	respell := strings.NewReplacer("&gt;", ">", "&#xA;", "&#xa;")
	empty := regexp.MustCompile(`></[\w-]+>`)
	lines := func(xml string) []string {
		return strings.Split(empty.ReplaceAllString(respell.Replace(xml), "/>"), "\n")
	}
	got, want := lines(text(t, p)), lines(string(original))
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("line %d:\n got %s\nwant %s", i+1, got[i], want[i])
		}
	}
}

func FuzzProject(f *testing.F) {
	f.Add(`<qgis><projectlayers><maplayer><id>a</id><provider>ogr</provider><datasource>./a.gpkg|layername=t</datasource>` +
		`<editWidget><config><Option><Option name="Layer" value="a"/></Option></config></editWidget></maplayer></projectlayers></qgis>`)
	f.Fuzz(func(t *testing.T, xml string) {
		p, err := Read([]byte(xml))
		if err != nil {
			return
		}
		p.StripSecrets(false)
		p.StripCode()
		p.Relations()
		p.Attachments()
		p.Point(map[string]Source{"b": SyncedSource("1", View{})})
		p.LeaveOut([]string{"a"})
		for _, l := range p.Layers() {
			if l.ID == "a" {
				t.Errorf("the layer is still in %s", text(t, p))
			}
		}
	})
}
