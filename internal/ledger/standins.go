package ledger

import (
	"iter"
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// An editor can copy a stand-in to where no known reference is: into a list, or a column that nothing declares. Since
// it looks like no other value, central replaces it wherever it stands.

// OwnStandIns yields the columns of a row's key that hold stand-ins, each with its [wire.Token].
func (ly *Layer) OwnStandIns(row wire.Row) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for _, i := range ly.Key {
			if ly.TakesStandIn(i) && ly.IsStandIn(i, row[i]) && !yield(i, wire.Token(row[i])) {
				return
			}
		}
	}
}

// PatchStandIns offers replace the stand-ins of other rows that a row holds. It returns the cells that change, or nil.
func (ly *Layer) PatchStandIns(row wire.Row, replace func(column int, token string) string) (patch wire.Row) {
	for i, v := range row {
		if v.Kind <= wire.Null || ly.TakesStandIn(i) {
			continue
		}
		if now := wire.ReplaceStandIns(v, func(token string) string { return replace(i, token) }); now != v {
			patch = ly.Spread(wire.Row{now}, []int{i}).Patched(patch)
		}
	}
	return patch
}

// HoldsStandIn reports whether a row has what may be another row's stand-in.
func (ly *Layer) HoldsStandIn(row wire.Row) (holds bool) {
	ly.PatchStandIns(row, func(_ int, token string) string {
		holds = true
		return token
	})
	return holds
}

// WithStandIns lists the layers whose new rows get stand-ins.
func (ls *Layers) WithStandIns() []*Layer {
	return slices.DeleteFunc(slices.Clone(ls.synced), func(ly *Layer) bool { return !slices.ContainsFunc(ly.Key, ly.TakesStandIn) })
}

// Fate returns, at central, the layer of the row that had a stand-in, or nil if it knows of none. key is the row's
// present one, or "" if the row is still a conflict. seen is the last revision that the author knew of.
func (as *Aliases) Fate(author wire.NodeID, seen uint64, token string) (of *Layer, key string) {
	var newest alias
	for _, ly := range as.layers.synced {
		if !ly.Aliased {
			continue
		}
		// A person at central may have taken the row in.
		for _, node := range []wire.NodeID{author, wire.CentralID} {
			for _, a := range as.list(aliasKey(node, ly, loose+token)) {
				// Once the author has heard of the key, another row may get a short stand-in again.
				if a.last >= newest.last && (a.last > seen || wire.IsUniqueToken(token)) {
					of, newest = ly, a
				}
			}
		}
	}
	if len(newest.cells) == 0 {
		return of, ""
	}
	return of, wire.Token(newest.cells[0])
}

// TurnAway records that central's open revision has made a conflict of a new row. taken says that another has its key.
func (as *Aliases) TurnAway(by Vantage, ly *Layer, row wire.Row, taken bool) {
	mark := alias{first: by.Revision, last: as.log.open.Seq}
	for _, token := range ly.OwnStandIns(row) {
		as.add(by.Author, ly, loose+token, mark)
	}
	if taken {
		as.add(by.Author, ly, rival+Spot(ly, ly.Key, row), mark)
	}
}

// HasRival reports whether an author has a row of its own under the key of one of central's, as far as it knows.
func (as *Aliases) HasRival(by Vantage, ly *Layer, row wire.Row) bool {
	unseen := func(a alias) bool { return len(a.cells) == 0 && a.last > by.SeenIn(ly) }
	return ly.Aliased && slices.ContainsFunc(as.list(aliasKey(by.Author, ly, rival+Spot(ly, ly.Key, row))), unseen)
}

// Rekey records that a resolution has given the new row of a conflict another key, which its children are to follow.
func (as *Aliases) Rekey(c *Conflict, row wire.Row) {
	ly := as.layers.Get(c.Layer)
	as.add(c.Author, ly, rival+Spot(ly, ly.Key, c.Unit), alias{last: as.log.open.Seq, cells: Pick(row, ly.Key)})
}
