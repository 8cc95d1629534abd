package gpkg

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/wire"
)

// QGIS leaves a file that it has had open in WAL mode.
func TestAReportReplacesOneInWALMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "conflicts.gpkg")
	layer := &wire.Layer{Name: "sheet", Key: []int{0}, Numbered: true, Columns: []wire.Column{
		{Name: "fid", Type: wire.TypeInt64}, {Name: "name", Type: wire.TypeText},
	}}
	for _, name := range []string{"first", "second"} {
		rows := slices.Values([][]wire.Row{{{wire.IntValue(1), wire.TextValue(name)}}})
		if err := Report(t.Context(), path, []Sheet{{Layer: layer, Rows: rows}}); err != nil {
			t.Fatal(err)
		}
		conn, err := sqlite3.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := conn.Exec("PRAGMA journal_mode = wal"); err != nil {
			t.Fatal(err)
		}
		query, _, err := conn.Prepare("SELECT group_concat(name) FROM sheet")
		if err != nil || !query.Step() || query.ColumnText(0) != name {
			t.Fatalf("the sheet does not hold only %q (%v)", name, err)
		}
		if err := query.Close(); err != nil {
			t.Fatal(err)
		}
		if err := conn.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
