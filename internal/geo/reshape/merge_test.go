package reshape

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

func wkb(t testing.TB, wkt string) string {
	t.Helper()
	if wkt == "" {
		return ""
	}
	g, err := sf.UnmarshalWKT(wkt, sf.NoValidate{})
	if err != nil {
		t.Fatal(err)
	}
	return string(g.AsBinary())
}

func wkt(shape string) string {
	text, _ := geom.Text([]byte(shape))
	return text
}

const (
	road    = "LINESTRING(0 0,1 0,2 0,3 0,4 0,5 0)"
	octagon = "POLYGON((0 0,4 0,8 0,8 4,8 8,4 8,0 8,0 4,0 0))"
	square  = "(0 0,9 0,9 9,0 9,0 0)"
	island  = "(20 0,29 0,29 9,20 9,20 0)"
	pond    = "(1 1,3 1,3 3,1 3,1 1)"
	well    = "(6 6,8 6,8 8,6 8,6 6)"
)

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct{ base, mine, theirs, want string }{
		"the two ends": {
			road, "LINESTRING(0 1,1 0,2 0,3 0,4 0,5 0)", "LINESTRING(0 0,1 0,2 0,3 0,4 0,5 1,6 1)",
			"LINESTRING(0 1,1 0,2 0,3 0,4 0,5 1,6 1)",
		},
		"one vertex between": {
			road, "LINESTRING(0 0,2 0,3 0,4 0,5 0)", "LINESTRING(0 0,1 0,2 0,3 1,4 0,5 0)", "LINESTRING(0 0,2 0,3 1,4 0,5 0)",
		},
		"neighbours": {road, "LINESTRING(0 0,1 1,2 0,3 0,4 0,5 0)", "LINESTRING(0 0,1 0,2 1,3 0,4 0,5 0)", ""},
		"one edge":   {road, "LINESTRING(0 0,0.2 1,1 0,2 0,3 0,4 0,5 0)", "LINESTRING(0 0,0.8 1,1 0,2 0,3 0,4 0,5 0)", ""},
		"the same and more": {
			road, "LINESTRING(0 1,1 0,2 1,3 0,4 0,5 0)", "LINESTRING(0 0,1 0,2 1,3 0,4 1,5 0)", "LINESTRING(0 1,1 0,2 1,3 0,4 1,5 0)",
		},
		"a line keeps its new direction": {
			road, "LINESTRING(5 0,4 1,3 0,2 0,1 0,0 0)", "LINESTRING(0 1,1 0,2 0,3 0,4 0,5 0)", "LINESTRING(5 0,4 1,3 0,2 0,1 0,0 1)",
		},
		"heights and measures": {
			"LINESTRING ZM(0 0 1 0,1 0 1 1,2 0 1 2)", "LINESTRING ZM(0 0 7 0,1 0 1 1,2 0 1 2)", "LINESTRING ZM(0 0 1 0,1 0 1 1,2 0 1 9)",
			"LINESTRING ZM(0 0 7 0,1 0 1 1,2 0 1 9)",
		},
		"a height against a move": {
			"LINESTRING Z(0 0 1,1 0 1,2 0 1)", "LINESTRING Z(0 0 7,1 0 1,2 0 1)", "LINESTRING Z(0 1 1,1 0 1,2 0 1)", "",
		},
		"a new dimension": {"LINESTRING(0 0,1 0,2 0)", "LINESTRING Z(0 0 0,1 0 0,2 0 0)", "LINESTRING(0 1,1 0,2 0)", ""},
		"a collapse":      {"LINESTRING(0 0,1 0,2 0)", "LINESTRING(1 0,2 0)", "LINESTRING(0 0,1 0)", ""},
		"a ring's first vertex": {
			octagon, "POLYGON((1 1,4 0,8 0,8 4,8 8,4 8,0 8,0 4,1 1))", "POLYGON((0 0,4 0,8 0,8 4,9 9,4 8,0 8,0 4,0 0))",
			"POLYGON((1 1,4 0,8 0,8 4,9 9,4 8,0 8,0 4,1 1))",
		},
		"a restarted and a reversed ring": {
			octagon, "POLYGON((8 4,8 8,4 8,0 8,0 4,0 0,4 1,8 0,8 4))", "POLYGON((0 8,4 9,8 8,8 4,8 0,4 0,0 0,0 4,0 8))",
			"POLYGON((0 0,0 4,0 8,4 9,8 8,8 4,8 0,4 1,0 0))",
		},
		"neighbours across the start": {
			octagon, "POLYGON((1 1,4 0,8 0,8 4,8 8,4 8,0 8,0 4,1 1))", "POLYGON((0 0,4 0,8 0,8 4,8 8,4 8,0 8,1 4,0 0))", "",
		},
		"borders that cross": {
			octagon, "POLYGON((0 0,4 6,8 0,8 4,8 8,4 8,0 8,0 4,0 0))", "POLYGON((0 0,4 0,8 0,8 4,8 8,4 2,0 8,0 4,0 0))", "",
		},
		"holes, in another order": {
			"POLYGON(" + square + "," + pond + "," + well + ")", "POLYGON(" + square + "," + well + ",(1 1,3 1,4 4,1 3,1 1))",
			"POLYGON(" + square + "," + pond + ")", "POLYGON(" + square + ",(1 1,3 1,4 4,1 3,1 1))",
		},
		"a hole that is filled and reshaped": {
			"POLYGON(" + square + "," + pond + ")", "POLYGON(" + square + ")", "POLYGON(" + square + ",(1 1,3 1,4 4,1 3,1 1))", "",
		},
		"a hole that is filled and joined to another": {
			"POLYGON(" + square + "," + pond + "," + well + ")", "POLYGON(" + square + "," + pond + ")",
			"POLYGON(" + square + ",(1 1,3 1,8 6,8 8,6 8,1 3,1 1))", "",
		},
		"a hole that is filled and opened to the outside": {
			"POLYGON(" + square + "," + well + ")", "POLYGON(" + square + ")", "POLYGON((0 0,9 0,9 9,8 8,8 6,6 6,6 8,0 9,0 0))", "",
		},
		"a hole that is left outside": {
			"POLYGON(" + square + ")", "POLYGON(" + square + "," + well + ")", "POLYGON((0 0,9 0,0 9,0 0))", "",
		},
		"a part against a vertex": {
			"POLYGON(" + square + ")", "MULTIPOLYGON((" + island + "),(" + square + "))", "POLYGON((0 0,9 0,8 8,0 9,0 0))",
			"MULTIPOLYGON((" + island + "),((0 0,9 0,8 8,0 9,0 0)))",
		},
		"a whole move against a part": {
			"MULTIPOLYGON((" + square + "))", "MULTIPOLYGON((" + pond + "))", "MULTIPOLYGON((" + square + "),(" + island + "))", "",
		},
		"two of many points": {"MULTIPOINT(0 0,1 1,2 2)", "MULTIPOINT(0 5,1 1,2 2)", "MULTIPOINT(0 0,1 1)", "MULTIPOINT(0 5,1 1)"},
		"one of many points": {"MULTIPOINT(0 0,1 1)", "MULTIPOINT(0 5,1 1)", "MULTIPOINT(0 6,1 1)", ""},
		"a point":            {"POINT(0 0)", "POINT(1 0)", "POINT(0 1)", ""},
		"a collection":       {"GEOMETRYCOLLECTION(" + road + ")", "GEOMETRYCOLLECTION(" + road + ",POINT(1 1))", road, ""},
	} {
		for _, sides := range [][2]string{{c.mine, c.theirs}, {c.theirs, c.mine}} {
			got, ok := Merge(wkb(t, c.base), wkb(t, sides[0]), wkb(t, sides[1]))
			if got != wkb(t, c.want) || ok != (c.want != "") {
				t.Errorf("%s: got %s, want %s", name, wkt(got), c.want)
			}
		}
	}
}

