// Package geom reads well-known binary geometry, only as far as syncing needs:
// one spelling for each geometry, its bounding box, and its text form.
package geom

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// maxDepth is how deeply collections may nest.
const maxDepth = 32

// The ISO type codes, without their dimension.
const (
	Point = iota + 1
	LineString
	Polygon
	MultiPoint
	MultiLineString
	MultiPolygon
	Collection
	CircularString
	CompoundCurve
	CurvePolygon
	MultiCurve
	MultiSurface
	_ // Curve and Surface are abstract.
	_
	PolyhedralSurface
	TIN
	Triangle
)

// The flags of PostGIS's extended spelling.
const (
	extendedZ    = 0x80000000
	extendedM    = 0x40000000
	extendedSRID = 0x20000000
)

var errShort = errors.New("geometry is cut short")

// Shape is a geometry's type and dimension.
type Shape struct {
	Type int
	Z, M bool
}

func (s Shape) dimensions() int {
	n := 2
	if s.Z {
		n++
	}
	if s.M {
		n++
	}
	return n
}

func (s Shape) code() uint32 {
	code := uint32(s.Type)
	if s.Z {
		code += 1000
	}
	if s.M {
		code += 2000
	}
	return code
}

// run is a sequence of points, still in its source's byte order.
type run struct {
	Shape
	data []byte
	big  bool
}

func (r run) len() int { return len(r.data) / (8 * r.dimensions()) }

func (r run) bits(i int) uint64 {
	if r.big {
		return binary.BigEndian.Uint64(r.data[8*i:])
	}
	return binary.LittleEndian.Uint64(r.data[8*i:])
}

func (r run) at(point, axis int) float64 {
	return math.Float64frombits(r.bits(point*r.dimensions() + axis))
}

// visitor receives the parts of a geometry in order. Every geometry but a
// point, and every ring, is a list: open, its members, close.
type visitor interface {
	shape(Shape)
	open(members int)
	points(run)
	close()
}

type parser struct {
	rest []byte
	srid int32
	to   visitor
}

// walk checks wkb and shows its parts to a visitor. srid is 0 unless wkb names one.
func walk(wkb []byte, to visitor) (srid int32, err error) {
	p := parser{rest: wkb, to: to}
	if err := p.geometry(0); err != nil {
		return 0, err
	}
	if len(p.rest) != 0 {
		return 0, fmt.Errorf("geometry is followed by %d stray bytes", len(p.rest))
	}
	return p.srid, nil
}

func (p *parser) word(big bool) (uint32, error) {
	if len(p.rest) < 4 {
		return 0, errShort
	}
	b := p.rest[:4]
	p.rest = p.rest[4:]
	if big {
		return binary.BigEndian.Uint32(b), nil
	}
	return binary.LittleEndian.Uint32(b), nil
}

func (p *parser) header() (s Shape, big bool, err error) {
	if len(p.rest) == 0 {
		return s, false, errShort
	}
	if p.rest[0] > 1 {
		return s, false, fmt.Errorf("geometry has byte order %d", p.rest[0])
	}
	big = p.rest[0] == 0
	p.rest = p.rest[1:]
	code, err := p.word(big)
	if err != nil {
		return s, false, err
	}
	if code&extendedSRID != 0 {
		srid, err := p.word(big)
		if err != nil {
			return s, false, err
		}
		p.srid = int32(srid)
	}
	iso := code &^ (extendedZ | extendedM | extendedSRID)
	s = Shape{
		Type: int(iso % 1000),
		Z:    code&extendedZ != 0 || iso/1000&1 != 0,
		M:    code&extendedM != 0 || iso/1000&2 != 0,
	}
	if iso >= 4000 || s.Type >= len(names) || names[s.Type] == "" {
		return s, false, fmt.Errorf("geometry has unknown type %d", code)
	}
	return s, big, nil
}

func (p *parser) geometry(depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("geometry nests more than %d deep", maxDepth)
	}
	s, big, err := p.header()
	if err != nil {
		return err
	}
	p.to.shape(s)
	switch s.Type {
	case Point:
		return p.points(s, big, 1)
	case LineString, CircularString:
		return p.line(s, big)
	case Polygon, Triangle:
		return p.list(big, func() error { return p.line(s, big) })
	default:
		return p.list(big, func() error { return p.geometry(depth + 1) })
	}
}

func (p *parser) list(big bool, member func() error) error {
	n, err := p.word(big)
	if err != nil {
		return err
	}
	p.to.open(int(n))
	for range n {
		if err := member(); err != nil {
			return err
		}
	}
	p.to.close()
	return nil
}

func (p *parser) line(s Shape, big bool) error {
	n, err := p.word(big)
	if err != nil {
		return err
	}
	p.to.open(int(n))
	if err := p.points(s, big, n); err != nil {
		return err
	}
	p.to.close()
	return nil
}

func (p *parser) points(s Shape, big bool, n uint32) error {
	size := uint64(n) * 8 * uint64(s.dimensions())
	if size > uint64(len(p.rest)) {
		return errShort
	}
	p.to.points(run{Shape: s, data: p.rest[:size], big: big})
	p.rest = p.rest[size:]
	return nil
}

// ShapeOf reads the type and dimension at the start of wkb.
func ShapeOf(wkb []byte) (Shape, error) {
	s, _, err := (&parser{rest: wkb}).header()
	return s, err
}
