// Package check translates the plain CHECK constraints of PostgreSQL into SQLite's dialect.
//
// A translation must never refuse a row that PostgreSQL takes, or an editor could not save it. So this knows a small
// part of the language, in which both engines agree, and gives up on all else.
package check

import (
	"strconv"
	"strings"
)

// Kind is what an expression yields, as far as the translation depends on that.
type Kind int

// The kinds. A value of kind Other can only be tested for NULL.
const (
	Other Kind = iota
	Whole
	Number
	Truth
	Text
	// Padded is text in which spaces at the end do not count.
	Padded
	Date
	Time
	null
)

// Column is one that a check may name.
type Column struct {
	Place int
	Kind  Kind
	// Scale is the number of decimals to which PostgreSQL rounds a value before it checks it, or -1.
	Scale int
}

// term is a translated expression. Each column in its SQL is a place between two marks.
type term struct {
	sql  string
	kind Kind
	// literal is set for a string, whose cast says what it is.
	literal *string
	// items is set for an array.
	items []term
}

// mark cannot be in PostgreSQL's text.
const mark = "\x00"

// Translate takes a condition as pg_get_expr prints it, with all its parentheses. It returns SQLite's condition, cut
// where it names a column, and the places of those columns. ok is false if the condition cannot be translated.
func Translate(condition string, columns map[string]Column) (sql []string, places []int, ok bool) {
	p := &parser{tokens: token().FindAllString(condition, -1), columns: columns}
	whole := p.expression()
	if p.failed || len(p.tokens) > 0 || whole.kind != Truth {
		return nil, nil, false
	}
	for n, piece := range strings.Split(whole.sql, mark) {
		if n%2 == 0 {
			sql = append(sql, piece)
			continue
		}
		place, _ := strconv.Atoi(piece) // columnTerm wrote it
		places = append(places, place)
	}
	return sql, places, places != nil
}

func columnTerm(c Column) term {
	t := term{sql: mark + strconv.Itoa(c.Place) + mark, kind: c.Kind}
	switch {
	case c.Kind == Padded:
		t.sql = "rtrim(" + t.sql + ")"
	case c.Kind == Time:
		t.sql = "julianday(" + t.sql + ")"
	case c.Kind == Number && c.Scale >= 0:
		t.sql = "round(" + t.sql + ", " + strconv.Itoa(c.Scale) + ")"
	}
	return t
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
