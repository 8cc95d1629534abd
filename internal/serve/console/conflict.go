package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/satchel-sync/satchel/internal/serve/geojson"
	"github.com/satchel-sync/satchel/node"
)

type conflictPage struct {
	node.Conflict
	Filter         filter
	Place, Open    int
	Resolved       resolved
	Previous, Next string
	Columns        []column
	// Mapped says that there is a geometry to draw.
	Mapped bool
	// Mixable says that the two sides differ in some column, so that values can be picked from each.
	Mixable bool
	// Copyable says that both sides have a row, so that both can be kept.
	Copyable bool
	// Stale says that a choice was refused, since the page had shown an older row.
	Stale bool
}

// column is one line of the comparison. A nil value is a version that has no row.
type column struct {
	Name                string
	Base, Unit, Central *value
	// ByUnit and ByCentral say who changed it, and Differs that the two do not agree.
	ByUnit, ByCentral, Differs bool
}

func compare(rows *node.Versions) []column {
	cell := func(row node.Row, i int) (node.Cell, *value) {
		if row == nil {
			return node.Cell{}, nil
		}
		return row[i], new(describe(row[i]))
	}
	columns := make([]column, max(len(rows.Base), len(rows.Unit)))
	for i := range columns {
		c := &columns[i]
		var base, unit, central node.Cell
		base, c.Base = cell(rows.Base, i)
		unit, c.Unit = cell(rows.Unit, i)
		central, c.Central = cell(rows.Central, i)
		c.Name = cmp.Or(base.Column, unit.Column)
		c.Differs = c.Unit != nil && c.Central != nil && unit != central
		if c.Base == nil {
			// Both sides added the row, so a difference counts as a change by each.
			c.ByUnit = c.Differs
			c.ByCentral = c.Differs
		} else {
			c.ByUnit = c.Unit != nil && unit != base
			c.ByCentral = c.Central != nil && central != base
		}
	}
	return columns
}

func (c *Console) conflict(w http.ResponseWriter, r *http.Request) error {
	all, err := c.node.Conflicts(r.Context(), node.ConflictFilter{})
	if err != nil {
		return err
	}
	page := conflictPage{Filter: filterOf(r), Resolved: c.resolved(r), Stale: r.FormValue("stale") != ""}
	page.Conflict, err = c.node.Conflict(r.Context(), r.FormValue("id"))
	if err != nil {
		return requestError{status: http.StatusNotFound, error: err}
	}
	list := page.Filter.keep(all)
	i := slices.IndexFunc(list, func(c node.Conflict) bool { return c.ID == page.ID })
	page.Place = i + 1
	page.Open = len(list)
	if i > 0 {
		page.Previous = list[i-1].ID
	}
	if i >= 0 && i+1 < len(list) {
		page.Next = list[i+1].ID
	}
	shapes, err := geojson.Versions(r.Context(), c.dir, page.ID)
	if err != nil {
		return err
	}
	if page.ChangedSince {
		page.Rows.Central = page.Rows.Current
	}
	page.Columns = compare(page.Rows)
	page.Mapped = shapes.Base != nil || shapes.Unit != nil || shapes.Central != nil
	page.Copyable = page.Rows.Unit != nil && page.Rows.Central != nil
	page.Mixable = slices.ContainsFunc(page.Columns, func(c column) bool { return c.Differs })
	return render(c, w, r, http.StatusOK, view{
		template: "conflict.html",
		tab:      "conflicts",
		title:    page.Layer + " " + page.Key,
	}, page)
}

func (c *Console) versions(w http.ResponseWriter, r *http.Request) error {
	shapes, err := geojson.Versions(r.Context(), c.dir, r.FormValue("id"))
	if err != nil {
		return err
	}
	return sendJSON(w, shapes)
}
