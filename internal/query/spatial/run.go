package spatial

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/store/lite"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Run gives the result. counts has, for each input, the number of rows that SQLite is to plan for. Two nodes that give
// the same counts get the same plan, and so the same rows in the same order.
func (s *Session) Run(ctx context.Context, counts []int64) (*wire.Sheet, error) {
	if err := s.finishInputs(counts); err != nil {
		return nil, err
	}
	limit := cmp.Or(s.config.Time, MaxTime)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.conn.SetInterrupt(limited)
	s.shapes.ctx = limited
	var result *wire.Sheet
	var err error
	s.running = make(chan struct{})
	go func() {
		defer close(s.running)
		result, err = s.collect()
		s.conn.SetInterrupt(context.Background())
	}()
	select {
	case <-s.running:
		if err == nil || limited.Err() == nil {
			return result, err
		}
	case <-limited.Done():
	}
	select {
	case <-s.running:
	case <-time.After(time.Second):
	}
	return nil, cmp.Or(ctx.Err(), refuse("the query runs for more than the limit of %.0f seconds; ask about fewer rows", limit.Seconds()))
}

func (s *Session) finishInputs(counts []int64) (err error) {
	defer s.explain(&err)
	if len(counts) != len(s.Inputs) {
		return refuse("the query's tables have changed")
	}
	var sql strings.Builder
	for n, in := range s.Inputs {
		_ = in.insert.Close() // its rows are in
		const note = "INSERT INTO sqlite_stat1 VALUES ('%s', %s, '%d%s');"
		fmt.Fprintf(&sql, note, in.table(), "NULL", max(1, counts[n]), "")
		for i, c := range in.Columns {
			if c.Spatial == nil || !in.read[i] || !strings.Contains(s.sql, nearFunction) {
				continue
			}
			name := fmt.Sprint(in.table(), "_", i)
			fmt.Fprintf(&sql, "CREATE INDEX %s ON %s (%s);", name, in.table(), sourceSQL(fmt.Sprint("c", i)))
			fmt.Fprintf(&sql, note, in.table(), "'"+name+"'", max(1, counts[n]), " 1")
			s.index.columns = append(s.index.columns, indexed{Input: in, column: i})
		}
	}
	return s.conn.Exec(sql.String() + "ANALYZE sqlite_schema")
}

// collect runs the SQL.
func (s *Session) collect() (result *wire.Sheet, err error) {
	defer s.explain(&err)
	stmt, _, err := s.conn.Prepare(s.sql)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stmt.Close() }()
	result = &wire.Sheet{Columns: make([]wire.Column, len(s.names))}
	for size := 0; stmt.Step(); {
		row := make(wire.Row, len(s.names))
		for i := range row {
			if row[i], err = s.cell(&result.Columns[i], s.withoutMark(lite.Column(stmt, i))); err != nil {
				return nil, err
			}
		}
		size += row.Weight()
		if size > wire.MaxSheets || row.Size() > wire.MaxRow {
			return nil, refuse("the answer is over the limit of %d MiB; ask for fewer rows or columns", wire.MaxSheets>>20)
		}
		result.Rows = append(result.Rows, row)
	}
	if s.notATime != nil {
		return nil, notATime(*s.notATime)
	}
	for i := range result.Columns {
		c := &result.Columns[i]
		c.Name = freeName(s.names[i], result.Columns[:i])
		_, declared, _ := strings.Cut(stmt.ColumnDeclType(i), " ")
		c.Type = finalType(c.Type, wire.Type(declared))
		if c.Type == wire.TypeGeometry {
			c.Spatial = cmp.Or(c.Spatial, s.anySpatial())
			c.Spatial.Type = cmp.Or(c.Spatial.Type, "GEOMETRY")
		}
	}
	return result, stmt.Err()
}

var typeOfKind = map[wire.Kind]wire.Type{
	wire.Int: wire.TypeInt64, wire.Float: wire.TypeFloat64, wire.Text: wire.TypeText, wire.Blob: wire.TypeBlob,
	wire.Geometry: wire.TypeGeometry,
}

// cell returns a value of the result as it travels, and widens its column's type to hold it.
func (s *Session) cell(c *wire.Column, v wire.Value) (_ wire.Value, err error) {
	if shape, ok := decode([]byte(v.Data)); ok && v.Kind == wire.Blob {
		if v, err = s.shapes.toCell(c, shape); err != nil {
			return v, err
		}
	}
	switch own := typeOfKind[v.Kind]; {
	case own == "" || own == c.Type:
	case c.Type == "":
		c.Type = own
	case own == wire.TypeGeometry || c.Type == wire.TypeGeometry:
		return v, refuse("a column of the result has both geometries and other values; give those columns of their own")
	case own == wire.TypeInt64 && c.Type == wire.TypeFloat64, own == wire.TypeFloat64 && c.Type == wire.TypeInt64:
		c.Type = wire.TypeFloat64
	default:
		c.Type = wire.TypeAny
	}
	return v, nil
}

// finalType returns the type of a column with values of the type found, which may come straight from an input's.
func finalType(found, declared wire.Type) wire.Type {
	switch declared {
	case wire.TypeInstant:
		declared = wire.TypeWallTime
	case wire.TypeDecimal:
		declared = wire.TypeFloat64
	}
	if found == wire.TypeInt64 && declared == wire.TypeBool || found == wire.TypeText && isTime(declared) {
		return declared
	}
	return cmp.Or(found, declared, wire.TypeText)
}

// anySpatial describes a column of geometries that has none, by the first that the query reads.
func (s *Session) anySpatial() *wire.Spatial {
	for _, in := range s.Inputs {
		for i, c := range in.Columns {
			if c.Spatial != nil && in.read[i] {
				return &wire.Spatial{Type: c.Spatial.Type, CRS: c.Spatial.CRS}
			}
		}
	}
	return &wire.Spatial{CRS: wire.CRS{ID: -1}}
}

// freeName returns a name that no other column has, since the result may become a table.
func freeName(name string, others []wire.Column) string {
	free := name
	for n := 2; slices.ContainsFunc(others, func(c wire.Column) bool { return strings.EqualFold(c.Name, free) }); n++ {
		free = fmt.Sprint(name, "_", n)
	}
	return free
}
