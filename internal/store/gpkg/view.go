package gpkg

import (
	"cmp"
	"fmt"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// describeView gives a view's layer the likeliest key, and the SQL of the table that units get in its place.
func (meta metadata) describeView(tb *table, l *wire.Layer) error {
	for _, i := range store.ViewKeys(l.Columns) {
		distinct, err := meta.isDistinct(tb, l.Columns[i].Name)
		if err != nil {
			return err
		}
		if distinct {
			l.View = true
			l.Key = []int{i}
			l.Origin.Create = []string{createSQL(l, nil)}
			return nil
		}
	}
	return store.NoViewKey()
}

// isDistinct reports whether each row has another value in a column.
func (meta metadata) isDistinct(tb *table, column string) (bool, error) {
	v, err := meta.conn.One(fmt.Sprintf("SELECT count(DISTINCT %s) = count(*) FROM %s", ident(column), ident(tb.name)))
	return v.Num == 1, tb.unreadable(err)
}

// trackView checks a view's key. Nothing notes its changes, so it is compared in full each time.
func (t *tx) trackView(l *wire.Layer, tb *table) (store.Capture, error) {
	key := l.Columns[l.Key[0]].Name
	if distinct, err := t.meta.isDistinct(tb, key); !distinct {
		return 0, cmp.Or(err, store.RepeatedViewKey(key))
	}
	return store.Partial, nil
}
