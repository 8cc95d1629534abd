package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/query/spatial"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// ResultPrefix and a query's id name its result as a table.
const ResultPrefix = "result_"

// Ask records a query of the node's own, and answers it if the node can. A query that is refused is no error. into
// names a file for the result, or is empty.
func Ask(ctx context.Context, d *nodedir.Dir, sql, into string) (id string, err error) {
	q := &book.Query{Question: wire.Question{SQL: sql}, Into: into}
	err = d.Do(ctx, store.Seal, func(db *replica.DB) error {
		q.ID, q.Asker, q.Asked, q.Zone = db.Queries.NewID(), db.Meta.Node.ID, db.Now.Unix(), db.Meta.Zone
		if into != "" && slices.ContainsFunc(db.Queries.Waiting(q.Asker), func(other *book.Query) bool { return other.Into == into }) {
			return fmt.Errorf("another query waits to be saved as %s; name a new file", into)
		}
		_, err := orders.Seal(db)
		return err
	})
	if err != nil {
		return "", err
	}
	inputs, result, err := tryHere(ctx, d, q)
	refused, err := refusalOf(err)
	if err != nil {
		return "", err
	}
	return q.ID, d.Do(ctx, store.Seal, func(db *replica.DB) error {
		if q.Open && len(db.Queries.Waiting(q.Asker)) >= wire.MaxQuestions {
			refused = fmt.Sprintf("%d queries wait for central already; sync, or `satchel query remove` one", wire.MaxQuestions)
		}
		switch {
		case refused != "":
			q.SQL = q.SQL[:min(len(q.SQL), wire.MaxSQL)]
			q.Open, q.Into, q.Reply = false, "", &wire.Reply{Refused: refused}
		case q.Open:
			db.Queries.SetSheets(q, book.Inputs, inputs...)
		default:
			db.Queries.SetSheets(q, book.Result, result)
		}
		db.Queries.Put(q)
		return nil
	})
}

// tryHere runs a query on the rows that the node has. If those are not all that it may see, it marks the query as open,
// and returns the inputs that must go with it. The run has then only shown that the SQL works.
func tryHere(ctx context.Context, d *nodedir.Dir, q *book.Query) (inputs []*wire.Sheet, result *wire.Sheet, err error) {
	v := &ownView{}
	r, err := start(ctx, d, q, v)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	if result, err = r.Run(ctx, r.counts()); err != nil {
		return nil, nil, err
	}
	q.Inherited = v.inherited
	reply, weight := &wire.Reply{Revision: r.revision}, 0
	for _, in := range r.Inputs {
		if in.Layer == 0 {
			inputs = append(inputs, in.AsRead())
			weight += inputs[len(inputs)-1].Weight()
			continue
		}
		switch s := v.standing[in.Layer]; {
		case s.open || s.paused:
			q.Open, q.WantsResult = true, q.WantsResult || s.paused
		case s.partial:
			reply.Partial = append(reply.Partial, in.Name)
		}
		q.Edited = q.Edited || v.standing[in.Layer].edited
	}
	if q.Open && weight > wire.MaxSheets {
		return nil, nil, errInputsTooLarge
	}
	if q.Open {
		q.Edited = false
		return inputs, nil, nil
	}
	q.Reply, q.Rows, q.AtCentral = reply, len(result.Rows), d.IsCentral()
	if !d.IsCentral() {
		reply.Saved, err = wire.PackedSize(result)
	}
	return nil, result, err
}

var errInputsTooLarge = spatial.Refusal(fmt.Sprintf(
	"the tables that only this node has are over the limit of %d MiB; save a part of them as a table of its own", wire.MaxSheets>>20))

// ownView is the rows that a node has, with its own edits.
type ownView struct {
	standing map[wire.LayerID]standing
	// inherited names the layers of which the earlier results that were read cover only a part.
	inherited []string
}

// standing is how a node's copy of a layer stands to central's.
type standing struct {
	// partial says that it may lack rows, and open that the node may ask central about those.
	partial, open bool
	// paused says that it does not follow central's for now, and edited that it has edits which central has not acknowledged.
	paused, edited bool
}

