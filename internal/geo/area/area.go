// Package area reads the areas that units work in, and finds the features that touch one.
package area

import (
	"fmt"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Test returns the function that reports whether a row of l belongs to an area:
// whether its geometry touches the area, or is empty or missing.
func Test(a *wire.Area, l *wire.Layer) (func(wire.Row) bool, error) {
	column := l.Geometry()
	if column < 0 {
		return nil, fmt.Errorf("layer %s has no geometry to find an area by", l.Name)
	}
	shape, err := sf.UnmarshalWKB(a.Shape)
	if err != nil {
		return nil, fmt.Errorf("the area is not a valid polygon: %w", err)
	}
	// If the systems differ, both are converted to longitude and latitude. The area is not
	// converted to the layer's system, which may be defined for only a small part of it.
	var project func(sf.XY) sf.XY
	if crs := l.Columns[column].Spatial.CRS; !sameCRS(a.CRS, crs) {
		project, err = toLonLat(crs)
		if err != nil {
			return nil, fmt.Errorf("layer %s: %w; give the area as a GeoPackage in the layer's own system", l.Name, err)
		}
		shape, err = inLonLat(shape, a.CRS)
		if err != nil {
			return nil, err
		}
	}
	bounds := shape.Envelope()
	return func(row wire.Row) bool {
		feature := linear(row[column])
		if feature.IsEmpty() {
			return true
		}
		if project != nil {
			feature = feature.TransformXY(project)
		}
		return bounds.Intersects(feature.Envelope()) && sf.Intersects(shape, feature)
	}, nil
}

// edgeSteps is how finely an area's edges are cut, since a straight line in one system bends in another.
const edgeSteps = 200

func inLonLat(shape sf.Geometry, crs wire.CRS) (sf.Geometry, error) {
	if sameCRS(crs, LonLat) {
		return shape, nil
	}
	project, err := toLonLat(crs)
	if err != nil {
		return shape, fmt.Errorf("the area: %w; save it in EPSG:4326, or in the system of the layers", err)
	}
	bounds := shape.Envelope()
	return shape.Densify(max(bounds.Width(), bounds.Height()) / edgeSteps).TransformXY(project), nil
}

// linear returns a cell's geometry in two dimensions, with straight lines for its
// curves. For a mesh, or a collection with curves in it, it returns the bounding box.
func linear(v wire.Value) sf.Geometry {
	if v.Kind != wire.Geometry {
		return sf.Geometry{}
	}
	if g, err := sf.UnmarshalWKB([]byte(v.Data), sf.NoValidate{}); err == nil {
		return g.Force2D()
	}
	o, err := geom.Measure([]byte(v.Data))
	if err != nil || o.Box.Empty() {
		return sf.Geometry{}
	}
	if g, ok := straighten([]byte(v.Data)); ok {
		return g
	}
	return sf.NewEnvelope(sf.XY{X: o.Box.MinX, Y: o.Box.MinY}, sf.XY{X: o.Box.MaxX, Y: o.Box.MaxY}).AsGeometry()
}

// Bounds describes an area in a few words.
func Bounds(a *wire.Area) string {
	o, _ := geom.Measure(a.Shape) // it was checked when it was read
	text := fmt.Sprintf("%.8g,%.8g,%.8g,%.8g", o.Box.MinX, o.Box.MinY, o.Box.MaxX, o.Box.MaxY)
	if !sameCRS(a.CRS, LonLat) {
		text += " in " + a.CRS.Name
	}
	return text
}
