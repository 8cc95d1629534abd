package tables

import (
	"fmt"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Growth is something new about a table, which must be ordered before its rows are sealed. One with nothing but its
// layer stands for new columns.
type Growth struct {
	Layer *ledger.Layer
	Style *wire.Style
	// Relations may be known already, or lead to no layer.
	Relations []store.ForeignKey
	// RulesSum, unless it is 0, says that central's table may have other defaults or constraints than its definition.
	RulesSum uint64
	// foreignSum is a hash of Relations if those are the table's own foreign keys, and 0 if they are a project's.
	foreignSum uint64
}

// grownError stops a seal, which runs again once what is new is ordered.
type grownError struct{ growths []Growth }

func (g Growth) stop() error { return &grownError{growths: []Growth{g}} }

func (*grownError) Error() string {
	return "a layer has new columns, foreign keys, rules or a new style"
}

// markRead keeps what is new from being ordered again, whatever becomes of the order.
func (g Growth) markRead() {
	if g.Style != nil {
		g.Layer.StyleRead(styleSum(g.Style))
	}
	if g.RulesSum != 0 {
		g.Layer.RulesRead(g.RulesSum)
	}
	if g.foreignSum != 0 {
		g.Layer.ForeignKeysRead(g.foreignSum)
	}
}

const setRemedy = "if that is meant, `satchel layer set` sends the change to every unit"

// checkShape looks, at central or an admin unit, for changes to a table itself. A changed type holds the layer,
// unless a person has confirmed it. New columns, foreign keys, rules or a new style stop the seal with a grownError.
func (s *scan) checkShape(ly *ledger.Layer, confirmed bool) error {
	if ly.Declared == nil || confirmed || !s.MayGiveOrders() {
		ly.AcceptTypes(ly.Table.Declared)
	}
	if !s.MayGiveOrders() {
		return nil
	}
	for i, declared := range ly.Declared {
		if c := ly.Columns[i]; !c.Dropped && declared != ly.Table.Declared[i] {
			const why = "its column %q was %s, and is now %s; %s"
			return hold(ly, fmt.Sprintf(why, c.Name, declared, ly.Table.Declared[i], setRemedy))
		}
	}
	if len(ly.Unsynced()) > 0 {
		return Growth{Layer: ly}.stop()
	}
	if err := s.checkForeignKeys(ly); err != nil {
		return err
	}
	if err := s.checkRules(ly); err != nil || s.stylesTravelAsRows() {
		return err
	}
	style, err := s.tx.Style(&ly.Layer)
	if style != nil && styleSum(style) != ly.StyleSum {
		return Growth{Layer: ly, Style: style}.stop()
	}
	return err
}

// checkRules looks for changes to the defaults, constraints and comments of central's table.
func (s *scan) checkRules(ly *ledger.Layer) error {
	if !s.IsCentral() || ly.Origin.Engine == "" {
		return nil
	}
	sum, err := ly.Table.Rules()
	if err == nil && sum != 0 && sum != ly.RulesSum {
		return Growth{Layer: ly, RulesSum: sum}.stop()
	}
	return err
}
