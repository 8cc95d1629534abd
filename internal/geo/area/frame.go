package area

import (
	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Frame is the plane that a map is drawn in: longitude and latitude, or else a
// system that cannot be converted, as it is.
type Frame struct {
	// Flat says that it is not longitude and latitude.
	Flat bool
	crs  wire.CRS
}

// FrameFor returns the frame for a map of things in a system.
func FrameFor(crs wire.CRS) Frame {
	_, err := toLonLat(crs)
	return Frame{Flat: err != nil, crs: crs}
}

// Pen returns the function that brings geometry of a system into the frame, with
// straight lines for its curves. It returns nil if that cannot be done.
func (f Frame) Pen(crs wire.CRS) func(wire.Value) sf.Geometry {
	if f.Flat {
		if !sameCRS(crs, f.crs) && crs != f.crs {
			return nil
		}
		return linear
	}
	project, err := toLonLat(crs)
	if err != nil {
		return nil
	}
	return func(v wire.Value) sf.Geometry { return linear(v).TransformXY(project) }
}
