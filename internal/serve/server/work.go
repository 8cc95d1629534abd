package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

// Offer is where the box that a server offers keeps its files.
type Offer struct {
	// Box is a folder, a bucket or a remote. If it is empty, that is in the node's folder.
	Box string
}

// offeredFiles is the most bytes of files that wait there for one unit, since each gets its own copy.
const offeredFiles = 256e6

func (o Offer) open(ctx context.Context, n *node.Node, dir *nodedir.Dir) (*courier.Courier, error) {
	// The dot keeps it from being read as a remote's name.
	own := dir.Path(nodedir.BoxDir) + string(os.PathSeparator) + "."
	if o.Box == "" {
		if err := os.MkdirAll(own, 0o700); err != nil {
			return nil, err
		}
	}
	box, err := n.OpenBox(ctx, cmp.Or(o.Box, own), node.BoxOptions{})
	if err != nil {
		return nil, err
	}
	c, err := dir.Courier(ctx, box)
	if err != nil {
		return nil, err
	}
	if !c.Remote() {
		allowance := c.Allowance
		c = dir.NewCourier(courier.Routed(c.Box, o.Box+" offered"))
		c.Allowance = allowance
	}
	// Units reach it by an address that the server does not know.
	c.Units, c.URL = nil, ""
	if c.FileBudget == 0 {
		c.FileBudget, c.Window = offeredFiles, true
	}
	return c, nil
}

// Work is the body of a worker process. It reads jobs from in and reports to out until in ends.
func Work(ctx context.Context, open Opener, offer Offer, in io.Reader, out io.Writer) error {
	w := worker{open: open, offer: offer}
	pool.Work(ctx, in, out, w.do)
	if w.node == nil {
		return nil
	}
	return w.node.Close()
}

type worker struct {
	open  Opener
	offer Offer
	// node and dir are nil until the first job has opened them.
	node *node.Node
	dir  *nodedir.Dir
	// boxes keeps connections and labels between jobs, for as long as the remotes are as in config.
	boxes  map[string]*courier.Courier
	config string
}

// staleCopy is the age at which a working copy of a bundle is taken for a dead worker's.
const staleCopy = 6 * time.Hour

func (w *worker) do(ctx context.Context, job pool.Job) (_ satchel.Visit, err error) {
	// A database that is down fails the job, and must not look like a dying worker.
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
		return satchel.Visit{}, w.dir.Do(ctx, store.Seal, tend)
	}
	box, err := w.box(ctx, job.Remote)
	if err != nil {
		return satchel.Visit{}, err
	}
	box.Wide = job.Wide
	return satchel.Sync(ctx, w.node, box, satchel.SyncOptions{Unit: job.Unit, Reply: job.Reply})
}

// tend brings direct edits at central into the log, where the schedule sees them.
func tend(db *replica.DB) error {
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
		w.boxes, w.config = map[string]*courier.Courier{}, config
	}
	if w.boxes[remote] == nil {
		w.boxes[remote], err = openFor(ctx, w.node, w.dir, w.offer, remote)
	}
	return w.boxes[remote], err
}
