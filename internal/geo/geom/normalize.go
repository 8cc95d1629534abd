package geom

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// quietNaN is the one NaN written: an empty point has NaN ordinates, and
// producers disagree about the payload.
const quietNaN = 0x7ff8000000000000

// Normalize appends to dst the little-endian ISO spelling of wkb, which may be
// ISO or extended, in either byte order. srid is 0 unless wkb names one.
func Normalize(dst, wkb []byte) (out []byte, srid int32, err error) {
	n := normalizer{out: dst}
	srid, err = walk(wkb, &n)
	return n.out, srid, err
}

// CheckNormal returns an error unless wkb is as [Normalize] spells it.
func CheckNormal(wkb string) error {
	normal, _, err := Normalize(make([]byte, 0, len(wkb)), nocopy.Bytes(wkb))
	if err == nil && string(normal) != wkb {
		return errors.New("geometry is not little-endian ISO WKB")
	}
	return err
}

// normalizer is the [visitor] that writes little-endian ISO WKB.
type normalizer struct{ out []byte }

func (n *normalizer) shape(s Shape) {
	n.out = binary.LittleEndian.AppendUint32(append(n.out, 1), s.code())
}

func (n *normalizer) open(members int) {
	n.out = binary.LittleEndian.AppendUint32(n.out, uint32(members))
}

func (n *normalizer) close() {}

func (n *normalizer) points(r run) {
	for i := range len(r.data) / 8 {
		bits := r.bits(i)
		if math.IsNaN(math.Float64frombits(bits)) {
			bits = quietNaN
		}
		n.out = binary.LittleEndian.AppendUint64(n.out, bits)
	}
}
