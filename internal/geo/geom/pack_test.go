package geom

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func size(wkbs []string) int { return len(strings.Join(wkbs, "")) }

// repack returns the bytes that wkbs take in payload 1, before any compression. It also tries payload 2, and shrinking.
func repack(t *testing.T, wkbs []string) int {
	t.Helper()
	writer, reader := new(Memory), new(Memory)
	repackWith(t, wkbs, writer, reader)
	repackWith(t, wkbs, writer, reader)
	var s Shrinker
	for _, wkb := range wkbs {
		shrunk, isWKB := s.Append(nil, []byte(wkb))
		if got, ok := Expand(nil, shrunk); !isWKB || !ok || string(got) != wkb {
			t.Fatalf("%x was shrunk, and came back as %x", wkb, got)
		}
	}
	packed := repackWith(t, wkbs, nil, nil)
	if _, err := Unpack(packed, len(wkbs), size(wkbs)-1, nil); err == nil {
		t.Error("more was unpacked than there was room for")
	}
	return size(packed[:])
}

func repackWith(t *testing.T, wkbs []string, writer, reader *Memory) Packed {
	t.Helper()
	packed, err := Pack(wkbs, writer)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Unpack(packed, len(wkbs), size(wkbs), reader); err != nil || !slices.Equal(got, wkbs) {
		t.Fatalf("%x came back as %x, %v", wkbs, got, err)
	}
	return packed
}

func TestAShapeOfAnEarlierColumnIsOnlyPointedTo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	noisy := func(k int64) float64 { return float64(k) / math.Pi }
	line, writer, reader := walkOf(r, 1000, 2, noisy), new(Memory), new(Memory)
	repackWith(t, []string{line}, writer, reader)
	repackWith(t, []string{walkOf(r, 3*shortReach, 2, noisy)}, writer, reader)
	if again := repackWith(t, []string{line}, writer, reader); len(again[rawBits]) > 100 {
		t.Errorf("the second time it takes %d bytes of bits", len(again[rawBits]))
	}
}

func TestHalvedTenthsHaveAGrid(t *testing.T) {
	line := walkOf(rand.New(rand.NewPCG(1, 0)), 5000, 2, func(k int64) float64 { return float64(k%1e6) / 10240 })
	packed := repackWith(t, []string{line}, new(Memory), new(Memory))
	if each := float64(size(packed[:])) / 10000; each > 1.8 {
		t.Errorf("they take %.2f bytes each", each)
	}
}

func everySample() (wkbs []string) {
	for _, s := range samples(little) {
		wkbs = append(wkbs, string(s.wkb))
	}
	return wkbs
}

func TestEveryTypeIsPacked(t *testing.T) {
	repack(t, everySample())
	for _, wkb := range everySample() {
		repack(t, []string{wkb})
	}
}

// walkOf returns a line whose ordinates are spell(k), for whole numbers k that wander by up to 500.
func walkOf(r *rand.Rand, vertices, dimensions int, spell func(int64) float64) string {
	at := []int64{115754743, 500347841, 4000, 0}
	var ordinates []float64
	for i := range vertices * dimensions {
		at[i%dimensions] += r.Int64N(1000) - 500
		ordinates = append(ordinates, spell(at[i%dimensions]))
	}
	return string(little.of(uint32([]int{2, 1002, 3002}[dimensions-2]), little.n(uint32(vertices)), little.xy(ordinates...)))
}

