package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// This file works out the row that a resolution makes of one conflict.

// amend puts the row that the resolution asks for into the amendment, and returns its identity. seen says that the
// person has seen the present row.
func (how Resolution) amend(db *replica.DB, amendment *judge.Amendment, c *ledger.Conflict, seen bool) (string, error) {
	ly := db.Layers.Get(c.Layer)
	id := ly.Identity(c.Key())
	present, shown := amendment.Row(ly, id), amendment.AsShown(ly, id)
	if how.label() == ledger.KeptCentral {
		return id, nil
	}
	row, err := how.result(db, c, present)
	if err == nil {
		row, err = how.corrected(db, c, row)
	}
	switch {
	case err != nil:
		return "", err
	case ly.Held != "":
		return "", errors.New(refusalText(reason.New(reason.Held, ly.Name)) + "; release it, and choose again")
	case slices.Contains(row, wire.Value{}):
		return "", fmt.Errorf("central has only part of the unit's row so far; resolve it at %s, or after its next bundle",
			db.Peers.NameOf(c.Author))
	case how.setsKey(ly) || how.way == ledger.KeptUnit && c.Base == nil && ly.Identity(row) != id:
		// A key that refers to another row may have followed that.
		id = ly.Identity(row)
		if amendment.Row(ly, id) != nil {
			return "", fmt.Errorf("another row has the key %s; set a different one", db.Numbers.KeyText(ly, row))
		}
	case how.way == ledger.KeptBoth:
		// After a restore the copy can be back before the resolution is.
		id = ly.Identity(row)
		if db.Base.Get(ly, id).Known() {
			return id, nil
		}
	case !seen && overwritesUnseen(ly, asRecorded(db, c, shown), shown, row) && c.Shown != fingerprint(db, c, shown):
		return "", fmt.Errorf("%w; see it again with `satchel conflicts show %s`, and then choose", ErrChanged, c.ID)
	}
	if c.Cause.Code == reason.KeyTaken && !ly.Numbered && id != ly.Identity(c.Key()) {
		db.Aliases.Rekey(c, row)
	}
	amendment.Put(ly, id, row, c.ID)
	return id, nil
}

// asRecorded returns central's row as the conflict recorded it. In a column that has become a reference since, the
// same value has another form, and is given in that form so that it does not look changed.
func asRecorded(db *replica.DB, c *ledger.Conflict, present wire.Row) wire.Row {
	recorded := slices.Clone(c.Central)
	local := db.Numbers.Local(db.Layers.Get(c.Layer), present)[0]
	for i := range min(len(recorded), len(present)) {
		if present[i].Kind == wire.Birth && recorded[i] == local[i] {
			recorded[i] = present[i]
		}
	}
	return recorded
}

// overwritesUnseen reports whether turning present into row would undo something that was done since the row was recorded.
func overwritesUnseen(ly *ledger.Layer, recorded, present, row wire.Row) bool {
	if recorded == nil || present == nil || row == nil {
		return !ly.Same(recorded, present) && !ly.Same(present, row)
	}
	for i, v := range ly.Diff(present, row) {
		if c := &ly.Columns[i]; v.Kind != wire.Unset && !c.Latest && !c.Same(recorded[i], present[i]) {
			return true
		}
	}
	return false
}

// result returns the row that a choice of the unit's values makes.
func (how Resolution) result(db *replica.DB, c *ledger.Conflict, present wire.Row) (wire.Row, error) {
	ly := db.Layers.Get(c.Layer)
	base, unit, question := db.Suspects.Meant(c)
	base = db.Aliases.InConflict(c, base)
	unit = withLayersDimensions(ly, db.Aliases.InConflict(c, unit))
	switch {
	case how.shapeOnly && question.IsZero() && base != nil && unit != nil && present != nil:
		row := withFreeColumns(ly, base, unit, present)
		if i := ly.Geometry(); i >= 0 && how.way == ledger.KeptUnit {
			row[i] = unit[i]
		}
		return row, nil
	case how.way == ledger.KeptCentral:
		return present, nil
	case !question.IsZero():
		return nil, errors.New(reason.Words(question))
	case how.way == ledger.KeptUnit && (present == nil || unit == nil || base == nil || ly.ByFeature):
		return unit, nil
	case how.way == ledger.KeptUnit:
		// The other columns may hold someone else's work.
		return present.Patched(ly.Diff(base, unit)), nil
	case how.way == keptMerged:
		if row := withoutClashes(ly, c.Cause, base, unit, present); row != nil {
			return row, nil
		}
		return nil, errors.New("no part of the unit's shape can be merged with central's; keep one side")
	case unit == nil:
		return nil, errors.New("the unit deleted the row, so it has no version to take; use --keep")
	case how.way == ledger.KeptBoth:
		key, ok := c.CopyKey(ly)
		if !ok && !how.setsKey(ly) {
			return nil, fmt.Errorf("satchel cannot make up a key for this layer; give the new row one with --set %s=VALUE",
				ly.Columns[ly.Key[0]].Name)
		}
		return unit.Patched(key), nil
	case present == nil:
		return nil, errors.New("central has no such row to take columns into; use --keep")
	}
	row := slices.Clone(present)
	for _, name := range how.take {
		i, err := spelling.PickName("column", name, columnNames(&ly.Layer), "`satchel conflicts show` lists them")
		if err != nil {
			return nil, err
		}
		row[i] = unit[i]
	}
	return row, nil
}

// withoutClashes returns the present row with those of the unit's changes that do not clash with it. It is nil unless that
// takes some of the unit's shape.
func withoutClashes(ly *ledger.Layer, cause wire.Cause, base, unit, present wire.Row) wire.Row {
	// All of a replaced edit is at odds with the mend, if only through the neighbours.
	if base == nil || unit == nil || present == nil || ly.ByFeature || cause.Code == reason.Replaced {
		return nil
	}
	was, theirs := ly.ShapeOf(base), ly.ShapeOf(present)
	shape := reshape.Prevail(was, theirs, ly.ShapeOf(unit))
	if shape == theirs || theirs == was {
		return nil
	}
	return ly.WithShape(withFreeColumns(ly, base, unit, present), shape)
}

// withFreeColumns returns the present row with the unit's values where nobody else has changed them, but for its shape.
func withFreeColumns(ly *ledger.Layer, base, unit, present wire.Row) wire.Row {
	row := slices.Clone(present)
	for i, v := range ly.Diff(base, unit) {
		if v.Kind != wire.Unset && i != ly.Geometry() && ly.Columns[i].Same(base[i], present[i]) {
			row[i] = v
		}
	}
	return row
}
