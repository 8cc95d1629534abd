package pool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"time"

	"github.com/dustin/go-humanize"
)

// The ways in which a worker is lost.
var (
	ErrDied   = errors.New("died")
	ErrHung   = errors.New("hung")
	ErrMemory = errors.New("passed the memory ceiling")
)

// request is a line to a worker. With no job it only asks for a sign of life.
type request struct{ Job *Job }

// reply is a line from a worker. The last for a request has its Outcome.
type reply struct {
	// Progress grows for as long as the job gets further.
	Progress uint64
	// Memory is the bytes that the worker uses.
	Memory uint64
	// File is the bundle that is being applied.
	File string
	// Warning is a line that the worker logged.
	Warning string
	Outcome *Outcome
}

// worker is a process as the pool sees it. A nil worker is one that never started.
type worker struct {
	config  *Config
	process *exec.Cmd
	in      io.WriteCloser
	// replies is closed when the process has ended.
	replies chan reply
	latest  reply
}

func startWorker(config *Config) (*worker, error) {
	w := &worker{config: config, process: config.Command(), replies: make(chan reply)}
	out, err := w.process.StdoutPipe()
	if err == nil {
		w.in, err = w.process.StdinPipe()
	}
	if err == nil {
		err = w.process.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("%w at its start: %w", ErrDied, err)
	}
	go func() {
		defer close(w.replies)
		lines := json.NewDecoder(out)
		for {
			var r reply
			if err := lines.Decode(&r); err != nil {
				_ = w.process.Process.Kill()
				_ = w.process.Wait()
				return
			}
			w.replies <- r
		}
	}()
	return w, nil
}

// ask sends a job to the worker and waits for its outcome. It returns an error if the worker dies, hangs or uses too
// much memory, and the caller must then kill it.
func (w *worker) ask(ctx context.Context, job *Job) (Outcome, error) {
	_ = json.NewEncoder(w.in).Encode(request{Job: job}) // if it is dead, that shows below
	moved := time.Now()
	for {
		select {
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		case <-time.After(w.config.Silence):
			return Outcome{}, fmt.Errorf("%w: it was silent for %v", ErrHung, w.config.Silence)
		case r, alive := <-w.replies:
			if !alive {
				return Outcome{}, fmt.Errorf("%w: %v", ErrDied, w.process.ProcessState)
			}
			if r.Progress != w.latest.Progress {
				moved = time.Now()
			}
			w.latest = r
			switch {
			case r.Warning != "":
				slog.WarnContext(ctx, "a worker warns", "warning", r.Warning)
			case r.Outcome != nil && job != nil:
				// A finished job counts even if the worker has grown too large. The next check replaces it.
				return *r.Outcome, nil
			case r.Memory > w.config.MaxMemory:
				return Outcome{}, fmt.Errorf("%w of %s", ErrMemory, humanize.Bytes(w.config.MaxMemory))
			case r.Outcome != nil:
				return *r.Outcome, nil
			case time.Since(moved) > w.config.Stall:
				return Outcome{}, fmt.Errorf("%w: it got no further in %v", ErrHung, w.config.Stall)
			}
		}
	}
}

// check returns an error unless the worker answers and is within its memory.
func (w *worker) check(ctx context.Context) error {
	_, err := w.ask(ctx, nil)
	return err
}

// file returns the bundle that the worker was applying when last heard.
func (w *worker) file() string {
	if w == nil {
		return ""
	}
	return w.latest.File
}

func (w *worker) kill() {
	if w != nil {
		_ = w.process.Process.Kill() // it may be dead already
		w.awaitExit()
	}
}

// stop asks the worker to end, and gives it a moment to undo its transaction before it is killed.
func (w *worker) stop() {
	if w != nil {
		_ = w.in.Close()
		timer := time.AfterFunc(5*time.Second, func() { _ = w.process.Process.Kill() })
		defer timer.Stop()
		w.awaitExit()
	}
}

// awaitExit discards replies until the process has ended.
func (w *worker) awaitExit() {
	for range w.replies {
	}
}
