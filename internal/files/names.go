package files

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
)

// citedName is a name with the distinct ways in which it is cited.
type citedName struct {
	key       string
	citations []ledger.Citation
	// rows holds, for each citation, the identity of one row that has it.
	rows map[ledger.Citation]string
}

// anyCitation reports whether any citation passes test.
func (n *citedName) anyCitation(test func(ledger.Citation) bool) bool {
	return slices.ContainsFunc(n.citations, test)
}

// touchedNames yields, in batches, the names after from about which something has changed.
func (fl *Files) touchedNames(from string) iter.Seq[[]*citedName] {
	return func(yield func([]*citedName) bool) {
		for pairs := range fl.Citations.Touched(from) {
			fl.TrimCaches()
			names := make([]*citedName, len(pairs))
			keys := make([]string, len(pairs))
			byKey := map[string]*citedName{}
			for i, p := range pairs {
				keys[i] = p.Key[1:]
				names[i] = &citedName{key: keys[i], rows: map[ledger.Citation]string{}}
				byKey[keys[i]] = names[i]
			}
			seen := map[ledger.Citation]bool{}
			records := state.Prefixed(state.KeyMissing, keys)
			for batch := range fl.Citations.Citers(keys) {
				for _, c := range batch {
					if seen[c.Citation] {
						continue
					}
					seen[c.Citation] = true
					n := byKey[c.Name]
					n.citations = append(n.citations, c.Citation)
					n.rows[c.Citation] = c.ID
					records = append(records, diskKey(c.Path))
				}
			}
			fl.state.Prefetch(records)
			if !yield(names) {
				return
			}
		}
	}
}