func (v *ownView) open(db *replica.DB) ([]*wire.Sheet, *wire.Area) {
	catalog := db.Queries.Catalog()
	v.standing = map[wire.LayerID]standing{}
	for _, ly := range db.Layers.Synced() {
		if db.IsCentral() {
			break
		}
		// A central on the first release takes no questions, and does not say what it leaves out.
		unknown := catalog.Unknown || !db.Peers.Get(wire.CentralID).ReadsFormat2()
		entry := catalog.Entry(ly.ID)
		v.standing[ly.ID] = standing{
			partial: entry.Layer != 0 || unknown, open: entry.Open, paused: ly.Paused() && !unknown, edited: db.Upstream.HasEdits(ly),
		}
	}
	for _, entry := range catalog.Layers {
		if entry.Columns != nil {
			v.standing[entry.Layer] = standing{open: true}
		}
	}
	return askable(db, catalog), catalog.Area
}

// askable returns the layers that a node has, and those that its catalog defines.
func askable(db *replica.DB, catalog *book.Held) []*wire.Sheet {
	tables := sheetsOf(db, func(*ledger.Layer) bool { return true })
	for _, entry := range catalog.Layers {
		if entry.Columns != nil {
			tables = append(tables, &entry.Sheet)
		}
	}
	return tables
}

func (*ownView) basis(db *replica.DB, layers []wire.LayerID) uint64 {
	return db.Queries.Basis(nil, layers)
}

func (*ownView) copy(db *replica.DB, in *spatial.Input, after string) (last string, err error) {
	ly := db.Layers.Get(in.Layer)
	if ly == nil || ly.Retired {
		return "", nil
	}
	ids, rows := db.Base.Next(ly, after)
	for n, row := range db.Numbers.Local(ly, withoutOthersBackups(ly, db.Meta.Node, rows)...) {
		last = ids[n]
		if row != nil && err == nil {
			err = in.Add("", row)
		}
	}
	return last, err
}

// other returns the result of an earlier query, or a table of the node's database that is no layer.
func (v *ownView) other(db *replica.DB, name string) (*wire.Sheet, error) {
	if id, named := strings.CutPrefix(strings.ToLower(name), ResultPrefix); named {
		if q := db.Queries.Get(db.Meta.Node.ID, id); q != nil {
			v.inherited = append(v.inherited, q.Partial()...)
			return resultOf(db, q)
		}
	}
	listed, err := db.Tables.Catalog().Tables()
	at := slices.IndexFunc(listed, func(t store.Listing) bool { return strings.EqualFold(t.Name, name) && t.Skip == "" })
	if err != nil || at < 0 {
		return nil, err
	}
	// The table of a layer that has ended would pass for that layer, though it is out of date.
	for _, ly := range db.Layers.All() {
		if place, err := db.Tables.Catalog().Locate(&ly.Layer); err == nil && place.Name == listed[at].Name {
			return nil, closed(name, askable(db, db.Queries.Catalog()))
		}
	}
	d, err := db.Tables.Catalog().Describe(listed[at].Name, nil)
	if unfit, ok := errors.AsType[*store.UnfitError](err); ok {
		return nil, spatial.Refusal(fmt.Sprintf("table %s cannot be read: %s", name, unfit.Reason))
	} else if err != nil {
		return nil, err
	}
	s, weight := book.SheetOf(&d.Layer), 0
	s.Name, s.Layer = name, 0
	return s, db.Tables.Catalog().Rows(&d.Layer, nil, func(rows []wire.Row) error {
		s.Rows = append(s.Rows, rows...)
		if weight += (&wire.Sheet{Rows: rows}).Weight(); weight > wire.MaxSheets {
			return errInputsTooLarge
		}
		return nil
	})
}

func resultOf(db *replica.DB, q *book.Query) (*wire.Sheet, error) {
	results := db.Queries.Sheets(q, book.Result)
	if len(results) == 0 {
		return nil, spatial.Refusal(fmt.Sprintf("query %s has no result; `satchel query show %[1]s` says why", q.ID))
	}
	results[0].Name = ResultPrefix + q.ID
	return results[0], nil
}
