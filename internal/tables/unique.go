package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// spreadRefusals adds the rows that were to take a unique value which a refused row will now keep, and so on. The
// database would find those one at a time, each after a write of all the rest.
func spreadRefusals(l *ledger.Ledger, d *ledger.Draft, refused *ledger.Set[Write]) {
	for _, ly := range l.Layers.Synced() {
		isEnforced := func(x wire.Index) bool {
			isFree := func(i int) bool { return !ly.IsKey(i) && !slices.Contains(ly.Table.Unique, i) }
			return x.Unique && !slices.ContainsFunc(x.Columns, isFree)
		}
		if refused.Has(ly) && slices.ContainsFunc(ly.Indexes, isEnforced) {
			uniques := slices.DeleteFunc(slices.Clone(ly.Indexes), func(x wire.Index) bool { return !isEnforced(x) })
			spreadIn(l, ly, uniques, d, refused)
		}
	}
}

func spreadIn(l *ledger.Ledger, ly *ledger.Layer, uniques []wire.Index, d *ledger.Draft, refused *ledger.Set[Write]) {
	valuesOf := func(row wire.Row) (values []string) {
		for n, x := range uniques {
			if row != nil && !slices.ContainsFunc(x.Columns, func(i int) bool { return row[i].Kind <= wire.Null }) {
				// The identity would take two spellings for one value, which the database may not.
				cells, _ := cellsOf(row, x.Columns).AppendBinary([]byte(state.Num(int64(n))))
				values = append(values, string(cells))
			}
		}
		return values
	}
	takers := ledger.NewSet(l.Layers, ledger.ValueCodec)
	for layer, items := range d.Replaced() {
		for _, it := range items {
			if layer != ly || d.Skips(ly, it.ID) {
				continue
			}
			for _, value := range valuesOf(it.Value.Row) {
				takers.Put(ly, value, wire.TextValue(it.ID))
			}
		}
	}
	for items := range refused.Batches(ly) {
		for queue := ledger.IDs(items); len(queue) > 0; queue = queue[1:] {
			for _, value := range valuesOf(l.Base.Get(ly, queue[0]).InTable()) {
				if taker, ok := takers.Get(ly, value); ok && !refused.Contains(ly, taker.Data) {
					names := store.Join(uniques[state.NumOf(value)].Columns, ", ", func(_, i int) string { return ly.Label(i) })
					row := l.Numbers.Local(ly, d.Row(ly, taker.Data))[0]
					refused.Put(ly, taker.Data, Write{Row: row, Refusal: "another row keeps its " + names + ", which must be unique"})
					queue = append(queue, taker.Data)
				}
			}
		}
	}
}

func cellsOf(row wire.Row, columns []int) (cells wire.Row) {
	for _, i := range columns {
		cells = append(cells, row[i])
	}
	return cells
}
