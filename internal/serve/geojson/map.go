package geojson

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/policy"
)

// Map is the shapes of the connectivity map, cut down to what a screen shows.
type Map struct {
	// Flat says that the coordinates are on a plane, and are not longitude and latitude.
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
		layers := backdropLayers(db)
		frame := area.FrameFor(crs.LonLat)
		var backdrop *ledger.Layer
		if len(layers) > 0 {
			chosen := slices.IndexFunc(layers, func(ly *ledger.Layer) bool { return ly.Name == layer })
			backdrop = layers[max(0, chosen)]
			frame = area.FrameFor(spatial(backdrop).CRS)
		}
		for _, u := range orders.Units(db) {
			if u.Area != nil {
				frame = area.FrameFor(u.Area.CRS)
				break
			}
		}
		for name, shape := range areas(db, frame) {
			m.Areas[name] = JSON(simplify(shape, 600, frame))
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

// backdropLayers returns the layers that have something to draw, with the most suitable first.
func backdropLayers(db *replica.DB) []*ledger.Layer {
	layers := slices.DeleteFunc(slices.Clone(db.Layers.Synced()), func(ly *ledger.Layer) bool {
		return ly.Geometry() < 0 || ly.Rows == 0
	})
	slices.SortFunc(layers, func(a, b *ledger.Layer) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Rows, b.Rows))
	})
	return layers
}

// rank is lowest for the layers that are most likely to be borders: polygons before lines before points, and
// published layers before others of their kind.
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

// sample fills the backdrop with evenly spaced features of a layer. The more it has, the more each is simplified.
func (m *Map) sample(db *replica.DB, ly *ledger.Layer, frame area.Frame) {
	pen := frame.Pen(spatial(ly).CRS)
	column := ly.Geometry()
	stride := 1 + min(ly.Rows, maxRead)/(maxDrawn+1)
	detail := 20 + 20_000/float64(ly.Rows+20)
	var read int64
	size := 0
	m.Layer = ly.Name
	m.Partial = stride > 1
	for _, r := range db.Base.All(ly) {
		read++
		if read > maxRead || size > maxBytes {
			m.Partial = true
			return
		}
		if r.Row != nil && read%stride == 0 {
			if shape := JSON(simplify(pen(r.Row[column]), detail, frame)); shape != nil {
				m.Backdrop = append(m.Backdrop, shape)
				size = size + len(shape)
			}
		}
	}
}

// simplify drops the vertices that move a shape's outline by less than 1/detail of its size. It also rounds degrees
// to six decimals.
func simplify(g sf.Geometry, detail float64, frame area.Frame) sf.Geometry {
	box := g.Envelope()
	if simple, err := g.Simplify(max(box.Width(), box.Height())/detail, sf.NoValidate{}); err == nil && !simple.IsEmpty() {
		g = simple
	}
	if frame.Flat {
		return g
	}
	return g.SnapToGrid(6)
}
