package check

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// These make SQLite's term for each operation that it does as PostgreSQL does.

func (k Kind) isNumber() bool { return k == Whole || k == Number }
func (k Kind) isText() bool   { return k == Text || k == Padded }

func numberTerm(digits string) term {
	if strings.ContainsAny(digits, ".e") {
		return term{sql: "(" + digits + ")", kind: Number}
	}
	return term{sql: "(" + digits + ")", kind: Whole}
}

func join(left term, operator string, right term, kind Kind) term {
	return term{sql: "(" + left.sql + " " + operator + " " + right.sql + ")", kind: kind}
}

func (p *parser) logical(operator string, left, right term) term {
	if left.kind != Truth || right.kind != Truth {
		return p.fail()
	}
	return join(left, operator, right, Truth)
}

// alike reports whether both engines find the same two values equal.
func alike(a, b Kind) bool {
	return a != Other && b != Other && (a == b || a == null || b == null || a.isNumber() && b.isNumber() || a.isText() && b.isText())
}

func (p *parser) comparison(operator string, left, right term) term {
	// The order of texts depends on a collation, and that of labels on their enum.
	orders := operator != "<>" && strings.ContainsAny(operator, "<>")
	if !alike(left.kind, right.kind) || orders && left.kind.isText() {
		return p.fail()
	}
	return join(left, operator, right, Truth)
}

func (p *parser) membership(operator string, left, array term) term {
	if array.items == nil || slices.ContainsFunc(array.items, func(item term) bool { return !alike(left.kind, item.kind) }) {
		return p.fail()
	}
	return join(left, operator, term{sql: "(" + listSQL(array.items) + ")"}, Truth)
}

func listSQL(items []term) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = item.sql
	}
	return strings.Join(parts, ", ")
}

func (p *parser) arithmetic(operator string, left, right term) term {
	switch {
	case left.kind == Whole && right.kind == Whole:
		return join(left, operator, right, Whole)
	case left.kind.isNumber() && right.kind.isNumber():
		// Decimals add up exactly, and SQLite's doubles only nearly.
		return term{sql: "round(" + join(left, operator, right, Number).sql + ", 9)", kind: Number}
	}
	return p.fail()
}

// SQLite's LIKE ignores letter case, so a pattern becomes one for GLOB.
var globPattern = strings.NewReplacer(`\%`, "%", `\_`, "_", `\\`, `\`, "%", "*", "_", "?", "*", "[*]", "?", "[?]", "[", "[[]")

var plainPattern = lazy.Regexp(`^([^\\]|\\[%_\\])*$`)

func (p *parser) like(operator string, left, pattern term) term {
	if left.kind != Text || pattern.literal == nil || !plainPattern().MatchString(*pattern.literal) {
		return p.fail()
	}
	return join(left, operator, term{sql: quote(globPattern.Replace(*pattern.literal))}, Truth)
}

func (p *parser) call(function string, arguments []term) term {
	first := arguments[0]
	single := len(arguments) == 1
	unlike := func(other term) bool { return !alike(first.kind, other.kind) }
	switch {
	case single && first.kind.isText() && slices.Contains([]string{"length", "char_length", "character_length"}, function):
		return term{sql: "length(" + first.sql + ")", kind: Whole}
	case single && first.kind.isText() && function == "btrim":
		return term{sql: "trim(" + first.sql + ")", kind: Text}
	case single && first.kind.isNumber() && function == "abs":
		return term{sql: "abs(" + first.sql + ")", kind: first.kind}
	case !single && function == "coalesce" && !slices.ContainsFunc(arguments, unlike):
		return term{sql: "coalesce(" + listSQL(arguments) + ")", kind: first.kind}
	case function == "num_nonnulls":
		count := term{sql: "0", kind: Whole}
		for _, argument := range arguments {
			count = join(count, "+", term{sql: "(" + argument.sql + " IS NOT NULL)"}, Whole)
		}
		return count
	}
	return p.fail()
}

var (
	wholeTypes  = []string{"smallint", "integer", "bigint"}
	numberTypes = []string{"numeric", "double"}
	textTypes   = []string{"text", "character"}
	plainDate   = lazy.Regexp(`^\d{4}-\d\d-\d\d$`)
)

// cast allows the casts that change no value.
func (p *parser) cast(t term, to string) term {
	switch {
	case t.items != nil:
		for i, item := range t.items {
			t.items[i] = p.cast(item, to)
		}
	case t.literal != nil:
		return p.castLiteral(t, to)
	case t.kind == null, t.kind == Whole && slices.Contains(wholeTypes, to):
	case t.kind.isNumber() && slices.Contains(numberTypes, to):
		t.kind = Number
	case t.kind.isText() && slices.Contains(textTypes, to):
		t.kind = Text
	default:
		return p.fail()
	}
	return t
}

// castLiteral reads a string as a value of a type.
func (p *parser) castLiteral(t term, to string) term {
	switch {
	case slices.Contains(wholeTypes, to) || slices.Contains(numberTypes, to):
		if !number().MatchString(*t.literal) {
			return p.fail()
		}
		return numberTerm(*t.literal)
	case to == "date" && plainDate().MatchString(*t.literal):
		return term{sql: t.sql, kind: Date}
	case to == "bpchar":
		return term{sql: quote(strings.TrimRight(*t.literal, " ")), kind: Padded}
	}
	// The other type is a text or an enum, or else the column that it is compared with has a kind that is unlike Text.
	return t
}
