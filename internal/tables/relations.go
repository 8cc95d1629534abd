package tables

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// learnsRelations reports whether this node looks for relations that are new. A central that
// reads only format 1 would take one for confirmed, and send its rows to every unit.
func (ts *Tables) learnsRelations() bool {
	return ts.IsCentral() || ts.Meta.Admin && ts.peers.Get(wire.CentralID).ReadsFormat2()
}

// setupSum changes when a layer or a column comes or goes, since a relation may have waited for that.
func (ts *Tables) setupSum() (sum uint64) {
	for _, ly := range ts.Layers.Synced() {
		sum += xxhash.Sum64String(ly.Prefix + state.Num(int64(len(ly.Columns))))
	}
	return sum
}

// checkForeignKeys stops a seal if a table's foreign keys may not all be references yet.
func (s *scan) checkForeignKeys(ly *ledger.Layer) error {
	if !s.learnsRelations() {
		return nil
	}
	keys, err := s.tx.ForeignKeys(&ly.Layer)
	if err != nil || len(keys) == 0 {
		return err
	}
	// The lowest bit is set because a sum of 0 stands for none.
	sum := xxhash.Sum64String(fmt.Sprint(keys, s.setupSum())) | 1
	if sum != ly.ForeignSum {
		return Growth{Layer: ly, Relations: keys, foreignSum: sum}.stop()
	}
	return nil
}

// NewRelations reads the QGIS projects in the database that it has not read before, and returns their relations.
func (ts *Tables) NewRelations() ([]Growth, error) {
	if !ts.learnsRelations() || len(ts.Layers.Synced()) == 0 {
		return nil, nil
	}
	stored, err := ts.tx.Projects()
	if err != nil {
		return nil, err
	}
	var present []uint64
	var relations []qgs.Relation
	for _, p := range stored {
		sum := xxhash.Sum64String(p.Version + state.Num(ts.setupSum()))
		present = append(present, sum)
		if slices.Contains(ts.Meta.Projects, sum) || p.Size > qgs.MaxSize {
			continue
		}
		content, err := p.Read()
		if err != nil {
			return nil, err
		}
		// A project that cannot be read teaches nothing, and suspect columns still ask.
		if project, err := qgs.Read(content); err == nil {
			relations = append(relations, project.Relations()...)
		}
	}
	ts.Meta.ProjectsRead(present)
	return ts.relationsByLayer(relations)
}

// relationsByLayer turns the relations of projects into foreign keys, with one Growth for each layer that has any.
func (ts *Tables) relationsByLayer(relations []qgs.Relation) (found []Growth, err error) {
	if relations == nil {
		return nil, nil
	}
	listed, err := ts.tx.Tables()
	if err != nil {
		return nil, err
	}
	nameOf := func(source qgs.Source) string {
		table := strings.TrimPrefix(source.Schema+"."+source.Table, ".")
		matches := func(t store.Listing) bool { return t.Alias == table || strings.EqualFold(t.Name, table) }
		if i := slices.IndexFunc(listed, matches); i >= 0 {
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
