package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/serve/pool"
)

// unitSchedule is what central remembers of one unit in one box. A full job imports the unit's bundles and then
// exports central's news. Any other job exports only if the unit is owed an answer.
type unitSchedule struct {
	// ticket is the last job, or is nil once collectJob has seen it end.
	ticket *pool.Ticket
	// visited is when the last full job was submitted, or when the unit was last answered.
	visited time.Time
	// state sums up how things stood when the last job was submitted. While it stays the same, that job is not repeated.
	state string
	// full says that the last job was a full one.
	full bool
	// importOnly says that the last job was submitted only because the unit had left bundles.
	importOnly bool
	// news is central's news as of the last full job.
	news string
	// awaited says that a goroutine waits for the job, and starts a round when it ends.
	awaited bool
}

// delivery says when central's news for a unit goes into a box.
type delivery int

const (
	// onRequest is for a box in which central only answers the unit's bundles.
	onRequest delivery = iota
	// onSchedule sends the news once in each of the unit's intervals.
	onSchedule
	// atOnce also sends it as soon as there is any, since a broker tells the unit to fetch it.
	atOnce
)

// schedule submits a job for a unit if it needs one, and if its last job in this box has ended.
func (s *server) schedule(ctx context.Context, b *boxSchedule, central centralState, u *peers.Peer, inBox listing, how delivery) {
	last := b.units[u.Name]
	now := time.Now()
	ended := last.collectJob(ctx)
	news := central.news()

	intervalOver := now.Sub(last.visited) >= s.interval(u.Every)*9/10
	// A unit that has just left bundles gets its news with the answer to them, and needs no full job.
	answerComing := inBox.fromUnit && !last.importOnly
	dueByTime := how != onRequest && intervalOver && !answerComing
	dueByNews := how == atOnce && last.news != news
	full := dueByTime || dueByNews
	wanted := full || inBox.fromUnit || how != onRequest && u.Owed

	// The day is part of the state, since central writes to a unit that has long been quiet even if nothing has changed.
	state := fmt.Sprint(news, u.Imports, u.Owed, inBox.files, now.YearDay())
	doneAlready := state == last.state && (!full || last.full)
	if !wanted || doneAlready {
		return
	}
	if !ended {
		s.startRoundAfter(ctx, last)
		return
	}
	last.ticket = s.pool.Submit(pool.Job{Unit: u.Name, Remote: b.remote, Reply: !full, Wide: inBox.misplaced})
	last.state = state
	last.full = full
	last.importOnly = inBox.fromUnit && !full
	if full {
		last.visited = now
		last.news = news
	}
}

// startRoundAfter has a round start when a unit's running job ends, if central has a broker. What has arrived since
// that job began then need not wait for the schedule.
func (s *server) startRoundAfter(ctx context.Context, u *unitSchedule) {
	if !s.dir.Listens() || u.awaited {
		return
	}
	u.awaited = true
	ticket := u.ticket
	s.tasks.Go(func() {
		if _, err := ticket.Outcome(ctx); err == nil {
			s.alarm.ring()
		}
	})
}

// collectJob reports whether the unit's last job has ended, and if so takes note of its outcome. After a job that
// failed or postponed a bundle it forgets everything, so that the work is tried again.
func (u *unitSchedule) collectJob(ctx context.Context) (ended bool) {
	if u.ticket == nil {
		return true
	}
	select {
	case <-u.ticket.Done():
	default:
		return false
	}
	outcome, err := u.ticket.Outcome(ctx)
	postponed := slices.ContainsFunc(outcome.Imported, func(r importer.Result) bool {
		return r.Outcome == importer.Postponed
	})
	// If the job found nothing to import, another server was quicker and has answered.
	answered := outcome.Exported != nil || outcome.Imported == nil
	switch {
	case err != nil || postponed:
		*u = unitSchedule{}
	case u.importOnly && answered:
		u.visited = time.Now()
		u.importOnly = false
	}
	u.ticket = nil
	u.awaited = false
	return true
}
