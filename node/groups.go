package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/judge"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// group is the conflicts that one choice settles. The first is one that a person has named. Most groups have no other.
type group []member

type member struct {
	id  string
	how Resolution
}

// openGroups finds the conflicts with their groups, in the order in which their edits were made.
func openGroups(db *replica.DB, ids []string, how Resolution) (groups []group, err error) {
	open, err := openConflicts(db, ids, how)
	named, placed := map[string]bool{}, map[string]bool{}
	for _, c := range open {
		named[c.ID] = true
	}
	finder := db.Conflicts.Groups()
	for _, c := range open {
		if placed[c.ID] {
			continue
		}
		record := db.Conflicts.Get(c.ID)
		g := group{{id: c.ID, how: how}}
		for _, id := range finder.Of(record) {
			if placed[id] = true; id != c.ID && named[id] {
				g = append(g, member{id: id, how: how})
			} else if id != c.ID {
				g = append(g, member{id: id, how: how.forOthers(db.Layers.Get(record.Layer))})
			}
		}
		groups = append(groups, g)
	}
	return groups, err
}

func openConflicts(db *replica.DB, ids []string, how Resolution) (open []Conflict, err error) {
	for i, id := range ids {
		if i%store.BatchRows == 0 {
			db.Conflicts.Prefetch(ids[i:min(i+store.BatchRows, len(ids))])
		}
		switch c, err := findConflict(db, id); {
		case err != nil:
			return nil, err
		case c.Resolution == "":
			open = append(open, describeConflict(db, c))
		case c.Resolution == ledger.SupersededEdit:
			return nil, fmt.Errorf("conflict %s was superseded by a later edit of its feature; "+
				"`satchel conflicts list` shows the open ones", c.ID)
		// A script that goes through the list comes to those that it has settled with an earlier one.
		case c.Groups == nil || c.Resolution != how.label():
			return nil, fmt.Errorf("conflict %s is resolved already; edit the feature as usual", c.ID)
		}
	}
	slices.SortFunc(open, compareConflicts)
	return slices.CompactFunc(open, func(a, b Conflict) bool { return a.ID == b.ID }), nil
}

// keepsUnitsShape reports whether the resolution takes the unit's side as to where a feature of a layer is.
func (how Resolution) keepsUnitsShape(ly *ledger.Layer) bool {
	return how.way == ledger.KeptUnit || slices.ContainsFunc(how.take, func(column string) bool { return isShape(ly, column) })
}

// forOthers returns the resolution for the rest of a group, given the one for a conflict in a layer. A choice of some
// columns says nothing of the others' columns, so it takes those that do not clash.
func (how Resolution) forOthers(ly *ledger.Layer) Resolution {
	side := KeepCentral()
	if how.keepsUnitsShape(ly) {
		side = KeepUnit()
	}
	side.shapeOnly = how.way == ledger.TookColumns
	return side
}

// settle amends the group's rows and closes its records, and adds that to done. settling says which conflicts the same revision closes.
func (g group) settle(db *replica.DB, amendment *judge.Amendment, settling func(id string) bool, done *Resolved) error {
	shown, seen := g[0].how.shown[g[0].id]
	if seen && shown != g.fingerprint(db, amendment.AsShown) {
		return ErrChanged
	}
	overruling, err := g.amend(db, amendment, seen)
	if err != nil {
		return err
	}
	if err := overruling.Check(); err != nil {
		return err
	}
	for other := range overruling.Others() {
		if err := checkUndoable(db, other, settling); err != nil {
			return err
		}
		done.Undone++
		if other.Before != nil && other.After == nil {
			done.Deleted++
		}
	}
	overruling.Apply(g[0].id)
	for _, m := range g {
		c := db.Conflicts.Get(m.id)
		c.Resolution = m.how.label()
		c.SettledIn = db.Log.Open().Seq
		db.Conflicts.Mention(c)
		done.IDs = append(done.IDs, m.id)
	}
	return nil
}

