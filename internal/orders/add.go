package orders

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Add puts tables of this node under sync.
func Add(l *ledger.Ledger, tables []*store.Description) error {
	plan := planReferences(l, tables)
	var defs []*wire.Layer
	for _, d := range tables {
		if err := checkLayer(l, &d.Layer); err != nil {
			return err
		}
		defs = append(defs, &d.Layer)
	}
	if !l.IsCentral() {
		return propose(l, tables)
	}
	l.Begin(l.Meta.Node.ID, wire.Position{})
	l.Define(plan.changed())
	for _, p := range plan {
		l.Layer(p.def.ID).Loose = p.loose
	}
	for _, ly := range l.Layers() {
		if ly.Absent {
			if err := l.Adopt(ly); err != nil {
				return fmt.Errorf("table %q cannot be synced: %w", ly.Origin.Table, err)
			}
		}
	}
	l.Open().Note = added(defs)
	l.End(true)
	return l.Advance()
}

func added(defs []*wire.Layer) string {
	return "added " + store.Join(defs, ", ", func(_ int, def *wire.Layer) string { return def.Name })
}

// propose starts to sync an admin unit's tables, and sends their rows as edits.
func propose(l *ledger.Ledger, tables []*store.Description) error {
	var defs []*wire.Layer
	for _, d := range tables {
		def := &d.Layer
		if at, err := l.Tx.Locate(def); err != nil {
			return err
		} else if at.Occupied && def.Mode == policy.Backup {
			return refuse("table %s has rows, and in a backup layer this unit may send only its own; add it at central, or empty it first", def.Name)
		} else if def.Origin.Schema == "" && def.Name != at.Name {
			return refuse("an admin unit cannot give the table %s another name; rename the table itself", at.Name)
		}
		if def.Pointers != nil && !l.Peer(0).ReadsFormat2() {
			return errOldCentral
		}
		// This finds the table while the definition still says where it is.
		if _, err := l.Tx.Track(def, store.Guard{}); err != nil {
			return fmt.Errorf("table %q cannot be synced: %w", def.Name, err)
		}
		for i := range def.Columns {
			if c := &def.Columns[i]; c.Spatial == nil && !c.Hidden {
				c.Engine, c.Declared = def.Origin.Engine, d.Declared[i]
			}
		}
		def.Origin = wire.Origin{Table: def.Name}
		defs = append(defs, def)
	}
	if err := Submit(l, wire.Order{Add: defs}); err != nil {
		return err
	}
	_, err := l.Reseal()
	return err
}

func orderLayers(l *ledger.Ledger, defs []*wire.Layer, by wire.Unit) (string, error) {
	for i, def := range defs {
		if def == nil || def.Check() != nil || l.Layer(def.ID) != nil || slices.ContainsFunc(defs[:i], func(o *wire.Layer) bool { return o.ID == def.ID }) {
			return "", refuse("a new layer's definition does not hold together")
		}
		if objection := ObjectToName(l, def.Name); objection != "" {
			return "", refuse("layer %s: %s", def.Name, objection)
		}
		if err := checkLayer(l, def); err != nil {
			return "", err
		}
		// Central runs no SQL of a unit's, which could read or write any table.
		def.Origin = wire.Origin{Table: def.Name}
	}
	l.Define(defs)
	for _, ly := range l.Layers() {
		if !slices.ContainsFunc(defs, func(def *wire.Layer) bool { return def.ID == ly.ID }) {
			continue
		}
		if slices.ContainsFunc(ly.Columns, func(c wire.Column) bool { return c.Numbers != 0 && !numbered(l.Layer(c.Numbers)) }) {
			return "", refuse("layer %s refers to one that central does not have", ly.Name)
		}
		if !l.IsCentral() {
			ly.Absent, ly.Recheck, ly.Unheard, ly.Ordered = false, true, true, l.Open().Seq
		} else if err := create(l, ly, by); err != nil {
			return "", err
		}
	}
	return added(defs), nil
}

func numbered(ly *ledger.Layer) bool { return ly != nil && !ly.Retired && ly.Numbered }

// create makes central's table for an admin unit's layer.
func create(l *ledger.Ledger, ly *ledger.Layer, by wire.Unit) error {
	if at, err := l.Tx.Locate(&ly.Layer); err != nil {
		return err
	} else if at.Exists {
		return refuse("central has a table %s already; add that there, or give yours another name", ly.Name)
	}
	if _, err := l.Make(ly); err != nil {
		return err
	} else if ly.Held != "" {
		return refuse("layer %s: %s", ly.Name, ly.Held)
	}
	if p := l.Peer(by.ID); len(p.Layers) > 0 {
		p.Layers, l.Meta.Roster = append(p.Layers, ly.ID), l.Open().Seq
		l.PutPeer(p)
	}
	return l.Track(ly)
}

// ObjectToName says why a new layer cannot have a name, if so.
func ObjectToName(l *ledger.Ledger, name string) string {
	for _, reserved := range []string{"sqlite_", "gpkg_", "gpkgext_", "rtree_"} {
		if strings.HasPrefix(strings.ToLower(name), reserved) {
			return fmt.Sprintf("a GeoPackage keeps names that start with %s for itself; give it another with --as", reserved)
		}
	}
	if slices.ContainsFunc(l.Layers(), func(ly *ledger.Layer) bool { return strings.EqualFold(ly.Name, name) }) {
		return NameTaken(name)
	}
	return ""
}

// NameTaken is the objection to a name that another layer has.
func NameTaken(name string) string {
	return fmt.Sprintf("another layer is called %s, but for letter case at most; give it another name with --as", name)
}
