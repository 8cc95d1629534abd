// Package geojson turns a network's areas and layers into GeoJSON, for the console and for GIS.
package geojson

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/policy"
)

// Collection is a GeoJSON feature collection of units.
type Collection struct {
	Type     string    `json:"type"`
	Features []Feature `json:"features"`
}

// Feature is a unit. Its geometry is null if it has no area that can be drawn.
type Feature struct {
	Type       string          `json:"type"`
	Geometry   json.RawMessage `json:"geometry"`
	Properties node.Unit       `json:"properties"`
}

// JSON returns a geometry as GeoJSON, or nil if it is empty or has an ordinate that is no number.
func JSON(g sf.Geometry) json.RawMessage {
	text, err := g.MarshalJSON()
	if g.IsEmpty() || err != nil || !json.Valid(text) {
		return nil
	}
	return text
}

// Units returns every unit with its whole area, in longitude and latitude.
func Units(ctx context.Context, n *node.Node, dir *nodedir.Dir) (Collection, error) {
	units, err := n.Units(ctx)
	if err != nil {
		return Collection{}, err
	}
	c := Collection{Type: "FeatureCollection", Features: make([]Feature, len(units))}
	return c, dir.Do(ctx, store.Read, func(db *replica.DB) error {
		shapes := areas(db, area.FrameFor(area.LonLat))
		for i, u := range units {
			c.Features[i] = Feature{Type: "Feature", Geometry: JSON(shapes[u.Name].ForceCCW()), Properties: u}
		}
		return nil
	})
}

func areas(db *replica.DB, frame area.Frame) map[string]sf.Geometry {
	shapes, pens := map[string]sf.Geometry{}, map[wire.CRS]func(wire.Value) sf.Geometry{}
	for _, u := range orders.Units(db) {
		if u.Area == nil {
			continue
		}
		if pens[u.Area.CRS] == nil {
			pens[u.Area.CRS] = frame.Pen(u.Area.CRS)
		}
		if pen := pens[u.Area.CRS]; pen != nil {
			shapes[u.Name] = pen(wire.Value{Kind: wire.Geometry, Data: string(u.Area.Shape)})
		}
	}
	return shapes
}

// Map is the shapes of the connectivity map, cut down to what a screen shows.
type Map struct {
	Flat  bool                       `json:"flat"`
	Areas map[string]json.RawMessage `json:"areas"`
	// Backdrop holds features of Layer, which is one of Layers. Partial says that it is a sample.
	Backdrop []json.RawMessage `json:"backdrop"`
	Partial  bool              `json:"partial"`
	Layer    string            `json:"layer"`
	Layers   []string          `json:"layers"`
}

// A backdrop reads at most maxRead rows, and keeps maxDrawn of them or maxBytes.
const (
	maxRead  = 60_000
	maxDrawn = 6000
	maxBytes = 3 << 20
)

// Draw returns the map, over the named layer or else the one that suits best.
func Draw(ctx context.Context, dir *nodedir.Dir, layer string) (m Map, err error) {
	err = dir.Do(ctx, store.Read, func(db *replica.DB) error {
		m = Map{Areas: map[string]json.RawMessage{}, Backdrop: []json.RawMessage{}, Layers: []string{}}
		layers := slices.DeleteFunc(slices.Clone(db.Layers.Synced()), func(ly *ledger.Layer) bool { return area.Column(&ly.Layer) < 0 || ly.Rows == 0 })
		slices.SortFunc(layers, func(a, b *ledger.Layer) int {
			return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Rows, b.Rows))
		})
		frame := area.FrameFor(area.LonLat)
		var backdrop *ledger.Layer
		if len(layers) > 0 {
			backdrop = layers[max(0, slices.IndexFunc(layers, func(ly *ledger.Layer) bool { return ly.Name == layer }))]
			frame = area.FrameFor(spatial(backdrop).CRS)
		}
		for _, u := range orders.Units(db) {
			if u.Area != nil {
				frame = area.FrameFor(u.Area.CRS)
				break
			}
		}
		for name, shape := range areas(db, frame) {
			m.Areas[name] = JSON(thin(shape, 600, frame))
		}
		for _, ly := range layers {
			if frame.Pen(spatial(ly).CRS) != nil {
				m.Layers = append(m.Layers, ly.Name)
			}
		}
		m.Flat = frame.Flat
		if backdrop != nil && slices.Contains(m.Layers, backdrop.Name) {
			m.sample(db, backdrop, frame)
		}
		return nil
	})
	return m, err
}

