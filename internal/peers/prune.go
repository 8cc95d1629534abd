package peers

import "github.com/satchel-sync/satchel/internal/state"

// LastConfirmed returns the last revision that no peer is known to lack. An answer
// is built from the revisions since its unit's position, however long ago that unit last spoke.
func (ps *Peers) LastConfirmed() uint64 {
	if !ps.IsCentral() {
		return ps.Meta.Acked
	}
	last := ps.Meta.Head.Seq
	for _, p := range ps.All() {
		if !p.Revoked && ps.Log.Has(p.Report.Position) {
			last = min(last, p.Report.Position.Seq)
		}
	}
	return last
}

// Prune forgets which rows entered or left each unit's part in revisions that are pruned.
func (pt *Parts) Prune() {
	for _, p := range pt.peers.All() {
		pt.state.ClearBelow(state.KeyCrossing+state.Num(p.ID), pt.Meta.Pruned+1)
	}
}

// PruneOffers forgets, at central, the pruned positions that each unit was sent.
func (ex *Exchanges) PruneOffers() {
	if !ex.IsCentral() {
		return
	}
	for _, p := range ex.peers.All() {
		// A unit that is still at an old position must be able to take a fresh start.
		ex.state.ClearBelow(state.KeyOffer+state.Num(p.ID), min(ex.Meta.Pruned, p.Report.Position.Seq))
	}
}

// PruneBundles forgets the bundles that were imported or written before the age cutoff.
func (ex *Exchanges) PruneBundles(cutoff int64) {
	for sum, value := range ex.state.Pairs(state.KeySeen) {
		if decodeSeenBundle(ex.state, value).aged < cutoff {
			ex.state.Put(state.KeySeen+sum, "")
		}
	}
	for name, value := range ex.state.Pairs(state.KeyWritten) {
		if ex.PastKeeping(state.Decode[Written](ex.state, value).Aged) {
			ex.state.Put(state.KeyWritten+name, "")
		}
	}
}
