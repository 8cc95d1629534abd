package spatial

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// People who know PostGIS type some things that SQLite would refuse, or would silently take for something else.

// casts has the function for each type that a value can be cast to.
var casts = map[string]string{
	"geography": "geography", "geometry": "geometry", "date": "as_date", "text": "as_text", "varchar": "as_text",
	"numeric": "as_real", "decimal": "as_real", "float": "as_real", "float8": "as_real", "real": "as_real", "double": "as_real",
	"int": "as_integer", "integer": "as_integer", "bigint": "as_integer",
}

func withoutCasts(tokens []string) (out []string) {
	for at := 0; at < len(tokens); at++ {
		typeAt := skipSpace(tokens, at+1)
		cast, known := casts[strings.ToLower(tokenAt(tokens, typeAt))]
		if tokens[at] != "::" || !known || len(out) == 0 {
			out = append(out, tokens[at])
			continue
		}
		if out[len(out)-1] == " " {
			out = out[:len(out)-1]
		}
		out = append(slices.Insert(out, lastOperand(out), cast, "("), ")")
		at = typeAt
	}
	return out
}

func tokenAt(tokens []string, at int) string {
	if at < 0 || at >= len(tokens) {
		return ""
	}
	return tokens[at]
}

func skipSpace(tokens []string, at int) int {
	if tokenAt(tokens, at) == " " {
		return at + 1
	}
	return at
}

// lastOperand returns where the column, the call or the bracket starts that the tokens end with.
func lastOperand(tokens []string) int {
	at, depth := len(tokens)-1, 0
	for ; at > 0; at-- {
		if depth += nesting(tokens[at]); depth == 0 {
			break
		}
	}
	if tokens[at] == "(" && at > 0 && name().MatchString(tokens[at-1]) {
		return at - 1
	}
	if at >= 2 && tokens[at-1] == "." {
		return at - 2
	}
	return at
}

// withTheClockStopped puts the time of the question wherever the SQL reads the clock, so that it means the same
// wherever and whenever the query runs.
func withTheClockStopped(tokens []string, now time.Time) (out []string) {
	text := func(function, layout string) string { return function + "(" + sqlite3.Quote(now.Format(layout)) + ")" }
	// inDates says, for each bracket that is open, whether it is that of a function for dates.
	inDates := []bool{false}
	for at := 0; at < len(tokens); at++ {
		t := tokens[at]
		switch lower := strings.ToLower(t); {
		case t == "(":
			caller := tokenAt(tokens, at-1)
			if caller == " " {
				caller = tokenAt(tokens, at-2)
			}
			inDates = append(inDates, slices.Contains(dateFunctions, strings.ToLower(caller)))
		case t == ")" && len(inDates) > 1:
			inDates = inDates[:len(inDates)-1]
		case lower == "now" && tokenAt(tokens, at+1) == "(" && tokenAt(tokens, at+2) == ")":
			t, at = text("datetime", time.DateTime), at+2
		case lower == "current_timestamp" || lower == "'now'" && inDates[len(inDates)-1]:
			t = text("datetime", time.DateTime)
		case lower == "current_date":
			t = text("date", time.DateOnly)
		case lower == "current_time":
			t = text("time", time.TimeOnly)
		case (lower == "'localtime'" || lower == "'utc'") && inDates[len(inDates)-1]:
			// Times are local already, and SQLite would go by the zone of whichever machine runs the query.
			_, offset := now.Zone()
			t = sqlite3.Quote(fmt.Sprint(map[string]int{"'utc'": -offset}[lower], " seconds"))
		}
		out = append(out, t)
	}
	return tokenize(strings.Join(out, ""))
}

var dateFunctions = strings.Fields("date time datetime julianday unixepoch strftime timediff")

// withOneName makes one name of a schema and a table, as a layer has it. It returns nil if the tokens have no such pair.
func withOneName(tokens []string, qualified string) (out []string) {
	found := false
	for at := 0; at < len(tokens); at++ {
		schema, table := strings.Trim(tokens[at], `"`), strings.Trim(tokenAt(tokens, at+2), `"`)
		if tokenAt(tokens, at+1) != "." || schema+"."+table != qualified {
			out = append(out, tokens[at])
			continue
		}
		if !strings.EqualFold(schema, "public") {
			table = qualified
		}
		out, at, found = append(out, sqlite3.QuoteIdentifier(table)), at+2, true
	}
	if !found {
		return nil
	}
	return out
}
