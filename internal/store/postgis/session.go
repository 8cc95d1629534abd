package postgis

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// The SQLSTATE codes that satchel acts on.
const (
	undefinedTable  = "42P01"
	undefinedSchema = "3F000"
	duplicateSchema = "42P06"
	noPrivilege     = "42501"

	duplicateColumn  = "42701"
	duplicateObject  = "42710"
	duplicateTable   = "42P07"
	secondPrimaryKey = "42P16"
	untranslatable   = "22P05"
	// integrityClass starts the code of every broken constraint.
	integrityClass = "23"

	serializationFailure = "40001"
	deadlockDetected     = "40P01"
	lockNotAvailable     = "55P03"

	foreignKeyViolation = "23503"
	uniqueViolation     = "23505"
	internalError       = "XX000" // PostGIS reports a malformed geometry with it
	dataCorrupted       = "XX001"
	indexCorrupted      = "XX002"
)

// planOnce starts a query of the catalogue that every transaction makes, and that costs more to plan than to run. A query of
// the state or of a layer must not have it, since a plan for an empty table would outlast a bulk load.
const planOnce = "/* planned once */ "

// session runs the statements of one transaction. Behind a pooler each is unnamed, and takes one round trip. That is why
// it uses pgconn: a [pgx.Conn] would first ask the server to describe it.
type session struct {
	ctx  context.Context
	conn *pgconn.PgConn
	// contended is a deadlock or a lock timeout, after which the transaction starts again.
	contended error
	cursors   int
	types     *pgtype.Map
	// prepared is the store's.
	prepared map[string]string
}

// code returns the SQLSTATE of an error from the server, or "".
func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// watch returns err, and remembers it if it means that the transaction must start again.
func (s *session) watch(err error) error {
	switch code(err) {
	case serializationFailure, deadlockDetected, lockNotAvailable:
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
	encode := func(m *pgtype.Map) ([]byte, error) { return m.Encode(oid, pgtype.BinaryFormatCode, v, []byte{}) }
	return param{oid: oid, encode: encode}
}

func text(s string) param         { return newParam(pgtype.TextOID, s) }
func number(n int64) param        { return newParam(pgtype.Int8OID, n) }
func numbers(n []int64) param     { return newParam(pgtype.Int8ArrayOID, n) }
func texts(t []pgtype.Text) param { return newParam(pgtype.TextArrayOID, t) }
func byteStrings(s []string) param {
	values := make([][]byte, len(s))
	for i := range s {
		values[i] = nocopy.Bytes(s[i])
	}
	return newParam(pgtype.ByteaArrayOID, values)
}

// rawRow is one result as the server sent it. A nil field is NULL.
type rawRow [][]byte

func (r rawRow) text(i int) string { return string(r[i]) }

var binaryFormat = []int16{pgtype.BinaryFormatCode}

// encode returns the values of parameters, and their types.
func (s *session) encode(params []param) (values [][]byte, oids []uint32, err error) {
	if s.types == nil {
		s.types = pgtype.NewMap()
	}
	values, oids = make([][]byte, len(params)), make([]uint32, len(params))
	for i, p := range params {
		if values[i], err = p.encode(s.types); err != nil {
			return nil, nil, err
		}
		oids[i] = p.oid
	}
	return values, oids, nil
}

// prepare returns the name of a statement. It must not be called behind a pooler.
func (s *session) prepare(sql string, oids []uint32) (string, error) {
	if s.prepared[sql] == "" {
		name := fmt.Sprint("satchel_", len(s.prepared))
		if _, err := s.conn.Prepare(s.ctx, name, sql, oids); err != nil {
			return "", s.watch(err)
		}
		s.prepared[sql] = name
	}
	return s.prepared[sql], nil
}

// start sends one statement. The caller must close the result, and pass its error to watch.
func (s *session) start(sql string, params []param, formats []int16) (*pgconn.ResultReader, error) {
	values, oids, err := s.encode(params)
	if err != nil {
		return nil, err
	}
	if s.prepared == nil || !strings.HasPrefix(sql, planOnce) {
		return s.conn.ExecParams(s.ctx, sql, values, oids, binaryFormat, formats), nil
	}
	name, err := s.prepare(sql, oids)
	if err != nil {
		return nil, err
	}
	return s.conn.ExecPrepared(s.ctx, name, values, binaryFormat, formats), nil
}

// each runs one statement, and returns how many rows it affected. The row that fn gets lasts only for
// the call, and fn must not use the session. It is for layers' rows and the state, where pgx's scanning
// would add work for every value. Other queries go through forEach, scanRow or collect.
func (s *session) each(sql string, params []param, formats []int16, fn func(rawRow)) (int64, error) {
	result, err := s.start(sql, params, formats)
	if err != nil {
		return 0, err
	}
	for result.NextRow() {
		fn(result.Values())
	}
	tag, err := result.Close()
	return tag.RowsAffected(), s.watch(err)
}

// exec runs one statement, and returns how many rows it affected.
func (s *session) exec(sql string, params ...param) (int64, error) {
	return s.each(sql, params, nil, func(rawRow) {})
}

// forEach scans each result of a query into targets, and then calls fn, which must not use the session.
func (s *session) forEach(sql string, params []param, targets []any, fn func()) error {
	result, err := s.start(sql, params, nil)
	if err != nil {
		return err
	}
	_, err = pgx.ForEachRow(pgx.RowsFromResultReader(s.types, result), targets, func() error {
		fn()
		return nil
	})
	return s.watch(err)
}

// scanRow scans the result of a query that has at most one, and reports whether it had one.
func (s *session) scanRow(sql string, params []param, targets ...any) (found bool, err error) {
	err = s.forEach(sql, params, targets, func() { found = true })
	return found && err == nil, err
}

// collect returns all results of a query, each as rowTo makes it.
func collect[T any](s *session, rowTo pgx.RowToFunc[T], sql string, params ...param) ([]T, error) {
	result, err := s.start(sql, params, nil)
	if err != nil {
		return nil, err
	}
	all, err := pgx.CollectRows(pgx.RowsFromResultReader(s.types, result), rowTo)
	return all, s.watch(err)
}

// orEmpty and orZero make scan targets that read NULL as "" and as 0.
func orEmpty(s *string) any { return (*zeronull.Text)(s) }
func orZero(n *int64) any   { return (*zeronull.Int8)(n) }

// exists reports whether a query has a result.
func (s *session) exists(sql string, params ...param) (bool, error) {
	n, err := s.exec(sql+" LIMIT 1", params...)
	return n > 0, err
}

// withSetting runs fn with another value of a setting. If fn fails, the caller must roll back, which restores it.
func (s *session) withSetting(name, value string, fn func() error) error {
	var before string
	const query = "SELECT coalesce(current_setting($1, true), ''), set_config($1, $2, true)"
	if _, err := s.scanRow(query, []param{text(name), text(value)}, &before, nil); err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err
	}
	_, err := s.exec("SELECT set_config($1, $2, true)", text(name), text(before))
	return err
}

func ident(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// quote relies on standard_conforming_strings, which every transaction sets.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
