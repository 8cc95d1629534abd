package judge

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/policy"
)

// waiting names the conflict record of an edit that is to be judged again.
type waiting struct {
	id       string
	author   wire.NodeID
	revision wire.Position
}

// dependentCauses lists the causes of an edit that may have been rejected only because another one was.
var dependentCauses = []string{reason.NoParent, reason.ParentStays, reason.EditedChild, reason.HasChildren}

// Resume judges again the edits that central turned away only because their layer was held, or
// for a question that has been answered. Each is still its author's, with what that author had seen.
func Resume(db *replica.DB) error {
	queue := findWaiting(db)
	for len(queue) > 0 {
		var left []waiting
		for group := range byRevision(queue) {
			failed, err := resume(db, group)
			if err != nil {
				return err
			}
			left = append(left, failed...)
		}
		// A record takes the revision of its row's last edit, so a parent may have come after its child.
		if len(left) == len(queue) {
			break
		}
		queue = left
	}
	return nil
}

// findWaiting returns the edits to judge again, by author and then revision: those that waited in a layer that is now
// released, and the same authors' edits that may depend on them. It clears those layers' Waiting flags.
func findWaiting(db *replica.DB) (queue []waiting) {
	var released []*ledger.Layer
	for _, ly := range db.Layers.Synced() {
		if ly.Waiting && ly.Held == "" {
			ly.EditsResumed()
			released = append(released, ly)
		}
	}
	if released == nil {
		return nil
	}
	authors := map[wire.NodeID]bool{}
	for _, ly := range db.Layers.Synced() {
		for c := range db.Conflicts.Open(ly) {
			waited := slices.Contains(released, ly) && (c.Cause.Code == reason.Held || c.Cause.Code == reason.Suspect)
			waited = waited || c.Cause.Code == reason.NoParent && slices.ContainsFunc(released, func(parent *ledger.Layer) bool {
				return slices.Contains(c.Cause.Fields[1:], parent.Name)
			})
			if waited || slices.Contains(dependentCauses, c.Cause.Code) || c.Cause.Code == reason.Tied {
				authors[c.Author] = authors[c.Author] || waited
				queue = append(queue, waiting{id: c.ID, author: c.Author, revision: c.Revision})
			}
		}
	}
	queue = slices.DeleteFunc(queue, func(w waiting) bool { return !authors[w.author] })
	queue = wholeGroups(db, queue)
	slices.SortFunc(queue, func(a, b waiting) int {
		return cmp.Or(cmp.Compare(a.author, b.author), cmp.Compare(a.revision.Seq, b.revision.Seq),
			bytes.Compare(a.revision.ID[:], b.revision.ID[:]), cmp.Compare(a.id, b.id))
	})
	return queue
}

// wholeGroups leaves out the edits whose group has one that is not to be judged again. It gives the others the revision of
// their group's last edit, so that they are judged together.
func wholeGroups(db *replica.DB, queue []waiting) (whole []waiting) {
	revisionOf := map[string]wire.Position{}
	for _, w := range queue {
		revisionOf[w.id] = w.revision
	}
	groups, lastOf, broken := db.Conflicts.Groups(), map[string]wire.Position{}, map[string]bool{}
	for _, w := range queue {
		record := db.Conflicts.Get(w.id)
		name := groups.Name(record)
		if _, known := lastOf[name]; !known {
			for _, id := range groups.Of(record) {
				revision, waits := revisionOf[id]
				broken[name] = broken[name] || !waits
				if revision.Seq >= lastOf[name].Seq {
					lastOf[name] = revision
				}
			}
		}
		if name != "" {
			w.revision = lastOf[name]
		}
		// An edit that was tied to one which is settled has nothing to wait for.
		if !broken[name] && (name != "" || record.Cause.Code != reason.Tied) {
			whole = append(whole, w)
		}
	}
	return whole
}

// byRevision yields the records of one revision at a time.
func byRevision(queue []waiting) iter.Seq[[]waiting] {
	return func(yield func([]waiting) bool) {
		for rest := queue; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].author == rest[0].author && rest[n].revision == rest[0].revision {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// resume judges again the waiting edits of one revision, and makes a central revision of those that go in. It returns
// those that still depend on another edit.
func resume(db *replica.DB, group []waiting) (left []waiting, err error) {
	unit := db.Peers.Get(group[0].author)
	first := db.Conflicts.Get(group[0].id)
	if err := errors.Join(db.Parts.Update(unit), db.Tables.Attribute(unit.Name)); err != nil {
		return nil, err
	}
	for _, w := range group {
		first.Seen = min(first.Seen, db.Conflicts.Get(w.id).Seen)
	}
	db.Log.Begin(unit.ID, wire.Position{})
	db.Log.Backdate(first.Made)
	db.Log.Describe("took in edits of " + unit.Name + " that had waited")
	docket := New(db, db.NewDraft(), resumed(db, unit, first))
	for _, w := range group {
		if err := docket.addWaiting(db.Conflicts.Get(w.id)); err != nil {
			return nil, err
		}
	}
	if err := docket.Commit(); err != nil {
		return nil, err
	}
	docket.grouping.groupDependents()
	renamed := presentIDs(docket)
	for _, w := range group {
		record := db.Conflicts.Get(w.id)
		ly := db.Layers.Get(record.Layer)
		id := ly.Identity(record.Key())
		present, _ := renamed.Get(ly, id)
		c, judged := docket.find(ly, cmp.Or(present.Data, id))
		switch {
		case !judged:
			// A question about the edit is still open.
		case !c.rejected():
			record.Resolution = ledger.KeptUnit
			db.Conflicts.Mention(record)
		case c.Cause.Code != record.Cause.Code || c.groups != nil:
			record.Groups = ledger.Joined(record.Groups, c.groups)
			record.Cause = c.Cause
			record.Central = c.Prior
			record.Retried = db.Log.Open().Seq
			db.Conflicts.Mention(record)
		}
		if judged && c.groups == nil && slices.Contains(dependentCauses, c.Cause.Code) {
			left = append(left, w)
		}
	}
	docket.closeOffers()
	made := db.Log.End(false)
	if _, err := RecordReplaced(db, &made); err != nil {
		return nil, err
	}
	return left, db.Numbering.Advance()
}

// addWaiting adds a record's edit, unless a question about it is still open.
func (d *Docket) addWaiting(c *ledger.Conflict) error {
	ly := d.db.Layers.Get(c.Layer)
	base, unit, question := d.db.Suspects.Meant(c)
	if question.IsZero() {
		return d.Add(ly, []wire.Change{policy.Edit(&ly.Layer, base, unit)})
	}
	if question.Code != c.Cause.Code || !slices.Equal(question.Fields, c.Cause.Fields) {
		c.Cause = question
		d.db.Conflicts.Mention(c)
	}
	return nil
}

// presentIDs returns the present ids of the edits whose keys were replaced, under the ids that they came with.
func presentIDs(d *Docket) *ledger.Set[wire.Value] {
	ids := ledger.NewSet(d.db.Layers, ledger.ValueCodec)
	for ly, cases := range d.casesOf(d.db.Layers.Synced()) {
		for _, c := range cases {
			if c.sent != nil {
				ids.Put(ly, ly.Identity(c.Edit.New.Patched(c.sent)), wire.TextValue(c.ID))
			}
		}
	}
	return ids
}
