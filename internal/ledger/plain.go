package ledger

import (
	"iter"
	"math"
	"strconv"

	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A plain number is one in a cell that is not in wire form. It may be a row's key, though no birth id stands in for
// it. This file finds such numbers in cells.

var (
	// list matches the spellings of PostgreSQL, JSON and QGIS: {4,5}, [4,5] and {"4","5"}.
	list     = lazy.Regexp(`^[{\[](?:[-\d\s,"{}\[\]]|NULL|null)*[}\]]$`)
	listItem = lazy.Regexp(`-?\d+`)
)

func isList(v wire.Value) bool {
	if v.Kind != wire.Text || v.Data == "" {
		return false
	}
	return (v.Data[0] == '{' || v.Data[0] == '[') && list().MatchString(v.Data)
}

// NumbersIn returns the whole numbers in a cell that is one, or a list of them.
func NumbersIn(v wire.Value) (numbers []int64) {
	replaceNumbers(v, func(n int64) int64 {
		numbers = append(numbers, n)
		return n
	})
	return numbers
}

// IsNumbers reports whether a cell is a whole number, or a list of them.
func IsNumbers(v wire.Value) bool { return asInt(v).Kind == wire.Int || isList(v) }

// replaceNumbers returns a cell with each of its whole numbers replaced, and otherwise spelt as it was.
func replaceNumbers(v wire.Value, replace func(int64) int64) wire.Value {
	if isList(v) {
		return wire.TextValue(listItem().ReplaceAllStringFunc(v.Data, func(item string) string {
			n, err := strconv.ParseInt(item, 10, 64)
			if err != nil {
				return item
			}
			return strconv.FormatInt(replace(n), 10)
		}))
	}
	whole := asInt(v)
	if whole.Kind != wire.Int {
		return v
	}
	n := replace(whole.Num)
	switch v.Kind {
	case wire.Float:
		return wire.FloatValue(float64(n))
	case wire.Text:
		return wire.TextValue(strconv.FormatInt(n, 10))
	default:
		return wire.IntValue(n)
	}
}

// asInt reads a key from a column of any type, as a join would. It returns any other cell unchanged.
func asInt(v wire.Value) wire.Value {
	switch v.Kind {
	case wire.Float:
		if f := v.Float(); f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			return wire.IntValue(int64(f))
		}
	case wire.Text:
		if n, err := strconv.ParseInt(v.Data, 10, 64); err == nil && strconv.FormatInt(n, 10) == v.Data {
			return wire.IntValue(n)
		}
	}
	return v
}

// PlainNumber is a number in a cell that is not in wire form, with a layer whose key it could be.
type PlainNumber struct {
	Suspicion
	Cell   wire.Value
	Number int64
}

// PlainNumbers yields each positive number in the cells with each of the parents that nothing rules out.
func (ss *Suspects) PlainNumbers(ly *Layer, cells wire.Row, parents []*Layer) iter.Seq[PlainNumber] {
	return func(yield func(PlainNumber) bool) {
		for i, cell := range cells {
			if !IsNumbers(cell) || ly.Numbered && ly.IsKey(i) {
				continue
			}
			for _, parent := range parents {
				if !parent.Numbered || ss.layers.KeysIn(ly, i) != parent.ID && !ly.Unexplained(i) {
					continue
				}
				suspicion := Suspicion{Child: ly, Parent: parent, Column: i}
				for _, number := range NumbersIn(cell) {
					if number > 0 && !yield(PlainNumber{Suspicion: suspicion, Cell: cell, Number: number}) {
						return
					}
				}
			}
		}
	}
}

// MayHoldKeys reports whether a number's column is known to refer to the layer, or is a suspect.
func (ss *Suspects) MayHoldKeys(n PlainNumber, known Verdicts) bool {
	if ss.layers.KeysIn(n.Child, n.Column) == n.Parent.ID {
		return true
	}
	return n.Child.Unexplained(n.Column) && known.suspects(ss, n.Suspicion, n.Cell)
}
