package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// fromSample is a network on a copy of one of the sample files.
func fromSample(t *testing.T, name string) setup {
	content, err := os.ReadFile(filepath.Join(testData(t), name))
	must(t, err)
	return setup{prepare: func(db database) { must(t, os.WriteFile(db.Address(), content, 0o600)) }}
}

// TestRealFiles has the files in ordinary/.
func TestNoSampleFileRaisesAQuestion(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"projects/planes/geo-layers.gpkg", "projects/planes/constraint-layers.gpkg", "projects/relations/db.gpkg",
		"bench/osm_portoalegre_lines.gpkg", "bench/osm_bayreuth_polygons.gpkg",
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, fromSample(t, name))
			for _, u := range []*site{n.a, n.b} {
				gdal[any](t, "edit.py", append([]string{u.db.Address(), u.Name()}, n.c.layerNames()...)...)
			}
			n.converge()
			n.c.conflicts(0)
		})
	}
}

func TestTowersStayOnTheirAirports(t *testing.T) {
	const towers = `SELECT t.Code, a.name FROM "airport-towers" t JOIN airports a ON a.fid = t.airport_fk
		WHERE a.name IN ('a', 'b') ORDER BY 1`
	t.Parallel()
	for _, numbers := range []string{"blocks", "dense"} {
		t.Run(numbers, func(t *testing.T) {
			s := fromSample(t, "projects/planes/geo-layers.gpkg")
			s.layers.Numbers = numbers
			n := geoPackages(t, s)
			for _, u := range []*site{n.a, n.b} {
				for _, sql := range []string{
					"INSERT INTO airports (name) VALUES ('%s')",
					`INSERT INTO "airport-towers" (Code, airport_fk) SELECT name, fid FROM airports WHERE name = '%s'`,
				} {
					run(t, "ogrinfo", u.db.Address(), "-sql", fmt.Sprintf(sql, u.Name()))
				}
			}
			n.converge()
			if numbers == "dense" {
				n.expect(towers, "a|a")
				contains(t, n.c.conflicts(1)[0].Reason, "--reference airport_fk=airports")
				n.c.satchel("layer", "set", "airport-towers", "--reference", "airport_fk=airports")
				n.converge()
			}
			n.expect(towers, "a|a", "b|b")
		})
	}
}

func TestARelationToAColumnBesideTheKeyIsNotTakenForOneToTheKey(t *testing.T) {
	n := geoPackages(t, fromSample(t, "projects/relations/db.gpkg").dense())
	n.c.exits(1, "say which is meant: --reference mainFK=main.pk", "layer", "set", "sub", "--reference", "mainFK=main")
	n.c.satchel("layer", "set", "sub", "--reference", "mainFK=main.pk")
	n.converge()
	next := n.c.query("SELECT max(fid) + 1 FROM main")[0]
	n.a.exec("INSERT INTO main (pk) VALUES (70); INSERT INTO sub (pk, mainFK) VALUES (70, 70)")
	n.b.exec("INSERT INTO main (pk) VALUES (" + next + "); INSERT INTO sub (pk, mainFK) VALUES (71, " + next + ")")
	n.converge()
	n.expect("SELECT pk, mainFK FROM sub WHERE length(pk) = 2 ORDER BY 1", "70|70", "71|"+next)
}
