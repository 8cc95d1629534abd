package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Resolution is a way to settle a conflict.
type Resolution struct {
	way  string
	take []string
	set  []correction
	// shown holds [Conflict.Shown] by id.
	shown map[string]string
}

// AsShown ties the resolution of one conflict to the rows that a person has seen, given by their [Conflict.Shown].
// It is then refused if the rows have changed since, even if they were shown to someone else meanwhile.
func (how Resolution) AsShown(id, shown string) Resolution {
	before := how.shown
	how.shown = map[string]string{id: shown}
	maps.Copy(how.shown, before)
	return how
}

// ErrChanged is wrapped by the error for a conflict whose row is not the one that was shown.
var ErrChanged = errors.New("its row has changed since it was shown")

// KeepCentral leaves the row as central has it.
func KeepCentral() Resolution { return Resolution{way: ledger.KeptCentral} }

// KeepUnit makes the unit's edit again, on the row as it is now. A deleted row
// comes back with its key.
func KeepUnit() Resolution { return Resolution{way: ledger.KeptUnit} }

// Take takes the named columns from the unit's version.
func Take(columns ...string) Resolution { return Resolution{way: ledger.TookColumns, take: columns} }

// KeepBoth adds the unit's version as a new row.
func KeepBoth() Resolution { return Resolution{way: ledger.KeptBoth} }

// Resolved is what [Node.Resolve] did.
type Resolved struct {
	IDs []string `json:"resolved"`
	// Revived counts deleted rows that came back because a kept row refers to them.
	Revived int `json:"revived"`
}

// OpenError says why a conflict stays open. The error of [Node.Resolve] joins one for each.
type OpenError struct {
	ID    string
	Cause error
}

func (e *OpenError) Error() string { return fmt.Sprintf("conflict %s stays open: %v", e.ID, e.Cause) }
func (e *OpenError) Unwrap() error { return e.Cause }

// errUnsettled undoes a try in which some resolutions could not be made.
var errUnsettled = errors.New("some resolutions could not be made")

// Resolve settles conflicts. The result is an ordinary edit, which the next
// export sends. Those that cannot be settled this way stay open and are named in
// the error; the others are settled all the same. No value is overwritten that has
// changed since the conflict arose, unless [Node.Conflict] has shown it.
func (n *Node) Resolve(ctx context.Context, ids []string, how Resolution) (done Resolved, err error) {
	if how.way == "" {
		return done, errors.New("no way to resolve was chosen")
	}
	var failed map[string]error
	err = n.change(ctx, func(db *replica.DB) error {
		failed = map[string]error{}
		open, err := openConflicts(db, ids)
		if err != nil {
			return err
		}
		for {
			err := db.Tables.Try(func() (err error) {
				done, err = settle(db, open, how, failed)
				return err
			})
			if !errors.Is(err, errUnsettled) {
				return errors.Join(err, db.Tables.Relock())
			}
		}
	})
	if err != nil {
		return Resolved{}, err
	}
	for _, id := range slices.Sorted(maps.Keys(failed)) {
		err = errors.Join(err, &OpenError{ID: id, Cause: failed[id]})
	}
	return done, err
}

// openConflicts finds the conflicts, in the order in which their edits were made.
func openConflicts(db *replica.DB, ids []string) (open []Conflict, err error) {
	for i, id := range ids {
		if i%store.BatchRows == 0 {
			db.Conflicts.Prefetch(ids[i:min(i+store.BatchRows, len(ids))])
		}
		c, err := findConflict(db, id)
		if err != nil {
			return nil, err
		}
		if c.Resolution == ledger.SupersededEdit {
			return nil, fmt.Errorf("conflict %s was superseded by a later edit of its feature; "+
				"`satchel conflicts list` shows the open ones", c.ID)
		}
		if c.Resolution != "" {
			return nil, fmt.Errorf("conflict %s is resolved already; edit the feature as usual", c.ID)
		}
		open = append(open, describeConflict(db, c))
	}
	slices.SortFunc(open, compareConflicts)
	return slices.CompactFunc(open, func(a, b Conflict) bool { return a.ID == b.ID }), nil
}

