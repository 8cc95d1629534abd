package judge

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A merge of features, a split and a moved border are each several edits that leave a hole or an overlap if only some go in.
// Nothing is done about them until one with a shape is rejected.

// ties finds the edits of one revision that hang together by their geometry.
type ties struct {
	index *shapeIndex
	// changeOf returns what an edit does to its feature's shape, or nil.
	changeOf func(feature) *reshape.Change
	reached  *ledger.Marks
}

func newTies(layers *ledger.Layers, changeOf func(feature) *reshape.Change) *ties {
	return &ties{index: newShapeIndex(layers), changeOf: changeOf, reached: layers.NewMarks()}
}

// from yields the edits that are tied to one, directly or through others, unless an earlier call has reached that.
func (t *ties) from(seed feature) iter.Seq[feature] {
	return func(yield func(feature) bool) {
		if t.reached.Contains(seed.layer, seed.id) {
			return
		}
		t.reached.Add(seed.layer, seed.id)
		for queue := []feature{seed}; len(queue) > 0; queue = queue[1:] {
			f := queue[0]
			t.index.layers.TrimCaches()
			change := t.changeOf(f)
			if change == nil {
				continue
			}
			for other := range t.index.near(f.layer, change) {
				if t.reached.Contains(other.layer, other.id) {
					continue
				}
				if theirs := t.changeOf(other); theirs == nil || !reshape.Tied(change, theirs, other.layer == f.layer) {
					continue
				}
				t.reached.Add(other.layer, other.id)
				queue = append(queue, other)
				if !yield(other) {
					return
				}
			}
		}
	}
}

// fromAll is [ties.from] for each of some edits.
func (t *ties) fromAll(seeds *ledger.Marks) iter.Seq[feature] {
	return func(yield func(feature) bool) {
		for ly, items := range seeds.All() {
			for _, it := range items {
				for f := range t.from(feature{layer: ly, id: it.ID}) {
					if !yield(f) {
						return
					}
				}
			}
		}
	}
}

func entryChange(e ledger.Entry) *reshape.Change { return shapeChange(e.Layer, e.Before, e.Result()) }

func shapeChange(ly *ledger.Layer, before, after wire.Row) *reshape.Change {
	return reshape.NewChange(ly.ShapeOf(before), ly.ShapeOf(after))
}

// TiedEntries returns the entries of one of this node's revisions that are tied to some of its others.
func TiedEntries(db *replica.DB, seq uint64, seeds *ledger.Marks) *ledger.Marks {
	tied := db.Layers.NewMarks()
	if seeds.Empty() {
		return tied
	}
	t := newTies(db.Layers, func(f feature) *reshape.Change {
		e, _ := db.Log.Entry(seq, f.layer, f.id)
		return entryChange(e)
	})
	for entries := range db.Log.Entries(seq, seq) {
		for _, e := range entries {
			t.index.add(feature{layer: e.Layer, id: e.ID}, entryChange(e))
		}
	}
	for f := range t.fromAll(seeds) {
		tied.Add(f.layer, f.id)
	}
	return tied
}
