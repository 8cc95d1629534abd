package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/query"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The states of a query.
const (
	QueryWaiting = "waiting"
	QueryDone    = "done"
	QueryRefused = "refused"
)

// Query is a question in SQL, and what has become of it.
type Query struct {
	ID string `json:"id"`
	// Unit names the node that asked.
	Unit  string    `json:"unit"`
	Asked time.Time `json:"asked"`
	SQL   string    `json:"sql"`
	State string    `json:"state"`
	// Reason says why it was refused.
	Reason string `json:"reason,omitempty"`
	// RanAt is "unit" or "central", once it is done.
	RanAt string `json:"ran_at,omitempty"`
	// Fetched says that the unit ran it on features that central has sent.
	Fetched bool `json:"fetched,omitempty"`
	// Revision is central's that the result is of. OwnEdits says that it also has edits which central had not acknowledged.
	Revision uint64 `json:"revision"`
	OwnEdits bool   `json:"own_edits,omitempty"`
	// Partial names the layers of which the result covers only the unit's part.
	Partial []string `json:"partial,omitempty"`
	// SavedBytes is how many more would have travelled had it run at the other end.
	SavedBytes int64 `json:"saved_bytes"`
	RowCount   int   `json:"row_count"`
	// Columns and Rows are the result. They are empty in a list, and in central's record of a unit's query.
	Columns []string `json:"columns"`
	Rows    [][]Cell `json:"rows"`

	result *wire.Sheet
}

// Ask runs a query at once if this node holds all that it can touch. Otherwise the query goes with each bundle until an
// answer brings its result. into, unless it is empty, names a new GeoPackage that gets the result, now or then.
// A query that is refused is a result, not an error.
func (n *Node) Ask(ctx context.Context, sql, into string) (_ Query, err error) {
	if into != "" {
		into, err = filepath.Abs(into)
		if err := errors.Join(err, gpkg.CheckNew(into)); err != nil {
			return Query{}, err
		}
	}
	id, err := query.Ask(ctx, n.dir(), sql, into)
	if err != nil {
		return Query{}, err
	}
	return n.Query(ctx, id)
}

// Query returns a query with its result. The start of its id will do.
func (n *Node) Query(ctx context.Context, id string) (Query, error) {
	if err := query.Finish(ctx, n.dir()); err != nil {
		return Query{}, err
	}
	return read(ctx, n, func(db *replica.DB) (Query, error) {
		q, err := findQuery(db, id)
		if err != nil {
			return Query{}, err
		}
		out := describeQuery(db, q)
		if out.State == QueryDone && q.Asker == db.Meta.Node.ID {
			for _, result := range db.Queries.Sheets(q, book.Result) {
				out.setResult(result, db.Meta.Zone)
			}
		}
		return out, nil
	})
}

func (q *Query) setResult(result *wire.Sheet, zone string) {
	q.result = result
	for _, c := range result.Columns {
		q.Columns = append(q.Columns, c.Name)
	}
	for _, row := range result.Rows {
		values := make([]Cell, len(row))
		for i, v := range row {
			values[i] = Cell{Column: q.Columns[i], Value: v, of: result.Columns[i].Type, zone: zone}
		}
		q.Rows = append(q.Rows, values)
	}
}

// Table returns the name by which later queries can read the result.
func (q Query) Table() string { return query.ResultPrefix + q.ID }

// Save writes the result to a new GeoPackage.
func (q Query) Save(ctx context.Context, path string) error {
	if q.result == nil {
		return fmt.Errorf("query %s has no result here to save; it is %s", q.ID, q.State)
	}
	return query.Save(ctx, path, q.result)
}

// Queries lists this node's queries, oldest first. Central also lists every unit's.
func (n *Node) Queries(ctx context.Context) ([]Query, error) {
	return read(ctx, n, func(db *replica.DB) ([]Query, error) {
		all := []Query{}
		for _, q := range db.Queries.All() {
			all = append(all, describeQuery(db, q))
		}
		return all, nil
	})
}

// RemoveQuery forgets one of this node's own queries, with its result. One that waits is not asked again.
func (n *Node) RemoveQuery(ctx context.Context, id string) error {
	return n.dir().Do(ctx, store.Seal, func(db *replica.DB) error {
		q, err := findQuery(db, id)
		if err != nil {
			return err
		}
		if q.Asker != db.Meta.Node.ID {
			return fmt.Errorf("query %s is in the log of what units have asked, which only retention shortens", q.ID)
		}
		db.Queries.Remove(q)
		return nil
	})
}

func findQuery(db *replica.DB, id string) (*book.Query, error) {
	start := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(id)), query.ResultPrefix)
	found := slices.DeleteFunc(db.Queries.All(), func(q *book.Query) bool { return !strings.HasPrefix(q.ID, start) })
	switch {
	case len(found) == 0 || start == "":
		return nil, fmt.Errorf("there is no query %s; `satchel query list` shows them", id)
	case len(found) > 1 && len(start) < wire.QueryIDSize:
		return nil, fmt.Errorf("the ids of several queries start with %s; give more of it", id)
	}
	return found[0], nil
}

func describeQuery(db *replica.DB, q *book.Query) Query {
	out := Query{
		ID: q.ID, Unit: db.Meta.Node.Name, Asked: time.Unix(q.Asked, 0).UTC(), SQL: q.SQL, State: QueryWaiting,
		Columns: []string{}, Rows: [][]Cell{},
	}
	own := q.Asker == db.Meta.Node.ID
	if !own {
		out.Unit = db.Peers.NameOf(q.Asker)
	}
	switch {
	case q.Reply == nil && !q.Open:
		out.State, out.Reason = QueryRefused, "the unit withdrew it"
	case q.Reply == nil || own && q.Open:
	case q.Reply.Refused != "":
		out.State, out.Reason = QueryRefused, q.Reply.Refused
	default:
		out.State, out.RanAt, out.RowCount, out.OwnEdits = QueryDone, "unit", q.Rows, q.Edited
		out.Revision, out.Partial, out.SavedBytes = q.Reply.Revision, q.Partial(), q.Reply.Saved
		out.Fetched = q.Reply.Fetch != ""
		if q.AtCentral {
			out.RanAt = wire.CentralName
		}
	}
	return out
}
