package gpkg

import (
	"math"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// In PostGIS each row of a column may have its own coordinate system, and in a GeoPackage it cannot. Such a row is converted for
// the table, and an edit of it is converted back. The conversion is inexact, so only the vertices that an editor drew depend on it.

// conversion leads from a row's system to its column's, and back.
type conversion struct{ row, column *crs.System }

// needsConversion is false for a row or a column with no system, since nothing says that the two differ.
func needsConversion(c *wire.Column, v wire.Value) bool {
	return v.Num > 0 && c.Spatial != nil && c.Spatial.CRS.ID > 0
}

// conversions holds those that a transaction has needed, and nil for each that is impossible.
type conversions map[conversionKey]*conversion

type conversionKey struct {
	srid   int64
	column *wire.Spatial
}

// of relies on PostGIS's habit of numbering a system by its EPSG code.
func (all conversions) of(c *wire.Column, v wire.Value) *conversion {
	key := conversionKey{srid: v.Num, column: c.Spatial}
	if _, known := all[key]; !known {
		all[key] = nil
		if row, column, err := crs.OpenPair(crs.EPSG(int32(v.Num)), c.Spatial.CRS); err == nil {
			all[key] = &conversion{row: row, column: column}
		}
	}
	return all[key]
}

// toColumn rounds to about a millimetre or less. A seal tells an untouched vertex by working it out again, and
// processors differ in the last digits.
func (cv conversion) toColumn(p sf.XY) sf.XY {
	p = cv.column.FromLonLat(cv.row.ToLonLat(p))
	steps := 1e3
	if math.Abs(p.X) <= 360 && math.Abs(p.Y) <= 360 {
		steps = 1e8
	}
	return sf.XY{X: math.Round(p.X*steps) / steps, Y: math.Round(p.Y*steps) / steps}
}

func (cv conversion) toRow(p sf.XY) sf.XY { return cv.row.FromLonLat(cv.column.ToLonLat(p)) }

// moved reports false if some vertex has no place to go to.
func moved(wkb string, move func(sf.XY) sf.XY) (_ string, ok bool) {
	ok = true
	wkb, err := geom.MoveVertices(wkb, func(x, y float64) (float64, float64) {
		p := move(sf.XY{X: x, Y: y})
		ok = ok && !math.IsNaN(p.X+p.Y) && !math.IsInf(p.X+p.Y, 0)
		return p.X, p.Y
	})
	return wkb, ok && err == nil
}

// inColumnSystem returns the WKB that a table is to hold for a geometry. One that cannot be converted is better empty than
// out of place, and converted is then false.
func (all conversions) inColumnSystem(c *wire.Column, v wire.Value) (wkb string, converted bool) {
	if !needsConversion(c, v) {
		return v.Data, false
	}
	if cv := all.of(c, v); cv != nil {
		if wkb, ok := moved(v.Data, cv.toColumn); ok {
			return wkb, true
		}
	}
	shape, _ := geom.ShapeOf(nocopy.Bytes(v.Data)) // a geometry is checked as it arrives
	return geom.Empty(shape), false
}

// inOwnSystem implements [store.Table.InOwnSystem].
func (all conversions) inOwnSystem(c *wire.Column, written, stored wire.Value, earlier ...wire.Value) wire.Value {
	shown, converted := all.inColumnSystem(c, written)
	switch {
	case stored.Data == shown:
		return written
	case !needsConversion(c, written):
		stored.Num = written.Num
		return stored
	case !converted:
		return stored
	}
	cv := all.of(c, written)
	originals := map[sf.XY]sf.XY{}
	for _, version := range append(earlier, written) {
		if version.Kind != wire.Geometry || version.Num != written.Num {
			continue
		}
		moved(version.Data, func(p sf.XY) sf.XY {
			originals[cv.toColumn(p)] = p
			return p
		})
	}
	wkb, ok := moved(stored.Data, func(p sf.XY) sf.XY {
		if original, untouched := originals[p]; untouched {
			return original
		}
		return cv.toRow(p)
	})
	if !ok {
		return stored
	}
	return wire.Value{Kind: wire.Geometry, Data: wkb, Num: written.Num}
}
