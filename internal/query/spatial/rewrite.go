package spatial

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// SQLite cannot use an index for a function of two geometries. So the SQL is rewritten, as a list of tokens.

const digits = `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`

var (
	token = lazy.Regexp(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|\s+|(?:'[^']*')+|(?:"[^"]*")+|` + "(?:`[^`]*`)+" +
		`|\[[^\]]*\]|[xX]'[^']*'|` + digits + `\w*|[\w$[:^ascii:]]+|::|->>?|<[=<>]|>[=>]|[=!]=|\|\||.`)
	number = lazy.Regexp(`^(?:` + digits + `|0[xX]\w+)$`)
	// A name may be a keyword too.
	name      = lazy.Regexp(`^(?:[A-Za-z_"\[[:^ascii:]]|` + "`)")
	predicate = lazy.Regexp(`(?i)^ST_(?:Intersects|Within|Contains|Covers|CoveredBy|Touches|Crosses|Overlaps|DWithin)$`)
)

// tokenize gives one space for each run of spaces and comments.
func tokenize(sql string) (tokens []string) {
	for _, t := range token().FindAllString(strings.TrimPrefix(sql, "\ufeff"), -1) {
		if strings.HasPrefix(t, "--") || strings.HasPrefix(t, "/*") || strings.TrimSpace(t) == "" {
			t = " "
		}
		if strings.EqualFold(t, "ILIKE") {
			t = "LIKE"
		}
		if t != " " || len(tokens) > 0 && tokens[len(tokens)-1] != " " {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func isBlank(sql string) bool { return strings.Trim(sql, " ;") == "" }

func readsOnly(tokens []string) bool {
	return len(tokens) > 0 && slices.Contains([]string{"SELECT", "WITH", "VALUES"}, strings.ToUpper(tokens[0]))
}

func nesting(token string) int { return map[string]int{"(": 1, ")": -1}[token] }

// arguments returns those of the call whose name is the first token, and how many tokens it has, or 0 if it is none.
func arguments(tokens []string) (args [][]string, length int) {
	start := 1
	if len(tokens) > 1 && tokens[1] == " " {
		start++
	}
	if start >= len(tokens) || tokens[start] != "(" {
		return nil, 0
	}
	from, depth := start+1, 0
	for at := start; at < len(tokens); at++ {
		depth += nesting(tokens[at])
		if depth == 0 || depth == 1 && tokens[at] == "," {
			args = append(args, tokens[from:at])
			from = at + 1
		}
		if depth == 0 {
			return args, at + 1
		}
	}
	return nil, 0
}

// withIndexTerms adds, to each predicate that a column is an argument of, a term that says the same of their bounds
// in a form that SQLite finds an index for.
func withIndexTerms(tokens []string) (string, error) {
	var out strings.Builder
	for at := 0; at < len(tokens); at++ {
		var args [][]string
		var length int
		if predicate().MatchString(tokens[at]) {
			args, length = arguments(tokens[at:])
		}
		if len(args) < 2 {
			out.WriteString(tokens[at])
			continue
		}
		texts := make([]string, len(args))
		for n, arg := range args {
			var err error
			if texts[n], err = withIndexTerms(arg); err != nil {
				return "", err
			}
		}
		distance := strings.Join(texts[2:], ",")
		out.WriteString("(" + tokens[at] + "(" + strings.Join(texts, ",") + ")")
		out.WriteString(indexTerm(args[0], texts[1], distance) + indexTerm(args[1], texts[0], distance) + ")")
		at += length - 1
		if out.Len() > 8*wire.MaxSQL {
			return "", refuse("the query nests its spatial conditions too deeply")
		}
	}
	return out.String(), nil
}

// indexTerm returns the term by which an argument's bounds come within a distance of another's, or "" if it is no column.
func indexTerm(arg []string, other, distance string) string {
	arg = slices.DeleteFunc(slices.Clone(arg), func(t string) bool { return t == " " })
	if inner, length := arguments(arg); len(inner) == 1 && length == len(arg) && strings.EqualFold(arg[0], "geography") {
		arg, other = inner[0], "geography("+other+")"
	}
	isColumn := len(arg) == 1 || len(arg) == 3 && arg[1] == "."
	if !isColumn || !name().MatchString(arg[0]) {
		return ""
	}
	if distance == "" {
		distance = "0"
	}
	const term = " AND %s IN (SELECT satchel_source FROM %s(%s, %s))"
	return fmt.Sprintf(term, sourceSQL(strings.Join(arg, "")), nearFunction, other, distance)
}
