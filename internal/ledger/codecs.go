package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// These are the codecs for the kinds of value that a [Set] holds.

// Marks is a set of ids with no values.
type Marks = Set[struct{}]

// NewMarks returns an empty set of ids.
func (ls *Layers) NewMarks() *Marks {
	return NewSet(ls, Codec[struct{}]{
		Encode: func(struct{}) state.Tuple { return state.Tuple{} },
		Decode: func(state.Tuple) struct{} { return struct{}{} },
	})
}

// RowCodec is for a set of rows, any of which may be nil.
var RowCodec = Codec[wire.Row]{
	Encode: func(row wire.Row) state.Tuple { return state.Tuple{Rows: []wire.Row{row}} },
	Decode: func(t state.Tuple) wire.Row { return t.Rows[0] },
}

// ValueCodec is for a set of single cells.
var ValueCodec = Codec[wire.Value]{
	Encode: func(v wire.Value) state.Tuple { return RowCodec.Encode(wire.Row{v}) },
	Decode: func(t state.Tuple) wire.Value { return RowCodec.Decode(t)[0] },
}

// NumberCodec is for a set of whole numbers.
func NumberCodec[T ~int | ~int64 | ~uint64]() Codec[T] {
	return Codec[T]{
		Encode: func(n T) state.Tuple { return state.Tuple{Nums: []uint64{uint64(n)}} },
		Decode: func(t state.Tuple) T { return T(t.Nums[0]) },
	}
}

// Versions is a row before and after an edit. Either is nil where there is no row.
type Versions struct{ Before, After wire.Row }

// VersionsCodec is for a set of edits.
var VersionsCodec = Codec[Versions]{
	Encode: func(v Versions) state.Tuple { return state.Tuple{Rows: []wire.Row{v.Before, v.After}} },
	Decode: func(t state.Tuple) Versions { return Versions{Before: t.Rows[0], After: t.Rows[1]} },
}

// Birth is a new row that needs its final number.
type Birth struct {
	ID wire.Value
	// Returned marks a row that central has lost, and that its sender need not have under the number that it was born with.
	Returned bool
}

// BirthCodec is for a set of new rows.
var BirthCodec = Codec[Birth]{
	Encode: func(b Birth) state.Tuple {
		return state.Tuple{Nums: []uint64{state.Flag(b.Returned)}, Rows: []wire.Row{{b.ID}}}
	},
	Decode: func(t state.Tuple) Birth { return Birth{ID: t.Rows[0][0], Returned: t.Nums[0] != 0} },
}

// editedCodec is for the rows of a [Draft].
var editedCodec = Codec[Edited]{
	Encode: func(e Edited) state.Tuple {
		rows := append([]wire.Row{e.Row, e.Echo, e.Sent}, e.Blend.rows()...)
		return state.Tuple{Nums: []uint64{e.Saves.First, e.Saves.Last}, Rows: rows}
	},
	Decode: func(t state.Tuple) Edited {
		saves := Saves{First: t.Nums[0], Last: t.Nums[1]}
		return Edited{Row: t.Rows[0], Echo: t.Rows[1], Sent: t.Rows[2], Saves: saves, Blend: blendOf(t.Rows[3:])}
	},
}

// TextRow returns texts as a row, so that a [state.Tuple] can hold them. [Texts] undoes that.
func TextRow(texts []string) (row wire.Row) {
	for _, text := range texts {
		row = append(row, wire.TextValue(text))
	}
	return row
}

// Texts returns the texts in a row.
func Texts(row wire.Row) (texts []string) {
	for _, v := range row {
		texts = append(texts, v.Data)
	}
	return texts
}
