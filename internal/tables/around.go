package tables

import (
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// EachAround gives fn, once each, at least the features whose bounds meet those of some shapes. Their bases have been fetched.
func EachAround(ts *Tables, ly *ledger.Layer, shapes []string, fn func(id string)) {
	visited := ts.Layers.NewMarks()
	ts.Fail(ly.Table.Around(shapes, func(rows []wire.Row) error {
		ids := ts.identify(ly, rows)
		ts.Base.Prefetch(ly, ids)
		for _, id := range ids {
			if !visited.Contains(ly, id) {
				visited.Add(ly, id)
				fn(id)
			}
		}
		return ts.Err()
	}))
}
