package geom

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var names = [...]string{
	Point: "POINT", LineString: "LINESTRING", Polygon: "POLYGON",
	MultiPoint: "MULTIPOINT", MultiLineString: "MULTILINESTRING", MultiPolygon: "MULTIPOLYGON",
	Collection: "GEOMETRYCOLLECTION", CircularString: "CIRCULARSTRING", CompoundCurve: "COMPOUNDCURVE",
	CurvePolygon: "CURVEPOLYGON", MultiCurve: "MULTICURVE", MultiSurface: "MULTISURFACE",
	PolyhedralSurface: "POLYHEDRALSURFACE", TIN: "TIN", Triangle: "TRIANGLE",
}

// plainMember is the type whose name is left out inside each kind of collection.
var plainMember = map[int]int{
	MultiPoint: Point, MultiLineString: LineString, MultiPolygon: Polygon,
	CompoundCurve: LineString, CurvePolygon: LineString, MultiCurve: LineString,
	MultiSurface: Polygon, PolyhedralSurface: Polygon, TIN: Triangle,
}

// Name returns the upper-case name of a type code, or "" if it has none.
func Name(code int) string {
	if code < 0 || code >= len(names) {
		return ""
	}
	return names[code]
}

// Text returns wkb as well-known text, with every digit kept.
func Text(wkb []byte) (string, error) {
	var t textWriter
	_, err := walk(wkb, &t)
	return string(t.out), err
}

// textList is a list in brackets that has been opened and not yet closed.
type textList struct {
	// of is the type of the geometry that it belongs to, or 0 for a ring.
	of int
	// done of its members have been written.
	members, done int
}

// textWriter is the [visitor] that writes well-known text.
type textWriter struct {
	out   []byte
	lists []textList
	// named is the geometry whose name has been written and whose list has not.
	named int
}

// separate starts the next member of the innermost list, and returns the type that the list belongs to.
func (t *textWriter) separate() (parent int) {
	if len(t.lists) == 0 {
		return 0
	}
	l := &t.lists[len(t.lists)-1]
	if l.done > 0 {
		t.out = append(t.out, ',')
	}
	l.done++
	return l.of
}

func (t *textWriter) shape(s Shape) {
	t.named = s.Type
	parent := t.separate()
	if plainMember[parent] == s.Type {
		return
	}
	t.out = append(t.out, names[s.Type]...)
	t.out = append(t.out, [...]string{" ", " Z ", " M ", " ZM "}[s.code()/1000]...)
}

func (t *textWriter) open(members int) {
	if t.named == 0 {
		t.separate()
	}
	t.lists = append(t.lists, textList{of: t.named, members: members})
	t.named = 0
	if members == 0 {
		t.out = append(t.out, "EMPTY"...)
	} else {
		t.out = append(t.out, '(')
	}
}

func (t *textWriter) close() {
	last := len(t.lists) - 1
	if t.lists[last].members > 0 {
		t.out = append(t.out, ')')
	}
	t.lists = t.lists[:last]
}

func (t *textWriter) points(r run) {
	if r.Type == Point {
		if math.IsNaN(r.at(0, 0)) {
			t.open(0)
			t.close()
			return
		}
		t.open(1)
		defer t.close()
	}
	for i := range r.len() {
		t.separate()
		for axis := range r.dimensions() {
			if axis > 0 {
				t.out = append(t.out, ' ')
			}
			t.out = strconv.AppendFloat(t.out, r.at(i, axis), 'f', -1, 64)
		}
	}
}

// Sketch describes a geometry in a few words, such as "polygon of 12 points".
func Sketch(wkb []byte) string {
	var c counter
	if _, err := walk(wkb, &c); err != nil {
		return "damaged geometry"
	}
	return fmt.Sprintf("%s of %d points", strings.ToLower(c.kind), c.n)
}

// counter is the [visitor] that finds the outermost type's name, and counts the points.
type counter struct {
	kind string
	n    int
}

func (c *counter) shape(s Shape) { c.kind = cmp.Or(c.kind, Name(s.Type)) }
func (c *counter) open(int)      {}
func (c *counter) close()        {}
func (c *counter) points(r run)  { c.n += r.len() }
