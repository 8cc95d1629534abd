package tables

import (
	"maps"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// A polygon may be drawn along the rim of another, which an import has moved since. The two have never shared an edge, but were meant to.

// oldRim is a polygon, in two of its versions, along whose lost edges a save has drawn.
type oldRim struct {
	by              *savedShape
	other           string
	former, present string
}

// oldRims returns those in a batch with which no polygon's outline would run, each with the edges in question.
func (rs riftSearch) oldRims(ly *ledger.Layer, saves []savedShape) map[oldRim]map[uint64]bool {
	contacts, rims := rs.contacts(ly, saves)
	if contacts == nil {
		return nil
	}
	fits := rs.fitting(ly, saves, contacts)
	all := map[oldRim]map[uint64]bool{}
	for i, rim := range rims {
		if fits[i] {
			continue
		}
		if all[rim] == nil {
			all[rim] = map[uint64]bool{}
		}
		all[rim][contacts[i].Lost] = true
	}
	return all
}

// contacts returns the places at which the saves have drawn along an edge that an import took from another polygon, and the rim of each.
func (rs riftSearch) contacts(ly *ledger.Layer, saves []savedShape) (contacts []reshape.Contact, rims []oldRim) {
	if !rs.state.Any(shownKey(ly, changedEdges)) {
		return nil, nil
	}
	drawn := reshape.NewDrawn(effectsOf(saves))
	if drawn.IsEmpty() {
		return nil, nil
	}
	for id, kept := range (unsaved{rs.Tables}).kept(ly, changedEdges) {
		if !drawn.Meets(boxOfKept(kept)) {
			continue
		}
		sh, present := readShown(rs.state, ly, id), ly.ShapeOf(rs.Base.Get(ly, id).InTable())
		if present == "" {
			continue
		}
		for _, former := range slices.Compact([]string{ly.ShapeOf(sh.oldest), ly.ShapeOf(sh.previous)}) {
			for _, c := range drawn.AlongLost(reshape.NewChange(former, present)) {
				if by := &saves[c.By]; by.id != id && by.opened <= kept.Nums[0] {
					contacts, rims = append(contacts, c), append(rims, oldRim{by: by, other: id, former: former, present: present})
				}
			}
		}
	}
	return contacts, rims
}

// fitting marks the contacts that lie on an outline which is or will be there, or on the one that their own save started from.
func (rs riftSearch) fitting(ly *ledger.Layer, saves []savedShape, contacts []reshape.Contact) map[int]bool {
	index, fits := reshape.NewContacts(contacts), map[int]bool{}
	mark := func(shape string) {
		for c := range index.On(shape) {
			fits[c] = true
		}
	}
	inBatch := map[string]bool{}
	for i, saved := range saves {
		inBatch[saved.id] = true
		mark(saved.Present)
		before, after := saved.effect()
		for c := range index.On(before) {
			fits[c] = fits[c] || contacts[c].By == i
		}
		// A clash may be rejected, while the polygon that was drawn along it goes in.
		if before == saved.Present {
			for c := range index.On(after) {
				fits[c] = fits[c] || contacts[c].By != i
			}
		}
	}
	unsettled := map[*savedShape]bool{}
	for i, c := range contacts {
		if !fits[i] {
			unsettled[&saves[c.By]] = true
		}
	}
	rs.eachNeighbour(ly, slices.Collect(maps.Keys(unsettled)), func(id, present string) {
		mark(present)
		if f, saved := rs.found.Get(ly, id); saved && !inBatch[id] {
			_, found := beforeAndAfter(rs.scan, ly, ledger.Item[finding]{ID: id, Value: f})
			mark(ly.ShapeOf(found))
		}
	})
	return fits
}

func (r oldRim) keys(rs riftSearch) []string {
	return []string{r.by.keyText(rs.Numbers), rs.keyOf(r.by.layer, r.other)}
}
