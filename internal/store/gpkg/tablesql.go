package gpkg

import (
	"slices"
	"strings"
	"unicode"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// SQLite cannot alter a column's constraints. It lets a program edit the table's SQL instead, which this file takes apart.

// tableSQL is a CREATE TABLE statement.
type tableSQL struct {
	// head ends with the opening bracket, and tail starts with the closing one.
	head, tail string
	parts      []tablePart
}

// tablePart defines a column, or is a constraint of the whole table and has no name.
type tablePart struct {
	// name is as the SQL spells it, and rest is what follows, without the rules.
	name, rest string
	// rules are its NOT NULL, DEFAULT and CHECK clauses, none of which has an index behind it.
	rules []string
}

var (
	tableConstraint = lazy.Regexp(`(?i)^(CONSTRAINT|PRIMARY|UNIQUE|CHECK|FOREIGN)\b`)
	firstName       = lazy.Regexp("^(?:(?:\"x*\")+|(?:`x*`)+|\\[x*\\]|(?:'x*')+|\\S+)")
	// A rule is found in masked SQL. SET DEFAULT is matched only so that its second word is not.
	rule = lazy.Regexp(`(?i)\bSET\s+DEFAULT\b|\b(?:CONSTRAINT\s+\S+\s+)?` +
		`(?:NOT\s+NULL(?:\s+ON\s+CONFLICT\s+\w+)?|DEFAULT\b\s*(?:\(x*\)|[^\s(]+)|CHECK\s*\(x*\))`)
)

// mask returns sql with x for each byte that is within quotes, or within more than depth brackets.
func mask(sql string, depth int) string {
	masked := []byte(quotedOrComment().ReplaceAllStringFunc(sql, func(s string) string {
		return s[:1] + strings.Repeat("x", len(s)-2) + s[len(s)-1:]
	}))
	level := 0
	for i, b := range masked {
		if b == ')' {
			level--
		}
		if level > depth {
			masked[i] = 'x'
		}
		if b == '(' {
			level++
		}
	}
	return string(masked)
}

// parseTable takes apart the SQL that SQLite has stored for a table.
func parseTable(sql string) tableSQL {
	sql = quotedOrComment().ReplaceAllStringFunc(sql, func(s string) string {
		if s[0] == '-' || s[0] == '/' {
			return " "
		}
		return s
	})
	masked := mask(sql, 1)
	start, end := strings.Index(masked, "(")+1, strings.LastIndex(masked, ")")
	t := tableSQL{head: sql[:start], tail: sql[max(start, end):]}
	for part := range strings.SplitSeq(masked[start:max(start, end)], ",") {
		t.parts = append(t.parts, parsePart(strings.TrimSpace(sql[start:start+len(part)])))
		start += len(part) + 1
	}
	return t
}

func parsePart(sql string) (p tablePart) {
	masked := mask(sql, 0)
	at := 0
	if !tableConstraint().MatchString(masked) {
		at = len(firstName().FindString(masked))
		p.name = sql[:at]
	}
	var rest []string
	offset := at
	for _, found := range rule().FindAllStringIndex(masked[offset:], -1) {
		from, to := offset+found[0], offset+found[1]
		if !strings.HasPrefix(foldName(masked[from:to]), "set") {
			rest = append(rest, strings.TrimSpace(sql[at:from]))
			p.rules = append(p.rules, sql[from:to])
			at = to
		}
	}
	p.rest = joinWords(append(rest, strings.TrimSpace(sql[at:])))
	return p
}

func joinWords(words []string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// column returns the part that defines a column, or nil.
func (t *tableSQL) column(name string) *tablePart {
	for i, p := range t.parts {
		bracketed := "[" + name + "]"
		backquoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		spells := func(spelling string) bool { return sameName(p.name, spelling) }
		if slices.ContainsFunc([]string{name, ident(name), quote(name), bracketed, backquoted}, spells) {
			return &t.parts[i]
		}
	}
	return nil
}

// isCheck reports whether the part is nothing but a CHECK of the whole table.
func (p tablePart) isCheck() bool { return p.name == "" && p.rest == "" }

func (t tableSQL) String() string {
	parts := make([]string, len(t.parts))
	for i, p := range t.parts {
		parts[i] = joinWords(append([]string{p.name, p.rest}, p.rules...))
	}
	return t.head + strings.Join(parts, ", ") + t.tail
}

// ruleKind returns "not", "default" or "check".
func ruleKind(sql string) string {
	words := strings.FieldsFunc(foldName(mask(sql, 0)), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`('"-+`, r) })
	kinds := []string{"not", "default", "check"}
	return words[slices.IndexFunc(words, func(word string) bool { return slices.Contains(kinds, word) })]
}
