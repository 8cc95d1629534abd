package judge

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A merge of features, a split and a moved border are each several edits that leave a hole or an overlap if only some go in.
// Nothing is done about them until one with a shape is rejected.

// ties finds the edits of one revision that hang together by their geometry.
type ties struct {
	index *shapeIndex
	// changeOf returns what an edit does to its feature's shape, or nil.
	changeOf func(feature) *reshape.Change
	reached  *ledger.Marks
}

func newTies(layers *ledger.Layers, changeOf func(feature) *reshape.Change) *ties {
	return &ties{index: newShapeIndex(layers), changeOf: changeOf, reached: layers.NewMarks()}
}

// from yields the edits that are tied to one, directly or through others, unless an earlier call has reached that.
func (t *ties) from(seed feature) iter.Seq[feature] {
	return func(yield func(feature) bool) {
		if t.reached.Contains(seed.layer, seed.id) {
			return
		}
		t.reached.Add(seed.layer, seed.id)
		for queue := []feature{seed}; len(queue) > 0; queue = queue[1:] {
			f := queue[0]
			t.index.layers.TrimCaches()
			change := t.changeOf(f)
			if change == nil {
				continue
			}
			for other := range t.index.near(f.layer, change) {
				if t.reached.Contains(other.layer, other.id) {
					continue
				}
				if theirs := t.changeOf(other); theirs == nil || !reshape.Tied(change, theirs, other.layer == f.layer) {
					continue
				}
				t.reached.Add(other.layer, other.id)
				queue = append(queue, other)
				if !yield(other) {
					return
				}
			}
		}
	}
}

// checkDependents rejects what cannot go in without an edit that is rejected, by a reference or by its shape.
func (d *Docket) checkDependents() {
	for d.checkReferences(); d.checkTies(); {
		d.checkReferences()
	}
}

// checkTies rejects the edits that are tied to those which were rejected since the last call, and reports whether any of them stood.
func (d *Docket) checkTies() (rejected bool) {
	if d.shapeEdits < 2 || d.by.untied || d.loose.Empty() && d.doubled.Empty() {
		return false
	}
	if d.ties == nil {
		d.ties = newTies(d.db.Layers, d.changeOf)
		for ly, cases := range d.casesOf(d.db.Layers.Synced()) {
			for _, c := range cases {
				d.ties.index.add(feature{layer: ly, id: c.ID}, d.changeOf(feature{layer: ly, id: c.ID}))
			}
		}
	}
	rejected = d.checkGround()
	seeds := d.loose
	d.loose = d.db.Layers.NewMarks()
	for ly, items := range seeds.All() {
		for _, it := range items {
			rejected = d.tie(feature{layer: ly, id: it.ID}) || rejected
		}
	}
	return rejected
}

// checkGround rejects each edit that gives up ground which central has given up already, if a neighbour is still to get that.
// So two crews cannot each merge one feature into another neighbour. It reports whether there were any.
func (d *Docket) checkGround() (rejected bool) {
	doubled := d.doubled
	d.doubled = d.db.Layers.NewMarks()
	for ly, items := range doubled.All() {
		for _, it := range items {
			if c, ok := d.find(ly, it.ID); ok && !c.rejected() && d.givesAgain(c) {
				d.reject(c, reason.New(reason.SameGround))
				rejected = true
			}
		}
	}
	return rejected
}

func (d *Docket) givesAgain(c Case) bool {
	ly := c.Layer
	done := reshape.NewChange(d.shapeBefore(c), ly.ShapeOf(c.Prior))
	if done == nil {
		return false
	}
	for f := range d.ties.index.near(ly, done) {
		if other, _ := d.find(f.layer, f.id); f.layer == ly && f.id != c.ID {
			left := reshape.NewChange(ly.ShapeOf(other.Prior), ly.ShapeOf(d.draft.Row(ly, f.id)))
			if left != nil && reshape.Trade(done, left) {
				return true
			}
		}
	}
	return false
}

