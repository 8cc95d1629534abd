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

// numbersIn returns the whole numbers in a cell that is one, or a list of them.
func numbersIn(v wire.Value) (numbers []int64) {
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

// plainNumber is a number in a cell that is not in wire form, with a layer whose key it could be.
type plainNumber struct {
	suspicion
	cell   wire.Value
	number int64
}

// plainNumbers yields each positive number in the cells with each of the parents that nothing rules out.
func (l *Ledger) plainNumbers(ly *Layer, cells wire.Row, parents []*Layer) iter.Seq[plainNumber] {
	return func(yield func(plainNumber) bool) {
		for i, cell := range cells {
			if !IsNumbers(cell) || ly.Numbered && ly.IsKey(i) {
				continue
			}
			for _, parent := range parents {
				if !parent.Numbered || l.keysIn(ly, i) != parent.ID && !ly.Unexplained(i) {
					continue
				}
				for _, number := range numbersIn(cell) {
					if number > 0 && !yield(plainNumber{suspicion{ly, parent, i}, cell, number}) {
						return
					}
				}
			}
		}
	}
}

// mayHoldKeys reports whether a number's column is known to refer to the layer, or is a suspect.
func (l *Ledger) mayHoldKeys(n plainNumber, known verdicts) bool {
	return l.keysIn(n.child, n.column) == n.parent.ID || n.child.Unexplained(n.column) && known.suspects(l, n.suspicion, n.cell)
}

// Interpreter works out what the plain numbers in one author's edits mean now.
type Interpreter struct {
	l       *Ledger
	vantage Vantage
	// moved lists the layers in which some number has changed hands since.
	moved    []*Layer
	verdicts verdicts
}

// Interpreter returns one for edits made from v. At central their new rows must have been numbered.
func (l *Ledger) Interpreter(v Vantage) *Interpreter {
	moved := slices.DeleteFunc(slices.Clone(l.layers), func(ly *Layer) bool { return !ly.Births || !l.anyMoved(ly, v) })
	return &Interpreter{l: l, vantage: v, moved: moved, verdicts: verdicts{}}
}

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
		parent := in.l.byID[in.l.keysIn(ly, i)]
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
			if birth, moved := l.tenant(parent, n, in.vantage); moved {
				return l.number(parent, birth).key
			}
			return n
		})
	}
	if !ly.referredSince(column, in.vantage.On) {
		return v
	}
	if birth, moved := l.tenant(parent, asInt(v).Num, in.vantage); moved {
		return birth
	}
	return l.Owner(parent, asInt(v).Num)
}

func (in *Interpreter) guess(ly *Layer, column int, v wire.Value) (guesses []wire.Guess) {
	for _, parent := range in.moved {
		points := ly.Columns[column].Numbers == 0 && in.l.keysIn(ly, column) == parent.ID
		if !points && !ly.Unexplained(column) {
			continue
		}
		g := wire.Guess{Column: column, Layer: parent.ID}
		for _, n := range numbersIn(v) {
			if birth, moved := in.l.tenant(parent, n, in.vantage); moved && len(g.Births) < wire.MaxColumns {
				g.Numbers, g.Births = append(g.Numbers, n), append(g.Births, birth)
			}
		}
		if g.Births != nil && (points || in.verdicts.suspects(in.l, suspicion{ly, parent, column}, v)) {
			guesses = append(guesses, g)
		}
	}
	return guesses
}

// Question returns the cause for an edit about which a guess was made.
func (l *Ledger) Question(ly *Layer, g wire.Guess) wire.Cause {
	code := reason.Suspect
	if ly.IsKey(g.Column) {
		code = reason.MovedKey
	}
	return reason.New(code, ly.Columns[g.Column].Name, strconv.FormatInt(g.Numbers[0], 10), l.byID[g.Layer].Name, ly.Name)
}

// Meant returns a record's base and unit rows by what is known of their columns
// now. If a question about one is still open, it returns that too.
func (l *Ledger) Meant(c *Conflict) (base, unit wire.Row, question wire.Cause) {
	ly := l.byID[c.Layer]
	base, unit = slices.Clone(c.Base), slices.Clone(c.Unit)
	for _, g := range c.Guesses {
		parent := l.byID[g.Layer]
		switch {
		case parent == nil || len(g.Births) == 0 || g.Column >= len(ly.Columns) || ly.Columns[g.Column].Unrelated:
		case ly.Unexplained(g.Column) || ly.IsKey(g.Column):
			question = l.Question(ly, g)
		case l.keysIn(ly, g.Column) == g.Layer && unit != nil:
			unit[g.Column] = replaceNumbers(unit[g.Column], func(n int64) int64 {
				if at := slices.Index(g.Numbers, n); at >= 0 {
					return l.number(parent, g.Births[at]).key
				}
				return n
			})
		}
	}
	for _, row := range []wire.Row{base, unit} {
		for i, v := range row {
			parent := l.byID[ly.Columns[i].Numbers]
			if n := asInt(v); parent != nil && n.Kind == wire.Int && ly.referredSince(i, c.Seen) && !ly.IsKey(i) {
				row[i] = l.Owner(parent, n.Num)
			}
		}
	}
	return base, unit, question
}

// followOwnNumbers deals with the plain numbers in central's own edits, if some of its new rows
// had to move. There is no unit to ask, so a suspect column holds both layers until it is explained.
func (l *Ledger) followOwnNumbers(v Vantage) error {
	in, d := l.Interpreter(v), l.NewDraft()
	if len(in.moved) == 0 {
		return nil
	}
	for entries := range l.Entries(l.open.Seq, l.open.Seq) {
		for _, e := range entries {
			meant, guesses := in.Interpret(e.Layer, e.After)
			if guesses != nil && !e.Layer.IsKey(guesses[0].Column) {
				held := hold(e.Layer, reason.Words(l.Question(e.Layer, guesses[0])))
				held.layers = append(held.layers, l.byID[guesses[0].Layer])
				return held
			}
			if meant != nil {
				d.Put(e.Layer, e.ID, l.Record(e.Layer, e.ID).Row.Patched(meant))
			}
		}
	}
	if d.rows.Empty() {
		return nil
	}
	if err := d.Force(); err != nil {
		return err
	}
	return d.Record()
}