func TestCurvesDoNotMerge(t *testing.T) {
	curve := func(line string) string { return "\x01\x08" + wkb(t, line)[2:] }
	base := curve("LINESTRING(0 0,1 1,2 0,3 1,4 0)")
	if got, ok := Merge(base, curve("LINESTRING(0 0,1 2,2 0,3 1,4 0)"), curve("LINESTRING(0 0,1 1,2 0,3 2,4 0)")); ok {
		t.Errorf("got %s", wkt(got))
	}
}

func TestYield(t *testing.T) {
	const theirs = "LINESTRING(0 1,1 0,2 1,3 0,4 1,5 0)"
	for name, c := range map[string]struct {
		mine   string
		undone *Change
		want   string
	}{
		"to nothing":   {road, nil, theirs},
		"to a clash":   {"LINESTRING(0 0,1 0,2 7,3 0,4 0,5 0)", nil, "LINESTRING(0 1,1 0,2 0,3 0,4 1,5 0)"},
		"to its tie":   {road, NewChange(wkb(t, "POINT(4 0)"), wkb(t, "POINT(4 1)")), "LINESTRING(0 1,1 0,2 1,3 0,4 0,5 0)"},
		"to a new one": {"LINESTRING(7 7,8 8)", nil, road},
	} {
		if got := Yield(wkb(t, road), wkb(t, c.mine), wkb(t, theirs), c.undone); got != wkb(t, c.want) {
			t.Errorf("%s: got %s, want %s", name, wkt(got), c.want)
		}
	}
}

