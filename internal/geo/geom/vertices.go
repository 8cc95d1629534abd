package geom

import "math"

// Vertex is a point of a geometry. An ordinate that it lacks is 0.
type Vertex struct{ X, Y, Z, M float64 }

// Figure is a geometry taken apart.
type Figure struct {
	Shape
	// Lines are its points, lines and rings in order. A ring has its first vertex only once.
	Lines [][]Vertex
}

// Dissect takes a geometry apart.
func Dissect(wkb []byte) (Figure, error) {
	var d dissector
	_, err := walk(wkb, &d)
	return d.Figure, err
}

// dissector is the [visitor] that collects a figure.
type dissector struct{ Figure }

func (d *dissector) shape(s Shape) {
	if d.Type == 0 {
		d.Shape = s
	}
}

func (d *dissector) open(int) {}
func (d *dissector) close()   {}

func (d *dissector) points(r run) {
	var line []Vertex
	for i := range r.len() {
		v := Vertex{X: r.at(i, 0), Y: r.at(i, 1)}
		if r.Z {
			v.Z = r.at(i, 2)
		}
		if r.M {
			v.M = r.at(i, r.dimensions()-1)
		}
		// An empty point has no numbers.
		if !math.IsNaN(v.X) {
			line = append(line, v)
		}
	}
	if n := len(line); n > 1 && d.Type != LineString && d.Type != MultiLineString && line[0] == line[n-1] {
		line = line[:n-1]
	}
	if line != nil {
		d.Lines = append(d.Lines, line)
	}
}