func spatial(ly *ledger.Layer) *wire.Spatial { return ly.Columns[area.Column(&ly.Layer)].Spatial }

// rank puts first what is most likely to be borders: published polygons.
func rank(ly *ledger.Layer) int {
	rank := 4
	if kind := spatial(ly).Type; strings.Contains(kind, "POLYGON") || strings.Contains(kind, "SURFACE") {
		rank = 0
	} else if !strings.Contains(kind, "POINT") {
		rank = 2
	}
	if ly.Mode != policy.Publish {
		rank++
	}
	return rank
}

func (m *Map) sample(db *replica.DB, ly *ledger.Layer, frame area.Frame) {
	pen, column := frame.Pen(spatial(ly).CRS), area.Column(&ly.Layer)
	stride, detail := 1+min(ly.Rows, maxRead)/(maxDrawn+1), 20+20_000/float64(ly.Rows+20)
	var read int64
	size := 0
	m.Layer, m.Partial = ly.Name, stride > 1
	for _, r := range db.Base.All(ly) {
		read++
		if read > maxRead || size > maxBytes {
			m.Partial = true
			return
		}
		if r.Row != nil && read%stride == 0 {
			if shape := JSON(thin(pen(r.Row[column]), detail, frame)); shape != nil {
				m.Backdrop, size = append(m.Backdrop, shape), size+len(shape)
			}
		}
	}
}

// thin drops the vertices that matter less than a part in detail of a shape's size, and needless digits.
func thin(g sf.Geometry, detail float64, frame area.Frame) sf.Geometry {
	box := g.Envelope()
	if simple, err := g.Simplify(max(box.Width(), box.Height())/detail, sf.NoValidate{}); err == nil && !simple.IsEmpty() {
		g = simple
	}
	if frame.Flat {
		return g
	}
	return g.SnapToGrid(6)
}

// Versions returns a conflict's base, unit's and central's geometry, each nil where there is none.
// While it is open, central's is the present one.
func Versions(ctx context.Context, dir *nodedir.Dir, id string) (shapes [3]json.RawMessage, flat bool, err error) {
	err = dir.Do(ctx, store.Read, func(db *replica.DB) error {
		c := db.Conflicts.Get(id)
		if c == nil || area.Column(&db.Layers.Get(c.Layer).Layer) < 0 {
			return nil
		}
		ly := db.Layers.Get(c.Layer)
		rows, column, frame := []wire.Row{c.Base, c.Unit, c.Central}, area.Column(&ly.Layer), area.FrameFor(spatial(ly).CRS)
		if c.Resolution == "" {
			rows[2] = db.Conflicts.Current(c)
		}
		for _, row := range rows {
			// A row may have a system of its own, or numbers that are not in the one it claims.
			if row != nil && !frame.Flat && (row[column].Num != 0 || !onEarth(frame.Pen(spatial(ly).CRS)(row[column]))) {
				frame = area.FrameFor(wire.CRS{})
			}
		}
		pen := frame.Pen(spatial(ly).CRS)
		flat = frame.Flat
		if flat {
			pen = area.FrameFor(wire.CRS{}).Pen(wire.CRS{})
		}
		for i, row := range rows {
			if row != nil {
				shapes[i] = JSON(pen(row[column]))
			}
		}
		return nil
	})
	return shapes, flat, err
}

// onEarth reports whether a web map can show g. It has no poles.
func onEarth(g sf.Geometry) bool {
	low, high, ok := g.Envelope().MinMaxXYs()
	return !ok || low.X >= -360 && high.X <= 360 && low.Y > -85 && high.Y < 85
}
