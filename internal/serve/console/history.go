package console

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/node"
)

type historyPage struct {
	node.LogFilter
	Layers []node.Layer
	Log    []node.Revision
	// Miss says why there is no history to show.
	Miss string
	// Older is the address of the next page, if there is one.
	Older string
}

func (c *Console) history(w http.ResponseWriter, r *http.Request) (err error) {
	typed := func(name string) string { return strings.TrimSpace(r.FormValue(name)) }
	page := historyPage{LogFilter: node.LogFilter{
		Layer:   r.FormValue("layer"),
		Key:     typed("key"),
		Feature: r.FormValue("feature"),
		Since:   typed("since"),
		Until:   typed("until"),
		Before:  uint64(formNumber(r, "before")),
		Limit:   pageSize + 1,
	}}
	page.Layers, err = c.node.Layers(r.Context())
	if err != nil {
		return err
	}
	if page.Layer == "" && page.Key != "" {
		page.Miss = "choose the feature's layer too"
	} else if page.Log, err = c.node.Log(r.Context(), page.LogFilter); err != nil {
		page.Miss = spelling.WithoutCommands(err.Error())
	}
	if len(page.Log) > pageSize {
		page.Log = page.Log[:pageSize]
		query := r.URL.Query()
		query.Set("before", strconv.FormatUint(page.Log[pageSize-1].Number, 10))
		page.Older = link("history", query)
	}
	v := view{template: "history.html", tab: "history", title: "History", version: "history"}
	for _, revision := range page.Log {
		v.version = digest(v.version, revision.Number, revision.Layers)
	}
	return render(c, w, r, http.StatusOK, v, page)
}
