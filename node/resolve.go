package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Resolution is a way to settle a conflict.
type Resolution struct {
	way  string
	take []string
	set  []correction
	// shapeOnly says that way decides only the geometry. Of the unit's other columns, those are taken that do not clash.
	shapeOnly bool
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

// KeepMerged takes from the unit what does not clash: its other columns, and its other stretches of the geometry.
func KeepMerged() Resolution { return Resolution{way: keptMerged} }

// keptMerged is recorded as [ledger.TookColumns].
const keptMerged = "merged"

// KeepBoth adds the unit's version as a new row.
func KeepBoth() Resolution { return Resolution{way: ledger.KeptBoth} }

// Resolved is what [Node.Resolve] did.
type Resolved struct {
	IDs []string `json:"resolved"`
	// Revived counts deleted rows that came back because a kept row refers to them.
	Revived int `json:"revived"`
	// Undone counts the other features from which edits were taken out, since those went together with what was overruled.
	Undone int `json:"undone,omitempty"`
	// Deleted counts those of them that such an edit had added, as a split does.
	Deleted int `json:"deleted,omitempty"`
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
//
// A conflict in a group settles the whole of that. The others follow the side whose shape it keeps.
func (n *Node) Resolve(ctx context.Context, ids []string, how Resolution) (done Resolved, err error) {
	if how.way == "" {
		return done, errors.New("no way to resolve was chosen")
	}
	var failed map[string]error
	err = n.change(ctx, func(db *replica.DB) error {
		failed = map[string]error{}
		groups, err := openGroups(db, ids, how)
		if err != nil {
			return err
		}
		for {
			err := db.Tables.Try(func() (err error) {
				done, err = settle(db, groups, failed)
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

// settle resolves the groups in one revision, but for those whose first conflict is in failed. It adds to failed those that
// it cannot resolve, and returns errUnsettled if the caller must undo its work and try again without them.
func settle(db *replica.DB, groups []group, failed map[string]error) (done Resolved, retry error) {
	done.IDs = []string{}
	db.Log.Begin(db.Meta.Node.ID, wire.Position{})
	amendment := newAmendment(db)
	leadOf := map[string]string{}
	for _, g := range groups {
		for _, member := range g {
			leadOf[member.id] = g[0].id
		}
	}
	settling := func(id string) bool { return leadOf[id] != "" && failed[leadOf[id]] == nil }
	for _, g := range groups {
		if failed[g[0].id] != nil {
			continue
		}
		if err := g.settle(db, amendment, settling, &done); err != nil {
			failed[g[0].id], retry = err, errUnsettled
		}
	}
	if retry != nil {
		return done, retry
	}
	rejected, err := amendment.Make()
	if waiting := tables.WaitingLayers(err); waiting != nil {
		for _, id := range conflictsIn(db, done.IDs, waiting) {
			failed[leadOf[id]], retry = err, errUnsettled
		}
		return done, cmp.Or(retry, err)
	}
	if err != nil {
		return done, err
	}
	for id, cause := range rejected {
		// An edit that only goes with another says less than that one.
		if failed[leadOf[id]] == nil || cause.Code != reason.Tied {
			failed[leadOf[id]] = fmt.Errorf("%s; change what is in the way and try again, or keep central's version", refusalText(cause))
		}
		retry = errUnsettled
	}
	done.Revived = amendment.Revived
	if made := db.Log.End(false); retry == nil {
		_, retry = judge.RecordReplaced(db, &made)
	}
	return done, retry
}

// conflictsIn returns those of the conflicts that are in some layers. If none is, any may have revived a row there.
func conflictsIn(db *replica.DB, ids []string, layers []*ledger.Layer) []string {
	within := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return !slices.Contains(layers, db.Layers.Get(db.Conflicts.Get(id).Layer))
	})
	if len(within) == 0 {
		return ids
	}
	return within
}

func newAmendment(db *replica.DB) *judge.Amendment {
	return judge.NewAmendment(db, func(id string) judge.Sight { return judge.Chosen(db, db.Conflicts.Get(id)) })
}

// refusalText says why an edit that a person asked for was not made. Unlike a unit's edit, it is not tried again.
func refusalText(cause wire.Cause) string {
	if cause.Code == reason.Held {
		return fmt.Sprintf("layer %s is held here, and takes no edit until it is released", cause.Fields[0])
	}
	return reason.Words(cause)
}
