// Package query runs queries at a node. A unit that holds all that one can touch runs it at once (ask.go). Otherwise
// central runs it, and replies with the result or with the features that the unit lacks, whichever is smaller
// (answer.go). The unit then runs it on those (finish.go).
//
// No query runs within a transaction. Its inputs are copied out in short ones (copy.go), so that it keeps no editor waiting.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/query/book"
	"github.com/satchel-sync/satchel/internal/query/spatial"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// view is the rows that one run of a query sees.
type view interface {
	// open returns what the SQL can name, and what my_area() gives. It is called anew for each try.
	open(db *replica.DB) (tables []*wire.Sheet, area *wire.Area)
	// other returns a table that open has not listed, with its rows, or nil.
	other(db *replica.DB, name string) (*wire.Sheet, error)
	// basis returns a hash that changes if the rows of some layers do.
	basis(db *replica.DB, layers []wire.LayerID) uint64
	// copy adds the next batch of a layer's rows. It returns the last identity that it has passed, or "" at the end.
	copy(db *replica.DB, in *spatial.Input, after string) (last string, err error)
}

// run is one run of a query.
type run struct {
	*spatial.Session
	// layers are those that it reads, basis is their hash, and revision is central's that the rows are of.
	layers   []wire.LayerID
	basis    uint64
	revision uint64
}

// start checks the SQL, and copies its inputs. The caller must close the run, unless there is an error.
func start(ctx context.Context, d *nodedir.Dir, q *book.Query, v view) (r *run, err error) {
	for try := 1; ; try++ {
		r = &run{}
		// What a unit's part is must be brought up to date in the transaction that takes the basis.
		err = d.Do(ctx, store.Seal, func(db *replica.DB) error {
			dir, err := d.SpoolDir()
			if err == nil && q.Asker != db.Meta.Node.ID {
				err = db.Parts.Update(db.Peers.Get(q.Asker))
			}
			if err == nil {
				err = r.open(db, dir, q, v)
			}
			if err != nil || try < lastTry {
				return err
			}
			return newCopier(r, v).finish(db)
		})
		if err == nil && try < lastTry {
			err = newCopier(r, v).inTurns(ctx, d)
		}
		if err != nil && r.Session != nil {
			r.Close()
		}
		if !errors.Is(err, errMoved) {
			return r, err
		}
	}
}

func (r *run) open(db *replica.DB, dir string, q *book.Query, v view) (err error) {
	if r.Session != nil {
		r.Close()
	}
	now := time.Unix(q.Asked, 0).In(zone.Named(q.Zone))
	tables, area := v.open(db)
	session, err := spatial.Open(q.SQL, spatial.Config{Dir: dir, Area: area, Now: now, Find: func(name string) (*wire.Sheet, error) {
		if at := slices.IndexFunc(tables, func(s *wire.Sheet) bool { return strings.EqualFold(s.Name, name) }); at >= 0 {
			return tables[at], nil
		}
		if s, err := v.other(db, name); s != nil || err != nil {
			return s, err
		}
		return nil, closed(name, tables)
	}})
	*r = run{}
	if err != nil {
		return err
	}
	r.Session = session
	for _, in := range r.Inputs {
		if in.Layer != 0 {
			r.layers = append(r.layers, in.Layer)
		}
	}
	r.basis, r.revision = v.basis(db, r.layers), db.Position().Seq
	return nil
}

// closed refuses a name. It does not tell a layer that is closed from one that does not exist.
func closed(name string, open []*wire.Sheet) error {
	const mostNames = 12
	var names []string
	for _, s := range open[:min(len(open), mostNames)] {
		names = append(names, s.Name)
	}
	if len(open) > mostNames {
		names = append(names, "and more")
	}
	const text = "there is no layer %s, or it is closed to this node, which can ask about: %s; " +
		"an administrator opens others with `satchel unit set NAME --may-ask`"
	return spatial.Refusal(fmt.Sprintf(text, name, strings.Join(names, ", ")))
}

// counts returns the number of rows in each input.
func (r *run) counts() (counts []int64) {
	for _, in := range r.Inputs {
		counts = append(counts, in.Count)
	}
	return counts
}

// sheetsOf returns the layers for which keep is true as a query sees them.
func sheetsOf(db *replica.DB, keep func(*ledger.Layer) bool) (sheets []*wire.Sheet) {
	for _, ly := range db.Layers.Synced() {
		if keep(ly) {
			sheets = append(sheets, book.SheetOf(&ly.Layer))
		}
	}
	return sheets
}

// withoutOthersBackups makes nil of the rows that are in a unit's part only because a shared one refers to them.
func withoutOthersBackups(ly *ledger.Layer, asker wire.Peer, rows []wire.Row) []wire.Row {
	for n, row := range rows {
		if row != nil && ly.Mode == policy.Backup && asker.ID != wire.CentralID && !policy.Owns(&ly.Layer, asker.Name, row) {
			rows[n] = nil
		}
	}
	return rows
}

// refusalOf returns the reason if err says that a query cannot be answered, and otherwise err.
func refusalOf(err error) (reason string, _ error) {
	if refusal, ok := errors.AsType[spatial.Refusal](err); ok {
		const longest = 1000
		return strings.ToValidUTF8(string(refusal[:min(len(refusal), longest)]), ""), nil
	}
	return "", err
}
