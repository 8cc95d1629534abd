package judge

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Snaps finds the features that have gained a vertex since some revision, and would be left behind if another feature lost it.
type Snaps struct {
	db    *replica.DB
	index *shapeIndex
	// before holds the rows that have been reshaped, as they were before that.
	before *ledger.Set[wire.Row]
	// unread is the latest revision after which the log has yet to be read, plus one.
	unread uint64
	// present returns a row as it is to be.
	present func(ly *ledger.Layer, id string) wire.Row
}

// NewSnaps reads nothing until it is asked. present returns a row as it is to be.
func NewSnaps(db *replica.DB, present func(ly *ledger.Layer, id string) wire.Row) *Snaps {
	index := newShapeIndex(db.Layers)
	index.repeats = true
	return &Snaps{db: db, index: index, before: ledger.NewSet(db.Layers, ledger.RowCodec), unread: db.Meta.Head.Seq + 1, present: present}
}

// Stranded yields the features that have gained, after the revision since, a vertex which an edit of another takes away.
// Successive calls must not name a later revision.
func (s *Snaps) Stranded(since uint64, ly *ledger.Layer, id string, edit ledger.Versions) iter.Seq2[*ledger.Layer, string] {
	return func(yield func(*ledger.Layer, string) bool) {
		if edit.Before == nil || edit.After == nil {
			return
		}
		change := shapeChange(ly, edit.Before, edit.After)
		if change == nil {
			return
		}
		s.readBackTo(since)
		for f := range s.index.near(ly, change) {
			before, _ := s.before.Get(f.layer, f.id)
			theirs := shapeChange(f.layer, before, s.present(f.layer, f.id))
			if f != (feature{layer: ly, id: id}) && theirs != nil && change.Strands(theirs) && !yield(f.layer, f.id) {
				return
			}
		}
	}
}

func (s *Snaps) readBackTo(since uint64) {
	note := func(ly *ledger.Layer, id string, before wire.Row) {
		s.before.Put(ly, id, before)
		s.index.add(feature{layer: ly, id: id}, shapeChange(ly, before, s.db.Base.Get(ly, id).Row))
	}
	for ; s.unread > max(since, s.db.Meta.Pruned); s.unread-- {
		for entries := range s.db.Log.Entries(s.unread, s.unread) {
			s.db.Base.Prefetch(entries[0].Layer, ledger.EntryIDs(entries))
			for _, e := range entries {
				if e.Reshapes() && !e.Layer.Retired {
					note(e.Layer, e.ID, e.Before)
				}
			}
		}
		s.db.FormerShapes(s.unread-1, note)
	}
}

// Dismissal takes edits out of a docket with [Docket.Dismiss], together with those that are tied to them.
type Dismissal struct {
	docket *Docket
	// Rows marks the rows of those edits.
	Rows *ledger.Marks
}

// NewDismissal follows the last call of [Docket.Add].
func NewDismissal(d *Docket) Dismissal { return Dismissal{docket: d, Rows: d.db.Layers.NewMarks()} }

// Stranding dismisses each edit that would leave behind a feature for which matters is true.
func (s Dismissal) Stranding(since uint64, matters func(ly *ledger.Layer, id string) bool) {
	d := s.docket
	snaps := NewSnaps(d.db, d.draft.Row)
	for ly, cases := range d.casesOf(d.db.Layers.Synced()) {
		for _, c := range cases {
			edit := ledger.Versions{Before: c.Prior, After: d.draft.Row(ly, c.ID)}
			for other, id := range snaps.Stranded(since, ly, c.ID, edit) {
				if matters(other, id) {
					s.Add(ly, c.ID)
					break
				}
			}
		}
	}
}

// Add dismisses the edit of a row, if there is one.
func (s Dismissal) Add(ly *ledger.Layer, id string) {
	d := s.docket
	seed := feature{layer: ly, id: id}
	for _, f := range slices.AppendSeq([]feature{seed}, d.grouping.indexed().from(seed)) {
		s.Rows.Add(f.layer, f.id)
		d.Dismiss(f.layer, f.id)
	}
}
