package gpkg

import (
	"fmt"
	"testing"
)

func TestATablesSQLIsTakenApart(t *testing.T) {
	const sql = `CREATE TABLE "a (table)" ( -- a comment, with a comma
		"f ""id""" INTEGER PRIMARY KEY NOT NULL, [two words] TEXT(10) DEFAULT 'NOT NULL, (' /* CHECK (0) */,
		parent INT CONSTRAINT needed NOT NULL ON CONFLICT IGNORE REFERENCES p (id) ON DELETE SET DEFAULT DEFAULT (abs(-1)),
		size REAL DEFAULT -1.5 CHECK (size IN (1, 2)) UNIQUE, CHECK (size > parent), UNIQUE (parent, size)) STRICT`
	table := parseTable(sql)
	for name, want := range map[string]string{
		`f "id"`:    `INTEGER PRIMARY KEY ["NOT NULL"]`,
		"TWO WORDS": `TEXT(10) ["DEFAULT 'NOT NULL, ('"]`,
		"parent":    `INT REFERENCES p (id) ON DELETE SET DEFAULT ["CONSTRAINT needed NOT NULL ON CONFLICT IGNORE" "DEFAULT (abs(-1))"]`,
		"size":      `REAL UNIQUE ["DEFAULT -1.5" "CHECK (size IN (1, 2))"]`,
	} {
		if p := table.column(name); p == nil || fmt.Sprintf("%s %q", p.rest, p.rules) != want {
			t.Errorf("column %s is %q, want %s", name, p, want)
		}
	}
	if len(table.parts) != 6 || !table.parts[4].isCheck() || table.parts[5].isCheck() || table.tail != ") STRICT" {
		t.Errorf("the table is %q", table.parts)
	}
	if again := parseTable(table.String()); !sameRules(table, again) {
		t.Errorf("put together again it is %s", again)
	}
}
