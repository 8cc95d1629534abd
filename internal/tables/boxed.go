package tables

import (
	"github.com/peterstace/simplefeatures/rtree"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
)

// boxed finds items by their extents.
type boxed[T any] struct {
	items []T
	tree  *rtree.RTree
}

func newBoxed[T any](items []T, changeOf func(T) *reshape.Change) boxed[T] {
	entries := make([]rtree.BulkItem, len(items))
	for i, item := range items {
		entries[i] = rtree.BulkItem{Box: boxOf(changeOf(item)), RecordID: i}
	}
	return boxed[T]{items: items, tree: rtree.BulkLoad(entries)}
}

func boxOf(change *reshape.Change) rtree.Box {
	box := change.Box()
	return rtree.Box{MinX: box.MinX, MinY: box.MinY, MaxX: box.MaxX, MaxY: box.MaxY}
}

// near returns the items whose extents meet that of a change.
func (b boxed[T]) near(change *reshape.Change) (found []T) {
	// The search fails only if its function does.
	_ = b.tree.RangeSearch(boxOf(change), func(i int) error {
		found = append(found, b.items[i])
		return nil
	})
	return found
}
