package console

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

// pulse is what every page is based on. A page asks for it again and again, and so learns when to look anew.
type pulse struct {
	// Beat changes with the node. It is empty while that cannot be read.
	Beat      string `json:"beat"`
	conflicts int
}

// digest returns a short hash of some values, by which a later request can tell that they have changed.
func digest(values ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", values)))[:32]
}

// takePulse only reads, so it keeps no editor waiting.
func (c *Console) takePulse(ctx context.Context) (p pulse, err error) {
	remotes, err := c.dir.Remotes()
	if err != nil {
		return p, err
	}
	outside := c.dir.LastError()
	for _, r := range remotes {
		outside += fmt.Sprint(r.Name, r.Box, c.dir.VisitLog().Of(r.Name))
	}
	err = c.dir.Do(store.Impatient(ctx), store.Read, func(db *replica.DB) error {
		saves, err := db.Tables.Catalog().Pulse()
		p.conflicts = db.Conflicts.CountOpen()
		beat := []any{outside, saves, p.conflicts, db.Meta.Head, db.Meta.Acked, db.Meta.Upstream, db.Meta.RestoredAt}
		for _, peer := range db.Peers.All() {
			beat = append(beat, peer.Heard, peer.Sent.Head)
		}
		for _, ly := range db.Layers.Synced() {
			beat = append(beat, ly.Held)
		}
		p.Beat = digest(beat...)
		return err
	})
	return p, err
}

func (c *Console) sendPulse(w http.ResponseWriter, r *http.Request) error {
	if c.syncer.state().Running {
		return sendJSON(w, pulse{})
	}
	p, err := c.takePulse(r.Context())
	if err != nil && !errors.Is(err, store.ErrLocked) {
		return err
	}
	return sendJSON(w, p)
}

type pulseKey struct{}

// page adds the route of a page. Its pulse is taken first, so that a change while it is made is not missed.
func (c *Console) page(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	c.handle(pattern, func(w http.ResponseWriter, r *http.Request) error {
		// A sync holds the database, so the front page reads nothing from it until that is over.
		if sync := c.syncer.state(); sync.Running && r.URL.Path == "/" {
			return execute(w, http.StatusOK, "syncing.html", newFrame(c, view{tab: "sync", title: "Sync"}, sync))
		}
		p, err := c.takePulse(r.Context())
		if err != nil {
			return err
		}
		return handler(w, r.WithContext(context.WithValue(r.Context(), pulseKey{}, p)))
	})
}

// pulseOf returns the pulse with which a request for a page began. For any other request it takes one.
func (c *Console) pulseOf(r *http.Request) pulse {
	p, taken := r.Context().Value(pulseKey{}).(pulse)
	if !taken {
		// The error is ignored, since this may be for the page that reports a failed database.
		p, _ = c.takePulse(r.Context())
	}
	return p
}

// isPeek reports whether a page asks for itself in the background, so that no person sees the answer.
func isPeek(r *http.Request) bool { return r.Header.Get("Satchel-Peek") != "" }
