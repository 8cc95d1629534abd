package postgis

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// chooseViewKey returns the likeliest of a view's columns that has a different value in every row.
func (cat catalog) chooseViewKey(tb *table, l *wire.Layer) ([]*column, error) {
	for _, i := range store.ViewKeys(l.Columns) {
		c := tb.synced[i]
		var distinct bool
		query := fmt.Sprintf("SELECT count(DISTINCT %s::text) = count(*) FROM %s", ident(c.name), tb.sql())
		if _, err := cat.scanRow(query, nil, &distinct); err != nil || distinct {
			return []*column{c}, err
		}
	}
	return nil, store.NoViewKey()
}

// trackView finds whether a view's rows have changed. Nothing notes that, so the server adds up a hash of each.
func (t *tx) trackView(l *wire.Layer, tb *table) (store.Capture, error) {
	key := store.Join(tb.key(l), " || ',' || ", func(_ int, c *column) string { return "quote_literal(" + ident(c.name) + ")" })
	query := fmt.Sprintf("SELECT count(DISTINCT %s) = count(*), concat(sum(hashtextextended(satchel_row::text, 0))) FROM %s AS satchel_row",
		key, tb.sql())
	here := place{schema: tb.schema, name: tb.name}
	var distinct bool
	err := t.Savepoint(func() error {
		_, err := t.scanRow(query, nil, &distinct, &here.storage)
		return t.unreadable(err)
	})
	switch {
	case err != nil:
		return 0, err
	case !distinct:
		return 0, store.RepeatedViewKey(l.Columns[l.Key[0]].Name)
	case t.tracked[l.ID] == here:
		return store.Intact, nil
	}
	t.tracked[l.ID] = here
	return store.Partial, t.script(trackedSQL(l, here))
}
