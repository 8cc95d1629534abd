package geom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/satchel-sync/satchel/internal/geo/grid"
)

var errGarbled = errors.New("packed geometry is cut short or garbled")

// Unpack undoes [Pack] for untrusted streams. It refuses them unless they hold n
// geometries, of at most room bytes in all.
func Unpack(packed Packed, n, room int) ([]string, error) {
	u := unpacker{in: packed, bits: bitReader{in: packed[rawBits]}, room: room}
	vertices := len(packed[starts]) + len(packed[steps])
	u.recent = make([]vertex, 0, min(vertices, reach))
	u.out = make([]byte, 0, max(0, min(room, 32*(vertices+n))))
	for i := range u.grids {
		u.grids[i] = grid.Grid(u.byte(shapes))
		if u.grids[i] > grid.Double {
			return nil, errGarbled
		}
	}
	ends := make([]int, n+1)
	for i := range n {
		u.geometry(0)
		ends[i+1] = len(u.out)
	}
	// Every stream must be used up. The raw bits are read through u.bits, which keeps its own place.
	u.in[rawBits] = ""
	if u.in != (Packed{}) || !u.bits.done() {
		u.fail(errGarbled)
	}
	if u.err != nil {
		return nil, u.err
	}
	all := string(u.out)
	wkbs := make([]string, n)
	for i := range wkbs {
		wkbs[i] = all[ends[i]:ends[i+1]]
	}
	return wkbs, nil
}

// unpacker keeps its first error, after which every loop ends.
type unpacker struct {
	history
	in   Packed
	bits bitReader
	out  []byte
	room int
	err  error
}

func (u *unpacker) fail(err error) {
	if u.err == nil {
		u.err = err
	}
}

// byte reads the next byte of a stream. Only the nudges may run out, and then read as zeros.
func (u *unpacker) byte(stream int) int {
	if u.in[stream] == "" {
		if stream != nudges {
			u.fail(errGarbled)
		}
		return 0
	}
	b := u.in[stream][0]
	u.in[stream] = u.in[stream][1:]
	return int(b)
}

func (u *unpacker) uvarint() uint64 {
	var b [binary.MaxVarintLen64]byte
	v, n := binary.Uvarint(b[:copy(b[:], u.in[shapes])])
	if n <= 0 || v > math.MaxUint32 {
		u.fail(errGarbled)
		return 0
	}
	u.in[shapes] = u.in[shapes][n:]
	return v
}

// spend takes size bytes of output from the room that is left, or fails.
func (u *unpacker) spend(size int64) {
	if size > int64(u.room) {
		u.fail(errors.New("geometry is larger than its block declares"))
		return
	}
	u.room -= int(size)
}

func (u *unpacker) geometry(depth int) {
	code := uint32(u.uvarint())
	u.spend(5)
	u.out = binary.LittleEndian.AppendUint32(append(u.out, 1), code)
	s, err := ShapeOf(u.out[len(u.out)-5:])
	switch {
	case err != nil || s.code() != code:
		u.fail(fmt.Errorf("geometry has unknown type %d", code))
	case depth > maxDepth:
		u.fail(fmt.Errorf("geometry nests more than %d deep", maxDepth))
	case s.Type == Point:
		u.points(s, 1, false)
	case s.Type == LineString || s.Type == CircularString:
		u.line(s)
	default:
		for n, _ := u.members(); n > 0 && u.err == nil; n-- {
			if s.Type == Polygon || s.Type == Triangle {
				u.line(s)
			} else {
				u.geometry(depth + 1)
			}
		}
	}
}

// members reads a count and writes it out. closed says that a line's last vertex repeats its first.
func (u *unpacker) members() (n int, closed bool) {
	v := u.uvarint()
	u.spend(4)
	u.out = binary.LittleEndian.AppendUint32(u.out, uint32(v>>1))
	return int(v >> 1), v&1 != 0
}

func (u *unpacker) line(s Shape) {
	n, closed := u.members()
	if closed && n < 2 {
		u.fail(errGarbled)
	}
	u.points(s, n, closed)
}

func (u *unpacker) points(s Shape, n int, closed bool) {
	start := len(u.out)
	size := 8 * s.dimensions()
	extras := s.extras()
	u.spend(int64(n) * int64(size))
	if closed {
		n--
	}
	stream := starts
	for i := 0; i < n && u.err == nil; i++ {
		v := u.vertex(u.byte(stream))
		stream = steps
		u.add(v, i == 0)
		u.out = binary.LittleEndian.AppendUint64(u.out, u.grids[axisXY].Join(v.x, v.nudgeX))
		u.out = binary.LittleEndian.AppendUint64(u.out, u.grids[axisXY].Join(v.y, v.nudgeY))
		for _, axis := range extras {
			u.last[axis] += u.number(u.byte(rises))
			nudge := u.number(u.byte(nudges))
			u.out = binary.LittleEndian.AppendUint64(u.out, u.grids[axis].Join(u.last[axis], nudge))
		}
	}
	if closed && u.err == nil {
		u.out = append(u.out, u.out[start:start+size]...)
	}
}

func (u *unpacker) vertex(code int) (v vertex) {
	switch {
	case code < reuseNext:
		v.x, v.y = u.guess(code / widths)
		v.x += u.number(code % widths)
		v.y += u.number(code % widths)
		if width := u.byte(nudges); width > 0 {
			v.nudgeX, v.nudgeY = u.number(width), u.number(width)
		}
		return v
	case code == reuseNext:
		u.reused++
	case code == reusePrevious:
		u.reused--
	case code < reuseFar+reachBits:
		w := code - reuseFar
		u.reused = u.count - (1<<w | int(u.bits.take(w)))
	default:
		u.reused = -1
	}
	if !u.has(u.reused) {
		u.fail(errGarbled)
		return v
	}
	return u.recent[u.reused%reach]
}

func (u *unpacker) number(width int) int64 {
	if width >= widths {
		u.fail(errGarbled)
		return 0
	}
	return grid.Unzigzag(u.bits.take(width))
}
