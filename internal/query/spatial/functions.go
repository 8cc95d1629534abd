package spatial

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/ncruces/go-sqlite3"
	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The functions have the names and the meanings of PostGIS's. Each gives NULL if an argument is NULL.

// call holds a function's arguments, sorted by their kinds. Its shapes are in one system.
type call struct {
	*shapes
	a, b    shape
	numbers []float64
	text    string
}

// number returns one of the numbers, or 0 if the call has left it out.
func (c call) number(n int) float64 { return append(c.numbers, 0)[min(n, len(c.numbers))] }

// function gives nil, a bool, an int, a float64, a string or a shape.
type function struct {
	// takes has a letter for each argument: g for a geometry, n for a number and t for a text. A ? makes the last optional.
	takes string
	fn    func(call) (any, error)
}

// ofOne makes a function of one geometry that cannot fail.
func ofOne[T any](fn func(sf.Geometry) T) function {
	return function{takes: "g", fn: func(c call) (any, error) {
		result := any(fn(c.read(c.a)))
		if g, ok := result.(sf.Geometry); ok {
			return c.a.with(g), nil
		}
		return result, nil
	}}
}

func edge(of func(geom.Box) float64) function {
	return function{takes: "g", fn: func(c call) (any, error) {
		if c.a.box.Empty() {
			return math.NaN(), nil
		}
		return of(c.a.box), nil
	}}
}

func ordinate(of func(geom.Box) float64) function {
	return function{takes: "g", fn: func(c call) (any, error) {
		if !c.read(c.a).IsPoint() {
			return nil, refuse("it takes a point; use ST_Centroid first")
		}
		return edge(of).fn(c)
	}}
}

var makePoint = function{takes: "nnn?", fn: func(c call) (any, error) {
	return shape{srid: int32(c.number(2))}.with(sf.XY{X: c.number(0), Y: c.number(1)}.AsPoint().AsGeometry()), nil
}}