func TestCoordinatesTakeWhatTheirPrecisionNeeds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for name, c := range map[string]struct {
		spell func(int64) float64
		bytes float64
	}{
		"degrees":           {func(k int64) float64 { return float64(k) / 1e7 }, 1.8},
		"multiplied":        {func(k int64) float64 { return float64(k) * 1e-7 }, 2.5},
		"millimetres":       {func(k int64) float64 { return float64(k) / 1e3 }, 1.8},
		"from an origin":    {func(k int64) float64 { return float64(k+54e9)/1e4 - 54e5 }, 3.5},
		"single precision":  {func(k int64) float64 { return float64(float32(k) / 7) }, 1.3},
		"reprojected":       {func(k int64) float64 { return float64(k) / math.Pi }, 5.1},
		"negative decimals": {func(k int64) float64 { return float64(-k) / 1e7 }, 1.8},
	} {
		if each := float64(repack(t, []string{walkOf(r, 5000, 2, c.spell)})) / 10000; each > c.bytes {
			t.Errorf("%s take %.2f bytes each, and should take at most %g", name, each, c.bytes)
		}
	}
}

func TestSharedBordersAreSentOnce(t *testing.T) {
	line := walkOf(rand.New(rand.NewPCG(1, 0)), 1000, 2, func(k int64) float64 { return float64(k) / math.Pi })
	points := slices.Collect(slices.Chunk([]byte(line[9:]), 16))
	slices.Reverse(points)
	reversed := line[:9] + string(slices.Concat(points...))
	if one, three := repack(t, []string{line}), repack(t, []string{line, reversed, line}); three > one+2020 {
		t.Errorf("a line takes %d bytes, and with two more of it %d", one, three)
	}
}

func TestOddNumbersAreNotLost(t *testing.T) {
	odd := []float64{
		0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1),
		math.MaxFloat64, math.SmallestNonzeroFloat64, 1 << 53, -1e300,
	}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		scale := math.Pow10(r.IntN(12))
		rarity := 1 + r.IntN(50)
		spell := func(k int64) float64 {
			switch r.IntN(3 * rarity) {
			case 0:
				return odd[r.IntN(len(odd))]
			case 1:
				return math.Float64frombits(r.Uint64())
			}
			return float64(k>>(seed%11)) / scale
		}
		var wkbs []string
		for range 1 + r.IntN(20) {
			wkbs = append(wkbs, walkOf(r, r.IntN(30), 2+r.IntN(3), spell))
		}
		repack(t, wkbs)
	}
}

// The third ordinate is an M in one member and a Z in the next, and each has its own grid.
func TestMembersMayDifferInTheirDimensions(t *testing.T) {
	points := func(third float64) [][]byte {
		return [][]byte{
			little.of(1, little.xy(1, 2)),
			little.of(1001, little.xy(1, 2, third)),
			little.of(2001, little.xy(1, 2, third)),
			little.of(3001, little.xy(1, 2, third, third)),
		}
	}
	members := slices.Concat(points(5), points(math.MaxFloat64), points(-math.MaxFloat64), points(math.NaN()))
	for _, first := range members {
		for _, second := range members {
			repack(t, []string{string(little.of(7, little.n(2), first, second))})
		}
	}
}

func TestMoreVerticesThanCanBeReused(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	spell := func(k int64) float64 { return float64(k) }
	short := walkOf(r, 100, 2, spell)
	gap := func(n int) string { return walkOf(r, n, 2, spell) }
	repack(t, []string{short, gap(shortReach - 101), short, gap(reach - 101), short, gap(reach), short, short})
}

// What is unpacked is sound, within its room, and can be packed again.
func FuzzUnpack(f *testing.F) {
	for _, wkbs := range append(slices.Collect(slices.Chunk(everySample(), 1)), everySample()) {
		p, _ := Pack(wkbs, new(Memory))
		f.Add(uint8(len(wkbs)), p[shapes], p[starts], p[rawBits], p[steps], p[nudges], p[rises], p[skews])
	}
	f.Fuzz(func(t *testing.T, n uint8, a, b, c, d, e, g, h string) {
		const room = 1 << 16
		wkbs, err := Unpack(Packed{a, b, c, d, e, g, h}, int(n), room, new(Memory))
		if err != nil || n == 0 {
			return
		}
		repack(t, wkbs)
		if size(wkbs) > room {
			t.Errorf("%d bytes were unpacked", size(wkbs))
		}
	})
}
