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

// syncer runs the sync behind the "Sync now" button, one at a time, and keeps its progress for the page to show.
type syncer struct {
	ctx     context.Context
	open    func() (*node.Node, *nodedir.Dir, error)
	running sync.WaitGroup
	mu      sync.Mutex
	now     syncState
}

type syncState struct {
	Running bool   `json:"running"`
	Remote  string `json:"-"`
	Step    string `json:"step"`
	Done    int64  `json:"done"`
	Total   int64  `json:"total"`
	// The fields below say how the last sync ended.
	Sent, Received int64    `json:"-"`
	Warnings       []string `json:"-"`
	Failed         bool     `json:"-"`
}

func (s *syncer) change(fn func(*syncState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn(&s.now)
}

func (s *syncer) state() syncState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

// Start and Add receive the sync's progress.
func (s *syncer) Start(step string, total int64) {
	s.change(func(state *syncState) {
		state.Step = sentence(step)
		state.Done = 0
		state.Total = total
	})
}

func (s *syncer) Add(done int64) { s.change(func(state *syncState) { state.Done += done }) }

// run syncs with one remote. It opens the node afresh, so that the other pages keep working meanwhile.
func (s *syncer) run(remote string) {
	var visit satchel.Visit
	n, _, err := s.open()
	if err == nil {
		visit, err = satchel.SyncAll(progress.With(s.ctx, s), n, []string{remote}, node.BoxOptions{}, satchel.SyncOptions{})
		err = cmp.Or(err, n.Close())
	}
	end := syncState{Remote: remote, Failed: err != nil}
	for _, r := range visit.Imported {
		end.Received += r.Loaded + r.Inserted + r.Updated + r.Deleted + r.Removed
		if r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
			end.Warnings = append(end.Warnings, "A bundle was "+string(r.Outcome)+": "+r.Reason+".")
		}
	}
	// Each bundle repeats the rows of the one before, so their counts are not added up.
	for _, r := range visit.Exported {
		end.Sent = max(end.Sent, r.Rows)
	}
	if err != nil {
		end.Warnings = append(end.Warnings, sentence(err.Error()))
	}
	s.change(func(state *syncState) { *state = end })
}

func (c *Console) startSync(w http.ResponseWriter, r *http.Request) error {
	remotes, err := c.node.Remotes()
	if err != nil {
		return err
	}
	name := r.PostFormValue("remote")
	if !slices.ContainsFunc(remotes, func(r node.Remote) bool { return r.Name == name }) {
		return requestError{status: http.StatusNotFound, error: errors.New("there is no such remote")}
	}
	c.syncer.change(func(state *syncState) {
		if !state.Running {
			*state = syncState{Running: true, Remote: name, Step: "Starting."}
			c.syncer.running.Go(func() { c.syncer.run(name) })
		}
	})
	return redirect(w, "./", nil)
}

func (c *Console) progress(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, c.syncer.state())
}
