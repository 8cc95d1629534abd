package orders

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
)

// orderGrowth submits an order for what a seal has found to be new in a layer's table: relations, columns, rules
// or a style.
func orderGrowth(db *replica.DB, g tables.Growth) error {
	ly := g.Layer
	o := &wire.LayerOrder{ID: ly.ID, Style: g.Style}
	switch {
	case g.RulesSum != 0:
		return renewRules(db, ly)
	case g.Relations != nil:
		o.Refer = newRelations(db, ly, g.Relations, ly.Proposed)
		if o.Refer == nil {
			return nil
		}
	case g.Style == nil:
		t, err := describe(db, ly)
		if err != nil {
			return err
		}
		names := ly.Unsynced()
		for _, name := range names {
			if i := t.Layer.Column(name); i >= 0 {
				o.Append = append(o.Append, t.column(i))
			}
		}
		onNew := slices.DeleteFunc(t.Foreign, func(k store.ForeignKey) bool { return !slices.Contains(names, k.Columns[0]) })
		o.Refer = newRelations(db, ly, onNew, names)
		// Whatever becomes of them, they are not to be ordered again.
		defer func() {
			known := func(n string) bool { return ly.Column(n) >= 0 || slices.Contains(ly.Proposed, n) }
			ly.Propose(slices.DeleteFunc(names, known)...)
		}()
	}
	return Submit(db, wire.Order{Layer: o})
}

// Learn orders those of the relations that ly does not know of. They widen no unit's part until a person confirms them.
func Learn(db *replica.DB, ly *ledger.Layer, keys []store.ForeignKey) error {
	return orderGrowth(db, tables.Growth{Layer: ly, Relations: keys})
}

// newRelations returns the foreign keys that lead to a layer, and that ly does not know of yet. coming names the
// columns that ly is about to get.
func newRelations(db *replica.DB, ly *ledger.Layer, keys []store.ForeignKey, coming []string) (news []wire.Relation) {
	parents := map[string]*ledger.Layer{}
	for _, parent := range db.Layers.Synced() {
		parents[db.Tables.NameOf(parent)] = parent
	}
	for _, k := range keys {
		parent := parents[k.Table]
		if parent == nil {
			continue
		}
		found := relation(k, parent.ID)
		found.Learned = true
		r, whole := referenceOf(&ly.Layer, &parent.Layer, found)
		if whole && isNews(&ly.Layer, r) || !whole && k.Declared && slices.Contains(coming, k.Columns[0]) {
			news = append(news, found)
		}
	}
	return news
}

// isNews reports whether a relation that was found adds to what a layer has. What a person has said about a column
// overrides a QGIS project, though not a declared foreign key.
func isNews(def *wire.Layer, r wire.Reference) bool {
	if def.Numbered && def.IsKey(r.Columns[0]) || !r.Declared && def.Columns[r.Columns[0]].Unrelated {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(def.References, def.Pointers), func(known wire.Reference) bool {
		sameRules := known.Declared && known.OnDelete == r.OnDelete && known.OnUpdate == r.OnUpdate
		return slices.Equal(known.Columns, r.Columns) && (!r.Declared || known.Layer == r.Layer && sameRules)
	})
}
