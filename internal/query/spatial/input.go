package spatial

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Input is a table that a query names. The SQL sees a view of the copy, which notes the rows that it lets through.
type Input struct {
	*wire.Sheet
	// Count is the number of rows that were added.
	Count int64

	session *Session
	// place is the input's among the session's, and name what the SQL calls it.
	place int
	name  string
	// read marks the columns that the SQL reads. Only they are copied.
	read   []bool
	insert *sqlite3.Stmt
	// needed has a bit for each row that was let through.
	needed []uint64
}

func (in *Input) table() string { return fmt.Sprint("satchel_", in.place) }

// affinities has the type under which SQLite compares a column's values as PostgreSQL would.
var affinities = map[wire.Type]string{
	wire.TypeBool: "INTEGER", wire.TypeInt16: "INTEGER", wire.TypeInt32: "INTEGER", wire.TypeInt64: "INTEGER",
	wire.TypeFloat32: "REAL", wire.TypeFloat64: "REAL", wire.TypeDecimal: "REAL",
	wire.TypeText: "TEXT", wire.TypeDate: "TEXT", wire.TypeInstant: "TEXT", wire.TypeWallTime: "TEXT", wire.TypeUUID: "TEXT",
	wire.TypeJSON: "TEXT", wire.TypeAny: "BLOB", wire.TypeBlob: "BLOB", wire.TypeGeometry: "BLOB",
}

// addInput makes the table for a name, and its view.
func (s *Session) addInput(name string) error {
	if slices.ContainsFunc(s.Inputs, func(in *Input) bool { return in.name == name }) {
		return refuse("write the name %s in double quotes", name)
	}
	if len(s.Inputs) == maxTables {
		return refuse("the query names more than the limit of %d tables", maxTables)
	}
	sheet, err := s.config.Find(name)
	if err != nil {
		return err
	}
	in := &Input{Sheet: sheet, session: s, place: len(s.Inputs), name: name, read: make([]bool, len(sheet.Columns))}
	s.Inputs = append(s.Inputs, in)
	columns := []string{"n INTEGER PRIMARY KEY", "id BLOB"}
	var shown []string
	for i, c := range sheet.Columns {
		affinity, known := affinities[c.Type]
		if !known || c.Type == wire.TypeGeometry && c.Spatial == nil {
			return refuse("column %s of %s has a type that this release does not know", c.Name, name)
		}
		// The second word comes back with the result, and tells a date from a text.
		columns = append(columns, fmt.Sprintf("c%d %s %s COLLATE %s", i, affinity, c.Type, collationOf(&c)))
		if c.Spatial != nil {
			columns = append(columns, fmt.Sprintf("x0_%d, y0_%[1]d, x1_%[1]d, y1_%[1]d", i))
		}
		if !c.Dropped && !c.Hidden {
			shown = append(shown, fmt.Sprintf("c%d AS %s", i, sqlite3.QuoteIdentifier(c.Name)))
		}
	}
	// SQLite leaves a term with a subquery for last, so a row is noted only once it has met the query's other conditions.
	const create = "CREATE TABLE %s (%s); CREATE VIEW %s AS SELECT %s FROM %[1]s WHERE id IS NULL OR (SELECT satchel_touch(%[5]d, n))"
	return s.conn.Exec(fmt.Sprintf(create,
		in.table(), strings.Join(columns, ", "), sqlite3.QuoteIdentifier(name), strings.Join(shown, ", "), in.place))
}

func (in *Input) noteRead(table, column string) {
	for i, c := range in.Columns {
		in.read[i] = in.read[i] || strings.EqualFold(table, in.name) && strings.EqualFold(column, c.Name) && !c.Dropped
	}
}

