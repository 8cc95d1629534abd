package postgis

import (
	"fmt"
	"math"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A write that is sure to store just its rows, as they are given, leaves no notes. The rows then need not be read back.

// exactSetting names, during such a write, the layer whose triggers are to note nothing.
const exactSetting = "satchel.exact"

// exactRows is the least batch for which that is worth finding out.
const exactRows = 64

// storesExactly reports whether inserting or updating the rows is such a write.
func (tb *table) storesExactly(t *tx, l *wire.Layer, op wire.Op, rows []wire.Row) (bool, error) {
	if made, fresh := t.fresh[l.ID]; len(rows) < exactRows || fresh && !made.finished || tb.partitioned || tb.inherits {
		return false, nil
	}
	for i, c := range tb.synced {
		for _, row := range rows {
			leftToTable := op == wire.Insert && !tb.sets(l, op, i, row[i])
			if c.generated || leftToTable || !c.keeps(row[i]) {
				return false, nil
			}
		}
	}
	return t.catalog.isPassive(tb)
}

// keeps reports whether the column never changes such a value, though it may refuse it.
func (c *column) keeps(v wire.Value) bool {
	switch {
	case v.Kind <= wire.Null:
		return true
	case c.isArray:
		return false
	case v.Kind == wire.Int:
		return c.isInteger() || c.kind == wire.TypeBool && v.Num>>1 == 0
	case v.Kind == wire.Float:
		return c.kind == wire.TypeFloat64 && !math.IsNaN(v.Float())
	case v.Kind == wire.Text:
		// A varchar drops the spaces that do not fit.
		return c.baseName == "text" || c.baseName == "varchar" && !strings.HasSuffix(v.Data, " ")
	case v.Kind == wire.Geometry:
		return c.baseName == "geometry" && v.Num == 0 && c.takesShape(v)
	}
	return v.Kind == wire.Blob && c.kind == wire.TypeBlob
}

// isPassive reports whether an insert or an update sets off nothing in the database but satchel's own triggers.
func (cat catalog) isPassive(tb *table) (bool, error) {
	if tb.passive == nil {
		active, err := cat.exists(`SELECT FROM pg_trigger WHERE tgrelid = $1::oid AND NOT tgisinternal AND tgname NOT LIKE 'satchel\_%'
			UNION ALL SELECT FROM pg_rewrite WHERE ev_class = $1::oid
			UNION ALL SELECT FROM pg_constraint WHERE confrelid = $1::oid AND confupdtype NOT IN ('a', 'r')`, number(tb.oid))
		if err != nil {
			return false, err
		}
		tb.passive = new(!active)
	}
	return *tb.passive, nil
}

// exactSQL ends a trigger's function during such a write. An editor who has that setting lacks the marker.
func exactSQL(l *wire.Layer) string {
	return fmt.Sprintf("IF current_setting('%s', true) = '%d' THEN "+
		"IF EXISTS (SELECT FROM satchel_sync.marker) THEN RETURN NULL; END IF; END IF;",
		exactSetting, l.ID)
}
