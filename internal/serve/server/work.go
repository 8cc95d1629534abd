package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

// Work is the body of a worker process. It reads jobs from in and reports to out until in ends.
func Work(ctx context.Context, open Opener, offer Offer, in io.Reader, out io.Writer) error {
	w := worker{open: open, offer: offer}
	pool.Work(ctx, in, out, w.do)
	if w.node == nil {
		return nil
	}
	return w.node.Close()
}

// worker is the state that a worker process keeps from one job to the next.
type worker struct {
	open  Opener
	offer Offer
	// node and dir are nil until the first job has opened them.
	node *node.Node
	dir  *nodedir.Dir
	// boxes keeps the open boxes, with their connections and the labels read so far. It is emptied when the node's
	// remotes no longer match config.
	boxes  map[string]*courier.Courier
	config string
}

// staleCopy is the age at which a working copy of a bundle is taken for a dead worker's.
const staleCopy = 6 * time.Hour

func (w *worker) do(ctx context.Context, job pool.Job) (_ satchel.Visit, err error) {
	// The node is opened here so that a database that is down fails the job, and does not look like a dying worker.
	if w.node == nil {
		w.node, w.dir, err = w.open()
		if err != nil {
			return satchel.Visit{}, err
		}
	}
	ctx, release, err := w.dir.LockUnit(ctx, job.Unit)
	if err != nil {
		return satchel.Visit{}, err
	}
	defer release()
	if job.Unit == "" {
		w.dir.Sweep(staleCopy)
		return satchel.Visit{}, w.keepHouse(ctx)
	}
	box, err := w.box(ctx, job.Remote)
	if err != nil {
		return satchel.Visit{}, err
	}
	box.Wide = job.Wide
	return satchel.Sync(ctx, w.node, box, satchel.SyncOptions{Unit: job.Unit, Reply: job.Reply})
}

// keepHouse is the job that is for no unit. A project that was saved again makes a revision, and so is news.
func (w *worker) keepHouse(ctx context.Context) error {
	tend := false
	err := w.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		tend = publish.Due(w.dir, db)
		return sealAndPrune(db)
	})
	if err != nil || !tend {
		return err
	}
	return publish.Tend(ctx, w.dir)
}

// sealAndPrune prunes old history, and seals the direct edits at central so that the schedule sees them as news. If
// an editor has the database, it changes nothing.
func sealAndPrune(db *replica.DB) error {
	db.Prune()
	if _, err := orders.Seal(db); !errors.Is(err, store.ErrInUse) {
		return err
	}
	return nodedir.ErrDryRun
}

func (w *worker) box(ctx context.Context, remote string) (_ *courier.Courier, err error) {
	remotes, err := w.dir.Remotes()
	if err != nil {
		return nil, err
	}
	if config := fmt.Sprint(remotes); config != w.config {
		w.boxes = map[string]*courier.Courier{}
		w.config = config
	}
	if w.boxes[remote] == nil {
		w.boxes[remote], err = openBox(ctx, w.node, w.dir, w.offer, remote)
	}
	return w.boxes[remote], err
}
