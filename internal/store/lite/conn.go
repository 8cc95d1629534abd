// Package lite is what the GeoPackage store and the scratch file share: a SQLite
// connection that takes and returns [wire.Value], and an ordered map on top of it.
package lite

import (
	"errors"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// maxCached bounds the statement cache, since each set of changed columns has
// an UPDATE of its own.
const maxCached = 256

// Conn is a connection with a cache of prepared statements.
type Conn struct {
	*sqlite3.Conn
	cached map[string]*sqlite3.Stmt
}

// Wrap adds a statement cache to c. Closing the result closes c.
func Wrap(c *sqlite3.Conn) *Conn { return &Conn{Conn: c, cached: map[string]*sqlite3.Stmt{}} }

// Close closes the statements and the connection.
func (c *Conn) Close() error {
	c.forget()
	return c.Conn.Close()
}

// forget empties the statement cache.
func (c *Conn) forget() {
	for sql, s := range c.cached {
		_ = s.Close() // it repeats the error of its last run
		delete(c.cached, sql)
	}
}

// take lends a statement out of the cache, so that a callback can run the same SQL.
func (c *Conn) take(sql string) (*sqlite3.Stmt, error) {
	if s, ok := c.cached[sql]; ok {
		delete(c.cached, sql)
		return s, nil
	}
	s, tail, err := c.Prepare(sql)
	if err == nil && (s == nil || strings.Trim(tail, "; \t\r\n") != "") {
		return nil, errors.Join(errors.New("expected one SQL statement"), s.Close())
	}
	return s, err
}

// With lends fn the prepared statement for sql, which must be a single one.
func (c *Conn) With(sql string, fn func(*sqlite3.Stmt) error) error {
	s, err := c.take(sql)
	if err != nil {
		return err
	}
	err = fn(s)
	_ = s.Reset() // it repeats the error of its last run
	_ = s.ClearBindings()
	if len(c.cached) >= maxCached || c.cached[sql] != nil {
		c.forget()
	}
	c.cached[sql] = s
	return err
}

// Each runs a query, and calls row for each result.
func (c *Conn) Each(sql string, args wire.Row, row func(*sqlite3.Stmt) error) error {
	return c.With(sql, func(s *sqlite3.Stmt) error {
		for i, v := range args {
			if err := Bind(s, i+1, v); err != nil {
				return err
			}
		}
		for s.Step() {
			if err := row(s); err != nil {
				return err
			}
		}
		return s.Err()
	})
}

// Run runs one statement.
func (c *Conn) Run(sql string, args ...wire.Value) error {
	return c.Each(sql, args, func(*sqlite3.Stmt) error { return nil })
}

// All returns every row of a small result.
func (c *Conn) All(sql string, args ...wire.Value) ([]wire.Row, error) {
	var rows []wire.Row
	err := c.Each(sql, args, func(s *sqlite3.Stmt) error {
		row := make(wire.Row, s.ColumnCount())
		for i := range row {
			row[i] = Column(s, i)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// One returns the first value of a result, which is unset if there is no row.
func (c *Conn) One(sql string, args ...wire.Value) (wire.Value, error) {
	rows, err := c.All(sql, args...)
	if len(rows) == 0 {
		return wire.Value{}, err
	}
	return rows[0][0], err
}

// Bind binds v to a parameter, counted from 1.
func Bind(s *sqlite3.Stmt, param int, v wire.Value) error {
	switch v.Kind {
	case wire.Int:
		return s.BindInt64(param, v.Num)
	case wire.Float:
		return s.BindFloat(param, v.Float())
	case wire.Text:
		return s.BindText(param, v.Data)
	case wire.Blob:
		if v.Data == "" {
			return s.BindZeroBlob(param, 0)
		}
		return s.BindBlob(param, nocopy.Bytes(v.Data))
	case wire.Null, wire.Unset:
		return s.BindNull(param)
	}
	return errors.New("a value that has no SQLite form reached the database")
}

// Column reads a result column as it is stored, whatever its declared type.
func Column(s *sqlite3.Stmt, i int) wire.Value {
	switch s.ColumnType(i) {
	case sqlite3.INTEGER:
		return wire.IntValue(s.ColumnInt64(i))
	case sqlite3.FLOAT:
		return wire.FloatValue(s.ColumnFloat(i))
	case sqlite3.TEXT:
		return wire.TextValue(string(s.ColumnRawText(i)))
	case sqlite3.BLOB:
		return wire.Value{Kind: wire.Blob, Data: string(s.ColumnRawBlob(i))}
	}
	return wire.Value{Kind: wire.Null}
}
