package changes

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Local is a change with the numbers and the paths that this node's tables use.
type Local struct {
	Change
	// Key is a version in wire form, which tells the feature.
	Key wire.Row
}

// Shown yields a layer's changes in batches, as people are shown them.
func Shown(l *ledger.Ledger, set *Set, ly *ledger.Layer) iter.Seq[[]Local] {
	return func(yield func([]Local) bool) {
		for batch := range Net(set, ly) {
			var rows []wire.Row
			for _, c := range batch {
				rows = append(rows, c.Before, c.After)
			}
			rows = l.Numbers.Local(ly, rows...)
			var shown []Local
			for i, c := range batch {
				local := Local{Change: c, Key: c.Row()}
				local.Before, local.After = withFormerFiles(rows[2*i], c.Before, c.After), rows[2*i+1]
				// A column that has become a reference, or has got attachments, holds the same values in another form.
				if c.Conflict != "" || !slices.Equal(local.Before, local.After) {
					shown = append(shown, local)
				}
			}
			if shown != nil && !yield(shown) {
				return
			}
		}
	}
}

// withFormerFiles returns local, which is the row before, with each file that after has replaced under the name by which
// nodes keep its old version.
func withFormerFiles(local, before, after wire.Row) wire.Row {
	for i := range min(len(before), len(after)) {
		if old := before[i]; old.Kind == wire.File && old != after[i] && ledger.Plain(old) == ledger.Plain(after[i]) {
			local = slices.Clone(local)
			local[i] = wire.TextValue(filedir.Alias(old.File()))
		}
	}
	return local
}
