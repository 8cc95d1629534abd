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
		var answer wire.Head
		err := s.reader.Do(ctx, store.Read, func(db *replica.DB) error {
			answer = db.Peers.Get(wire.CentralID).Report
			s.metrics.refresh(db)
			return nil
		})
		remotes, remotesErr := s.node.Remotes()
		err = cmp.Or(err, remotesErr)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "a round failed", "error", err)
		}
		every := cmp.Or(s.Every, s.interval(answer.Every))
		for _, r := range remotes {
			wait := every
			if r.Failures > 0 {
				// Retry after a minute, then two, and so on up to about an hour.
				wait = min(every, defaultEvery<<min(r.Failures-1, 6))
			}
			_, requested := s.requested.LoadAndDelete(r.Name)
			now := time.Now().Round(0) // Round(0) drops the monotonic reading
			due := requested || now.Sub(tried[r.Name]).Abs() >= wait
			if due && peers.InWindow(answer.Window, now) {
				tried[r.Name] = now
				s.visitOnce(ctx, r.Name)
			}
		}
		goOn := s.alarm.sleep(ctx, min(every, defaultEvery))
		if !goOn {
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
