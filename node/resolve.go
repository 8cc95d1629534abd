package node

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/suggest"
)

// Resolution is a way to settle a conflict.
type Resolution struct {
	way  string
	take []string
}

// KeepCentral leaves the row as central has it.
func KeepCentral() Resolution { return Resolution{way: "central"} }

// KeepUnit makes the unit's edit again, on the row as it is now. A deleted row
// comes back with its key.
func KeepUnit() Resolution { return Resolution{way: "unit"} }

// Take takes the named columns from the unit's version.
func Take(columns ...string) Resolution { return Resolution{way: "columns", take: columns} }

// KeepBoth adds the unit's version as a new row.
func KeepBoth() Resolution { return Resolution{way: "both"} }

// Resolved is what [Node.Resolve] did.
type Resolved struct {
	IDs []string `json:"resolved"`
	// Revived counts deleted rows that came back because a kept row refers to them.
	Revived int `json:"revived"`
}

// errUnsettled undoes a try in which some resolutions could not be made.
var errUnsettled = errors.New("some resolutions could not be made")

// Resolve settles conflicts. The result is an ordinary edit, which the next
// export sends. Those that cannot be settled this way stay open and are named in
// the error; the others are settled all the same.
func (n *Node) Resolve(ctx context.Context, ids []string, how Resolution) (done Resolved, err error) {
	if how.way == "" {
		return done, errors.New("no way to resolve was chosen")
	}
	var failed map[string]error
	err = n.change(ctx, func(l *ledger.Ledger) error {
		failed = map[string]error{}
		open, err := openConflicts(l, ids)
		if err != nil {
			return err
		}
		for {
			err := l.Try(func() (err error) {
				done, err = settle(l, open, how, failed)
				return err
			})
			if !errors.Is(err, errUnsettled) {
				return errors.Join(err, l.Relock())
			}
		}
	})
	if err != nil {
		return Resolved{}, err
	}
	for _, id := range slices.Sorted(maps.Keys(failed)) {
		err = errors.Join(err, fmt.Errorf("conflict %s stays open: %w", id, failed[id]))
	}
	return done, err
}

// openConflicts finds the conflicts, in the order in which their edits were made.
func openConflicts(l *ledger.Ledger, ids []string) (open []Conflict, err error) {
	for i, id := range ids {
		if i%store.BatchRows == 0 {
			l.PrefetchConflicts(ids[i:min(i+store.BatchRows, len(ids))])
		}
		c, err := findConflict(l, id)
		if err != nil {
			return nil, err
		}
		if c.Resolution != "" {
			return nil, fmt.Errorf("conflict %s is resolved already; edit the feature as usual", c.ID)
		}
		open = append(open, describeConflict(l, c))
	}
	slices.SortFunc(open, compareConflicts)
	return slices.CompactFunc(open, func(a, b Conflict) bool { return a.ID == b.ID }), nil
}

func settle(l *ledger.Ledger, open []Conflict, how Resolution, failed map[string]error) (Resolved, error) {
	done := Resolved{IDs: []string{}}
	l.Begin(l.Meta.Node.ID, bundle.Position{})
	amendment := judge.NewAmendment(l)
	for _, item := range open {
		if failed[item.ID] != nil {
			continue
		}
		c := l.Conflict(item.ID)
		if err := how.amend(l, amendment, c); err != nil {
			failed[c.ID] = err
			continue
		}
		c.Resolution = how.way
		l.Mention(c)
		done.IDs = append(done.IDs, c.ID)
	}
	rejected, err := amendment.Make()
	if err != nil {
		return done, err
	}
	for id, reason := range rejected {
		failed[id] = fmt.Errorf("%s; change what is in the way and try again, or keep central's version", reason)
		err = errUnsettled
	}
	done.Revived = amendment.Revived
	l.End(false)
	return done, err
}

// amend puts the row that the resolution asks for into the amendment.
func (how Resolution) amend(l *ledger.Ledger, amendment *judge.Amendment, c *ledger.Conflict) (err error) {
	ly := l.Layer(c.Layer)
	id := ly.Identity(c.Key())
	row := amendment.Row(ly, id)
	switch {
	case how.way == KeepCentral().way:
		return nil
	case how.way == KeepUnit().way && (row == nil || c.Unit == nil || c.Base == nil || ly.ByFeature):
		row = c.Unit
	case how.way == KeepUnit().way:
		// The other columns may hold someone else's work.
		row = row.Patched(ly.Diff(c.Base, c.Unit))
	case c.Unit == nil:
		return errors.New("the unit deleted the row, so it has no version to take; use --keep")
	case how.way == KeepBoth().way:
		if row, err = asNew(l, ly, c); err != nil {
			return err
		}
		// After a restore the copy can be back before the resolution is.
		if id = ly.Identity(row); l.Record(ly, id).Known() {
			return nil
		}
	case row == nil:
		return errors.New("central has no such row to take columns into; use --keep")
	default:
		row = slices.Clone(row)
		for _, name := range how.take {
			i, err := suggest.Pick("column", name, columnNames(&ly.Layer), "`satchel conflicts show` lists them")
			if err != nil {
				return err
			}
			row[i] = c.Unit[i]
		}
	}
	if slices.Contains(row, bundle.Value{}) {
		return fmt.Errorf("central has only part of the unit's row so far; resolve it at %s, or after its next bundle", l.NameOf(c.Author))
	}
	amendment.Put(ly, id, row, c.ID)
	return nil
}

// asNew derives the new row's identity from the conflict, so that keeping both at
// central and at the unit makes one copy.
func asNew(l *ledger.Ledger, ly *ledger.Layer, c *ledger.Conflict) (_ bundle.Row, err error) {
	row, key := slices.Clone(c.Unit), ly.Key[0]
	seed := sha256.Sum256([]byte("copy of " + c.ID))
	switch {
	case ly.Numbered:
		row[key], err = l.NewBirth(ly, seed[:bundle.BirthSize])
	case len(ly.Key) == 1 && ly.Columns[key].Type == bundle.TypeUUID:
		var id uuid.UUID
		id, err = uuid.NewRandomFromReader(bytes.NewReader(seed[:]))
		row[key] = bundle.TextValue(id.String())
	default:
		err = errors.New("satchel cannot make up a key for this layer; keep one side, and add the other row by hand")
	}
	return row, err
}
