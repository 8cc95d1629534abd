// Package server is what keeps running. Central offers a box over HTTPS and visits
// its remotes with a pool of workers; a unit only visits its remotes; a relay visits its boxes.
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

// Options are the settings of a server. Those from Listen on are central's.
type Options struct {
	// Dir is the node's folder.
	Dir string
	// Open opens the node again, for the console, which has a connection of its own.
	Open Opener
	// Every is the time between visits. If it is 0, that is a unit's own interval, or defaultEvery.
	Every time.Duration
	// Metrics is the address for /metrics and /healthz, or is empty.
	Metrics string
	// Console is an address for the console alone, or is empty. Of Pages, only the hosts and the tiles count.
	Console string
	Pages   console.Options

	// Listen is the address of the box, or is empty.
	Listen    string
	TLS       TLS
	Offer     Offer
	MaxUpload int64
	MaxRate   int

	// Worker makes a process that calls [Work].
	Worker    func() *exec.Cmd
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
	site *nodedir.Dir
	// gate answers requests on a connection of its own, so that none waits behind a write.
	gate    *nodedir.Dir
	pool    *pool.Pool
	console *console.Console
	metrics *gauges
	hub     *notify.Hub
	// alarm starts the next round early. called holds the remotes that a unit has been told to visit.
	alarm  *alarm
	called sync.Map
}

// Run serves the node n, which is built on dir, until ctx is done. The caller closes n afterwards.
func Run(ctx context.Context, n *node.Node, dir *nodedir.Dir, opts Options) (err error) {
	s := &server{Options: opts, host: newHost(), node: n, site: dir, alarm: newAlarm()}
	s.metrics = newGauges(s.host)
	s.gate, err = nodedir.Open(opts.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.gate.Close()) }()
	if err := s.healthy(ctx); err != nil {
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
	visit := s.visitAsUnit
	if s.site.IsCentral() {
		s.pool, visit = s.startPool(ctx), s.visitAsCentral
		s.tasks.Go(s.pool.Wait)
		if err := s.offer(ctx, stop); err != nil {
			return err
		}
	} else if remotes, err := n.Remotes(); err != nil {
		return err
	} else if len(remotes) == 0 {
		return errNoRemotes
	}
	if err := s.monitor(ctx, stop, s.Metrics, s.health); err != nil {
		return err
	}
	slog.InfoContext(ctx, "started", "node", n.Name(), "network", n.Network(), "version", version.String())
	visit(ctx)
	return ended(ctx)
}

// errNoRemotes is the error of a unit that has nowhere to go.
var errNoRemotes = errors.New("this node has no remotes; add one with `satchel remote add NAME BOX`")

func (s *server) healthy(ctx context.Context) error {
	return s.gate.Do(ctx, store.Read, func(*replica.DB) error { return nil })
}
