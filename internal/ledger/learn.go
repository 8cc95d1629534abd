package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/project"
	"github.com/satchel-sync/satchel/internal/store"
)

// learns reports whether this node looks for relations that are new. A central that
// reads only format 1 would take one for confirmed, and send its rows to every unit.
func (l *Ledger) learns() bool { return l.IsCentral() || l.Meta.Admin && l.Peer(0).ReadsFormat2() }

// setupSum changes when a layer or a column comes or goes, since a relation may have waited for that.
func (l *Ledger) setupSum() (sum uint64) {
	for _, ly := range l.layers {
		sum += xxhash.Sum64String(ly.key + be64(int64(len(ly.Columns))))
	}
	return sum
}

// checkForeignKeys stops a seal if a table's foreign keys may not all be references yet.
func (l *Ledger) checkForeignKeys(ly *Layer) error {
	if !l.learns() {
		return nil
	}
	keys, err := l.Tx.ForeignKeys(&ly.Layer)
	if err != nil || len(keys) == 0 {
		return err
	}
	if sum := xxhash.Sum64String(fmt.Sprint(keys, l.setupSum())) | 1; sum != ly.ForeignSum {
		return &grownError{ly, Growth{Relations: keys, foreignSum: sum}}
	}
	return nil
}

// readProjects learns the relations of the QGIS projects that are stored in the database.
func (l *Ledger) readProjects() error {
	if !l.learns() || len(l.layers) == 0 {
		return nil
	}
	var present []uint64
	setup := be64(l.setupSum())
	known := func(version string) bool {
		sum := xxhash.Sum64String(version + setup)
		present = append(present, sum)
		return slices.Contains(l.Meta.Projects, sum)
	}
	var relations []project.Relation
	err := l.Tx.Projects(known, func(_ string, content []byte) error {
		// A project that cannot be read teaches nothing, and suspect columns still ask.
		found, _ := project.Relations(content)
		relations = append(relations, found...)
		return nil
	})
	if err != nil {
		return err
	}
	l.Meta.Projects = present
	return l.learnRelations(relations)
}

func (l *Ledger) learnRelations(relations []project.Relation) error {
	if relations == nil {
		return nil
	}
	listed, err := l.Tx.Tables()
	if err != nil {
		return err
	}
	nameOf := func(table string) string {
		if i := slices.IndexFunc(listed, func(t store.Listing) bool { return t.Alias == table || strings.EqualFold(t.Name, table) }); i >= 0 {
			return listed[i].Name
		}
		return ""
	}
	for _, ly := range slices.Clone(l.layers) {
		at, err := l.Tx.Locate(&ly.Layer)
		if err != nil {
			return err
		}
		var keys []store.ForeignKey
		for _, r := range relations {
			if nameOf(r.Child) == at.Name && nameOf(r.Parent) != "" {
				keys = append(keys, store.ForeignKey{Columns: r.Columns, Table: nameOf(r.Parent), To: r.To, List: r.List})
			}
		}
		if keys != nil {
			if err := l.Grow(l, ly, Growth{Relations: keys}); err != nil && !errors.As(err, new(*store.UnfitError)) {
				return err
			}
		}
	}
	return nil
}