func TestTied(t *testing.T) {
	const west, east, both = "POLYGON((0 0,1 0,1 1,0 1,0 0))", "POLYGON((1 0,2 0,2 1,1 1,1 0))", "POLYGON((0 0,2 0,2 1,0 1,0 0))"
	for name, c := range map[string]struct {
		a, b                  [2]string
		inLayer, acrossLayers bool
	}{
		"a merge":                 {[2]string{west, both}, [2]string{east, ""}, true, true},
		"a merge as a new row":    {[2]string{"", both}, [2]string{east, ""}, true, false},
		"a split":                 {[2]string{both, west}, [2]string{"", east}, true, true},
		"two deletes":             {[2]string{west, ""}, [2]string{east, ""}, false, false},
		"two new neighbours":      {[2]string{"", west}, [2]string{"", east}, false, false},
		"a new one beside a gap":  {[2]string{"", west}, [2]string{east, ""}, false, false},
		"a neighbour's far side":  {[2]string{west, ""}, [2]string{east, "POLYGON((1 0,3 0,2 1,1 1,1 0))"}, false, false},
		"a junction and a valve":  {[2]string{road, "LINESTRING(0 1,1 0,5 0)"}, [2]string{"POINT(0 0)", "POINT(0 1)"}, true, true},
		"half of a deleted line":  {[2]string{"LINESTRING(0 0,2 2)", ""}, [2]string{"", "LINESTRING(1 1,2 2)"}, true, false},
		"a line from its end":     {[2]string{"LINESTRING(0 0,2 2)", ""}, [2]string{"", "LINESTRING(2 2,3 3)"}, false, false},
		"points that leave (0 0)": {[2]string{"POINT(0 0)", "POINT(1 1)"}, [2]string{"POINT(0 0)", "POINT(2 2)"}, false, false},
		"a junction that is raised": {
			[2]string{"LINESTRING Z(0 0 1,1 0 1)", "LINESTRING Z(0 0 1,1 0 5)"},
			[2]string{"LINESTRING Z(1 0 1,2 0 1)", "LINESTRING Z(1 0 5,2 0 1)"},
			true, true,
		},
		"a sliver that is split off": {
			[2]string{"POLYGON((0 0,1 -0.000001,2 0,1 1,0 0))", "POLYGON((0 0,2 0,1 1,0 0))"},
			[2]string{"", "POLYGON((0 0,1 -0.000001,2 0,0 0))"},
			true, false,
		},
		"a sliver that is merged away": {
			[2]string{"POLYGON((0 0,2 0,1 1,0 0))", "POLYGON((0 0,1 -0.000000001,2 0,1 1,0 0))"},
			[2]string{"POLYGON((0 0,1 -0.000000001,2 0,0 0))", ""},
			true, false,
		},
		"a sliver that is deleted beside an edit": {
			[2]string{"POLYGON((0 0,2 0,1 1,0 0))", "POLYGON((0 0,2 0,1 2,0 0))"},
			[2]string{"POLYGON((0 0,1 -0.000001,2 0,0 0))", ""},
			false, false,
		},
		"points that move alike": {[2]string{"POINT(0 0)", "POINT(1 1)"}, [2]string{"POINT(0 0)", "POINT(1 1)"}, true, true},
	} {
		a, b := NewChange(wkb(t, c.a[0]), wkb(t, c.a[1])), NewChange(wkb(t, c.b[0]), wkb(t, c.b[1]))
		if got := [3]bool{Tied(a, b, true), Tied(b, a, true), Tied(a, b, false)}; got != [3]bool{c.inLayer, c.inLayer, c.acrossLayers} {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

// FuzzMerge demands that a merge is symmetric, and that what Yield leaves always merges.
func FuzzMerge(f *testing.F) {
	f.Add([]byte("abcdefgh"), []byte("abXdefgh"), []byte("hgYedcba"), true)
	f.Add([]byte("abcabc"), []byte("abc"), []byte("cabcab"), false)
	f.Fuzz(func(t *testing.T, b, m, o []byte, ring bool) {
		shape := func(vertices []byte) string {
			p := geom.Parts{Shape: geom.Shape{Type: geom.LineString}, Multi: true, Members: []geom.Member{{""}}}
			for _, v := range vertices {
				if last := &p.Members[len(p.Members)-1][0]; v != 0 {
					*last += vertex(float64(v%16), float64(v/16))
				} else {
					p.Members = append(p.Members, geom.Member{""})
				}
			}
			for _, member := range p.Members {
				if ring && member[0] != "" {
					p.Type, member[0] = geom.Polygon, member[0]+member[0][:planar]
				}
			}
			return p.Join()
		}
		base, mine, theirs := shape(b), shape(m), shape(o)
		one, _ := Merge(base, mine, theirs)
		if other, _ := Merge(base, theirs, mine); one != other {
			t.Fatalf("%s or %s", wkt(one), wkt(other))
		}
		if _, ok := Merge(base, mine, Yield(base, mine, theirs, NewChange(base, mine))); !ok {
			t.Fatal("what is left does not merge")
		}
	})
}

func vertex(x, y float64) string {
	return string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, math.Float64bits(x)), math.Float64bits(y)))
}

