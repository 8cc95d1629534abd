package setup

import (
	"slices"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
)

// planned is a layer whose foreign keys are being tied to the other layers.
type planned struct {
	def *bundle.Layer
	// table is the name of its table here.
	table string
	// loose lists the foreign keys that lead to no layer.
	loose   []store.ForeignKey
	changed bool
}

type referencePlan []*planned

// planReferences ties the foreign keys of new tables, and those of older layers
// that were waiting for them.
func planReferences(l *ledger.Ledger, tables []*store.Description) (plan referencePlan) {
	for _, ly := range l.Layers() {
		plan = append(plan, &planned{def: clone(ly), table: TableOf(l, ly), loose: slices.Clone(ly.Loose)})
	}
	for _, d := range tables {
		def := &d.Layer
		// A key that is also a foreign key is its parent's number, not one of its own.
		borrowed := func(k store.ForeignKey) bool { return slices.Contains(k.Columns, def.Columns[def.Key[0]].Name) }
		if def.Numbered = def.Numbered && !slices.ContainsFunc(d.Foreign, borrowed); def.Numbered {
			def.Columns[def.Key[0]].Numbers = def.ID
		}
		plan = append(plan, &planned{def: def, table: def.Origin.Table, loose: d.Foreign, changed: true})
	}
	for _, p := range plan {
		p.loose = slices.DeleteFunc(p.loose, func(k store.ForeignKey) bool { return plan.tie(p, k) })
	}
	for plan.spreadNumbers() {
		continue
	}
	return plan
}

// tie makes a foreign key a reference, and reports whether its table is a layer.
func (plan referencePlan) tie(child *planned, k store.ForeignKey) bool {
	i := slices.IndexFunc(plan, func(p *planned) bool { return p.table == k.Table })
	if i >= 0 {
		child.refer(plan[i].def, relation(k, plan[i].def.ID))
	}
	return i >= 0
}

func relation(k store.ForeignKey, parent bundle.LayerID) bundle.Relation {
	return bundle.Relation{Columns: k.Columns, Layer: parent, To: k.To, Declared: k.Declared, OnDelete: k.OnDelete, OnUpdate: k.OnUpdate}
}

func (child *planned) refer(parent *bundle.Layer, k bundle.Relation) {
	r := bundle.Reference{Layer: parent.ID, Declared: k.Declared, OnDelete: k.OnDelete, OnUpdate: k.OnUpdate}
	for _, name := range k.Columns {
		r.Columns = append(r.Columns, child.def.Column(name))
	}
	for _, name := range k.To {
		r.To = append(r.To, parent.Column(name))
	}
	if r.To == nil {
		r.To = parent.Key
	}
	known := slices.ContainsFunc(child.def.References, func(o bundle.Reference) bool {
		return o.Layer == r.Layer && slices.Equal(o.Columns, r.Columns)
	})
	// One on a column that does not travel is left to the database.
	if !known && len(r.Columns) > 0 && len(r.Columns) == len(r.To) && !slices.Contains(r.Columns, -1) && !slices.Contains(r.To, -1) {
		child.def.References, child.changed = append(child.def.References, r), true
	}
}

// spreadNumbers marks each column that refers to one which holds a numbered
// layer's keys, and reports whether it found another.
func (plan referencePlan) spreadNumbers() (found bool) {
	for _, p := range plan {
		for _, r := range p.def.References {
			i := slices.IndexFunc(plan, func(p *planned) bool { return p.def.ID == r.Layer })
			for n, column := range r.Columns {
				if c := &p.def.Columns[column]; i >= 0 && c.Numbers == 0 && plan[i].def.Columns[r.To[n]].Numbers != 0 {
					c.Numbers, p.changed, found = plan[i].def.Columns[r.To[n]].Numbers, true, true
				}
			}
		}
	}
	return found
}

func (plan referencePlan) changed() (defs []*bundle.Layer) {
	for _, p := range plan {
		if p.changed {
			defs = append(defs, p.def)
		}
	}
	return defs
}
