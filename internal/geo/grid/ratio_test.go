package grid

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestRatiosAreFoundAndExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		part, total := float64(random.IntN(20000)-10000), float64(1+random.IntN(50000))
		for _, share := range []float64{part / total, part / total * 100} {
			if r, ok := RatioOf(math.Float64bits(share)); !ok || r.Bits() != math.Float64bits(share) {
				t.Fatalf("%v of %v, as %v: %+v, %v", part, total, share, r, ok)
			}
		}
	}
	for _, f := range []float64{math.NaN(), math.Inf(-1), math.MaxFloat64, 1e-300, math.Copysign(0, -1), math.Pi} {
		if r, ok := RatioOf(math.Float64bits(f)); ok {
			t.Errorf("%v is taken for %+v", f, r)
		}
	}
}
