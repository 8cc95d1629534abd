package tables

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/qml"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Restyle makes the style in each layer's definition the default here, once, and keeps its pick lists up to date.
func (ts *Tables) Restyle() error {
	for _, ly := range ts.Layers.Synced() {
		if !ly.Usable() || ts.stylesTravelAsRows() {
			continue
		}
		if err := ts.Rules.takeStyle(ly); err != nil {
			return err
		}
		if err := ts.Rules.offerChoices(ly); err != nil {
			return err
		}
	}
	return nil
}

func (r Rules) takeStyle(ly *ledger.Layer) error {
	if ly.Style == nil || ly.Styled == styleSum(ly.Style) {
		return nil
	}
	ly.StyleArrived(styleSum(ly.Style))
	if ly.Styled == ly.StyleSum {
		return nil // it was made here
	}
	return r.setStyle(ly, ly.Style)
}

// offerChoices puts the labels of central's enums into the default style of a table that has only text for them.
func (r Rules) offerChoices(ly *ledger.Layer) error {
	lists := qml.PickLists(&ly.Layer)
	if lists == nil || r.tx.Engine() == ly.Origin.Engine {
		return nil
	}
	style, err := r.tx.Style(&ly.Layer)
	if err != nil {
		return err
	}
	if style == nil {
		style = &wire.Style{Name: "pick lists", QML: qml.Blank}
	}
	patched := qml.WithPickLists(style.QML, lists)
	if patched == style.QML {
		return nil
	}
	style.QML = patched
	return r.setStyle(ly, style)
}

func (r Rules) setStyle(ly *ledger.Layer, style *wire.Style) error {
	if err := r.tx.SetStyle(&ly.Layer, style); err != nil {
		return err
	}
	// The database may respell XML, and that must not pass for a new style.
	stored, err := r.tx.Style(&ly.Layer)
	if stored != nil {
		ly.StyleRead(styleSum(stored))
	}
	return err
}

func styleSum(s *wire.Style) uint64 { return xxhash.Sum64String(s.Name + "\x00" + s.QML) }

// stylesTravelAsRows reports whether the table of styles is itself a layer. Styles then do not travel in
// definitions.
func (ts *Tables) stylesTravelAsRows() bool {
	return slices.ContainsFunc(ts.Layers.Synced(), func(ly *ledger.Layer) bool { return ly.Name == ledger.StylesTable })
}
