package pool

import (
	"context"
	"fmt"
	"time"
)

// slot is a place for one worker. It stays when its worker is replaced.
type slot struct {
	next   chan *Ticket
	worker *worker
}

// runSlot runs the jobs that are dispatched to a slot, until ctx is done.
func (p *Pool) runSlot(ctx context.Context, s *slot) {
	defer func() { s.worker.stop() }()
	for {
		select {
		case <-ctx.Done():
			return
		case t := <-s.next:
			start := time.Now()
			t.outcome = p.runJob(ctx, s, t.job)
			if ctx.Err() != nil {
				return
			}
			p.config.Done(t.job, t.outcome, time.Since(start))
			p.mu.Lock()
			delete(p.running, t.job.Unit)
			p.idle = append(p.idle, s)
			p.dispatch()
			p.mu.Unlock()
			close(t.done)
		}
	}
}

// runJob tries a job with one worker after another until it is done or has cost too many. The job keeps its slot
// meanwhile, so that the unit's later jobs stay behind it.
func (p *Pool) runJob(ctx context.Context, s *slot, job Job) Outcome {
	strikes := map[string]int{}
	for deaths := 1; ; deaths++ {
		outcome, err := p.attempt(ctx, s, job)
		if err == nil || ctx.Err() != nil {
			return outcome
		}
		file := s.worker.file()
		p.replace(s, job, err)
		giveUp := deaths >= maxDeaths
		if file != "" {
			strikes[file]++
			if strikes[file] == maxStrikes {
				if err := p.config.SetAside(ctx, job, file, err); err != nil {
					giveUp = true
				}
			}
		}
		if giveUp {
			return Outcome{Error: fmt.Sprintf("the job cost too many workers; the last one %v", err)}
		}
	}
}

// attempt runs a job on the slot's worker, which it starts if there is none. It checks the worker before, during and
// after the job. An error means that the worker is lost; a job's own failure is in the outcome.
func (p *Pool) attempt(ctx context.Context, s *slot, job Job) (outcome Outcome, err error) {
	if s.worker == nil {
		s.worker, err = startWorker(&p.config)
		if err != nil {
			return outcome, err
		}
	}
	if err := s.worker.check(ctx); err != nil {
		return outcome, err
	}
	outcome, err = s.worker.ask(ctx, &job)
	if err != nil {
		return outcome, err
	}
	if err := s.worker.check(ctx); err != nil && ctx.Err() == nil {
		p.replace(s, job, err)
	}
	return outcome, nil
}

func (p *Pool) replace(s *slot, job Job, reason error) {
	s.worker.kill()
	s.worker = nil
	p.config.Replaced(job, reason)
}
