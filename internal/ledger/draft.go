package ledger

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Draft is the base with some rows replaced: a state that can be examined and
// amended before any of it reaches the tables.
type Draft struct {
	l *Ledger
	// rows holds an [Edited] for each row that is replaced.
	rows *Set
	// links indexes the references of every version that was ever put.
	links *Set
	// skipped holds the rows that the tables would not take.
	skipped *Set
}

// NewDraft returns a draft that equals the base.
func (l *Ledger) NewDraft() *Draft { return &Draft{l, l.NewSet(), l.NewSet(), l.NewSet()} }

// Copy returns a draft that changes apart from d.
func (d *Draft) Copy() *Draft {
	c := d.l.NewDraft()
	for ly, items := range d.rows.All() {
		for _, it := range items {
			c.Put(ly, it.ID, it.Rows[0])
		}
	}
	return c
}

// Prefetch readies a batch of rows.
func (d *Draft) Prefetch(ly *Layer, ids []string) { d.l.Prefetch(ly, ids) }

// Row returns a row as the draft has it, or nil.
func (d *Draft) Row(ly *Layer, id string) wire.Row {
	if t, ok := d.rows.Get(ly, id); ok {
		return t.Rows[0]
	}
	return d.l.Record(ly, id).Row
}

// Put sets a row, or with nil deletes it.
func (d *Draft) Put(ly *Layer, id string, row wire.Row) { d.PutEdited(ly, id, Edited{Row: row}) }

// Edited is a row that an edit has made.
type Edited struct {
	Row wire.Row
	// Echo sets the cells in which the author has other values.
	Echo wire.Row
	// Sent holds what the author sent in the cells that satchel has replaced.
	Sent  wire.Row
	Saves Saves
}

// PutEdited is Put with what the revision is to record of the edit.
func (d *Draft) PutEdited(ly *Layer, id string, e Edited) {
	d.rows.Put(ly, id, Tuple{Nums: []uint64{e.Saves.First, e.Saves.Last}, Rows: []wire.Row{e.Row, e.Echo, e.Sent}})
	for _, key := range d.l.linkEntries(ly, e.Row) {
		d.links.Put(ly, key+id, Tuple{})
	}
}

// Clear deletes every row of a layer.
func (d *Draft) Clear(ly *Layer) {
	for items := range d.rows.Batches(ly) {
		for _, it := range items {
			d.Put(ly, it.ID, nil)
		}
	}
	for id, r := range d.l.Records(ly) {
		if r.Row != nil {
			d.Put(ly, id, nil)
		}
	}
}

// Children yields the rows that refer to any of the targets. One may come twice.
func (d *Draft) Children(k Link, targets []string) iter.Seq[Match] {
	return d.matching(k.Child, keyLink+k.key, targets, k.Refers)
}

// Parents returns the id of the row that offers each target, if one does.
func (d *Draft) Parents(k Link, targets []string) map[string]string {
	found := map[string]string{}
	if !k.ToKey() {
		for m := range d.matching(k.Parent, keyTarget+k.key, targets, k.Offers) {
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
	stem := keyTarget + k.key
	for range d.l.matches(stem, []string{target}) {
		return true
	}
	for range d.links.Batches(k.Parent, stem+target) {
		return true
	}
	return false
}

// matching takes candidates from both indexes, and keeps those that the draft's row bears out.
func (d *Draft) matching(ly *Layer, stem string, targets []string, targetOf func(wire.Row) string) iter.Seq[Match] {
	targets = slices.Sorted(slices.Values(targets))
	return func(yield func(Match) bool) {
		confirm := func(found []Match) bool {
			d.Prefetch(ly, matchIDs(found))
			for _, m := range found {
				if m.Row = d.Row(ly, m.ID); targetOf(m.Row) == m.Target && !yield(m) {
					return false
				}
			}
			return true
		}
		if len(targets) == 0 {
			return
		}
		for found := range d.l.matches(stem, targets) {
			if !confirm(found) {
				return
			}
		}
		for items := range d.links.Batches(ly, prefixed(stem, targets)...) {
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

// Record makes a draft that was written part of the open revision. At central
// it reads the rows back, and takes what cascades and triggers did as part of it.
func (d *Draft) Record() error {
	l := d.l
	for ly, items := range d.rows.All() {
		l.Prefetch(ly, IDs(items))
		for _, it := range items {
			old, row, echo := l.Record(ly, it.ID), it.Rows[0], it.Rows[1]
			rec := old
			if echo != nil || !ly.Same(old.Row, row) {
				saves := Saves{First: it.Nums[0], Last: it.Nums[1]}
				rec = l.log(ly, it.ID, old, change{before: old.Row, after: row, also: echo, echo: echo != nil, saves: saves})
			}
			if sent := it.Rows[2]; sent != nil {
				rec.Sent = sent
			}
			if wanted(ly, old, row) {
				rec = rec.with(row)
			}
			l.store(ly, it.ID, old, rec)
		}
	}
	if !l.IsCentral() {
		return l.tidy()
	}
	if _, err := l.settle(effects); err != nil {
		return err
	}
	return l.renameFiles()
}

// Adopt makes a draft that was written the base, in no revision.
func (d *Draft) Adopt() error {
	d.adopt()
	return d.l.tidy()
}

func (d *Draft) adopt() {
	l := d.l
	for ly, items := range d.rows.All() {
		l.Prefetch(ly, IDs(items))
		for _, it := range items {
			old, row := l.Record(ly, it.ID), it.Rows[0]
			if !wanted(ly, old, row) {
				continue
			}
			rec := old.with(row)
			if _, skipped := d.skipped.Get(ly, it.ID); skipped {
				rec.Fit, rec.Stored, rec.Mend = Behind, old.InTable(), true
			}
			l.store(ly, it.ID, old, rec)
		}
	}
}

// wanted reports whether the table has to be given row.
func wanted(ly *Layer, old Record, row wire.Row) bool { return old.Mend || !ly.Same(old.Row, row) }

// Force writes the draft, but for the rows that the tables will not take. Those
// become the base all the same, and every later import tries them again.
func (d *Draft) Force() error {
	for {
		refused, err := d.Write()
		if err != nil || refused.Empty() {
			return err
		}
		for ly, items := range refused.All() {
			for _, it := range items {
				d.skipped.Put(ly, it.ID, Tuple{})
				ly.Refused = Reason(it)
			}
		}
	}
}

// tidy reads back what a unit wrote. If its triggers added or removed rows of a
// layer it undoes that, since central's own triggers decide what is there.
func (l *Ledger) tidy() error {
	astray, err := l.settle(noise)
	if err != nil || !astray {
		return err
	}
	return l.Mend()
}

// Mend gives the tables, once more, the base rows that they lack or hold inexactly.
func (l *Ledger) Mend() error {
	d := l.NewDraft()
	for _, ly := range l.layers {
		if ly.Frozen() || !ly.usable() {
			continue
		}
		for ids := range l.toMend(ly) {
			l.Breathe()
			l.Prefetch(ly, ids)
			for _, id := range ids {
				d.Put(ly, id, l.Record(ly, id).Row)
			}
		}
	}
	return d.mend()
}

// mend writes a draft that holds only base rows.
func (d *Draft) mend() error {
	if d.rows.Empty() {
		return nil
	}
	if err := d.Force(); err != nil {
		return err
	}
	d.adopt()
	_, err := d.l.settle(noise)
	return err
}