// settle resolves the conflicts in one revision, but for those in failed. It adds to failed those that it cannot
// resolve, and returns errUnsettled if the caller must undo its work and try again without them.
func settle(db *replica.DB, open []Conflict, how Resolution, failed map[string]error) (Resolved, error) {
	done := Resolved{IDs: []string{}}
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	amendment := judge.NewAmendment(db, func(id string) judge.Sight { return judge.Chosen(db, db.Conflicts.Get(id)) })
	for _, item := range open {
		if failed[item.ID] != nil {
			continue
		}
		c := db.Conflicts.Get(item.ID)
		if err := how.amend(db, amendment, c); err != nil {
			failed[c.ID] = err
			continue
		}
		c.Resolution = how.label()
		db.Conflicts.Mention(c)
		done.IDs = append(done.IDs, c.ID)
	}
	rejected, err := amendment.Make()
	if err != nil {
		return done, err
	}
	for id, cause := range rejected {
		failed[id] = fmt.Errorf("%s; change what is in the way and try again, or keep central's version", refusalText(cause))
		err = errUnsettled
	}
	done.Revived = amendment.Revived
	db.Log.End(false)
	return done, err
}

// refusalText says why an edit that a person asked for was not made. Unlike a unit's edit, it is not tried again.
func refusalText(cause wire.Cause) string {
	if cause.Code == reason.Held {
		return fmt.Sprintf("layer %s is held here, and takes no edit until it is released", cause.Fields[0])
	}
	return reason.Words(cause)
}

// amend puts the row that the resolution asks for into the amendment.
func (how Resolution) amend(db *replica.DB, amendment *judge.Amendment, c *ledger.Conflict) error {
	ly := db.Layers.Get(c.Layer)
	id := ly.Identity(c.Key())
	present := amendment.Row(ly, id)
	if shown, given := how.shown[c.ID]; given && shown != fingerprint(db, c, present) {
		return ErrChanged
	}
	if how.label() == ledger.KeptCentral {
		return nil
	}
	row, err := how.result(db, c, present)
	if err == nil {
		row, err = how.corrected(db, c, row)
	}
	switch {
	case err != nil:
		return err
	case ly.Held != "":
		return errors.New(refusalText(reason.New(reason.Held, ly.Name)) + "; release it, and choose again")
	case slices.Contains(row, wire.Value{}):
		return fmt.Errorf("central has only part of the unit's row so far; resolve it at %s, or after its next bundle",
			db.Peers.NameOf(c.Author))
	case how.setsKey(ly) || how.way == ledger.KeptUnit && c.Base == nil && ly.Identity(row) != id:
		// A key that refers to another row may have followed that.
		id = ly.Identity(row)
		if amendment.Row(ly, id) != nil {
			return fmt.Errorf("another row has the key %s; set a different one", db.Numbers.KeyText(ly, row))
		}
	case how.way == ledger.KeptBoth:
		// After a restore the copy can be back before the resolution is.
		id = ly.Identity(row)
		if db.Base.Get(ly, id).Known() {
			return nil
		}
	case how.shown[c.ID] == "" && overwritesUnseen(ly, asRecorded(db, c, present), present, row) &&
		c.Shown != fingerprint(db, c, present):
		return fmt.Errorf("%w; see it again with `satchel conflicts show %s`, and then choose", ErrChanged, c.ID)
	}
	if c.Cause.Code == reason.KeyTaken && !ly.Numbered && id != ly.Identity(c.Key()) {
		db.Aliases.Rekey(c, row)
	}
	amendment.Put(ly, id, row, c.ID)
	return nil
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
	case how.way == ledger.KeptCentral:
		return present, nil
	case !question.IsZero():
		return nil, errors.New(reason.Words(question))
	case how.way == ledger.KeptUnit && (present == nil || unit == nil || base == nil || ly.ByFeature):
		return unit, nil
	case how.way == ledger.KeptUnit:
		// The other columns may hold someone else's work.
		return present.Patched(ly.Diff(base, unit)), nil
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
