package spatial

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// shape is a geometry as the SQL sees it: a blob with a header, which spares most comparisons the reading of the rest.
type shape struct {
	// source says which cell of which input it is, or is 0 if the query has made it.
	source int64
	// srid is 0 if the system is not known.
	srid int32
	// geography says that it is to be measured in metres, on the ellipsoid.
	geography bool
	box       geom.Box
	wkb       []byte
}

const (
	magic      = "\x00geo"
	headerSize = len(magic) + 8 + 4 + 1 + 4*8
)

// sourceSQL reads the source from a blob.
func sourceSQL(value string) string { return "substr(" + value + ", 5, 8)" }

func (s shape) encode() []byte {
	b := append(make([]byte, 0, headerSize+len(s.wkb)), magic...)
	b = binary.BigEndian.AppendUint64(b, uint64(s.source))
	b = binary.BigEndian.AppendUint32(b, uint32(s.srid))
	b = append(b, 0)
	if s.geography {
		b[len(b)-1] = 1
	}
	for _, edge := range []float64{s.box.MinX, s.box.MinY, s.box.MaxX, s.box.MaxY} {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(edge))
	}
	return append(b, s.wkb...)
}

func decode(b []byte) (s shape, ok bool) {
	if len(b) < headerSize || string(b[:len(magic)]) != magic {
		return s, false
	}
	edge := func(n int) float64 { return math.Float64frombits(binary.BigEndian.Uint64(b[17+8*n:])) }
	s = shape{srid: int32(binary.BigEndian.Uint32(b[12:])), geography: b[16] == 1, wkb: b[headerSize:]}
	s.box = geom.Box{MinX: edge(0), MinY: edge(1), MaxX: edge(2), MaxY: edge(3)}
	return s, true
}

// with returns another geometry in the shape's system.
func (s shape) with(g sf.Geometry) shape {
	made := shape{srid: s.srid, geography: s.geography, box: geom.NoBox, wkb: g.AsBinary()}
	if low, high, ok := g.Envelope().MinMaxXYs(); ok {
		made.box = geom.Box{MinX: low.X, MinY: low.Y, MaxX: high.X, MaxY: high.Y}
	}
	return made
}

func (s shape) centre() sf.XY {
	return sf.XY{X: s.box.MinX + s.box.MaxX, Y: s.box.MinY + s.box.MaxY}.Scale(0.5)
}

// reach returns bounds that hold all that is within a distance of the shape. With metres, the shape is in degrees.
func (s shape) reach(distance float64, metres bool) geom.Box {
	b, across, up := s.box, distance, distance
	if metres {
		const shortestDegree = 110_000
		// A long edge on the globe bulges towards the pole.
		width := b.MaxX - b.MinX
		up = distance/shortestDegree + width*width*math.Pi/180/8
		across = up / math.Cos(min(90, max(-b.MinY, b.MaxY)+up)*math.Pi/180)
		if b.MinX-across < -180 || b.MaxX+across > 180 {
			across = 720
		}
	}
	return geom.Box{MinX: b.MinX - across, MinY: b.MinY - up, MaxX: b.MaxX + across, MaxY: b.MaxY + up}
}

func overlap(a, b geom.Box) bool {
	return a.MinX <= b.MaxX && b.MinX <= a.MaxX && a.MinY <= b.MaxY && b.MinY <= a.MaxY
}

// shapes is what the spatial functions of one query share.
type shapes struct {
	// ctx ends when the query's time is up.
	ctx  context.Context
	area *wire.Area
	// custom lists the systems that have no EPSG code. Their SRIDs count from [firstCustom].
	custom []wire.CRS
	// known holds the definitions of the others, as the inputs have them.
	known map[int32]wire.CRS
	// pairs and degrees keep what has been found out about systems.
	pairs   map[[2]int32][2]*crs.System
	degrees map[int32]bool
	// recent holds the last geometries that were read, since a join gives one of its two again and again.
	recent [6]*parsed
}

type parsed struct {
	wkb []byte
	sf.Geometry
	// onGlobe is set once [shapes.alongCircles] has been asked for it.
	onGlobe *shape
}

const firstCustom = 990_001

func newShapes(a *wire.Area) *shapes {
	return &shapes{area: a, known: map[int32]wire.CRS{}, pairs: map[[2]int32][2]*crs.System{}, degrees: map[int32]bool{}}
}

func (all *shapes) sridOf(system wire.CRS) int32 {
	if code := int32(system.Code); strings.EqualFold(system.Authority, "EPSG") && code > 0 {
		if all.known[code].WKT == "" {
			all.known[code] = system
		}
		return code
	}
	if !crs.Same(system, system) {
		return 0
	}
	at := slices.IndexFunc(all.custom, func(other wire.CRS) bool { return crs.Same(system, other) })
	if at < 0 {
		at, all.custom = len(all.custom), append(all.custom, system)
	}
	return firstCustom + int32(at)
}

