package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport/dir"
)

// syncer runs the sync behind the "Sync now" button, one at a time, and keeps its progress for the page to show.
type syncer struct {
	ctx     context.Context
	open    func() (*node.Node, *nodedir.Dir, error)
	visits  nodedir.VisitLog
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
	Sent, Received bool `json:"-"`
	// Repaired says that a bundle had to be mended.
	Repaired bool `json:"-"`
	// Failed says that something went wrong, which the node's status then tells of.
	Failed bool `json:"-"`
	// beat is the pulse after it.
	beat string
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
func (s *syncer) run(remote, note string) syncState {
	n, _, err := s.open()
	if err != nil {
		s.visits.Record(remote, err)
		return syncState{Remote: remote, Failed: true}
	}
	visit, err := satchel.SyncAll(progress.With(s.ctx, s), n, []string{remote}, node.BoxOptions{}, satchel.SyncOptions{Note: note})
	end := syncState{Remote: remote, Failed: cmp.Or(err, n.Close()) != nil}
	for _, r := range visit.Imported {
		end.Received = end.Received || r.Outcome == importer.Applied
		end.Repaired = end.Repaired || r.Repaired != ""
		if r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
			end.Failed = true
		}
	}
	end.Sent = visit.Exported != nil
	return end
}

func (c *Console) startSync(w http.ResponseWriter, r *http.Request) error {
	c.settling.Lock()
	defer c.settling.Unlock()
	name, note := r.PostFormValue("remote"), r.PostFormValue("note")
	if c.syncer.state().Running {
		return redirect(w, "./", nil)
	}
	if moved := r.PostFormValue("move"); moved != "" {
		name = moved
		if err := c.moveRemote(r.Context(), name, r.PostFormValue("folder "+name)); err != nil {
			return requestError{status: http.StatusBadRequest, error: err}
		}
	}
	remotes, err := c.node.Remotes()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(remotes, func(r node.Remote) bool { return r.Name == name }) {
		return requestError{status: http.StatusNotFound, error: errors.New("there is no such remote")}
	}
	c.syncer.change(func(state *syncState) { *state = syncState{Running: true, Remote: name, Step: "Starting."} })
	c.syncer.running.Go(func() {
		end := c.syncer.run(name, note)
		after, _ := c.takePulse(c.syncer.ctx) // without it the page only says less
		end.beat = after.Beat
		c.syncer.change(func(state *syncState) { *state = end })
	})
	return redirect(w, "./", nil)
}

func isFolder(box string) bool { return !strings.Contains(box, "://") }

// moveRemote gives a unit's remote another folder, as when a stick has got another drive letter. It also adds the first.
func (c *Console) moveRemote(ctx context.Context, name, folder string) error {
	// Windows copies a path with quotes around it, and "F:" alone is not the drive's root.
	folder = strings.Trim(folder, "\" \t")
	if folder != "" && folder == filepath.VolumeName(folder) {
		folder += string(filepath.Separator)
	}
	if !filepath.IsAbs(folder) || !isFolder(folder) || c.dir.IsCentral() {
		return errors.New(`go back, and type the whole path of a folder on this computer, such as F:\ or /media/stick`)
	}
	if _, err := dir.Open(folder); err != nil {
		return err
	}
	remotes, err := c.dir.Remotes()
	if err != nil {
		return err
	}
	if len(remotes) == 0 {
		return c.node.AddRemote(ctx, node.Remote{Name: name, Box: folder})
	}
	i := slices.IndexFunc(remotes, func(r nodedir.Remote) bool { return r.Name == name && isFolder(r.Box) })
	if i < 0 {
		return errors.New("there is no such stick or folder among the remotes")
	}
	remotes[i].Box = filepath.Clean(folder)
	return c.dir.SetRemotes(remotes)
}

func (c *Console) progress(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, c.syncer.state())
}
