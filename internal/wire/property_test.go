package wire

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomValue(r *rand.Rand) Value {
	n := oneOf(r, 0, 1, -1, math.MaxInt64, math.MinInt64, int64(r.Uint64()), r.Int64N(1000))
	data := strings.Repeat(string([]byte{byte(r.Uint32())}), r.IntN(200)*r.IntN(2))
	kind := Kind(r.IntN(kindCount))
	switch kind {
	case File:
		return Value{Kind: kind, Data: strings.Repeat("s", len(Sum{})) + data}
	case Splice:
		return Value{Kind: kind, Num: n, Data: data}
	case Int, Digest:
		return Value{Kind: kind, Num: n}
	case Float:
		return FloatValue(oneOf(r, math.Float64frombits(uint64(n)), float64(n)/100, float64(n)*0.01, float64(float32(n)/3)))
	case Text:
		return TextValue(oneOf(r, data, "oak", "ash", fmt.Sprint(n), fmt.Sprint(r.Int64N(1e18)), "00"+fmt.Sprint(n), fmt.Sprint(n, " ")))
	case Blob:
		return Value{Kind: kind, Data: data}
	case Geometry:
		srid := r.Int64N(3) - 1
		ordinates := strings.Repeat(string([]byte{byte(r.IntN(127))}), 16)
		return Value{Kind: kind, Num: srid, Data: "\x01\x01\x00\x00\x00" + ordinates}
	case Birth:
		return Value{Kind: kind, Num: n, Data: strings.Repeat(oneOf(r, "a", "b"), BirthSize)}
	default:
		return Value{Kind: kind}
	}
}

func randomRow(r *rand.Rand, width int) Row {
	row := make(Row, width)
	for i := range row {
		row[i] = randomValue(r)
	}
	return row
}

func TestRandomBlocksAndRowsComeBack(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		width := 1 + r.IntN(6)
		block := &Block{Layer: LayerID(r.Uint32())}
		for range 1 + r.IntN(30) {
			c := Change{Op: Op(1 + r.IntN(4)), New: randomRow(r, width), Base: r.Uint64() * uint64(r.IntN(2))}
			if c.Op == Update {
				c.Old = randomRow(r, width)
			}
			var row Row
			if err := row.UnmarshalBinary(must(c.New.MarshalBinary())); err != nil || !reflect.DeepEqual(row, c.New) {
				t.Fatalf("seed %d: %v came back as %v, %v", seed, c.New, row, err)
			}
			block.Changes = append(block.Changes, c)
		}
		writer, reader := new(geom.Memory), new(geom.Memory)
		for _, memories := range [][2]*geom.Memory{{}, {writer, reader}, {writer, reader}} {
			var got Block
			err := decodeSection(must(encodeSection(block, memories[0])).Bytes(), &got, memories[1])
			if err != nil || !reflect.DeepEqual(&got, block) {
				t.Fatalf("seed %d: %v came back as %v, %v", seed, block, got, err)
			}
		}
	}
}
