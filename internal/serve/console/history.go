package console

import (
	"net/http"
	"strings"

	"github.com/satchel-sync/satchel/node"
)

type historyPage struct {
	node.LogFilter
	Layers []node.Layer
	Log    []node.Revision
	// Miss says why the feature was not found.
	Miss string
}

func (c *Console) history(w http.ResponseWriter, r *http.Request) (err error) {
	var page historyPage
	page.LogFilter = node.LogFilter{Layer: r.FormValue("layer"), Key: strings.TrimSpace(r.FormValue("key")), Limit: pageSize}
	page.Layers, err = c.node.Layers(r.Context())
	if err != nil {
		return err
	}
	if page.Layer == "" && page.Key != "" {
		page.Miss = "choose the feature's layer too"
	} else {
		page.Log, err = c.node.Log(r.Context(), page.LogFilter)
		if err != nil {
			// The rest of the message names a command, which is of no use in a browser.
			page.Miss, _, _ = strings.Cut(err.Error(), "; `")
		}
	}
	return render(c, w, r, http.StatusOK, view{template: "history.html", tab: "history", title: "History"}, page)
}
