package geom

import (
	"testing"

	simple "github.com/peterstace/simplefeatures/geom"
)

func fromText(t *testing.T, wkt string) []byte {
	g, err := simple.UnmarshalWKT(wkt, simple.NoValidate{})
	if err != nil {
		t.Fatal(err)
	}
	return g.AsBinary()
}

func TestRecastLosesNothing(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"POINT Z (1 2 3)", "MULTIPOINT", "MULTIPOINT Z ((1 2 3))"},
		{"MULTIPOINT ((1 2))", "POINT", "POINT (1 2)"},
		{"MULTIPOINT ((1 2), (3 4))", "POINT", ""},
		{"LINESTRING (0 0, 1 1)", "COMPOUNDCURVE", "COMPOUNDCURVE ((0 0,1 1))"},
		{"LINESTRING (0 0, 1 1)", "MULTIPOLYGON", ""},
		{"MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))", "MULTICURVE", "MULTICURVE ((0 0,1 1),(2 2,3 3))"},
		{"POLYGON EMPTY", "MULTIPOLYGON", "MULTIPOLYGON EMPTY"},
		{"MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))", "CURVEPOLYGON", "CURVEPOLYGON ((0 0,1 0,1 1,0 0))"},
		{"GEOMETRYCOLLECTION (POINT (1 2))", "MULTIPOINT", "MULTIPOINT ((1 2))"},
	} {
		out, ok := Recast(fromText(t, c.from), Code(c.to))
		got, _ := Text(out)
		if ok != (c.want != "") || got != c.want {
			t.Errorf("%s as %s: got %q, %t", c.from, c.to, got, ok)
		}
	}
}

func TestOnlyZerosAreDroppedExactly(t *testing.T) {
	for _, c := range []struct {
		from, want  string
		z, m, exact bool
	}{
		{from: "LINESTRING Z (0 0 0, 1 1 0)", want: "LINESTRING (0 0,1 1)", exact: true},
		{from: "LINESTRING Z (0 0 0, 1 1 5)", want: "LINESTRING (0 0,1 1)"},
		{from: "POINT ZM (1 2 0 4)", want: "POINT M (1 2 4)", m: true, exact: true},
		{from: "MULTIPOINT M ((1 2 4))", want: "MULTIPOINT ZM ((1 2 0 4))", z: true, m: true},
		{from: "POINT EMPTY", want: "POINT Z EMPTY", z: true, exact: true},
	} {
		out, exact, err := WithDimensions(fromText(t, c.from), c.z, c.m)
		if got, _ := Text(out); err != nil || got != c.want || exact != c.exact {
			t.Errorf("%s: got %q, %t, %v", c.from, got, exact, err)
		}
	}
}