func (s *Session) registerTouch() error {
	return s.conn.CreateFunction("satchel_touch", 2, sqlite3.INNOCUOUS, func(ctx sqlite3.Context, args ...sqlite3.Value) {
		if place, n := args[0].Int(), args[1].Int64(); place >= 0 && place < len(s.Inputs) && n > 0 && n <= s.Inputs[place].Count {
			s.Inputs[place].needed[n/64] |= 1 << (n % 64)
		}
		ctx.ResultBool(true)
	})
}

// Add copies a row in. With an id, [Input.Needed] will tell whether the result depends on it.
func (in *Input) Add(id string, row wire.Row) (err error) {
	defer in.session.explain(&err)
	if len(row) != len(in.Columns) {
		return refuse("a row of %s does not match its columns", in.name)
	}
	in.Count++
	if int(in.Count/64) == len(in.needed) {
		in.needed = append(in.needed, 0)
	}
	cells := wire.Row{{Kind: wire.Null}}
	if id != "" {
		cells[0] = wire.Value{Kind: wire.Blob, Data: id}
	}
	for i, v := range row {
		switch c := &in.Columns[i]; {
		case !in.read[i]:
		case c.Spatial != nil:
			cells = in.appendShape(cells, i, v)
		default:
			cells = append(cells, in.session.canonical(c, v))
		}
	}
	if in.insert == nil {
		if in.insert, _, err = in.session.conn.Prepare(in.insertSQL(len(cells))); err != nil {
			return err
		}
	}
	for n, v := range cells {
		if err := lite.Bind(in.insert, n+1, v); err != nil {
			return err
		}
	}
	return in.insert.Exec()
}

func (in *Input) insertSQL(cells int) string {
	names := "id"
	for i, c := range in.Columns {
		if in.read[i] && c.Spatial != nil {
			names += fmt.Sprintf(", c%d, x0_%[1]d, y0_%[1]d, x1_%[1]d, y1_%[1]d", i)
		} else if in.read[i] {
			names += fmt.Sprint(", c", i)
		}
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", in.table(), names, strings.Repeat(", ?", cells-1))
}

// appendShape appends a geometry and its bounds. One that cannot be read counts as NULL.
func (in *Input) appendShape(cells wire.Row, column int, v wire.Value) wire.Row {
	s, ok := in.session.shapes.fromCell(v, in.Columns[column].Spatial.CRS)
	if !ok {
		return append(cells, slices.Repeat(wire.Row{{Kind: wire.Null}}, 5)...)
	}
	s.source = in.firstSource(column) + in.Count
	// As a geography, it may reach beyond its vertices.
	box := s.box
	if !box.Empty() && in.session.shapes.inDegrees(s.srid) {
		box = s.reach(0, true)
	}
	return append(cells, wire.Value{Kind: wire.Blob, Data: string(s.encode())},
		wire.FloatValue(box.MinX), wire.FloatValue(box.MinY), wire.FloatValue(box.MaxX), wire.FloatValue(box.MaxY))
}

// firstSource returns what a row's number is added to, to give the [shape.source] of its cell in a column.
func (in *Input) firstSource(column int) int64 { return int64(in.place*wire.MaxColumns+column+1) << 40 }

// AsRead returns the input's sheet with NULL in the columns that the SQL does not read.
func (in *Input) AsRead() *wire.Sheet {
	s := *in.Sheet
	s.Rows = nil
	for _, row := range in.Rows {
		row = slices.Clone(row)
		for i := range row {
			if !in.read[i] {
				row[i] = wire.Value{Kind: wire.Null}
			}
		}
		s.Rows = append(s.Rows, row)
	}
	return &s
}

// Needed hands over, after a run, the ids of the rows without which the result might differ.
func (in *Input) Needed(fn func(id string)) error {
	return in.session.conn.Each("SELECT n, id FROM "+in.table()+" WHERE id IS NOT NULL", nil, func(s *sqlite3.Stmt) error {
		if n := s.ColumnInt64(0); in.needed[n/64]&(1<<(n%64)) != 0 {
			fn(string(s.ColumnRawBlob(1)))
		}
		return nil
	})
}
