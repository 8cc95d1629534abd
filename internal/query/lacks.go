package query

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// lacks is what a unit would need to run a query itself.
type lacks struct {
	sheets []*wire.Sheet
	// whole says that the sheets have it all. If not, size is worked out from those that they have.
	whole bool
	size  int64
}

// gather reads the features that the unit lacks, until they take more than some bytes.
func (a *answering) gather(ctx context.Context, d *nodedir.Dir, r *run, enough int64) (l lacks, err error) {
	l.sheets = []*wire.Sheet{}
	var needed, read, weight int64
	for _, in := range r.Inputs {
		var ids []string
		err = errors.Join(err, in.Needed(func(id string) {
			if needed++; needed <= wire.MaxFetched {
				ids = append(ids, id)
			}
		}))
		for batch := range slices.Chunk(ids, store.BatchRows) {
			if l.size > enough || weight > wire.MaxSheets || err != nil {
				break
			}
			var s *wire.Sheet
			s, err = a.readFeatures(ctx, d, r, in.Layer, batch)
			size, failure := wire.PackedSize(s)
			l.sheets, l.size, err = append(l.sheets, s), l.size+size, errors.Join(err, failure)
			read, weight = read+int64(len(s.Rows)), weight+int64(s.Weight())
		}
		// Those that come again replace themselves.
		for _, id := range ids {
			delete(a.stale[in.Layer], id)
		}
		if len(a.stale[in.Layer]) > 0 {
			gone := &wire.Sheet{Layer: in.Layer, Gone: true}
			for _, id := range slices.Sorted(maps.Keys(a.stale[in.Layer])) {
				gone.Rows = append(gone.Rows, wire.Row{{Kind: wire.Blob, Data: id}})
			}
			size, failure := wire.PackedSize(gone)
			l.sheets, l.size, err = append(l.sheets, gone), l.size+size, errors.Join(err, failure)
			weight += int64(gone.Weight())
		}
	}
	l.whole = read == needed && weight <= wire.MaxSheets
	if read > 0 {
		l.size = l.size * needed / read
	}
	return l, err
}

// readFeatures returns some rows of a layer, each after its identity. It returns none if they have changed since the run.
func (a *answering) readFeatures(ctx context.Context, d *nodedir.Dir, r *run, layer wire.LayerID, ids []string) (*wire.Sheet, error) {
	s := &wire.Sheet{Layer: layer}
	return s, d.Do(ctx, store.Read, func(db *replica.DB) error {
		if a.basis(db, r.layers) != r.basis {
			return nil
		}
		ly := db.Layers.Get(layer)
		db.Base.Prefetch(ly, ids)
		s.Rows = nil
		for _, id := range ids {
			s.Rows = append(s.Rows, db.Base.Get(ly, id).Row)
		}
		for n, row := range asFeatures(db, ly, s.Rows) {
			s.Rows[n] = append(wire.Row{{Kind: wire.Blob, Data: ids[n]}}, row...)
		}
		return nil
	})
}

// asFeatures returns rows in local form, without what their dropped columns held.
func asFeatures(db *replica.DB, ly *ledger.Layer, rows []wire.Row) []wire.Row {
	rows = db.Numbers.Local(ly, rows...)
	for i, c := range ly.Columns {
		for n := range rows {
			if c.Dropped && rows[n] != nil {
				rows[n] = rows[n].Patched(ly.Spread(wire.Row{{Kind: wire.Null}}, []int{i}))
			}
		}
	}
	return rows
}
