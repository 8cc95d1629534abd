package grid

import "math"

// Ratio is a double as a quotient. The nudge is -1, 0 or 1, and is added to its bits.
type Ratio struct {
	Above int64
	Below uint64
	Nudge int64
}

// Bits returns those of the double.
func (r Ratio) Bits() uint64 {
	return math.Float64bits(float64(r.Above)/float64(r.Below)) + uint64(r.Nudge)
}

// RatioOf finds a double's ratio by its continued fraction. It reports false if the numbers would be too long to save room.
func RatioOf(bits uint64) (Ratio, bool) {
	const longest = 1 << 40
	f := math.Float64frombits(bits)
	above, below, aboveBefore, belowBefore := 1.0, 0.0, 0.0, 1.0
	for rest := math.Abs(f); ; {
		term := math.Floor(rest)
		above, aboveBefore = term*above+aboveBefore, above
		below, belowBefore = term*below+belowBefore, below
		if fits := below >= 1 && above >= 0 && (above+1)*below < longest; !fits {
			return Ratio{}, false
		}
		r := Ratio{Above: int64(math.Copysign(above, f)), Below: uint64(below)}
		if r.Nudge = int64(bits - r.Bits()); r.Nudge >= -1 && r.Nudge <= 1 {
			return r, true
		}
		rest = 1 / (rest - term)
	}
}
