package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/compare"
	"github.com/satchel-sync/satchel/internal/serve/geojson"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

type changesPage struct {
	Title, Lead string
	// Nothing is shown in place of an empty list.
	Nothing  string
	Revision *node.Revision
	Layer    string
	Shown    []shownChange
	Caveats  []string
	paging
	// Drawing is the map's JSON, or empty if there is nothing to draw.
	Drawing string
}

type shownChange struct {
	node.Change
	Place   int
	Mapped  bool
	Columns []compare.Column
}

// changeSource finds one of the sets of changes that the page shows.
type changeSource func(context.Context, node.DiffOptions) error

// changes shows what waits to go, what an answer brought, or what a revision did.
func (c *Console) changes(w http.ResponseWriter, r *http.Request) error {
	page := changesPage{Layer: r.FormValue("layer")}
	v := view{template: "changes.html", tab: "sync"}
	var find changeSource
	var err error
	switch {
	case r.FormValue("revision") != "":
		v.tab = "history"
		find, err = c.ofRevision(r.Context(), &page, uint64(formNumber(r, "revision")))
	case r.FormValue("arrival") != "":
		find, err = c.ofArrival(r.Context(), &page, uint64(formNumber(r, "arrival")))
	default:
		page.Title, page.Nothing = "Waiting to go", "Edits show here once you have saved them in QGIS."
		page.Lead = "What was changed here, and central has not confirmed."
		find = c.node.History().Waiting
	}
	if err != nil {
		return requestError{status: http.StatusNotFound, error: err}
	}
	drawing, err := geojson.NewDrawing(r.Context(), c.dir)
	if err != nil {
		return err
	}
	first, total := formNumber(r, "from"), 0
	first -= first % pageSize
	caveat := func(text string) { page.Caveats = append(page.Caveats, text) }
	err = find(r.Context(), node.DiffOptions{Layer: page.Layer, Caveat: caveat, Each: func(change node.Change) error {
		mapped := drawing.Add(total, change)
		if total >= first && total < first+pageSize {
			page.Shown = append(page.Shown, show(change, total, mapped))
			v.version = digest(v.version, change)
		}
		total++
		return nil
	}})
	if err != nil && page.Layer != "" && !errors.Is(err, store.ErrLocked) {
		return requestError{status: http.StatusNotFound, error: err}
	}
	if err != nil {
		return err
	}
	linkTo := func(from int) string {
		query := r.URL.Query()
		query.Set("from", strconv.Itoa(from))
		return link("changes", query)
	}
	if page.Shown == nil && total > 0 {
		return redirect(w, linkTo(total-1), url.Values{})
	}
	page.paging = newPaging(first, total, linkTo)
	if drawing.Features != nil {
		text, err := json.Marshal(drawing)
		if err != nil {
			return err
		}
		page.Drawing = string(text)
	}
	v.title, v.version = page.Title, digest(v.version, total, page.Caveats)
	return render(c, w, r, http.StatusOK, v, page)
}

// show keeps of a change only what the page shows, which is of a bounded size.
func show(change node.Change, place int, mapped bool) shownChange {
	columns := compare.Change(change.Before, change.After, change.Shapes)
	columns = slices.DeleteFunc(columns, func(c compare.Column) bool {
		return !c.ByUnit && (change.Op == "update" || c.Empty)
	})
	change.Before, change.After = nil, nil
	return shownChange{Change: change, Place: place, Mapped: mapped, Columns: columns}
}

func (c *Console) ofRevision(ctx context.Context, page *changesPage, number uint64) (changeSource, error) {
	log, err := c.node.Log(ctx, node.LogFilter{Before: number + 1, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(log) == 0 || log[0].Number != number {
		return nil, fmt.Errorf("revision %d is not in the history that is kept here", number)
	}
	page.Title, page.Nothing = fmt.Sprint("Revision ", number), "This revision edited no feature."
	page.Revision = &log[0]
	return func(ctx context.Context, opts node.DiffOptions) error {
		return c.node.History().Between(ctx, fmt.Sprint(number-1), fmt.Sprint(number), opts)
	}, nil
}

func (c *Console) ofArrival(ctx context.Context, page *changesPage, number uint64) (changeSource, error) {
	err := c.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		arrivals := db.Exchanges.Arrivals()
		i := slices.IndexFunc(arrivals, func(a peers.Arrival) bool { return a.Number == number })
		if i < 0 {
			return errors.New("only the last few answers are kept, and this is not one of them")
		}
		page.Title, page.Nothing = "What came in", "This answer changed no feature that was here, or loaded whole layers."
		page.Lead = fmt.Sprintf("What central's answer of %s changed here.", date(time.Unix(arrivals[i].At, 0)))
		if arrivals[i].Partial {
			page.Lead += " It brought more than is kept to be shown; central's history has all."
		}
		return nil
	})
	return func(ctx context.Context, opts node.DiffOptions) error {
		return c.node.History().Arrived(ctx, number, opts)
	}, err
}
