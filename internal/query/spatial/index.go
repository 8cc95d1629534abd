package spatial

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// nearFunction yields the [shape.source] of each geometry in the inputs whose bounds come within a distance of a
// shape's. It yields 0 too, which is the source of every geometry that the query has made.
const nearFunction = "satchel_near"

// index is that function, as a virtual table.
type index struct {
	session *Session
	columns []indexed
	// scans counts the searches so far. A tree costs about as much as [scansPerTree] of them, and is built only then.
	scans int
	// probes counts them by the SRID of the shape.
	probes map[int32]int
}

type indexed struct {
	*Input
	column int
}

const scansPerTree = 16

// The first three take a column's first source, its table and its place.
const (
	everySQL = "SELECT %d + n FROM %s WHERE c%d IS NOT NULL"
	scanSQL  = "SELECT %d + n FROM %s WHERE x1_%d >= ?1 AND y1_%[3]d >= ?2 AND x0_%[3]d <= ?3 AND y0_%[3]d <= ?4"
	plantSQL = "INSERT INTO satchel_tree SELECT %d + n, x0_%[3]d, x1_%[3]d, y0_%[3]d, y1_%[3]d FROM %[2]s WHERE x0_%[3]d <= x1_%[3]d"
	treeSQL  = "SELECT id FROM satchel_tree WHERE x1 >= ?1 AND y1 >= ?2 AND x0 <= ?3 AND y0 <= ?4"
)

func forEach(columns []indexed, format string) (statements []string) {
	for _, c := range columns {
		statements = append(statements, fmt.Sprintf(format, c.firstSource(c.column), c.table(), c.column))
	}
	return statements
}

func (x *index) register() error {
	//nolint:staticcheck // The method that replaces it needs a later Go.
	return sqlite3.CreateModule(x.session.conn.Conn, nearFunction, nil, func(c *sqlite3.Conn, _, _, _ string, _ ...string) (*index, error) {
		return x, c.DeclareVTab("CREATE TABLE x (satchel_source, satchel_shape HIDDEN, satchel_distance HIDDEN)")
	})
}

// BestIndex implements [sqlite3.VTab]. It asks for the two arguments.
func (*index) BestIndex(info *sqlite3.IndexInfo) error {
	given := 0
	for n, k := range info.Constraint {
		if k.Column > 0 && k.Usable && k.Op == sqlite3.INDEX_CONSTRAINT_EQ {
			info.ConstraintUsage[n] = sqlite3.IndexConstraintUsage{ArgvIndex: k.Column, Omit: true}
			given++
		}
	}
	if given != 2 {
		return sqlite3.CONSTRAINT
	}
	info.EstimatedCost, info.EstimatedRows = 10, 10
	return nil
}

// Open implements [sqlite3.VTab].
func (x *index) Open() (sqlite3.VTabCursor, error) { return &search{index: x}, nil }

// search is one use of the function. It steps through one statement after another.
type search struct {
	*index
	box     geom.Box
	queries []string
	open    *sqlite3.Stmt
	// prepared keeps the statements, since a join searches once for each row.
	prepared map[string]*sqlite3.Stmt
}

// Filter implements [sqlite3.VTabCursor].
func (s *search) Filter(_ int, _ string, args ...sqlite3.Value) error {
	probe, isShape := decode(args[0].RawBlob())
	switch {
	case args[0].Type() == sqlite3.NULL || args[1].Type() == sqlite3.NULL:
		// The term is then NULL, as the predicate is.
		s.queries = []string{"SELECT NULL"}
	case !isShape:
		return errors.New("a predicate is given something that is not a geometry; use ST_GeomFromText")
	default:
		if err := s.plan(probe, args[1].Float()); err != nil {
			return err
		}
	}
	s.open = nil
	return s.Next()
}

func (s *search) plan(probe shape, distance float64) error {
	s.box = geom.NoBox
	if !probe.box.Empty() {
		s.box = probe.reach(distance, probe.geography)
	}
	s.scans++
	if s.scans == scansPerTree {
		if err := s.session.conn.Exec(strings.Join(forEach(s.columns, plantSQL), ";")); err != nil {
			return err
		}
	}
	s.queries = []string{"SELECT 0", treeSQL}
	if s.scans < scansPerTree {
		s.queries = append(s.queries[:1], forEach(s.columns, scanSQL)...)
	}
	// Bounds in another system say nothing. The first searches give all such rows, so that the predicate can object to one.
	if s.probes[probe.srid]++; s.probes[probe.srid] <= scansPerTree {
		others := slices.DeleteFunc(slices.Clone(s.columns), func(c indexed) bool {
			return s.session.shapes.sridOf(c.Columns[c.column].Spatial.CRS) == probe.srid
		})
		s.queries = append(s.queries, forEach(others, everySQL)...)
	}
	return nil
}

// Next implements [sqlite3.VTabCursor].
func (s *search) Next() (err error) {
	for s.open == nil || !s.open.Step() {
		if s.open != nil && s.open.Err() != nil {
			return s.open.Err()
		}
		s.open = nil
		if len(s.queries) == 0 {
			return nil
		}
		if s.open, err = s.start(s.queries[0]); err != nil {
			return err
		}
		s.queries = s.queries[1:]
	}
	return nil
}

func (s *search) start(sql string) (stmt *sqlite3.Stmt, err error) {
	if s.prepared == nil {
		s.prepared = map[string]*sqlite3.Stmt{}
	}
	if s.prepared[sql] == nil {
		if s.prepared[sql], _, err = s.session.conn.Prepare(sql); err != nil {
			return nil, err
		}
	}
	stmt = s.prepared[sql]
	err = stmt.Reset()
	for n, edge := range []float64{s.box.MinX, s.box.MinY, s.box.MaxX, s.box.MaxY}[:stmt.BindCount()] {
		err = errors.Join(err, stmt.BindFloat(n+1, edge))
	}
	return stmt, err
}

// EOF implements [sqlite3.VTabCursor].
func (s *search) EOF() bool { return s.open == nil }

// RowID implements [sqlite3.VTabCursor].
func (s *search) RowID() (int64, error) { return s.open.ColumnInt64(0), nil }

// Column implements [sqlite3.VTabCursor].
func (s *search) Column(ctx sqlite3.Context, _ int) error {
	if s.open.ColumnType(0) != sqlite3.NULL {
		ctx.ResultBlob(binary.BigEndian.AppendUint64(nil, uint64(s.open.ColumnInt64(0))))
	}
	return nil
}

// Close is called by SQLite when it has done with the search.
func (s *search) Close() error {
	for _, stmt := range s.prepared {
		_ = stmt.Close() // it was only read
	}
	return nil
}
