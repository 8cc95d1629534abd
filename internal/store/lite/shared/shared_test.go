//go:build unix

package shared

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ncruces/go-sqlite3"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, name string) *sqlite3.Conn {
	c, err := sqlite3.Open(name)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func answer(t *testing.T, c *sqlite3.Conn, sql string) string {
	t.Helper()
	s, _, err := c.Prepare(sql)
	must(t, err)
	s.Step()
	text := s.ColumnText(0)
	must(t, errors.Join(s.Err(), s.Close()))
	return text
}

func TestAViewerWithNoLocksSeesAllOfAWriteOrNone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?#%20.gpkg")
	writer := open(t, URI(path))
	must(t, writer.Exec(`PRAGMA cache_size = 10; CREATE TABLE t (n, b);
		WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 3000) INSERT INTO t SELECT 1, randomblob(900) FROM i`))
	viewer := open(t, "file:"+url.PathEscape(path)+"?mode=ro&nolock=1")
	const sum = "SELECT sum(n) || ' ' || (SELECT * FROM pragma_quick_check) FROM t"
	for _, end := range []struct{ sql, want string }{{"ROLLBACK", "3000 ok"}, {"COMMIT", "12000 ok"}} {
		must(t, writer.Exec(`BEGIN; UPDATE t SET n = 2; INSERT INTO t SELECT * FROM t;
			SAVEPOINT s; DELETE FROM t WHERE rowid % 2; ROLLBACK TO s`))
		if theirs, ours := answer(t, viewer, sum), answer(t, writer, sum); theirs != "3000 ok" || ours != "12000 ok" {
			t.Errorf("midway the viewer has %s, and the writer %s", theirs, ours)
		}
		must(t, writer.Exec(end.sql))
		if got := answer(t, viewer, sum); got != end.want {
			t.Errorf("after %s the viewer has %s", end.sql, got)
		}
	}
}

func TestAWriteNeedsNoTemporaryFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.gpkg")
	t.Setenv("SQLITE_TMPDIR", filepath.Join(path, "none"))
	c := open(t, URI(path))
	must(t, c.Exec(`PRAGMA cache_size = 10; CREATE TABLE t (n, b);
		WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 4000) INSERT INTO t SELECT 1, randomblob(900) FROM i;
		UPDATE t SET n = 2; BEGIN; UPDATE t SET n = 3; ROLLBACK`))
	if got := answer(t, open(t, path), "SELECT sum(n) FROM t"); got != "8000" {
		t.Error(got)
	}
}

func TestSideFilesGetTheDatabasesMode(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	for mode, suffixes := range map[string][]string{"delete": {"-journal"}, "wal": {"-wal", "-shm"}} {
		path := filepath.Join(t.TempDir(), "a.gpkg")
		must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o664)))
		must(t, open(t, URI(path)).Exec("PRAGMA journal_mode = "+mode+"; BEGIN; CREATE TABLE t (n)"))
		for _, suffix := range suffixes {
			info, err := os.Stat(path + suffix)
			if must(t, err); info.Mode().Perm() != 0o664 {
				t.Errorf("%s has the mode %v", suffix, info.Mode())
			}
		}
	}
}
