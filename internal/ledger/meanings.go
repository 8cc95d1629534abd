package ledger

import (
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A restored central has forgotten which rows it gave which numbers, and may give them out anew.
// So a unit explains the plain numbers in each revision that it made with the forgotten ones.

// HasFormerNumbers reports whether a row has left its number at this unit since the last revision.
func (ms *Moves) HasFormerNumbers() bool {
	last := Vantage{Author: ms.Meta.Node.ID, Revision: ms.Meta.Head.Seq}
	return slices.ContainsFunc(ms.layers.Synced(), func(ly *Layer) bool { return ms.anyMoved(ly, last) })
}

// WriteMeanings gives write the rows that the plain numbers in a unit's revision may have meant.
func (ms *Moves) WriteMeanings(r *Revision, write func(wire.Section)) {
	v := Vantage{Author: ms.Meta.Node.ID, Revision: r.Seq}
	if r.Why == reason.Lost {
		v.Revision = r.NumberedAt
	}
	meanings := NewSet(ms.layers, ValueCodec)
	for entries := range ms.log.Entries(r.Seq, r.Seq) {
		ms.findMeanings(entries, v, meanings)
	}
	for ly, items := range meanings.All() {
		section := &wire.Meanings{Layer: ly.ID}
		for _, it := range items {
			section.Numbers = append(section.Numbers, state.NumOf(it.ID))
			section.Births = append(section.Births, it.Value)
		}
		write(section)
	}
}

// findMeanings adds to meanings the rows that the plain numbers in the entries may have meant.
func (ms *Moves) findMeanings(entries []Entry, v Vantage, meanings *Set[wire.Value]) {
	parents := slices.DeleteFunc(slices.Clone(ms.layers.Synced()), func(ly *Layer) bool { return !ly.Births })
	var batch []PlainNumber
	for _, e := range entries {
		batch = slices.AppendSeq(batch, ms.suspects.PlainNumbers(e.Layer, e.After, parents))
		if len(batch) >= store.BatchRows {
			ms.addMeanings(batch, v, meanings)
			batch = batch[:0]
		}
	}
	ms.addMeanings(batch, v, meanings)
}

// addMeanings looks up a batch of numbers, and adds those that meant a row with a birth id.
func (ms *Moves) addMeanings(numbers []PlainNumber, v Vantage, meanings *Set[wire.Value]) {
	var keys []string
	for _, n := range numbers {
		keys = append(keys, tenureStem(v.Author, n.Parent)+state.Num(n.Number), ownerKey(n.Parent, n.Number))
	}
	ms.TrimCaches()
	ms.state.Prefetch(keys)
	for _, n := range numbers {
		identity, recorded := ms.formerOwner(n.Parent, n.Number, v)
		if !recorded {
			identity = ms.numbers.Owner(n.Parent, n.Number)
		}
		if identity.Kind == wire.Birth {
			meanings.Put(n.Parent, state.Num(n.Number), identity)
		}
	}
}

// TakeMeanings adds a section to the vantage of a revision that is explained, and its rows to
// births. Those that central has lost need their numbers now, though they may come back only later.
func (ms *Moves) TakeMeanings(section *wire.Meanings, v Vantage, births *Set[Birth]) {
	ly := ms.layers.Get(section.Layer)
	if ly == nil || !ly.Numbered || v.Meanings == nil {
		return
	}
	for i, birth := range section.Births {
		if birth.Kind == wire.Birth {
			v.Meanings.Put(ly, state.Num(section.Numbers[i]), birth)
			births.Put(ly, ly.identityOfKey(birth), Birth{ID: birth, Returned: true})
		}
	}
}

// Unclear is a plain number in an edit from before central's restore, which may have meant a row that has another now.
type Unclear struct {
	Cause wire.Cause
	// Likely says that the number has been given out anew, or that the layer's numbers often move.
	Likely bool
}

// FindUnclear returns the likeliest [Unclear] number in the cells, if there is one. The author is known
// to have had central's revision shared, and isOwn tells the new rows of the same revision.
func (in *Interpreter) FindUnclear(
	ly *Layer, cells wire.Row, shared uint64, isOwn func(*Layer, int64) bool,
) (found Unclear) {
	l := in.ledger
	for n := range l.Suspects.PlainNumbers(ly, cells, l.Layers.Synced()) {
		if !l.Suspects.MayHoldKeys(n, in.verdicts) {
			continue
		}
		_, explained := l.Moves.formerOwner(n.Parent, n.Number, in.vantage)
		if explained && in.vantage.Meanings != nil || isOwn(n.Parent, n.Number) {
			continue
		}
		owner := l.Numbers.Owner(n.Parent, n.Number)
		made, known := l.Log.madeIn(n.Parent, l.Numbers.IdentityAt(n.Parent, n.Number))
		if known && (made == nil || made.Seq <= shared) {
			continue
		}
		found.Cause = reason.New(reason.Reissued, ly.Columns[n.Column].Name, strconv.FormatInt(n.Number, 10), n.Parent.Name)
		anew := known && (made.Author == 0 || owner.Num != n.Number)
		if anew || n.Parent.Dense && in.vantage.Meanings == nil {
			return Unclear{Cause: found.Cause, Likely: true}
		}
	}
	return found
}
