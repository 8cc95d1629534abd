package ledger

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A column that nothing explains is a suspect if its name or its values point at a
// layer. It is never rewritten on that guess: a number in it that moves is a question.

// keysIn returns the numbered layer whose keys a column is known to hold, or 0.
func (l *Ledger) keysIn(ly *Layer, column int) wire.LayerID {
	if of := ly.Columns[column].Numbers; of != 0 {
		return of
	}
	for _, r := range ly.Pointers {
		parent, at := l.byID[r.Layer], slices.Index(r.Columns, column)
		if parent != nil && at >= 0 && r.To[at] >= 0 && r.To[at] < len(parent.Columns) {
			return parent.Columns[r.To[at]].Numbers
		}
	}
	return 0
}

// Unexplained reports whether nothing says what a column's numbers are.
func (ly *Layer) Unexplained(column int) bool {
	c := &ly.Columns[column]
	names := func(r wire.Reference) bool { return slices.Contains(r.Columns, column) }
	return c.Numbers == 0 && !c.Unrelated && !c.Dropped && !c.Latest && c.Attachments == "" && c.Type != wire.TypeBool &&
		!slices.ContainsFunc(ly.References, names) && !slices.ContainsFunc(ly.Pointers, names)
}

func isWhole(c *wire.Column) bool {
	return c.Type == wire.TypeInt16 || c.Type == wire.TypeInt32 || c.Type == wire.TypeInt64
}

// evidence is what a column's values say of a layer.
type evidence struct {
	// values counts the numbers that were sampled, keys those that are the layer's keys,
	// and own those that only repeat their row's key.
	values, keys, own int
	distinct          map[int64]bool
	highest           int64
}

// sampleRows bounds the rows that are read for evidence.
const sampleRows = 500

func (l *Ledger) weighValues(ly *Layer, column int, parent *Layer) evidence {
	e, read := evidence{distinct: map[int64]bool{}}, 0
	for _, r := range l.Records(ly) {
		if read++; read > sampleRows {
			break
		}
		if r.Row == nil {
			continue
		}
		for _, n := range numbersIn(r.Row[column]) {
			// People write 0 or -1 for "none".
			if n <= 0 {
				continue
			}
			e.values++
			e.distinct[n], e.highest = true, max(e.highest, n)
			// A value that was there when its layer was added cannot mean a row that was made since.
			owner := l.Owner(parent, n)
			early := l.IsCentral() && r.Seq == 0 && owner.Kind == wire.Birth && ly.Added <= parent.Added
			// A row that a restore has taken has its number before it is back.
			if !early && (owner.Kind == wire.Birth || l.Record(parent, l.IdentityAt(parent, n)).Known()) {
				e.keys++
			}
			if ly.Numbered && r.Row[ly.Key[0]].Num == n {
				e.own++
			}
		}
	}
	return e
}

type suspicion struct {
	child, parent *Layer
	column        int
}

// verdicts remembers which columns are suspects, since finding out reads many rows.
type verdicts map[suspicion]bool

func (all verdicts) suspects(l *Ledger, s suspicion, v wire.Value) bool {
	verdict, known := all[s]
	if !known {
		verdict = l.suspects(s.child, s.column, v, s.parent)
		all[s] = verdict
	}
	return verdict
}

// suspects reports whether an unexplained column, which now has the cell v, may hold a layer's keys.
func (l *Ledger) suspects(ly *Layer, column int, v wire.Value, parent *Layer) bool {
	name := ly.Columns[column].Name
	if parent.Columns[parent.Key[0]].Hidden {
		return false
	}
	if namesLayer(name, ly, parent) {
		return true
	}
	namesOther := slices.ContainsFunc(l.layers, func(o *Layer) bool { return o != ly && namesLayer(name, ly, o) })
	if namesOther || parent.Name == StylesTable {
		return false
	}
	e := l.weighValues(ly, column, parent)
	if e.values == 0 {
		return v.Kind == wire.Int || isList(v)
	}
	if ly == parent && 2*e.own >= e.values {
		return false
	}
	// A few orphans do not clear it.
	return 4*e.keys >= 3*e.values
}

// likelyRefers is a stricter test than suspects, since a short list of codes looks like keys too.
func (l *Ledger) likelyRefers(ly *Layer, column int, parent *Layer) bool {
	const manyValues = 10
	c := &ly.Columns[column]
	if !ly.Unexplained(column) {
		return false
	}
	if namesLayer(c.Name, ly, parent) && c.Type != wire.TypeText {
		return true
	}
	if !isWhole(c) || parent.Rows < manyValues || ly == parent {
		return false
	}
	e := l.weighValues(ly, column, parent)
	return e.keys == e.values && 2*e.own < e.values && len(e.distinct) >= manyValues && 2*e.highest >= parent.Rows
}

var (
	// keyWords matches what a name such as tree_id or fk_tree has besides the layer's.
	keyWords = regexp.MustCompile(`^(fk|id|fid|ref)[\W_]+|[\W_]*(fk|ids?|fids?|ref|key)$`)
	plural   = regexp.MustCompile(`(ies|es|s|e|y)$`)
	nonWord  = regexp.MustCompile(`[^\pL\pN]+`)
)

// namesLayer reports whether the name of a column of ly is that of parent, as people write a reference.
func namesLayer(column string, ly, parent *Layer) bool {
	stem := func(name string) string { return plural.ReplaceAllString(nonWord.ReplaceAllString(name, ""), "") }
	named := stem(keyWords.ReplaceAllString(strings.ToLower(column), ""))
	table := strings.ToLower(parent.Name[strings.LastIndex(parent.Name, ".")+1:])
	return named != "" && named == stem(table) || named == "parent" && ly == parent
}

// PostponedError says why an answer cannot be applied yet.
type PostponedError struct{ Reason string }

func (e *PostponedError) Error() string { return e.Reason }

// checkHeldSuspects keeps a unit's numbers from moving while a held layer's unsealed edits may
// hold them in a suspect column. Nothing could tell, later, which rows those had meant.
func (l *Ledger) checkHeldSuspects(parent *Layer) error {
	for _, ly := range l.layers {
		if l.IsCentral() || !l.HoldsBack(ly) {
			continue
		}
		for i, c := range ly.Columns {
			if ly.Unexplained(i) && (namesLayer(c.Name, ly, parent) || isWhole(&c) && l.suspects(ly, i, wire.IntValue(1), parent)) {
				return &PostponedError{fmt.Sprintf("new rows of %s need other numbers, and the column %s of %s, which is held, may refer to them; "+
					"release that layer, and run this again", parent.Name, c.Name, ly.Name)}
			}
		}
	}
	return nil
}
