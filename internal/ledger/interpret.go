package ledger

import (
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// A plain number in an edit may be the key of a row that has another number now. If the column is known to hold keys,
// the number is rewritten. If it is only a suspect, the edit becomes a question for a person.

// Interpreter works out what the plain numbers in one author's edits mean now.
type Interpreter struct {
	ledger  *Ledger
	vantage Vantage
	// moved lists the layers in which some number has changed hands since the edits were made.
	moved    []*Layer
	verdicts Verdicts
}

// Interpreter returns an interpreter for edits made from v. At central their new rows must have been numbered.
func (l *Ledger) Interpreter(v Vantage) *Interpreter {
	unmoved := func(ly *Layer) bool { return !ly.Births || !l.Moves.anyMoved(ly, v) }
	moved := slices.DeleteFunc(slices.Clone(l.Layers.Synced()), unmoved)
	return &Interpreter{ledger: l, vantage: v, moved: moved, verdicts: Verdicts{}}
}

// AnyMoved reports whether any number has changed hands since the edits were made.
func (in *Interpreter) AnyMoved() bool { return len(in.moved) > 0 }

// Concerns reports whether any edit of a layer can need interpreting.
func (in *Interpreter) Concerns(ly *Layer) bool {
	isNewer := func(r wire.Reference) bool { return r.Since > in.vantage.On }
	return len(in.moved) > 0 || slices.ContainsFunc(ly.References, isNewer)
}

// referredSince reports whether a column has become a reference after central's revision seq.
func (ly *Layer) referredSince(column int, seq uint64) bool {
	return slices.ContainsFunc(ly.References, func(r wire.Reference) bool {
		return r.Since > seq && slices.Contains(r.Columns, column)
	})
}

// Interpret returns the cells that must replace those of a row or patch, or nil,
// and what the numbers in its suspect columns would mean.
func (in *Interpreter) Interpret(ly *Layer, cells wire.Row) (meant wire.Row, guesses []wire.Guess) {
	for i, v := range cells {
		if !IsNumbers(v) {
			continue
		}
		parent := in.ledger.Layers.Get(in.ledger.Layers.KeysIn(ly, i))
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

// rewrite returns what a cell that holds keys of parent must be now, to mean the rows that its author meant.
func (in *Interpreter) rewrite(ly *Layer, column int, v wire.Value, parent *Layer) wire.Value {
	l := in.ledger
	if ly.Columns[column].Numbers == 0 || isList(v) {
		return replaceNumbers(v, func(n int64) int64 {
			if birth, moved := l.Moves.movedRow(parent, n, in.vantage); moved {
				return l.Numbers.Lookup(parent, birth).Key
			}
			return n
		})
	}
	if !ly.referredSince(column, in.vantage.On) {
		return v
	}
	if birth, moved := l.Moves.movedRow(parent, asInt(v).Num, in.vantage); moved {
		return birth
	}
	return l.Numbers.Owner(parent, asInt(v).Num)
}

// guess returns, for a cell that cannot be rewritten, the moved rows that its numbers may have meant.
func (in *Interpreter) guess(ly *Layer, column int, v wire.Value) (guesses []wire.Guess) {
	for _, parent := range in.moved {
		points := ly.Columns[column].Numbers == 0 && in.ledger.Layers.KeysIn(ly, column) == parent.ID
		if !points && !ly.Unexplained(column) {
			continue
		}
		g := wire.Guess{Column: column, Layer: parent.ID}
		for _, n := range NumbersIn(v) {
			if birth, moved := in.ledger.Moves.movedRow(parent, n, in.vantage); moved && len(g.Births) < wire.MaxColumns {
				g.Numbers = append(g.Numbers, n)
				g.Births = append(g.Births, birth)
			}
		}
		suspicion := Suspicion{Child: ly, Parent: parent, Column: column}
		if g.Births != nil && (points || in.verdicts.suspects(in.ledger.Suspects, suspicion, v)) {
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
	number := strconv.FormatInt(g.Numbers[0], 10)
	return reason.New(code, ly.Columns[g.Column].Name, number, ss.layers.Get(g.Layer).Name, ly.Name)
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
			// The guess no longer applies.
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
