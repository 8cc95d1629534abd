package geom

import "math"

// Box is a bounding box in two dimensions.
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// NoBox bounds nothing, and grows to fit what is added.
var NoBox = Box{MinX: math.Inf(1), MinY: math.Inf(1), MaxX: math.Inf(-1), MaxY: math.Inf(-1)}

// Empty reports whether b bounds no point.
func (b Box) Empty() bool { return !(b.MinX <= b.MaxX && b.MinY <= b.MaxY) }

// Meets reports whether b and o have a point in common.
func (b Box) Meets(o Box) bool {
	return b.MinX <= o.MaxX && o.MinX <= b.MaxX && b.MinY <= o.MaxY && o.MinY <= b.MaxY
}

// Union returns the box around b and o.
func (b Box) Union(o Box) Box {
	return Box{
		MinX: min(b.MinX, o.MinX), MinY: min(b.MinY, o.MinY),
		MaxX: max(b.MaxX, o.MaxX), MaxY: max(b.MaxY, o.MaxY),
	}
}

// Outline is what a spatial index and a catalogue need to know of a geometry.
type Outline struct {
	Shape
	Box Box
	// Types has bit t set for each type t found at any depth.
	Types uint32
}

// Measure checks wkb and returns its outline.
func Measure(wkb []byte) (Outline, error) {
	m := measurer{Outline: Outline{Box: NoBox}}
	_, err := walk(wkb, &m)
	return m.Outline, err
}

// measurer is the [visitor] that finds an outline.
type measurer struct{ Outline }

func (m *measurer) shape(s Shape) {
	if m.Types == 0 {
		m.Shape = s
	}
	m.Types |= 1 << s.Type
}

func (m *measurer) open(int) {}
func (m *measurer) close()   {}

func (m *measurer) points(r run) {
	n := r.len()
	for i := range n {
		m.add(r.at(i, 0), r.at(i, 1))
	}
	if r.Type != CircularString {
		return
	}
	for i := 0; i+2 < n; i += 2 {
		m.arc(r.at(i, 0), r.at(i, 1), r.at(i+1, 0), r.at(i+1, 1), r.at(i+2, 0), r.at(i+2, 1))
	}
}

func (m *measurer) add(x, y float64) {
	if math.IsNaN(x) || math.IsNaN(y) {
		return
	}
	b := &m.Box
	if x < b.MinX {
		b.MinX = x
	}
	if x > b.MaxX {
		b.MaxX = x
	}
	if y < b.MinY {
		b.MinY = y
	}
	if y > b.MaxY {
		b.MaxY = y
	}
}

// arc adds the compass points that the arc through three points passes, since
// an arc bulges past the points that define it.
func (m *measurer) arc(x0, y0, x1, y1, x2, y2 float64) {
	// The middle point a, the end b and the centre c are relative to the start.
	ax, ay := x1-x0, y1-y0
	bx, by := x2-x0, y2-y0
	turn := ax*by - ay*bx
	circle := bx == 0 && by == 0
	cx, cy := ax/2, ay/2
	if !circle {
		if turn == 0 {
			return
		}
		a, b := ax*ax+ay*ay, bx*bx+by*by
		cx, cy = (by*a-ay*b)/(2*turn), (ax*b-bx*a)/(2*turn)
	}
	r := math.Hypot(cx, cy)
	for _, p := range [4]struct{ x, y float64 }{{cx + r, cy}, {cx - r, cy}, {cx, cy + r}, {cx, cy - r}} {
		// The arc is the part of the circle on the middle point's side of the chord.
		if circle || (p.x*by-p.y*bx)*turn > 0 {
			m.add(x0+p.x, y0+p.y)
		}
	}
}
