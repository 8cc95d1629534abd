package changes

import (
	"strings"
	"testing"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/wire"
)

func TestAChangeOfShapeInWords(t *testing.T) {
	shape := func(wkt string) wire.Value {
		g, err := sf.UnmarshalWKT(wkt, sf.NoValidate{})
		if err != nil {
			t.Fatal(err)
		}
		return wire.Value{Kind: wire.Geometry, Data: string(g.AsBinary())}
	}
	const square = "POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0))"
	for after, want := range map[string]string{
		"POLYGON ((-3 -4, 10 0, 10 10, 0 10, -3 -4))":                   "1 vertex moved 5 map units",
		"POLYGON ((0 0, 11 0, 10 14.2, 0 12, 0 0))":                     "3 vertices moved, up to 4.2 map units",
		"POLYGON ((2 0, 12 0, 12 10, 2 10, 2 0))":                       "moved 2 map units",
		"POLYGON ((0 0, 5 -1, 10 0, 10 10, 0 10, 0 0))":                 "1 vertex added; reaches 1 map units further",
		"LINESTRING (0 0, 10 0, 10 10, 0 10, 0 0)":                      "became a linestring; 1 vertex added",
		"POLYGON ((0 0, 0 10, 10 10, 10 0, 0 0))":                       "the same vertices, joined in another order",
		"POLYGON ((0 0, 10 0, 10 10, 0 10, 0 0), (1 1, 2 1, 2 2, 1 1))": "1 part or ring added; 3 vertices added",
		"POLYGON EMPTY": "shape removed",
		square:          "",
	} {
		if got := NewRuler(wire.CRS{}).Words(shape(square), shape(after)); got != want {
			t.Errorf("%s: got %q, want %q", after, got, want)
		}
	}
}

func TestExcerptsShowWhereEachTextDiffers(t *testing.T) {
	long := strings.Repeat("é", 100)
	got := strings.Join(Excerpts(9, long+"è one", long+"é two", "short"), "|")
	if want := "...éééè one|...éééé two|short"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
