package geom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/satchel-sync/satchel/internal/geo/grid"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

var errGarbled = errors.New("packed geometry is cut short or garbled")

// Unpack undoes [Pack] for untrusted streams. It refuses them unless they hold n
// geometries, of at most room bytes in all.
func Unpack(packed Packed, n, room int, m *Memory) ([]string, error) {
	u := unpacker{in: packed, bits: bitReader{in: packed[rawBits]}, room: room}
	vertices := len(packed[starts]) + len(packed[steps])
	u.history = newHistory(m, vertices)
	u.out = make([]byte, 0, max(0, min(room, 32*(vertices+n))))
	u.skewed = packed[skews] != ""
	for i := range u.grids {
		u.grids[i] = grid.Grid(u.byte(shapes))
		if u.grids[i] > grid.Last {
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
	all := nocopy.String(u.out)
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
		v, x, y := u.vertex(u.byte(stream))
		stream = steps
		u.add(v, x, y, i == 0)
		u.out = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(u.out, v.x), v.y)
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

// vertex returns one, and its place on the grid.
func (u *unpacker) vertex(code int) (v vertex, x, y int64) {
	g := u.grids[axisXY]
	switch {
	case code < reuseNext:
		x, y = u.guess(code / widths)
		offX, offY := u.offsets(code % widths)
		x, y = x+offX, y+offY
		var nudgeX, nudgeY int64
		if width := u.byte(nudges); width > 0 {
			nudgeX, nudgeY = u.number(width), u.number(width)
		}
		return vertex{x: g.Join(x, nudgeX), y: g.Join(y, nudgeY)}, x, y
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
		return v, 0, 0
	}
	v = u.recent[u.reused%reach]
	x, _ = g.Split(v.x)
	y, _ = g.Split(v.y)
	return v, x, y
}

// offsets undoes [packer.offsets].
func (u *unpacker) offsets(width int) (offX, offY int64) {
	if !u.skewed {
		return u.number(width), u.number(width)
	}
	skew := int(grid.Unzigzag(uint64(u.byte(skews))))
	return u.toppedNumber(width + min(skew, 0)), u.toppedNumber(width - max(skew, 0))
}

// toppedNumber reads one whose top bit is left out.
func (u *unpacker) toppedNumber(width int) int64 {
	if width < 0 {
		u.fail(errGarbled)
	}
	if width <= 0 {
		return 0
	}
	return grid.Unzigzag(1<<(width-1) | u.bits.take(width-1))
}

func (u *unpacker) number(width int) int64 {
	if width >= widths {
		u.fail(errGarbled)
		return 0
	}
	return grid.Unzigzag(u.bits.take(width))
}