// tie makes a group of a rejected edit and those that are tied to it, and reports whether any of them stood.
func (d *Docket) tie(seed feature) (rejected bool) {
	first, ok := d.find(seed.layer, seed.id)
	if !ok || !first.rejected() {
		return false
	}
	// A unit's replay and central give the group the same name.
	v := d.by.vantage
	name := []string{ledger.ConflictID(wire.RevisionID{}, seed.layer, state.Num(v.Author)+state.Num(v.Revision)+seed.id)}
	for f := range d.ties.from(seed) {
		c, _ := d.find(f.layer, f.id)
		c.groups, first.groups = name, name
		if c.rejected() {
			d.put(c)
		} else {
			d.reject(c, reason.New(reason.Tied, seed.layer.Name))
			rejected = true
		}
		d.anyGroups = true
	}
	d.put(first)
	return rejected
}

// changeOf returns what an edit does to its feature's shape, or nil.
func (d *Docket) changeOf(f feature) *reshape.Change {
	c, ok := d.find(f.layer, f.id)
	if !ok || !c.reshapes() || c.Cause.Code == reason.Repeated {
		return nil
	}
	return reshape.NewChange(d.shapeBefore(c), f.layer.ShapeOf(offered(c.Edit)))
}

// groupDependents adds to each group the rejected edits of rows that were to be added or deleted with one of its features.
func (d *Docket) groupDependents() {
	for grown := d.anyGroups; grown; {
		grown = false
		for c := range d.rejections() {
			groups := c.groups
			for _, k := range d.db.Layers.Outbound(c.Layer) {
				groups = ledger.Joined(groups, d.groupsOfParent(k, c.Prior, wire.Delete))
				groups = ledger.Joined(groups, d.groupsOfParent(k, offered(c.Edit), wire.Insert))
			}
			if len(groups) > len(c.groups) {
				c.groups, grown = groups, true
				d.put(c)
			}
		}
	}
}

// groupsOfParent returns the groups of the edit of a row's parent, if that is of one kind.
func (d *Docket) groupsOfParent(k ledger.Link, row wire.Row, op wire.Op) []string {
	id := k.Refers(row)
	if id != "" && !k.ToKey() {
		id = d.parentsByTarget(k)[id]
	}
	if parent, ok := d.find(k.Parent, id); ok && parent.Edit.Op == op {
		return parent.groups
	}
	return nil
}

// parentsByTarget returns the rejected edits of a link's parents, by the values that their children refer to.
func (d *Docket) parentsByTarget(k ledger.Link) map[string]string {
	if d.rejectedParents[k.Prefix] == nil {
		ids := map[string]string{}
		for _, cases := range d.casesOf([]*ledger.Layer{k.Parent}) {
			for _, c := range slices.DeleteFunc(cases, func(c Case) bool { return !c.rejected() }) {
				ids[k.Offers(c.Prior)], ids[k.Offers(c.Edit.New)] = c.ID, c.ID
			}
		}
		d.rejectedParents[k.Prefix] = ids
	}
	return d.rejectedParents[k.Prefix]
}

// TiedEntries returns the entries of one of this node's revisions that are tied to some of its others.
func TiedEntries(db *replica.DB, seq uint64, seeds *ledger.Marks) *ledger.Marks {
	tied := db.Layers.NewMarks()
	if seeds.Empty() {
		return tied
	}
	changeOf := func(e ledger.Entry) *reshape.Change {
		return reshape.NewChange(e.Layer.ShapeOf(e.Before), e.Layer.ShapeOf(e.Result()))
	}
	t := newTies(db.Layers, func(f feature) *reshape.Change {
		e, _ := db.Log.Entry(seq, f.layer, f.id)
		return changeOf(e)
	})
	for entries := range db.Log.Entries(seq, seq) {
		for _, e := range entries {
			t.index.add(feature{layer: e.Layer, id: e.ID}, changeOf(e))
		}
	}
	for ly, items := range seeds.All() {
		for _, it := range items {
			for f := range t.from(feature{layer: ly, id: it.ID}) {
				tied.Add(f.layer, f.id)
			}
		}
	}
	return tied
}
