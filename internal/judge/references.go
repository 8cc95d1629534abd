package judge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// checkReferences rejects every edit that takes part in a broken reference in the end
// state, and repeats until none does. It touches no table.
func (d *Docket) checkReferences() {
	linked := slices.DeleteFunc(slices.Clone(d.db.Layers.Synced()), func(ly *ledger.Layer) bool {
		return len(ly.Inbound) == 0 && len(ly.Pointed) == 0 && len(ly.References) == 0
	})
	for {
		r := newRound(d)
		for ly, cases := range d.casesOf(linked) {
			r.check(ly, cases)
		}
		r.checkStandIns()
		if r.broken.Empty() {
			return
		}
		// A rejection spreads to the edits beside it, so that a chain costs no pass over all of them for each link.
		for !r.broken.Empty() {
			beside := r.rejectBroken()
			r = newRound(d)
			for ly, items := range beside.All() {
				r.check(ly, r.standing(ly, ledger.IDs(items)))
			}
		}
	}
}

func newRound(d *Docket) round {
	return round{Docket: d, broken: ledger.NewSet(d.db.Layers, ledger.RowCodec), visited: d.db.Layers.NewMarks()}
}

func (r round) standing(ly *ledger.Layer, ids []string) (cases []Case) {
	for _, id := range ids {
		if c, ok := r.find(ly, id); ok && !c.rejected() {
			cases = append(cases, c)
		}
	}
	return cases
}

func (r round) check(ly *ledger.Layer, cases []Case) {
	cases = slices.DeleteFunc(cases, Case.rejected)
	for _, k := range r.db.Layers.Outbound(ly) {
		r.checkParents(k, cases)
	}
	var losses []loss
	for _, c := range cases {
		if c.Prior != nil {
			losses = append(losses, loss{cause: c, before: c.Prior, after: r.draft.Row(ly, c.ID)})
		}
	}
	r.checkChildren(ly, losses)
}

// rejectBroken ends a round. It returns the rows that are, or were to be, the parents and children of those rejected.
func (r round) rejectBroken() *ledger.Marks {
	beside := r.db.Layers.NewMarks()
	for ly, items := range r.broken.All() {
		var rows []wire.Row
		for _, c := range r.standing(ly, ledger.IDs(items)) {
			rows = append(rows, c.Prior, r.draft.Row(ly, c.ID))
		}
		for _, it := range items {
			r.Reject(ly, it.ID, causeOf(it.Value))
		}
		for _, k := range r.db.Layers.Enforced(ly) {
			r.addParents(k, targetsOf(rows, k.Refers), beside)
		}
		for _, k := range ly.Inbound {
			r.addChildren(k, targetsOf(rows, k.Offers), beside)
		}
	}
	return beside
}

func targetsOf(rows []wire.Row, targetOf func(wire.Row) string) (targets []string) {
	for _, row := range rows {
		if target := targetOf(row); target != "" {
			targets = append(targets, target)
		}
	}
	return targets
}

func (r round) addParents(k ledger.Link, targets []string, to *ledger.Marks) {
	if k.ToKey() {
		for _, id := range targets {
			to.Add(k.Parent, id)
		}
		return
	}
	for matches := range r.db.Base.Offerers(k, targets) {
		for _, m := range matches {
			to.Add(k.Parent, m.ID)
		}
	}
}

func (r round) addChildren(k ledger.Link, targets []string, to *ledger.Marks) {
	for m := range r.draft.Children(k, targets) {
		to.Add(k.Child, m.ID)
	}
	// The draft does not show those that it deletes.
	for matches := range r.db.Base.Referrers(k, targets) {
		for _, m := range matches {
			to.Add(k.Child, m.ID)
		}
	}
}

// round is one pass of [Docket.checkReferences]. It finds all the broken references before any edit is rejected, so
// that the order of the edits does not matter.
type round struct {
	*Docket
	// broken holds the cause for each edit, as a row.
	broken *ledger.Set[wire.Row]
	// visited keeps a cycle of cascades from being followed for ever.
	visited *ledger.Marks
}

// blame marks an edit to be rejected at the end of the round.
func (r round) blame(c Case, code string, fields ...string) {
	r.broken.Put(c.Layer, c.ID, causeRow(reason.New(code, fields...)))
}

