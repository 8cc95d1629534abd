package orders

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// orderLayer carries out an order to change or remove a layer, and returns a note for the log.
func orderLayer(db *replica.DB, o *wire.LayerOrder) (string, error) {
	ly := db.Layers.Get(o.ID)
	if ly == nil || ly.Retired {
		return "", refuse("the layer to change has been removed")
	}
	if o.Remove {
		return "removed " + ly.Name, remove(db, ly)
	}
	e := &layerEdit{def: clone(ly)}
	revision := db.Log.Open().ID
	tag := binary.BigEndian.Uint32(revision[:]) | 1
	// Every step runs, in this order, and the first error counts.
	err := cmp.Or(
		e.alter(o.Alter),
		e.ignore(o.Ignore),
		e.appendColumns(o.Append, tag),
		e.setOptions(o),
		e.relate(db, o.Refer),
		e.unrelate(o.Unrelated),
		e.attach(o.Attach),
		checkLayer(db, e.def),
	)
	if err != nil {
		return "", err
	}
	note := ly.Name + ": " + cmp.Or(strings.Join(e.notes, ", "), "no change")
	if !db.IsCentral() && !db.Peers.Get(wire.CentralID).ReadsFormat2() && needsFormat2(o) {
		return "", errOldCentral
	}
	if db.IsCentral() {
		// Edits may be waiting to learn what a column is.
		if o.Refer != nil || o.Unrelated != nil {
			ly.EditsWait()
		}
		return note, redefine(db, ly, e.def)
	}
	ly.Propose(o.Ignore...)
	for _, c := range o.Append {
		ly.Propose(c.Name)
	}
	if o.Alter == nil {
		return note, nil
	}
	// The table has changed already, and its edits must go on.
	own := &layerEdit{def: clone(ly)}
	if err := own.alter(o.Alter); err != nil {
		return "", err
	}
	db.Define([]*wire.Layer{own.def})
	ly.OrderedIn(db.Log.Open().Seq)
	return note, db.Tables.Reshape(ly, false)
}

var errOldCentral = refuse("central's release of satchel cannot do that; upgrade it there first")

// needsFormat2 reports whether a central that reads format 1 would pass over part of an order.
func needsFormat2(o *wire.LayerOrder) bool {
	isList := func(k wire.Relation) bool { return k.List }
	return o.Dense != nil || o.ByVertex != nil || o.Geometry != "" || o.Follow != "" || o.Unrelated != nil ||
		slices.ContainsFunc(o.Refer, isList)
}

// Anticipate applies to def, a definition from central, the changes to columns that this admin unit has ordered
// after its revision acked. The unit's table has those changes already.
func Anticipate(db *replica.DB, def *wire.Layer, acked uint64) {
	for _, o := range pending(db, acked) {
		if o.Layer != nil && o.Layer.ID == def.ID {
			_ = (&layerEdit{def: def}).alter(o.Layer.Alter) // central will refuse it too
		}
	}
}

// remove takes a layer out of sync, unless a layer that stays refers to it.
func remove(db *replica.DB, ly *ledger.Layer) error {
	leaving := func(child *ledger.Layer) bool {
		return slices.ContainsFunc(pending(db, db.Meta.Acked), func(o *wire.Order) bool {
			return o.Layer != nil && o.Layer.Remove && o.Layer.ID == child.ID
		})
	}
	for _, k := range ly.Inbound {
		if k.Child != ly && !leaving(k.Child) {
			return refuse("layer %s refers to %s; remove both, or drop its column %s first",
				k.Child.Name, ly.Name, k.Child.Columns[k.Columns[0]].Name)
		}
	}
	if !db.IsCentral() {
		return nil
	}
	return db.Tables.Retire(ly)
}

// redefine gives central's layer and table a new definition.
func redefine(db *replica.DB, ly *ledger.Layer, def *wire.Layer) error {
	held := ly.Held != ""
	db.Define([]*wire.Layer{def})
	if ly.OldColumns == nil {
		return nil
	}
	before := ly.Held
	if err := db.Tables.Reshape(ly, !held); err != nil {
		return err
	}
	if ly.Held != before && !held {
		return refuse("layer %s: %s", ly.Name, ly.Held)
	}
	if def.Origin.Engine == "" || ly.OldColumns != nil {
		return nil
	}
	t, err := describe(db, ly)
	if err != nil {
		return err
	}
	def = clone(ly)
	t.giveRules(def)
	db.Define([]*wire.Layer{def})
	return nil
}

// typeName admits a type's name with its size, and nothing that could go on to other SQL.
var typeName = lazy.Regexp(`^([\pL\pN_ .]|"[^"]*")*(\([\w ,-]*\))?[a-z ]*(\[\])*$`)

func checkFollow(def *wire.Layer) error {
	if def.Follow == nil || def.Columns[*def.Follow].Dropped {
		return nil
	}
	name := def.Columns[*def.Follow].Name
	switch {
	case def.ByArea || def.Mode == policy.Backup:
		return refuse("layer %s chooses its rows by itself, so it cannot follow %s; give --follow all", def.Name, name)
	case !slices.ContainsFunc(def.References, func(r wire.Reference) bool { return slices.Contains(r.Columns, *def.Follow) }):
		return refuse("column %s of %s refers to no layer, so it cannot be followed; add --reference %[1]s=LAYER", name, def.Name)
	}
	return nil
}

// checkLayer finds what would keep a definition from working for every unit.
func checkLayer(db *replica.DB, def *wire.Layer) error {
	if err := def.Check(); err != nil {
		return refuse("layer %s: %s", def.Name, err.Error())
	}
	seen := map[string]bool{}
	for _, c := range def.Columns {
		if c.Dropped {
			continue
		}
		name := strings.ToLower(c.Name)
		if seen[name] || !typeName().MatchString(c.Declared) {
			return refuse("layer %s cannot have the column %s %s; give it another name or a plainer type",
				def.Name, c.Name, c.Declared)
		}
		seen[name] = true
	}
	switch owner := def.Columns[def.Owner]; {
	case def.Mode != policy.Sync && def.Mode != policy.Publish && def.Mode != policy.Backup:
		return refuse("%q is not a mode; use sync, publish or backup", def.Mode)
	case def.View && def.Mode != policy.Publish:
		return refuse("%s is a view, so its mode can only be publish", def.Name)
	case def.Mode == policy.Backup && (owner.Dropped || owner.Type != wire.TypeText):
		return refuse("the owner column of %s, %s, must be a text column that is synced; name another with --owner-column",
			def.Name, owner.Name)
	case def.Mode == policy.Backup && def.ByArea:
		return refuse("backup layer %s gives each unit its own rows, wherever they are, so it cannot also go by area", def.Name)
	case def.ByArea && def.Geometry() < 0:
		return refuse("layer %s has no geometry, so it cannot go by area", def.Name)
	}
	if err := cmp.Or(checkFollow(def), checkAttachments(db, def)); err != nil {
		return err
	}
	for _, u := range Units(db) {
		if _, err := peers.Filter(u, def); err != nil && !u.Revoked {
			return refuse("unit %s: %s", u.Name, err.Error())
		}
	}
	return nil
}
