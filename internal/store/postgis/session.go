package postgis

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// The SQLSTATE codes that satchel acts on.
const (
	undefinedTable  = "42P01"
	undefinedSchema = "3F000"
	duplicateSchema = "42P06"
	noPrivilege     = "42501"
)

// session runs statements, each unnamed and in one round trip.
type session struct {
	ctx  context.Context
	conn *pgconn.PgConn
	// contended is a deadlock or a lock timeout, after which the transaction starts again.
	contended error
	cursors   int
	types     *pgtype.Map
}

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func (s *session) watch(err error) error {
	if c := code(err); c == "40001" || c == "40P01" || c == "55P03" {
		s.contended = err
	}
	return err
}

// script runs statements that have no parameters and no results.
func (s *session) script(sql string) error { return s.watch(s.conn.Exec(s.ctx, sql).Close()) }

// param is a value with its type, so that the server need not be asked for it.
type param struct {
	oid    uint32
	encode func(*pgtype.Map) ([]byte, error)
}

func newParam[T any](oid uint32, v T) param {
	return param{oid, func(m *pgtype.Map) ([]byte, error) { return m.Encode(oid, pgtype.BinaryFormatCode, v, []byte{}) }}
}

func text(s string) param         { return newParam(pgtype.TextOID, s) }
func number(n int64) param        { return newParam(pgtype.Int8OID, n) }
func numbers(n []int64) param     { return newParam(pgtype.Int8ArrayOID, n) }
func texts(t []pgtype.Text) param { return newParam(pgtype.TextArrayOID, t) }
func byteStrings(s []string) param {
	values := make([][]byte, len(s))
	for i := range s {
		values[i] = []byte(s[i])
	}
	return newParam(pgtype.ByteaArrayOID, values)
}

// row is one result. A nil field is NULL.
type row [][]byte

func (r row) text(i int) string { return string(r[i]) }
func (r row) bool(i int) bool   { return string(r[i]) == "t" }

func (r row) int(i int) int64 {
	n, _ := strconv.ParseInt(r.text(i), 10, 64) // NULL is 0
	return n
}

var binaryFormat = []int16{pgtype.BinaryFormatCode}

// each runs one statement, and returns how many rows it affected. The row that
// fn gets lasts only for the call, and fn must not use the session.
func (s *session) each(sql string, params []param, formats []int16, fn func(row)) (int64, error) {
	if s.types == nil {
		s.types = pgtype.NewMap()
	}
	values, oids := make([][]byte, len(params)), make([]uint32, len(params))
	for i, p := range params {
		var err error
		if values[i], err = p.encode(s.types); err != nil {
			return 0, err
		}
		oids[i] = p.oid
	}
	result := s.conn.ExecParams(s.ctx, sql, values, oids, binaryFormat, formats)
	for result.NextRow() {
		fn(result.Values())
	}
	tag, err := result.Close()
	return tag.RowsAffected(), s.watch(err)
}

func (s *session) exec(sql string, params ...param) (int64, error) {
	return s.each(sql, params, nil, func(row) {})
}

// all returns every row of a small result, as text.
func (s *session) all(sql string, params ...param) (rows []row, err error) {
	_, err = s.each(sql, params, nil, func(r row) {
		kept := make(row, len(r))
		for i := range r {
			kept[i] = bytes.Clone(r[i])
		}
		rows = append(rows, kept)
	})
	return rows, err
}

// exists reports whether a query has a result.
func (s *session) exists(sql string, params ...param) (bool, error) {
	n, err := s.exec(sql+" LIMIT 1", params...)
	return n > 0, err
}

func ident(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// quote relies on standard_conforming_strings, which every transaction sets.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
