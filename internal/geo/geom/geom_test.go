package geom

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
)

// spelling writes WKB in one byte order.
type spelling struct {
	mark byte
	binary.AppendByteOrder
}

var little, big = spelling{1, binary.LittleEndian}, spelling{0, binary.BigEndian}

func (s spelling) of(code uint32, parts ...[]byte) []byte {
	return append(s.AppendUint32([]byte{s.mark}, code), slices.Concat(parts...)...)
}

func (s spelling) n(n uint32) []byte { return s.AppendUint32(nil, n) }

func (s spelling) xy(ordinates ...float64) (b []byte) {
	for _, f := range ordinates {
		b = s.AppendUint64(b, math.Float64bits(f))
	}
	return b
}

type sample struct {
	text string
	wkb  []byte
	box  Box
}

func samples(s spelling) []sample {
	nan := math.Float64frombits(quietNaN)
	point, empty := s.of(Point, s.xy(1, 2)), s.of(Point, s.xy(nan, nan))
	line := s.of(LineString, s.n(2), s.xy(2, 0, 0, 0))
	ring := slices.Concat(s.n(4), s.xy(0, 0, 3, 0, 0, 4, 0, 0))
	polygon := s.of(Polygon, s.n(1), ring)
	arc := s.of(CircularString, s.n(3), s.xy(0, 0, 1, 1, 2, 0))
	curved := s.of(CurvePolygon, s.n(1), s.of(CompoundCurve, s.n(2), arc, line))
	const long = 0.30000000000000004
	const rings = "(0 0,3 0,0 4,0 0)"
	const curves = "CURVEPOLYGON (COMPOUNDCURVE (CIRCULARSTRING (0 0,1 1,2 0),(2 0,0 0)))"
	return []sample{
		{"POINT (1 2)", point, Box{1, 2, 1, 2}},
		{"POINT (0.30000000000000004 -0.0000001)", s.of(Point, s.xy(long, -1e-7)), Box{long, -1e-7, long, -1e-7}},
		{"POINT Z (1 2 3)", s.of(1001, s.xy(1, 2, 3)), Box{1, 2, 1, 2}},
		{"POINT M (1 2 4)", s.of(2001, s.xy(1, 2, 4)), Box{1, 2, 1, 2}},
		{"LINESTRING ZM (1 2 30 40,5 6 70 80)", s.of(3002, s.n(2), s.xy(1, 2, 30, 40, 5, 6, 70, 80)), Box{1, 2, 5, 6}},
		{"POLYGON (" + rings + "," + rings + ")", s.of(Polygon, s.n(2), ring, ring), Box{0, 0, 3, 4}},
		{"MULTIPOINT ((1 2),EMPTY)", s.of(MultiPoint, s.n(2), point, empty), Box{1, 2, 1, 2}},
		{"MULTILINESTRING ((2 0,0 0))", s.of(MultiLineString, s.n(1), line), Box{0, 0, 2, 0}},
		{"MULTIPOLYGON ((" + rings + "))", s.of(MultiPolygon, s.n(1), polygon), Box{0, 0, 3, 4}},
		{"GEOMETRYCOLLECTION (POINT (1 2),LINESTRING (2 0,0 0))", s.of(Collection, s.n(2), point, line), Box{0, 0, 2, 2}},
		{curves, curved, Box{0, 0, 2, 1}},
		{"MULTISURFACE (" + curves + ",(" + rings + "))", s.of(MultiSurface, s.n(2), curved, polygon), Box{0, 0, 3, 4}},
		{"TIN ((" + rings + "))", s.of(TIN, s.n(1), s.of(Triangle, s.n(1), ring)), Box{0, 0, 3, 4}},
		{"POINT EMPTY", empty, NoBox},
		{"LINESTRING EMPTY", s.of(LineString, s.n(0)), NoBox},
		{"POLYGON Z EMPTY", s.of(1003, s.n(0)), NoBox},
		{"GEOMETRYCOLLECTION (POINT EMPTY)", s.of(Collection, s.n(1), empty), NoBox},
	}
}

