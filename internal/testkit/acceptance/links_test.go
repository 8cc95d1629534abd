package acceptance

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/node"
)

// visits has a relation that nothing declares, in a column whose name says nothing.
func visits(column string) setup {
	return setup{
		tables: []table{{"trees", "fid {serial}, name TEXT", "POINT"}, {"visits", "fid {serial}, name TEXT, " + column, ""}},
		seed:   "INSERT INTO trees (name) VALUES ('t1'), ('t2'), ('t3')",
	}
}

// plant adds a tree and a visit to it, both with the site's name.
func (s *site) plant(column string) {
	s.t.Helper()
	s.exec(fmt.Sprintf("INSERT INTO trees (name) VALUES ('%s'); "+
		"INSERT INTO visits (name, %s) SELECT name, fid FROM trees WHERE name = '%[1]s'", s.Name(), column))
}

func visited(column string) string {
	return "SELECT v.name, t.name FROM visits v LEFT JOIN trees t ON t.fid = v." + column + " ORDER BY 1"
}

func TestNewRowsKeepTheirNumbers(t *testing.T) {
	s := visits("objekt INTEGER")
	s.allowEdits = true
	portable(t, s, func(t *testing.T, n *network) {
		var want []string
		for round := range 4 {
			for _, at := range n.sites() {
				name := fmt.Sprint(at.Name(), round)
				at.exec(fmt.Sprintf("INSERT INTO trees (name) VALUES ('%s'); "+
					"INSERT INTO visits (name, objekt) SELECT name, fid FROM trees WHERE name = '%[1]s'", name))
				want = append(want, at.query("SELECT name, fid FROM trees WHERE name = '"+name+"'")...)
			}
			n.a.exchange()
			n.b.exchange()
		}
		n.converge()
		slices.Sort(want)
		n.expect("SELECT t.name, t.fid FROM visits v JOIN trees t ON t.fid = v.objekt AND t.name = v.name ORDER BY 1", want...)
		n.c.conflicts(0)
	})
}

func TestANumberThatMovesInASuspectColumnAsks(t *testing.T) {
	for _, column := range []string{"objekt", "tree_id"} {
		for answer, want := range map[string]string{"--reference": "b|b", "--no-reference": "b|a"} {
			t.Run(column+answer, func(t *testing.T) {
				portable(t, visits(column+" INTEGER"), func(t *testing.T, n *network) {
					for _, s := range []*site{n.a, n.b} {
						s.exec(fmt.Sprintf("INSERT INTO trees (fid, name) VALUES (4, '%s'); "+
							"INSERT INTO visits (name, %s) VALUES ('%[1]s', 4)", s.Name(), column))
					}
					n.converge()
					n.expect(visited(column), "a|a")
					c := n.c.conflicts(1)[0]
					contains(t, c.Reason, "is "+column+" a reference?", "--reference "+column+"=trees")
					_, err := n.c.Resolve(t.Context(), []string{c.ID}, node.KeepUnit())
					mentions(t, err, "a reference?")
					n.c.satchel("layer", "set", "visits", answer,
						map[string]string{"--reference": column + "=trees", "--no-reference": column}[answer])
					n.converge()
					n.expect(visited(column), "a|a", want)
					n.c.conflicts(0)
				})
			})
		}
	}
}

func TestARowThatMovedAsideIsStillTheOneMeant(t *testing.T) {
	portable(t, visits("objekt INTEGER").dense(), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO trees (name) VALUES ('b')")
		n.b.push()
		n.a.exec("INSERT INTO trees (name) VALUES ('a')")
		n.a.pull()
		n.a.expect("SELECT fid FROM trees WHERE name = 'a'", "5")
		n.b.exec("INSERT INTO trees (name) VALUES ('b2')")
		n.b.push()
		n.a.exec("INSERT INTO visits (name, objekt) VALUES ('a', 5), ('b', 4)")
		n.converge()
		n.expect(visited("objekt"))
		n.c.satchel("layer", "set", "visits", "--reference", "objekt=trees")
		// An open editor may have taken 4 for the unit's own tree, so that visit was set aside.
		n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
		n.converge()
		n.expect(visited("objekt"), "a|a", "b|b")
	})
}

