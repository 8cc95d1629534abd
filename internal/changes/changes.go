// Package changes is the one model of a change that people are shown: what became of one feature, net, with its rows before
// and after. It finds those in the log, in what a unit has yet to deliver, and in what an import does.
package changes

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Change is what became of a feature. Its rows are whole and in wire form, or nil where there is none.
type Change struct {
	ledger.Versions
	// Conflict, if the edit does not go in, is the id of its record.
	Conflict string
	// Removed says that the feature has only left the unit's part.
	Removed bool
	// MergedFrom is as in [ledger.Blend.From].
	MergedFrom []string
}

// Row returns a version that has the feature's key.
func (c Change) Row() wire.Row {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Set holds changes by layer. A feature has at most one that stands, and one for each of its conflicts.
type Set = ledger.Set[Change]

// NewSet returns an empty set.
func NewSet(l *ledger.Ledger) *Set {
	return ledger.NewSet(l.Layers, ledger.Codec[Change]{
		Encode: func(c Change) state.Tuple {
			rows := []wire.Row{c.Before, c.After, {wire.TextValue(c.Conflict)}, ledger.TextRow(c.MergedFrom)}
			return state.Tuple{Nums: []uint64{state.Flag(c.Removed)}, Rows: rows}
		},
		Decode: func(t state.Tuple) Change {
			rows := ledger.Versions{Before: t.Rows[0], After: t.Rows[1]}
			return Change{Versions: rows, Conflict: t.Rows[2][0].Data, Removed: t.Nums[0] != 0, MergedFrom: ledger.Texts(t.Rows[3])}
		},
	})
}

// Net yields a layer's changes in batches, without those that came to nothing. Their rows have the layer's present columns.
func Net(set *Set, ly *ledger.Layer) iter.Seq[[]Change] {
	fit := func(row wire.Row) wire.Row { return ly.Widen(row[:min(len(row), len(ly.Columns))]) }
	return func(yield func([]Change) bool) {
		for items := range set.Batches(ly) {
			var batch []Change
			for _, it := range items {
				c := it.Value
				c.Before, c.After = fit(c.Before), fit(c.After)
				if !ly.Same(c.Before, c.After) || c.Conflict != "" {
					batch = append(batch, c)
				}
			}
			if batch != nil && !yield(batch) {
				return
			}
		}
	}
}

// Between returns what the node's revisions did to some layers between two moments. At a unit those are its own edits.
func Between(l *ledger.Ledger, from, to Moment, layers []*ledger.Layer) *Set {
	set := NewSet(l)
	// touched holds, at central, whose edits were merged in each row.
	touched := ledger.NewSet(l.Layers, ledger.RowCodec)
	for entries := range l.Log.Entries(from.Seq+1, to.Reach()) {
		ly := entries[0].Layer
		entries = slices.DeleteFunc(slices.Clone(entries), func(e ledger.Entry) bool { return from.has(e) || !to.has(e) })
		switch {
		case len(entries) == 0 || !slices.Contains(layers, ly):
		case l.IsCentral():
			for _, e := range entries {
				from, _ := touched.Get(ly, e.ID)
				touched.Put(ly, e.ID, ledger.TextRow(ledger.Joined(ledger.Texts(from), e.Blend.From)))
			}
		default:
			addOwn(l, set, entries)
		}
	}
	for ly, items := range touched.All() {
		ids := ledger.IDs(items)
		l.Base.Prefetch(ly, ids)
		records := make([]ledger.Record, len(ids))
		for i, id := range ids {
			records[i] = l.Base.Get(ly, id)
		}
		before, after := from.rows(l, ly, ids, records), to.rows(l, ly, ids, records)
		for i, id := range ids {
			set.Put(ly, id, Change{Versions: ledger.Versions{Before: before[i], After: after[i]}, MergedFrom: ledger.Texts(items[i].Value)})
		}
	}
	return set
}

// Unlisted tells of what central did to some layers between two moments, other than to their rows one by one.
func Unlisted(l *ledger.Ledger, from, to Moment, layers []*ledger.Layer) (notes []string) {
	if !l.IsCentral() {
		return nil
	}
	before, after := l.DefinitionsAfter(from.Seq), l.DefinitionsAfter(to.Seq)
	alike := func(a, b wire.Column) bool { return a.Name == b.Name && a.Type == b.Type && a.Dropped == b.Dropped }
	for _, ly := range layers {
		switch was, now := before[ly], after[ly]; {
		case ly.Added > from.Seq && ly.Added <= to.Seq:
			notes = append(notes, fmt.Sprintf("layer %s was added in revision %d, and the rows that it began with are not listed",
				ly.Name, ly.Added))
		case was != nil && now == nil:
			notes = append(notes, fmt.Sprintf("layer %s was removed from sync, and what became of it then is not listed", ly.Name))
		case was != nil && !slices.EqualFunc(was.Columns, now.Columns, alike):
			notes = append(notes, fmt.Sprintf("the columns of %s have changed, and what that did to all its rows is not listed", ly.Name))
		}
	}
	return notes
}

// addOwn adds a batch of a unit's entries to the earlier edits of their features.
func addOwn(l *ledger.Ledger, set *Set, entries []ledger.Entry) {
	ly := entries[0].Layer
	for i, rejection := range Rejections(l, entries) {
		e, id := entries[i], entries[i].ID
		// The feature's later edits are made on central's version, and not on this one.
		if rejection != nil {
			id += rejection.ID
		}
		c, seen := set.Get(ly, id)
		if !seen || c.After == nil {
			c.After = e.Result()
		} else {
			c.After = e.Redo(c.After)
		}
		if !seen {
			c.Before = e.Before
		}
		c.MergedFrom = ledger.Joined(c.MergedFrom, e.Blend.From)
		if rejection != nil {
			c.Conflict = rejection.ID
		}
		set.Put(ly, id, c)
	}
}

// Rejections returns, for each of a batch of a unit's entries, the record that says why it did not go in, or nil.
func Rejections(l *ledger.Ledger, entries []ledger.Entry) []*ledger.Conflict {
	records := make([]*ledger.Conflict, len(entries))
	if l.IsCentral() || l.Conflicts.None() {
		return records
	}
	revision := l.Log.Get(entries[0].Seq)
	ids := make([]string, len(entries))
	for i, e := range entries {
		ids[i] = ledger.ConflictID(revision.ID, e.Layer, e.ID)
	}
	l.Conflicts.Prefetch(ids)
	for i, id := range ids {
		if c := l.Conflicts.Get(id); c != nil && !c.WentInLater() {
			records[i] = c
		}
	}
	return records
}

// Features counts those that the node's revisions after from, up to to, have touched, other than the ones in counted. It
// adds them to that.
func Features(l *ledger.Ledger, from, to uint64, counted *ledger.Marks) (n int64) {
	// One revision touches a feature only once.
	if r := l.Log.Get(to); to == from+1 && r != nil && counted == nil {
		return r.Counts.Total()
	}
	if counted == nil {
		counted = l.Layers.NewMarks()
	}
	for entries := range l.Log.Entries(from+1, to) {
		for _, e := range entries {
			if !counted.Contains(e.Layer, e.ID) {
				counted.Add(e.Layer, e.ID)
				n++
			}
		}
	}
	return n
}

// Watched returns what has been done since a watch began.
func Watched(l *ledger.Ledger, w *ledger.Watch) *Set {
	set := NewSet(l)
	for ly, items := range w.Before.All() {
		l.Base.Prefetch(ly, ledger.IDs(items))
		for _, it := range items {
			before, after := withoutDropped(ly, it.Value), withoutDropped(ly, l.Base.Get(ly, it.ID).Standing())
			c := Change{Versions: ledger.Versions{Before: before, After: after}}
			from, _ := w.Blended.Get(ly, it.ID)
			c.MergedFrom = ledger.Texts(from)
			c.Removed = c.After == nil && w.Departed.Contains(ly, it.ID)
			set.Put(ly, it.ID, c)
		}
	}
	for ly, items := range w.Opened.All() {
		l.Conflicts.Prefetch(ledger.IDs(items))
		for _, it := range items {
			if c := l.Conflicts.Get(it.ID); c != nil && c.Resolution == "" {
				set.Put(ly, ly.Identity(c.Key())+c.ID, Change{Versions: ledger.Versions{Before: c.Base, After: c.Unit}, Conflict: c.ID})
			}
		}
	}
	return set
}

// withoutDropped blanks the cells of dropped columns. A bundle can still bring values for those, and no table gets them.
func withoutDropped(ly *ledger.Layer, row wire.Row) wire.Row {
	row = slices.Clone(row)
	for i := range min(len(row), len(ly.Columns)) {
		if ly.Columns[i].Dropped {
			row[i] = wire.Value{Kind: wire.Null}
		}
	}
	return row
}

// Observer is shown what a dry run would do, within the transaction that is then undone.
type Observer func(*ledger.Ledger, Origin, *Set) error

// Origin names the file of a bundle, and its sender. It is zero for a dry run of no bundle.
type Origin struct {
	Bundle, From string
	// Head is the node's last revision before the bundle.
	Head uint64
}

// Said tells of what central's revisions after one hold besides edits: people's notes, and their choices in conflicts.
func Said(l *ledger.Ledger, after uint64) (notes []string) {
	const most = 20
	unlisted := 0
	for r := range l.Log.After(after) {
		if r.Remark != "" {
			notes = append(notes, fmt.Sprintf("%s notes: %s", cmp.Or(r.Login, "its sender"), r.Remark))
		}
		for c := range l.Conflicts.Mentioned(r) {
			switch ly := l.Layers.Get(c.Layer); {
			case c.Resolution == "" || c.Mentioned != r.Seq:
			case len(notes) < most:
				notes = append(notes, fmt.Sprintf("it settles the conflict of %s %s (kept: %s)",
					ly.Name, l.Numbers.KeyText(ly, c.Key()), c.Resolution))
			default:
				unlisted++
			}
		}
	}
	if unlisted > 0 {
		notes = append(notes, fmt.Sprintf("it settles %d more conflicts", unlisted))
	}
	return notes
}

type observerKey struct{}

// Observe returns a context whose dry runs are shown to o.
func Observe(ctx context.Context, o Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, o)
}

// ObserverOf returns the observer of a context, or nil.
func ObserverOf(ctx context.Context) Observer {
	o, _ := ctx.Value(observerKey{}).(Observer)
	return o
}
