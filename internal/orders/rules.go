package orders

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// renewRules gives a layer the defaults, constraints and comments that central's table has now. If that changes the
// definition, it makes a revision, so that the units follow.
func renewRules(db *replica.DB, ly *ledger.Layer) error {
	t, err := describe(db, ly)
	if err != nil {
		return err
	}
	def := clone(ly)
	t.giveRules(def)
	if def.Equal(&ly.Layer) {
		return nil
	}
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Define([]*wire.Layer{def})
	db.Log.Describe(ly.Name + ": new defaults, constraints or comments")
	db.Log.End(true)
	return nil
}

// giveRules copies the table's rules into a definition, whose columns may have other places.
func (t table) giveRules(def *wire.Layer) {
	now := &t.Layer
	for i := range def.Columns {
		c := &def.Columns[i]
		at := now.Column(c.Name)
		if c.Dropped || c.Hidden {
			continue
		}
		if at < 0 {
			return
		}
		fresh := now.Columns[at]
		c.NotNull, c.Default, c.Fill, c.Clock = fresh.NotNull, fresh.Default, fresh.Fill, fresh.Clock
		c.Choices, c.Padded, c.Comment = fresh.Choices, fresh.Padded, fresh.Comment
	}
	def.Comment = now.Comment
	def.Indexes, def.Checks = nil, nil
	for _, x := range now.Indexes {
		if x.Columns = t.placesIn(def, x.Columns); x.Columns != nil {
			def.Indexes = append(def.Indexes, x)
		}
	}
	for _, k := range now.Checks {
		if k.Columns = t.placesIn(def, k.Columns); k.Columns != nil {
			def.Checks = append(def.Checks, k)
		}
	}
	for _, references := range [][]wire.Reference{def.References, def.Pointers} {
		for n, r := range references {
			// The columns still refer to those rows, though nothing enforces that any more.
			if r.Declared && !t.declares(def, r) {
				references[n].Declared = false
				references[n].OnDelete, references[n].OnUpdate = "", ""
			}
		}
	}
	// New units make their table from this, so it must have the key that the layer has.
	if slices.Equal(t.placesIn(def, now.Key), def.Key) && (now.Numbered || !def.Numbered) {
		def.Origin = now.Origin
	}
}

// placesIn returns the places that some of the table's columns have in a definition, or nil if it lacks one.
func (t table) placesIn(def *wire.Layer, columns []int) (places []int) {
	for _, i := range columns {
		places = append(places, def.Column(t.Layer.Columns[i].Name))
	}
	if slices.Contains(places, -1) {
		return nil
	}
	return places
}

// declares reports whether the table has a foreign key on the columns of a reference.
func (t table) declares(def *wire.Layer, r wire.Reference) bool {
	return slices.ContainsFunc(t.Foreign, func(k store.ForeignKey) bool {
		return k.Declared && slices.EqualFunc(k.Columns, r.Columns, func(name string, i int) bool { return name == def.Columns[i].Name })
	})
}

// withoutOwnRules takes out of an admin unit's column what only that unit's database could work out.
func withoutOwnRules(c wire.Column) wire.Column {
	if c.Fill != wire.FillUUID {
		c.Fill = ""
	}
	c.Padded, c.Clock = false, false
	return c
}
