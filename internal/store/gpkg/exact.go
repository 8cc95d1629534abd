package gpkg

import (
	"math"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// storesExactly reports whether a write is sure to store just these rows, as they are
// given. Its notes can then go, and the rows need not be read back.
func (w *writer) storesExactly(rows []wire.Row) (bool, error) {
	if len(rows) < bulkRows || w.done.fresh || w.strict || w.layer.Mode == "backup" {
		return false, nil
	}
	if cascades, err := w.meta.cascades(w.table, w.op); cascades || err != nil {
		return false, err
	}
	const query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
	triggers, err := w.conn.All(query, text(w.table.name))
	isUsers := func(trigger wire.Row) bool { return !w.table.isHousekeeping(trigger[0].Data) }
	if err != nil || slices.ContainsFunc(triggers, isUsers) {
		return false, err
	}
	for i, c := range w.layer.Columns {
		kind := wire.Int
		if !c.Hidden {
			kind = w.nativeKind(&c)
		}
		for _, row := range rows {
			switch v := row[i]; {
			case v.Kind <= wire.Null && (v.Kind == wire.Unset || !w.layer.IsKey(i)):
			case v.Kind != kind, v.Kind == wire.Float && math.IsNaN(v.Float()), v.Kind == wire.Geometry && v.Num != 0:
				return false, nil
			}
		}
	}
	return true, nil
}

// isHousekeeping reports whether a trigger is satchel's, the rtree's or the feature count's. None of those changes a
// row that satchel writes.
func (tb *table) isHousekeeping(trigger string) bool {
	stems := []string{prefix, rtreeName(tb.name, tb.geometry) + "_", "trigger_insert_feature_count_", "trigger_delete_feature_count_"}
	return slices.ContainsFunc(stems, func(stem string) bool { return strings.HasPrefix(trigger, stem) })
}

// nativeKind returns the kind of value that a column never converts, if satchel knows one.
func (w *writer) nativeKind(c *wire.Column) wire.Kind {
	local := w.table.column(c.Name)
	if local == nil {
		return wire.Unset
	}
	switch declared, _, _ := strings.Cut(strings.ToUpper(local.declared), "("); {
	case c.Spatial != nil:
		return wire.Geometry
	case declared == "TEXT":
		return wire.Text
	case declared == "BLOB":
		return wire.Blob
	case declared == "REAL" || declared == "DOUBLE" || declared == "FLOAT":
		return wire.Float
	case declared == "BOOLEAN" || strings.HasSuffix(declared, "INT") || declared == "INTEGER":
		return wire.Int
	}
	return wire.Unset
}
