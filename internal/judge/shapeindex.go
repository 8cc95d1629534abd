package judge

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
)

// shapeIndex finds the changes of shape that lie near another. It is a quadtree in a working set, so it may be larger than
// memory: each box is kept under the cells, at most four, that cover it.
type shapeIndex struct {
	layers *ledger.Layers
	// Many points may lie on one spot, and tie only if they move alike. So they are apart, and in moves by both their places.
	points, others, moves *ledger.Set[geom.Box]
	// depths marks the lengths of the cells in use.
	depths [maxDepth + 1]bool
	// repeats says that a feature may be added more than once.
	repeats bool
}

// feature names a row.
type feature struct {
	layer *ledger.Layer
	id    string
}

const (
	// The tree spans so many units of a map around 0, which holds the globe in metres.
	treeSpan = 1 << 27
	// The smallest cell is under two metres wide, even in degrees.
	maxDepth = 43
	// cellEnd follows a cell in a key. It is no quadrant, so a cell's own entries can be told from its children's.
	cellEnd = "\xff"
)

var boxCodec = ledger.Codec[geom.Box]{
	Encode: func(b geom.Box) state.Tuple {
		bits := math.Float64bits
		return state.Tuple{Nums: []uint64{bits(b.MinX), bits(b.MinY), bits(b.MaxX), bits(b.MaxY)}}
	},
	Decode: func(t state.Tuple) geom.Box {
		at := func(i int) float64 { return math.Float64frombits(t.Nums[i]) }
		return geom.Box{MinX: at(0), MinY: at(1), MaxX: at(2), MaxY: at(3)}
	},
}

func newShapeIndex(layers *ledger.Layers) *shapeIndex {
	set := func() *ledger.Set[geom.Box] { return ledger.NewSet(layers, boxCodec) }
	return &shapeIndex{layers: layers, points: set(), others: set(), moves: set()}
}

// cellsOf returns the smallest cells of which at most two by two cover a box. Each is a byte for each quadrant on the way down.
func cellsOf(b geom.Box) (cells []string) {
	column := func(v float64) uint64 { return uint64(min(max(v/treeSpan+0.5, 0), 1-0x1p-50) * (1 << maxDepth)) }
	x0, y0, x1, y1, depth := column(b.MinX), column(b.MinY), column(b.MaxX), column(b.MaxY), maxDepth
	for x1-x0 > 1 || y1-y0 > 1 {
		x0, y0, x1, y1, depth = x0/2, y0/2, x1/2, y1/2, depth-1
	}
	for x := x0; x <= x1; x++ {
		for y := y0; y <= y1; y++ {
			cell := make([]byte, depth)
			for i := range cell {
				bit := depth - 1 - i
				cell[i] = byte(x>>bit&1<<1 | y>>bit&1)
			}
			cells = append(cells, string(cell))
		}
	}
	return cells
}

// moveOf returns the cells from and to which points have moved, or "" if they have only come or gone.
func moveOf(boxes []geom.Box) string {
	if len(boxes) < 2 {
		return ""
	}
	return cellsOf(boxes[0])[0] + "\xfe" + cellsOf(boxes[1])[0] + cellEnd
}

// add passes over a change that is nil.
func (x *shapeIndex) add(f feature, change *reshape.Change) {
	if change == nil {
		return
	}
	set, boxes := x.others, change.Boxes()
	if change.IsOfPoints() {
		set = x.points
		if move := moveOf(boxes); move != "" {
			x.moves.Put(f.layer, move+"\x00"+f.id, boxes[0])
		}
	}
	for n, box := range boxes {
		for _, cell := range cellsOf(box) {
			x.depths[len(cell)] = true
			key, wider := cell+cellEnd+string(rune(n))+f.id, box
			if x.repeats {
				if earlier, ok := set.Get(f.layer, key); ok {
					wider = wider.Union(earlier)
				}
			}
			set.Put(f.layer, key, wider)
		}
	}
}

// near yields, once each, the features whose changes may be tied to one in a layer.
func (x *shapeIndex) near(ly *ledger.Layer, change *reshape.Change) iter.Seq[feature] {
	boxes := change.Boxes()
	prefixes := map[*ledger.Set[geom.Box]][]string{x.others: x.around(boxes)}
	sets := []*ledger.Set[geom.Box]{x.others}
	if !change.IsOfPoints() {
		sets, prefixes[x.points] = append(sets, x.points), prefixes[x.others]
	} else if move := moveOf(boxes); move != "" {
		sets, prefixes[x.moves] = append(sets, x.moves), []string{move}
	}
	return func(yield func(feature) bool) {
		found := map[feature]bool{}
		for _, other := range x.layers.All() {
			for _, set := range sets {
				if !set.Has(other) || !ly.SharesSystem(other) {
					continue
				}
				for items := range set.Batches(other, prefixes[set]...) {
					for _, it := range items {
						_, rest, _ := strings.Cut(it.ID, cellEnd)
						f := feature{layer: other, id: rest[1:]}
						if found[f] || !slices.ContainsFunc(boxes, it.Value.Meets) {
							continue
						}
						if found[f] = true; !yield(f) {
							return
						}
					}
				}
			}
		}
	}
}

// around returns the starts of the keys of all boxes that can meet some: in their cells and below, and in the cells above.
func (x *shapeIndex) around(boxes []geom.Box) (prefixes []string) {
	for _, box := range boxes {
		for _, cell := range cellsOf(box) {
			prefixes = append(prefixes, cell)
			for depth := range len(cell) {
				if x.depths[depth] {
					prefixes = append(prefixes, cell[:depth]+cellEnd)
				}
			}
		}
	}
	slices.Sort(prefixes)
	// A scan takes no prefix that starts with another.
	kept := prefixes[:0]
	for _, prefix := range prefixes {
		if len(kept) == 0 || !strings.HasPrefix(prefix, kept[len(kept)-1]) {
			kept = append(kept, prefix)
		}
	}
	return kept
}
