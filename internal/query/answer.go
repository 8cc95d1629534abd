package query

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/query/spatial"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Answer works out, at central, the replies that a unit's next answer is to hold. It starts no query once the time for
// one has passed, so that a unit cannot keep central busy. The rest wait for the next export.
func Answer(ctx context.Context, d *nodedir.Dir, unit wire.NodeID) error {
	release, err := d.Job(fmt.Sprint("queries-", unit)).Claim()
	if release == nil {
		return err
	}
	defer release()
	var done []string
	for end := time.Now().Add(spatial.MaxTime); time.Now().Before(end); {
		var a *answering
		err := d.Do(ctx, store.Seal, func(db *replica.DB) error {
			if err := db.Parts.Update(db.Peers.Get(unit)); err != nil {
				return err
			}
			a = nextToAnswer(db, db.Peers.Get(unit), done)
			return nil
		})
		if err != nil || a == nil {
			return err
		}
		if err := a.answer(ctx, d); err != nil {
			return errors.Join(err, a.withdrawTry(ctx, d))
		}
		done = append(done, a.query.ID)
	}
	return nil
}

// mostTries keeps a query that kills its process from doing so at every export.
const mostTries = 2

// nextToAnswer returns the unit's first query that has no reply which still holds, or nil.
func nextToAnswer(db *replica.DB, unit *peers.Peer, done []string) *answering {
	var sent []string
	for _, q := range db.Queries.Waiting(unit.ID) {
		if reply, _ := db.Queries.ReplyFor(unit, q, sent); reply != nil && reply.Fetch == q.Reply.Fetch {
			sent = append(sent, reply.Fetch)
		} else if q.Tries >= mostTries {
			q.Tries, q.Rights, q.Reply = 0, 0, &wire.Reply{ID: q.ID, Refused: "central has stopped twice while it ran this; ask for less"}
			db.Queries.Put(q)
		} else if !slices.Contains(done, q.ID) {
			q.Tries++
			db.Queries.Put(q)
			// The features of the replies before it come in the same answer.
			available := slices.Concat(q.Holds, sent)
			uses := slices.DeleteFunc(db.Queries.FetchIDs(unit.ID), func(id string) bool { return !slices.Contains(available, id) })
			return &answering{query: q, uses: uses}
		}
	}
	return nil
}

// answering is central's work on one query. It is the [view] of the rows that the unit may see.
type answering struct {
	query *book.Query
	// uses names the fetches that the unit will have.
	uses   []string
	rights uint64
	// partial marks the layers of which the query sees only the unit's part.
	partial map[wire.LayerID]bool
	// stale holds the features that the unit has fetched. Copying takes out those that are still right.
	stale map[wire.LayerID]map[string]uint64
}

func (a *answering) open(db *replica.DB) ([]*wire.Sheet, *wire.Area) {
	unit := db.Peers.Get(a.query.Asker)
	subscribed, narrowed := db.Layers.Subscribed(unit.Unit), peers.Narrowed(db.Layers, unit.Unit)
	a.rights, a.partial, a.stale = db.Queries.Rights(unit.Unit), map[wire.LayerID]bool{}, map[wire.LayerID]map[string]uint64{}
	return sheetsOf(db, func(ly *ledger.Layer) bool {
		a.partial[ly.ID] = narrowed[ly] && !book.IsOpen(unit.Unit, ly)
		return subscribed[ly] || book.IsOpen(unit.Unit, ly)
	}), unit.Area
}

func (a *answering) other(db *replica.DB, name string) (*wire.Sheet, error) {
	return inputOf(db, a.query, name), nil
}

// inputOf returns a table that has come with a query, or nil.
func inputOf(db *replica.DB, q *book.Query, name string) *wire.Sheet {
	inputs := db.Queries.Sheets(q, book.Inputs)
	if at := slices.IndexFunc(inputs, func(s *wire.Sheet) bool { return strings.EqualFold(s.Name, name) }); at >= 0 {
		inputs[at].Layer = 0
		return inputs[at]
	}
	return nil
}

func (a *answering) basis(db *replica.DB, layers []wire.LayerID) uint64 {
	return db.Queries.Basis(db.Peers.Get(a.query.Asker), layers)
}

