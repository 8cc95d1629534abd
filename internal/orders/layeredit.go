package orders

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// layerEdit is a layer's definition while an order changes it.
type layerEdit struct {
	def *wire.Layer
	// notes lists the changes, for the log.
	notes []string
}

func (e *layerEdit) note(what ...string) { e.notes = append(e.notes, strings.Join(what, " ")) }

// names returns the columns' names by place, with "" for a dropped column.
func (e *layerEdit) names() []string {
	names := make([]string, len(e.def.Columns))
	for i, c := range e.def.Columns {
		if !c.Dropped {
			names[i] = c.Name
		}
	}
	return names
}

// find returns the place of the column that a person named.
func (e *layerEdit) find(name string) (int, error) {
	i, err := spelling.PickName("column", name, e.names(), "check the columns of "+e.def.Name)
	if err != nil || name == "" {
		return 0, refuse("%v", cmp.Or(err, fmt.Errorf("a column of %s has no name", e.def.Name)))
	}
	return i, nil
}

// checkChangeable refuses a change to the key or the geometry.
func (e *layerEdit) checkChangeable(i int) error {
	if c := e.def.Columns[i]; e.def.IsKey(i) || c.Spatial != nil {
		return refuse("column %s is the key or the geometry of %s, which cannot change; "+
			"put it back, or remove the layer and add it again", c.Name, e.def.Name)
	}
	return nil
}

// withCurrentPlaces returns the changes with the places that their columns have now. If central has lost a column
// in a restore, a change to it counts only if a column of that name was added again.
func (e *layerEdit) withCurrentPlaces(changes []wire.Altered) ([]wire.Altered, error) {
	changes = slices.Clone(changes)
	for i, a := range changes {
		if a.Tag == 0 || a.Place >= 0 && a.Place < len(e.def.Columns) && e.def.Columns[a.Place].Tag == a.Tag {
			continue
		}
		changes[i].Place = slices.IndexFunc(e.def.Columns, func(c wire.Column) bool {
			return c.Tag != 0 && !c.Dropped && strings.EqualFold(c.Name, a.Was)
		})
		if changes[i].Place < 0 {
			return nil, refuse("central has lost the column %s of %s in a restore; add it again if it is needed",
				a.Was, e.def.Name)
		}
	}
	return changes, nil
}

// alter renames, retypes and drops columns.
func (e *layerEdit) alter(changes []wire.Altered) error {
	changes, err := e.withCurrentPlaces(changes)
	if err != nil {
		return err
	}
	for _, a := range changes {
		if a.Place < 0 || a.Place >= len(e.def.Columns) || e.def.Columns[a.Place].Dropped && !a.Column.Dropped {
			return refuse("a column of %s to change has been dropped", e.def.Name)
		}
		if err := e.checkChangeable(a.Place); err != nil {
			return err
		}
		c := &e.def.Columns[a.Place]
		to := a.Column
		if to.Dropped {
			c.Dropped = true
			e.note("dropped", c.Name)
			continue
		}
		if c.Name != to.Name {
			e.note("renamed", c.Name, "to", to.Name)
			if c.Tag != 0 {
				c.AddedAs = cmp.Or(c.AddedAs, c.Name)
			}
			c.Name = to.Name
		}
		if to.Declared != "" {
			e.note("made", c.Name, to.Declared)
			c.Type = to.Type
			c.Size = to.Size
			c.Default = to.Default
			c.Engine = to.Engine
			c.Declared = to.Declared
		}
	}
	return nil
}

// ignore makes columns local. One that was synced until now counts as dropped.
func (e *layerEdit) ignore(names []string) error {
	for _, name := range names {
		if i := spelling.FindName(name, e.names()); i >= 0 {
			if err := e.checkChangeable(i); err != nil {
				return err
			}
			c := &e.def.Columns[i]
			if c.NotNull && c.Default == nil {
				return refuse("column %s cannot be ignored, since it is NOT NULL and has no default", c.Name)
			}
			c.Dropped = true
			name = c.Name
		}
		if !slices.Contains(e.def.Ignored, name) {
			e.def.Ignored = append(e.def.Ignored, name)
			e.note("ignores", name)
		}
	}
	return nil
}

// appendColumns adds the columns that the layer does not have. tag identifies the revision that adds them.
func (e *layerEdit) appendColumns(columns []wire.Column, tag uint32) error {
	for _, c := range columns {
		// Central and an admin unit may both have been given it.
		if spelling.FindName(c.Name, e.names()) >= 0 || spelling.FindName(c.Name, e.def.Ignored) >= 0 {
			continue
		}
		c = withoutOwnRules(c)
		c.Initial = c.Default
		c.NotNull = c.NotNull && c.Default != nil
		c.Numbers = 0
		if c.Spatial != nil {
			spatial := *c.Spatial
			spatial.Main = false
			c.Spatial = &spatial
		}
		c.Hidden = false
		c.Dropped = false
		c.Tag = tag
		c.AddFolder("")
		c.AddedAs = ""
		e.def.Columns = append(e.def.Columns, c)
		e.note("added", c.Name)
	}
	return nil
}

// follow says which of the layer's references it follows: that of a column, all, or none.
func (e *layerEdit) follow(name string) error {
	def := e.def
	def.Follow, def.FollowsNone = nil, strings.EqualFold(name, wire.FollowNone)
	if def.FollowsNone || strings.EqualFold(name, wire.FollowAll) {
		return nil
	}
	i, err := e.find(name)
	def.Follow = &i
	return err
}

// setOptions applies the order's mode, owner column, edit stamps and other settings.
func (e *layerEdit) setOptions(o *wire.LayerOrder) (err error) {
	def := e.def
	if o.Mode == policy.Backup && def.Mode != policy.Backup && o.Owner == "" {
		return refuse("a backup layer needs --owner-column, the column of %s that names each row's unit", def.Name)
	}
	if o.Mode != "" {
		def.Mode = o.Mode
		e.note("mode", o.Mode)
	}
	if o.Owner != "" {
		def.Owner, err = e.find(o.Owner)
		if err != nil {
			return err
		}
		e.note("owner column", o.Owner)
	}
	for _, name := range o.Latest {
		i, err := e.find(name)
		err = cmp.Or(err, e.checkChangeable(i))
		if err != nil {
			return err
		}
		def.Columns[i].Latest = true
		e.note("edit stamp", name)
	}
	if o.ByFeature != nil {
		def.ByFeature = *o.ByFeature
		def.ByVertex = o.ByVertex != nil && *o.ByVertex && !def.ByFeature
		e.note("merge by", def.MergeRule())
	}
	if o.ByArea != nil {
		def.ByArea = *o.ByArea
		e.note("by area", fmt.Sprint(def.ByArea))
	}
	if o.Dense != nil {
		def.Dense = *o.Dense
		e.note("dense numbers", fmt.Sprint(def.Dense))
	}
	if o.Geometry != "" {
		i, err := e.find(o.Geometry)
		if err != nil {
			return err
		}
		if def.Columns[i].Spatial == nil {
			return refuse("column %s of %s holds no geometry; name one that does", o.Geometry, def.Name)
		}
		def.SetGeometry(i)
		e.note("geometry", def.Columns[i].Name)
	}
	if o.Follow != "" {
		if err := e.follow(o.Follow); err != nil {
			return err
		}
		e.note("follows", o.Follow)
	}
	if o.Style != nil {
		def.Style = o.Style
		e.note("style", o.Style.Name)
	}
	return nil
}
