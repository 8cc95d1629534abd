package courier

import (
	"math"

	"github.com/satchel-sync/satchel/internal/box/layout"
)

// Allowance limits how many bytes of attachments a box carries.
type Allowance struct {
	// RowsOnly keeps attachments out of the box altogether.
	RowsOnly bool
	// RowsFirst holds attachments back while a sync exchanges its rows.
	RowsFirst bool
	// FileBudget, unless 0, is the most bytes of attachments on one route in one visit.
	FileBudget int64
	// Window says that the budget is there only to keep the box small. A file that is larger
	// than the budget may then go when no other is waiting.
	Window bool

	spent map[layout.Route]int64
	// visits counts the visits that are under way, one inside another.
	visits int
}

// CarriesFiles reports whether attachments may go now.
func (a *Allowance) CarriesFiles() bool { return !a.RowsOnly && !a.RowsFirst }

// Visit begins a visit, which the caller must end. The budget starts afresh, unless this visit is
// part of another that has not ended.
func (a *Allowance) Visit() (end func()) {
	a.visits++
	if a.visits == 1 {
		a.spent = map[layout.Route]int64{}
	}
	return func() { a.visits-- }
}

// Left returns what remains of a route's budget.
func (a *Allowance) Left(route layout.Route) int64 {
	if a.FileBudget == 0 {
		return math.MaxInt64
	}
	return a.FileBudget - a.spent[route]
}

// Spend takes bytes from a route's budget. It may be called only during a visit.
func (a *Allowance) Spend(route layout.Route, bytes int64) { a.spent[route] += bytes }
