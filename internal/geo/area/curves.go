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

// curves reads WKB that geom.Measure has found sound, in the ISO spelling that stores give.
type curves struct {
	rest  []byte
	order binary.ByteOrder
	axes  int
	// foreign says that it met a type that has no place there.
	foreign bool
}

// straighten returns a curved surface as polygons, and a curve as lines.
func straighten(wkb []byte) (sf.Geometry, bool) {
	c := &curves{rest: wkb}
	if polygons := c.surface(); !c.foreign {
		return sf.NewMultiPolygon(polygons).AsGeometry(), true
	}
	c = &curves{rest: wkb}
	n := 1
	if c.header() == wkbMultiCurve {
		n = c.word()
	} else {
		c.rest = wkb
	}
	var lines []sf.LineString
	for ; n > 0 && !c.foreign; n-- {
		lines = append(lines, sf.NewLineString(sf.NewSequence(c.curve(), sf.DimXY)))
	}
	return sf.NewMultiLineString(lines).AsGeometry(), !c.foreign
}

func (c *curves) take(n int) (b []byte) {
	if c.foreign = c.foreign || len(c.rest) < n; c.foreign {
		return make([]byte, n)
	}
	b, c.rest = c.rest[:n], c.rest[n:]
	return b
}

func (c *curves) word() int { return int(c.order.Uint32(c.take(4))) }

func (c *curves) header() (kind int) {
	if c.order = binary.LittleEndian; c.take(1)[0] == 0 {
		c.order = binary.BigEndian
	}
	code := c.word()
	c.axes, c.foreign = 2+(code/1000+1)/2, c.foreign || code < 0 || code >= 4000
	return code % 1000
}

func (c *curves) surface() (polygons []sf.Polygon) {
	kind := c.header()
	c.foreign = c.foreign || kind != wkbPolygon && kind != wkbCurvePolygon && kind != wkbMultiSurface
	var rings []sf.LineString
	for n := c.word(); n > 0 && !c.foreign; n-- {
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

func (c *curves) curve() (xy []float64) {
	switch c.header() {
	case wkbLine:
		return c.points()
	case wkbArcs:
		for p := c.points(); len(p) >= 6; p = p[4:] {
			xy = append(xy, chords(complex(p[0], p[1]), complex(p[2], p[3]), complex(p[4], p[5]))...)
		}
	case wkbCompoundCurve:
		for n := c.word(); n > 0 && !c.foreign; n-- {
			xy = append(xy, c.curve()...)
		}
	default:
		c.foreign = true
	}
	return xy
}

func (c *curves) points() (xy []float64) {
	for n := c.word(); n > 0 && !c.foreign; n-- {
		b := c.take(8 * c.axes)
		xy = append(xy, math.Float64frombits(c.order.Uint64(b)), math.Float64frombits(c.order.Uint64(b[8:])))
	}
	return xy
}

// chords follows the arc from a through b to c.
func chords(a, b, c complex128) []float64 {
	xy := []float64{real(a), imag(a)}
	centre, sweep := (a+b)/2, 2*math.Pi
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
