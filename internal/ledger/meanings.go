package ledger

import (
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A restored central has forgotten which rows it gave which numbers, and may give them out anew.
// So a unit explains the plain numbers in each revision that it made with the forgotten ones.

// NoteRestart follows an answer that builds on no position of the unit's. Its revisions so far may all be sent again.
func (l *Ledger) NoteRestart() { l.Meta.Resent = l.Meta.Head.Seq }

// hasOldNumbers reports whether a unit's tables may still have numbers that central has forgotten.
func (l *Ledger) hasOldNumbers() bool { return l.Meta.Stranded || l.Meta.Acked < l.Meta.Resent }

// HasFormerNumbers reports whether a row has left its number at this unit since the last revision.
func (l *Ledger) HasFormerNumbers() bool {
	last := Vantage{Author: l.Meta.Node.ID, Revision: l.Meta.Head.Seq}
	return slices.ContainsFunc(l.layers, func(ly *Layer) bool { return l.anyMoved(ly, last) })
}

// writeMeanings gives write the rows that the plain numbers in a unit's revision may have meant.
func (l *Ledger) writeMeanings(r *Revision, write func(wire.Section)) {
	v := Vantage{Author: l.Meta.Node.ID, Revision: r.Seq}
	if r.Why == reason.Lost {
		v.Revision = r.NumberedAt
	}
	meanings := l.NewSet()
	for entries := range l.Entries(r.Seq, r.Seq) {
		l.findMeanings(entries, v, meanings)
	}
	for ly, items := range meanings.All() {
		section := &wire.Meanings{Layer: ly.ID}
		for _, it := range items {
			section.Numbers = append(section.Numbers, int64(it.Nums[0]))
			section.Births = append(section.Births, it.Rows[0][0])
		}
		write(section)
	}
}

func (l *Ledger) findMeanings(entries []Entry, v Vantage, meanings *Set) {
	parents := slices.DeleteFunc(slices.Clone(l.layers), func(ly *Layer) bool { return !ly.Births })
	var batch []plainNumber
	for _, e := range entries {
		batch = slices.AppendSeq(batch, l.plainNumbers(e.Layer, e.After, parents))
		if len(batch) >= store.BatchRows {
			l.addMeanings(batch, v, meanings)
			batch = batch[:0]
		}
	}
	l.addMeanings(batch, v, meanings)
}

func (l *Ledger) addMeanings(numbers []plainNumber, v Vantage, meanings *Set) {
	var keys []string
	for _, n := range numbers {
		keys = append(keys, tenureStem(v.Author, n.parent)+be64(n.number), ownerKey(n.parent, n.number))
	}
	l.Breathe()
	l.state.prefetch(keys)
	for _, n := range numbers {
		identity, recorded := l.formerOwner(n.parent, n.number, v)
		if !recorded {
			identity = l.Owner(n.parent, n.number)
		}
		if identity.Kind == wire.Birth {
			meanings.Put(n.parent, be64(n.number), Tuple{Nums: []uint64{uint64(n.number)}, Rows: []wire.Row{{identity}}})
		}
	}
}

// TakeMeanings adds a section to the vantage of a revision that is explained, and its rows to
// births. Those that central has lost need their numbers now, though they may come back only later.
func (l *Ledger) TakeMeanings(section *wire.Meanings, v Vantage, births *Set) {
	ly := l.byID[section.Layer]
	if ly == nil || !ly.Numbered || v.Meanings == nil {
		return
	}
	for i, birth := range section.Births {
		if birth.Kind == wire.Birth {
			v.Meanings.Put(ly, be64(section.Numbers[i]), Tuple{Rows: []wire.Row{{birth}}})
			births.Put(ly, ly.IdentityOf(ly.Key, wire.Row{birth}, []int{0}), NewBirth(birth, true))
		}
	}
}

// Unclear is a plain number in an edit from before central's restore, which may have meant a row that has another now.
type Unclear struct {
	Cause wire.Cause
	// Likely says that the number has been given out anew, or that the layer's numbers often move.
	Likely bool
}

// FindUnclear returns the likeliest such number in the cells, if there is one. The author is known
// to have had central's revision shared, and isOwn tells the new rows of the same revision.
func (in *Interpreter) FindUnclear(ly *Layer, cells wire.Row, shared uint64, isOwn func(*Layer, int64) bool) (found Unclear) {
	l := in.l
	for n := range l.plainNumbers(ly, cells, l.layers) {
		if !l.mayHoldKeys(n, in.verdicts) {
			continue
		}
		_, explained := l.formerOwner(n.parent, n.number, in.vantage)
		if explained && in.vantage.Meanings != nil || isOwn(n.parent, n.number) {
			continue
		}
		owner := l.Owner(n.parent, n.number)
		made, known := l.madeIn(n.parent, l.IdentityAt(n.parent, n.number))
		if known && (made == nil || made.Seq <= shared) {
			continue
		}
		found.Cause = reason.New(reason.Reissued, ly.Columns[n.column].Name, strconv.FormatInt(n.number, 10), n.parent.Name)
		anew := known && (made.Author == 0 || owner.Num != n.number)
		if anew || n.parent.Dense && in.vantage.Meanings == nil {
			return Unclear{Cause: found.Cause, Likely: true}
		}
	}
	return found
}

// madeIn returns the revision that first had a row, or nil if that is older than the history.
func (l *Ledger) madeIn(ly *Layer, id string) (r *Revision, known bool) {
	for e := range l.History(ly, id) {
		if e.Prev == 0 && e.Op() == wire.Insert {
			return l.Revision(e.Seq), true
		}
	}
	return nil, l.Record(ly, id).Known()
}
