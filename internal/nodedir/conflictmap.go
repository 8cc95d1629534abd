package nodedir

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// writeConflictMap rewrites the file in which GIS shows the open conflicts. It is a
// copy, made after the commit, so failing to write it loses nothing.
func (d *Dir) writeConflictMap(ctx context.Context) {
	path := d.Path(conflictFile)
	err := d.transact(ctx, store.Read, func(db *replica.DB) error {
		var sheets []gpkg.Sheet
		for _, ly := range db.Layers.All() {
			if !hasOpenConflict(db, ly) {
				continue
			}
			sheet := conflictSheet(db, ly)
			if ly.Retired {
				sheet.Layer.Name += fmt.Sprintf("_%08x", uint32(ly.ID))
			}
			sheets = append(sheets, sheet)
		}
		if _, err := os.Stat(path); err != nil && sheets == nil {
			return nil
		}
		return gpkg.Report(ctx, path, sheets)
	})
	if err != nil {
		slog.WarnContext(ctx, "the map of conflicts is out of date", "file", path, "error", err)
	}
}

func hasOpenConflict(db *replica.DB, ly *ledger.Layer) bool {
	for range db.Conflicts.Open(ly) {
		return true
	}
	return false
}

// withoutSharedBlobs empties the large BLOBs that nobody has changed, which a map cannot show and the layer has.
func withoutSharedBlobs(row wire.Row, c *ledger.Conflict) wire.Row {
	const large = 32 << 10
	row = slices.Clone(row)
	for i, v := range row {
		shares := func(version wire.Row) bool { return version != nil && version[i] == v }
		if v.Kind == wire.Blob && len(v.Data) >= large && shares(c.Base) && shares(c.Unit) && shares(c.Central) {
			row[i] = wire.Value{Kind: wire.Null}
		}
	}
	return row
}

// conflictSheet returns the map layer for a layer's open conflicts. It has a feature for each version of each row
// in conflict.
func conflictSheet(db *replica.DB, ly *ledger.Layer) gpkg.Sheet {
	sheet := &wire.Layer{ID: ly.ID, Name: ly.Name + "_conflicts", Key: []int{0}, Numbered: true}
	for _, name := range []string{"conflict_fid", "conflict_id", "conflict_side", "conflict_unit", "conflict_reason", "conflict_group"} {
		for slices.ContainsFunc(ly.Columns, func(c wire.Column) bool { return strings.EqualFold(c.Name, name) }) {
			name += "_"
		}
		sheet.Columns = append(sheet.Columns, wire.Column{Name: name, Type: wire.TypeText})
	}
	for i, c := range ly.Columns {
		if c.Spatial != nil {
			plain := *c.Spatial
			plain.Indexed = false
			c.Spatial = &plain
		}
		sheet.Columns = append(sheet.Columns, wire.Column{Name: ly.Label(i), Type: c.Type, Spatial: c.Spatial})
	}
	sides := []string{"base", "unit", "central"}
	return gpkg.Sheet{Layer: sheet, Rows: func(yield func([]wire.Row) bool) {
		var fid int64
		groups := db.Conflicts.Groups()
		for c := range db.Conflicts.Open(ly) {
			var rows []wire.Row
			for i, row := range db.Files.Versions(ly, c.Base, c.Unit, c.Central) {
				if row == nil {
					continue
				}
				fid++
				head := wire.Row{
					wire.IntValue(fid),
					wire.TextValue(c.ID),
					wire.TextValue(sides[i]),
					wire.TextValue(db.Peers.NameOf(c.Author)),
					wire.TextValue(c.Words()),
					wire.TextValue(cmp.Or(groups.Name(c), c.ID)),
				}
				rows = append(rows, append(head, withoutSharedBlobs(row, c)...))
			}
			if !yield(rows) {
				return
			}
		}
	}}
}
