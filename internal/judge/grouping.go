package judge

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// grouping rejects together the edits of a docket that hang together by their shapes.
type grouping struct {
	docket *Docket
	// shapeEdits counts the edits of geometries, and loose holds those that were rejected and have not been tied yet.
	shapeEdits int
	loose      *ledger.Marks
	// doubled holds those that stand although another edit has reshaped the feature too, until they are checked.
	doubled *ledger.Marks
	// ties is nil until it is needed, and anyGroups says that it has found some.
	ties      *ties
	anyGroups bool
	// seams caches [grouping.seamsWith].
	seams map[*ledger.Layer]reshape.Seams
	// rejectedParents caches [grouping.parentsByTarget], by link.
	rejectedParents map[string]map[string]string
}

func newGrouping(d *Docket) *grouping {
	return &grouping{
		docket:          d,
		loose:           d.db.Layers.NewMarks(),
		doubled:         d.db.Layers.NewMarks(),
		seams:           map[*ledger.Layer]reshape.Seams{},
		rejectedParents: map[string]map[string]string{},
	}
}

// checkDependents rejects what cannot go in without an edit that is rejected, by a reference or by its shape.
func (g *grouping) checkDependents() {
	for g.docket.checkReferences(); g.checkTies(); {
		g.docket.checkReferences()
	}
}

// checkTies rejects the edits that are tied to those which were rejected since the last call, and reports whether any of them stood.
func (g *grouping) checkTies() (rejected bool) {
	if g.shapeEdits < 2 || g.docket.by.untied || g.loose.Empty() && g.doubled.Empty() {
		return false
	}
	g.indexed()
	rejected = g.checkGround()
	seeds := g.loose
	g.loose = g.docket.db.Layers.NewMarks()
	for ly, items := range seeds.All() {
		for _, it := range items {
			rejected = g.tie(feature{layer: ly, id: it.ID}) || rejected
		}
	}
	return rejected
}

// indexed returns the ties, which it sets up at the first call.
func (g *grouping) indexed() *ties {
	if g.ties == nil {
		g.ties = newTies(g.docket.db.Layers, g.changeOf)
		for ly, cases := range g.docket.casesOf(g.docket.db.Layers.Synced()) {
			for _, c := range cases {
				g.ties.index.add(feature{layer: ly, id: c.ID}, g.changeOf(feature{layer: ly, id: c.ID}))
			}
		}
	}
	return g.ties
}

// checkGround rejects each edit that gives up ground which central has given up already, if a neighbour is still to get that.
// So two crews cannot each merge one feature into another neighbour. It reports whether there were any.
func (g *grouping) checkGround() (rejected bool) {
	doubled := g.doubled
	g.doubled = g.docket.db.Layers.NewMarks()
	for ly, items := range doubled.All() {
		for _, it := range items {
			if c, ok := g.docket.find(ly, it.ID); ok && !c.rejected() && g.givesAgain(c) {
				g.docket.reject(c, reason.New(reason.SameGround))
				rejected = true
			}
		}
	}
	return rejected
}

func (g *grouping) givesAgain(c Case) bool {
	ly := c.Layer
	done := reshape.NewChange(g.docket.origins.shapeBefore(c), ly.ShapeOf(c.Prior))
	if done == nil {
		return false
	}
	for f := range g.ties.index.near(ly, done) {
		if other, _ := g.docket.find(f.layer, f.id); f.layer == ly && f.id != c.ID {
			left := shapeChange(ly, other.Prior, g.docket.draft.Row(ly, f.id))
			if left != nil && reshape.Trade(done, left) {
				return true
			}
		}
	}
	return false
}

// tie makes a group of a rejected edit and those that are tied to it, and reports whether any of them stood.
func (g *grouping) tie(seed feature) (rejected bool) {
	first, ok := g.docket.find(seed.layer, seed.id)
	if !ok || !first.rejected() {
		return false
	}
	// A unit's replay and central give the group the same name.
	v := g.docket.by.vantage
	name := []string{ledger.ConflictID(wire.RevisionID{}, seed.layer, state.Num(v.Author)+state.Num(v.Revision)+seed.id)}
	for f := range g.ties.from(seed) {
		c, _ := g.docket.find(f.layer, f.id)
		c.groups, first.groups = name, name
		if c.rejected() {
			g.docket.put(c)
		} else {
			g.docket.reject(c, reason.New(reason.Tied, seed.layer.Name))
			rejected = true
		}
		g.anyGroups = true
	}
	g.docket.put(first)
	return rejected
}

// changeOf returns what an edit does to its feature's shape, or nil.
func (g *grouping) changeOf(f feature) *reshape.Change {
	c, ok := g.docket.find(f.layer, f.id)
	if !ok || !c.reshapes() || c.Cause.Code == reason.Repeated {
		return nil
	}
	before, after := g.docket.origins.shapeBefore(c), f.layer.ShapeOf(offered(c.Edit))
	if before == "" && c.Edit.Op == wire.Update && c.Edit.Old[f.layer.Geometry()].Kind != wire.Null {
		return reshape.FromUnknown(after)
	}
	return reshape.NewChange(before, after)
}

// groupDependents adds to each group the rejected edits of rows that were to be added or deleted with one of its features.
func (g *grouping) groupDependents() {
	for grown := g.anyGroups; grown; {
		grown = false
		for c := range g.docket.rejections() {
			groups := c.groups
			for _, k := range g.docket.db.Layers.Outbound(c.Layer) {
				groups = ledger.Joined(groups, g.groupsOfParent(k, c.Prior, wire.Delete))
				groups = ledger.Joined(groups, g.groupsOfParent(k, offered(c.Edit), wire.Insert))
			}
			if len(groups) > len(c.groups) {
				c.groups, grown = groups, true
				g.docket.put(c)
			}
		}
	}
}

// groupsOfParent returns the groups of the edit of a row's parent, if that is of one kind.
func (g *grouping) groupsOfParent(k ledger.Link, row wire.Row, op wire.Op) []string {
	id := k.Refers(row)
	if id != "" && !k.ToKey() {
		id = g.parentsByTarget(k)[id]
	}
	if parent, ok := g.docket.find(k.Parent, id); ok && parent.Edit.Op == op {
		return parent.groups
	}
	return nil
}

// parentsByTarget returns the rejected edits of a link's parents, by the values that their children refer to.
func (g *grouping) parentsByTarget(k ledger.Link) map[string]string {
	if g.rejectedParents[k.Prefix] == nil {
		ids := map[string]string{}
		for _, cases := range g.docket.casesOf([]*ledger.Layer{k.Parent}) {
			for _, c := range slices.DeleteFunc(cases, func(c Case) bool { return !c.rejected() }) {
				ids[k.Offers(c.Prior)], ids[k.Offers(c.Edit.New)] = c.ID, c.ID
			}
		}
		g.rejectedParents[k.Prefix] = ids
	}
	return g.rejectedParents[k.Prefix]
}
