package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/serve/geojson"
	"github.com/satchel-sync/satchel/node"
)

// grade is a freshness, with what it means and how many units have it.
type grade struct {
	Name, Meaning string
	Units         int
}

// grades are in the order of their need for attention.
var grades = []grade{
	{Name: "failed", Meaning: "Its last exchange ended in an error"},
	{Name: "stale", Meaning: "Not heard from for over three of its intervals"},
	{Name: "late", Meaning: "Not heard from for over one and a half of its intervals"},
	{Name: "never", Meaning: "Not heard from yet"},
	{Name: "fresh", Meaning: "Heard from within its interval"},
}

type unitRow struct {
	node.Unit
	Rank int
}

type networkPage struct {
	Units  []unitRow
	Grades []grade
	// AsOf is set at an admin unit. It is when central wrote the answer that the page is based on.
	AsOf *time.Time
	// Standing is central's. An admin unit has its own on its front page.
	Standing standing
}

// front shows the network at central, and the sync page at a unit.
func (c *Console) front(w http.ResponseWriter, r *http.Request) error {
	if c.dir.IsCentral() {
		return c.network(w, r)
	}
	return c.home(w, r)
}

func (c *Console) network(w http.ResponseWriter, r *http.Request) (err error) {
	if !c.administers() {
		return requestError{status: http.StatusNotFound, error: orders.ErrNotAdmin}
	}
	page := networkPage{Grades: slices.Clone(grades)}
	var status node.Status
	if c.dir.IsCentral() {
		status, err = c.node.Status(r.Context())
		page.Standing = c.standing(status)
	} else {
		status.Units, err = c.node.Units(r.Context())
	}
	if err != nil {
		return err
	}
	v := view{template: "network.html", tab: "network", title: "Network", version: "network", live: true, unsure: status.Saving}
	for _, u := range status.Units {
		v.version = digest(v.version, u.Name, u.Area)
		rank := slices.IndexFunc(grades, func(g grade) bool { return g.Name == u.Freshness })
		page.AsOf = u.AsOf
		if u.Revoked {
			u.Freshness = "revoked"
			rank = len(grades)
		} else {
			page.Grades[rank].Units++
		}
		page.Units = append(page.Units, unitRow{Unit: u, Rank: rank})
	}
	slices.SortStableFunc(page.Units, func(a, b unitRow) int { return a.Rank - b.Rank })
	return render(c, w, r, http.StatusOK, v, page)
}

func (c *Console) shapes(w http.ResponseWriter, r *http.Request) error {
	m, err := geojson.Draw(r.Context(), c.dir, r.FormValue("layer"))
	if err != nil {
		return err
	}
	return sendJSON(w, m)
}
