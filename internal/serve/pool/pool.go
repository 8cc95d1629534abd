// Package pool runs central's jobs in worker processes, so that no bundle can
// take the server down. A job is safe to run again, so a lost worker loses nothing.
package pool

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/satchel-sync/satchel"
)

// Job is one visit to a box for one unit. A job with no unit seals the edits made at central and clears away old
// files.
type Job struct {
	Unit string
	// Remote names the box. If it is empty, that is the one that the server offers.
	Remote string
	// Reply makes the job export only if the unit is owed an answer.
	Reply bool
	// Wide makes the job look for the unit's bundles outside its folder too.
	Wide bool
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
	// Done is called when a job ends, with the time that it took, before those who wait for it are woken.
	Done func(Job, Outcome, time.Duration)
	// Replaced is told why a worker was given up.
	Replaced func(job Job, reason error)
	// SetAside must take a bundle that keeps killing workers out of its box.
	SetAside func(ctx context.Context, job Job, file string, reason error) error
}

const (
	// maxStrikes is how many workers may be lost on one bundle before it is set aside.
	maxStrikes = 3
	// maxDeaths is how many workers may be lost on one job before it fails.
	maxDeaths = 8
)

// Ticket is a job that was submitted.
type Ticket struct {
	job     Job
	done    chan struct{}
	outcome Outcome
}

// Job returns the job as it was run, which may differ from what was asked if it was shared with another request. Call
// it only once the job has ended.
func (t *Ticket) Job() Job { return t.job }

// Done is closed when the job has ended.
func (t *Ticket) Done() <-chan struct{} { return t.done }

// Outcome waits for the job to end, or for ctx to be done. If the job failed, it returns that as an error too.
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
	// running holds the job that is under way for each unit. A unit has one at a time.
	running map[string]*Ticket
	// last holds the slot that ran each unit's latest job, which is preferred for its next.
	last map[string]*slot
}

// Start starts a pool that lasts as long as ctx.
func Start(ctx context.Context, config Config) *Pool {
	p := &Pool{config: config, running: map[string]*Ticket{}, last: map[string]*slot{}}
	for range config.Workers {
		s := &slot{next: make(chan *Ticket, 1)}
		p.idle = append(p.idle, s)
		p.ended.Go(func() { p.runSlot(ctx, s) })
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

// Submit queues a job, and returns the ticket of one that has yet to start. If a job for the same unit and box is
// queued already, the two are merged.
func (p *Pool) Submit(job Job) *Ticket { return p.submit(job, false) }

// Join is like Submit. But if no job for the same unit and box is queued and one is running, it returns that one.
func (p *Pool) Join(job Job) *Ticket { return p.submit(job, true) }

func (p *Pool) submit(job Job, join bool) *Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	sameVisit := func(t *Ticket) bool { return t.job.Unit == job.Unit && t.job.Remote == job.Remote }
	if i := slices.IndexFunc(p.queue, sameVisit); i >= 0 {
		t := p.queue[i]
		t.job.Reply = t.job.Reply && job.Reply
		t.job.Wide = t.job.Wide || job.Wide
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

// dispatch hands queued jobs to idle slots in order, passing over those whose unit is busy. The caller holds p.mu.
func (p *Pool) dispatch() {
	for i := 0; i < len(p.queue) && len(p.idle) > 0; {
		t := p.queue[i]
		if p.running[t.job.Unit] != nil {
			i++
			continue
		}
		// Take the unit's last slot if that is idle, or else the one that has been idle longest.
		n := max(0, slices.Index(p.idle, p.last[t.job.Unit]))
		s := p.idle[n]
		p.queue = slices.Delete(p.queue, i, i+1)
		p.idle = slices.Delete(p.idle, n, n+1)
		p.running[t.job.Unit] = t
		p.last[t.job.Unit] = s
		s.next <- t
	}
}
