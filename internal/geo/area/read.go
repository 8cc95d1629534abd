package area

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// maxSize bounds an area: over two million vertices as WKB.
const maxSize = 32 << 20

// Read returns the area that a person gave: a box W,S,E,N in longitude and
// latitude, or all the polygons of a GeoJSON file or a GeoPackage.
func Read(ctx context.Context, given string) (*wire.Area, error) {
	_, err := os.Stat(given)
	isFile := err == nil
	read := readGeoJSON
	switch {
	case !isFile && strings.Contains(given, ","):
		read = readBox
	case !isFile:
		return nil, fmt.Errorf("the area %s is not a file; name a GeoJSON file or a GeoPackage, or give W,S,E,N", given)
	case strings.EqualFold(filepath.Ext(given), ".gpkg"):
		read = readGeoPackage
	}
	parts, system, err := read(ctx, given)
	var shape sf.Geometry
	if err == nil {
		shape, err = union(parts, system)
	}
	if err != nil {
		return nil, fmt.Errorf("the area %s: %w", given, err)
	}
	return &wire.Area{Shape: shape.AsBinary(), CRS: system}, nil
}

// union checks the polygons among parts, and joins them into one shape. It ignores points and lines.
func union(parts []sf.Geometry, system wire.CRS) (sf.Geometry, error) {
	var polygons []sf.Geometry
	for _, part := range parts {
		for _, g := range part.Force2D().Dump() {
			if !g.IsPolygon() || g.IsEmpty() {
				continue
			}
			if err := g.Validate(); err != nil {
				return g, fmt.Errorf("a polygon is not valid (%w); mend it, for example with Fix Geometries in QGIS", err)
			}
			polygons = append(polygons, g)
		}
	}
	if polygons == nil {
		return sf.Geometry{}, errors.New("it holds no polygon")
	}
	shape := polygons[0]
	if len(polygons) > 1 {
		var err error
		shape, err = sf.UnionMany(polygons)
		if err != nil {
			return shape, err
		}
	}
	low, high, _ := shape.Envelope().MinMaxXYs()
	// A polygon that is drawn across the date line runs on past it. Published boundaries overshoot by a rounding error.
	offTheGlobe := max(-low.X, high.X) > 360.001 || max(-low.Y, high.Y) > 90.001
	if offTheGlobe && crs.InDegrees(system) {
		return shape, errOffTheGlobe
	}
	return shape, nil
}

var errOffTheGlobe = errors.New("it reaches past longitude 180 or latitude 90; " +
	"give longitude first, in degrees, or save it with its coordinate system")

func readBox(_ context.Context, given string) (parts []sf.Geometry, system wire.CRS, err error) {
	var side [4]float64
	fields := strings.Split(given, ",")
	for i, field := range fields {
		f, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil || len(fields) != len(side) || math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, system, errors.New("it is neither a file nor four numbers W,S,E,N")
		}
		side[i] = f
	}
	west, south, east, north := side[0], side[1], side[2], side[3]
	box := func(west, east float64) sf.Geometry {
		return sf.NewEnvelope(sf.XY{X: west, Y: south}, sf.XY{X: east, Y: north}).AsGeometry()
	}
	switch {
	case max(math.Abs(west), math.Abs(east)) > 180.001:
		return nil, system, errOffTheGlobe
	case south >= north:
		return nil, system, errors.New("its south is not below its north; the order is W,S,E,N")
	case west > 0 && east < 0 && west-east > 180:
		return []sf.Geometry{box(west, 180), box(-180, east)}, crs.LonLat, nil // across the date line
	case west >= east:
		return nil, system, errors.New("its west is not left of its east; the order is W,S,E,N")
	}
	return []sf.Geometry{box(west, east)}, crs.LonLat, nil
}

// geoJSON is a collection, a feature or a geometry.
type geoJSON struct {
	Type     string
	Features []struct{ Geometry json.RawMessage }
	Geometry json.RawMessage
	// CRS is no longer in the standard, but QGIS and ogr2ogr write it.
	CRS struct{ Properties struct{ Name string } }
}

var epsgName = lazy.Regexp(`(?i)EPSG\D+(\d+)$`)

func readGeoJSON(_ context.Context, path string) (parts []sf.Geometry, system wire.CRS, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, system, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(f, 2*maxSize+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, system, err
	}
	if len(text) > 2*maxSize {
		return nil, system, fmt.Errorf("it is over %d MiB; simplify it", 2*maxSize>>20)
	}
	var doc geoJSON
	if err := json.Unmarshal(text, &doc); err != nil {
		return nil, system, fmt.Errorf("it is not GeoJSON (%w); save it as GeoJSON, or as a GeoPackage named *.gpkg", err)
	}
	geometries := []json.RawMessage{doc.Geometry}
	for _, feature := range doc.Features {
		geometries = append(geometries, feature.Geometry)
	}
	if !strings.HasPrefix(doc.Type, "Feature") {
		geometries = []json.RawMessage{text}
	}
	for _, raw := range geometries {
		if raw != nil && string(raw) != "null" {
			g, err := sf.UnmarshalGeoJSON(raw, sf.NoValidate{})
			if err != nil {
				return nil, system, fmt.Errorf("a geometry cannot be read: %w", err)
			}
			parts = append(parts, g)
		}
	}
	if m := epsgName().FindStringSubmatch(doc.CRS.Properties.Name); m != nil {
		code, _ := strconv.ParseInt(m[1], 10, 32)
		return parts, crs.EPSG(int32(code)), nil
	}
	return parts, crs.LonLat, nil
}

func readGeoPackage(ctx context.Context, path string) (parts []sf.Geometry, system wire.CRS, err error) {
	var from *wire.Layer
	size := 0
	err = gpkg.ReadAll(ctx, path, func(l *wire.Layer, rows []wire.Row) error {
		column := l.Geometry()
		if column < 0 {
			return nil
		}
		for _, row := range rows {
			g := Linear(row[column])
			if g.Dimension() < 2 {
				continue
			}
			if from != nil && from != l {
				return fmt.Errorf("both %s and %s hold polygons; save the one that is meant to a file of its own", from.Name, l.Name)
			}
			size += len(row[column].Data)
			if size > maxSize {
				return fmt.Errorf("its polygons are over %d MiB; simplify them", maxSize>>20)
			}
			from = l
			system = l.Columns[column].Spatial.CRS
			parts = append(parts, g)
		}
		return nil
	})
	return parts, system, err
}
