package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/satchel-sync/satchel/internal/serve/compare"
	"github.com/satchel-sync/satchel/node"
)

// filter narrows the list of conflicts to a layer, a unit or both. Every link and form passes it on.
type filter struct {
	Layer, Unit string
	// From is the place at which the list is shown.
	From int
}

func filterOf(r *http.Request) filter {
	return filter{Layer: r.FormValue("layer"), Unit: r.FormValue("unit"), From: formNumber(r, "from")}
}

// Link returns the address of a page under the filter, with one more parameter.
func (f filter) Link(page, name, value string) string {
	query := f.query()
	query.Set(name, value)
	return link(page, query)
}

func (f filter) query() url.Values {
	query := url.Values{"layer": {f.Layer}, "unit": {f.Unit}}
	if f.From > 0 {
		query.Set("from", strconv.Itoa(f.From))
	}
	return query
}

func (f filter) keep(all []node.Conflict) []node.Conflict {
	return slices.DeleteFunc(slices.Clone(all), func(c node.Conflict) bool {
		return f.Layer != "" && c.Layer != f.Layer || f.Unit != "" && c.Unit != f.Unit
	})
}

// entry is a line of the list: a conflict, and how many others its group has.
type entry struct {
	node.Conflict
	Others int
}

// entries returns a line for each group under the filter.
func (f filter) entries(all []node.Conflict) (entries []entry) {
	for _, group := range compare.Groups(all) {
		if kept := f.keep(group); len(kept) > 0 {
			entries = append(entries, entry{Conflict: kept[0], Others: len(group) - 1})
		}
	}
	return entries
}

// choice is one entry in a filter's menu, with the number of conflicts that it would show.
type choice struct {
	Name  string
	Count int
}

// tally counts conflicts by the name that by returns. The chosen name is listed even if it has none.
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
	Filter        filter
	Layers, Units []choice
	Shown         []entry
	paging
	// Listed is the digest of all the conflicts under the filter, by which "resolve all" sees if they have changed.
	Listed   string
	Resolved resolved
}

// resolved is what the previous request resolved, for the note above a page. One is set if that was a single
// conflict.
type resolved struct {
	Count int
	One   *node.Conflict
	// Already counts those of a batch that had been settled before.
	Already int
}

func (c *Console) resolved(r *http.Request) resolved {
	done := resolved{Count: formNumber(r, "resolved"), Already: formNumber(r, "already")}
	if done.Count != 1 {
		return done
	}
	if one, err := c.node.PeekConflict(r.Context(), r.FormValue("which")); err == nil {
		done.One = &one
	}
	return done
}

// formNumber returns a parameter as a number. One that is missing, malformed or negative is 0.
func formNumber(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return max(n, 0)
}

func (c *Console) conflicts(w http.ResponseWriter, r *http.Request) error {
	all, err := c.node.Conflicts(r.Context(), node.ConflictFilter{})
	if err != nil {
		return err
	}
	f := filterOf(r)
	list := f.entries(all)
	page := listPage{
		Listed:   digest(idsOf(f.keep(all))),
		Filter:   f,
		paging:   newPaging(f.From, len(list), func(place int) string { return f.Link("conflicts", "from", strconv.Itoa(place)) }),
		Resolved: c.resolved(r),
		Layers:   tally(filter{Unit: f.Unit}.keep(all), f.Layer, func(c node.Conflict) string { return c.Layer }),
		Units:    tally(filter{Layer: f.Layer}.keep(all), f.Unit, func(c node.Conflict) string { return c.Unit }),
	}
	page.Shown = list[page.First-1 : page.Last]
	v := view{template: "conflicts.html", tab: "conflicts", title: "Conflicts", version: page.Listed, self: link("conflicts", f.query())}
	return render(c, w, r, http.StatusOK, v, page)
}

func idsOf(list []node.Conflict) (ids []string) {
	for _, c := range list {
		ids = append(ids, c.ID)
	}
	return ids
}
