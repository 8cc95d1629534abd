package courier

import (
	"math"

	"github.com/satchel-sync/satchel/internal/box/layout"
)

// Allowance says how much a box carries of attachments.
type Allowance struct {
	// RowsOnly keeps them out for good, and RowsFirst for now.
	RowsOnly, RowsFirst bool
	// FileBudget, unless 0, is the most bytes of them on one route in one visit.
	FileBudget int64
	// Window says that the budget only keeps the box small, so a larger file may go when it is empty.
	Window bool

	spent  map[layout.Route]int64
	visits int
}

// CarriesFiles reports whether attachments may go now.
func (a *Allowance) CarriesFiles() bool { return !a.RowsOnly && !a.RowsFirst }

// Visit starts the budget afresh, unless it is part of a visit that has not ended.
func (a *Allowance) Visit() (end func()) {
	if a.visits++; a.visits == 1 {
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

// Spend takes from it, during a visit.
func (a *Allowance) Spend(route layout.Route, bytes int64) { a.spent[route] += bytes }
