package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/system/progress"
)

func TestMain(m *testing.M) {
	if os.Getenv("POOL_TEST_WORKER") == "" {
		os.Exit(m.Run())
	}
	Work(context.Background(), os.Stdin, os.Stdout, act)
}

// act is the test worker's job. The job's Remote is "WHAT FILE": the worker misbehaves as WHAT says for as long as
// FILE exists. It returns its process id in Cleared.
func act(ctx context.Context, job Job) (satchel.Visit, error) {
	what, file, _ := strings.Cut(job.Remote, " ")
	exists := func() bool {
		_, err := os.Stat(file)
		return err == nil
	}
	if exists() {
		progress.Taking(ctx, file)
		switch what {
		case "die":
			os.Exit(1)
		case "freeze":
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			time.Sleep(time.Hour)
		case "stall":
			time.Sleep(time.Hour)
		case "swell":
			ballast := make([]byte, 400<<20)
			time.Sleep(time.Hour)
			runtime.KeepAlive(ballast)
		case "fail":
			return satchel.Visit{}, errors.New("no room")
		}
	}
	for exists() {
		progress.From(ctx).Add(1)
		time.Sleep(time.Millisecond)
	}
	return satchel.Visit{Cleared: []string{fmt.Sprint(os.Getpid())}}, nil
}

// rig is a pool that records what it reports.
type rig struct {
	*Pool
	t        *testing.T
	mu       sync.Mutex
	done     []Job
	replaced []error
	aside    []string
}

func start(t *testing.T, workers int, adjust func(*Config)) *rig {
	t.Parallel()
	r := &rig{t: t}
	locked := func(fn func()) {
		r.mu.Lock()
		defer r.mu.Unlock()
		fn()
	}
	config := Config{
		Workers:   workers,
		MaxMemory: 200 << 20,
		Silence:   time.Minute,
		Stall:     time.Minute,
		Command: func() *exec.Cmd {
			c := exec.Command(os.Args[0])
			c.Env = append(os.Environ(), "POOL_TEST_WORKER=1")
			return c
		},
		Done:     func(job Job, _ Outcome, _ time.Duration) { locked(func() { r.done = append(r.done, job) }) },
		Replaced: func(_ Job, reason error) { locked(func() { r.replaced = append(r.replaced, reason) }) },
		SetAside: func(_ context.Context, _ Job, file string, _ error) error {
			locked(func() { r.aside = append(r.aside, file) })
			return os.Remove(file)
		},
	}
	adjust(&config)
	r.Pool = Start(t.Context(), config)
	t.Cleanup(r.Wait)
	return r
}

func usual(*Config) {}

func (r *rig) file() string {
	f, err := os.CreateTemp(r.t.TempDir(), "")
	if err != nil {
		r.t.Fatal(err)
	}
	if err := f.Close(); err != nil {
		r.t.Fatal(err)
	}
	return f.Name()
}

// worker waits for a job, and returns the id of the process that finished it.
func (r *rig) worker(t *Ticket) string {
	r.t.Helper()
	outcome, err := t.Outcome(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return outcome.Cleared[0]
}

func TestWorkRotatesAndUnitsStay(t *testing.T) {
	r := start(t, 3, usual)
	var first, again []string
	for _, unit := range []string{"a", "b", "c"} {
		first = append(first, r.worker(r.Submit(Job{Unit: unit})))
	}
	for _, unit := range []string{"c", "b", "a"} {
		again = slices.Insert(again, 0, r.worker(r.Submit(Job{Unit: unit})))
	}
	if !slices.Equal(first, again) || len(slices.Compact(slices.Sorted(slices.Values(first)))) != 3 {
		t.Errorf("the workers were %v, and then %v", first, again)
	}
}

func TestAUnitsJobsStayInOrder(t *testing.T) {
	r := start(t, 2, usual)
	gate := r.file()
	jobs := []Job{
		{Unit: "a", Remote: "wait " + gate},
		{Unit: "a", Remote: "second", Reply: true},
		{Unit: "a", Remote: "third"},
		{Unit: "b"},
	}
	var tickets []*Ticket
	for _, job := range jobs {
		tickets = append(tickets, r.Submit(job))
	}
	jobs[1].Reply = false
	joined := r.Join(jobs[0])
	merged := r.Submit(jobs[1])
	if joined != tickets[0] || merged != tickets[1] {
		t.Error("a job was queued twice")
	}
	r.worker(tickets[3])
	if err := os.Remove(gate); err != nil {
		t.Fatal(err)
	}
	r.worker(tickets[2])
	if !slices.Equal(r.done, []Job{jobs[3], jobs[0], jobs[1], jobs[2]}) {
		t.Errorf("done in the order %v", r.done)
	}
}

func TestABundleThatKillsWorkersIsSetAside(t *testing.T) {
	for what, want := range map[string]error{"die": ErrDied, "freeze": ErrHung, "stall": ErrHung, "swell": ErrMemory} {
		t.Run(what, func(t *testing.T) {
			r := start(t, 1, func(c *Config) {
				switch what {
				case "freeze":
					c.Silence = 3 * time.Second
				case "stall":
					c.Stall = time.Second
				}
			})
			file := r.file()
			r.worker(r.Submit(Job{Unit: "a", Remote: what + " " + file}))
			if len(r.replaced) < maxStrikes || !errors.Is(r.replaced[0], want) || !slices.Equal(r.aside, []string{file}) {
				t.Errorf("replaced for %v, and set aside %v", r.replaced, r.aside)
			}
		})
	}
}

func TestAWorkerThatDiedIdleCostsNoJob(t *testing.T) {
	r := start(t, 1, usual)
	first := r.worker(r.Submit(Job{Unit: "a"}))
	if err := exec.Command("sh", "-c", "kill -9 "+first).Run(); err != nil {
		t.Fatal(err)
	}
	second := r.worker(r.Submit(Job{Unit: "a"}))
	if second == first || len(r.replaced) != 1 || r.aside != nil {
		t.Errorf("replaced for %v, and set aside %v", r.replaced, r.aside)
	}
}

func TestFailures(t *testing.T) {
	r := start(t, 1, usual)
	_, err := r.Submit(Job{Remote: "fail " + r.file()}).Outcome(t.Context())
	if err == nil || err.Error() != "no room" || r.replaced != nil {
		t.Errorf("got %v, and replaced for %v", err, r.replaced)
	}
}

func TestAWorkerThatCannotStartEndsTheJob(t *testing.T) {
	r := start(t, 1, func(c *Config) { c.Command = func() *exec.Cmd { return exec.Command(t.TempDir()) } })
	_, err := r.Submit(Job{}).Outcome(t.Context())
	if err == nil || !strings.Contains(err.Error(), "at its start") {
		t.Errorf("got %v", err)
	}
}
