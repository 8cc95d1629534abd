package pool

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/system/heap"
	"github.com/satchel-sync/satchel/internal/system/progress"
)

// heartbeat is how often a busy worker reports to the pool.
const heartbeat = 200 * time.Millisecond

// Work is the main loop of a worker process. It reads jobs from in, runs each with do, and reports to out. It returns
// when in ends, so a worker does not outlive its server. It sends what is logged to the pool too.
func Work(ctx context.Context, in io.Reader, out io.Writer, do func(context.Context, Job) (satchel.Visit, error)) {
	r := &reporter{out: json.NewEncoder(out)}
	ctx, stop := context.WithCancel(progress.With(ctx, r))
	defer stop()
	slog.SetDefault(slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelWarn})))
	requests := make(chan request, 1)
	go func() {
		defer stop()
		lines := json.NewDecoder(in)
		for {
			var q request
			if err := lines.Decode(&q); err != nil {
				return
			}
			requests <- q
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case q := <-requests:
			var outcome Outcome
			if q.Job != nil {
				outcome = r.watch(func() (satchel.Visit, error) { return do(ctx, *q.Job) })
			}
			// A job that a signal cut short is not done, and goes to the next worker.
			if ctx.Err() == nil {
				r.send(reply{Outcome: &outcome})
			}
		}
	}
}

// reporter tells the pool how the work goes.
type reporter struct {
	mu       sync.Mutex
	out      *json.Encoder
	progress uint64
	file     string
}

// watch runs a job, and sends a report at each heartbeat until it ends.
func (r *reporter) watch(job func() (satchel.Visit, error)) (outcome Outcome) {
	done := make(chan error)
	go func() {
		var err error
		outcome.Visit, err = job()
		done <- err
	}()
	beat := time.Tick(heartbeat)
	for {
		select {
		case <-beat:
			r.send(reply{})
		case err := <-done:
			if err != nil {
				outcome.Error = err.Error()
			}
			return outcome
		}
	}
}

func (r *reporter) send(line reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	line.Progress = r.progress
	line.File = r.file
	line.Memory = heap.InUse()
	_ = r.out.Encode(line) // if the server has gone, the input ends too
}

func (r *reporter) Start(string, int64) { r.Add(0) }

func (r *reporter) Add(int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress++
}

// Taking tells the pool at once which bundle is about to be applied, since that bundle may kill the process.
func (r *reporter) Taking(file string) {
	r.mu.Lock()
	r.file = file
	r.mu.Unlock()
	r.send(reply{})
}

// Write passes a line of the log to the pool.
func (r *reporter) Write(line []byte) (int, error) {
	r.send(reply{Warning: strings.TrimSpace(string(line))})
	return len(line), nil
}
