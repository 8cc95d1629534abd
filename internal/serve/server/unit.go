package server

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// visitAsUnit follows the schedule that central's last answer gave. It goes by
// the wall clock, which runs on while a laptop sleeps.
func (s *server) visitAsUnit(ctx context.Context) {
	tried := map[string]time.Time{}
	for {
		var told wire.Head
		err := s.gate.Do(ctx, store.Read, func(db *replica.DB) error {
			told = db.Peers.Get(wire.CentralID).Report
			s.metrics.survey(db)
			return nil
		})
		remotes, failure := s.node.Remotes()
		err = cmp.Or(err, failure)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "a round failed", "error", err)
		}
		every := cmp.Or(s.Every, s.interval(told.Every))
		for _, r := range remotes {
			wait := every
			if r.Failures > 0 {
				wait = min(every, defaultEvery<<min(r.Failures-1, 6))
			}
			_, called := s.called.LoadAndDelete(r.Name)
			if now := time.Now().Round(0); peers.InWindow(told.Window, now) && (called || now.Sub(tried[r.Name]).Abs() >= wait) {
				tried[r.Name] = now
				s.visitOnce(ctx, r.Name)
			}
		}
		if !s.alarm.sleep(ctx, min(every, defaultEvery)) {
			return
		}
	}
}

func (s *server) visitOnce(ctx context.Context, remote string) {
	start := time.Now()
	var outcome pool.Outcome
	box, err := s.node.OpenBox(ctx, remote, node.BoxOptions{})
	if err == nil {
		outcome.Visit, err = satchel.Sync(ctx, s.node, box, satchel.SyncOptions{})
	}
	s.report(ctx, pool.Job{Remote: remote}, outcome, time.Since(start))
	s.recordVisit(ctx, remote, err)
}
