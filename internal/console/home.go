package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/progress"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/syncer"
	"github.com/satchel-sync/satchel/node"
)

type homePage struct {
	node.Status
	Waiting []waiting
	// Choices counts the conflicts resolved here that central has not confirmed.
	Choices  int64
	Arrivals []ledger.Arrival
	Errand   errandState
}

// waiting is a layer's edits that central has not confirmed.
type waiting struct {
	Layer string
	ledger.Counts
}

func (c *Console) home(w http.ResponseWriter, r *http.Request) (err error) {
	page := homePage{Errand: c.errand.state()}
	// A sync has the database, and the page comes again when it is over.
	if page.Errand.Running {
		return execute(w, http.StatusOK, "home.html", frame[homePage]{Title: "Sync", Tab: "sync", Node: c.node.Name(), Unit: true, Directs: c.directs(), Page: page})
	}
	if page.Status, err = c.node.Status(r.Context()); err != nil {
		return err
	}
	// A remote's failure shows beside its button.
	page.Problems = slices.DeleteFunc(page.Problems, func(p node.Problem) bool { return p.Kind == "remote" })
	err = c.site.Do(r.Context(), store.Seal, func(l *ledger.Ledger) error {
		l.Glance = true
		if _, err := l.Seal(); err != nil {
			return err
		}
		counts := map[*ledger.Layer]ledger.Counts{}
		for entries := range l.Entries(l.Meta.Acked+1, l.Meta.Head.Seq) {
			sum := counts[entries[0].Layer]
			for _, e := range entries {
				sum.Add(e.Op(), 1)
			}
			counts[entries[0].Layer] = sum
		}
		page.Waiting, page.Choices, page.Arrivals = nil, 0, l.Arrivals()
		for r := range l.Revisions(l.Meta.Acked) {
			for c := range l.Mentioned(r) {
				if c.Resolution != "" && c.Mentioned == r.Seq {
					page.Choices++
				}
			}
		}
		for _, ly := range l.AllLayers() {
			if counts[ly].Total() > 0 {
				page.Waiting = append(page.Waiting, waiting{ly.Name, counts[ly]})
			}
		}
		return site.ErrDryRun
	})
	if err != nil {
		return err
	}
	return render(c, w, r, http.StatusOK, "home.html", "sync", "Sync", page)
}

// errand is the one sync that the console runs at a time. It watches its own progress.
type errand struct {
	ctx     context.Context
	dir     string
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
	var visit syncer.Visit
	n, err := node.Open(e.dir)
	if err == nil {
		visit, err = syncer.Tour(progress.With(e.ctx, e), n, []string{remote}, node.BoxOptions{}, syncer.Options{})
		err = cmp.Or(err, n.Close())
	}
	end := errandState{Remote: remote, Failed: err != nil}
	for _, r := range visit.Imported {
		if end.Received += r.Loaded + r.Inserted + r.Updated + r.Deleted + r.Removed; r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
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
		return mistake{http.StatusNotFound, errors.New("there is no such remote")}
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
