// Package grid turns doubles into small whole numbers and back, without loss.
// Most coordinates and measurements were once decimals with few places.
package grid

import (
	"math"
	"math/bits"
)

// Grid is a set of doubles that whole numbers stand for. Up to [maxPlaces], it
// is the decimals with that many places. The numbers are part of the format.
type Grid uint8

const (
	// maxPlaces is the finest decimal grid.
	maxPlaces Grid = 15
	// Single has every 32-bit float, by its bits.
	Single = maxPlaces + 1
	// Double has every double, by its bits.
	Double = maxPlaces + 2
	// Those above Double, up to Last, have tenths that are halved again and again, as tiles and generalised maps do.
	Last = Double + 24
)

var scales = func() (scales [Last + 1]float64) {
	for g := range maxPlaces + 1 {
		scales[g] = math.Pow10(int(g))
	}
	for g := Double + 1; g <= Last; g++ {
		scales[g] = math.Ldexp(10, int(g-Double))
	}
	return scales
}()

// Split returns the nearest point of g to the double with the given bits, and
// what must be added to that point's bits. So it is exact for any double.
func (g Grid) Split(value uint64) (at, nudge int64) {
	f := math.Float64frombits(value)
	switch {
	case g == Double:
		return int64(value), 0
	case g == Single:
		at = int64(math.Float32bits(float32(f)))
	case math.Abs(f*scales[g]) < 1<<53:
		at = int64(math.RoundToEven(f * scales[g]))
	}
	return at, int64(value - g.Join(at, 0))
}

// Join undoes [Grid.Split].
func (g Grid) Join(at, nudge int64) uint64 {
	var f float64
	switch g {
	case Double:
		return uint64(at + nudge)
	case Single:
		// Processors differ in what they make of a NaN's payload.
		f = float64(math.Float32frombits(uint32(at)))
		if math.IsNaN(f) {
			f = 0
		}
	default:
		f = float64(at) / scales[g]
	}
	return math.Float64bits(f) + uint64(nudge)
}

// Choose returns the grid, up to last, on which a sample of doubles takes the fewest bits.
func Choose(sample []uint64, last Grid) Grid {
	best := Double
	least := math.MaxInt
	const fewPlaces = 7
	for g := Grid(0); g <= last && (g <= Double || best > fewPlaces); g++ {
		cost := 0
		for _, value := range sample {
			at, nudge := g.Split(value)
			cost += g.width(at)
			if nudge != 0 {
				cost += Width(nudge) + 3
			}
		}
		if cost < least {
			best = g
			least = cost
		}
	}
	return best
}

// width estimates the bits that a point of g takes. For a float it counts only the
// mantissa, since the exponent is much like its neighbour's and compresses away.
func (g Grid) width(at int64) int {
	switch g {
	case Single:
		return 25
	case Double:
		return 54
	}
	return Width(at)
}

// Zigzag makes numbers near zero small, whatever their sign.
func Zigzag(n int64) uint64 { return uint64(n<<1) ^ uint64(n>>63) }

// Unzigzag undoes [Zigzag].
func Unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// Width returns the bits in the zigzag form of n.
func Width(n int64) int { return bits.Len64(Zigzag(n)) }