// checkParents checks edits of rows that refer to others through k. It blames an edit whose new parent is missing or
// is another unit's, and a delete whose parent was to be deleted too but stays.
func (r round) checkParents(k ledger.Link, cases []Case) {
	targets := make([]string, len(cases))
	rows := make([]wire.Row, len(cases))
	for i, c := range cases {
		before := k.Refers(c.Prior)
		rows[i] = r.draft.Row(c.Layer, c.ID)
		if rows[i] == nil {
			targets[i] = before
		} else if now := k.Refers(rows[i]); now != before {
			targets[i] = now
		}
	}
	parents := r.draft.Parents(k, slices.DeleteFunc(slices.Clone(targets), func(t string) bool { return t == "" }))
	author := r.by.author
	column := k.Child.Columns[k.Columns[0]].Name
	parentsAreOwned := k.Parent.Mode == policy.Backup && author != nil
	for i, c := range cases {
		parent, found := parents[targets[i]]
		switch {
		case targets[i] == "":
			// The row refers to nothing, or to the same parent as before.
		case rows[i] == nil:
			// The row went because its parent did, and its parent stays.
			if p, ok := r.find(k.Parent, parent); found && ok && p.Edit.Op == wire.Delete {
				r.blame(c, reason.ParentStays, k.Parent.Name)
			}
		case found && parentsAreOwned && !policy.Owns(&k.Parent.Layer, author.Name, r.draft.Row(k.Parent, parent)):
			// The parent is another unit's, and the reference would bring it into the author's part.
			r.blame(c, reason.ForeignParent, column, k.Parent.Name, author.Name)
		case !found && (k.Declared || r.meansARow(k, rows[i], targets[i])), found && r.meansRival(k.Parent, parent):
			r.blame(c, reason.NoParent, column, k.Parent.Name)
		case found && r.isGoneUnsealed(k.Parent, parent):
			k.Parent.EditsWait()
			r.blame(c, reason.NoParent, column, k.Parent.Name)
		}
	}
}

// isGoneUnsealed reports whether a row is in central's base only because its layer is held. Another may have its number by now.
func (r round) isGoneUnsealed(ly *ledger.Layer, id string) bool {
	if ly.Held == "" || ly.Absent || !r.db.IsCentral() {
		return false
	}
	if r.isReplaced == nil {
		r.isReplaced = tables.Replacements(r.db.Tables)
	}
	sealed := r.db.Base.Get(ly, id).InTable()
	return sealed != nil && r.isReplaced(ly, sealed)
}

// meansARow tells a reference to a row that is gone, or to a number that is
// someone else's here, from a value such as 0 that people use for "none".
func (r round) meansARow(k ledger.Link, row wire.Row, target string) bool {
	if !k.ToKey() {
		return r.draft.EverOffered(k, target)
	}
	v := row[k.Columns[0]]
	return v.Kind == wire.Birth || r.db.Base.Get(k.Parent, target).Known() ||
		k.Parent.Numbered && v.Kind == wire.Int && r.db.Numbers.Owner(k.Parent, v.Num) != v
}

// loss is a row that an edit deletes or changes, itself or through a cascade.
type loss struct {
	cause         Case
	before, after wire.Row
}

// checkChildren checks the rows that refer to those in losses, and blames an edit that may not take them along. It
// follows cascading deletes down to the children's children.
func (r round) checkChildren(ly *ledger.Layer, losses []loss) {
	for _, k := range slices.Concat(ly.Inbound, ly.Pointed) {
		gone := map[string]loss{}
		for _, s := range losses {
			if target := k.Offers(s.before); target != "" && target != k.Offers(s.after) {
				gone[target] = s
			}
		}
		if !k.ToKey() {
			for target := range r.draft.Parents(k, slices.Collect(maps.Keys(gone))) {
				if gone[target].cause.Layer == ly {
					delete(gone, target) // another row has taken the value over
				}
			}
		}
		var cascade []loss
		for child := range r.draft.Children(k, slices.Collect(maps.Keys(gone))) {
			s := gone[child.Target]
			if code := r.objection(k, s, child); code != "" {
				r.blame(s.cause, code, k.Child.Name)
			} else if s.after == nil && k.OnDelete == wire.Cascade {
				first := r.visit(k.Child, child.ID, s.cause)
				if first {
					cascade = append(cascade, loss{cause: s.cause, before: child.Row})
				}
			}
			if len(cascade) == cascadeBatch {
				r.checkChildren(k.Child, cascade)
				cascade = nil
			}
		}
		if cascade != nil {
			r.checkChildren(k.Child, cascade)
		}
	}
}

// cascadeBatch is how many cascading deletes are gathered before their own children are checked.
const cascadeBatch = 500

// visit marks a row as reached by the cascade of an edit, and reports whether this is the first time.
func (r round) visit(ly *ledger.Layer, id string, cause Case) (first bool) {
	key := fmt.Sprint(id, cause.Layer.ID, cause.ID)
	seen := r.visited.Contains(ly, key)
	r.visited.Add(ly, key)
	return !seen
}

// objection returns the code of why a parent may not go, or change, while child refers to it.
func (r round) objection(k ledger.Link, s loss, child ledger.Match) string {
	action := k.OnDelete
	if s.after != nil {
		action = k.OnUpdate
	}
	c, edited := r.find(k.Child, child.ID)
	switch {
	case k.Declared && action == "":
		return reason.HasChildren
	case s.after != nil && action == wire.Cascade:
		return ""
	case k.Declared && r.by.author != nil && !policy.Objection(&k.Child.Layer, *r.by.author, child.Row, nil).IsZero():
		return reason.ForeignChildren
	case edited && (k.Declared || c.rejected()):
		return reason.EditedChild
	case !edited && !r.by.sight(s.cause, k.Child, child.ID):
		return reason.UnseenChildren
	}
	return ""
}