func BenchmarkMergeLongLine(b *testing.B) {
	const n = 1_000_000
	line := func(moved func(i int) bool, reversed bool) string {
		var path []byte
		for i := range n {
			if reversed {
				i = n - 1 - i
			}
			y := math.Sin(float64(i))
			if moved(i) {
				y += 5
			}
			path = append(path, vertex(float64(i), y)...)
		}
		return geom.Parts{Shape: geom.Shape{Type: geom.LineString}, Members: []geom.Member{{string(path)}}}.Join()
	}
	base := line(func(int) bool { return false }, false)
	for name, sides := range map[string][2]string{
		"the ends":    {line(func(i int) bool { return i < 3 }, false), line(func(i int) bool { return i > n-3 }, false)},
		"every tenth": {line(func(i int) bool { return i%10 == 0 }, false), line(func(i int) bool { return i%10 == 5 }, false)},
		"reversed":    {line(func(i int) bool { return i < 3 }, true), line(func(i int) bool { return i > n-3 }, false)},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, ok := Merge(base, sides[0], sides[1]); !ok {
					b.Fatal("no merge")
				}
			}
		})
	}
}

func TestYieldTakesOutOnlyThePartsAtStake(t *testing.T) {
	// Each part is given by its place along a line.
	const base = "0 10 20 30"
	for _, kind := range []struct{ multi, part string }{
		{"MULTIPOINT", "(X 0)"}, {"MULTILINESTRING", "(X 0,X.5 1)"}, {"MULTIPOLYGON", "((X 0,X.5 0,X.5 1,X 0))"},
	} {
		shape := func(places string) string {
			var parts []string
			for x := range strings.FieldsSeq(places) {
				parts = append(parts, strings.ReplaceAll(kind.part, "X", x))
			}
			return wkb(t, kind.multi+"("+strings.Join(parts, ",")+")")
		}
		for name, c := range map[string]struct {
			mine, theirs string
			undone       *Change
			want         string
		}{
			"another was moved":          {"1 10 20 30", "2 10 20 32", nil, "0 10 20 32"},
			"another was added":          {"1 10 20 30", "2 10 20 30 50", nil, "0 10 20 30 50"},
			"another was added close by": {"1 10 20 30", "3 10 20 30 2", nil, "0 10 20 30 2"},
			"another was removed":        {"1 20 30", "2 10 30", nil, "0 10 30"},
			"both made the same move":    {"1 10 20 30 60", "1 10 20 30 50", nil, "0 10 20 30 50"},
			"both removed the same":      {"10 20 30", "10 20", nil, "10 20"},
			"it was moved far":           {"1 10 20 30", "70 10 20 30 50", nil, "0 10 20 30 50"},
			"it was removed":             {"1 10 20 30", "10 20 30 50", nil, "10 20 30 50 0"},
			"the parts were reordered":   {"1 10 20 30", "30 12 2 20", nil, "30 12 0 20"},
			"all were shifted":           {"0 11 20 30", "7 17 27 37", nil, base},
			"all but one were shifted":   {"0 11 20 30", "7 17 27 30 50", nil, "7 10 27 30 50"},
			"one of two is tied":         {base, "2 12 20 30", NewChange(shape("0"), shape("2")), "0 12 20 30"},
			"only its place is tied":     {base, "2 12 20 30", NewChange(shape("90"), shape("2")), "0 12 20 30"},
			"none is tied":               {base, "2 12 20 30", NewChange(shape("90"), shape("91")), "2 12 20 30"},
			"a removal is tied":          {base, "20 30", NewChange(shape("0"), shape("2")), "20 30 0"},
			"an addition is tied":        {base, base + " 50 60", NewChange(shape("90"), shape("50")), base + " 60"},
		} {
			if got := Yield(shape(base), shape(c.mine), shape(c.theirs), c.undone); got != shape(c.want) {
				t.Errorf("%s, %s: got %s, want %s", kind.multi, name, wkt(got), c.want)
			}
		}
	}
}

