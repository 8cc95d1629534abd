package check

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

var (
	token  = lazy.Regexp(`'(?:[^']|'')*'|"(?:[^"]|"")*"|\d+(?:\.\d+)?(?:e[-+]?\d+)?|[\pL_][\pL\pN_$]*|::|[-+*/<>=~!@#%^&|?]+|\S`)
	number = lazy.Regexp(`^-?\d+(\.\d+)?(e[-+]?\d+)?$`)
)

// parser reads a condition. Once it has failed, every step returns at once with a term of no meaning.
type parser struct {
	tokens  []string
	columns map[string]Column
	failed  bool
}

func (p *parser) fail() term {
	p.failed = true
	p.tokens = nil
	return term{}
}

func (p *parser) next() string {
	if len(p.tokens) == 0 {
		p.fail()
		return ""
	}
	first := p.tokens[0]
	p.tokens = p.tokens[1:]
	return first
}

// accept takes the words if they come next.
func (p *parser) accept(words ...string) bool {
	if len(p.tokens) < len(words) || !slices.Equal(p.tokens[:len(words)], words) {
		return false
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.fail()
	}
}

// expression needs no rules of precedence, since PostgreSQL puts parentheses around every operation.
func (p *parser) expression() term {
	if p.accept("NOT") {
		return p.logical("AND NOT", term{sql: "1", kind: Truth}, p.operand())
	}
	if p.accept("-") {
		return p.arithmetic("-", term{sql: "0", kind: Whole}, p.operand())
	}
	left := p.operand()
	for len(p.tokens) > 0 && !slices.Contains([]string{")", "]", ","}, p.tokens[0]) {
		left = p.operation(left)
	}
	return left
}

// operation reads an operator and what follows it.
func (p *parser) operation(left term) term {
	switch operator := p.next(); {
	case operator == "AND" || operator == "OR":
		return p.logical(operator, left, p.operand())
	case operator == "IS":
		return p.test(left)
	case operator == "=" && p.accept("ANY"):
		return p.membership("IN", left, p.operand())
	case operator == "<>" && p.accept("ALL"):
		return p.membership("NOT IN", left, p.operand())
	case slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, operator):
		return p.comparison(operator, left, p.operand())
	case operator == "+" || operator == "-" || operator == "*":
		return p.arithmetic(operator, left, p.operand())
	case operator == "~~":
		return p.like("GLOB", left, p.operand())
	case operator == "!~~":
		return p.like("NOT GLOB", left, p.operand())
	}
	return p.fail()
}

// test reads what follows IS.
func (p *parser) test(left term) term {
	is, isNot := "IS", "IS NOT"
	if p.accept("NOT") {
		is, isNot = isNot, is
	}
	switch {
	case p.accept("DISTINCT", "FROM"):
		return p.comparison(isNot, left, p.operand())
	case p.accept("NULL") && left.items == nil:
		return term{sql: "(" + left.sql + " " + is + " NULL)", kind: Truth}
	case p.accept("TRUE"):
		return p.comparison(is, left, term{sql: "1", kind: Truth})
	case p.accept("FALSE"):
		return p.comparison(is, left, term{sql: "0", kind: Truth})
	}
	return p.fail()
}

// operand reads a value with its casts.
func (p *parser) operand() term {
	t := p.value()
	for p.accept("::") {
		t = p.cast(t, p.typeName())
	}
	return t
}

// typeName reads the name of a type, and leaves out its schema and the brackets of an array.
func (p *parser) typeName() string {
	name := p.next()
	switch {
	case p.accept("."):
		name += "." + p.next()
	case p.accept("varying"), p.accept("precision"):
	}
	p.accept("[", "]")
	return name
}

func (p *parser) value() term {
	switch word := p.next(); {
	case p.failed:
		return term{}
	case word == "(":
		defer p.expect(")")
		return p.expression()
	case word == "ARRAY" && p.accept("["):
		return term{items: p.list("]")}
	case word == "TRIM" && p.accept("(", "BOTH", "FROM"):
		return p.call("btrim", p.list(")"))
	case word[0] == '\'':
		text := strings.ReplaceAll(word[1:len(word)-1], "''", "'")
		return term{sql: word, kind: Text, literal: &text}
	case number().MatchString(word):
		return numberTerm(word)
	case word == "true":
		return term{sql: "1", kind: Truth}
	case word == "false":
		return term{sql: "0", kind: Truth}
	case word == "NULL":
		return term{sql: word, kind: null}
	case p.accept("("):
		return p.call(strings.ToLower(word), p.list(")"))
	default:
		return p.column(word)
	}
}

func (p *parser) column(name string) term {
	if name[0] == '"' {
		name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	c, known := p.columns[name]
	if !known {
		return p.fail()
	}
	return columnTerm(c)
}

// list reads expressions up to a closing bracket.
func (p *parser) list(closing string) (items []term) {
	for more := true; more; more = p.accept(",") {
		items = append(items, p.expression())
	}
	p.expect(closing)
	return items
}
