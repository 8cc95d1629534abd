package geom

import (
	"encoding/binary"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// Parts is a geometry with no curves, as the bytes of its vertices.
type Parts struct {
	// Shape has the type of one member: [Point], [LineString] or [Polygon].
	Shape
	Multi   bool
	Members []Member
}

// Member holds the vertices of a point, of a line, or of each of a polygon's rings.
type Member []string

// VertexSize returns the bytes that a vertex has.
func (s Shape) VertexSize() int { return 8 * s.dimensions() }

// Split takes apart a geometry in its normal spelling. It reports false for one of another type than [Parts] has, and for
// one that is empty or has an empty part.
func Split(wkb string) (Parts, bool) {
	var s splitter
	_, err := walk(nocopy.Bytes(wkb), &s)
	return s.Parts, err == nil && !s.unfit && s.Members != nil
}

// splitter is the [visitor] that collects parts.
type splitter struct {
	Parts
	unfit bool
}

func (s *splitter) shape(of Shape) {
	switch {
	case s.Type == 0 && of.Type >= MultiPoint && of.Type <= MultiPolygon:
		of.Type -= MultiPoint - Point
		s.Shape, s.Multi = of, true
		return
	case s.Type == 0:
		s.Shape = of
	}
	s.unfit = s.unfit || of != s.Shape || of.Type > Polygon
	s.Members = append(s.Members, nil)
}

func (s *splitter) open(members int) { s.unfit = s.unfit || members == 0 }
func (s *splitter) close()           {}

func (s *splitter) points(r run) {
	last := &s.Members[len(s.Members)-1]
	*last = append(*last, nocopy.String(r.data))
	s.unfit = s.unfit || r.big
}

// Join undoes [Split]. Unless p is Multi, it must have one member.
func (p Parts) Join() string {
	count := func(wkb []byte, n int) []byte { return binary.LittleEndian.AppendUint32(wkb, uint32(n)) }
	var wkb []byte
	if p.Multi {
		wkb = count(header(Shape{Type: p.Type + MultiPoint - Point, Z: p.Z, M: p.M}), len(p.Members))
	}
	for _, member := range p.Members {
		wkb = append(wkb, header(p.Shape)...)
		if p.Type == Polygon {
			wkb = count(wkb, len(member))
		}
		for _, path := range member {
			if p.Type != Point {
				wkb = count(wkb, len(path)/p.VertexSize())
			}
			wkb = append(wkb, path...)
		}
	}
	return nocopy.String(wkb)
}
