package tables

import (
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// projection hides dropped columns from the store. They keep their places in a
// layer, so that old bundles still read, but no table has them.
type projection struct {
	store.Tx
	layers *ledger.Layers
}

// live returns the places of the columns that are not dropped. It returns nil if the layer has no dropped column.
func live(def *wire.Layer) (places []int) {
	if !slices.ContainsFunc(def.Columns, func(c wire.Column) bool { return c.Dropped }) {
		return nil
	}
	for i, c := range def.Columns {
		if !c.Dropped {
			places = append(places, i)
		}
	}
	return places
}

// narrowed maps places to those among the live columns. One that is dropped becomes -1.
func narrowed(def *wire.Layer, places []int) []int {
	kept := live(def)
	if kept == nil {
		return places
	}
	out := make([]int, len(places))
	for n, i := range places {
		out[n] = slices.Index(kept, i)
	}
	return out
}

func pick[S ~[]T, T any](from S, places []int) S {
	out := make(S, len(places))
	for n, i := range places {
		out[n] = from[i]
	}
	return out
}

// narrow returns a definition without its dropped columns, and without the references, indexes and checks that use them.
func (p projection) narrow(def *wire.Layer) *wire.Layer {
	out := *def
	if kept := live(def); kept != nil {
		out.Columns = pick(def.Columns, kept)
		out.Key = narrowed(def, def.Key)
	}
	out.References, out.Pointers, out.Indexes, out.Checks = nil, nil, nil, nil
	for _, r := range def.Pointers {
		r.Columns = narrowed(def, r.Columns)
		out.Pointers = append(out.Pointers, r)
	}
	for _, k := range def.Checks {
		k.Columns = narrowed(def, k.Columns)
		if !slices.Contains(k.Columns, -1) {
			out.Checks = append(out.Checks, k)
		}
	}
	for _, r := range def.References {
		if parent := p.layers.Get(r.Layer); parent != nil {
			r.To = narrowed(&parent.Layer, r.To)
		}
		r.Columns = narrowed(def, r.Columns)
		if !slices.Contains(r.Columns, -1) && !slices.Contains(r.To, -1) {
			out.References = append(out.References, r)
		}
	}
	for _, x := range def.Indexes {
		x.Columns = narrowed(def, x.Columns)
		if !slices.Contains(x.Columns, -1) {
			out.Indexes = append(out.Indexes, x)
		}
	}
	return &out
}

func narrowRows(def *wire.Layer, rows []wire.Row) []wire.Row {
	kept := live(def)
	if kept == nil || rows == nil {
		return rows
	}
	out := make([]wire.Row, len(rows))
	for i, row := range rows {
		out[i] = pick(row, kept)
	}
	return out
}

// widen spreads a row from the store over the places in kept, and gives each dropped column the value fill.
func widen(def *wire.Layer, kept []int, row wire.Row, fill wire.Value) wire.Row {
	if kept == nil {
		return row
	}
	out := slices.Repeat(wire.Row{fill}, len(def.Columns))
	for n, i := range kept {
		out[i] = row[n]
	}
	return out
}

// widenRows gives the store's rows, in place, a NULL for each dropped column.
func widenRows(def *wire.Layer, rows []wire.Row) []wire.Row {
	kept := live(def)
	for i := range rows {
		rows[i] = widen(def, kept, rows[i], wire.Value{Kind: wire.Null})
	}
	return rows
}

func (p projection) narrowAll(defs []*wire.Layer) []*wire.Layer {
	narrow := make([]*wire.Layer, len(defs))
	for i, def := range defs {
		narrow[i] = p.narrow(def)
	}
	return narrow
}

func (p projection) Create(def *wire.Layer, others []*wire.Layer) error {
	return p.Tx.Create(p.narrow(def), p.narrowAll(others))
}

func (p projection) Conform(def *wire.Layer, others []*wire.Layer, had store.Constraints) (bool, error) {
	return p.Tx.Conform(p.narrow(def), p.narrowAll(others), had)
}

func (p projection) RestoreKey(def *wire.Layer, others []*wire.Layer, keepRows bool) error {
	return p.Tx.RestoreKey(p.narrow(def), p.narrowAll(others), keepRows)
}

func (p projection) Widen(def *wire.Layer, row wire.Row) (bool, error) {
	return p.Tx.Widen(p.narrow(def), narrowRows(def, []wire.Row{row})[0])
}

func (p projection) Respell(def *wire.Layer, from *time.Location) error {
	return p.Tx.Respell(p.narrow(def), from)
}

func (p projection) Defaults(def *wire.Layer, column int, times []time.Time) ([]wire.Value, error) {
	return p.Tx.Defaults(p.narrow(def), narrowed(def, []int{column})[0], times)
}

func (p projection) Insert(def *wire.Layer, rows []wire.Row) ([]wire.Row, error) {
	stored, err := p.Tx.Insert(p.narrow(def), narrowRows(def, rows))
	return widenRows(def, stored), err
}

func (p projection) Rekey(def *wire.Layer, key, cells wire.Row) error {
	rows := narrowRows(def, []wire.Row{key, cells})
	return p.Tx.Rekey(p.narrow(def), rows[0], rows[1])
}

func (p projection) Track(def *wire.Layer, g store.Guard) (store.Table, error) {
	narrow, err := p.Tx.Track(p.narrow(def), g)
	kept := live(def)
	if kept == nil || err != nil {
		return narrow, err
	}
	table := narrow
	table.Unique = pick(kept, narrow.Unique)
	table.Declared = make([]string, len(def.Columns))
	for n, i := range kept {
		table.Declared[i] = narrow.Declared[n]
	}
	table.Rewrites = func() ([]int, error) {
		places, err := narrow.Rewrites()
		return pick(kept, places), err
	}
	if narrow.Around != nil {
		table.Around = func(wkbs []string, fn func([]wire.Row) error) error {
			return narrow.Around(wkbs, func(rows []wire.Row) error { return fn(widenRows(def, rows)) })
		}
	}
	if narrow.SameBox != nil {
		table.SameBox = func(wkb string) ([]wire.Row, error) {
			keys, err := narrow.SameBox(wkb)
			return widenRows(def, keys), err
		}
	}
	return table, nil
}

func (p projection) Alter(def *wire.Layer, changes []store.ColumnChange) error {
	return p.Tx.Alter(p.narrow(def), changes)
}

func (p projection) ForeignKeys(def *wire.Layer) ([]store.ForeignKey, error) {
	return p.Tx.ForeignKeys(p.narrow(def))
}

func (p projection) Notes(def *wire.Layer, fn func([]store.Note) error) error {
	kept := live(def)
	return p.Tx.Notes(p.narrow(def), func(notes []store.Note) error {
		for i := range notes {
			notes[i].Key = widen(def, kept, notes[i].Key, wire.Value{})
		}
		return fn(notes)
	})
}

func (p projection) Rows(def *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error {
	return p.Tx.Rows(p.narrow(def), narrowRows(def, keys), func(rows []wire.Row) error { return fn(widenRows(def, rows)) })
}

func (p projection) Apply(def *wire.Layer, op wire.Op, rows []wire.Row) error {
	narrow := p.narrow(def)
	rows = narrowRows(def, rows)
	if op == wire.Update && live(def) != nil {
		rows = slices.DeleteFunc(rows, func(patch wire.Row) bool { return slices.Equal(patch, narrow.KeyOf(patch)) })
	}
	return p.Tx.Apply(narrow, op, rows)
}

func (p projection) Renumber(def *wire.Layer, holders []store.Holder, moves []store.Move) error {
	var narrow []store.Holder
	for _, h := range holders {
		if column := narrowed(h.Layer, []int{h.Column})[0]; column >= 0 {
			narrow = append(narrow, store.Holder{Layer: p.narrow(h.Layer), Column: column})
		}
	}
	return p.Tx.Renumber(p.narrow(def), narrow, moves)
}

func (p projection) Advance(def *wire.Layer, next int64) (int64, error) {
	return p.Tx.Advance(p.narrow(def), next)
}

func (p projection) Lock(def *wire.Layer, keys []wire.Row) error {
	return p.Tx.Lock(p.narrow(def), narrowRows(def, keys))
}
