package area

import (
	"encoding/binary"
	"math"

	sf "github.com/peterstace/simplefeatures/geom"
)

// The types of WKB that curves and curved surfaces are made of.
const (
	wkbLine          = 2
	wkbPolygon       = 3
	wkbArcs          = 8
	wkbCompoundCurve = 9
	wkbCurvePolygon  = 10
	wkbMultiCurve    = 11
	wkbMultiSurface  = 12
)

// arcStep is the angle that one chord stands for. It strays by 4 cm in a radius of 1 km.
const arcStep = math.Pi / 180

// curveReader reads ISO WKB that geom.Measure has found sound, and turns its arcs into chords.
type curveReader struct {
	rest []byte
	// order and axes are the byte order and the dimensions of the last header.
	order binary.ByteOrder
	axes  int
	// failed says that it met a type that it cannot take there, or ran out of bytes. It then reads zeros.
	failed bool
}

// straighten returns a curved surface as polygons, and a curve as lines.
func straighten(wkb []byte) (sf.Geometry, bool) {
	c := &curveReader{rest: wkb}
	polygons := c.surface()
	if !c.failed {
		return sf.NewMultiPolygon(polygons).AsGeometry(), true
	}
	c = &curveReader{rest: wkb}
	n := 1
	if c.header() == wkbMultiCurve {
		n = c.word()
	} else {
		c.rest = wkb
	}
	var lines []sf.LineString
	for ; n > 0 && !c.failed; n-- {
		lines = append(lines, sf.NewLineString(sf.NewSequence(c.curve(), sf.DimXY)))
	}
	return sf.NewMultiLineString(lines).AsGeometry(), !c.failed
}

func (c *curveReader) take(n int) (b []byte) {
	if c.failed || len(c.rest) < n {
		c.failed = true
		return make([]byte, n)
	}
	b, c.rest = c.rest[:n], c.rest[n:]
	return b
}

func (c *curveReader) word() int { return int(c.order.Uint32(c.take(4))) }

func (c *curveReader) header() (kind int) {
	c.order = binary.LittleEndian
	if c.take(1)[0] == 0 {
		c.order = binary.BigEndian
	}
	code := c.word()
	// The thousands are 0 for XY, 1 for XYZ, 2 for XYM and 3 for XYZM.
	c.axes = 2 + (code/1000+1)/2
	if code < 0 || code >= 4000 {
		c.failed = true
	}
	return code % 1000
}

func (c *curveReader) surface() (polygons []sf.Polygon) {
	kind := c.header()
	if kind != wkbPolygon && kind != wkbCurvePolygon && kind != wkbMultiSurface {
		c.failed = true
	}
	var rings []sf.LineString
	for n := c.word(); n > 0 && !c.failed; n-- {
		switch kind {
		case wkbMultiSurface:
			polygons = append(polygons, c.surface()...)
		case wkbPolygon:
			rings = append(rings, sf.NewLineString(sf.NewSequence(c.points(), sf.DimXY)))
		default:
			rings = append(rings, sf.NewLineString(sf.NewSequence(c.curve(), sf.DimXY)))
		}
	}
	if rings != nil {
		polygons = append(polygons, sf.NewPolygon(rings))
	}
	return polygons
}

func (c *curveReader) curve() (xy []float64) {
	switch c.header() {
	case wkbLine:
		return c.points()
	case wkbArcs:
		for p := c.points(); len(p) >= 6; p = p[4:] {
			xy = append(xy, chords(complex(p[0], p[1]), complex(p[2], p[3]), complex(p[4], p[5]))...)
		}
	case wkbCompoundCurve:
		for n := c.word(); n > 0 && !c.failed; n-- {
			xy = append(xy, c.curve()...)
		}
	default:
		c.failed = true
	}
	return xy
}

func (c *curveReader) points() (xy []float64) {
	for n := c.word(); n > 0 && !c.failed; n-- {
		b := c.take(8 * c.axes)
		xy = append(xy, math.Float64frombits(c.order.Uint64(b)), math.Float64frombits(c.order.Uint64(b[8:])))
	}
	return xy
}

// chords returns X and Y in turn of points along the arc from a through b to c.
// Each of the three is given as x + yi.
func chords(a, b, c complex128) []float64 {
	xy := []float64{real(a), imag(a)}
	// An arc that ends where it starts is a whole circle, with b opposite a.
	centre := (a + b) / 2
	sweep := 2 * math.Pi
	if a != c {
		// An arc turns through twice the angle between its two chords.
		turn := (c - b) / (b - a)
		sweep = 2 * math.Atan2(imag(turn), real(turn))
		centre = (a+c)/2 + (c-a)*complex(0, 0.5/math.Tan(sweep/2))
	}
	steps := math.Ceil(math.Abs(sweep) / arcStep)
	for i := 1.0; i < steps; i++ {
		sin, cos := math.Sincos(sweep * i / steps)
		p := centre + (a-centre)*complex(cos, sin)
		xy = append(xy, real(p), imag(p))
	}
	return append(xy, real(c), imag(c))
}
