package ledger

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// SettledUnheard returns, at central, the rows in which a unit still had rejected edits of shapes when it made a revision,
// and whose conflicts have been settled since. Its later edits may build on those. each gets their records.
func (l *Ledger) SettledUnheard(v Vantage, each func(*Layer, *Conflict)) *Set[wire.Row] {
	rows := NewSet(l.Layers, RowCodec)
	present := func(ly *Layer, id string) wire.Row {
		row, changed := rows.Get(ly, id)
		if !changed {
			row, _ = l.Log.AsSeen(ly, id, v)
		}
		return row
	}
	var earlier []*Revision
	sent := map[uint64]wire.RevisionID{}
	for seq := v.On + 1; seq <= l.Meta.Head.Seq; seq++ {
		if r := l.Log.Get(seq); r != nil && r.Author == v.Author {
			sent[r.Source.Seq] = r.Source.ID
			if r.Source.Seq < v.Revision {
				earlier = append(earlier, r)
			}
		}
	}
	for _, r := range earlier {
		// If an answer came in between, the unit has taken back the groups that no longer fitted.
		takenBack := map[string]bool{}
		for c := range l.settledFrom(r, sent) {
			ly := l.Layers.Get(c.Layer)
			if c.Seen < v.On && !c.fits(ly, present(ly, ly.Identity(c.Key()))) {
				takenBack[c.groupName()] = true
			}
		}
		for c := range l.settledFrom(r, sent) {
			ly := l.Layers.Get(c.Layer)
			each(ly, c)
			switch id := ly.Identity(c.Key()); {
			case c.Seen == v.On && ly.ShapeOf(c.Base) != ly.ShapeOf(c.Unit):
				rows.Put(ly, id, c.Unit)
			case !takenBack[c.groupName()]:
				rows.Put(ly, id, c.Redo(ly, present(ly, id)))
			}
		}
	}
	return rows
}

// settledFrom yields the records of shapes that a revision has made, if a person has settled them or the ones that took
// their places. sent has the ids of the author's revisions.
func (l *Ledger) settledFrom(r *Revision, sent map[uint64]wire.RevisionID) iter.Seq[*Conflict] {
	return func(yield func(*Conflict) bool) {
		for c := range l.Conflicts.Mentioned(r) {
			ly := l.Layers.Get(c.Layer)
			if c.Opened != r.Seq || c.Cause.Code == reason.TwoChoices || ly == nil || ly.Geometry() < 0 {
				continue
			}
			last := c
			for last != nil && last.Resolution == SupersededEdit && last.SupersededBy > last.Revision.Seq {
				last = l.Conflicts.Get(ConflictID(sent[last.SupersededBy], ly, ly.Identity(c.Key())))
			}
			if last != nil && last.Resolution != "" && last.Resolution != SupersededEdit && !yield(c) {
				return
			}
		}
	}
}

func (c *Conflict) groupName() string {
	if len(c.Groups) > 0 {
		return c.Groups[0]
	}
	return c.ID
}

// fits reports whether the edit of a shape in a record could go into a row.
func (c *Conflict) fits(ly *Layer, row wire.Row) bool {
	was, is := ly.ShapeOf(c.Base), ly.ShapeOf(row)
	if was == is || !ly.ByVertex {
		return was == is || was == ly.ShapeOf(c.Unit)
	}
	_, merges := reshape.Merge(was, ly.ShapeOf(c.Unit), is)
	return merges
}

// KeptItsShape reports whether a choice has put in what a record's edit did to a shape, given the row as it is now.
func (c *Conflict) KeptItsShape(ly *Layer, row wire.Row) bool {
	was, wanted, is := ly.ShapeOf(c.Base), ly.ShapeOf(c.Unit), ly.ShapeOf(row)
	if c.Resolution != TookColumns {
		return c.Resolution == KeptUnit && was != wanted
	}
	// The record does not say which columns were taken.
	merged, merges := reshape.Merge(was, wanted, is)
	return was != wanted && merges && merged == is
}

// Redo returns the unit's row in a record, with those changes to its shape that another version has and that do not clash.
func (c *Conflict) Redo(ly *Layer, row wire.Row) wire.Row {
	if row == nil || c.Unit == nil || c.Base == nil {
		return c.Unit
	}
	return ly.WithShape(row, reshape.Prevail(ly.ShapeOf(c.Base), ly.ShapeOf(c.Unit), ly.ShapeOf(row)))
}
