package console

import (
	"net/http"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

type homePage struct {
	node.Status
	Standing standing
	Waiting  []waiting
	Caveats  []string
	// Choices counts the conflicts resolved here that central has not confirmed.
	Choices  int64
	Arrivals []peers.Arrival
	// Sync is the last one, while nothing has happened since.
	Sync syncState
}

// waiting is a layer's features with edits that central has not confirmed.
type waiting struct {
	Layer string
	ledger.Counts
}

// home shows a unit's front page: what waits to be sent, what came in, and the buttons to sync.
func (c *Console) home(w http.ResponseWriter, r *http.Request) (err error) {
	var page homePage
	page.Status, err = c.node.Status(r.Context())
	if err != nil {
		return err
	}
	caveat := func(text string) { page.Caveats = append(page.Caveats, text) }
	if err := c.node.History().Waiting(r.Context(), node.DiffOptions{Each: page.count, Caveat: caveat}); err != nil {
		return err
	}
	err = c.dir.Do(r.Context(), store.Read, func(db *replica.DB) error {
		page.Arrivals = db.Exchanges.Arrivals()
		page.Choices = unconfirmedChoices(db)
		return nil
	})
	if err != nil {
		return err
	}
	page.Standing = c.standing(page.Status)
	for i, note := range page.Notes {
		page.Notes[i] = c.withFolder(note)
	}
	if sync := c.syncer.state(); sync.beat == c.pulseOf(r).Beat {
		page.Sync = sync
	}
	v := view{template: "home.html", tab: "sync", title: "Sync", version: "home", live: true, unsure: page.Saving}
	return render(c, w, r, http.StatusOK, v, page)
}

func (p *homePage) count(c node.Change) error {
	if n := len(p.Waiting); n == 0 || p.Waiting[n-1].Layer != c.Layer {
		p.Waiting = append(p.Waiting, waiting{Layer: c.Layer})
	}
	switch layer := &p.Waiting[len(p.Waiting)-1]; {
	case c.Before == nil:
		layer.Inserted++
	case c.After == nil:
		layer.Deleted++
	default:
		layer.Updated++
	}
	return nil
}

// unconfirmedChoices counts the conflicts that were resolved here in revisions that central has not acknowledged.
func unconfirmedChoices(db *replica.DB) (n int64) {
	for r := range db.Log.After(db.Meta.Acked) {
		for c := range db.Conflicts.Mentioned(r) {
			if c.Resolution != "" && c.Mentioned == r.Seq {
				n++
			}
		}
	}
	return n
}
