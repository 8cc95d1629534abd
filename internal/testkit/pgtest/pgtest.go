// Package pgtest gives tests databases on the servers that scripts/postgres
// starts. Without those, it skips the test.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Database is a new database that lasts as long as its test.
type Database struct{ url url.URL }

// announceSkips writes to the terminal, since go test hides all that a passing package prints.
var announceSkips = sync.OnceFunc(func() {
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = fmt.Fprintf(tty, "%s: no PostgreSQL, so its PostGIS tests are skipped; scripts/test runs them\n",
			filepath.Base(os.Args[0]))
		_ = tty.Close()
	}
})

func setting(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		announceSkips()
		t.Skipf("no PostgreSQL: %s is not set; scripts/test starts the servers", name)
	}
	return value
}

// Need skips a test whose sub-tests make the databases, if there is no server.
func Need(t testing.TB) {
	t.Helper()
	setting(t, "SATCHEL_TEST_POSTGRES")
}

// New returns a database with PostGIS.
func New(t testing.TB) Database { return create(t, "SATCHEL_TEST_POSTGRES", "with_postgis") }

// Plain returns a database with no extension.
func Plain(t testing.TB) Database { return create(t, "SATCHEL_TEST_POSTGRES", "template0") }

// Elsewhere returns a database with no extension, in another cluster.
func Elsewhere(t testing.TB) Database { return create(t, "SATCHEL_TEST_POSTGRES_OTHER", "template0") }

// Encoded returns a database with no extension that stores its text in another encoding.
func Encoded(t testing.TB, encoding string) Database {
	return create(t, "SATCHEL_TEST_POSTGRES", "template0 LOCALE 'C' ENCODING "+encoding)
}

// Newest returns a database with no extension, on PostgreSQL 18.
func Newest(t testing.TB) Database { return create(t, "SATCHEL_TEST_POSTGRES_18", "template0") }

func create(t testing.TB, server, template string) Database {
	t.Helper()
	admin := setting(t, server)
	u, err := url.Parse(admin)
	if err != nil {
		t.Fatalf("%s is not a URL", server)
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	Exec(t, admin, "CREATE DATABASE "+name+" OWNER satchel TEMPLATE "+template)
	t.Cleanup(func() { Exec(t, admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	u.Path = "/" + name
	return Database{url: *u}
}

// URL connects as the owner, who is no superuser.
func (d Database) URL() string { return d.As("satchel") }

// As connects as a role: satchel, editor, who has no grants, or the superuser postgres.
func (d Database) As(role string) string {
	password, _ := d.url.User.Password()
	d.url.User = url.UserPassword(role, password)
	return d.url.String()
}

// Pooled connects as the owner through PgBouncer, in transaction mode.
func (d Database) Pooled(t testing.TB) string { return d.ThroughPooler(t).URL() }

// ThroughPooler returns the database as PgBouncer serves it.
func (d Database) ThroughPooler(t testing.TB) Database {
	d.url.Host = setting(t, "SATCHEL_TEST_PGBOUNCER")
	return d
}

// Exec runs statements on a connection of their own.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	if err := conn.Exec(ctx, sql).Close(); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}
