package ledger

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Layers is the node's layers, with their definitions and status.
type Layers struct {
	*Node
	numbers *Numbers

	// synced are the layers under sync, parents first. all has the retired ones after them.
	synced, all []*Layer
	byID        map[wire.LayerID]*Layer
}

// Synced returns the layers that are not retired, parents before their children.
func (ls *Layers) Synced() []*Layer { return ls.synced }

// All is [Layers.Synced] with the retired layers after them.
func (ls *Layers) All() []*Layer { return ls.all }

// Get returns the layer with the given id, or nil.
func (ls *Layers) Get(id wire.LayerID) *Layer { return ls.byID[id] }

// load reads every layer's definition and status.
func (ls *Layers) load() {
	for pairs := range ls.state.Scan(state.KeyStatus, state.KeyLayer) {
		for _, p := range pairs {
			id := state.LayerID(p.Key[1:])
			if ls.byID[id] == nil {
				ls.byID[id] = &Layer{Prefix: p.Key[1:]}
				ls.all = append(ls.all, ls.byID[id])
			}
			if p.Key[:1] == state.KeyLayer {
				ls.byID[id].Layer = *state.Decode[wire.Layer](ls.state, p.Value)
			} else {
				ls.byID[id].Status = *state.Decode[Status](ls.state, p.Value)
			}
		}
	}
	ls.arrange()
}

// arrange puts the layers in order, parents first and otherwise by name, and lists the references to each. It must be
// called after any definition has changed.
func (ls *Layers) arrange() {
	all := slices.SortedFunc(slices.Values(ls.all), func(a, b *Layer) int { return cmp.Compare(a.Name, b.Name) })
	ls.synced = nil
	seen := map[*Layer]bool{}
	var visit func(*Layer)
	visit = func(ly *Layer) {
		if seen[ly] || ly.Retired {
			return
		}
		seen[ly] = true
		for _, link := range ls.Enforced(ly) {
			visit(link.Parent)
			if link.numbers == nil {
				link.Parent.Inbound = append(link.Parent.Inbound, link)
			} else {
				link.Parent.Pointed = append(link.Parent.Pointed, link)
			}
		}
		ls.synced = append(ls.synced, ly)
	}
	for _, ly := range all {
		ly.Inbound, ly.Pointed = nil, nil
	}
	for _, ly := range all {
		visit(ly)
	}
	ls.all = slices.Concat(ls.synced, slices.DeleteFunc(all, func(ly *Layer) bool { return !ly.Retired }))
}

// Definitions returns the definitions of the synced layers, in their order.
func (ls *Layers) Definitions() []*wire.Layer {
	defs := make([]*wire.Layer, len(ls.synced))
	for i, ly := range ls.synced {
		defs[i] = &ly.Layer
	}
	return defs
}

// Find returns the layer that a person named.
func (ls *Layers) Find(name string) (*Layer, error) {
	names := make([]string, len(ls.synced))
	for i, ly := range ls.synced {
		names[i] = ly.Name
	}
	i, err := spelling.PickName("layer", name, names, "`satchel layer list` shows them")
	if err != nil {
		return nil, err
	}
	return ls.synced[i], nil
}

// Subscribed returns the layers that a unit is to have: those that it is given, and those that they refer to.
func (ls *Layers) Subscribed(u wire.Unit) map[*Layer]bool {
	has := map[*Layer]bool{}
	var add func(*Layer)
	add = func(ly *Layer) {
		if !has[ly] {
			has[ly] = true
			for _, k := range ls.Outbound(ly) {
				add(k.Parent)
			}
		}
	}
	for _, ly := range ls.synced {
		if len(u.Layers) == 0 || slices.Contains(u.Layers, ly.ID) {
			add(ly)
		}
	}
	return has
}

// KeysIn returns the numbered layer whose keys a column is known to hold, or 0.
func (ls *Layers) KeysIn(ly *Layer, column int) wire.LayerID {
	if of := ly.Columns[column].Numbers; of != 0 {
		return of
	}
	for _, r := range ly.Pointers {
		parent := ls.byID[r.Layer]
		at := slices.Index(r.Columns, column)
		if parent != nil && at >= 0 && r.To[at] >= 0 && r.To[at] < len(parent.Columns) {
			return parent.Columns[r.To[at]].Numbers
		}
	}
	return 0
}
