package console

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/serve/compare"
	"github.com/satchel-sync/satchel/internal/serve/geojson"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/node"
)

type conflictPage struct {
	node.Conflict
	Filter         filter
	Place, Open    int
	Resolved       resolved
	Previous, Next string
	Columns        []choosable
	// Mapped says that there is a geometry to draw.
	Mapped bool
	// Mixable says that the two sides differ in some column, so that values can be picked from each.
	Mixable bool
	// Correcting opens the fields for corrections.
	Correcting bool
	// Refusal says why the choice that was just made has not been saved.
	Refusal string
}

// choosable is a column, with what a person has chosen or typed for it.
type choosable struct {
	compare.Column
	// PickUnit says which side's value is picked.
	PickUnit bool
	Typed    string
}

func (c *Console) conflict(w http.ResponseWriter, r *http.Request) error {
	return c.showConflict(w, r, r.FormValue("id"), "")
}

// showConflict sends a conflict's page. After a refusal, that keeps what the request's form has.
func (c *Console) showConflict(w http.ResponseWriter, r *http.Request, id, refusal string) error {
	all, err := c.node.Conflicts(r.Context(), node.ConflictFilter{})
	if err != nil {
		return err
	}
	page := conflictPage{Filter: filterOf(r), Resolved: c.resolved(r), Refusal: refusal}
	look := c.node.Conflict
	if isPeek(r) {
		look = c.node.PeekConflict
	}
	page.Conflict, err = look(r.Context(), id)
	if err != nil {
		return requestError{status: http.StatusNotFound, error: err}
	}
	page.findPlace(page.Filter.entries(all))
	shapes, err := geojson.Versions(r.Context(), c.dir, page.ID)
	if err != nil {
		return err
	}
	page.Mapped = shapes.Base != nil || shapes.Unit != nil || shapes.Central != nil
	page.listColumns(r)
	status := http.StatusOK
	if refusal != "" {
		status = http.StatusConflict
	}
	return render(c, w, r, status, view{
		template: "conflict.html",
		tab:      "conflicts",
		title:    page.Layer + " " + page.Key,
		version:  digest(page.Shown, page.Resolution),
		self:     page.Filter.Link("conflict", "id", page.ID),
	}, page)
}

func (p *conflictPage) findPlace(list []entry) {
	i := slices.IndexFunc(list, func(c entry) bool { return c.ID == p.ID || c.Group != "" && c.Group == p.Group })
	p.Place = i + 1
	p.Open = len(list)
	if i > 0 {
		p.Previous = list[i-1].ID
	}
	if i >= 0 && i+1 < len(list) {
		p.Next = list[i+1].ID
	}
	if i >= 0 {
		p.Filter.From = i - i%pageSize
	}
}

func (p *conflictPage) listColumns(r *http.Request) {
	if p.ChangedSince {
		p.Rows.Central = p.Rows.Current
	}
	p.Correcting = p.Code == reason.Refused
	for i, c := range compare.Conflict(p.Conflict) {
		item := choosable{Column: c, PickUnit: c.ByUnit && !c.ByCentral}
		// A pick was made between the values that were shown then.
		if pick := r.PostFormValue("column" + strconv.Itoa(i)); pick != "" && r.PostFormValue("shown") == p.Shown {
			item.PickUnit = pick == "unit"
		}
		item.Typed = r.PostFormValue("set" + strconv.Itoa(i))
		p.Correcting = p.Correcting || item.Typed != ""
		p.Mixable = p.Mixable || c.Differs
		p.Columns = append(p.Columns, item)
	}
}

func (c *Console) versions(w http.ResponseWriter, r *http.Request) error {
	shapes, err := geojson.Versions(r.Context(), c.dir, r.FormValue("id"))
	if err != nil {
		return err
	}
	return sendJSON(w, shapes)
}
