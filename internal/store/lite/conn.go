// Package lite is what the GeoPackage store and the scratch file share: a SQLite
// connection that speaks in bundle values, and an ordered map on top of it.
package lite

import (
	"errors"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/bundle"
)

// maxCached bounds the statement cache, since each set of changed columns has
// an UPDATE of its own.
const maxCached = 256

// Conn is a connection with a cache of prepared statements.
type Conn struct {
	*sqlite3.Conn
	cached map[string]*sqlite3.Stmt
}

// Wrap takes over c.
func Wrap(c *sqlite3.Conn) *Conn { return &Conn{c, map[string]*sqlite3.Stmt{}} }

// Close closes the statements and the connection.
func (c *Conn) Close() error {
	c.forget()
	return c.Conn.Close()
}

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
func (c *Conn) Each(sql string, args bundle.Row, row func(*sqlite3.Stmt) error) error {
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
func (c *Conn) Run(sql string, args ...bundle.Value) error {
	return c.Each(sql, args, func(*sqlite3.Stmt) error { return nil })
}

// All returns every row of a small result.
func (c *Conn) All(sql string, args ...bundle.Value) ([]bundle.Row, error) {
	var rows []bundle.Row
	err := c.Each(sql, args, func(s *sqlite3.Stmt) error {
		row := make(bundle.Row, s.ColumnCount())
		for i := range row {
			row[i] = Column(s, i)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// One returns the first value of a result, which is unset if there is no row.
func (c *Conn) One(sql string, args ...bundle.Value) (bundle.Value, error) {
	rows, err := c.All(sql, args...)
	if len(rows) == 0 {
		return bundle.Value{}, err
	}
	return rows[0][0], err
}

// Bind binds v to a parameter, counted from 1.
func Bind(s *sqlite3.Stmt, param int, v bundle.Value) error {
	switch v.Kind {
	case bundle.Int:
		return s.BindInt64(param, v.Num)
	case bundle.Float:
		return s.BindFloat(param, v.Float())
	case bundle.Text:
		return s.BindText(param, v.Data)
	case bundle.Blob:
		if v.Data == "" {
			return s.BindZeroBlob(param, 0)
		}
		return s.BindBlob(param, []byte(v.Data))
	case bundle.Null, bundle.Unset:
		return s.BindNull(param)
	}
	return errors.New("a value that has no SQLite form reached the database")
}

// Column reads a result column as it is stored, whatever its declared type.
func Column(s *sqlite3.Stmt, i int) bundle.Value {
	switch s.ColumnType(i) {
	case sqlite3.INTEGER:
		return bundle.IntValue(s.ColumnInt64(i))
	case sqlite3.FLOAT:
		return bundle.FloatValue(s.ColumnFloat(i))
	case sqlite3.TEXT:
		return bundle.TextValue(string(s.ColumnRawText(i)))
	case sqlite3.BLOB:
		return bundle.Value{Kind: bundle.Blob, Data: string(s.ColumnRawBlob(i))}
	}
	return bundle.Value{Kind: bundle.Null}
}
