package courier

import (
	"fmt"
	"math"
	"testing"

	"github.com/satchel-sync/satchel/internal/box/layout"
)

func TestEachRouteHasABudgetForTheOutermostVisit(t *testing.T) {
	up := layout.Route{Unit: "north", Way: layout.Up}
	down := layout.Route{Unit: "north", Way: layout.Down}
	a := Allowance{FileBudget: 100}

	endOuter := a.Visit()
	a.Spend(up, 30)
	endInner := a.Visit()
	a.Spend(up, 30)
	endInner()
	equal(t, "left on the route", a.Left(up), "40")
	equal(t, "left on another", a.Left(down), "100")
	endOuter()

	defer a.Visit()()
	equal(t, "left in the next visit", a.Left(up), "100")
	equal(t, "left with no budget", new(Allowance).Left(up), fmt.Sprint(int64(math.MaxInt64)))
}