func TestOnlyTheRunsThatWouldMakeAPolygonInvalidGo(t *testing.T) {
	const base = "POLYGON((0 0,4 0,8 0,12 0,16 0,16 4,12 4,8 4,4 4,0 4,0 2,0 0))"
	with := func(fromTo ...string) string { return strings.NewReplacer(fromTo...).Replace(base) }
	for name, c := range map[string]struct {
		mine, theirs string
		undone       *Change
		want         string
	}{
		"two bays cross": {
			with(",4 0", ",4 3"), with(",4 4", ",4 1", "12 0", "12 -1", "0 2", "-1 2"), nil, with("12 0", "12 -1", "0 2", "-1 2"),
		},
		"a hole lies in a bay": {
			with(",4 0", ",4 3"), with("12 0", "12 -1", "))", "),(4 1,4.5 1,4 2,4 1))"), nil, with("12 0", "12 -1"),
		},
		"a bay lies in a cape that is undone": {
			base, with(",4 0", ",4 -5", ",4 4", ",4 -1", "12 0", "12 -1"),
			NewChange(wkb(t, "POINT(4 0)"), wkb(t, "POINT(4 -5)")), with("12 0", "12 -1"),
		},
		"there are no others": {with(",4 0", ",4 3"), with(",4 4", ",4 1"), nil, base},
	} {
		if got := Yield(wkb(t, base), wkb(t, c.mine), wkb(t, c.theirs), c.undone); got != wkb(t, c.want) {
			t.Errorf("%s: got %s, want %s", name, wkt(got), c.want)
		}
	}
}

