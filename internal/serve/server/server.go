// Package server runs `satchel serve` and a long-running `satchel relay`. Central offers a box over HTTPS, and visits
// its remotes with a pool of workers. A unit only visits its remotes, and a relay visits its boxes.
package server

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"sync"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/console"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/version"
	"github.com/satchel-sync/satchel/node"
)

// Opener opens a node, and returns it with the Dir that it is built on. Closing the node closes both.
type Opener func() (*node.Node, *nodedir.Dir, error)

// Options are the settings of a server. Those from Listen on apply only at central.
type Options struct {
	// Dir is the node's folder.
	Dir string
	// Open opens the node again, for the console, which has a connection of its own.
	Open Opener
	// Every is the time between visits. If it is 0, that is a unit's own interval, or defaultEvery.
	Every time.Duration
	// Metrics is the address for /metrics and /healthz, or is empty.
	Metrics string
	// Console is an address at which to serve the console alone, or is empty.
	Console string
	// Pages gives the console's host names and tiles. The server sets its other fields.
	Pages console.Options

	// Listen is the address of the box, or is empty.
	Listen    string
	TLS       TLS
	Offer     Offer
	MaxUpload int64
	MaxRate   int

	// Worker makes a process that calls [Work].
	Worker func() *exec.Cmd
	// Workers, MaxMemory and Stall are as in [pool.Config].
	Workers   int
	MaxMemory uint64
	Stall     time.Duration
}

// defaultEvery is the time between visits if nothing else is set.
const defaultEvery = time.Minute

type server struct {
	Options
	*host
	node *node.Node
	dir  *nodedir.Dir
	// reader is the same node on a second connection, so that a request never waits behind a write.
	reader  *nodedir.Dir
	pool    *pool.Pool
	console *console.Console
	metrics *metrics
	hub     *notify.Hub
	// alarm starts the next round early.
	alarm *alarm
	// requested holds the names of the remotes that a unit should visit at once, because a broker told of a bundle.
	requested sync.Map
}

// Run serves the node n, which is built on dir, until ctx is done. The caller closes n afterwards.
func Run(ctx context.Context, n *node.Node, dir *nodedir.Dir, opts Options) (err error) {
	s := &server{Options: opts, host: newHost(), node: n, dir: dir, alarm: newAlarm()}
	s.metrics = newMetrics(s.host)
	s.reader, err = nodedir.Open(opts.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.reader.Close()) }()
	if err := s.checkDatabase(ctx); err != nil {
		return err
	}
	defer s.tasks.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err := s.openConsole(ctx, stop); err != nil {
		return err
	}
	if err := s.subscribe(ctx); err != nil {
		return err
	}
	if dir.IsCentral() {
		s.pool = s.startPool(ctx)
		s.tasks.Go(s.pool.Wait)
		if err := s.offerBox(ctx, stop); err != nil {
			return err
		}
	} else if err := requireRemotes(n); err != nil {
		return err
	}
	if err := s.monitor(ctx, stop, s.Metrics, s.health); err != nil {
		return err
	}
	slog.InfoContext(ctx, "started", "node", n.Name(), "network", n.Network(), "version", version.String())
	if dir.IsCentral() {
		s.visitAsCentral(ctx)
	} else {
		s.visitAsUnit(ctx)
	}
	return stopReason(ctx)
}

// requireRemotes fails for a unit that has no box to visit.
func requireRemotes(n *node.Node) error {
	remotes, err := n.Remotes()
	if err == nil && len(remotes) == 0 {
		return errors.New("this node has no remotes; add one with `satchel remote add NAME BOX`")
	}
	return err
}

func (s *server) checkDatabase(ctx context.Context) error {
	return s.reader.Do(ctx, store.Read, func(*replica.DB) error { return nil })
}
