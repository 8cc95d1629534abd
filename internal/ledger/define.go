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
		ly := l.Layers.Get(def.ID)
		if ly == nil {
			ly = &Layer{Prefix: state.Num32(def.ID), Status: Status{Absent: true, Added: l.Log.open.Seq}}
			l.Layers.all = append(slices.Clip(l.Layers.all), ly)
			l.Layers.byID[def.ID] = ly
		}
		folders := ly.Folders()
		l.shed(ly, def)
		columns := ly.Columns
		// Central's base has plain numbers where it is now to have birth ids.
		ly.Rescan = ly.Rescan || l.IsCentral() && !ly.Absent && len(def.References) > len(ly.References)
		ly.Layer, ly.Changed, ly.Retired = *def, l.Log.open.Seq, false
		state.Save(l.state, state.KeyLayer+ly.Prefix, def)
		l.Citations.Recite(ly, folders)
		if changes := ColumnChanges(columns, def.Columns); !ly.Absent && changes != nil {
			if ly.Shape == nil {
				ly.Shape = columns
			}
			if slices.ContainsFunc(changes, func(c store.ColumnChange) bool { return c.New == nil || c.Retyped }) ||
				slices.ContainsFunc(columns, func(c wire.Column) bool { return c.Dropped }) {
				l.Base.Recount(ly)
			}
		}
	}
	l.Layers.arrange()
	for _, ly := range l.Layers.Synced() {
		if !reflect.DeepEqual(before[ly], references(ly)) {
			l.Base.relink(ly)
		}
	}
}

// shed takes out of a layer the columns that central has lost in a restore, so
// that their places can be used again. They stay in the table as local columns,
// whose values become edits if central gets such a column again.
func (l *Ledger) shed(ly *Layer, def *wire.Layer) {
	width := 0
	for width < min(len(ly.Columns), len(def.Columns)) && ly.Columns[width].Tag == def.Columns[width].Tag {
		width++
	}
	if width == len(ly.Columns) {
		return
	}
	narrow := func(rows ...*wire.Row) {
		for _, row := range rows {
			*row = (*row)[:min(len(*row), width)]
		}
	}
	spans := []store.Span{state.SpanOf(state.KeyBase + ly.Prefix), state.SpanOf(state.KeyEntry), state.SpanOf(state.KeyUpstream + ly.Prefix)}
	for pairs := range l.state.Spans(spans) {
		l.TrimCaches()
		for _, p := range pairs {
			if t := l.state.Tuple(p.Value, 0, 0); p.Key[:1] != state.KeyEntry || state.LayerID(p.Key[9:]) == ly.ID {
				for i := range t.Rows {
					narrow(&t.Rows[i])
				}
				l.state.Put(p.Key, t.Encode())
			}
		}
	}
	for c := range l.Conflicts.All("") {
		if c.Layer == ly.ID {
			narrow(&c.Base, &c.Unit, &c.Central, &c.OverBase, &c.OverUnit)
			l.Conflicts.Put(c)
		}
	}
	for _, c := range ly.Columns[width:] {
		ly.Table.Extra, ly.Proposed = append(ly.Table.Extra, c.Name), append(ly.Proposed, c.Name)
	}
	ly.Columns, ly.Declared = ly.Columns[:width:width], nil
	if ly.Shape != nil {
		ly.Shape = ly.Shape[:min(len(ly.Shape), width)]
	}
	l.Base.Recount(ly)
}

// ColumnChanges lists what turns a table with the columns before into the layer's.
func ColumnChanges(before, after []wire.Column) (changes []store.ColumnChange) {
	for i := range after {
		c := store.ColumnChange{New: &after[i]}
		if i < len(before) && !before[i].Dropped {
			c.Old = &before[i]
			c.Retyped = c.Old.Type != c.New.Type || c.Old.Size != c.New.Size || c.Old.Declared != c.New.Declared
		}
		if c.New.Dropped {
			c.New = nil
		}
		if (c.Old == nil) != (c.New == nil) || c.Old != nil && c.New != nil && (c.Retyped || c.Old.Name != c.New.Name) {
			changes = append(changes, c)
		}
	}
	// Drops come first, since another column may take the name.
	slices.SortStableFunc(changes, func(a, b store.ColumnChange) int {
		return int(state.Flag(a.New != nil)) - int(state.Flag(b.New != nil))
	})
	return changes
}
