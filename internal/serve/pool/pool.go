// Package pool runs central's jobs in worker processes, so that no bundle can
// take the server down. A job is safe to run again, so a lost worker loses nothing.
package pool

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/satchel-sync/satchel"
)

// Job is one visit to a box for one unit. With no unit, it seals and clears up.
type Job struct {
	Unit string
	// Remote names the box. If it is empty, that is the one that the server offers.
	Remote string
	// Reply exports only if the unit is owed an answer; Wide looks beyond its folder.
	Reply, Wide bool
}

// Outcome is what a job did.
type Outcome struct {
	satchel.Visit
	Error string
}

// Config is how a pool runs. Every field must be set.
type Config struct {
	// Command makes a process that calls [Work].
	Command func() *exec.Cmd
	Workers int
	// A worker is replaced if it uses over MaxMemory bytes, says nothing for as
	// long as Silence, or gets no further with a job for as long as Stall.
	MaxMemory      uint64
	Silence, Stall time.Duration
	// Done is told of each job, before those who wait for it.
	Done func(Job, Outcome, time.Duration)
	// Replaced is told why a worker was given up.
	Replaced func(job Job, reason error)
	// SetAside must take a bundle that keeps killing workers out of its box.
	SetAside func(ctx context.Context, job Job, file string, reason error) error
}

const (
	// maxStrikes is how many workers one bundle may cost, and maxDeaths how many one job may.
	maxStrikes = 3
	maxDeaths  = 8
)

// Ticket is a job that was submitted.
type Ticket struct {
	job     Job
	done    chan struct{}
	outcome Outcome
}

// Job returns what was done in the end, which may be more or less than was asked. Call it once the job has ended.
func (t *Ticket) Job() Job { return t.job }

// Done is closed when the job has ended.
func (t *Ticket) Done() <-chan struct{} { return t.done }

// Outcome waits for the job.
func (t *Ticket) Outcome(ctx context.Context) (Outcome, error) {
	select {
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	case <-t.done:
	}
	if t.outcome.Error != "" {
		return t.outcome, errors.New(t.outcome.Error)
	}
	return t.outcome, nil
}

// Pool is the queue and its workers.
type Pool struct {
	config Config
	ended  sync.WaitGroup

	mu    sync.Mutex
	queue []*Ticket
	// idle has the longest idle first, so that work rotates.
	idle []*slot
	// running and last hold each unit's job under way, and the slot of its latest.
	running map[string]*Ticket
	last    map[string]*slot
}

// slot is the place of one worker, through all its replacements.
type slot struct {
	next   chan *Ticket
	worker *worker
}

// Start starts a pool that lasts as long as ctx.
func Start(ctx context.Context, config Config) *Pool {
	p := &Pool{config: config, running: map[string]*Ticket{}, last: map[string]*slot{}}
	for range config.Workers {
		s := &slot{next: make(chan *Ticket, 1)}
		p.idle = append(p.idle, s)
		p.ended.Go(func() { p.staff(ctx, s) })
	}
	return p
}

// Wait returns once the context is done and every worker has ended.
func (p *Pool) Wait() { p.ended.Wait() }

// Queued counts the jobs that wait for a worker.
func (p *Pool) Queued() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.queue)
}

// Submit returns a job that has yet to start. One that waits for the same unit and box takes it in.
func (p *Pool) Submit(job Job) *Ticket { return p.submit(job, false) }

// Join is Submit, but is content with a job for the same unit and box that is under way, if no other waits.
func (p *Pool) Join(job Job) *Ticket { return p.submit(job, true) }

func (p *Pool) submit(job Job, join bool) *Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.queue, func(t *Ticket) bool { return t.job.Unit == job.Unit && t.job.Remote == job.Remote }); i >= 0 {
		t := p.queue[i]
		t.job.Reply, t.job.Wide = t.job.Reply && job.Reply, t.job.Wide || job.Wide
		return t
	}
	if t := p.running[job.Unit]; join && t != nil && t.job.Remote == job.Remote {
		return t
	}
	t := &Ticket{job: job, done: make(chan struct{})}
	p.queue = append(p.queue, t)
	p.dispatch()
	return t
}

// dispatch hands out jobs in their order, passing over those whose unit is busy.
func (p *Pool) dispatch() {
	for i := 0; i < len(p.queue) && len(p.idle) > 0; {
		t := p.queue[i]
		if p.running[t.job.Unit] != nil {
			i++
			continue
		}
		n := max(0, slices.Index(p.idle, p.last[t.job.Unit]))
		s := p.idle[n]
		p.queue, p.idle = slices.Delete(p.queue, i, i+1), slices.Delete(p.idle, n, n+1)
		p.running[t.job.Unit], p.last[t.job.Unit] = t, s
		s.next <- t
	}
}

func (p *Pool) staff(ctx context.Context, s *slot) {
	defer func() { s.worker.stop() }()
	for {
		select {
		case <-ctx.Done():
			return
		case t := <-s.next:
			start := time.Now()
			t.outcome = p.carryOut(ctx, s, t.job)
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

// carryOut keeps the job in its slot while workers come and go, so that the unit's later jobs stay behind it.
func (p *Pool) carryOut(ctx context.Context, s *slot, job Job) Outcome {
	strikes := map[string]int{}
	for deaths := 1; ; deaths++ {
		outcome, err := p.attempt(ctx, s, job)
		if err == nil || ctx.Err() != nil {
			return outcome
		}
		file := s.worker.file()
		p.replace(s, job, err)
		if file != "" {
			strikes[file]++
			if strikes[file] == maxStrikes {
				if err := p.config.SetAside(ctx, job, file, err); err != nil {
					deaths = maxDeaths
				}
			}
		}
		if deaths >= maxDeaths {
			return Outcome{Error: fmt.Sprintf("the job cost too many workers; the last one %v", err)}
		}
	}
}

// attempt checks the worker before, during and after the job.
func (p *Pool) attempt(ctx context.Context, s *slot, job Job) (outcome Outcome, err error) {
	if s.worker == nil {
		s.worker, err = startWorker(&p.config)
		if err != nil {
			return outcome, err
		}
	}
	if _, err := s.worker.ask(ctx, nil); err != nil {
		return outcome, err
	}
	outcome, err = s.worker.ask(ctx, &job)
	if err != nil {
		return outcome, err
	}
	if _, err := s.worker.ask(ctx, nil); err != nil && ctx.Err() == nil {
		p.replace(s, job, err)
	}
	return outcome, nil
}

func (p *Pool) replace(s *slot, job Job, reason error) {
	s.worker.kill()
	s.worker = nil
	p.config.Replaced(job, reason)
}