var functions = map[string]function{
	"my_area": {fn: func(c call) (any, error) {
		s, _ := c.fromCell(wire.Value{Kind: wire.Geometry, Data: string(c.area.Shape)}, c.area.CRS) // it was checked when it was set
		return s, nil
	}},
	"ST_Point":     makePoint,
	"ST_MakePoint": {takes: "nn", fn: makePoint.fn},
	"ST_MakeEnvelope": {takes: "nnnnn?", fn: func(c call) (any, error) {
		box := sf.NewEnvelope(sf.XY{X: c.number(0), Y: c.number(1)}, sf.XY{X: c.number(2), Y: c.number(3)})
		return shape{srid: int32(c.number(4))}.with(box.AsGeometry()), nil
	}},
	"ST_GeomFromText": {takes: "tn?", fn: fromText},
	"ST_AsText":       {takes: "g", fn: func(c call) (any, error) { return geom.Text(c.a.wkb) }},
	"ST_SRID":         {takes: "g", fn: func(c call) (any, error) { return int(c.a.srid), nil }},
	"GeometryType": {takes: "g", fn: func(c call) (any, error) {
		kind, err := geom.ShapeOf(c.a.wkb)
		return geom.Name(kind.Type), err
	}},
	"ST_SetSRID": {takes: "gn", fn: func(c call) (any, error) {
		c.a.srid = int32(c.number(0))
		return c.a, nil
	}},
	"ST_Transform": {takes: "gn", fn: func(c call) (any, error) { return c.transform(c.a, int32(c.number(0))) }},
	"geography":    {takes: "g", fn: toGeography},
	"geometry": {takes: "g", fn: func(c call) (any, error) {
		c.a.geography = false
		return c.a, nil
	}},

	"ST_X":       ordinate(func(b geom.Box) float64 { return b.MinX }),
	"ST_Y":       ordinate(func(b geom.Box) float64 { return b.MinY }),
	"ST_XMin":    edge(func(b geom.Box) float64 { return b.MinX }),
	"ST_YMin":    edge(func(b geom.Box) float64 { return b.MinY }),
	"ST_XMax":    edge(func(b geom.Box) float64 { return b.MaxX }),
	"ST_YMax":    edge(func(b geom.Box) float64 { return b.MaxY }),
	"ST_IsEmpty": ofOne(sf.Geometry.IsEmpty),
	"ST_NPoints": ofOne(func(g sf.Geometry) int { return g.DumpCoordinates().Length() }),

	"ST_Boundary":       ofOne(sf.Geometry.Boundary),
	"ST_ConvexHull":     ofOne(sf.Geometry.ConvexHull),
	"ST_Envelope":       ofOne(func(g sf.Geometry) sf.Geometry { return g.Envelope().AsGeometry() }),
	"ST_Centroid":       {takes: "g", fn: centroid},
	"ST_PointOnSurface": ofOne(func(g sf.Geometry) sf.Geometry { return g.PointOnSurface().AsGeometry() }),

	"ST_Intersects": meeting(func(c call) (any, error) { return c.intersects(), nil }),
	"ST_Disjoint":   {takes: "gg", fn: func(c call) (any, error) { return !c.mayBeWithin(0) || !c.onGlobe().intersects(), nil }},
	"ST_Within":     inside(sf.Within, false),
	"ST_CoveredBy":  inside(sf.CoveredBy, false),
	"ST_Contains":   inside(sf.Within, true),
	"ST_Covers":     inside(sf.CoveredBy, true),
	"ST_Touches":    relation(sf.Touches),
	"ST_Crosses":    relation(sf.Crosses),
	"ST_Overlaps":   relation(sf.Overlaps),
	"ST_Equals":     relation(sf.Equals),
	"ST_DWithin":    {takes: "ggn", fn: withinDistance},

	"ST_Distance":  {takes: "gg", fn: distance},
	"ST_Length":    {takes: "g", fn: func(c call) (any, error) { return c.length(1), nil }},
	"ST_Perimeter": {takes: "g", fn: func(c call) (any, error) { return c.length(2), nil }},
	"ST_Area":      {takes: "g", fn: surface},

	"ST_Buffer":        {takes: "gnn?", fn: buffer},
	"ST_Intersection":  overlay(sf.Intersection, func(a, b int) int { return min(a, b) }),
	"ST_Union":         overlay(sf.Union, func(a, b int) int { return max(a, b) }),
	"ST_Difference":    overlay(sf.Difference, func(a, _ int) int { return a }),
	"ST_SymDifference": overlay(sf.SymmetricDifference, func(a, b int) int { return max(a, b) }),
}

func fromText(c call) (any, error) {
	// The parser recurses once for each collection.
	if strings.Count(strings.ToUpper(c.text), "COLLECTION") > 100 {
		return nil, refuse("the text has more than 100 collections")
	}
	srid := int32(c.number(0))
	if prefix, wkt, has := strings.Cut(c.text, ";"); has {
		_, _ = fmt.Sscanf(strings.ToUpper(prefix), "SRID=%d", &srid) // without one, it has none
		c.text = wkt
	}
	g, err := sf.UnmarshalWKT(c.text, sf.NoValidate{})
	if err != nil {
		return nil, refuse("the text is not WKT, such as POINT (7.4 46.9)")
	}
	return shape{srid: srid}.with(g), nil
}

func toGeography(c call) (any, error) {
	inRange := c.a.box.Empty() || max(-c.a.box.MinY, c.a.box.MaxY) <= 90.001
	if !inRange || c.a.srid != 0 && c.a.srid != 4326 && !c.inDegrees(c.a.srid) {
		return nil, refuse("it takes longitude and latitude; use ST_Transform(geometry, 4326) first")
	}
	c.a.geography = true
	return c.a, nil
}

func (all *shapes) inDegrees(srid int32) bool {
	if _, known := all.degrees[srid]; !known {
		all.degrees[srid] = crs.InDegrees(all.system(srid))
	}
	return all.degrees[srid]
}

