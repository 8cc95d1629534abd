package ledger

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Draft is the base with some rows replaced: a state that can be examined and
// amended before any of it reaches the tables.
type Draft struct {
	ledger *Ledger
	// rows holds an [Edited] for each row that is replaced.
	rows *Set[Edited]
	// links indexes the references of every version that was ever put.
	links *Marks
	// skipped holds the rows that the tables would not take.
	skipped *Marks
	// fills holds, for new rows, the cells that their tables are to be given in place of the draft's.
	fills *Set[wire.Row]
}

// Edited is a row that an edit has made.
type Edited struct {
	Row wire.Row
	// Echo sets the cells in which the author has other values.
	Echo wire.Row
	// Sent holds what the author sent in the cells that satchel has replaced.
	Sent wire.Row
	// Saves says which of the author's saves the edit came from.
	Saves Saves
	Blend Blend
}

// NewDraft returns a draft that equals the base.
func (l *Ledger) NewDraft() *Draft {
	return &Draft{
		ledger:  l,
		rows:    NewSet(l.Layers, editedCodec),
		links:   l.Layers.NewMarks(),
		skipped: l.Layers.NewMarks(),
		fills:   NewSet(l.Layers, RowCodec),
	}
}

// Copy returns a draft that changes apart from d.
func (d *Draft) Copy() *Draft {
	c := d.ledger.NewDraft()
	for ly, items := range d.rows.All() {
		for _, it := range items {
			c.Put(ly, it.ID, it.Value.Row)
		}
	}
	return c
}

// Prefetch readies a batch of rows.
func (d *Draft) Prefetch(ly *Layer, ids []string) { d.ledger.Base.Prefetch(ly, ids) }

// Row returns a row as the draft has it, or nil.
func (d *Draft) Row(ly *Layer, id string) wire.Row {
	if t, ok := d.rows.Get(ly, id); ok {
		return t.Row
	}
	return d.ledger.Base.Get(ly, id).Row
}

// Put sets a row, or with nil deletes it.
func (d *Draft) Put(ly *Layer, id string, row wire.Row) { d.PutEdited(ly, id, Edited{Row: row}) }

// PutEdited is Put with what the revision is to record of the edit.
func (d *Draft) PutEdited(ly *Layer, id string, e Edited) {
	d.rows.Put(ly, id, e)
	for _, key := range d.ledger.Base.linkEntries(ly, e.Row) {
		d.links.Add(ly, key+id)
	}
}

// Take removes what was put for a row, and returns it.
func (d *Draft) Take(ly *Layer, id string) Edited {
	e, _ := d.rows.Get(ly, id)
	d.rows.Delete(ly, id)
	return e
}

// Fills holds, for new rows, the cells that their tables are to be given in place of the draft's. The draft's rows
// stay as they were sent, so that the references between them still hold.
func (d *Draft) Fills() *Set[wire.Row] { return d.fills }

// Clear deletes every row of a layer.
func (d *Draft) Clear(ly *Layer) {
	for items := range d.rows.Batches(ly) {
		for _, it := range items {
			d.Put(ly, it.ID, nil)
		}
	}
	for id, r := range d.ledger.Base.All(ly) {
		if r.Row != nil {
			d.Put(ly, id, nil)
		}
	}
}

// Children yields the rows that refer to any of the targets. One may come twice.
func (d *Draft) Children(k Link, targets []string) iter.Seq[Match] {
	return d.matching(k.Child, state.KeyLink+k.Prefix, targets, k.Refers)
}

// Parents returns the id of the row that offers each target, if one does.
func (d *Draft) Parents(k Link, targets []string) map[string]string {
	found := map[string]string{}
	if !k.ToKey() {
		for m := range d.matching(k.Parent, state.KeyTarget+k.Prefix, targets, k.Offers) {
			found[m.Target] = m.ID
		}
		return found
	}
	d.Prefetch(k.Parent, targets)
	for _, id := range targets {
		if d.Row(k.Parent, id) != nil {
			found[id] = id
		}
	}
	return found
}

