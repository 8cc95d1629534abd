package check_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store/postgis/check"
	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
)

const table = `CREATE TABLE t (n int, d numeric(5, 2), s varchar(9), p char(4), b boolean, day date, "Odd ""name" int)`

var columns = map[string]check.Column{
	"n": {Place: 0, Kind: check.Whole, Scale: -1}, "d": {Place: 1, Kind: check.Number, Scale: 2},
	"s": {Place: 2, Kind: check.Text, Scale: -1}, "p": {Place: 3, Kind: check.Padded, Scale: -1},
	"b": {Place: 4, Kind: check.Truth, Scale: -1}, "day": {Place: 5, Kind: check.Date, Scale: -1},
	`Odd "name`: {Place: 6, Kind: check.Whole, Scale: -1},
}

// rows are spelt so that both engines read them.
var rows = [][]string{
	{"NULL", "NULL", "NULL", "NULL", "NULL", "NULL", "NULL"},
	{"0", "0", "''", "''", "false", "'1999-12-31'", "0"},
	{"499", "0.1", "'it''s'", "'ab'", "true", "'2000-01-01'", "1"},
	{"500", "9.996", "'Ab*'", "'ab  '", "true", "'2024-02-29'", "-1"},
	{"-7", "-0.004", "' é% '", "'AB'", "NULL", "NULL", "2"},
}

var translated = []string{
	"n < 500", "n BETWEEN -7 AND 499", "n NOT IN (0, 500)", "-n > 0 OR n IS NULL", "n * 2 + 1 <> 999", "abs(n) <= 7",
	"d > 0", "d < 10", "d + 0.2 = 0.3", "d <= n", "s IN ('it''s', 'Ab*')", "s <> ''", "length(s) > 3", "char_length(trim(s)) = 2",
	"s LIKE 'a%'", "s NOT LIKE '_b*'", `s LIKE '%\%%'`, "p = 'ab'", "p IN ('ab ', 'x')", "length(p) = 2", "b", "NOT b", "b IS NOT TRUE",
	"b = (n > 0)", "day >= '2000-01-01'", "coalesce(n, 1) > 0", "n IS DISTINCT FROM 0", "num_nonnulls(n, b, day) = 3",
	`"Odd ""name" > 0`, "(n IS NULL) = (s IS NULL) AND (b OR d < 1)",
}

var leftToCentral = []string{
	"s ~ '^a'", "s > 'a'", "s ILIKE 'a%'", "n / 2 = 249", "n % 2 = 0", "upper(s) = s", "day <= current_date", "d::int = 10",
	"CASE WHEN b THEN n > 0 END", "day + 1 > '2000-01-01'", "true",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATranslationJudgesAsPostgreSQLDoes(t *testing.T) {
	ctx := context.Background()
	server, err := pgx.Connect(ctx, pgtest.Plain(t).URL())
	must(t, err)
	lite, err := sqlite3.Open(":memory:")
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(server.Close(ctx), lite.Close())) })
	translate := func(rule string) (sql []string, places []int, ok bool) {
		_, err := server.Exec(ctx, "DROP TABLE IF EXISTS t;"+table+"; ALTER TABLE t ADD CHECK ("+rule+")")
		must(t, err)
		var printed string
		const query = "SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint WHERE conrelid = 't'::regclass"
		must(t, server.QueryRow(ctx, query).Scan(&printed))
		return check.Translate(printed, columns)
	}
	for _, rule := range leftToCentral {
		if sql, _, ok := translate(rule); ok {
			t.Errorf("%s became %q", rule, sql)
		}
	}
	for _, rule := range translated {
		sql, places, ok := translate(rule)
		if !ok {
			t.Errorf("%s was not translated", rule)
			continue
		}
		for _, r := range rows {
			condition := sql[0]
			for n, place := range places {
				condition += "(" + r[place] + ")" + sql[n+1]
			}
			s, _, err := lite.Prepare("SELECT 1 WHERE NOT (" + condition + ")")
			must(t, err)
			refusedHere := s.Step()
			must(t, s.Close())
			_, refusal := server.Exec(ctx, "INSERT INTO t VALUES ("+strings.Join(r, ", ")+")")
			if refusedHere != (refusal != nil) {
				t.Errorf("%s, for %s: SQLite's %s refuses: %t, and PostgreSQL says: %v", rule, r, condition, refusedHere, refusal)
			}
		}
	}
}
