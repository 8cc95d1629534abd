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

	// layers are those under sync, parents first. all has the retired ones after them.
	layers, all []*Layer
	byID        map[wire.LayerID]*Layer
}

// Synced returns every layer, parents before their children.
func (ls *Layers) Synced() []*Layer { return ls.layers }

// All is Layers with the retired ones too.
func (ls *Layers) All() []*Layer { return ls.all }

// Get returns the layer with the given id, or nil.
func (ls *Layers) Get(id wire.LayerID) *Layer { return ls.byID[id] }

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
				ls.state.Remember(p.Key, p.Value)
				ls.byID[id].Status = *state.Decode[Status](ls.state, p.Value)
			}
		}
	}
	ls.arrange()
}

func (ls *Layers) arrange() {
	all := slices.SortedFunc(slices.Values(ls.all), func(a, b *Layer) int { return cmp.Compare(a.Name, b.Name) })
	ls.layers = nil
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
		ls.layers = append(ls.layers, ly)
	}
	for _, ly := range all {
		ly.Inbound, ly.Pointed = nil, nil
	}
	for _, ly := range all {
		visit(ly)
	}
	ls.all = slices.Concat(ls.layers, slices.DeleteFunc(all, func(ly *Layer) bool { return !ly.Retired }))
}

func (ls *Layers) Definitions() []*wire.Layer {
	defs := make([]*wire.Layer, len(ls.layers))
	for i, ly := range ls.layers {
		defs[i] = &ly.Layer
	}
	return defs
}

// Find returns the layer that a person named.
func (ls *Layers) Find(name string) (*Layer, error) {
	names := make([]string, len(ls.layers))
	for i, ly := range ls.layers {
		names[i] = ly.Name
	}
	i, err := spelling.PickName("layer", name, names, "`satchel layer list` shows them")
	if err != nil {
		return nil, err
	}
	return ls.layers[i], nil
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
	for _, ly := range ls.layers {
		if len(u.Layers) == 0 || slices.Contains(u.Layers, ly.ID) {
			add(ly)
		}
	}
	return has
}

// A column that nothing explains is a suspect if its name or its values point at a
// layer. It is never rewritten on that guess: a number in it that moves is a question.

// KeysIn returns the numbered layer whose keys a column is known to hold, or 0.
func (ls *Layers) KeysIn(ly *Layer, column int) wire.LayerID {
	if of := ly.Columns[column].Numbers; of != 0 {
		return of
	}
	for _, r := range ly.Pointers {
		parent, at := ls.byID[r.Layer], slices.Index(r.Columns, column)
		if parent != nil && at >= 0 && r.To[at] >= 0 && r.To[at] < len(parent.Columns) {
			return parent.Columns[r.To[at]].Numbers
		}
	}
	return 0
}

// Retire takes a layer out of sync. Its definition stays, for the edits and conflicts that still name it.
func (l *Ledger) Retire(ly *Layer) {
	folders := ly.Folders()
	ly.Retired, ly.Stale = true, true
	ly.Held, ly.Dropped, ly.Locked = "", false, false
	ly.ForgetTable()
	l.Layers.arrange()
	l.Citations.Recite(ly, folders)
}
