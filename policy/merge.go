// Package policy holds the rules by which edits are judged. They are pure:
// central and the units run the same ones, and nothing here does I/O.
package policy

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// longValue is the length from which a base value travels as its hash.
const longValue = 24

// Edit returns the change that a unit sends for a row that went from before to
// after. Either may be nil.
func Edit(l *bundle.Layer, before, after bundle.Row) bundle.Change {
	switch {
	case before == nil:
		return bundle.Change{Op: bundle.Insert, New: after}
	case after == nil:
		return bundle.Change{Op: bundle.Delete, New: l.KeyOf(before), Base: l.Hash(before, false)}
	}
	c := bundle.Change{Op: bundle.Update, New: l.KeyOf(before), Old: make(bundle.Row, len(before))}
	for i, v := range l.Diff(before, after) {
		if v.Kind == bundle.Unset {
			continue
		}
		c.New[i] = v
		c.Old[i] = before[i]
		if len(before[i].Data) > longValue {
			c.Old[i] = l.Columns[i].Digest(before[i])
		}
	}
	if l.ByFeature {
		c.Base = l.Hash(before, false)
	}
	return c
}

// Outcome is the result of merging one edit.
type Outcome struct {
	// Row is the row afterwards, or nil if there is none.
	Row bundle.Row
	// Conflict says why the edit does not fit. Then Row is the present row.
	Conflict string
	// Cause is Conflict as a code, for programs.
	Cause bundle.Cause
	// Redundant says that the present row already had some of what the edit does.
	Redundant bool
	// Overruled says that the edit's value for an edit stamp (a column marked Latest)
	// was not taken, so the author's copy differs from Row.
	Overruled bool
	// Blended says that a geometry in Row holds both this edit and another, so the author's copy differs too.
	Blended bool
}

func conflict(present bundle.Row, code string, fields ...string) Outcome {
	cause := reason.New(code, fields...)
	return Outcome{Row: present, Conflict: reason.Words(cause), Cause: cause}
}

// Merge judges an edit against the present row, which is nil if there is none.
// An edit goes in whole or not at all.
//
// In a layer that merges by vertex, two edits of a geometry can both go in. For that, the edit's Old must hold the
// geometry itself, and not the hash that [Edit] gives it.
func Merge(l *bundle.Layer, present bundle.Row, edit bundle.Change) Outcome {
	if c := droppedColumn(l, present, edit); c != nil {
		return conflict(present, reason.ColumnDropped, c.Name)
	}
	switch {
	case edit.Op == bundle.Insert && present == nil:
		return Outcome{Row: edit.New}
	case edit.Op == bundle.Insert:
		if l.Hash(present, false) != l.Hash(edit.New, false) {
			return conflict(present, reason.KeyTaken)
		}
		return Outcome{Row: present, Redundant: true, Overruled: !l.Same(present, edit.New)}
	case edit.Op == bundle.Delete && present == nil:
		return Outcome{Redundant: true}
	case edit.Op == bundle.Delete:
		if !unchanged(l, present, edit.Base) {
			return conflict(present, reason.DeletedChanged)
		}
		return Outcome{}
	case present == nil:
		return conflict(nil, reason.ChangedDeleted)
	}
	return mergeUpdate(l, present, edit)
}

// droppedColumn returns the first dropped column to which the edit gives a new
// value other than NULL. It returns nil if there is none.
func droppedColumn(l *bundle.Layer, present bundle.Row, edit bundle.Change) *bundle.Column {
	if edit.Op == bundle.Delete {
		return nil
	}
	for i, v := range edit.New {
		c := &l.Columns[i]
		if !c.Dropped || v.Kind == bundle.Unset || v.Kind == bundle.Null {
			continue
		}
		if present == nil || !c.Same(present[i], v) {
			return c
		}
	}
	return nil
}

// unchanged reports whether a row has the hash that an edit's author saw, who
// may still have had the columns that are dropped now.
func unchanged(l *bundle.Layer, row bundle.Row, hash uint64) bool {
	if l.Hash(row, false) == hash {
		return true
	}
	earlier := *l
	earlier.Columns = slices.Clone(l.Columns)
	for i := range earlier.Columns {
		earlier.Columns[i].Dropped = false
	}
	return earlier.Hash(row, false) == hash
}

// mergeUpdate merges an update into a row that exists, column by column.
func mergeUpdate(l *bundle.Layer, present bundle.Row, edit bundle.Change) Outcome {
	out := Outcome{Row: present.Patched(nil)}
	var clashes []string
	// changes says that the edit changes something other than a stamp.
	changes := false
	for i, v := range edit.New {
		c := &l.Columns[i]
		switch {
		case v.Kind == bundle.Unset || l.IsKey(i) || c.Dropped:
			// There is nothing to merge.
		case c.Same(present[i], v):
			// The row has the new value already.
			out.Redundant = out.Redundant || !c.Latest
		case c.Same(present[i], edit.Old[i]) || converted(c, present[i], edit.Old[i]):
			// Nobody else has changed the cell.
			out.Row[i] = v
			changes = changes || !c.Latest
		case !c.Latest:
			blend, ok := Blend(l, edit.Old[i], v, present[i])
			if !ok {
				clashes = append(clashes, c.Name)
			}
			out.Row[i], out.Blended = blend, true
			out.Redundant = out.Redundant || blend == present[i]
		case earlier(v, present[i]):
			// Both sides changed a stamp, and the later one stands.
			out.Overruled = true
		default:
			out.Row[i] = v
		}
	}
	if clashes != nil {
		return conflict(present, reason.Clash, strings.Join(clashes, ", "))
	}
	if changes && l.ByFeature && edit.Base != 0 && !unchanged(l, present, edit.Base) {
		return conflict(present, reason.FeatureClash)
	}
	return out
}

// Blend merges two edits of a geometry, if the layer merges by vertex and they are of different stretches.
func Blend(l *bundle.Layer, base, mine, theirs bundle.Value) (bundle.Value, bool) {
	alike := func(v bundle.Value) bool { return v.Kind == bundle.Geometry && v.Num == base.Num }
	if !l.ByVertex || !alike(base) || !alike(mine) || !alike(theirs) {
		return theirs, false
	}
	var ok bool
	base.Data, ok = reshape.Merge(base.Data, mine.Data, theirs.Data)
	return base, ok
}

// converted reports whether present is the same number as old, and differs only
// because the column's type was changed between number and text.
func converted(c *bundle.Column, present, old bundle.Value) bool {
	return c.Declared != "" && present.Kind != old.Kind && old.Kind != wire.Digest && wire.SameNumber(present, old)
}

// earlier reports whether stamp a comes before stamp b. It orders times and numbers,
// and puts NULL first. For any others, such as an editor's name, it reports false,
// so that the one to arrive last stands.
func earlier(a, b bundle.Value) bool {
	if a.Kind != b.Kind {
		return a.Kind == bundle.Null
	}
	switch a.Kind {
	case bundle.Int:
		return a.Num < b.Num
	case bundle.Float:
		return a.Float() < b.Float()
	case bundle.Text:
		ta, okA := spelling.Time(a.Data)
		tb, okB := spelling.Time(b.Data)
		return okA && okB && ta.Before(tb)
	}
	return false
}
