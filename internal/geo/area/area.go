// Package area reads the areas that units work in, and finds the features that touch one.
package area

import (
	"fmt"
	"math"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Test returns the function that reports whether a row of l belongs to an area:
// whether its geometry touches the area, or has no known place.
func Test(a *wire.Area, l *wire.Layer) (func(wire.Row) bool, error) {
	column := l.Geometry()
	if column < 0 {
		return nil, fmt.Errorf("layer %s has no geometry to find an area by", l.Name)
	}
	shape, err := sf.UnmarshalWKB(a.Shape)
	if err != nil {
		return nil, fmt.Errorf("the area is not a valid polygon: %w", err)
	}
	usual, err := testIn(l.Columns[column].Spatial.CRS, shape, a.CRS)
	if err != nil {
		return nil, withRemedy(l, err)
	}
	// A row may have an SRID of its own. Its test is nil if that cannot be converted.
	tests := map[int64]func(sf.Geometry) bool{0: usual}
	return func(row wire.Row) bool {
		feature := Linear(row[column])
		if feature.IsEmpty() {
			return true
		}
		srid := max(row[column].Num, 0)
		if _, known := tests[srid]; !known {
			tests[srid], _ = testIn(crs.EPSG(int32(srid)), shape, a.CRS)
		}
		return tests[srid] == nil || tests[srid](feature)
	}, nil
}

// testIn returns the test of whether a feature in some system touches a shape, which has a system of its own.
func testIn(system wire.CRS, shape sf.Geometry, own wire.CRS) (func(sf.Geometry) bool, error) {
	if crs.Same(own, system) {
		return region{shape: shape, bounds: shape.Envelope(), wraps: crs.InDegrees(own)}.touches, nil
	}
	return across(shape, own, system)
}

// Check returns the error that [Test] would for a pair of systems, and reads no shape.
func Check(a *wire.Area, l *wire.Layer) error {
	system := l.Columns[l.Geometry()].Spatial.CRS
	if _, _, err := crs.OpenPair(a.CRS, system); err != nil && !crs.Same(a.CRS, system) {
		return withRemedy(l, err)
	}
	return nil
}

func withRemedy(l *wire.Layer, err error) error {
	return fmt.Errorf("layer %s: %w; save the area as a GeoPackage in the layer's own system", l.Name, err)
}

// across returns the test for features in another system than the area's. It converts both to longitude and latitude,
// since the features' system may be defined for only a small part of the area.
func across(shape sf.Geometry, own, theirs wire.CRS) (func(sf.Geometry) bool, error) {
	ofArea, ofFeatures, err := crs.OpenPair(own, theirs)
	if err != nil {
		return nil, err
	}
	shape, ok := ofArea.Shape(shape)
	if !ok {
		return nil, fmt.Errorf("the area reaches beyond what its coordinate system, %s, can show", own.Name)
	}
	r := region{shape: shape, bounds: shape.Envelope(), wraps: true}
	return func(feature sf.Geometry) bool {
		feature, ok := ofFeatures.Shape(feature)
		return ok && r.touches(feature)
	}, nil
}

// region is an area in the plane in which features are compared with it.
type region struct {
	shape  sf.Geometry
	bounds sf.Envelope
	// wraps says that x is a longitude, so that each place comes again after 360.
	wraps bool
}

func (r region) touches(feature sf.Geometry) bool {
	low, high, _ := feature.Envelope().MinMaxXYs()
	ownLow, ownHigh, _ := r.bounds.MinMaxXYs()
	if low.Y > ownHigh.Y || high.Y < ownLow.Y {
		return false
	}
	if !r.wraps {
		return low.X <= ownHigh.X && high.X >= ownLow.X && sf.Intersects(r.shape, feature)
	}
	// A feature that is further off than this has no longitudes.
	const mostTurns = 2
	for turns := max(-mostTurns, math.Ceil((ownLow.X-high.X)/360)); turns <= min(mostTurns, (ownHigh.X-low.X)/360); turns++ {
		if sf.Intersects(r.shape, crs.Moved(feature, turns)) {
			return true
		}
	}
	return false
}

// Linear returns a cell's geometry in two dimensions, with straight lines for its
// curves. For a mesh, or a collection with curves in it, it returns the bounding box.
func Linear(v wire.Value) sf.Geometry {
	g, _ := Straight(v)
	return g
}

// Straight is [Linear], and reports false if it has given the bounding box.
func Straight(v wire.Value) (_ sf.Geometry, exact bool) {
	if v.Kind != wire.Geometry {
		return sf.Geometry{}, true
	}
	if g, err := sf.UnmarshalWKB([]byte(v.Data), sf.NoValidate{}); err == nil {
		return g.Force2D(), true
	}
	o, err := geom.Measure([]byte(v.Data))
	if err != nil || o.Box.Empty() {
		return sf.Geometry{}, true
	}
	if g, ok := straighten([]byte(v.Data)); ok {
		return g, true
	}
	return sf.NewEnvelope(sf.XY{X: o.Box.MinX, Y: o.Box.MinY}, sf.XY{X: o.Box.MaxX, Y: o.Box.MaxY}).AsGeometry(), false
}

// Bounds describes an area in a few words.
func Bounds(a *wire.Area) string {
	o, _ := geom.Measure(a.Shape) // it was checked when it was read
	text := fmt.Sprintf("%.8g,%.8g,%.8g,%.8g", o.Box.MinX, o.Box.MinY, o.Box.MaxX, o.Box.MaxY)
	if !crs.Same(a.CRS, crs.LonLat) {
		text += " in " + a.CRS.Name
	}
	return text
}
