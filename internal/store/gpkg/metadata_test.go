package gpkg

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/internal/store"
)

// In each case two schemas share a schema_version.
func TestListingIsNeverStale(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	create := func(sql string) *Store {
		s, err := Create(filepath.Join(t.TempDir(), "test.gpkg"))
		must(err)
		t.Cleanup(func() { _ = s.Close() })
		run := func(x store.Tx) error { return x.(*tx).conn.Exec(sql) }
		must(s.Do(t.Context(), store.Access{Level: store.Write, Install: true}, run))
		return s
	}
	expect := func(x store.Tx, present, absent string) {
		t.Helper()
		for name, want := range map[string]bool{present: true, absent: false} {
			if got, err := x.(*tx).meta.hasTable(name); got != want || err != nil {
				t.Errorf("hasTable(%q) = %t, %v", name, got, err)
			}
		}
	}
	add := func(x store.Tx, name, absent string) {
		t.Helper()
		must(x.(*tx).conn.Exec("CREATE TABLE " + name + " (n)"))
		expect(x, name, absent)
	}
	s := create("CREATE TABLE ours (n)")
	write := func(fn func(store.Tx)) {
		must(s.Do(t.Context(), store.Access{Level: store.Write}, func(x store.Tx) error {
			fn(x)
			return nil
		}))
	}
	write(func(x store.Tx) { expect(x, "OURS", "theirs") })

	other := create("CREATE TABLE theirs (n)")
	must(other.conn.Exec("INSERT INTO theirs VALUES (1); INSERT INTO theirs VALUES (2); INSERT INTO theirs VALUES (3)"))
	data, err := os.ReadFile(other.path)
	must(err)
	must(os.WriteFile(s.path, data, 0o600))
	write(func(x store.Tx) { expect(x, "theirs", "ours") })

	write(func(x store.Tx) {
		undo := errors.New("undo")
		err := x.Savepoint(func() error {
			add(x, "undone", "kept")
			return undo
		})
		if !errors.Is(err, undo) {
			t.Fatal(err)
		}
		add(x, "kept", "undone")
	})
}