// amend puts the group's rows into the amendment, and works out what becomes of their shapes and their neighbours'.
func (g group) amend(db *replica.DB, amendment *judge.Amendment, seen bool) (*judge.Overruling, error) {
	made := func(m member) uint64 { return db.Conflicts.Get(m.id).Revision.Seq }
	g = slices.SortedStableFunc(slices.Values(g), func(a, b member) int { return cmp.Compare(made(a), made(b)) })
	overruling := amendment.Overrule(db.Conflicts.Get(g[len(g)-1].id))
	amended := map[string]bool{}
	for _, m := range g {
		c := db.Conflicts.Get(m.id)
		ly := db.Layers.Get(c.Layer)
		if len(g) > 1 && (m.how.way == ledger.KeptBoth || m.how.way == keptMerged) {
			others := spelling.Count(len(g)-1, "other edit")
			return nil, fmt.Errorf("its shape goes together with %s, so one side must be kept for all", others)
		}
		if len(g) > 1 && m.how.setsShape(ly) {
			return nil, errors.New("a shape of its own would not fit the others in its group; keep one side, and then edit them together")
		}
		if c.AtCentral && !db.IsCentral() && m.how.keepsUnitsShape(ly) {
			return nil, errors.New("only central can tell which other features must change with it; have it settled at central")
		}
		id := ly.Identity(c.Key())
		claim := judge.Claim{Record: c, Base: c.Base, Present: amendment.Row(ly, id)}
		// A row has two records if the unit has edited it after a choice that central contests.
		put, err := m.how.amend(db, amendment, c, seen || amended[ly.Prefix+id])
		if err != nil {
			return nil, err
		}
		amended[ly.Prefix+id] = true
		// A row under a new key is in nobody's way, and a lone delete needs nothing of the neighbours.
		if !m.how.keepsUnitsShape(ly) || put != id || c.Groups == nil && c.Unit == nil {
			continue
		}
		claim.Whole = m.how.way != ledger.KeptUnit || m.how.setsShape(ly) || ly.ByFeature || len(g) == 1 && !ly.ByVertex
		claim.Wanted = amendment.Row(ly, id)
		if len(g) > 1 && !claim.Whole && c.Unit != nil {
			claim.Wanted = c.Unit
		}
		// An edit of other columns has no claim to the shape.
		if len(g) > 1 || ly.ShapeOf(claim.Wanted) != ly.ShapeOf(claim.Present) || ly.ShapeOf(c.Base) != ly.ShapeOf(c.Unit) {
			overruling.Claim(claim)
		}
	}
	overruling.Spread()
	return overruling, nil
}

// checkUndoable refuses, at a unit, to undo the edit of a neighbour if that could lose something.
func checkUndoable(db *replica.DB, other judge.Undone, settling func(id string) bool) error {
	if db.IsCentral() {
		return nil
	}
	ly, name := other.Layer, other.Name(db)
	// Central would take the new edit for the unit's last word on that feature.
	for _, id := range db.Conflicts.OpenOn(db.Meta.Node.ID, ly, []string{other.ID})[other.ID] {
		if !settling(id) {
			return fmt.Errorf("that would also reshape %s, which has a conflict of its own, %s; "+
				"settle that one first or, to keep the unit's side of both, name both in one `satchel conflicts resolve`", name, id)
		}
	}
	// A feature that has come into the unit's part looks like a new one, and one that has left it like a deleted one.
	catalog := db.Queries.Catalog()
	if (other.Before == nil || other.After == nil) && (catalog.Unknown || catalog.Entry(ly.ID).Layer != 0) {
		return fmt.Errorf("that would also add or delete %s, and this unit has only a part of that layer; have it settled at central", name)
	}
	if other.Before == nil && len(ly.Inbound) > 0 {
		return fmt.Errorf("that would also bring back %s, and only central knows the rows that went with it; have it settled there", name)
	}
	return nil
}

// fingerprint is a hash of what a person's choice depends on: the unit's edits, and the rows that they would change.
func (g group) fingerprint(db *replica.DB, present func(*ledger.Layer, string) wire.Row) string {
	var sum uint64
	for _, m := range g {
		c := db.Conflicts.Get(m.id)
		ly := db.Layers.Get(c.Layer)
		one := fingerprint(db, c, present(ly, ly.Identity(c.Key())))
		if len(g) == 1 {
			return one
		}
		sum += xxhash.Sum64String(one)
	}
	return fmt.Sprintf("%016x", sum)
}
