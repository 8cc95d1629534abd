package orders

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// planned is a layer whose foreign keys are being tied to the other layers.
type planned struct {
	def *wire.Layer
	// table is the name of its table here.
	table string
	// loose lists the foreign keys that lead to no layer.
	loose   []store.ForeignKey
	changed bool
	// since is the revision that changes it, or 0 if it is new.
	since uint64
}

// referencePlan holds the layers among which foreign keys are being resolved.
type referencePlan []*planned

// planReferences ties the foreign keys of new tables, and those of older layers
// that were waiting for them.
func planReferences(db *replica.DB, tables []*store.Description) (plan referencePlan) {
	for _, ly := range db.Layers.Synced() {
		plan = append(plan, &planned{
			def:   clone(ly),
			table: db.Tables.NameOf(ly),
			loose: slices.Clone(ly.PendingForeignKeys),
			since: db.Meta.Head.Seq + 1,
		})
	}
	for _, d := range tables {
		def := &d.Layer
		// A key that is also a foreign key is its parent's number, not one of its own.
		borrowed := func(k store.ForeignKey) bool { return slices.Contains(k.Columns, def.Columns[def.Key[0]].Name) }
		def.Numbered = def.Numbered && !slices.ContainsFunc(d.Foreign, borrowed)
		if def.Numbered {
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
		child.refer(plan[i].def, relation(k, plan[i].def.ID), false)
	}
	return i >= 0
}

func relation(k store.ForeignKey, parent wire.LayerID) wire.Relation {
	return wire.Relation{
		Columns:  k.Columns,
		Layer:    parent,
		To:       k.To,
		Declared: k.Declared,
		OnDelete: k.OnDelete,
		OnUpdate: k.OnUpdate,
		List:     k.List,
	}
}

// referenceOf turns a relation's column names into places. whole is false if one of the columns is not synced.
func referenceOf(child, parent *wire.Layer, k wire.Relation) (r wire.Reference, whole bool) {
	r = wire.Reference{Layer: parent.ID, Declared: k.Declared, OnDelete: k.OnDelete, OnUpdate: k.OnUpdate, List: k.List}
	for _, name := range k.Columns {
		r.Columns = append(r.Columns, child.Column(name))
	}
	for _, name := range k.To {
		r.To = append(r.To, parent.Column(name))
	}
	if r.To == nil {
		r.To = parent.Key
	}
	return r, len(r.Columns) > 0 && len(r.Columns) == len(r.To) && !slices.Contains(r.Columns, -1) && !slices.Contains(r.To, -1)
}

// refer adds a relation to the layer, or updates the one that it has. A reference brings the rows that it refers
// to along to a unit; a pointer does not.
func (child *planned) refer(parent *wire.Layer, k wire.Relation, pointer bool) {
	def := child.def
	r, whole := referenceOf(def, parent, k)
	// A relation on a column that is not synced is left to the database.
	if !whole {
		return
	}
	child.changed = true
	r.Since = child.since
	same := func(o wire.Reference) bool { return o.Layer == r.Layer && slices.Equal(o.Columns, r.Columns) }
	if at := slices.IndexFunc(def.References, same); at >= 0 {
		if r.Declared {
			r.Since = def.References[at].Since
			def.References[at] = r
		}
		return
	}
	if at := slices.IndexFunc(def.Pointers, same); at >= 0 {
		if known := def.Pointers[at]; !r.Declared {
			r.Declared = known.Declared
			r.OnDelete = known.OnDelete
			r.OnUpdate = known.OnUpdate
			r.List = known.List || r.List
		}
		def.Pointers = slices.Delete(def.Pointers, at, at+1)
	}
	for _, i := range r.Columns {
		def.Columns[i].Unrelated = false
	}
	// The rows of a layer that is there already are known by their keys as they are.
	if pointer || r.List || child.since != 0 && slices.ContainsFunc(r.Columns, def.IsKey) {
		def.Pointers = append(def.Pointers, r)
	} else {
		def.References = append(def.References, r)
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
					c.Numbers = plan[i].def.Columns[r.To[n]].Numbers
					p.changed = true
					found = true
				}
			}
		}
	}
	return found
}

func (plan referencePlan) changed() (defs []*wire.Layer) {
	for _, p := range plan {
		if p.changed {
			defs = append(defs, p.def)
		}
	}
	return defs
}

// relate adds relations to the layer.
func (e *layerEdit) relate(db *replica.DB, relations []wire.Relation) error {
	own := &planned{def: e.def, since: db.Log.Open().Seq}
	plan := referencePlan{own}
	for _, k := range relations {
		parent := db.Layers.Get(k.Layer)
		if parent == nil || parent.Retired {
			return refuse("layer %s is to refer to one that has been removed", e.def.Name)
		}
		if !k.Learned && slices.ContainsFunc(k.Columns, func(name string) bool { return e.def.IsKey(e.def.Column(name)) }) {
			return refuse("the key of %s cannot become a reference; remove the layer, and add it again", e.def.Name)
		}
		own.refer(&parent.Layer, k, k.Learned && (!k.Declared || widens(db, db.Layers.Get(e.def.ID), parent)))
		plan = append(plan, &planned{def: clone(parent)})
		e.note(strings.Join(k.Columns, ","), "refers to", parent.Name)
	}
	plan.spreadNumbers()
	return nil
}

// widens reports whether a reference would bring some unit a layer, or rows, that it does not get now.
func widens(db *replica.DB, child, parent *ledger.Layer) bool {
	return slices.ContainsFunc(Units(db), func(u wire.Unit) bool {
		has := db.Layers.Subscribed(u)
		return has[child] && (!has[parent] || peers.Narrowed(db.Layers, u)[parent])
	})
}

// unrelate marks columns as no references.
func (e *layerEdit) unrelate(names []string) error {
	for _, name := range names {
		i, err := e.find(name)
		if err != nil {
			return err
		}
		onIt := func(r wire.Reference) bool { return slices.Contains(r.Columns, i) }
		e.def.Pointers = slices.DeleteFunc(e.def.Pointers, func(r wire.Reference) bool { return onIt(r) && !r.Declared })
		if slices.ContainsFunc(slices.Concat(e.def.References, e.def.Pointers), onIt) {
			return refuse("column %s of %s is a reference already; to end that, remove the layer and add it again",
				name, e.def.Name)
		}
		e.def.Columns[i].Unrelated = true
		e.note(e.def.Columns[i].Name, "is no reference")
	}
	return nil
}