func TestASplitOrAJoinOfPartsGoesWhole(t *testing.T) {
	lines := func(parts string) string { return wkb(t, "MULTILINESTRING("+parts+")") }
	const (
		apart  = "(0 0,1 0,2 0),(4 0,5 0,6 0),(8 0,9 0)"
		joined = "(0 0,1 0,2 0,4 0,5 0,6 0),(8 0,9 0)"
		others = "(0 0,1 0,2 0),(4 0,5 0,6 0,8 0,9 0)"
	)
	for name, c := range map[string]struct{ base, mine, theirs, want string }{
		"a join at a moved end": {
			apart, "(0 0,1 0,2 1),(4 0,5 0,6 0),(8 0,9 0)", "(0 0,1 0,2 0,4 0,5 0,6 0),(8 0,9 1)", "(0 0,1 0,2 1),(8 0,9 1),(4 0,5 0,6 0)",
		},
		"a join of an edited part": {apart, "(0 0,1 0,2 0),(4 0,5 1,6 0),(8 0,9 0)", joined, "(0 0,1 0,2 0),(8 0,9 0),(4 0,5 1,6 0)"},
		"a join of a deleted part": {apart, "(0 0,1 0,2 0),(8 0,9 0)", joined, "(0 0,1 0,2 0),(8 0,9 0)"},
		"a rival join":             {apart, others, joined, others},
		"a split of an edited half": {
			joined, "(0 0,1 0,2 0,4 0,5 1,6 0),(8 0,9 0)", "(0 0,1 0,2 0),(4 0,5 0,6 0),(8 0,9 1)", "(0 0,1 0,2 0,4 0,5 1,6 0),(8 0,9 1)",
		},
		"a split beside a deleted part": {
			"(0 0,3 0,6 0,9 0),(9 0,12 0),(20 0,25 0)", "(0 1,3 1,6 1,9 1),(9 0,12 0),(20 0,25 0)", "(0 0,3 0,6 0),(6 0,9 0),(20 0,25 0)",
			"(0 1,3 1,6 1,9 1),(9 0,12 0),(20 0,25 0)",
		},
		"a split beside a moved part": {
			"(0 0,3 0,6 0,9 0),(9 0,12 0,15 0),(20 0,25 0)", "(0 0,3 0,6 0,9 0),(9 0,12 0,15 2),(20 0,25 0)",
			"(0 0,3 0,6 0),(9 1,12 1,15 1),(20 0,25 0),(6 0,9 0)", "(0 0,3 0,6 0),(9 0,12 0,15 2),(20 0,25 0),(6 0,9 0)",
		},
		"a junction moved over a deleted stretch": {
			"(0 0,1 0,2 0,3 0,4 0),(4 0,5 0,6 0)", "(0 0,1 0,2 0),(4 0,5 0,6 0)", "(0 0,1 0,2 0),(2 0,3 0,4 0,5 0,6 0)",
			"(0 0,1 0,2 0),(4 0,5 0,6 0)",
		},
		"a stretch passed to two branches": {
			"(0 0,1 0,2 0,3 0,4 0),(4 0,5 1,6 2),(4 0,5 -1,6 -2)", "(0 0,1 0,2 0),(2 0,3 0,4 0,5 1,6 2),(4 0,5 -1,6 -2)",
			"(0 0,1 0,2 0),(4 0,5 1,6 2),(2 0,3 0,4 0,5 -1,6 -2)", "(0 0,1 0,2 0),(2 0,3 0,4 0,5 1,6 2),(4 0,5 -1,6 -2)",
		},
		"a split of a deleted half": {joined, "(0 0,1 0,2 0),(8 0,9 0)", apart, "(0 0,1 0,2 0),(8 0,9 0)"},
	} {
		if merged, ok := Merge(lines(c.base), lines(c.mine), lines(c.theirs)); ok {
			t.Errorf("%s merges, to %s", name, wkt(merged))
		}
		if got := Prevail(lines(c.base), lines(c.mine), lines(c.theirs)); got != lines(c.want) {
			t.Errorf("%s: got %s, want %s", name, wkt(got), c.want)
		}
	}
}

func TestANewPartIsNotTakenForTheDeletedOneAtWhoseEndItStarts(t *testing.T) {
	base, mine := wkb(t, "MULTILINESTRING((0 0,2 0,4 0,6 0),(6 0,9 0))"), wkb(t, "MULTILINESTRING((0 1,2 0,4 0,6 0),(6 0,9 0))")
	if merged, ok := Merge(base, mine, wkb(t, "MULTILINESTRING((6 0,9 0),(6 0,9 9,15 15,20 20))")); ok {
		t.Errorf("an edit of a deleted part merges, to %s", wkt(merged))
	}
}

func TestCatchingUpWithACutMakesSeveralPartsOfOne(t *testing.T) {
	origin := wkb(t, "POLYGON((0 0,4 0,6 0,7 1,6 2,4 2,0 2,0 0))")
	present := wkb(t, "MULTIPOLYGON(((2 0,4 0,6 0,7 1,6 2,4 2,2 2,2 0)),((0 0,1 0,1 2,0 2,0 0)))")
	lost, _ := LostAndGained(origin, present)
	if got := CatchUp(origin, present, map[uint64]bool{lost[0]: true}); NewChange(got, present) != nil {
		t.Errorf("got %s", wkt(got))
	}
}

func TestAVertexThatIsRaisedAsItChangesHandsStillTies(t *testing.T) {
	// Two parcels on either side of y = 0 each take over the one east of them. All four have a vertex at x = 4.
	merge := func(y, height string) (heir, deleted *Change) {
		shape := func(ring string) string {
			return wkb(t, "POLYGON Z(("+strings.NewReplacer("Y", y, "H", height).Replace(ring)+"))")
		}
		west, east := shape("0 0 1,2 0 1,2 Y 1,0 0 1"), shape("2 0 1,4 0 1,2 Y 1,2 0 1")
		return NewChange(west, shape("0 0 1,2 0 1,4 0 H,2 Y 1,0 0 1")), NewChange(east, "")
	}
	for height, want := range map[string]bool{"1": false, "7": true} {
		north, northEast := merge("2", height)
		south, southEast := merge("-2", height)
		followers := north.Followers([]*Change{north, northEast, south, southEast})
		if got := followers(south) != nil; got != want {
			t.Errorf("at a height of %s: tied is %v", height, got)
		}
	}
}
