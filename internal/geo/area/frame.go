package area

import (
	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Frame is the plane that a map is drawn in: longitude and latitude, or else a
// system that cannot be converted, as it is.
type Frame struct {
	// Flat says that it is not longitude and latitude.
	Flat bool
	own  wire.CRS
}

// FrameFor returns the frame for a map of things in a system.
func FrameFor(system wire.CRS) Frame {
	_, err := crs.Open(system)
	return Frame{Flat: err != nil, own: system}
}

// Pen returns the function that brings geometry of a system into the frame, with
// straight lines for its curves. It returns nil if that cannot be done.
func (f Frame) Pen(system wire.CRS) func(wire.Value) sf.Geometry {
	s, err := crs.Open(system)
	switch {
	case f.Flat && (crs.Same(system, f.own) || system == f.own), !f.Flat && crs.Same(system, crs.LonLat):
		return Linear
	case f.Flat || err != nil:
		return nil
	}
	return func(v wire.Value) sf.Geometry {
		if g, ok := s.Shape(Linear(v)); ok {
			return g
		}
		return sf.Geometry{}
	}
}
