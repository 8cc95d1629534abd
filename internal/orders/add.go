package orders

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Add puts tables of this node under sync. At an admin unit that is an order, which central has yet to carry out.
func Add(db *replica.DB, tables []*store.Description) error {
	plan := planReferences(db, tables)
	var defs []*wire.Layer
	for _, d := range tables {
		if err := checkLayer(db, &d.Layer); err != nil {
			return err
		}
		defs = append(defs, &d.Layer)
	}
	if !db.IsCentral() {
		return proposeLayers(db, tables)
	}
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	db.Define(plan.changed())
	for _, p := range plan {
		db.Layers.Get(p.def.ID).AwaitParents(p.loose)
	}
	err := db.Tables.TrackTogether(func(ly *ledger.Layer) bool { return ly.Absent }, func(ly *ledger.Layer) error {
		if err := db.Tables.Adopt(ly); err != nil {
			return &TableError{Table: ly.Origin.Table, Err: err}
		}
		return nil
	})
	if err != nil {
		return err
	}
	db.Log.Describe(addedNote(defs))
	db.Log.End(true)
	return db.Numbering.Advance()
}

// TableError says that one of the tables which were to be added cannot be synced.
type TableError struct {
	Table string
	Err   error
}

func (e *TableError) Error() string {
	return fmt.Sprintf("table %q cannot be synced: %v", e.Table, e.Err)
}
func (e *TableError) Unwrap() error { return e.Err }

// addedNote is the log's note for new layers.
func addedNote(defs []*wire.Layer) string {
	return "added " + store.Join(defs, ", ", func(_ int, def *wire.Layer) string { return def.Name })
}

// proposeLayers starts to sync an admin unit's tables, orders central to add them, and seals their rows as edits.
func proposeLayers(db *replica.DB, tables []*store.Description) error {
	var defs []*wire.Layer
	for _, d := range tables {
		def := &d.Layer
		at, err := db.Tables.Catalog().Locate(def)
		if err != nil {
			return err
		}
		if def.View {
			return refuse("%s is a view, which only central can publish", def.Name)
		}
		if at.Occupied && def.Mode == policy.Backup {
			return refuse("table %s has rows, and in a backup layer this unit may send only its own; "+
				"add it at central, or empty it first", def.Name)
		}
		if def.Origin.Schema == "" && def.Name != at.Name {
			return refuse("an admin unit cannot give the table %s another name; rename the table itself", at.Name)
		}
		if def.Pointers != nil && !db.Peers.Get(wire.CentralID).ReadsFormat2() {
			return errOldCentral
		}
		// This finds the table while the definition still says where it is.
		if err := db.Tables.TrackNew(def); err != nil {
			return &TableError{Table: def.Origin.Table, Err: err}
		}
		for i := range def.Columns {
			if c := &def.Columns[i]; c.Spatial == nil && !c.Hidden {
				c.Engine = def.Origin.Engine
				c.Declared = d.Declared[i]
			}
		}
		def.Origin = wire.Origin{Table: def.Name}
		defs = append(defs, def)
	}
	if err := Submit(db, wire.Order{Add: defs}); err != nil {
		return err
	}
	_, err := Reseal(db)
	return err
}

// orderLayers carries out an admin unit's order to add layers, and returns a note for the log.
func orderLayers(db *replica.DB, defs []*wire.Layer, by wire.Unit) (string, error) {
	for i, def := range defs {
		sameID := func(other *wire.Layer) bool { return other.ID == def.ID }
		if def == nil || def.Check() != nil || def.View || db.Layers.Get(def.ID) != nil || slices.ContainsFunc(defs[:i], sameID) {
			return "", refuse("a new layer's definition does not hold together")
		}
		if objection := ObjectToName(db, def.Name); objection != "" {
			return "", refuse("layer %s: %s", def.Name, objection)
		}
		if err := checkLayer(db, def); err != nil {
			return "", err
		}
		// Central runs no SQL of a unit's, which could read or write any table.
		def.Origin = wire.Origin{Table: def.Name}
		def.Checks = nil
		for i, c := range def.Columns {
			def.Columns[i] = withoutOwnRules(c)
		}
	}
	db.Define(defs)
	for _, ly := range db.Layers.Synced() {
		if !slices.ContainsFunc(defs, func(def *wire.Layer) bool { return def.ID == ly.ID }) {
			continue
		}
		lacksParent := func(c wire.Column) bool { return c.Numbers != 0 && !isNumbered(db.Layers.Get(c.Numbers)) }
		if slices.ContainsFunc(ly.Columns, lacksParent) {
			return "", refuse("layer %s refers to one that central does not have", ly.Name)
		}
		if !db.IsCentral() {
			ly.AddedHere(db.Log.Open().Seq)
		} else if err := createTable(db, ly, by); err != nil {
			return "", err
		}
	}
	return addedNote(defs), nil
}

func isNumbered(ly *ledger.Layer) bool { return ly != nil && !ly.Retired && ly.Numbered }

// createTable makes central's table for an admin unit's layer.
func createTable(db *replica.DB, ly *ledger.Layer, by wire.Unit) error {
	at, err := db.Tables.Catalog().Locate(&ly.Layer)
	if err != nil {
		return err
	}
	if at.Exists {
		return refuse("central has a table %s already; add that there, or give yours another name", ly.Name)
	}
	if _, err := db.Tables.Make(ly); err != nil {
		return err
	}
	if ly.Held != "" {
		return refuse("layer %s: %s", ly.Name, ly.Held)
	}
	if p := db.Peers.Get(by.ID); len(p.Layers) > 0 {
		p.Subscribe(ly.ID)
		db.Meta.RosterChanged(db.Log.Open().Seq)
	}
	return db.Tables.Track(ly)
}

// ObjectToName says why a new layer cannot have this name. It returns "" if it can.
func ObjectToName(db *replica.DB, name string) string {
	for _, reserved := range []string{"sqlite_", "gpkg_", "gpkgext_", "rtree_"} {
		if strings.HasPrefix(strings.ToLower(name), reserved) {
			return fmt.Sprintf("a GeoPackage keeps names that start with %s for itself; give it another with --as", reserved)
		}
	}
	if slices.ContainsFunc(db.Layers.Synced(), func(ly *ledger.Layer) bool { return strings.EqualFold(ly.Name, name) }) {
		return NameTaken(name)
	}
	return ""
}

// NameTaken is the objection to a name that another layer has.
func NameTaken(name string) string {
	return fmt.Sprintf("another layer is called %s, but for letter case at most; give it another name with --as", name)
}
