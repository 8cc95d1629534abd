package book

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// IsOpen reports whether a unit may ask about every row of a layer, whichever of them it gets. Other units' backups
// are never open.
func IsOpen(u wire.Unit, ly *ledger.Layer) bool {
	return u.MayAsk != nil && ly.Mode != policy.Backup && (u.MayAsk.All || slices.Contains(u.MayAsk.Layers, ly.ID))
}

// SheetOf returns a layer as a query sees it, with no rows.
func SheetOf(ly *wire.Layer) *wire.Sheet {
	s := &wire.Sheet{Name: ly.Name, Layer: ly.ID}
	for _, c := range ly.Columns {
		s.Columns = append(s.Columns, wire.Column{
			Name: c.Name, Type: c.Type, Size: c.Size, Padded: c.Padded, Dropped: c.Dropped, Hidden: c.Hidden, Spatial: c.Spatial,
		})
	}
	return s
}

// smallArea is the most bytes in an area that is sent to a unit which has not been let to ask about anything.
const smallArea = 16 << 10

// CatalogFor returns, at central, a unit's catalog.
func (b *Book) CatalogFor(u wire.Unit) *wire.Catalog {
	c := &wire.Catalog{}
	subscribed, narrowed := b.Layers.Subscribed(u), peers.Narrowed(b.Layers, u)
	for _, ly := range b.Layers.Synced() {
		switch open := IsOpen(u, ly); {
		case subscribed[ly] && narrowed[ly]:
			c.Layers = append(c.Layers, wire.Askable{Sheet: wire.Sheet{Layer: ly.ID}, Open: open})
		case !subscribed[ly] && open:
			c.Layers = append(c.Layers, wire.Askable{Sheet: *SheetOf(&ly.Layer), Open: true})
		}
	}
	if u.Area != nil && (u.MayAsk != nil || len(u.Area.Shape) <= smallArea) {
		c.Area = u.Area
	}
	return c
}

// Rights returns, at central, a hash of what a unit may see.
func (b *Book) Rights(u wire.Unit) uint64 {
	area := &wire.Catalog{Area: u.Area}
	return xxhash.Sum64String(fmt.Sprint(b.CatalogFor(u).Sum(), area.Sum(), u.Layers)) | 1
}

// Basis returns a hash of the rows that some layers have, and at central of which of them a unit has. That may be nil.
func (b *Book) Basis(unit *peers.Peer, layers []wire.LayerID) uint64 {
	h := xxhash.New()
	for _, id := range layers {
		ly := b.Layers.Get(id)
		if ly == nil {
			continue
		}
		_, _ = fmt.Fprintln(h, ly.Rows, ly.Sum, ly.UpstreamSum, ly.Changed, ly.Retired) // it cannot fail
		if unit != nil && unit.Share(ly) != nil {
			_, _ = fmt.Fprintln(h, *unit.Share(ly))
		}
	}
	return h.Sum64()
}

// Held is the catalog that a unit has.
type Held struct {
	wire.Catalog `msgpack:"Catalog"`
	// Sum is central's for it.
	Sum uint64 `msgpack:"Sum"`
	// Unknown says that central has another, which has yet to come.
	Unknown bool `msgpack:"Unknown,omitempty"`
}

// Catalog returns the one that this unit has.
func (b *Book) Catalog() *Held {
	if held := state.Decode[Held](b.state, b.state.Get(state.KeyCatalog)); held != nil {
		return held
	}
	return &Held{}
}

// TakeCatalog keeps the catalog of an answer whose head has a sum. sent is nil if central takes the unit to have it. It
// reports whether the unit does now.
func (b *Book) TakeCatalog(sum uint64, sent *wire.Catalog) bool {
	before := b.Catalog()
	now := &Held{Sum: sum}
	switch {
	case sent != nil:
		now.Catalog = *sent
	case sum == before.Sum && !before.Unknown:
		return true
	case sum != 0:
		// Central judges each question anyway, so the old list will do until then.
		now = &Held{Catalog: wire.Catalog{Layers: before.Layers}, Unknown: true}
	}
	state.Save(b.state, state.KeyCatalog, now)
	// Features must not outlast the right to see them.
	for _, was := range before.Layers {
		if was.Open && !now.Entry(was.Layer).Open {
			b.ForgetFetches()
		}
	}
	return !now.Unknown
}

// Entry returns what the catalog says of a layer. Its Layer is 0 if that is nothing.
func (h *Held) Entry(id wire.LayerID) wire.Askable {
	if at := slices.IndexFunc(h.Layers, func(a wire.Askable) bool { return a.Layer == id }); at >= 0 {
		return h.Layers[at]
	}
	return wire.Askable{}
}
