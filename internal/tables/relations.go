package tables

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
)

// learns reports whether this node looks for relations that are new. A central that
// reads only format 1 would take one for confirmed, and send its rows to every unit.
func (ts *Tables) learns() bool {
	return ts.IsCentral() || ts.Meta.Admin && ts.peers.Get(0).ReadsFormat2()
}

// setupSum changes when a layer or a column comes or goes, since a relation may have waited for that.
func (ts *Tables) setupSum() (sum uint64) {
	for _, ly := range ts.Layers.Synced() {
		sum += xxhash.Sum64String(ly.Prefix + state.Num(int64(len(ly.Columns))))
	}
	return sum
}

// checkForeignKeys stops a seal if a table's foreign keys may not all be references yet.
func (ts *Tables) checkForeignKeys(ly *ledger.Layer) error {
	if !ts.learns() {
		return nil
	}
	keys, err := ts.tx.ForeignKeys(&ly.Layer)
	if err != nil || len(keys) == 0 {
		return err
	}
	if sum := xxhash.Sum64String(fmt.Sprint(keys, ts.setupSum())) | 1; sum != ly.ForeignSum {
		return &grownError{Growth{Layer: ly, Relations: keys, foreignSum: sum}}
	}
	return nil
}

// NewRelations returns the relations in those QGIS projects, stored in the database, that it has not read before.
func (ts *Tables) NewRelations() ([]Growth, error) {
	if !ts.learns() || len(ts.Layers.Synced()) == 0 {
		return nil, nil
	}
	var present []uint64
	setup := state.Num(ts.setupSum())
	known := func(version string) bool {
		sum := xxhash.Sum64String(version + setup)
		present = append(present, sum)
		return slices.Contains(ts.Meta.Projects, sum)
	}
	var relations []projectRelation
	err := ts.tx.Projects(known, func(_ string, content []byte) error {
		// A project that cannot be read teaches nothing, and suspect columns still ask.
		found, _ := projectRelations(content)
		relations = append(relations, found...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	ts.Meta.ProjectsRead(present)
	return ts.relationsByLayer(relations)
}

func (ts *Tables) relationsByLayer(relations []projectRelation) (found []Growth, err error) {
	if relations == nil {
		return nil, nil
	}
	listed, err := ts.tx.Tables()
	if err != nil {
		return nil, err
	}
	nameOf := func(table string) string {
		if i := slices.IndexFunc(listed, func(t store.Listing) bool { return t.Alias == table || strings.EqualFold(t.Name, table) }); i >= 0 {
			return listed[i].Name
		}
		return ""
	}
	for _, ly := range slices.Clone(ts.Layers.Synced()) {
		at, err := ts.tx.Locate(&ly.Layer)
		if err != nil {
			return nil, err
		}
		var keys []store.ForeignKey
		for _, r := range relations {
			if nameOf(r.Child) == at.Name && nameOf(r.Parent) != "" {
				keys = append(keys, store.ForeignKey{Columns: r.Columns, Table: nameOf(r.Parent), To: r.To, List: r.List})
			}
		}
		if keys != nil {
			found = append(found, Growth{Layer: ly, Relations: keys})
		}
	}
	return found, nil
}
