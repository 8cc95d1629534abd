package reshape

import (
	"fmt"
	"strings"
	"testing"
)

// strip returns a long polygon between the heights 0 and 4. In each of its stretches, a vertex of either side is at the height that
// a function gives. holes follow the shell.
func strip(t testing.TB, stretches int, south, north func(i int) float64, holes ...string) string {
	var ring []string
	for i := range stretches {
		ring = append(ring, fmt.Sprint(2*i, " 0"), fmt.Sprint(2*i+1, " ", south(i)))
	}
	ring = append(ring, fmt.Sprint(2*stretches, " 0"), fmt.Sprint(2*stretches, " 4"))
	for i := stretches - 1; i >= 0; i-- {
		ring = append(ring, fmt.Sprint(2*i+1, " ", north(i)), fmt.Sprint(2*i, " 4"))
	}
	rings := append([]string{strings.Join(ring, ",") + ",0 0"}, holes...)
	return wkb(t, "POLYGON(("+strings.Join(rings, "),(")+"))")
}

// every gives one height to each nth stretch, and another to the rest.
func every(n int, height, others float64) func(int) float64 {
	return func(i int) float64 {
		if i%n == 1 {
			return height
		}
		return others
	}
}

func level(height float64) func(int) float64 { return every(1, height, height) }

// ponds returns a hole for each nth stretch.
func ponds(stretches, n int) (holes []string) {
	for i := 1; i < stretches; i += n {
		holes = append(holes, strings.ReplaceAll("X 2.5,X.1 2.6,X 2.7,X 2.5", "X", fmt.Sprint(2*i+1)))
	}
	return holes
}

// spoilers are edits of a strip in which each nth run of theirs would make it invalid. Yield is to leave want.
func spoilers(t testing.TB, stretches, n int) map[string]struct{ mine, theirs, want string } {
	bays, capes := strip(t, stretches, level(0), every(n, 1, 5)), strip(t, stretches, level(0), every(n, 4, 5))
	return map[string]struct{ mine, theirs, want string }{
		"bays that cross":      {strip(t, stretches, every(n, 3, 0), level(4)), bays, capes},
		"bays that touch":      {strip(t, stretches, every(n, 1, 0), level(4)), bays, capes},
		"bays around my holes": {strip(t, stretches, level(0), level(4), ponds(stretches, n)...), bays, capes},
		"holes in my bays": {
			strip(t, stretches, every(n, 3, 0), level(4)), strip(t, stretches, level(0), every(n, 4, 5), ponds(stretches, n)...), capes,
		},
	}
}

func TestEverySoundRunStaysHoweverManyAreNot(t *testing.T) {
	const stretches = 200
	base := strip(t, stretches, level(0), level(4))
	for _, n := range []int{2, 20} {
		for name, c := range spoilers(t, stretches, n) {
			if got := Yield(base, c.mine, c.theirs, nil); got != c.want {
				t.Errorf("%s, one in %d: got %s", name, n, wkt(got))
			}
		}
	}
}

func TestRunsThatAreValidOnlyTogetherStay(t *testing.T) {
	const base = "POLYGON((0 0,4 0,8 0,12 0,16 0,20 0,24 0,24 4,20 4,16 4,12 4,8 4,4 4,0 4,0 0),(12 1,12.5 1,12 2,12 1))"
	with := func(fromTo ...string) string { return wkb(t, strings.NewReplacer(fromTo...).Replace(base)) }
	// Their bay at x = 20 touches mine.
	mine := with("20 0", "20 2")
	for name, sound := range map[string][]string{
		"both banks move past each other's course": {",4 0", ",4 6,5 -3", ",4 4", ",5 -1,4 9"},
		"a bay takes in a hole that goes":          {"12 0", "12 3", ",(12 1,12.5 1,12 2,12 1)", ""},
	} {
		theirs := with(append(sound, "20 4", "20 2")...)
		if got := Yield(with(), mine, theirs, nil); !isValid(theirs) || got != with(sound...) {
			t.Errorf("%s: got %s", name, wkt(got))
		}
	}
}

func TestALakeAndItsIslandInACapeThatBothHaveDrawnStay(t *testing.T) {
	const base = "MULTIPOLYGON(((0 0,4 0,8 0,12 0,16 0,16 4,12 4,8 4,0 4,0 0)))"
	with := func(fromTo ...string) string {
		return wkb(t, strings.NewReplacer(fromTo...).Replace(strings.Replace(base, ",4 0", ",4 -9", 1)))
	}
	const lake = "),(3 -1,6 -1,4 -5,3 -1)),((4 -2,5 -2,4 -3,4 -2)))"
	if got := Yield(wkb(t, base), with("12 0", "12 3"), with("12 4", "12 1", ")))", lake), nil); got != with(")))", lake) {
		t.Errorf("got %s", wkt(got))
	}
}

func TestRivalRepairsOfAPolygonLeaveItsOtherEdits(t *testing.T) {
	const base = "POLYGON((0 0,4 9,8 0,12 0,16 0,16 4,12 4,8 4,0 4,0 0))"
	with := func(fromTo ...string) string { return wkb(t, strings.NewReplacer(fromTo...).Replace(base)) }
	got := Prevail(with(), with("4 9", "4 1"), with("4 9", "4 2", "12 0", "12 -1"))
	if got != with("4 9", "4 1", "12 0", "12 -1") {
		t.Errorf("got %s", wkt(got))
	}
	got = Prevail(with(), with("4 9", "4 1", "12 4", "12 1"), with("4 9", "4 2", "12 0", "12 3"))
	if got != with("4 9", "4 1", "12 4", "12 1") {
		t.Errorf("with bays that cross: got %s", wkt(got))
	}
}

func BenchmarkSalvage(b *testing.B) {
	const stretches = 2000
	base := strip(b, stretches, level(0), level(4))
	for name, c := range spoilers(b, stretches, 200) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if Yield(base, c.mine, c.theirs, nil) != c.want {
					b.Fatal("other runs have stayed")
				}
			}
		})
	}
}
