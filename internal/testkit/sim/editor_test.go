package sim

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// editor makes one save at one site. If the database objects, for a lock or a
// constraint, the save is given up, as a person would.
type editor struct {
	*world
	at  *member
	tx  *sql.Tx
	err error
}

func (w *world) edit(m *member) {
	w.save(m, func(e *editor) {
		if tb := tables[w.choose(0, 0, 0, 1, 1, 1, 1, 1, 2, 3, 3, 3, 4, 5, 6, 7, 7)]; m.has(tb.name) {
			[]func(table){
				e.insert, e.update, e.delete, e.relate, e.swap, e.replace, e.rekey,
			}[w.choose(0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 3, 4, 5, 6)](tb)
		}
	})
}

// plantRivals has every unit add species, and memos that refer to them, before it hears of the others'.
func (w *world) plantRivals() {
	w.settle()
	w.calm = false
	for _, m := range w.members[1:] {
		for _, tb := range slices.Repeat([]table{tables[0], tables[7], tables[7]}, 2) {
			if m.has(tb.name) {
				w.save(m, func(e *editor) { e.insert(tb) })
			}
		}
	}
}

// save makes edits in one transaction.
func (w *world) save(m *member, edits func(*editor)) {
	tx, err := m.db.Begin()
	must(w.t, err)
	e := &editor{world: w, at: m, tx: tx}
	edits(e)
	e.nameParents()
	if e.err == nil {
		e.err = tx.Commit()
	} else {
		must(w.t, tx.Rollback())
	}
	if e.err != nil {
		w.log("  given up: ", e.err)
		if text := strings.ToLower(e.err.Error()); strings.Contains(text, "read-only here") && !m.admin ||
			strings.Contains(text, "only the features of") {
			w.tally.add("forbidden", 1)
		} else if !strings.Contains(text, "constraint") && !strings.Contains(text, "conflict") {
			w.t.Fatal(e.err)
		}
	}
}

func (e *editor) exec(statement string) {
	if e.err == nil {
		e.log(e.at.name, ": ", statement)
		_, e.err = e.tx.Exec(e.at.engine.adapt(statement))
	}
}

// pick returns columns of a row, or nil. It favours the ends of the table, so
// that sites meet on the same rows, and the highest numbers get reused.
func (e *editor) pick(name, columns string) []string {
	if e.err != nil || !e.at.has(name) {
		return nil
	}
	rows := query(e.t, e.tx, e.at.engine.adapt("SELECT "+columns+" FROM "+name+" ORDER BY length(tag), tag"))
	if len(rows) == 0 {
		return nil
	}
	return rows[e.choose(0, len(rows)-1, e.rand.IntN(len(rows)), e.rand.IntN(len(rows)))]
}

func (e *editor) token() string {
	e.tokens++
	// Long values travel as hashes.
	return fmt.Sprintf("'v%d%s'", e.tokens, strings.Repeat("x", e.choose(0, 0, 30)))
}

func (e *editor) tag() string {
	e.tokens++
	return fmt.Sprintf("'t%d'", e.tokens)
}

func (e *editor) code() string { return fmt.Sprintf("'c%d'", e.rand.IntN(16)) }

func (e *editor) owner() string { return fmt.Sprintf("'%c%d'", e.choose('u', 'U'), 1+e.rand.IntN(4)) }

func (e *editor) insert(tb table) {
	columns, values := []string{"tag", "a", "b"}, []string{e.tag(), e.token(), e.token()}
	add := func(column, value string) { columns, values = append(columns, column), append(values, value) }
	for _, parent := range tb.parents {
		row := e.pick(parent, "fid, tag")
		if row == nil {
			return
		}
		add(parent+"_id", row[0])
		add(parent+"_tag", "'"+row[1]+"'")
	}
	switch tb.name {
	case "species":
		add("code", e.code())
	case "tree":
		add("geom", e.at.engine.point(e.rand.IntN(9), e.rand.IntN(9)))
	case "diary":
		if e.at.central || e.rand.IntN(3) == 0 {
			add("owner", e.owner())
		}
	case "plot":
		add("name", fmt.Sprintf("'p%d'", e.rand.IntN(8)))
		add("rank", fmt.Sprint(e.rand.IntN(12)))
		digits := fmt.Sprintf("%020d%020d", e.rand.Uint64(), e.rand.Uint64())
		add("border", e.at.engine.line(digits))
		add("drawn", "'"+digits+"'")
	}
	verb := "INSERT"
	if _, ok := e.at.engine.(geoPackage); ok && !e.at.central && e.rand.IntN(5) == 0 {
		verb = "INSERT OR REPLACE"
	}
	e.exec(fmt.Sprintf("%s INTO %s (%s) VALUES (%s)", verb, tb.name, strings.Join(columns, ", "), strings.Join(values, ", ")))
}

// set changes b along with anything that is not unique, so that every edit leaves a trace.
func (e *editor) set(tb table, tag, assignment string) {
	e.exec(fmt.Sprintf("UPDATE %s SET %s, b = %s WHERE tag = '%s'", tb.name, assignment, e.token(), tag))
}

func (e *editor) update(tb table) {
	row := e.pick(tb.name, "tag")
	switch {
	case row == nil:
	case tb.name == "species" && e.rand.IntN(3) == 0:
		e.set(tb, row[0], "code = "+e.code())
	case tb.name == "diary" && e.rand.IntN(4) == 0:
		e.set(tb, row[0], "owner = "+e.owner())
	case tb.name == "plot" && e.rand.IntN(3) > 0:
		e.reshape(tb)
	case e.rand.IntN(2) == 0 && addedColumns(e.t, e.tx, tb) != nil:
		added := addedColumns(e.t, e.tx, tb)
		e.set(tb, row[0], added[e.rand.IntN(len(added))]+" = "+e.token())
	case tb.name == "tree" && e.rand.IntN(2) == 0:
		e.set(tb, row[0], "geom = "+e.at.engine.point(e.rand.IntN(9), e.rand.IntN(9)))
	default:
		e.exec(fmt.Sprintf("UPDATE %s SET %c = %s WHERE tag = '%s'", tb.name, e.choose('a', 'a', 'b'), e.token(), row[0]))
	}
}

