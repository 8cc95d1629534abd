package spatial

import (
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// term is an operand of the SQL, or a keyword or an operator between those. SQLite has checked the grammar by then.
type term struct {
	// Its SQL is text, the inner terms, and end.
	text  string
	inner []*term
	end   string

	isOperand bool
	// of is an operand's type, or empty if that is not known.
	of wire.Type
	// isColumn marks a column of an input, which has its collation.
	isColumn bool
}

var keywords = strings.Fields(`ALL AND AS BETWEEN BY COLLATE DISTINCT ELSE ESCAPE EXCEPT EXISTS FROM GLOB GROUP HAVING IN INTERSECT IS
	ISNULL JOIN LIKE LIMIT NOT NOTNULL ON OR ORDER SELECT THEN UNION USING VALUES WHEN WHERE WITH`)

// is reports whether a term is one of some keywords or operators.
func (t *term) is(words ...string) bool {
	return !t.isOperand && slices.Contains(words, strings.ToUpper(t.text))
}

// function returns, in lower case, the name of the one that a term calls.
func (t *term) function() string {
	if called, isCall := strings.CutSuffix(t.text, "("); isCall {
		return strings.ToLower(called)
	}
	return ""
}

// name returns, in lower case, the last part of the name that a term is, or "".
func (t *term) name() string {
	if !t.isOperand || t.end != "" || t.inner != nil || !name().MatchString(t.text) {
		return ""
	}
	parts := tokenize(t.text)
	return strings.ToLower(strings.Trim(parts[len(parts)-1], "\"`[]"))
}

// literal returns what a term has in single quotes.
func (t *term) literal() (text string, ok bool) {
	return strings.Trim(t.text, "'"), strings.HasPrefix(t.text, "'")
}

func termAt(terms []*term, at int) *term {
	if at < 0 || at >= len(terms) {
		return &term{}
	}
	return terms[at]
}

func callOf(function string, result wire.Type, args ...*term) *term {
	call := &term{text: function + "(", end: ")", isOperand: true, of: result}
	for n, arg := range args {
		if n > 0 {
			call.inner = append(call.inner, &term{text: ","})
		}
		call.inner = append(call.inner, new(*arg))
	}
	return call
}

// items returns the parts of a list, or the columns of the first SELECT.
func items(terms []*term) (list [][]*term) {
	if start := slices.IndexFunc(terms, func(t *term) bool { return t.is("SELECT") }); start >= 0 {
		terms = terms[start+1:]
	}
	list = [][]*term{nil}
	for at, t := range terms {
		switch {
		case t.is("FROM") && !termAt(terms, at-1).is("DISTINCT"), t.is("WHERE", "GROUP", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT"):
			return list
		case t.is(","):
			list = append(list, nil)
		case at > 0 || !t.is("DISTINCT", "ALL"):
			list[len(list)-1] = append(list[len(list)-1], t)
		}
	}
	return list
}

// parser reads tokens into terms.
type parser struct {
	tokens []string
	at     int
}

func termsOf(tokens []string) []*term {
	p := &parser{tokens: slices.DeleteFunc(slices.Clone(tokens), func(t string) bool { return t == " " })}
	return p.until("")
}

func (p *parser) next() string {
	p.at++
	return tokenAt(p.tokens, p.at-1)
}

func (p *parser) takes(token string) bool {
	if !strings.EqualFold(tokenAt(p.tokens, p.at), token) {
		return false
	}
	p.at++
	return true
}

func (p *parser) until(end string) (terms []*term) {
	for p.at < len(p.tokens) {
		// A column may have the name "end".
		last := termAt(terms, len(terms)-1)
		if mayEnd := end != "END" || last.isOperand || last.is("ISNULL", "NOTNULL"); mayEnd && p.takes(end) {
			break
		}
		terms = append(terms, p.term())
	}
	return terms
}

func (p *parser) term() *term {
	t := &term{text: p.next(), isOperand: true}
	switch upper := strings.ToUpper(t.text); {
	case upper == "(":
		t.inner, t.end = p.until(")"), ")"
	case upper == "CASE":
		t.inner, t.end = p.until("END"), "END"
	case slices.Contains(keywords, upper):
		t.isOperand = false
	case name().MatchString(upper):
		p.afterName(t)
	case number().MatchString(upper):
		t.of = wire.TypeDecimal
	default:
		t.isOperand = upper[0] == '\''
	}
	return t
}

// afterName reads the further parts of a name, or the rest of a call.
func (p *parser) afterName(t *term) {
	for p.takes(".") {
		t.text += "." + p.next()
	}
	if !p.takes("(") {
		return
	}
	t.text, t.inner, t.end = t.text+"(", p.until(")"), ")"
	for _, clause := range []string{"FILTER", "OVER"} {
		follows := tokenAt(p.tokens, p.at+1)
		isWindow := clause == "OVER" && name().MatchString(follows) && !slices.Contains(keywords, strings.ToUpper(follows))
		if (follows == "(" || isWindow) && p.takes(clause) {
			// The clause's own terms stay within the call's, so that they are rewritten too.
			t.inner = append(t.inner, &term{text: t.end}, &term{text: clause})
			t.end = p.next()
			if !isWindow {
				t.inner = slices.Concat(t.inner, []*term{{text: t.end}}, p.until(")"))
				t.end = ")"
			}
		}
	}
}

// arguments returns the terms between a call's own brackets.
func (t *term) arguments() []*term {
	if end := slices.IndexFunc(t.inner, func(t *term) bool { return t.is(")") }); end >= 0 {
		return t.inner[:end]
	}
	return t.inner
}

func writeTerms(out *strings.Builder, terms []*term) {
	for _, t := range terms {
		out.WriteString(t.text + " ")
		writeTerms(out, t.inner)
		out.WriteString(t.end + " ")
	}
}
