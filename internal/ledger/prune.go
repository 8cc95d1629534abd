package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
)

// StartPruning reports whether pruning is due, which it is once a day. If so it
// also returns the age from before which things are forgotten.
func (n *Node) StartPruning() (cutoff int64, due bool) {
	today := n.Meta.Age / Day
	if today == n.Meta.PrunedOn {
		return 0, false
	}
	n.Meta.PrunedOn = today
	return n.Meta.Age - n.KeepDays()*Day, true
}

// PruneRevisions forgets the revisions that are past keeping, up to confirmed, and reports whether there were any.
// It leaves the record of the last one that it empties, since that is still a position.
func (l *Ledger) PruneRevisions(confirmed uint64) bool {
	last := l.Meta.Pruned
	for r := range l.Log.After(last) {
		if !l.PastKeeping(r.Aged) || r.Seq > confirmed {
			break
		}
		last = r.Seq
	}
	if last == l.Meta.Pruned {
		return false
	}
	l.Meta.Pruned = last
	l.state.ClearBelow(state.KeyRevision, last)
	l.state.ClearBelow(state.KeyEntry, last+1)
	l.state.ClearBelow(state.KeyFormer, last+1)
	l.state.ClearBelow(state.KeyMention, last+1)
	l.state.ClearBelow(state.KeyReplaced, last+1)
	l.state.ClearBelow(state.KeyMove, last+1)
	l.state.ClearBelow(state.KeyRenamed, last+1)
	l.Aliases.prune(last)
	return true
}

// PruneDeleted forgets all but the keys of the rows that were deleted before the age cutoff.
func (bs *Base) PruneDeleted(cutoff int64) {
	old := store.Span{From: state.KeyDied, To: state.KeyDied + state.Num(max(cutoff, 0)/Day)}
	bs.state.Drain(old, func(key string) {
		_, layer, id := splitNumberedKey(key)
		ly := bs.layers.Get(layer)
		record := bs.Get(ly, id)
		if record.Last != nil && record.Seq <= bs.Meta.Pruned {
			shrunk := record
			shrunk.Last = ly.KeyOf(record.Last)
			bs.Store(ly, id, record, shrunk)
		}
	})
}

// Prune forgets the records that were closed long ago, and that no peer has yet to hear of.
func (cs *Conflicts) Prune() {
	for c := range cs.All("") {
		delivered := c.Mentioned <= cs.Meta.Pruned && (cs.IsCentral() || c.Revision.Seq <= cs.Meta.Acked)
		if c.Resolution != "" && cs.PastKeeping(c.Aged) && delivered {
			cs.Drop(c)
		}
	}
}
