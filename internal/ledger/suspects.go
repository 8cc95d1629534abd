package ledger

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A column that nothing explains is a suspect if its name or its values point at a
// layer. It is never rewritten on that guess: a number in it that moves is a question.

// Suspects finds the columns that may be references, though nothing says so.
type Suspects struct {
	*Node
	layers  *Layers
	base    *Base
	numbers *Numbers
}

// Unexplained reports whether nothing says what a column's numbers are.
func (ly *Layer) Unexplained(column int) bool {
	c := &ly.Columns[column]
	names := func(r wire.Reference) bool { return slices.Contains(r.Columns, column) }
	if c.Numbers != 0 || c.Unrelated || c.Dropped || c.Latest || c.Attachments != "" || c.Type == wire.TypeBool {
		return false
	}
	return !slices.ContainsFunc(ly.References, names) && !slices.ContainsFunc(ly.Pointers, names)
}

// IsWhole reports whether a column's type is one of whole numbers.
func IsWhole(c *wire.Column) bool {
	return c.Type == wire.TypeInt16 || c.Type == wire.TypeInt32 || c.Type == wire.TypeInt64
}

// evidence is what a column's values say of a layer.
type evidence struct {
	// values counts the numbers that were sampled, keys those that are the layer's keys,
	// and own those that only repeat their row's key.
	values, keys, own int
	// distinct holds the different numbers, and highest is the largest of them.
	distinct map[int64]bool
	highest  int64
}

// sampleRows bounds the rows that are read for evidence.
const sampleRows = 500

// weighValues samples a column, and counts how far its numbers look like keys of parent.
func (ss *Suspects) weighValues(ly *Layer, column int, parent *Layer) evidence {
	e := evidence{distinct: map[int64]bool{}}
	read := 0
	for _, r := range ss.base.All(ly) {
		read++
		if read > sampleRows {
			break
		}
		if r.Row == nil {
			continue
		}
		for _, n := range NumbersIn(r.Row[column]) {
			// People write 0 or -1 for "none".
			if n <= 0 {
				continue
			}
			e.values++
			e.distinct[n] = true
			e.highest = max(e.highest, n)
			// A value that was there when its layer was added cannot mean a row that was made since.
			owner := ss.numbers.Owner(parent, n)
			early := ss.IsCentral() && r.Seq == 0 && owner.Kind == wire.Birth && ly.Added <= parent.Added
			// A row that a restore has taken has its number before it is back.
			if !early && (owner.Kind == wire.Birth || ss.base.Get(parent, ss.numbers.IdentityAt(parent, n)).Known()) {
				e.keys++
			}
			if ly.Numbered && r.Row[ly.Key[0]].Num == n {
				e.own++
			}
		}
	}
	return e
}

// Suspicion is the question whether a column of Child holds keys of Parent.
type Suspicion struct {
	Child, Parent *Layer
	Column        int
}

// Verdicts remembers which columns are suspects, since finding out reads many rows.
type Verdicts map[Suspicion]bool

// suspects is [Suspects.IsSuspect], worked out once for each suspicion.
func (all Verdicts) suspects(ss *Suspects, s Suspicion, v wire.Value) bool {
	verdict, known := all[s]
	if !known {
		verdict = ss.IsSuspect(s.Child, s.Column, v, s.Parent)
		all[s] = verdict
	}
	return verdict
}

// IsSuspect reports whether an unexplained column, which now has the cell v, may hold a layer's keys.
func (ss *Suspects) IsSuspect(ly *Layer, column int, v wire.Value, parent *Layer) bool {
	name := ly.Columns[column].Name
	if parent.Columns[parent.Key[0]].Hidden {
		return false
	}
	if NamesLayer(name, ly, parent) {
		return true
	}
	namesOther := slices.ContainsFunc(ss.layers.Synced(), func(o *Layer) bool {
		return o != ly && NamesLayer(name, ly, o)
	})
	if namesOther || parent.Name == StylesTable {
		return false
	}
	e := ss.weighValues(ly, column, parent)
	if e.values == 0 {
		return v.Kind == wire.Int || isList(v)
	}
	if ly == parent && 2*e.own >= e.values {
		return false
	}
	// A few orphans do not clear it.
	return 4*e.keys >= 3*e.values
}

// LikelyRefers is a stricter test than [Suspects.IsSuspect], since a short list of codes looks like keys too.
func (ss *Suspects) LikelyRefers(ly *Layer, column int, parent *Layer) bool {
	const manyValues = 10
	c := &ly.Columns[column]
	if !ly.Unexplained(column) {
		return false
	}
	if NamesLayer(c.Name, ly, parent) && c.Type != wire.TypeText {
		return true
	}
	if !IsWhole(c) || parent.Rows < manyValues || ly == parent {
		return false
	}
	e := ss.weighValues(ly, column, parent)
	return e.keys == e.values && 2*e.own < e.values && len(e.distinct) >= manyValues && 2*e.highest >= parent.Rows
}

var (
	// keyWords matches what a name such as tree_id or fk_tree has besides the layer's.
	keyWords = lazy.Regexp(`^(fk|id|fid|ref)[\W_]+|[\W_]*(fk|ids?|fids?|ref|key)$`)
	plural   = lazy.Regexp(`(ies|es|s|e|y)$`)
	nonWord  = lazy.Regexp(`[^\pL\pN]+`)
)

// NamesLayer reports whether the name of a column of ly is that of parent, as people write a reference.
func NamesLayer(column string, ly, parent *Layer) bool {
	stem := func(name string) string { return plural().ReplaceAllString(nonWord().ReplaceAllString(name, ""), "") }
	named := stem(keyWords().ReplaceAllString(strings.ToLower(column), ""))
	table := strings.ToLower(parent.Name[strings.LastIndex(parent.Name, ".")+1:])
	return named != "" && named == stem(table) || named == "parent" && ly == parent
}
