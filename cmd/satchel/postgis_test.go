package main

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel-sync/satchel/internal/testkit/pgtest"
)

// TestPostGISScripts gives each transcript in testdata/postgis a database: $URL, and its parts.
func TestPostGISScripts(t *testing.T) {
	pgtest.Need(t)
	words := maps.Clone(commands)
	words["psql"] = psql
	words["secret"] = always(0, secret)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/postgis",
		Cmds:                words,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(e *testscript.Env) error {
			u, err := url.Parse(pgtest.New(t).URL())
			if err != nil {
				return err
			}
			closed, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			password, _ := u.User.Password()
			for name, value := range map[string]string{
				"URL":        u.String(),
				"HOST":       u.Hostname(),
				"PORT":       u.Port(),
				"DATABASE":   u.Path[1:],
				"PASSWORD":   password,
				"CLOSED":     closed.Addr().String(),
				"PGPASSFILE": filepath.Join(e.WorkDir, "pgpass"),
			} {
				e.Setenv(name, value)
			}
			return closed.Close()
		},
	})
}

// psql STATEMENTS prints the rows as "a|b". With !, the error is on stderr.
func psql(ts *script, neg bool, args []string) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, ts.Getenv("URL"))
	ts.Check(err)
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, strings.Join(args, " ")).ReadAll()
	if (err != nil) != neg {
		ts.Fatalf("psql ended with error %v", err)
	}
	if neg {
		_, _ = fmt.Fprintln(ts.Stderr(), err)
	}
	for _, result := range results {
		for _, row := range result.Rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = string(cell)
			}
			_, _ = fmt.Fprintln(ts.Stdout(), strings.Join(cells, "|"))
		}
	}
}

// secret [FILE...] demands that the password is not in the last output, and in
// no file but those named, which only their owner may read.
func secret(ts *script, allowed []string) {
	password := ts.Getenv("PASSWORD")
	if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), password) {
		ts.Fatalf("the password was printed")
	}
	private := map[string]bool{}
	for _, name := range allowed {
		private[ts.MkAbs(name)] = true
	}
	ts.Check(filepath.WalkDir(ts.MkAbs("."), func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || !strings.Contains(ts.ReadFile(path), password) {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		othersMayRead := runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0
		if !private[path] || othersMayRead {
			ts.Fatalf("the password is in %s, with mode %v", path, info.Mode())
		}
		return nil
	}))
}