func (all *shapes) system(srid int32) wire.CRS {
	switch known, ok := all.known[srid]; {
	case ok:
		return known
	case srid >= firstCustom && int(srid-firstCustom) < len(all.custom):
		return all.custom[srid-firstCustom]
	case srid <= 0:
		return wire.CRS{ID: -1}
	}
	return crs.EPSG(srid)
}

func (all *shapes) fromCell(v wire.Value, system wire.CRS) (s shape, ok bool) {
	outline, err := geom.Measure([]byte(v.Data))
	if v.Kind != wire.Geometry || err != nil {
		return s, false
	}
	if v.Num != 0 {
		system = crs.EPSG(int32(v.Num))
	}
	return shape{srid: all.sridOf(system), box: outline.Box, wkb: []byte(v.Data)}, true
}

// toCell returns a shape as a value of the result, and has its column describe it.
func (all *shapes) toCell(c *wire.Column, s shape) (wire.Value, error) {
	wkb, _, err := geom.Normalize(nil, s.wkb)
	if err != nil {
		return wire.Value{}, refuse("the result holds a geometry that cannot be read")
	}
	kind, _ := geom.ShapeOf(wkb) // it has just been read
	system := all.system(s.srid)
	if c.Spatial == nil {
		c.Spatial = &wire.Spatial{CRS: system}
	}
	switch own, others := geom.Name(kind.Type), c.Spatial.Type; {
	case s.box.Empty() || others == own || others == "MULTI"+own:
	case others == "" || own == "MULTI"+others:
		c.Spatial.Type = own
	default:
		c.Spatial.Type = "GEOMETRY"
	}
	const optional = 2
	if kind.Z {
		c.Spatial.Z = optional
	}
	if kind.M {
		c.Spatial.M = optional
	}
	if c.Spatial.CRS.ID == -1 {
		c.Spatial.CRS = system
	} else if s.srid != 0 && !crs.Same(system, c.Spatial.CRS) {
		return wire.Value{}, refuse("a column of the result mixes coordinate systems; bring them to one with ST_Transform")
	}
	return wire.Value{Kind: wire.Geometry, Data: string(wkb)}, nil
}

// read returns a shape's geometry in two dimensions, with straight lines for its curves.
func (all *shapes) read(s shape) sf.Geometry { return all.parsed(s).Geometry }

func (all *shapes) parsed(s shape) *parsed {
	at := slices.IndexFunc(all.recent[:], func(r *parsed) bool { return r != nil && bytes.Equal(r.wkb, s.wkb) })
	if at < 0 {
		at = len(all.recent) - 1
		all.recent[at] = &parsed{wkb: bytes.Clone(s.wkb), Geometry: parse(s.wkb)}
	}
	found := all.recent[at]
	copy(all.recent[1:], all.recent[:at])
	all.recent[0] = found
	return found
}

// parse panics with a [Refusal] for a geometry that the functions cannot work on. [guarded] makes an error of that.
func parse(wkb []byte) sf.Geometry {
	// The SQL can make up a blob, and the library would follow its nesting to any depth.
	if _, err := geom.Measure(wkb); err != nil {
		panic(Refusal("a geometry cannot be read"))
	}
	g, exact := area.Straight(wire.Value{Kind: wire.Geometry, Data: string(wkb)})
	if !exact {
		panic(Refusal("it cannot work on a mesh, or on a collection with curves in it"))
	}
	return g
}

// transform converts each vertex to another system.
func (all *shapes) transform(s shape, srid int32) (shape, error) {
	if s.srid == srid {
		return s, nil
	}
	pair, opened := all.pairs[[2]int32{s.srid, srid}]
	if !opened {
		var err error
		if pair[0], pair[1], err = crs.OpenPair(all.system(s.srid), all.system(srid)); err != nil {
			return s, Refusal(err.Error())
		}
		all.pairs[[2]int32{s.srid, srid}] = pair
	}
	off := false
	g := all.read(s).TransformXY(func(p sf.XY) sf.XY {
		place := pair[0].ToLonLat(p)
		p = pair[1].FromLonLat(sf.XY{X: math.Remainder(place.X, 360), Y: place.Y})
		off = off || math.IsNaN(p.X+p.Y)
		return p
	})
	if off {
		return s, refuse("a geometry lies outside of what SRID %d or %d can show", s.srid, srid)
	}
	return shape{srid: srid}.with(g), nil
}
