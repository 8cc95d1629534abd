package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/node"
)

func (m *member) has(name string) bool {
	return slices.ContainsFunc(m.tables, func(tb table) bool { return tb.name == name })
}

func (w *world) findTables(m *member) {
	layers, err := m.node.Layers(w.t.Context())
	must(w.t, err)
	m.tables = nil
	for _, tb := range tables {
		if slices.ContainsFunc(layers, func(l node.Layer) bool { return l.Name == tb.name }) {
			m.tables = append(m.tables, tb)
		}
	}
	w.reuseNumbers(m)
}

// addedColumns lists the columns of a table that came after its layer. Their names start with x.
func addedColumns(t *testing.T, db querier, tb table) (names []string) {
	rows, err := db.Query("SELECT * FROM " + tb.name + " LIMIT 0")
	must(t, err)
	all, err := rows.Columns()
	must(t, err)
	must(t, rows.Close())
	for _, name := range all {
		if name[0] == 'x' {
			names = append(names, name)
		}
	}
	return names
}

// settings chooses a subscription, an area, both or neither. The admin unit keeps every layer.
func (w *world) settings(m *member) (s node.UnitSettings) {
	if !w.managed {
		return s
	}
	if !m.admin && w.rand.IntN(2) == 0 {
		s.Layers = &[][]string{
			{}, {"tree", "diary"}, {"tree", "plot", "notice"}, {"visit", "plot", "diary"}, {"link", "notice"},
		}[w.choose(0, 1, 1, 2, 2, 3, 4)]
	}
	if west, south := w.rand.IntN(5), w.rand.IntN(3); w.rand.IntN(4) > 0 {
		s.Area = new(fmt.Sprintf("%d.5,%d.5,%d.5,%d.5", west, south, west+4, south+6))
	} else if w.rand.IntN(2) == 0 {
		s.Area = new("")
	}
	return s
}

// manage changes the set-up, at central or at the admin unit.
func (w *world) manage() {
	m, ctx := w.members[w.rand.IntN(2)], w.t.Context()
	if !w.managed || m.tables == nil || m.held != "" {
		return
	}
	// Edits are sealed first, as they would be by the next sync.
	w.export(m)
	w.observe(m, func() {
		switch tb := tables[w.choose(0, 1, 1, 3, 6)]; w.rand.IntN(8) {
		case 0, 1, 2:
			unit := w.members[1+w.rand.IntN(len(w.members)-1)]
			s := w.settings(unit)
			w.log(m.name, ": unit set ", unit.name, " ", s.Layers, " ", *orZero(s.Area))
			must(w.t, m.node.SetUnit(ctx, unit.name, s))
		case 3:
			mode := []string{"sync", "publish"}[w.choose(0, 0, 1)]
			w.log(m.name, ": plot is ", mode)
			_, err := m.node.SetLayer(ctx, "plot", node.LayerSettings{Mode: mode})
			must(w.t, err)
		case 4, 5:
			w.tokens++
			w.alter(m, tb, fmt.Sprintf("ADD COLUMN x%d TEXT%s", w.tokens, []string{"", " DEFAULT 'd'"}[w.rand.IntN(2)]))
		default:
			w.changeColumn(m, tb)
		}
	})
}

func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

func (w *world) alter(m *member, tb table, how string) {
	w.log(m.name, ": alter ", tb.name, " ", how)
	_, err := m.db.Exec("ALTER TABLE " + tb.name + " " + how)
	must(w.t, err)
	w.tally.add("column", 1)
}

// changeColumn renames or drops one of the added columns that central has.
func (w *world) changeColumn(m *member, tb table) {
	s, err := m.node.Status(w.t.Context())
	must(w.t, err)
	names := slices.DeleteFunc(addedColumns(w.t, m.db, tb), func(name string) bool {
		return slices.ContainsFunc(s.Notes, func(note string) bool {
			return strings.Contains(note, "stay here") && strings.Contains(note, name)
		})
	})
	if len(names) == 0 {
		return
	}
	name, settings := names[w.rand.IntN(len(names))], node.LayerSettings{}
	w.tokens++
	if w.rand.IntN(2) == 0 {
		w.alter(m, tb, "DROP COLUMN "+name)
		settings.Dropped = []string{name}
	} else {
		to := fmt.Sprintf("x%d", w.tokens)
		w.alter(m, tb, "RENAME COLUMN "+name+" TO "+to)
		settings.Renamed = []node.Rename{{From: name, To: to}}
	}
	_, err = m.node.SetLayer(w.t.Context(), tb.name, settings)
	must(w.t, err)
}

// partOf returns, for each table that a unit should have, the condition that picks its rows at central.
func (w *world) partOf(m *member) map[string]string {
	central := w.members[0].node
	units, err := central.Units(w.t.Context())
	must(w.t, err)
	unit := units[slices.IndexFunc(units, func(u node.Unit) bool { return u.Name == m.name })]
	part := map[string]string{}
	for _, tb := range slices.Backward(tables) {
		if unit.Layers == nil || slices.Contains(unit.Layers, tb.name) || part[tb.name] != "" {
			for _, name := range append([]string{tb.name}, tb.parents...) {
				part[name] = "true"
			}
		}
	}
	if part["diary"] != "" {
		part["diary"] = "lower(owner) = '" + m.name + "'"
	}
	if unit.Area == "" || part["tree"] == "" {
		return part
	}
	var side [4]float64
	for i, text := range strings.Split(unit.Area, ",") {
		side[i], err = strconv.ParseFloat(text, 64)
		must(w.t, err)
	}
	places := []string{"''"}
	for x := int(side[0] + 1); float64(x) < side[2]; x++ {
		for y := int(side[1] + 1); float64(y) < side[3]; y++ {
			places = append(places, fmt.Sprintf("'%d %d'", x, y))
		}
	}
	inArea := "place(geom) IN (" + strings.Join(places, ", ") + ")"
	part["tree"] = inArea + w.inConflict(m, "tree")
	// A visit or a link follows its tree. One that stays for a conflict brings its tree along, and that brings nothing.
	for _, child := range []string{"visit", "link"} {
		if part[child] != "" {
			part[child] = "tree_id IS NULL OR tree_id IN (SELECT fid FROM tree WHERE " + inArea + ")" + w.inConflict(m, child)
			part["tree"] += " OR fid IN (SELECT tree_id FROM " + child + " WHERE " + part[child] + ")"
		}
	}
	leftOut := w.members[0].engine.adapt("SELECT 1 FROM visit WHERE NOT (" + part["visit"] + ")")
	if part["visit"] != "" && query(w.t, w.members[0].db, leftOut) != nil {
		w.tally.add("visit left out", 1)
	}
	return part
}

// inConflict returns what adds to a condition the rows of a table on which a unit has an open conflict.
func (w *world) inConflict(m *member, table string) (condition string) {
	central := w.members[0].node
	open, err := central.Conflicts(w.t.Context(), node.ConflictFilter{Layer: table, Unit: m.name})
	must(w.t, err)
	for _, c := range open {
		c, err := central.Conflict(w.t.Context(), c.ID)
		must(w.t, err)
		if at := slices.IndexFunc(c.Rows.Current, func(cell node.Cell) bool { return cell.Column == "tag" }); at >= 0 {
			condition += " OR tag = '" + c.Rows.Current[at].String() + "'"
		}
	}
	return condition
}
