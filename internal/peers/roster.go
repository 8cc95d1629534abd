package peers

import (
	"cmp"
	"slices"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The roster is an admin unit's copy of central's list of units.

// Units returns the network's units by name: as central has them, or as an admin unit last heard.
func (ps *Peers) Units() (units []wire.Unit) {
	if ps.IsCentral() {
		for _, p := range ps.All() {
			units = append(units, p.Unit)
		}
		return units
	}
	for _, value := range ps.state.Pairs(state.KeyRoster) {
		units = append(units, *state.Decode[wire.Unit](ps.state, value))
	}
	slices.SortFunc(units, func(a, b wire.Unit) int { return cmp.Compare(a.Name, b.Name) })
	return units
}

// ClearRoster makes an admin unit forget the units.
func (ps *Peers) ClearRoster() { ps.state.Clear(state.KeyRoster) }

// PutInRoster adds a unit to what an admin unit knows.
func (ps *Peers) PutInRoster(u wire.Unit) { state.Save(ps.state, state.KeyRoster+state.Num(u.ID), &u) }
