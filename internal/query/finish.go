package query

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/query/spatial"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Finish runs a unit's queries whose features have come, and writes the files that wait for a result. It should follow
// an import at once, while the unit's rows are those that central has reckoned with.
func Finish(ctx context.Context, d *nodedir.Dir) error {
	var own []*book.Query
	ran := false
	err := d.Do(ctx, store.Read, func(db *replica.DB) error {
		own = slices.DeleteFunc(db.Queries.All(), func(q *book.Query) bool { return q.Asker != db.Meta.Node.ID || q.Reply == nil })
		return nil
	})
	for _, q := range own {
		if q.Open && err == nil {
			err, ran = runOnFeatures(ctx, d, q), true
		}
	}
	for _, q := range own {
		if q.Into != "" && !q.Open && err == nil {
			err = deliver(ctx, d, q)
		}
	}
	if err != nil || !ran {
		return err
	}
	return d.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Queries.TrimFetches()
		return nil
	})
}

// runOnFeatures gives a query its result. If that is not the one that central had, the query asks for central's.
func runOnFeatures(ctx context.Context, d *nodedir.Dir, q *book.Query) error {
	var result *wire.Sheet
	r, err := start(ctx, d, q, &fetchedView{query: q})
	if err == nil {
		defer r.Close()
		result, err = r.Run(ctx, q.Reply.Counts)
	}
	if err != nil && !errors.As(err, new(spatial.Refusal)) {
		return err
	}
	agrees := err == nil && result.Sum() == q.Reply.Sum
	if agrees {
		q.Open, q.Rows = false, len(result.Rows)
	} else {
		slog.WarnContext(ctx, "the features that came do not give central's result, so the next bundle asks for that", "query", q.ID)
		q.Reply, q.WantsResult = nil, true
	}
	return d.Do(ctx, store.Seal, func(db *replica.DB) error {
		// Another process may have finished or removed it.
		if now := db.Queries.Get(q.Asker, q.ID); now == nil || !now.Open {
			return nil
		}
		if agrees {
			db.Queries.SetSheets(q, book.Inputs)
			db.Queries.SetSheets(q, book.Features)
			db.Queries.SetSheets(q, book.Result, result)
		}
		db.Queries.Put(q)
		return nil
	})
}

// fetchedView is central's rows as a unit has them: its part without its unacknowledged edits, and the features that it
// has fetched. They come in the same order as at central.
type fetchedView struct {
	ownView
	query *book.Query
	// gone marks the fetched features that are out of date.
	gone map[feature]bool
}

type feature struct {
	layer wire.LayerID
	id    string
}

func (v *fetchedView) open(db *replica.DB) ([]*wire.Sheet, *wire.Area) {
	v.gone = map[feature]bool{}
	for _, s := range db.Queries.Sheets(v.query, book.Features) {
		for _, row := range s.Rows {
			v.gone[feature{layer: s.Layer, id: row[0].Data}] = true
		}
	}
	catalog := db.Queries.Catalog()
	return askable(db, catalog), catalog.Area
}

func (v *fetchedView) other(db *replica.DB, name string) (*wire.Sheet, error) {
	return inputOf(db, v.query, name), nil
}

func (v *fetchedView) copy(db *replica.DB, in *spatial.Input, after string) (last string, err error) {
	var ids []string
	var rows []wire.Row
	if ly := db.Layers.Get(in.Layer); ly != nil && !ly.Retired {
		ids, rows = db.Base.Next(ly, after)
		rows = db.Numbers.Local(ly, withoutOthersBackups(ly, db.Meta.Node, db.Upstream.InPlaceOf(ly, ids, rows))...)
	}
	add := func(id string, row wire.Row) {
		last = id
		if row != nil && err == nil {
			err = in.Add("", row)
		}
	}
	hasBatch, count := len(ids) > 0, 0
	for id, row := range db.Queries.Features(in.Layer, append(slices.Clip(v.query.Reply.Uses), v.query.Reply.Fetch), after) {
		if v.gone[feature{layer: in.Layer, id: id}] {
			continue
		}
		for ; len(ids) > 0 && ids[0] <= id; ids, rows = ids[1:], rows[1:] {
			if ids[0] != id {
				add(ids[0], rows[0])
			}
		}
		// The unit's next batch may have rows that come before this feature.
		if hasBatch && len(ids) == 0 && last != "" || count == store.BatchRows {
			return last, err
		}
		add(id, row)
		count++
	}
	for n, id := range ids {
		add(id, rows[n])
	}
	return last, err
}
