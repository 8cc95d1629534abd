package tables

import (
	"math"
	"testing"

	"github.com/satchel-sync/satchel/internal/ledger"
)

// In a busy network each answer brings rows that lie above the unit's block, so each brings a new block.
func TestBlocksLastThirtyYearsInA32BitKey(t *testing.T) {
	const units, years, rowsPerDay = 200, 30, 100
	for name, every := range map[string]int64{"each minute": 60, "daily": ledger.Day, "monthly": 30 * ledger.Day} {
		var a Allotment
		var next, made int64
		for now := every; now <= years*365*ledger.Day; now += every {
			size, debt, use := a.plan(max(every, usualAway*ledger.Day), every*(networkAllowance/units)/ledger.Day)
			rows := now*rowsPerDay/ledger.Day - made
			made += rows
			used := min(rows, size)
			a.Blocks = append(a.Blocks[:0], block{From: next, To: next + size, Next: next + used})
			a.Debt = debt + size - used
			a.Use = max(use, rows)
			next += max(size, rows)
		}
		if total := next * units; total > math.MaxInt32 || next < made {
			t.Errorf("%s: %d units with %d rows each have taken %d numbers", name, units, made, total)
		}
	}
}