func TestCentralsOwnMovedNumberInASuspectColumnAsks(t *testing.T) {
	s := visits("tree_id INTEGER")
	s.tables[0].columns, s.allowEdits = "fid INTEGER PRIMARY KEY, name TEXT", true
	n := geoPackages(t, s)
	n.c.exec("DELETE FROM trees WHERE fid = 3")
	n.c.plant("tree_id")
	n.c.exits(4, "is tree_id a reference?", "export", n.stick)
	n.c.satchel("layer", "set", "visits", "--reference", "tree_id=trees")
	n.converge()
	n.expect(visited("tree_id"), "central|central")
}

func TestAForeignKeyThatComesLaterIsLearned(t *testing.T) {
	portable(t, visits("note TEXT").dense(), func(t *testing.T, n *network) {
		n.c.exec("ALTER TABLE visits ADD COLUMN kind_id INTEGER")
		n.converge()
		// SQLite can add a foreign key only with its column.
		create := "CREATE TABLE kinds (fid serial PRIMARY KEY, name TEXT); ALTER TABLE visits ADD FOREIGN KEY (kind_id) REFERENCES trees"
		if _, isFile := n.c.db.(gpkgFile); isFile {
			create = `CREATE TABLE kinds (fid INTEGER PRIMARY KEY, name TEXT); PRAGMA writable_schema = on;
				UPDATE sqlite_master SET sql = replace(sql, 'kind_id INTEGER', 'kind_id INTEGER REFERENCES trees') WHERE name = 'visits';
				PRAGMA writable_schema = reset`
		}
		n.c.exec(create + "; ALTER TABLE visits ADD COLUMN other INTEGER REFERENCES kinds (fid)")
		n.a.plant("kind_id")
		n.b.plant("kind_id")
		n.converge()
		n.expect(visited("kind_id"), "a|a", "b|b")

		n.c.satchel("layer", "add", "kinds", "--numbers", "dense")
		n.converge()
		for _, s := range []*site{n.a, n.b} {
			s.exec(fmt.Sprintf("INSERT INTO kinds (name) VALUES ('%s'); INSERT INTO visits (name, other) VALUES ('%[1]s', 1)", s.Name()))
		}
		n.converge()
		n.expect("SELECT v.name, k.name FROM visits v JOIN kinds k ON k.fid = v.other ORDER BY 1", "a|a", "b|b")
		n.c.conflicts(0)
	})
}

func TestALearnedReferenceWidensNoPartUntilItIsConfirmed(t *testing.T) {
	portable(t, visits("note TEXT").dense(), func(t *testing.T, n *network) {
		contractor := n.join("contractor", n.sameEngine())
		n.c.changeUnit("contractor", node.UnitSettings{Layers: &[]string{"visits"}})
		contractor.exchange()
		n.c.exec("ALTER TABLE visits ADD COLUMN owner INTEGER REFERENCES trees (fid) ON DELETE CASCADE")
		n.settle()
		n.a.plant("owner")
		n.b.plant("owner")
		n.settle()
		n.expect(visited("owner"), "a|a", "b|b")
		contractor.exchange()
		sameLines(t, "the contractor's layers", contractor.layerNames(), []string{"visits"})

		contractor.exec("INSERT INTO visits (name, owner) VALUES ('unseen', 4)")
		contractor.push()
		n.a.exec("DELETE FROM visits WHERE name = 'a'; DELETE FROM trees WHERE name = 'a'")
		n.settle()
		n.expect(visited("owner"), "b|b", "unseen|a")

		n.c.tells("--reference owner=trees")
		n.c.satchel("layer", "set", "visits", "--reference", "owner=trees")
		contractor.exchange()
		contractor.expect(visited("owner"), "b|b", "unseen|a")
	})
}

func TestRelationsOfAStoredProjectAreLearned(t *testing.T) {
	portable(t, visits("objekt INTEGER").dense(), func(t *testing.T, n *network) {
		n.storeProject()
		n.a.plant("objekt")
		n.b.plant("objekt")
		n.converge()
		n.expect(visited("objekt"), "a|a", "b|b")
		n.c.conflicts(0)
	})
}

