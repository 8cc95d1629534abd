package files

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/policy"
)

// editable reports whether this node may bind the cell, once its layer is not held.
func (fl *Files) editable(c ledger.Citation) bool {
	return !c.Conflict && c.Fault == "" && (fl.IsCentral() || fl.Meta.Admin || c.Layer.Mode != policy.Publish)
}

// fileName is a name with the distinct ways in which it is cited.
type fileName struct {
	key       string
	citations []ledger.Citation
	// rows holds the identity of one row for each.
	rows map[ledger.Citation]string
}

// is reports whether any citation passes test.
func (n *fileName) is(test func(ledger.Citation) bool) bool {
	return slices.ContainsFunc(n.citations, test)
}

// touchedNames yields, in batches, the names after from about which something has changed.
func (fl *Files) touchedNames(from string) iter.Seq[[]*fileName] {
	return func(yield func([]*fileName) bool) {
		for pairs := range fl.Citations.Touched(from) {
			fl.TrimCaches()
			names, keys, byKey := make([]*fileName, len(pairs)), make([]string, len(pairs)), map[string]*fileName{}
			for i, p := range pairs {
				names[i], keys[i] = &fileName{key: p.Key[1:], rows: map[ledger.Citation]string{}}, p.Key[1:]
				byKey[keys[i]] = names[i]
			}
			seen, records := map[ledger.Citation]bool{}, state.Prefixed(state.KeyMissing, keys)
			for batch := range fl.Citations.Citers(keys) {
				for _, c := range batch {
					if !seen[c.Citation] {
						seen[c.Citation], byKey[c.Name].citations = true, append(byKey[c.Name].citations, c.Citation)
						byKey[c.Name].rows[c.Citation] = c.Id
						records = append(records, diskKey(c.Path))
					}
				}
			}
			fl.state.Prefetch(records)
			if !yield(names) {
				return
			}
		}
	}
}
