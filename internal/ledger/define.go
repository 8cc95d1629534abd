package ledger

import (
	"reflect"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Define stores new and changed definitions. A new layer is Absent until it is
// adopted or made.
func (l *Ledger) Define(defs []*wire.Layer) {
	before := map[*Layer][]wire.Reference{}
	references := func(ly *Layer) (refs []wire.Reference) {
		for _, link := range l.Layers.Enforced(ly) {
			refs = append(refs, link.Reference)
		}
		return refs
	}
	for _, ly := range l.Layers.Synced() {
		before[ly] = references(ly)
	}
	for _, def := range defs {
		l.define(def)
	}
	l.Layers.arrange()
	for _, ly := range l.Layers.Synced() {
		if !reflect.DeepEqual(before[ly], references(ly)) {
			l.Base.relink(ly)
		}
	}
}

// define stores one definition. The caller must then arrange the layers.
func (l *Ledger) define(def *wire.Layer) {
	ly := l.Layers.Get(def.ID)
	if ly == nil {
		ly = &Layer{Prefix: state.Num32(def.ID), Status: Status{Absent: true, Added: l.Log.open.Seq, Zone: l.Meta.Zone}}
		l.Layers.all = append(slices.Clip(l.Layers.all), ly)
		l.Layers.byID[def.ID] = ly
	}
	if ColumnChanges(ly.Columns, def.Columns) != nil && !ly.Absent {
		l.keepFormer(ly)
	}
	folders := ly.Folders()
	l.dropLostColumns(ly, def)
	l.dropLostReferences(ly, def)
	columns := ly.Columns
	if l.IsCentral() && !ly.Absent && len(def.References) > len(ly.References) {
		// Central's base has plain numbers where it is now to have birth ids.
		ly.Rescan = true
	}
	restyled := ly.Layer
	restyled.Style = def.Style
	if !restyled.Equal(def) {
		ly.DoubtRules()
	}
	ly.Layer = *def
	ly.Changed = l.Log.open.Seq
	ly.Retired = false
	state.Save(l.state, state.KeyLayer+ly.Prefix, def)
	l.Citations.Reindex(ly, folders)

	changes := ColumnChanges(columns, def.Columns)
	if ly.Absent || changes == nil {
		return
	}
	if ly.OldColumns == nil {
		ly.OldColumns = columns
	}
	dropsOrRetypes := slices.ContainsFunc(changes, func(c store.ColumnChange) bool { return c.New == nil || c.Retyped })
	hadDropped := slices.ContainsFunc(columns, func(c wire.Column) bool { return c.Dropped })
	if dropsOrRetypes || hadDropped {
		l.Base.Recount(ly)
	}
}

// Retire takes a layer out of sync. Its definition stays, for the edits and conflicts that still name it.
func (l *Ledger) Retire(ly *Layer) {
	l.keepFormer(ly)
	folders := ly.Folders()
	ly.Retired = true
	ly.Stale = true
	ly.Held = ""
	ly.Dropped = false
	ly.Locked = false
	ly.ForgetTable()
	l.state.Clear(state.KeyOwedShape + ly.Prefix)
	l.Layers.arrange()
	l.Citations.Reindex(ly, folders)
}

// dropLostColumns takes out of a layer the columns that central has lost in a restore, so that their places can be
// used again. They stay in the table as local columns, whose values become edits if central gets such a column again.
func (l *Ledger) dropLostColumns(ly *Layer, def *wire.Layer) {
	width := commonWidth(ly.Columns, def.Columns)
	if width == len(ly.Columns) {
		return
	}
	l.rewriteRows(ly, func(row wire.Row, _ uint64) wire.Row { return row[:min(len(row), width)] })
	for _, c := range ly.Columns[width:] {
		ly.Table.Extra = append(ly.Table.Extra, c.Name)
		ly.Proposed = append(ly.Proposed, c.Name)
	}
	ly.Columns = ly.Columns[:width:width]
	ly.Declared = nil
	if ly.OldColumns != nil {
		ly.OldColumns = ly.OldColumns[:min(len(ly.OldColumns), width)]
	}
	l.Base.Recount(ly)
}

// commonWidth returns how many places hold the same column in two definitions of a layer.
func commonWidth(a, b []wire.Column) (width int) {
	for width < min(len(a), len(b)) && a[width].Tag == b[width].Tag {
		width++
	}
	return width
}

// ColumnChanges lists the changes that turn a table with the columns before into one with the columns after.
func ColumnChanges(before, after []wire.Column) (changes []store.ColumnChange) {
	for i := range after {
		c := store.ColumnChange{New: &after[i]}
		if i < len(before) && !before[i].Dropped {
			c.Old = &before[i]
			c.Retyped = c.Old.Type != c.New.Type || c.Old.Size != c.New.Size || c.Old.Declared != c.New.Declared
		}
		if c.New.Dropped {
			c.New = nil
		} else if c.Old == nil && c.New.Tag != 0 {
			// The rows that are there get the default that the column had when it was added.
			first := *c.New
			first.Default = first.Initial
			c.New = &first
		}
		addedOrDropped := (c.Old == nil) != (c.New == nil)
		altered := c.Old != nil && c.New != nil && (c.Retyped || c.Old.Name != c.New.Name)
		if addedOrDropped || altered {
			changes = append(changes, c)
		}
	}
	// Drops come first, since another column may take the name.
	slices.SortStableFunc(changes, func(a, b store.ColumnChange) int {
		return int(state.Flag(a.New != nil)) - int(state.Flag(b.New != nil))
	})
	return changes
}

// dropLostReferences gives plain numbers to the columns that central no longer knows for references, after a restore.
func (l *Ledger) dropLostReferences(ly *Layer, def *wire.Layer) {
	for i := range min(len(ly.Columns), len(def.Columns)) {
		parent := l.Layers.Get(ly.Columns[i].Numbers)
		if parent == nil || def.Columns[i].Numbers != 0 || l.IsCentral() {
			continue
		}
		l.rewriteRows(ly, func(row wire.Row, seq uint64) wire.Row {
			if i < len(row) && row[i].Kind == wire.Birth {
				row[i] = wire.IntValue(l.Moves.numberIn(parent, row[i], seq))
			}
			return row
		})
		l.Base.Recount(ly)
	}
}

// rewriteRows replaces every stored version of a layer's rows. seq is the revision that an edit is in, and else 0.
func (l *Ledger) rewriteRows(ly *Layer, rewrite func(row wire.Row, seq uint64) wire.Row) {
	l.Base.Fold(ly)
	// Every row in these kinds of tuple is one of the layer's, so they can be rewritten without knowing which is which.
	spans := []store.Span{
		state.SpanOf(state.KeyBase + ly.Prefix),
		state.SpanOf(state.KeyEntry),
		state.SpanOf(state.KeyUpstream + ly.Prefix),
	}
	for pairs := range l.state.Spans(spans) {
		l.TrimCaches()
		for _, p := range pairs {
			seq, layer := uint64(0), ly.ID
			if p.Key[:1] == state.KeyEntry {
				seq, layer, _ = splitNumberedKey(p.Key)
			}
			if layer != ly.ID {
				continue
			}
			t := l.state.Tuple(p.Value, 0, 0)
			rows := t.Rows
			if seq != 0 {
				// An entry's further row is its identity.
				rows = rows[:min(len(rows), 2)]
			}
			for i, row := range rows {
				rows[i] = rewrite(row, seq)
			}
			l.state.Put(p.Key, l.state.Pack(t))
		}
	}
	for c := range l.Conflicts.All("") {
		if c.Layer != ly.ID {
			continue
		}
		for _, row := range []*wire.Row{&c.Base, &c.Unit, &c.Central, &c.OverBase, &c.OverUnit} {
			*row = rewrite(*row, 0)
		}
		l.Conflicts.Put(c)
	}
}
