package judge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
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
		r := round{Docket: d, broken: ledger.NewSet(d.db.Layers, ledger.RowCodec), visited: d.db.Layers.NewMarks()}
		for ly, cases := range d.casesOf(linked) {
			cases = slices.DeleteFunc(cases, Case.rejected)
			for _, k := range d.db.Layers.Outbound(ly) {
				r.checkParents(k, cases)
			}
			var losses []loss
			for _, c := range cases {
				if c.Prior != nil {
					losses = append(losses, loss{cause: c, before: c.Prior, after: d.draft.Row(ly, c.ID)})
				}
			}
			r.checkChildren(ly, losses)
		}
		if rejectAll(d, r.broken, causeOf) == 0 {
			return
		}
	}
}

// round finds the violations of one end state, all before any is acted on.
type round struct {
	*Docket
	// broken holds the cause for each edit, as a row.
	broken *ledger.Set[wire.Row]
	// visited keeps a cycle of cascades from being followed for ever.
	visited *ledger.Marks
}

func (r round) blame(c Case, code string, fields ...string) {
	r.broken.Put(c.Layer, c.ID, causeRow(reason.New(code, fields...)))
}

// checkParents looks at the edits from the side of the child.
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
	author, column := r.by.author, k.Child.Columns[k.Columns[0]].Name
	for i, c := range cases {
		parent, found := parents[targets[i]]
		switch {
		case targets[i] == "":
		case rows[i] == nil:
			// The row went because its parent did, and its parent stays.
			if p, ok := r.find(k.Parent, parent); found && ok && p.Edit.Op == wire.Delete {
				r.blame(c, reason.ParentStays, k.Parent.Name)
			}
		case found && k.Parent.Mode == policy.Backup && author != nil && !policy.Owns(&k.Parent.Layer, author.Name, r.draft.Row(k.Parent, parent)):
			// The row would come along, and it is another unit's.
			r.blame(c, reason.ForeignParent, column, k.Parent.Name, author.Name)
		case !found && (k.Declared || r.meansARow(k, rows[i], targets[i])):
			r.blame(c, reason.NoParent, column, k.Parent.Name)
		}
	}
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

// checkChildren looks at the edits from the side of the parent.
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
			} else if s.after == nil && k.OnDelete == wire.Cascade && r.firstVisit(k.Child, child.ID, s.cause) {
				cascade = append(cascade, loss{cause: s.cause, before: child.Row})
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

const cascadeBatch = 500

func (r round) firstVisit(ly *ledger.Layer, id string, cause Case) bool {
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
	case edited && k.Declared || edited && c.rejected():
		return reason.EditedChild
	case !edited && !r.by.sight(s.cause, k.Child, child.ID):
		return reason.UnseenChildren
	}
	return ""
}
