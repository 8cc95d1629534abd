package postgis

import (
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// unnest sends columns of rows as one text array each. The FROM item that it
// returns is called v, and has column i of the layer as ci.
func (tb *table) unnest(l *wire.Layer, columns []int, rows []wire.Row) (from string, params []param, err error) {
	var buffer []byte
	for _, i := range columns {
		values := make([]pgtype.Text, len(rows))
		for n, r := range rows {
			if r[i].Kind > wire.Null {
				buffer, err = tb.appendValue(buffer[:0], l, i, r[i])
				if err != nil {
					return "", nil, err
				}
				values[n] = pgtype.Text{String: string(buffer), Valid: true}
			}
		}
		params = append(params, texts(values))
	}
	arrays := store.Join(columns, ", ", func(n, _ int) string { return "$" + strconv.Itoa(n+1) })
	aliases := store.Join(columns, ", ", func(_, i int) string { return "c" + strconv.Itoa(i) })
	return fmt.Sprintf("unnest(%s) AS v(%s)", arrays, aliases), params, nil
}

// keyMatch joins the table, as t, to the keys in v.
func (tb *table) keyMatch(l *wire.Layer) string {
	return store.Join(l.Key, " AND ", func(_, i int) string {
		c := tb.synced[i]
		return fmt.Sprintf("t.%s %s v.c%d::%s", ident(c.name), c.equals, i, c.base)
	})
}