func TestEitherByteOrder(t *testing.T) {
	want := samples(little)
	for _, s := range []spelling{little, big} {
		for i, c := range samples(s) {
			if text, err := Text(c.wkb); err != nil || text != c.text {
				t.Errorf("got %s, %v; want %s", text, err, c.text)
			}
			o, err := Measure(c.wkb)
			rightBox := o.Box == c.box && o.Box.Empty() == (c.box == NoBox)
			if err != nil || !rightBox || !strings.HasPrefix(c.text, Name(o.Type)+" ") {
				t.Errorf("%s: measured %+v, %v", c.text, o, err)
			}
			if out, srid, err := Normalize([]byte("GP"), c.wkb); err != nil || srid != 0 || string(out) != "GP"+string(want[i].wkb) {
				t.Errorf("%s: normalized to %x, %d, %v", c.text, out, srid, err)
			}
			for n := range c.wkb {
				if _, err := Measure(c.wkb[:n]); err == nil {
					t.Errorf("%s cut to %d bytes is accepted", c.text, n)
				}
			}
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	l := little
	quiet, odd := math.Float64frombits(quietNaN), math.Float64frombits(0xfff8000000000001)
	for name, c := range map[string]struct {
		in, want []byte
		srid     int32
	}{
		"extended Z":   {l.of(0x80000001, l.xy(1, 2, 3)), l.of(1001, l.xy(1, 2, 3)), 0},
		"extended M":   {l.of(0x40000001, l.xy(1, 2, 3)), l.of(2001, l.xy(1, 2, 3)), 0},
		"with an SRID": {big.of(0xe0000001, big.n(4326), big.xy(1, 2, 3, 4)), l.of(3001, l.xy(1, 2, 3, 4)), 4326},
		"mixed orders": {big.of(MultiPoint, big.n(1), l.of(Point, l.xy(1, 2))), l.of(MultiPoint, l.n(1), l.of(Point, l.xy(1, 2))), 0},
		"another NaN":  {l.of(Point, l.xy(odd, odd)), l.of(Point, l.xy(quiet, quiet)), 0},
	} {
		if got, srid, err := Normalize(nil, c.in); err != nil || srid != c.srid || !bytes.Equal(got, c.want) {
			t.Errorf("%s: got %x, %d, %v", name, got, srid, err)
		}
	}
}

func TestArcsBulge(t *testing.T) {
	for name, c := range map[string]struct {
		points []float64
		want   Box
	}{
		"over the top":  {[]float64{-4, 3, 3, 4, 4, 3}, Box{-4, 3, 4, 5}},
		"the other way": {[]float64{4, 3, 3, 4, -4, 3}, Box{-4, 3, 4, 5}},
		"the long way":  {[]float64{-4, 3, 3, -4, 4, 3}, Box{-5, -5, 5, 3}},
		"in a quadrant": {[]float64{5, 0, 4, 3, 3, 4}, Box{3, 0, 5, 4}},
		"a circle":      {[]float64{13, 24, 7, 16, 13, 24}, Box{5, 15, 15, 25}},
		"straight":      {[]float64{0, 0, 1, 1, 2, 2}, Box{0, 0, 2, 2}},
		"a second arc":  {[]float64{-4, 3, 3, 4, 4, 3, 4, -3, 3, -4}, Box{-4, -4, 5, 5}},
	} {
		o, err := Measure(little.of(CircularString, little.n(uint32(len(c.points)/2)), little.xy(c.points...)))
		b, w := o.Box, c.want
		off := math.Abs(b.MinX-w.MinX) + math.Abs(b.MinY-w.MinY) + math.Abs(b.MaxX-w.MaxX) + math.Abs(b.MaxY-w.MaxY)
		if err != nil || !(off < 1e-9) {
			t.Errorf("%s: got %v, %v; want %v", name, b, err, w)
		}
	}
}

func nested(depth int) []byte {
	return append(bytes.Repeat(little.of(Collection, little.n(1)), depth), little.of(Point, little.xy(1, 2))...)
}

func TestBadGeometry(t *testing.T) {
	if o, err := Measure(nested(maxDepth)); err != nil || o.Types != 1<<Collection|1<<Point {
		t.Errorf("at the deepest: %+v, %v", o, err)
	}
	l := little
	for _, c := range []struct {
		wkb    []byte
		reason string
	}{
		{nested(maxDepth + 1), "nests more than"}, {append(nested(0), 0), "1 stray bytes"}, {[]byte{2, 1, 0, 0, 0}, "byte order 2"},
		{l.of(0), "unknown type"}, {l.of(13), "unknown type"}, {l.of(18), "unknown type"}, {l.of(4001), "unknown type"},
		{l.of(LineString, l.n(math.MaxUint32)), "cut short"}, {l.of(Polygon, l.n(math.MaxUint32)), "cut short"},
	} {
		if _, err := Measure(c.wkb); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%x: got %v, want %q", c.wkb, err, c.reason)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for _, c := range samples(big) {
		f.Add(c.wkb)
	}
	f.Fuzz(func(t *testing.T, wkb []byte) {
		once, _, err := Normalize(nil, wkb)
		text, textErr := Text(wkb)
		if (err == nil) != (textErr == nil) {
			t.Fatalf("readers disagree: %v, %v", err, textErr)
		} else if err != nil {
			return
		}
		twice, _, _ := Normalize(nil, once)
		if again, _ := Text(once); !bytes.Equal(once, twice) || again != text {
			t.Errorf("%s became %s", text, again)
		}
	})
}
