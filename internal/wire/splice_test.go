package wire

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func lineOf(vertices [][2]float64) Value {
	wkb := binary.LittleEndian.AppendUint32([]byte{1, 2, 0, 0, 0}, uint32(len(vertices)))
	for _, v := range vertices {
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(v[0]))
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(v[1]))
	}
	return Value{Kind: Geometry, Data: string(wkb)}
}

func TestSplices(t *testing.T) {
	var c Column
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		vertex := func() [2]float64 { return [2]float64{11 + r.Float64()/100, 50 + r.Float64()/100} }
		before := make([][2]float64, 100+r.IntN(300))
		for i := range before {
			before[i] = vertex()
		}
		after := slices.Clone(before)
		i := r.IntN(len(before))
		switch seed % 4 {
		case 0:
			after[i], after[r.IntN(len(after))] = vertex(), vertex()
		case 1:
			after = slices.Insert(after, i, vertex(), vertex())
		case 2:
			after = slices.Delete(after, i, i+1)
		case 3:
			after[i/2] = vertex()
			after = append(after, vertex())
		}
		from, to := lineOf(before), lineOf(after)
		splice := c.Splice(from, to)
		if got, ok := c.Unsplice(from, splice); !ok || got != to || len(splice.Data) > 50 {
			t.Fatalf("seed %d: a splice of %d bytes gave another line, or none (%t)", seed, len(splice.Data), ok)
		}
		if _, ok := c.Unsplice(to, splice); ok {
			t.Fatalf("seed %d: a splice applied twice", seed)
		}
		splice.Data += "\x00\x01\x00"
		if seed%2 == 0 {
			splice.Data += "\xff\xff\x03\x00\x00"
		}
		if _, ok := c.Unsplice(from, splice); ok {
			t.Fatalf("seed %d: a garbled splice applied", seed)
		}
		slices.Reverse(after)
		if c.Splice(from, lineOf(after)).IsSplice() {
			t.Fatalf("seed %d: a line that is all new went as a splice", seed)
		}
	}
}
