package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// OwedShape is a change that a feature must undergo to fit its neighbours, and cannot while its layer is held.
type OwedShape struct {
	// ID is the feature's, and Conflict that of the record which has the unit's version of it.
	ID, Conflict string
	// From and To are the feature's shapes. One is empty if the feature is to come back, or to go.
	From, To string
}

// OweShape keeps such a change, which the open revision would have made.
func (l *Ledger) OweShape(ly *Layer, owed OwedShape) {
	row := wire.Row{wire.TextValue(owed.ID), wire.TextValue(owed.Conflict), wire.TextValue(owed.From), wire.TextValue(owed.To)}
	l.state.Put(state.KeyOwedShape+ly.Prefix+state.Num(l.Log.Open().Seq)+owed.ID, l.state.Pack(RowCodec.Encode(row)))
}

// OwingLayers returns those that are owed shapes, and are no longer held.
func (l *Ledger) OwingLayers() (layers []*Layer) {
	if !l.state.Any(state.KeyOwedShape) {
		return nil
	}
	for _, ly := range l.Layers.Synced() {
		if ly.Held == "" && l.state.Any(state.KeyOwedShape+ly.Prefix) {
			layers = append(layers, ly)
		}
	}
	return layers
}

// TakeOwedShapes shows fn what a layer is owed, the earliest first, and forgets it.
func (l *Ledger) TakeOwedShapes(ly *Layer, fn func(OwedShape)) {
	for pairs := range l.state.Scan(state.KeyOwedShape + ly.Prefix) {
		for _, p := range pairs {
			row := l.state.Tuple(p.Value, 0, 1).Rows[0]
			fn(OwedShape{ID: row[0].Data, Conflict: row[1].Data, From: row[2].Data, To: row[3].Data})
		}
	}
	l.state.Clear(state.KeyOwedShape + ly.Prefix)
}