func TestAReferenceToAColumnThatIsNoKey(t *testing.T) {
	for _, target := range []string{"plot.plot_no", "plot"} {
		s := setup{
			tables: []table{
				{"plot", "fid {serial}, name TEXT, plot_no INTEGER", ""},
				{"tree", "fid {serial}, name TEXT, plot_no INTEGER", ""},
			},
			seed:   "INSERT INTO plot (name, plot_no) VALUES ('old', 2); INSERT INTO tree (name, plot_no) VALUES ('old', 2)",
			layers: node.LayerOptions{References: []node.Reference{{Column: "plot_no", Layer: target}}},
		}
		t.Run(target, func(t *testing.T) {
			portable(t, s.dense(), func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO plot (name, plot_no) VALUES ('a', 7); INSERT INTO tree (name, plot_no) VALUES ('a', 7)")
				n.b.exec("INSERT INTO plot (name, plot_no) VALUES ('b', 3); INSERT INTO tree (name, plot_no) VALUES ('b', 3)")
				n.converge()
				n.expect("SELECT t.name, p.name, t.plot_no FROM tree t JOIN plot p USING (plot_no) ORDER BY 1",
					"a|a|7", "b|b|3", "old|old|2")
				contains(t, n.c.satchel("layer", "list"), "plot_no=plot.plot_no")

				n.a.exec("DELETE FROM tree WHERE name = 'a'; DELETE FROM plot WHERE name = 'a'")
				n.b.exec("INSERT INTO tree (name, plot_no) VALUES ('late', 7)")
				n.converge()
				equal(t, "the cause", n.c.conflicts(1)[0].Code, "no-parent")
			})
		})
	}
}

func TestAReferenceWhoseTypesCannotMatchIsRefused(t *testing.T) {
	s := visits("seen DATE, who TEXT")
	s.seed += "; INSERT INTO visits (who) VALUES ('Ann')"
	s.layers.Tables = []string{"trees"}
	portable(t, s, func(t *testing.T, n *network) {
		n.c.exits(1, "seen cannot refer to trees.fid: a value of type date", "layer", "add", "visits", "--reference", "seen=trees")
		n.c.exits(1, "who cannot refer to trees.fid: that holds numbers", "layer", "add", "visits", "--reference", "who=trees")
		n.c.exits(1, `"nmae"`, "layer", "add", "visits", "--reference", "who=trees.nmae")
		n.c.satchel("layer", "add", "visits", "--reference", "who=trees.name")
	})
}

func TestKeysInAnArrayFollowTheirRows(t *testing.T) {
	const schema = `CREATE TABLE trees (fid serial PRIMARY KEY, name text);
		CREATE TABLE visits (fid serial PRIMARY KEY, name text, seen int[]);
		INSERT INTO trees (name) VALUES ('old')`
	for name, references := range map[string][]node.Reference{"named": {{Column: "seen", Layer: "trees"}}, "asked about": nil} {
		for kind, b := range map[string]engine{"gpkg": geoPackage, "postgis": postGIS} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				n := bothEngines(t, postGIS, b, schema, node.LayerOptions{All: true, Numbers: "dense", References: references})
				for _, s := range []*site{n.a, n.b} {
					s.exec(fmt.Sprintf("INSERT INTO trees (name) VALUES ('%s'); INSERT INTO visits (name, seen) VALUES ('%[1]s', '{1,2}')",
						s.Name()))
				}
				n.b.send()
				n.b.exec("UPDATE visits SET seen = '{2,1}'")
				n.settle()
				if references == nil {
					n.c.conflicts(1)
					n.c.satchel("layer", "set", "visits", "--reference", "seen=trees")
				}
				n.rest(0)
				n.expect("SELECT name, fid FROM trees ORDER BY 2", "old|1", "a|2", "b|3")
				n.expect("SELECT name, seen FROM visits ORDER BY 1", "a|{1,2}", "b|{3,1}")
			})
		}
	}
}

func TestTablesThatShareASequenceShareNoNumber(t *testing.T) {
	const schema = `CREATE SEQUENCE ids; CREATE TABLE pipe (id int PRIMARY KEY DEFAULT nextval('ids'), name text);
		CREATE TABLE valve (LIKE pipe INCLUDING ALL); INSERT INTO pipe (name) VALUES ('old'); INSERT INTO valve (name) VALUES ('old')`
	for _, numbers := range []string{"blocks", "dense"} {
		t.Run(numbers, func(t *testing.T) {
			t.Parallel()
			n := bothEngines(t, postGIS, postGIS, schema, node.LayerOptions{All: true, Numbers: numbers})
			must(t, n.c.SetAllowEdits(t.Context(), true))
			for range 2 {
				// An open form at central has drawn this one, and saves it later.
				drawn := n.c.query("SELECT nextval('ids')")[0]
				for _, s := range n.sites() {
					s.exec("INSERT INTO pipe (name) VALUES ('new'); INSERT INTO valve (name) VALUES ('new')")
				}
				n.rest(0)
				n.c.exec("INSERT INTO pipe VALUES (" + drawn + ", 'drawn')")
				n.rest(0)
				n.expect("SELECT name FROM pipe WHERE id = "+drawn, "drawn")
			}
			n.expect("SELECT count(*), count(DISTINCT id) FROM (SELECT id FROM pipe UNION ALL SELECT id FROM valve) AS both_tables",
				"16|16")
		})
	}
}

