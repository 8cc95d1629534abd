package geom

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// Code returns the type code with an upper-case name such as MULTIPOLYGON. It returns 0 for GEOMETRY, and for any
// name that it does not know.
func Code(name string) int {
	for code := Point; code <= Triangle; code++ {
		if Name(code) == name {
			return code
		}
	}
	return 0
}

// members lists the types that each type with parts can hold.
var members = map[int][]int{
	MultiPoint:      {Point},
	MultiLineString: {LineString},
	MultiPolygon:    {Polygon},
	CompoundCurve:   {LineString, CircularString},
	MultiCurve:      {LineString, CircularString, CompoundCurve},
	MultiSurface:    {Polygon, CurvePolygon},
}

// The sizes of the byte order with the type code, and of those with the count of parts.
const (
	headerSize = 5
	listSize   = headerSize + 4
)

func header(s Shape) []byte { return binary.LittleEndian.AppendUint32([]byte{1}, s.code()) }

// Recast returns a geometry in the normal spelling as one of another type, with the same points. It wraps a single
// part, and unwraps the only one. ok is false if that cannot be done with nothing lost.
func Recast(wkb []byte, to int) (out []byte, ok bool) {
	s, err := ShapeOf(wkb)
	if err != nil || len(wkb) < listSize {
		return nil, false
	}
	head := header(Shape{Type: to, Z: s.Z, M: s.M})
	parts := binary.LittleEndian.Uint32(wkb[headerSize:])
	hasParts := members[s.Type] != nil || s.Type == Collection
	switch {
	case s.Type == to:
		return wkb, true
	case s.Type == MultiLineString && to == MultiCurve, s.Type == MultiPolygon && to == MultiSurface:
		return append(head, wkb[headerSize:]...), true
	case s.Type == Polygon && to == CurvePolygon:
		return append(head, ringsAsLines(wkb, s)...), true
	case s.Type != Point && parts == 0 && to != Point:
		return binary.LittleEndian.AppendUint32(head, 0), true
	case slices.Contains(members[to], s.Type):
		return append(binary.LittleEndian.AppendUint32(head, 1), wkb...), true
	case hasParts && parts == 1:
		return Recast(wkb[listSize:], to)
	}
	return nil, false
}

// ringsAsLines returns the body of a polygon with a header before each ring, as a curve polygon has them.
func ringsAsLines(polygon []byte, s Shape) []byte {
	body := slices.Clone(polygon[headerSize:listSize])
	for rest := polygon[listSize:]; len(rest) > 0; {
		size := 4 + 8*s.dimensions()*int(binary.LittleEndian.Uint32(rest))
		body = append(body, header(Shape{Type: LineString, Z: s.Z, M: s.M})...)
		body = append(body, rest[:size]...)
		rest = rest[size:]
	}
	return body
}

// WithDimensions returns a geometry that has heights and measures as z and m say. Those that it gains are 0, as in
// QGIS. exact says that it has gained none, and has lost none but zeros.
func WithDimensions(wkb []byte, z, m bool) (out []byte, exact bool, err error) {
	r := resizer{z: z, m: m, exact: true}
	_, err = walk(wkb, &r)
	return r.out, r.exact, err
}

type resizer struct {
	out         []byte
	z, m, exact bool
}

func (r *resizer) shape(s Shape) {
	r.out = append(r.out, header(Shape{Type: s.Type, Z: r.z, M: r.m})...)
}
func (r *resizer) open(n int) { r.out = binary.LittleEndian.AppendUint32(r.out, uint32(n)) }
func (r *resizer) close()     {}

func (r *resizer) points(from run) {
	for i := range from.len() {
		r.ordinate(from, i, 0, true, true)
		r.ordinate(from, i, 1, true, true)
		r.ordinate(from, i, 2, from.Z, r.z)
		r.ordinate(from, i, from.dimensions()-1, from.M, r.m)
	}
}

// ordinate copies, makes up or drops one ordinate of a point.
func (r *resizer) ordinate(from run, point, axis int, has, wanted bool) {
	// An empty point has NaN for every ordinate.
	empty := math.IsNaN(from.at(point, 0))
	var value float64
	switch {
	case has:
		value = from.at(point, axis)
	case empty:
		value = from.at(point, 0)
	}
	if wanted {
		r.out = binary.LittleEndian.AppendUint64(r.out, math.Float64bits(value))
	}
	if has != wanted && !empty && (wanted || value != 0) {
		r.exact = false
	}
}

// MoveVertices returns a normal geometry with each vertex where move puts it. Z and M stay.
func MoveVertices(wkb string, move func(x, y float64) (float64, float64)) (string, error) {
	m := mover{move: move}
	_, err := walk(nocopy.Bytes(wkb), &m)
	return string(m.out), err
}

type mover struct {
	normalizer
	move func(x, y float64) (float64, float64)
}

func (m *mover) points(r run) {
	start := len(m.out)
	m.normalizer.points(r)
	for i := range r.len() {
		// An empty point has no place.
		if math.IsNaN(r.at(i, 0)) {
			continue
		}
		x, y := m.move(r.at(i, 0), r.at(i, 1))
		vertex := m.out[start+8*i*r.dimensions():]
		binary.LittleEndian.PutUint64(vertex, math.Float64bits(x))
		binary.LittleEndian.PutUint64(vertex[8:], math.Float64bits(y))
	}
}

// Empty returns the geometry of that shape which has no vertex.
func Empty(s Shape) string {
	var n normalizer
	n.shape(s)
	if s.Type != Point {
		n.open(0)
		return string(n.out)
	}
	for range s.dimensions() {
		n.out = binary.LittleEndian.AppendUint64(n.out, quietNaN)
	}
	return string(n.out)
}
