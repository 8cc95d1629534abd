package orders

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/geo/area"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

func orderLayer(db *replica.DB, o *wire.LayerOrder) (string, error) {
	ly := db.Layers.Get(o.ID)
	if ly == nil || ly.Retired {
		return "", refuse("the layer to change has been removed")
	}
	if o.Remove {
		return "removed " + ly.Name, remove(db, ly)
	}
	e := &emendation{def: clone(ly)}
	revision := db.Log.Open().ID
	tag := binary.BigEndian.Uint32(revision[:]) | 1
	err := cmp.Or(e.alter(o.Alter), e.ignore(o.Ignore), e.extend(o.Append, tag), e.choose(o),
		e.relate(db, o.Refer), e.unrelate(o.Unrelated), e.attach(o.Attach), checkLayer(db, e.def))
	if err != nil {
		return "", err
	}
	note := ly.Name + ": " + cmp.Or(strings.Join(e.done, ", "), "no change")
	if !db.IsCentral() && !db.Peers.Get(0).ReadsFormat2() && needsFormat2(o) {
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
	own := &emendation{def: clone(ly)}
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
	return o.Dense != nil || o.Unrelated != nil || slices.ContainsFunc(o.Refer, func(k wire.Relation) bool { return k.List })
}

// Anticipate makes in central's definition the changes to columns that an admin
// unit has ordered since its revision acked.
func Anticipate(db *replica.DB, def *wire.Layer, acked uint64) {
	for _, o := range pending(db, acked) {
		if o.Layer != nil && o.Layer.ID == def.ID {
			_ = (&emendation{def: def}).alter(o.Layer.Alter) // central will refuse it too
		}
	}
}

func remove(db *replica.DB, ly *ledger.Layer) error {
	leaving := func(child *ledger.Layer) bool {
		return slices.ContainsFunc(pending(db, db.Meta.Acked), func(o *wire.Order) bool { return o.Layer != nil && o.Layer.Remove && o.Layer.ID == child.ID })
	}
	for _, k := range ly.Inbound {
		if k.Child != ly && !leaving(k.Child) {
			return refuse("layer %s refers to %s; remove both, or drop its column %s first", k.Child.Name, ly.Name, k.Child.Columns[k.Columns[0]].Name)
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
	if ly.Shape == nil {
		return nil
	}
	before := ly.Held
	if err := db.Tables.Reshape(ly, !held); err != nil {
		return err
	} else if ly.Held != before && !held {
		return refuse("layer %s: %s", ly.Name, ly.Held)
	}
	if def.Origin.Engine == "" || ly.Shape != nil {
		return nil
	}
	// New units make their table from this.
	d, err := db.Tables.Catalog().Describe(db.Tables.NameOf(ly), def.Ignored)
	lacks := func(c wire.Column) bool { return !c.Dropped && d.Layer.Column(c.Name) < 0 }
	if err == nil && !slices.ContainsFunc(def.Columns, lacks) {
		def.Origin = d.Layer.Origin
		db.Define([]*wire.Layer{def})
	}
	return err
}

// emendation is a definition that an order is changing.
type emendation struct {
	def *wire.Layer
	// done lists the changes, for the log.
	done []string
}

func (e *emendation) did(what ...string) { e.done = append(e.done, strings.Join(what, " ")) }

func (e *emendation) names() []string {
	names := make([]string, len(e.def.Columns))
	for i, c := range e.def.Columns {
		if !c.Dropped {
			names[i] = c.Name
		}
	}
	return names
}

func (e *emendation) find(name string) (int, error) {
	i, err := spelling.PickName("column", name, e.names(), "check the columns of "+e.def.Name)
	if err != nil || name == "" {
		return 0, refuse("%v", cmp.Or(err, fmt.Errorf("a column of %s has no name", e.def.Name)))
	}
	return i, nil
}

func (e *emendation) fixed(i int) error {
	if c := e.def.Columns[i]; e.def.IsKey(i) || c.Spatial != nil {
		return refuse("column %s is the key or the geometry of %s, which cannot change; put it back, or remove the layer and add it again", c.Name, e.def.Name)
	}
	return nil
}

// placed returns the changes with the places that their columns have now. One that
// central lost in a restore counts only if a column of its name was added again.
func (e *emendation) placed(changes []wire.Altered) ([]wire.Altered, error) {
	changes = slices.Clone(changes)
	for i, a := range changes {
		if a.Tag == 0 || a.Place >= 0 && a.Place < len(e.def.Columns) && e.def.Columns[a.Place].Tag == a.Tag {
			continue
		}
		changes[i].Place = slices.IndexFunc(e.def.Columns, func(c wire.Column) bool { return c.Tag != 0 && !c.Dropped && strings.EqualFold(c.Name, a.Was) })
		if changes[i].Place < 0 {
			return nil, refuse("central has lost the column %s of %s in a restore; add it again if it is needed", a.Was, e.def.Name)
		}
	}
	return changes, nil
}

func (e *emendation) alter(changes []wire.Altered) error {
	changes, err := e.placed(changes)
	if err != nil {
		return err
	}
	for _, a := range changes {
		if a.Place < 0 || a.Place >= len(e.def.Columns) || e.def.Columns[a.Place].Dropped && !a.Column.Dropped {
			return refuse("a column of %s to change has been dropped", e.def.Name)
		}
		if err := e.fixed(a.Place); err != nil {
			return err
		}
		c, to := &e.def.Columns[a.Place], a.Column
		if to.Dropped {
			c.Dropped = true
			e.did("dropped", c.Name)
			continue
		}
		if c.Name != to.Name {
			e.did("renamed", c.Name, "to", to.Name)
			if c.Tag != 0 {
				c.AddedAs = cmp.Or(c.AddedAs, c.Name)
			}
			c.Name = to.Name
		}
		if to.Declared != "" {
			e.did("made", c.Name, to.Declared)
			c.Type, c.Size, c.Default, c.Engine, c.Declared = to.Type, to.Size, to.Default, to.Engine, to.Declared
		}
	}
	return nil
}

func (e *emendation) ignore(names []string) error {
	for _, name := range names {
		if i := spelling.FindName(name, e.names()); i >= 0 {
			if err := e.fixed(i); err != nil {
				return err
			}
			c := &e.def.Columns[i]
			if c.NotNull && c.Default == nil {
				return refuse("column %s cannot be ignored, since it is NOT NULL and has no default", c.Name)
			}
			c.Dropped, name = true, c.Name
		}
		if !slices.Contains(e.def.Ignored, name) {
			e.def.Ignored = append(e.def.Ignored, name)
			e.did("ignores", name)
		}
	}
	return nil
}

func (e *emendation) extend(columns []wire.Column, tag uint32) error {
	for _, c := range columns {
		// Central and an admin unit may both have been given it.
		if spelling.FindName(c.Name, e.names()) >= 0 || spelling.FindName(c.Name, e.def.Ignored) >= 0 {
			continue
		}
		c.Initial, c.NotNull = c.Default, c.NotNull && c.Default != nil
		c.Numbers, c.Hidden, c.Dropped, c.Tag, c.Attachments, c.AddedAs = 0, false, false, tag, "", ""
		e.def.Columns = append(e.def.Columns, c)
		e.did("added", c.Name)
	}
	return nil
}

func (e *emendation) choose(o *wire.LayerOrder) (err error) {
	def := e.def
	if o.Mode == policy.Backup && def.Mode != policy.Backup && o.Owner == "" {
		return refuse("a backup layer needs --owner-column, the column of %s that names each row's unit", def.Name)
	}
	if o.Mode != "" {
		def.Mode = o.Mode
		e.did("mode", o.Mode)
	}
	if o.Owner != "" {
		def.Owner, err = e.find(o.Owner)
		if err != nil {
			return err
		}
		e.did("owner column", o.Owner)
	}
	for _, name := range o.Latest {
		i, err := e.find(name)
		err = cmp.Or(err, e.fixed(i))
		if err != nil {
			return err
		}
		def.Columns[i].Latest = true
		e.did("edit stamp", name)
	}
	if o.ByFeature != nil {
		def.ByFeature = *o.ByFeature
		e.did("merge by feature", fmt.Sprint(def.ByFeature))
	}
	if o.ByArea != nil {
		def.ByArea = *o.ByArea
		e.did("by area", fmt.Sprint(def.ByArea))
	}
	if o.Dense != nil {
		def.Dense = *o.Dense
		e.did("dense numbers", fmt.Sprint(def.Dense))
	}
	if o.Style != nil {
		def.Style = o.Style
		e.did("style", o.Style.Name)
	}
	return nil
}

// typeName admits a type's name with its size, and nothing that could go on to other SQL.
var typeName = regexp.MustCompile(`^([\pL\pN_ .]|"[^"]*")*(\([\w ,-]*\))?[a-z ]*(\[\])*$`)

// checkLayer finds what would keep a definition from working for every unit.
func checkLayer(db *replica.DB, def *wire.Layer) error {
	if err := def.Check(); err != nil {
		return refuse("layer %s: %s", def.Name, err.Error())
	}
	seen := map[string]bool{}
	for _, c := range def.Columns {
		if name := strings.ToLower(c.Name); !c.Dropped && (seen[name] || !typeName.MatchString(c.Declared)) {
			return refuse("layer %s cannot have the column %s %s; give it another name or a plainer type", def.Name, c.Name, c.Declared)
		} else if !c.Dropped {
			seen[name] = true
		}
	}
	switch owner := def.Columns[def.Owner]; {
	case def.Mode != policy.Sync && def.Mode != policy.Publish && def.Mode != policy.Backup:
		return refuse("%q is not a mode; use sync, publish or backup", def.Mode)
	case def.Mode == policy.Backup && (owner.Dropped || owner.Type != wire.TypeText):
		return refuse("the owner column of %s, %s, must be a text column that is synced; name another with --owner-column", def.Name, owner.Name)
	case def.Mode == policy.Backup && def.ByArea:
		return refuse("backup layer %s gives each unit its own rows, wherever they are, so it cannot also go by area", def.Name)
	case def.ByArea && area.Column(def) < 0:
		return refuse("layer %s has no geometry, so it cannot go by area", def.Name)
	}
	if err := checkAttachments(db, def); err != nil {
		return err
	}
	for _, u := range Units(db) {
		if _, err := peers.Filter(u, def); err != nil {
			return refuse("unit %s: %s", u.Name, err.Error())
		}
	}
	return nil
}
