package acceptance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
)

// pgDatabase is a PostGIS database. Each call connects anew, as its owner.
type pgDatabase struct {
	pgtest.Database
	// address is the one that satchel is given.
	address string
}

func postGIS(t testing.TB, _ string) database {
	db := pgtest.New(t)
	return pgDatabase{db, db.URL()}
}

func (d pgDatabase) Address() string { return d.address }

func (d pgDatabase) Create(tables []table) error {
	var sql string
	for _, t := range tables {
		columns := strings.NewReplacer("{serial}", "serial PRIMARY KEY", "DATETIME", "timestamptz", "BLOB", "bytea").Replace(t.columns)
		if t.geometry != "" {
			columns += fmt.Sprintf(", geom geometry(%s, 4326)", t.geometry)
		}
		sql += fmt.Sprintf("CREATE TABLE %s (%s);", ident(t.name), columns)
	}
	return d.Exec(sql)
}

func (d pgDatabase) run(sql string) (*pgconn.Result, error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, d.URL())
	if err != nil {
		return nil, err
	}
	results, err := conn.Exec(ctx, sql).ReadAll()
	err = errors.Join(err, conn.Close(ctx))
	if err != nil || results == nil {
		return &pgconn.Result{}, err
	}
	return results[len(results)-1], nil
}

func (d pgDatabase) Exec(sql string) error {
	_, err := d.run(sql)
	return err
}

func (d pgDatabase) read(sql string, show func(column pgconn.FieldDescription, value []byte) string) (rows [][]string, err error) {
	result, err := d.run(sql)
	for _, values := range result.Rows {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = show(result.FieldDescriptions[i], v)
		}
		rows = append(rows, row)
	}
	return rows, err
}

func (d pgDatabase) Query(sql string) (lines []string, err error) {
	rows, err := d.read(sql, func(_ pgconn.FieldDescription, v []byte) string {
		if v == nil {
			return "∅"
		}
		return string(v)
	})
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return lines, err
}

func (d pgDatabase) Dump(table string, skip []string) (lines []string, err error) {
	rows, err := d.read("SET TimeZone = 'UTC'; SELECT * FROM "+ident(table), func(c pgconn.FieldDescription, v []byte) string {
		if slices.Contains(skip, c.Name) {
			return ""
		}
		return fmt.Sprintf("%s=%t %q", c.Name, v != nil, v)
	})
	for _, row := range rows {
		slices.Sort(row)
		lines = append(lines, strings.Join(row, "|"))
	}
	slices.Sort(lines)
	return lines, err
}

// postgresNetwork starts a test of something that only PostgreSQL does.
func postgresNetwork(t *testing.T, s setup) *network {
	t.Parallel()
	return newNetwork(t, postGIS, postGIS, s)
}

// madeBy is a setup whose tables come from PostgreSQL's own SQL.
func madeBy(t *testing.T, sql string) setup {
	return setup{prepare: func(db database) { must(t, db.Exec(sql)) }}
}

func (s *site) postgres() pgDatabase { return s.db.(pgDatabase) }

// pgSession is a connection that stays open, so that it can hold a transaction.
type pgSession struct {
	t    testing.TB
	conn *pgconn.PgConn
}

func (s *site) connect(role string) pgSession {
	s.t.Helper()
	conn, err := pgconn.Connect(s.t.Context(), s.postgres().As(role))
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return pgSession{s.t, conn}
}

func (c pgSession) try(sql string) error { return c.conn.Exec(c.t.Context(), sql).Close() }

func (c pgSession) exec(sql string) {
	c.t.Helper()
	if err := c.try(sql); err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
}

// awaitQueue returns once a transaction waits for a lock on the table.
func (s *site) awaitQueue(table string) {
	s.t.Helper()
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		if s.query(`SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database
			WHERE NOT granted AND datname = current_database() AND relation = '`+table+`'::regclass`) != nil {
			return
		}
	}
	s.t.Fatalf("at %s, nothing ever waits for %s", s.Name(), table)
}
