package geom

import (
	"bytes"
	"iter"
	"math"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// Vertex is a point of a geometry. An ordinate that it lacks is 0.
type Vertex struct{ X, Y, Z, M float64 }

// Figure is a geometry taken apart.
type Figure struct {
	Shape
	// Lines are its points, lines and rings in order. A ring has its first vertex only once.
	Lines []Line
	// HasPolygon says that it is or holds one, curved or not.
	HasPolygon bool
}

// Line is some vertices, which it reads from their WKB.
type Line struct{ run run }

// Len returns how many there are.
func (l Line) Len() int { return l.run.len() }

// At returns one of them.
func (l Line) At(i int) Vertex {
	r := l.run
	v := Vertex{X: r.at(i, 0), Y: r.at(i, 1)}
	if r.Z {
		v.Z = r.at(i, 2)
	}
	if r.M {
		v.M = r.at(i, r.dimensions()-1)
	}
	return v
}

// Within yields the places of the vertices that lie in a box.
func (l Line) Within(box Box) iter.Seq[int] {
	return func(yield func(int) bool) {
		r, width := l.run, l.run.dimensions()
		for i, n := 0, r.len(); i < n; i++ {
			if x := math.Float64frombits(r.bits(i * width)); x < box.MinX || x > box.MaxX {
				continue
			}
			if y := r.at(i, 1); y >= box.MinY && y <= box.MaxY && !yield(i) {
				return
			}
		}
	}
}

// CommonEnds returns how many vertices at the start, and then how many others at the end, are those of another line.
func (l Line) CommonEnds(other Line) (head, tail int) {
	if l.run.Shape != other.run.Shape {
		return 0, 0
	}
	a, b, size := l.run.data, other.run.data, l.run.VertexSize()
	for ; len(a) > 0 && len(b) > 0 && bytes.Equal(a[:size], b[:size]); head++ {
		a, b = a[size:], b[size:]
	}
	for ; len(a) > 0 && len(b) > 0 && bytes.Equal(a[len(a)-size:], b[len(b)-size:]); tail++ {
		a, b = a[:len(a)-size], b[:len(b)-size]
	}
	return head, tail
}

// Vertices returns those of all its lines.
func (f Figure) Vertices() (all []Vertex) {
	for _, line := range f.Lines {
		for i := range line.Len() {
			all = append(all, line.At(i))
		}
	}
	return all
}

// Dissect takes a geometry apart, and copies none of it.
func Dissect(wkb string) (Figure, error) {
	var d dissector
	_, err := walk(nocopy.Bytes(wkb), &d)
	return d.Figure, err
}

// dissector is the [visitor] that collects a figure.
type dissector struct{ Figure }

func (d *dissector) shape(s Shape) {
	if d.Type == 0 {
		d.Shape = s
	}
	d.HasPolygon = d.HasPolygon || s.Type == Polygon || s.Type == CurvePolygon
}

func (d *dissector) open(int) {}
func (d *dissector) close()   {}

func (d *dissector) points(r run) {
	line, n := Line{run: r}, r.len()
	// An empty point has no numbers.
	if n == 0 || n == 1 && math.IsNaN(r.at(0, 0)) {
		return
	}
	if n > 1 && d.Type != LineString && d.Type != MultiLineString && line.At(0) == line.At(n-1) {
		line.run.data = r.data[:len(r.data)-r.VertexSize()]
	}
	d.Lines = append(d.Lines, line)
}
