package spatial

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// SQLite knows the type of a column, and forgets it in any expression. It would then take a date for its year, or compare a time
// as text, with no error. So the types are worked out here, and the operators that depend on them are rewritten (operators.go).

// typing is one pass over a query.
type typing struct {
	// columns has the type of each name that the inputs have, and aliases of each that the query gives.
	columns, aliases map[string]wire.Type
	err              error
}

// withTypes returns the SQL with the meaning that its values' types give it in PostgreSQL.
func withTypes(tokens []string, inputs []*Input) ([]string, error) {
	ty := &typing{columns: map[string]wire.Type{}, aliases: map[string]wire.Type{}}
	for _, in := range inputs {
		for _, c := range in.Columns {
			declare(ty.columns, strings.ToLower(c.Name), c.Type)
		}
	}
	// An alias is often used before it is given, and may be given in terms of another.
	const mostPasses = 16
	var terms []*term
	for range mostPasses {
		before := maps.Clone(ty.aliases)
		terms = ty.sequence(termsOf(tokens))
		if maps.Equal(before, ty.aliases) {
			break
		}
	}
	var sql strings.Builder
	writeTerms(&sql, terms)
	return tokenize(sql.String()), ty.err
}

func isTime(t wire.Type) bool {
	return t == wire.TypeDate || t == wire.TypeInstant || t == wire.TypeWallTime
}

func isNumber(t wire.Type) bool {
	return t != wire.TypeBool && (affinities[t] == "INTEGER" || affinities[t] == "REAL")
}

// either returns the type of a value that has one of two. A time wins, since anything else that is taken for one is refused.
func either(a, b wire.Type) wire.Type {
	switch {
	case a == b || a == "" || b == "":
		return cmp.Or(a, b)
	case isTime(a) && isTime(b):
		return wire.TypeWallTime
	case isTime(a):
		return a
	case isTime(b):
		return b
	case isNumber(a) && isNumber(b) && (affinities[a] == "INTEGER" || a == wire.TypeDecimal && affinities[b] == "REAL"):
		return b
	case isNumber(a) && isNumber(b):
		return a
	}
	return wire.TypeAny
}

func declare(names map[string]wire.Type, name string, t wire.Type) {
	if name != "" {
		names[name] = either(names[name], t)
	}
}

// sequence types and rewrites the terms within one pair of brackets.
func (ty *typing) sequence(terms []*term) []*term {
	for _, t := range terms {
		t.inner = ty.sequence(t.inner)
		ty.operand(t)
	}
	terms = foldOperators(terms)
	for at, t := range terms {
		ty.comparison(terms, at)
		if t.is("SELECT") {
			for _, item := range items(terms[at:]) {
				if len(item) > 1 {
					declare(ty.aliases, item[len(item)-1].name(), typeOfItem(item))
				}
			}
		}
		// WITH t (a, b) AS (SELECT …) gives its aliases by their places.
		if t.function() != "" && termAt(terms, at+1).is("AS") {
			columns := items(termAt(terms, at+2).inner)
			for n, item := range items(t.inner) {
				if n < len(columns) {
					declare(ty.aliases, termAt(item, 0).name(), typeOfItem(columns[n]))
				}
			}
		}
	}
	return terms
}

// typeOfItem returns that of an argument or of a result's column, which may have an alias.
func typeOfItem(item []*term) wire.Type {
	if len(item) == 1 || len(item) == 2 && item[1].isOperand || len(item) == 3 && item[1].is("AS") {
		return item[0].of
	}
	return ""
}

// choosers are the functions that give one of their arguments, and results has the types of some others.
var (
	choosers = strings.Fields("min max coalesce ifnull nullif")
	windowed = strings.Fields("first_value last_value nth_value lag lead abs sum")
	results  = map[string]wire.Type{
		"date": wire.TypeDate, "as_date": wire.TypeDate, "datetime": wire.TypeWallTime, "as_real": wire.TypeDecimal,
		"as_integer": wire.TypeInt64, "count": wire.TypeInt64, "length": wire.TypeInt64, "round": wire.TypeDecimal, "avg": wire.TypeDecimal,
		"st_area": wire.TypeFloat64, "st_length": wire.TypeFloat64, "st_distance": wire.TypeFloat64, "st_perimeter": wire.TypeFloat64,
		"st_x": wire.TypeFloat64, "st_y": wire.TypeFloat64,
	}
)

// operand gives a term its type, once its inner terms have theirs.
func (ty *typing) operand(t *term) {
	args := items(t.arguments())
	switch function := t.function(); {
	case t.name() != "":
		t.of = either(ty.columns[t.name()], ty.aliases[t.name()])
		t.isColumn = ty.aliases[t.name()] == "" && t.of != ""
	case t.text == "(" && len(args) == 1, slices.Contains(windowed, function):
		t.of = typeOfItem(args[0])
	case t.end == "END":
		ty.comparable(append(t.inner[:1:1], following(t.inner, "WHEN")...))
		t.of = ty.alike(following(t.inner, "THEN", "ELSE"))
	case slices.Contains(choosers, function):
		t.of = ty.alike(wholeItems(args))
	case function == "iif":
		t.of = ty.alike(wholeItems(args[1:]))
	case function == "cast":
		ty.cast(t)
	case function == "as_text" && len(args[0]) == 1:
		*t = *asText(args[0][0])
	case function == "as_integer" && (typeOfItem(args[0]) == wire.TypeFloat32 || typeOfItem(args[0]) == wire.TypeFloat64):
		*t = *callOf("satchel_round_to_even", wire.TypeInt64, args[0][0])
	default:
		t.of = cmp.Or(t.of, results[function])
	}
}

// wholeItems returns those that are one term each.
func wholeItems(list [][]*term) (terms []*term) {
	for _, item := range list {
		if len(item) == 1 {
			terms = append(terms, item[0])
		}
	}
	return terms
}

// following returns the terms of a CASE that are all there is after one of some keywords.
func following(terms []*term, words ...string) (found []*term) {
	for at, t := range terms {
		if termAt(terms, at-1).is(words...) && termAt(terms, at+1).is("WHEN", "THEN", "ELSE", "") {
			found = append(found, t)
		}
	}
	return found
}

// cast rewrites a CAST to a type that SQLite does not have, and would take for a number.
func (ty *typing) cast(t *term) {
	as := slices.IndexFunc(t.inner, func(t *term) bool { return t.is("AS") })
	to := cmp.Or(termAt(t.inner, as+1).name(), termAt(t.inner, as+1).function())
	switch {
	case slices.Contains([]string{"int", "integer", "bigint", "smallint", "blob"}, to):
	case casts[to] != "":
		*t = term{text: casts[to] + "(", inner: t.inner[:as], end: ")", isOperand: true}
		ty.operand(t)
	default:
		ty.err = refuse("a query cannot cast to %s; it knows integer, numeric, text, date, geometry and geography", to)
	}
}
