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
	page := historyPage{LogFilter: node.LogFilter{Layer: r.FormValue("layer"), Key: strings.TrimSpace(r.FormValue("key")), Limit: pageSize}}
	page.Layers, err = c.node.Layers(r.Context())
	if err != nil {
		return err
	}
	if page.Layer == "" && page.Key != "" {
		page.Miss = "choose the feature's layer too"
	} else if page.Log, err = c.node.Log(r.Context(), page.LogFilter); err != nil {
		page.Miss, _, _ = strings.Cut(err.Error(), "; `")
	}
	return render(c, w, r, http.StatusOK, "history.html", "history", "History", page)
}