func TestAnOpenEditorsSaveDoesNotLandOnAnotherRow(t *testing.T) {
	s := visits("tree_id INTEGER REFERENCES trees (fid)")
	for name, save := range map[string]string{
		"update":    "UPDATE trees SET name = 'meant for a' WHERE fid = 4",
		"delete":    "DELETE FROM trees WHERE fid = 4",
		"new child": "INSERT INTO visits (name, tree_id) VALUES ('meant for a', 4)",
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, s.dense(), func(t *testing.T, n *network) {
				n.b.exec("INSERT INTO trees (name) VALUES ('b')")
				n.b.push()
				n.a.exec("INSERT INTO trees (name) VALUES ('a')")
				n.a.exchange()
				// A node's age gains only a few days in one run.
				for day := 3; day <= 30; day += 3 {
					n.a.later(day)
					n.a.exchange()
				}
				n.a.exec(save)
				n.converge()
				n.expect("SELECT fid, name FROM trees WHERE fid > 3 ORDER BY 1", "4|b", "5|a")
				n.expect("SELECT count(*) FROM visits", "0")
				c := n.a.conflicts(1)[0]
				equal(t, "the cause", c.Code, "renumbered")
				n.a.resolve(node.KeepCentral(), c)
				n.a.exec("UPDATE trees SET name = 'meant for b' WHERE fid = 4")
				n.converge()
				n.expect("SELECT name FROM trees WHERE fid = 4", "meant for b")
			})
		})
	}
}

func TestBlocksStayInsideANarrowKey(t *testing.T) {
	portable(t, visits("tree_id SMALLINT"), func(t *testing.T, n *network) {
		n.b.exec("INSERT INTO trees (name) VALUES ('b'); INSERT INTO visits (name) VALUES ('b')")
		n.converge()
		n.expect("SELECT fid FROM trees WHERE name = 'b'", "4")
		n.expect("SELECT count(*) FROM visits WHERE fid > 500", "1")
	})
}

func TestUnitsThatCallEachMinuteWasteFewNumbers(t *testing.T) {
	n := geoPackages(t, points())
	for _, name := range []string{"a", "b"} {
		n.c.changeUnit(name, node.UnitSettings{Every: new(time.Minute)})
	}
	for range 30 {
		for _, s := range []*site{n.a, n.b} {
			s.exec("INSERT INTO t (name) VALUES ('busy')")
			s.exchange()
		}
	}
	// The two first blocks were sized before anything was known of the units.
	n.c.expect("SELECT count(*), CASE WHEN max(fid) < 2300 THEN 'few' END FROM t", "63|few")
}

// storeProject saves at central a QGIS project in which visits.objekt refers to trees.
func (n *network) storeProject() {
	t := n.t
	source, content, literal := `<datasource>dbname='gis' table="public"."%s"</datasource><provider>postgres</provider>`, "bytea", `'\x%x'`
	if _, isFile := n.c.db.(gpkgFile); isFile {
		source, content, literal = "<datasource>./map.gpkg|layername=%s</datasource><provider>ogr</provider>", "BLOB", "'%x'"
	}
	var qgz bytes.Buffer
	archive := zip.NewWriter(&qgz)
	qgs, err := archive.Create("survey.qgs")
	must(t, err)
	_, err = fmt.Fprintf(qgs, `<qgis><relations><relation referencingLayer="v" referencedLayer="t">
			<fieldRef referencingField="objekt" referencedField="fid"/></relation></relations><projectlayers>
			<maplayer><id>t</id>`+source+`</maplayer>
			<maplayer><id>v</id>`+source+`</maplayer></projectlayers></qgis>`, "trees", "visits")
	must(t, errors.Join(err, archive.Close()))
	n.c.exec(fmt.Sprintf("CREATE TABLE qgis_projects (name TEXT, metadata TEXT, content %s); "+
		"INSERT INTO qgis_projects VALUES ('survey', '{}', "+literal+")",
		content, qgz.Bytes()))
}
