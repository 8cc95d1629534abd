package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/serve/geojson"
	"github.com/satchel-sync/satchel/node"
)

const pageSize = 100

// filter narrows the list, and travels in every link and form.
type filter struct{ Layer, Unit string }

func filterOf(r *http.Request) filter {
	return filter{Layer: r.FormValue("layer"), Unit: r.FormValue("unit")}
}

// Link returns the address of a page under the filter, with one more parameter.
func (f filter) Link(page, name, value string) string {
	return link(page, url.Values{"layer": {f.Layer}, "unit": {f.Unit}, name: {value}})
}

func (f filter) keep(all []node.Conflict) []node.Conflict {
	return slices.DeleteFunc(slices.Clone(all), func(c node.Conflict) bool {
		return f.Layer != "" && c.Layer != f.Layer || f.Unit != "" && c.Unit != f.Unit
	})
}

type choice struct {
	Name  string
	Count int
}

func tally(list []node.Conflict, chosen string, by func(node.Conflict) string) (choices []choice) {
	counts := map[string]int{chosen: 0}
	for _, c := range list {
		counts[by(c)]++
	}
	delete(counts, "")
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		choices = append(choices, choice{Name: name, Count: counts[name]})
	}
	return choices
}

type listPage struct {
	Filter            filter
	Layers, Units     []choice
	Shown             []node.Conflict
	First, Last, Open int
	Newer, Older      string
	// Listed stands for all the conflicts under the filter.
	Listed   string
	Resolved resolved
}

// resolved is what the last choice settled. One is set if that was a single conflict.
type resolved struct {
	Count int
	One   *node.Conflict
}

func (c *Console) resolved(r *http.Request) resolved {
	done := resolved{Count: number(r, "resolved")}
	if done.Count != 1 {
		return done
	}
	if one, err := c.node.PeekConflict(r.Context(), r.FormValue("which")); err == nil {
		done.One = &one
	}
	return done
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name)) // what is no number is 0
	return max(n, 0)
}

func (c *Console) conflicts(w http.ResponseWriter, r *http.Request) error {
	all, err := c.node.Conflicts(r.Context(), node.ConflictFilter{})
	if err != nil {
		return err
	}
	f := filterOf(r)
	list := f.keep(all)
	first := min(number(r, "from"), max(len(list)-1, 0)) / pageSize * pageSize
	page := listPage{
		Listed: digest(list), Filter: f, Open: len(list), First: first + 1, Last: min(first+pageSize, len(list)), Resolved: c.resolved(r),
		Layers: tally(filter{Unit: f.Unit}.keep(all), f.Layer, func(c node.Conflict) string { return c.Layer }),
		Units:  tally(filter{Layer: f.Layer}.keep(all), f.Unit, func(c node.Conflict) string { return c.Unit }),
	}
	page.Shown = list[first:page.Last]
	if first > 0 {
		page.Newer = f.Link("conflicts", "from", strconv.Itoa(first-pageSize))
	}
	if page.Last < len(list) {
		page.Older = f.Link("conflicts", "from", strconv.Itoa(page.Last))
	}
	return render(c, w, r, http.StatusOK, "conflicts.html", "conflicts", "Conflicts", page)
}

type conflictPage struct {
	node.Conflict
	Filter         filter
	Place, Open    int
	Resolved       resolved
	Previous, Next string
	Columns        []column
	// Mapped says that there is a geometry to draw; Mixable, that columns can be picked; Copyable, that both can be kept.
	Mapped, Mixable, Copyable bool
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
		c.Name, c.Differs = cmp.Or(base.Column, unit.Column), c.Unit != nil && c.Central != nil && unit != central
		c.ByUnit = c.Unit != nil && (c.Base != nil && unit != base || c.Base == nil && c.Differs)
		c.ByCentral = c.Central != nil && (c.Base != nil && central != base || c.Base == nil && c.Differs)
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
		return mistake{status: http.StatusNotFound, error: err}
	}
	list := page.Filter.keep(all)
	i := slices.IndexFunc(list, func(c node.Conflict) bool { return c.ID == page.ID })
	page.Place, page.Open = i+1, len(list)
	if i > 0 {
		page.Previous = list[i-1].ID
	}
	if i >= 0 && i+1 < len(list) {
		page.Next = list[i+1].ID
	}
	shapes, _, err := geojson.Versions(r.Context(), c.site, page.ID)
	if err != nil {
		return err
	}
	if page.ChangedSince {
		page.Rows.Central = page.Rows.Current
	}
	page.Columns, page.Mapped = compare(page.Rows), shapes[0] != nil || shapes[1] != nil || shapes[2] != nil
	page.Copyable = page.Rows.Unit != nil && page.Rows.Central != nil
	page.Mixable = slices.ContainsFunc(page.Columns, func(c column) bool { return c.Differs })
	return render(c, w, r, http.StatusOK, "conflict.html", "conflicts", page.Layer+" "+page.Key, page)
}

func (c *Console) versions(w http.ResponseWriter, r *http.Request) error {
	shapes, flat, err := geojson.Versions(r.Context(), c.site, r.FormValue("id"))
	if err != nil {
		return err
	}
	return sendJSON(w, struct {
		Flat    bool            `json:"flat"`
		Base    json.RawMessage `json:"base"`
		Unit    json.RawMessage `json:"unit"`
		Central json.RawMessage `json:"central"`
	}{flat, shapes[0], shapes[1], shapes[2]})
}
