package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/node"
)

// errand is the one sync that the console runs at a time. It watches its own progress.
type errand struct {
	ctx     context.Context
	open    func() (*node.Node, *nodedir.Dir, error)
	running sync.WaitGroup
	mu      sync.Mutex
	now     errandState
}

type errandState struct {
	Running bool   `json:"running"`
	Remote  string `json:"-"`
	Step    string `json:"step"`
	Done    int64  `json:"done"`
	Total   int64  `json:"total"`
	// The rest is how the last one ended.
	Sent, Received int64    `json:"-"`
	Warnings       []string `json:"-"`
	Failed         bool     `json:"-"`
}

func (e *errand) change(fn func(*errandState)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	fn(&e.now)
}

func (e *errand) state() (s errandState) {
	e.change(func(now *errandState) { s = *now })
	return s
}

func (e *errand) Start(step string, total int64) {
	e.change(func(s *errandState) { s.Step, s.Done, s.Total = sentence(step), 0, total })
}

func (e *errand) Add(done int64) { e.change(func(s *errandState) { s.Done += done }) }

// run has a node of its own, so that the other pages go on.
func (e *errand) run(remote string) {
	var visit satchel.Visit
	n, _, err := e.open()
	if err == nil {
		visit, err = satchel.SyncAll(progress.With(e.ctx, e), n, []string{remote}, node.BoxOptions{}, satchel.SyncOptions{})
		err = cmp.Or(err, n.Close())
	}
	end := errandState{Remote: remote, Failed: err != nil}
	for _, r := range visit.Imported {
		end.Received += r.Loaded + r.Inserted + r.Updated + r.Deleted + r.Removed
		if r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
			end.Warnings = append(end.Warnings, "A bundle was "+string(r.Outcome)+": "+r.Reason+".")
		}
	}
	// Each bundle repeats the one before.
	for _, r := range visit.Exported {
		end.Sent = max(end.Sent, r.Rows)
	}
	if err != nil {
		end.Warnings = append(end.Warnings, sentence(err.Error()))
	}
	e.change(func(s *errandState) { *s = end })
}

func (c *Console) startSync(w http.ResponseWriter, r *http.Request) error {
	remotes, err := c.node.Remotes()
	if err != nil {
		return err
	}
	name := r.PostFormValue("remote")
	if !slices.ContainsFunc(remotes, func(r node.Remote) bool { return r.Name == name }) {
		return mistake{status: http.StatusNotFound, error: errors.New("there is no such remote")}
	}
	c.errand.change(func(s *errandState) {
		if !s.Running {
			*s = errandState{Running: true, Remote: name, Step: "Starting."}
			c.errand.running.Go(func() { c.errand.run(name) })
		}
	})
	return redirect(w, "./", nil)
}

func (c *Console) progress(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, c.errand.state())
}
