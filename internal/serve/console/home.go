package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

type homePage struct {
	node.Status
	Waiting []waiting
	// Held counts the layers that send nothing, and Emptied lists those of them that are held for deleted rows.
	Held    int64
	Emptied []emptied
	// Choices counts the conflicts resolved here that central has not confirmed.
	Choices  int64
	Arrivals []peers.Arrival
	Sync     syncState
}

// emptied is a layer that is held because many of its rows were deleted.
type emptied struct {
	Layer   string
	Deleted int64
}

// waiting is a layer's edits that central has not confirmed.
type waiting struct {
	Layer string
	ledger.Counts
}

// home shows a unit's front page: what waits to be sent, what came in, and the buttons to sync.
func (c *Console) home(w http.ResponseWriter, r *http.Request) (err error) {
	page := homePage{Sync: c.syncer.state()}
	// A running sync holds the database, so this reads nothing from it. The page reloads when the sync is over.
	if page.Sync.Running {
		f := frame[homePage]{
			Title:       "Sync",
			Tab:         "sync",
			Node:        c.node.Name(),
			Unit:        true,
			Administers: c.administers(),
			Page:        page,
		}
		return execute(w, http.StatusOK, "home.html", f)
	}
	page.Status, err = c.node.Status(r.Context())
	if err != nil {
		return err
	}
	err = c.preview(r.Context(), func(db *replica.DB) error {
		page.Arrivals = db.Exchanges.Arrivals()
		page.Choices = unconfirmedChoices(db)
		page.listLayers(db)
		return nil
	})
	if err != nil {
		return err
	}
	page.Problems = slices.DeleteFunc(page.Problems, page.showsBesideButton)
	return render(c, w, r, http.StatusOK, view{template: "home.html", tab: "sync", title: "Sync"}, page)
}

// preview runs fn on the database as it would be with the editors' saves sealed, and then rolls everything back.
func (c *Console) preview(ctx context.Context, fn func(*replica.DB) error) error {
	return c.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.StartPreview()
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		return cmp.Or(fn(db), nodedir.ErrDryRun)
	})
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

// listLayers sets Waiting, Held and Emptied. It starts afresh, since its transaction may be run again.
func (p *homePage) listLayers(db *replica.DB) {
	counts := map[*ledger.Layer]ledger.Counts{}
	for entries := range db.Log.Entries(db.Meta.Acked+1, db.Meta.Head.Seq) {
		sum := counts[entries[0].Layer]
		for _, e := range entries {
			sum.Add(e.Op(), 1)
		}
		counts[entries[0].Layer] = sum
	}
	p.Waiting = nil
	p.Held = 0
	p.Emptied = nil
	for _, ly := range db.Layers.All() {
		if ly.Held != "" {
			p.Held++
		}
		if ly.Held != "" && ly.HeldDeletes > 0 {
			p.Emptied = append(p.Emptied, emptied{Layer: ly.Name, Deleted: ly.HeldDeletes})
		}
		if counts[ly].Total() > 0 {
			p.Waiting = append(p.Waiting, waiting{Layer: ly.Name, Counts: counts[ly]})
		}
	}
}

// showsBesideButton reports whether the page shows a problem next to the button that deals with it, and so need not list it.
func (p *homePage) showsBesideButton(problem node.Problem) bool {
	switch problem.Kind {
	case "remote":
		return true
	case "held":
		return slices.ContainsFunc(p.Emptied, func(e emptied) bool { return e.Layer == problem.Subject })
	}
	return false
}

// release settles a layer that is held for deleted rows, if those are still as many as the page said.
func (c *Console) release(w http.ResponseWriter, r *http.Request) error {
	name := r.PostFormValue("layer")
	var deleted int64
	err := c.preview(r.Context(), func(db *replica.DB) error {
		ly, err := db.Layers.Find(name)
		if err == nil && ly.Held != "" {
			deleted = ly.HeldDeletes
		}
		return err
	})
	switch {
	case err != nil:
	case deleted == 0 || deleted != int64(formNumber(r, "deleted")):
		err = errors.New("the layer has changed since the page was shown, so nothing was done; look at it again")
	case r.PostFormValue("deletes") == "meant":
		err = c.node.ConfirmLayer(r.Context(), name)
	default:
		err = c.node.DiscardDeletes(r.Context(), name)
	}
	if err != nil {
		return requestError{status: http.StatusConflict, error: err}
	}
	return redirect(w, "./", nil)
}
