package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/node"
)

func (s *server) startPool(ctx context.Context) *pool.Pool {
	p := pool.Start(ctx, pool.Config{
		Command: s.Worker, Workers: s.Workers, MaxMemory: s.MaxMemory, Silence: 30 * time.Second, Stall: s.Stall, SetAside: s.setAside,
		Done: func(job pool.Job, outcome pool.Outcome, took time.Duration) {
			// One unit's edits are news for the others.
			s.report(ctx, job, outcome, took)
			if s.site.Listens() && slices.ContainsFunc(outcome.Imported, func(r importer.Result) bool { return r.Revisions+r.Files > 0 }) {
				s.alarm.ring()
			}
			if err := s.recordFailure(ctx, job.Unit, outcome.Error); err != nil && ctx.Err() == nil {
				slog.ErrorContext(ctx, "a job's outcome could not be recorded", "unit", job.Unit, "error", err)
			}
		},
		Replaced: func(job pool.Job, reason error) {
			s.metrics.replace(reason)
			slog.WarnContext(ctx, "replaced a worker", "unit", job.Unit, "reason", reason)
		},
	})
	s.metrics.watch(p)
	return p
}

// recordFailure writes only a change, since a write waits for every worker's.
func (s *server) recordFailure(ctx context.Context, unit, failure string) error {
	if unit == "" {
		return nil
	}
	var changed bool
	err := s.gate.Do(ctx, store.Read, func(db *replica.DB) error {
		p, err := db.Peers.Find(unit)
		changed = err == nil && p.Failure != failure
		return err
	})
	if !changed {
		return err
	}
	return s.amend(ctx, unit, func(_ *replica.DB, p *peers.Peer) { p.JobEnded(failure) })
}

func (s *server) amend(ctx context.Context, unit string, change func(*replica.DB, *peers.Peer)) error {
	return s.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		p, err := db.Peers.Find(unit)
		if err == nil {
			change(db, p)
		}
		return err
	})
}

func (s *server) setAside(ctx context.Context, job pool.Job, name string, reason error) error {
	box, err := openFor(ctx, s.node, s.site, s.Offer, job.Remote)
	if err != nil {
		return err
	}
	bundles, err := box.Bundles(ctx, "")
	i := slices.IndexFunc(bundles, func(b courier.Bundle) bool { return b.Name == name })
	if i < 0 {
		return err
	}
	// The name is the sender's choice, and need not be one that this system takes.
	kept := filepath.Join(nodedir.AsideDir, time.Now().Format("2006-01-02-150405.000")+".satchel")
	if err := errors.Join(os.MkdirAll(s.site.Path(nodedir.AsideDir), 0o700), move(ctx, box, bundles[i], s.site.Path(kept))); err != nil {
		slog.ErrorContext(ctx, "a bundle could not be set aside", "file", name, "error", err)
		return err
	}
	s.metrics.bundles.WithLabelValues("aside").Inc()
	slog.ErrorContext(ctx, "set a bundle aside", "unit", job.Unit, "file", name, "kept", kept, "reason", reason)
	return s.amend(ctx, job.Unit, func(db *replica.DB, p *peers.Peer) {
		warning := fmt.Sprintf("its bundle is set aside as %s, since each worker that took it %v; the unit keeps its edits; "+
			"raise --max-memory or --stall, or run `satchel import` on that file", kept, reason)
		p.BundleSetAside(warning, db.Now)
	})
}

func move(ctx context.Context, box *courier.Courier, b courier.Bundle, to string) error {
	f, err := box.Fetch(ctx, b)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.Write(to, 0o600, f), f.Close()); err != nil {
		return err
	}
	return box.Remove(ctx, b)
}

func openFor(ctx context.Context, n *node.Node, dir *nodedir.Dir, offer Offer, remote string) (*courier.Courier, error) {
	if remote == "" {
		return offer.open(ctx, n, dir)
	}
	box, err := n.OpenBox(ctx, remote, node.BoxOptions{})
	if err != nil {
		return nil, err
	}
	return dir.Courier(ctx, box)
}
