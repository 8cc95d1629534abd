package gpkg

import (
	"errors"
	"path/filepath"
	"testing"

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
