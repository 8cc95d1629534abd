package ledger

import (
	"iter"
	"regexp"
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

var (
	// list matches the spellings of PostgreSQL, JSON and QGIS: {4,5}, [4,5] and {"4","5"}.
	list     = regexp.MustCompile(`^[{\[](?:[-\d\s,"{}\[\]]|NULL|null)*[}\]]$`)
	listItem = regexp.MustCompile(`-?\d+`)
)

func isList(v wire.Value) bool {
	return v.Kind == wire.Text && v.Data != "" && (v.Data[0] == '{' || v.Data[0] == '[') && list.MatchString(v.Data)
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

// replaceNumbers keeps the cell's spelling.
func replaceNumbers(v wire.Value, replace func(int64) int64) wire.Value {
	if isList(v) {
		return wire.TextValue(listItem.ReplaceAllStringFunc(v.Data, func(item string) string {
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
	switch n := replace(whole.Num); v.Kind {
	case wire.Float:
		return wire.FloatValue(float64(n))
	case wire.Text:
		return wire.TextValue(strconv.FormatInt(n, 10))
	default:
		return wire.IntValue(n)
	}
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
				for _, number := range NumbersIn(cell) {
					if number > 0 && !yield(PlainNumber{Suspicion: Suspicion{Child: ly, Parent: parent, Column: i}, Cell: cell, Number: number}) {
						return
					}
				}
			}
		}
	}
}

// MayHoldKeys reports whether a number's column is known to refer to the layer, or is a suspect.
func (ss *Suspects) MayHoldKeys(n PlainNumber, known Verdicts) bool {
	return ss.layers.KeysIn(n.Child, n.Column) == n.Parent.ID || n.Child.Unexplained(n.Column) && known.suspects(ss, n.Suspicion, n.Cell)
}

// Interpreter works out what the plain numbers in one author's edits mean now.
type Interpreter struct {
	l       *Ledger
	vantage Vantage
	// moved lists the layers in which some number has changed hands since.
	moved    []*Layer
	verdicts Verdicts
}

// Interpreter returns one for edits made from v. At central their new rows must have been numbered.
func (l *Ledger) Interpreter(v Vantage) *Interpreter {
	moved := slices.DeleteFunc(slices.Clone(l.Layers.Synced()), func(ly *Layer) bool { return !ly.Births || !l.Moves.anyMoved(ly, v) })
	return &Interpreter{l: l, vantage: v, moved: moved, verdicts: Verdicts{}}
}

// AnyMoved reports whether any number has changed hands since.
func (in *Interpreter) AnyMoved() bool { return len(in.moved) > 0 }

// Concerns reports whether any edit of a layer can need interpreting.
func (in *Interpreter) Concerns(ly *Layer) bool {
	return len(in.moved) > 0 || slices.ContainsFunc(ly.References, func(r wire.Reference) bool { return r.Since > in.vantage.On })
}

// referredSince reports whether a column has become a reference after central's revision seq.
func (ly *Layer) referredSince(column int, seq uint64) bool {
	return slices.ContainsFunc(ly.References, func(r wire.Reference) bool { return r.Since > seq && slices.Contains(r.Columns, column) })
}

// Interpret returns the cells that must replace those of a row or patch, or nil,
// and what the numbers in its suspect columns would mean.
func (in *Interpreter) Interpret(ly *Layer, cells wire.Row) (meant wire.Row, guesses []wire.Guess) {
	for i, v := range cells {
		if !IsNumbers(v) {
			continue
		}
		parent := in.l.Layers.Get(in.l.Layers.KeysIn(ly, i))
		// A key cannot be rewritten, since that would make it another row.
		if parent == nil || ly.IsKey(i) {
			guesses = append(guesses, in.guess(ly, i, v)...)
			continue
		}
		if now := in.rewrite(ly, i, v, parent); now != v {
			if meant == nil {
				meant = make(wire.Row, len(cells))
			}
			meant[i] = now
		}
	}
	return meant, guesses
}

func (in *Interpreter) rewrite(ly *Layer, column int, v wire.Value, parent *Layer) wire.Value {
	l := in.l
	if ly.Columns[column].Numbers == 0 || isList(v) {
		return replaceNumbers(v, func(n int64) int64 {
			if birth, moved := l.Moves.tenant(parent, n, in.vantage); moved {
				return l.Numbers.Lookup(parent, birth).Key
			}
			return n
		})
	}
	if !ly.referredSince(column, in.vantage.On) {
		return v
	}
	if birth, moved := l.Moves.tenant(parent, asInt(v).Num, in.vantage); moved {
		return birth
	}
	return l.Numbers.Owner(parent, asInt(v).Num)
}

func (in *Interpreter) guess(ly *Layer, column int, v wire.Value) (guesses []wire.Guess) {
	for _, parent := range in.moved {
		points := ly.Columns[column].Numbers == 0 && in.l.Layers.KeysIn(ly, column) == parent.ID
		if !points && !ly.Unexplained(column) {
			continue
		}
		g := wire.Guess{Column: column, Layer: parent.ID}
		for _, n := range NumbersIn(v) {
			if birth, moved := in.l.Moves.tenant(parent, n, in.vantage); moved && len(g.Births) < wire.MaxColumns {
				g.Numbers, g.Births = append(g.Numbers, n), append(g.Births, birth)
			}
		}
		if g.Births != nil && (points || in.verdicts.suspects(in.l.Suspects, Suspicion{Child: ly, Parent: parent, Column: column}, v)) {
			guesses = append(guesses, g)
		}
	}
	return guesses
}

// Question returns the cause for an edit about which a guess was made.
func (ss *Suspects) Question(ly *Layer, g wire.Guess) wire.Cause {
	code := reason.Suspect
	if ly.IsKey(g.Column) {
		code = reason.MovedKey
	}
	return reason.New(code, ly.Columns[g.Column].Name, strconv.FormatInt(g.Numbers[0], 10), ss.layers.Get(g.Layer).Name, ly.Name)
}

// Meant returns a record's base and unit rows by what is known of their columns
// now. If a question about one is still open, it returns that too.
func (ss *Suspects) Meant(c *Conflict) (base, unit wire.Row, question wire.Cause) {
	ly := ss.layers.Get(c.Layer)
	base, unit = slices.Clone(c.Base), slices.Clone(c.Unit)
	for _, g := range c.Guesses {
		parent := ss.layers.Get(g.Layer)
		switch {
		case parent == nil || len(g.Births) == 0 || g.Column >= len(ly.Columns) || ly.Columns[g.Column].Unrelated:
		case ly.Unexplained(g.Column) || ly.IsKey(g.Column):
			question = ss.Question(ly, g)
		case ss.layers.KeysIn(ly, g.Column) == g.Layer && unit != nil:
			unit[g.Column] = replaceNumbers(unit[g.Column], func(n int64) int64 {
				if at := slices.Index(g.Numbers, n); at >= 0 {
					return ss.numbers.Lookup(parent, g.Births[at]).Key
				}
				return n
			})
		}
	}
	for _, row := range []wire.Row{base, unit} {
		for i, v := range row {
			parent := ss.layers.Get(ly.Columns[i].Numbers)
			if n := asInt(v); parent != nil && n.Kind == wire.Int && ly.referredSince(i, c.Seen) && !ly.IsKey(i) {
				row[i] = ss.numbers.Owner(parent, n.Num)
			}
		}
	}
	return base, unit, question
}