func (a *answering) copy(db *replica.DB, in *spatial.Input, after string) (last string, err error) {
	unit, ly := db.Peers.Get(a.query.Asker), db.Layers.Get(in.Layer)
	if after == "" {
		a.stale[ly.ID] = db.Queries.Fetched(unit.ID, a.uses, ly.ID)
	}
	ids, rows := db.Base.Next(ly, after)
	share := unit.Share(ly)
	has := share != nil && share.Ended == 0
	if has && share.Filtered != 0 {
		db.Parts.PrefetchMembers(unit, ly, ids)
	}
	for n, row := range asFeatures(db, ly, withoutOthersBackups(ly, unit.Peer, rows)) {
		last = ids[n]
		switch sum, fetched := a.stale[ly.ID][last]; {
		case row == nil || err != nil:
		case has && (share.Filtered != 0 && db.Parts.IsMember(unit, ly, last) || share.Filtered == 0 && !a.partial[ly.ID]):
			err = in.Add("", row)
		case !book.IsOpen(unit.Unit, ly):
		case fetched && sum == book.FeatureSum(row):
			delete(a.stale[ly.ID], last)
			err = in.Add("", row)
		default:
			err = in.Add(last, row)
		}
	}
	return last, err
}

// answer runs the query, and stores the reply.
func (a *answering) answer(ctx context.Context, d *nodedir.Dir) error {
	q := a.query
	reply := &wire.Reply{ID: q.ID}
	var result *wire.Sheet
	var features []*wire.Sheet
	r, err := start(ctx, d, q, a)
	if err == nil {
		defer r.Close()
		result, err = r.Run(ctx, r.counts())
	}
	if err == nil {
		features, err = a.choose(ctx, d, r, result, reply)
	}
	if reply.Refused, err = refusalOf(err); err != nil && ctx.Err() == nil {
		// The unit's rows must not wait for a query that fails here every time.
		slog.WarnContext(ctx, "a query has failed", "query", q.ID, "error", err)
		reply.Refused = "central could not run it, and its log says why; ask again"
	} else if err != nil {
		return err
	}
	return d.Do(ctx, store.Seal, func(db *replica.DB) error {
		q := db.Queries.Get(q.Asker, q.ID)
		if q == nil || !q.Open {
			return nil
		}
		q.Tries = 0
		q.Reply, q.Rights, q.Layers, q.Basis, q.AtCentral = reply, a.rights, r.layers, r.basis, features == nil
		if reply.Refused == "" {
			q.Rows = len(result.Rows)
			db.Queries.SetSheets(q, book.Result, result)
		}
		db.Queries.SetSheets(q, book.Features, features...)
		if features != nil {
			reply.Fetch = db.Queries.NewID()
			db.Queries.NoteFetch(q.Asker, reply.Fetch, features, q.Holds)
		}
		db.Queries.Put(q)
		return nil
	})
}

// withdrawTry notes that a run which has stopped did not kill its process.
func (a *answering) withdrawTry(ctx context.Context, d *nodedir.Dir) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return d.Do(ctx, store.Seal, func(db *replica.DB) error {
		if q := db.Queries.Get(a.query.Asker, a.query.ID); q != nil {
			q.Tries = 0
			db.Queries.Put(q)
		}
		return nil
	})
}

// leastSaving is about what a reply with features needs besides those.
const leastSaving = 200

// choose completes a reply. It returns the features that the unit lacks, or nil if the result is smaller.
func (a *answering) choose(ctx context.Context, d *nodedir.Dir, r *run, result *wire.Sheet, reply *wire.Reply) ([]*wire.Sheet, error) {
	reply.Revision = r.revision
	for _, in := range r.Inputs {
		if a.partial[in.Layer] {
			reply.Partial = append(reply.Partial, in.Name)
		}
	}
	resultSize, err := wire.PackedSize(result)
	if err != nil {
		return nil, err
	}
	lacking, err := a.gather(ctx, d, r, resultSize)
	if err != nil || !lacking.whole || lacking.size+leastSaving >= resultSize || r.Volatile || a.query.WantsResult {
		reply.Saved = max(0, lacking.size-resultSize)
		return nil, err
	}
	reply.Saved, reply.Uses, reply.Counts, reply.Sum = resultSize-lacking.size, a.uses, r.counts(), result.Sum()
	return lacking.sheets, nil
}
