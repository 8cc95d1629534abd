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
)

func (s *server) startPool(ctx context.Context) *pool.Pool {
	p := pool.Start(ctx, pool.Config{
		Command:   s.Worker,
		Workers:   s.Workers,
		MaxMemory: s.MaxMemory,
		Silence:   30 * time.Second,
		Stall:     s.Stall,
		SetAside:  s.setAside,
		Done:      func(job pool.Job, outcome pool.Outcome, took time.Duration) { s.jobDone(ctx, job, outcome, took) },
		Replaced: func(job pool.Job, reason error) {
			s.metrics.countReplacement(reason)
			slog.WarnContext(ctx, "replaced a worker", "unit", job.Unit, "reason", reason)
		},
	})
	s.metrics.watchQueue(p)
	return p
}

func (s *server) jobDone(ctx context.Context, job pool.Job, outcome pool.Outcome, took time.Duration) {
	s.report(ctx, job, outcome, took)
	// One unit's edits are news for the others, which a broker can tell at once.
	broughtNews := func(r importer.Result) bool { return r.Revisions+r.Files > 0 }
	if s.dir.Listens() && slices.ContainsFunc(outcome.Imported, broughtNews) {
		s.alarm.ring()
	}
	if err := s.recordFailure(ctx, job.Unit, outcome.Error); err != nil && ctx.Err() == nil {
		slog.ErrorContext(ctx, "a job's outcome could not be recorded", "unit", job.Unit, "error", err)
	}
}

// recordFailure stores why a unit's last job failed, or "" if it did not. It writes only if that differs from what is
// stored, since a write must wait for those of all the workers.
func (s *server) recordFailure(ctx context.Context, unit, failure string) error {
	if unit == "" {
		return nil
	}
	var changed bool
	err := s.reader.Do(ctx, store.Read, func(db *replica.DB) error {
		p, err := db.Peers.Find(unit)
		changed = err == nil && p.Failure != failure
		return err
	})
	if !changed {
		return err
	}
	return s.updatePeer(ctx, unit, func(_ *replica.DB, p *peers.Peer) { p.JobEnded(failure) })
}

func (s *server) updatePeer(ctx context.Context, unit string, change func(*replica.DB, *peers.Peer)) error {
	return s.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		p, err := db.Peers.Find(unit)
		if err == nil {
			change(db, p)
		}
		return err
	})
}

// setAside moves a bundle that keeps killing workers from its box into the node's folder, and leaves a warning for
// `satchel status`.
func (s *server) setAside(ctx context.Context, job pool.Job, name string, reason error) error {
	box, err := openBox(ctx, s.node, s.dir, s.Offer, job.Remote)
	if err != nil {
		return err
	}
	bundles, err := box.Bundles(ctx, "")
	i := slices.IndexFunc(bundles, func(b courier.Bundle) bool { return b.Name == name })
	if i < 0 {
		return err
	}
	// The copy is named by the time, since the sender chose the bundle's name and this file system may not accept it.
	kept := filepath.Join(nodedir.AsideDir, time.Now().Format("2006-01-02-150405.000")+".satchel")
	mkdirErr := os.MkdirAll(s.dir.Path(nodedir.AsideDir), 0o700)
	moveErr := moveOut(ctx, box, bundles[i], s.dir.Path(kept))
	if err := errors.Join(mkdirErr, moveErr); err != nil {
		slog.ErrorContext(ctx, "a bundle could not be set aside", "file", name, "error", err)
		return err
	}
	s.metrics.bundles.WithLabelValues("aside").Inc()
	slog.ErrorContext(ctx, "set a bundle aside", "unit", job.Unit, "file", name, "kept", kept, "reason", reason)
	return s.updatePeer(ctx, job.Unit, func(db *replica.DB, p *peers.Peer) {
		warning := fmt.Sprintf("its bundle is set aside as %s, since each worker that took it %v; the unit keeps its edits; "+
			"raise --max-memory or --stall, or run `satchel import` on that file", kept, reason)
		p.BundleSetAside(warning, db.Now)
	})
}

// moveOut copies a bundle to the file at the path to, and then removes it from its box.
func moveOut(ctx context.Context, box *courier.Courier, b courier.Bundle, to string) error {
	f, err := box.Fetch(ctx, b)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.Write(to, 0o600, f), f.Close()); err != nil {
		return err
	}
	return box.Remove(ctx, b)
}
