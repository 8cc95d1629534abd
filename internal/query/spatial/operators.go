package spatial

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// foldOperators makes one operand of each sum, product and concatenation, in the order in which SQLite binds them.
func foldOperators(terms []*term) []*term {
	for at := len(terms) - 2; at >= 0; at-- {
		if terms[at].is("-", "+", "~") && !termAt(terms, at-1).isOperand && terms[at+1].isOperand {
			terms = slices.Replace(terms, at, at+2, joined(terms[at+1].of, terms[at], asNumber(terms[at+1])))
		}
	}
	for _, level := range [][]string{{"COLLATE"}, {"||", "->", "->>"}, {"*", "/", "%"}, {"+", "-"}, {"&", "|", "<<", ">>"}} {
		var folded []*term
		for _, right := range terms {
			last := len(folded) - 1
			if right.isOperand && termAt(folded, last).is(level...) && termAt(folded, last-1).isOperand {
				folded, right = folded[:last-1], operation(folded[last-1], folded[last], right)
			}
			folded = append(folded, right)
		}
		terms = folded
	}
	return terms
}

func joined(of wire.Type, terms ...*term) *term { return &term{inner: terms, isOperand: true, of: of} }

func operation(left, operator, right *term) *term {
	_, leftIsText := left.literal()
	_, rightIsText := right.literal()
	switch {
	case operator.is("COLLATE", "->", "->>"):
		return joined("", left, operator, right)
	case operator.is("||"):
		return joined(wire.TypeText, asText(left), operator, asText(right))
	case operator.is("-") && (left.of == wire.TypeDate || leftIsText) && right.of == wire.TypeDate,
		operator.is("-") && left.of == wire.TypeDate && rightIsText:
		return callOf("satchel_days_between", wire.TypeInt64, left, right)
	case operator.is("+", "-") && left.of == wire.TypeDate:
		days := &term{text: "(", inner: []*term{asNumber(right)}, end: ")"}
		return callOf("satchel_add_days", wire.TypeDate, left, joined("", operator, days))
	case operator.is("+") && right.of == wire.TypeDate:
		return callOf("satchel_add_days", wire.TypeDate, right, asNumber(left))
	}
	left, right = asNumber(left), asNumber(right)
	return joined(either(left.of, right.of), left, operator, right)
}

// asNumber has a query fail on an operand that is no number, of which SQLite would take the first digits.
func asNumber(t *term) *term {
	if isNumber(t.of) {
		return t
	}
	return callOf("satchel_number", wire.TypeDecimal, t)
}

func asText(t *term) *term {
	switch _, isText := t.literal(); {
	case isText || t.of == wire.TypeText:
		return t
	case t.of == wire.TypeBool:
		return callOf("satchel_truth_text", wire.TypeText, t)
	case isTime(t.of):
		return callOf("satchel_time_text", wire.TypeText, t)
	}
	return callOf("as_text", wire.TypeText, t)
}

// comparison rewrites the operands of the term at a place, if that compares them.
func (ty *typing) comparison(terms []*term, at int) {
	left, right := at-1, at+1
	if termAt(terms, left).is("NOT") {
		left--
	}
	for terms[at].is("IS") && termAt(terms, right).is("NOT", "DISTINCT", "FROM") {
		right++
	}
	a, b := termAt(terms, left), termAt(terms, right)
	switch operator := terms[at]; {
	case !a.isOperand || !b.isOperand:
	case operator.is("=", "==", "<>", "!=", "<", "<=", ">", ">=", "IS"):
		if !slices.Contains([]string{"null", "true", "false"}, b.name()) {
			ty.comparable([]*term{a, b})
		}
	case operator.is("BETWEEN"):
		ty.comparable([]*term{a, b, termAt(terms, right+2)})
	case operator.is("IN") && b.text == "(" && !slices.ContainsFunc(b.inner, func(t *term) bool { return t.is("SELECT", "VALUES") }):
		ty.comparable(append(wholeItems(items(b.inner)), a))
	case operator.is("LIKE"):
		pattern, _ := b.literal()
		*a, *b = *callOf("lower", wire.TypeText, asText(a)), *callOf("lower", wire.TypeText, b)
		// Any other backslash stands for itself, as in a path.
		if (strings.Contains(pattern, `\_`) || strings.Contains(pattern, `\%`)) && !termAt(terms, right+1).is("ESCAPE") {
			b.end += ` ESCAPE '\'`
		}
	}
}

// comparable has some operands compare by their type.
func (ty *typing) comparable(operands []*term) {
	if slices.ContainsFunc(operands, func(t *term) bool { return !t.isOperand }) || !isTime(ty.alike(operands)) {
		return
	}
	// Columns have a collation for that, with which SQLite can index a join.
	if slices.ContainsFunc(operands, func(t *term) bool { return !t.isColumn || !isTime(t.of) }) {
		for _, t := range operands {
			*t = *callOf("satchel_time_key", wire.TypeText, t)
		}
	}
}

var truthValues = map[string]string{
	"true": "1", "t": "1", "yes": "1", "y": "1", "on": "1", "1": "1", "false": "0", "f": "0", "no": "0", "n": "0", "off": "0", "0": "0",
}

// alike returns the type that some operands share, and gives it to those that are in quotes.
func (ty *typing) alike(operands []*term) (shared wire.Type) {
	for _, t := range operands {
		shared = either(shared, t.of)
	}
	for _, t := range operands {
		text, isText := t.literal()
		truth, isTruth := truthValues[strings.ToLower(text)]
		switch {
		case !isText:
		case shared == wire.TypeBool && isTruth:
			t.text = truth
		case isNumber(shared) && number().MatchString(strings.TrimPrefix(text, "-")):
			t.text = text
		case isNumber(shared) || shared == wire.TypeBool:
			// A choice between a number and a text, as in coalesce(height, 'unknown'), has no type.
			return wire.TypeAny
		}
	}
	return shared
}
