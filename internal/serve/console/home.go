package console

import (
	"cmp"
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
	Errand   errandState
}

type emptied struct {
	Layer   string
	Deleted int64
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
	page.Status, err = c.node.Status(r.Context())
	if err != nil {
		return err
	}
	// A remote's failure shows beside its button.
	page.Problems = slices.DeleteFunc(page.Problems, func(p node.Problem) bool { return p.Kind == "remote" })
	err = c.site.Do(r.Context(), store.Seal, func(db *replica.DB) error {
		db.StartPreview()
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		counts := map[*ledger.Layer]ledger.Counts{}
		for entries := range db.Log.Entries(db.Meta.Acked+1, db.Meta.Head.Seq) {
			sum := counts[entries[0].Layer]
			for _, e := range entries {
				sum.Add(e.Op(), 1)
			}
			counts[entries[0].Layer] = sum
		}
		page.Waiting, page.Choices, page.Arrivals = nil, 0, db.Exchanges.Arrivals()
		for r := range db.Log.After(db.Meta.Acked) {
			for c := range db.Conflicts.Mentioned(r) {
				if c.Resolution != "" && c.Mentioned == r.Seq {
					page.Choices++
				}
			}
		}
		page.Held, page.Emptied = 0, nil
		for _, ly := range db.Layers.All() {
			if ly.Held != "" {
				page.Held++
			}
			if ly.Held != "" && ly.HeldDeletes > 0 {
				page.Emptied = append(page.Emptied, emptied{Layer: ly.Name, Deleted: ly.HeldDeletes})
			}
			if counts[ly].Total() > 0 {
				page.Waiting = append(page.Waiting, waiting{Layer: ly.Name, Counts: counts[ly]})
			}
		}
		return nodedir.ErrDryRun
	})
	if err != nil {
		return err
	}
	// These have buttons in place of commands.
	page.Problems = slices.DeleteFunc(page.Problems, func(p node.Problem) bool {
		return p.Kind == "held" && slices.ContainsFunc(page.Emptied, func(e emptied) bool { return e.Layer == p.Subject })
	})
	return render(c, w, r, http.StatusOK, "home.html", "sync", "Sync", page)
}

// release settles a layer that is held for deleted rows, if those are still as many as the page said.
func (c *Console) release(w http.ResponseWriter, r *http.Request) error {
	name, deleted := r.PostFormValue("layer"), int64(0)
	err := c.site.Do(r.Context(), store.Seal, func(db *replica.DB) error {
		db.StartPreview()
		if _, err := orders.Seal(db); err != nil {
			return err
		}
		ly, err := db.Layers.Find(name)
		if err == nil && ly.Held != "" {
			deleted = ly.HeldDeletes
		}
		return cmp.Or(err, nodedir.ErrDryRun)
	})
	switch {
	case err != nil:
	case deleted == 0 || deleted != int64(number(r, "deleted")):
		err = errors.New("the layer has changed since the page was shown, so nothing was done; look at it again")
	case r.PostFormValue("deletes") == "meant":
		err = c.node.ConfirmLayer(r.Context(), name)
	default:
		err = c.node.DiscardDeletes(r.Context(), name)
	}
	if err != nil {
		return mistake{status: http.StatusConflict, error: err}
	}
	return redirect(w, "./", nil)
}