// EverOffered reports whether any row has had a target that is not its key.
func (d *Draft) EverOffered(k Link, target string) bool {
	stem := state.KeyTarget + k.Prefix
	for range d.ledger.Base.matches(stem, []string{target}) {
		return true
	}
	for range d.links.Batches(k.Parent, stem+target) {
		return true
	}
	return false
}

// matching yields the rows of ly that have one of the targets, by targetOf. It takes candidates from the base's index
// and the draft's, and keeps those that the draft's row bears out.
func (d *Draft) matching(ly *Layer, stem string, targets []string, targetOf func(wire.Row) string) iter.Seq[Match] {
	targets = slices.Sorted(slices.Values(targets))
	return func(yield func(Match) bool) {
		confirm := func(found []Match) bool {
			d.Prefetch(ly, MatchIDs(found))
			for _, m := range found {
				m.Row = d.Row(ly, m.ID)
				if targetOf(m.Row) == m.Target && !yield(m) {
					return false
				}
			}
			return true
		}
		if len(targets) == 0 {
			return
		}
		for found := range d.ledger.Base.matches(stem, targets) {
			if !confirm(found) {
				return
			}
		}
		for items := range d.links.Batches(ly, state.Prefixed(stem, targets)...) {
			found := make([]Match, len(items))
			for i, it := range items {
				found[i] = splitMatch(it.ID[len(stem):], targets)
			}
			if !confirm(found) {
				return
			}
		}
	}
}

// Empty reports whether no row was ever put.
func (d *Draft) Empty() bool { return d.rows.Empty() }

// Replaced yields the rows that were put, in batches of one layer each.
func (d *Draft) Replaced() iter.Seq2[*Layer, []Item[Edited]] { return d.rows.All() }

// Skip notes that a table will not take a row, which is to become the base all the same.
func (d *Draft) Skip(ly *Layer, id string) { d.skipped.Add(ly, id) }

// Skips reports whether Skip was called for a row.
func (d *Draft) Skips(ly *Layer, id string) bool {
	return d.skipped.Contains(ly, id)
}

// Record makes the draft's rows the base, and writes their changes into the open revision. The tables must have taken
// them.
func (d *Draft) Record() {
	l := d.ledger
	for ly, items := range d.rows.All() {
		l.Base.Prefetch(ly, IDs(items))
		for _, it := range items {
			old := l.Base.Get(ly, it.ID)
			row := it.Value.Row
			echo := it.Value.Echo
			rec := old
			if echo != nil || !ly.Same(old.Row, row) {
				change := Change{Before: old.Row, After: row, also: echo, Echo: echo != nil, Saves: it.Value.Saves, blend: it.Value.Blend}
				rec = l.Log.Write(ly, it.ID, old, change)
			}
			if sent := it.Value.Sent; sent != nil {
				rec.Sent = sent
			}
			if Wanted(ly, old, row) {
				rec = rec.With(row)
			}
			l.Base.Store(ly, it.ID, old, rec)
		}
	}
}

// Adopt makes the draft's rows the base, in no revision. The tables must have taken them, but for those that were
// skipped.
func (d *Draft) Adopt() {
	l := d.ledger
	for ly, items := range d.rows.All() {
		l.Base.Prefetch(ly, IDs(items))
		for _, it := range items {
			old := l.Base.Get(ly, it.ID)
			row := it.Value.Row
			if !Wanted(ly, old, row) {
				continue
			}
			rec := old.With(row)
			l.blended(ly, it.ID, it.Value.Blend.From)
			if d.Skips(ly, it.ID) {
				rec.Fit = Behind
				rec.Stored = old.InTable()
				rec.Mend = true
			}
			l.Base.Store(ly, it.ID, old, rec)
		}
	}
}

// Wanted reports whether the table has to be given row.
func Wanted(ly *Layer, old Record, row wire.Row) bool { return old.Mend || !ly.Same(old.Row, row) }