func (all *shapes) register(conn *sqlite3.Conn) (err error) {
	const flags = sqlite3.DETERMINISTIC | sqlite3.INNOCUOUS
	for name, f := range functions {
		takes, optional := strings.CutSuffix(f.takes, "?")
		run := func(ctx sqlite3.Context, args ...sqlite3.Value) {
			answer(ctx, name, func() (any, error) {
				c, isNull, err := all.newCall(takes, args)
				if isNull || err != nil {
					return math.NaN(), err
				}
				return f.fn(c)
			})
		}
		err = errors.Join(err, conn.CreateFunction(name, len(takes), flags, run))
		if optional {
			err = errors.Join(err, conn.CreateFunction(name, len(takes)-1, flags, run))
		}
	}
	return errors.Join(err, conn.CreateAggregateFunction("ST_Union", 1, flags, func(ctx *sqlite3.Context, rows iter.Seq[[]sqlite3.Value]) {
		var result any
		// The context is that of the last row only once the rows have ended.
		failure := guarded(func() (err error) {
			result, err = all.unite(rows)
			return err
		})
		answer(*ctx, "ST_Union", func() (any, error) { return result, failure })
	}))
}

func (all *shapes) newCall(takes string, args []sqlite3.Value) (c call, isNull bool, err error) {
	c.shapes = all
	for n, arg := range args {
		switch {
		case arg.Type() == sqlite3.NULL:
			return c, true, nil
		case takes[n] == 't':
			c.text = arg.Text()
		case takes[n] == 'n':
			if kind := arg.NumericType(); kind != sqlite3.INTEGER && kind != sqlite3.FLOAT || math.IsInf(arg.Float(), 0) {
				return c, false, refuse("its argument %d is not a number", n+1)
			}
			c.numbers = append(c.numbers, arg.Float())
		default:
			s, ok := decode(arg.RawBlob())
			if !ok {
				return c, false, refuse("its argument %d is not a geometry", n+1)
			}
			if n == 0 {
				c.a = s
			}
			c.b = s
		}
	}
	c.a, c.b, err = inOneSystem(c.a, c.b)
	if err == nil && c.a.geography {
		_, err = toGeography(c)
	}
	return c, false, err
}

func inOneSystem(a, b shape) (_, _ shape, err error) {
	switch unknown := a.srid == 0 || b.srid == 0; {
	case a.srid == b.srid || unknown && (a.geography || b.geography):
	case unknown:
		err = refuse("one of its geometries has the SRID %d, and the other has none; give that its own, as in ST_Point(x, y, SRID)",
			a.srid+b.srid)
	default:
		err = refuse("its geometries have the SRIDs %d and %d; bring one to the other's with ST_Transform", a.srid, b.srid)
	}
	a.srid, a.geography = cmp.Or(a.srid, b.srid), a.geography || b.geography
	b.srid, b.geography = a.srid, a.geography
	return a, b, err
}

// guarded turns a panic into an error. The library's algorithms count on valid geometries, and users have others.
func guarded(fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
			if refusal, ok := cause.(Refusal); ok {
				err = refusal
			}
		}
	}()
	return fn()
}

// answer gives SQLite a function's result. NaN is NULL.
func answer(ctx sqlite3.Context, name string, fn func() (any, error)) {
	var result any
	err := guarded(func() (err error) {
		result, err = fn()
		return err
	})
	if err != nil {
		if !errors.As(err, new(Refusal)) {
			err = fmt.Errorf("a geometry may not be valid (%w)", err)
		}
		ctx.ResultError(fmt.Errorf("%s: %s", name, err.Error()))
		return
	}
	give(ctx, result)
}

func give(ctx sqlite3.Context, result any) {
	switch v := result.(type) {
	case int64:
		ctx.ResultInt64(v)
	case bool:
		ctx.ResultBool(v)
	case int:
		ctx.ResultInt(v)
	case float64:
		ctx.ResultFloat(v)
	case string:
		ctx.ResultText(v)
	case shape:
		ctx.ResultBlob(v.encode())
	}
}
