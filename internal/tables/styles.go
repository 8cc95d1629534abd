package tables

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Restyle makes the style in each layer's definition the default here, once.
func (ts *Tables) Restyle() error {
	for _, ly := range ts.Layers.Synced() {
		if ly.Style == nil || !ly.Usable() || ly.Styled == styleSum(ly.Style) || ts.stylesTravelAsRows() {
			continue
		}
		ly.StyleArrived(styleSum(ly.Style))
		if ly.Styled == ly.StyleSum {
			continue // it was made here
		}
		if err := ts.tx.SetStyle(&ly.Layer, ly.Style); err != nil {
			return err
		}
		// The database may respell XML, and that must not pass for a new style.
		stored, err := ts.tx.Style(&ly.Layer)
		if err != nil {
			return err
		}
		if stored != nil {
			ly.StyleRead(styleSum(stored))
		}
	}
	return nil
}

func styleSum(s *wire.Style) uint64 { return xxhash.Sum64String(s.Name + "\x00" + s.QML) }

// stylesTravelAsRows reports whether the table of styles is itself a layer. Styles then do not travel in
// definitions.
func (ts *Tables) stylesTravelAsRows() bool {
	return slices.ContainsFunc(ts.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Name == ledger.StylesTable })
}