// reshape moves, adds or removes a vertex of a line that is long enough to travel as a splice.
func (e *editor) reshape(tb table) {
	row := e.pick(tb.name, "tag, drawn")
	i := 8 + e.rand.IntN(len(row[1])-9)
	digits := row[1][:i] + fmt.Sprint(e.rand.IntN(10))[:e.choose(0, 1, 1, 1)] + row[1][i+e.choose(0, 1, 1, 1):]
	e.set(tb, row[0], fmt.Sprintf("border = %s, drawn = '%s'", e.at.engine.line(digits), digits))
	e.tally.add("reshaped", 1)
}

func (m *member) children(parent string) []table {
	return slices.DeleteFunc(slices.Clone(m.tables), func(tb table) bool { return !slices.Contains(tb.parents, parent) })
}

// delete sometimes leaves orphans, as GDAL lets people do.
func (e *editor) delete(tb table) {
	row := e.pick(tb.name, "tag")
	if row == nil {
		return
	}
	if e.rand.IntN(4) > 0 {
		for _, child := range e.at.children(tb.name) {
			e.exec(fmt.Sprintf("DELETE FROM %s WHERE %s_tag = '%s'", child.name, tb.name, row[0]))
		}
	}
	e.exec(fmt.Sprintf("DELETE FROM %s WHERE tag = '%s'", tb.name, row[0]))
}

// relate moves a row to another parent.
func (e *editor) relate(tb table) {
	if len(tb.parents) != 1 {
		tb = tables[1]
	}
	parent := tb.parents[0]
	if row, to := e.pick(tb.name, "tag"), e.pick(parent, "fid, tag"); row != nil && to != nil {
		e.set(tb, row[0], fmt.Sprintf("%s_id = %s, %[1]s_tag = '%[3]s'", parent, to[0], to[1]))
	}
}

// swap exchanges two unique values, by way of a third.
func (e *editor) swap(table) {
	tb, column, spare := tables[0], "code", "'spare'"
	if e.rand.IntN(2) == 0 {
		tb, column, spare = tables[3], "rank", "-1"
	}
	if one, other := e.pick(tb.name, "tag, "+column), e.pick(tb.name, "tag, "+column); one != nil && one[0] != other[0] {
		e.set(tb, one[0], column+" = "+spare)
		e.set(tb, other[0], column+" = '"+one[1]+"'")
		e.set(tb, one[0], column+" = '"+other[1]+"'")
	}
}

// replace deletes a row and adds another, which may well get its key.
func (e *editor) replace(tb table) {
	e.delete(tb)
	e.insert(tb)
}

// rekey changes a key by hand, which makes a new row of it.
func (e *editor) rekey(table) {
	row := e.pick("tree", "fid")
	if _, ok := e.at.engine.(geoPackage); row == nil || !ok {
		return
	}
	to := 1 + e.rand.IntN(40)
	if fmt.Sprint(to) == row[0] {
		return
	}
	e.exec(fmt.Sprintf("UPDATE tree SET fid = %d, tag = %s, a = %s, b = %s WHERE fid = %s", to, e.tag(), e.token(), e.token(), row[0]))
	if e.at.has("visit") {
		e.exec(fmt.Sprintf("UPDATE visit SET tree_id = %d WHERE tree_id = %s", to, row[0]))
	}
}

// nameParents notes which parent each row joins, now that numbers may have changed hands.
func (e *editor) nameParents() {
	for _, tb := range e.at.tables {
		for _, parent := range tb.parents {
			if e.err != nil {
				return
			}
			// A reference to a row that satchel never saw is to whatever had the number before.
			for _, row := range query(e.t, e.tx, fmt.Sprintf(
				"SELECT tag, %s_tag FROM %s WHERE %[1]s_id NOT IN (SELECT fid FROM %[1]s) ORDER BY 1", parent, tb.name)) {
				if e.at.sealed[row[1]].tag == "" {
					e.dropOrphan(tb, row[0])
				}
			}
			if e.err != nil {
				return
			}
			for _, row := range query(e.t, e.tx, misjoined(tb, parent)) {
				assignment := fmt.Sprintf("%s_tag = '%s'", parent, row[1])
				if tb.name == "link" {
					// Its key now means another parent, so it is another row.
					assignment += fmt.Sprintf(", tag = %s, a = %s", e.tag(), e.token())
				}
				e.set(tb, row[0], assignment)
			}
		}
	}
}

// dropOrphan takes with a row that satchel never saw those that were pointed at it in this save, and do not name it yet.
func (e *editor) dropOrphan(tb table, tag string) {
	if e.at.sealed[tag].tag == "" {
		for _, child := range e.at.children(tb.name) {
			e.exec(fmt.Sprintf("DELETE FROM %s WHERE %s_id IN (SELECT fid FROM %[2]s WHERE tag = '%[3]s')", child.name, tb.name, tag))
		}
	}
	e.exec(fmt.Sprintf("DELETE FROM %s WHERE tag = '%s'", tb.name, tag))
}

func misjoined(tb table, parent string) string {
	return fmt.Sprintf("SELECT c.tag, p.tag FROM %s c JOIN %s p ON p.fid = c.%[2]s_id WHERE p.tag != c.%[2]s_tag ORDER BY 1",
		tb.name, parent)
}
