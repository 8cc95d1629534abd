package gpkg

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/testkit/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Database {
		path := filepath.Join(t.TempDir(), "test.gpkg")
		// The editor needs the rtree and its functions, as GDAL has them.
		editor, err := Create(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = editor.Close() })
		if err := editor.conn.BusyTimeout(0); err != nil {
			t.Fatal(err)
		}
		return storetest.Database{
			Open: func() (store.Store, error) { return Open(path) },
			Edit: editor.conn.Exec,
			DropTriggers: func(table string) error {
				rows, err := editor.conn.All("SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", text(table))
				for _, r := range rows {
					err = errors.Join(err, editor.conn.Exec("DROP TRIGGER "+ident(r[0].Data)))
				}
				return err
			},
		}
	})
}

func TestNothingIsStoredOnceSQLiteHasEndedTheTransaction(t *testing.T) {
	s, err := Create(filepath.Join(t.TempDir(), "test.gpkg"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	if err := s.Do(t.Context(), store.Access{Level: store.Write, Install: true}, func(store.Tx) error { return nil }); err != nil {
		t.Fatal(err)
	}
	err = s.Do(t.Context(), store.Access{Level: store.Write}, func(tx store.Tx) error {
		ended := s.conn.Exec("INSERT OR ROLLBACK INTO gpkg_spatial_ref_sys SELECT * FROM gpkg_spatial_ref_sys")
		return errors.Join(ended, tx.Put([]store.Pair{{Key: "late", Value: "write"}}))
	})
	if err == nil {
		t.Fatal("the transaction did not fail")
	}
	err = s.Do(t.Context(), store.Access{Level: store.Read}, func(tx store.Tx) error {
		return tx.Get([]string{"late"}, func(p store.Pair) { t.Errorf("%q was stored", p.Value) })
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestASystemThatCannotShareAWALIsNamed(t *testing.T) {
	if err := explain("a.gpkg", sqlite3.IOERR_SHMMAP); !strings.Contains(err.Error(), "Windows before version 1803") {
		t.Error(err)
	}
}

// That is how a file in WAL mode is opened where memory cannot be shared.
func TestAWALIsWrittenWithNoSharedMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.gpkg")
	made, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(made.conn.Exec("PRAGMA journal_mode = WAL"), made.Close()); err != nil {
		t.Fatal(err)
	}
	s, err := openLocking(path, lockWait, "EXCLUSIVE")
	if err != nil {
		t.Fatal(err)
	}
	// A look for other programs would replace this connection, and only an old Windows makes such a one by itself.
	s.lastLook.at = time.Now().Add(time.Hour)
	err = s.Do(t.Context(), store.Access{Level: store.Write, Install: true}, func(tx store.Tx) error {
		editors, _ := tx.Editors()
		if index, err := os.Stat(path + "-shm"); err == nil && index.Size() > 0 || !editors.None {
			t.Error("the file is shared")
		}
		return tx.Put([]store.Pair{{Key: "k", Value: "written"}})
	})
	var got string
	err = errors.Join(err, s.Do(t.Context(), store.Access{Level: store.Read}, func(tx store.Tx) error {
		return tx.Get([]string{"k"}, func(p store.Pair) { got = p.Value })
	}))
	if err != nil || got != "written" {
		t.Errorf("an ordinary connection reads %q: %v", got, err)
	}
}

func TestLookingForAnEditorKeepsTheWait(t *testing.T) {
	s, err := Create(filepath.Join(t.TempDir(), "a.gpkg"))
	if err != nil {
		t.Fatal(err)
	}
	if err := s.conn.Exec("PRAGMA journal_mode = WAL"); err != nil {
		t.Fatal(err)
	}
	err = s.Do(store.Impatient(t.Context()), store.Access{Level: store.Write, Install: true}, func(store.Tx) error {
		wait, err := s.conn.One("PRAGMA busy_timeout")
		if wait.Num != briefWait.Milliseconds() {
			t.Errorf("it waits %d ms", wait.Num)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
