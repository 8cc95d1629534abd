package ledger

import (
	"cmp"
	"time"

	"github.com/satchel-sync/satchel/internal/store"
)

const (
	day = 24 * 60 * 60
	// defaultKeepDays is how long history is kept unless a node is set otherwise.
	defaultKeepDays = 90
)

// KeepDays returns how long this node keeps history.
func (l *Ledger) KeepDays() int64 { return cmp.Or(l.Meta.KeepDays, defaultKeepDays) }

// Prune forgets the history that is past keeping, at most once a day. It keeps
// all that is unacknowledged or open, every row's identity, and which revisions
// central has judged, so that a bundle may still be any age.
func (l *Ledger) Prune() {
	if l.Meta.Age/day == l.Meta.PrunedOn {
		return
	}
	l.Meta.PrunedOn = l.Meta.Age / day
	cutoff := l.Meta.Age - l.KeepDays()*day
	l.pruneRevisions()
	l.pruneNotes()
	l.pruneInbox(time.Unix(min(cutoff, l.Now.Unix()-l.KeepDays()*day), 0))
	l.drain(store.Span{From: keyDied, To: keyDied + be64(max(cutoff, 0)/day)}, func(key string) {
		ly, id := l.byID[layerID(key[9:])], key[13:]
		if old := l.Record(ly, id); old.Last != nil && old.Seq <= l.Meta.Pruned {
			shrunk := old
			shrunk.Last = ly.KeyOf(old.Last)
			l.store(ly, id, old, shrunk)
		}
	})
	for c := range l.Conflicts("") {
		if c.Resolution != "" && l.pastKeeping(c.Aged) && c.Mentioned <= l.Meta.Pruned && (l.IsCentral() || c.Revision.Seq <= l.Meta.Acked) {
			l.DropConflict(c)
		}
	}
	for sum, value := range l.state.pairs(keySeen) {
		if int64(l.tuple(value, 1, 0).Nums[0]) < cutoff {
			l.state.put(keySeen+sum, "")
		}
	}
	for name, value := range l.state.pairs(keyWritten) {
		if l.pastKeeping(decode[Written](l, value).Aged) {
			l.state.put(keyWritten+name, "")
		}
	}
}

// pruneRevisions leaves the record of the last one that it empties, since that is still a position.
func (l *Ledger) pruneRevisions() {
	last, confirmed := l.Meta.Pruned, l.lastConfirmed()
	for r := range l.Revisions(last) {
		if !l.pastKeeping(r.Aged) || r.Seq > confirmed {
			break
		}
		last = r.Seq
	}
	if last == l.Meta.Pruned {
		return
	}
	l.Meta.Pruned = last
	upTo := func(stem string, seq uint64) { l.drain(store.Span{From: stem, To: stem + be64(seq)}, func(string) {}) }
	upTo(keyRevision, last)
	upTo(keyEntry, last+1)
	upTo(keyMention, last+1)
	upTo(keyMove, last+1)
	for _, p := range l.Peers() {
		upTo(keyCrossing+be64(p.ID), last+1)
		// A unit that is still at an old position must be able to take a fresh start.
		if seq := min(last, p.Report.Position.Seq); l.IsCentral() {
			upTo(keyOffer+be64(p.ID), seq)
		}
	}
}

// lastConfirmed returns the last revision that no peer is known to lack. An answer
// is built from the revisions since its unit's position, however long ago that unit last spoke.
func (l *Ledger) lastConfirmed() uint64 {
	if !l.IsCentral() {
		return l.Meta.Acked
	}
	last := l.Meta.Head.Seq
	for _, p := range l.Peers() {
		if !p.Revoked && l.Has(p.Report.Position) {
			last = min(last, p.Report.Position.Seq)
		}
	}
	return last
}

// drain deletes the entries of a span, after showing each key to fn.
func (l *Ledger) drain(span store.Span, fn func(key string)) {
	for pairs := range l.state.spans([]store.Span{span}) {
		l.Breathe()
		for _, p := range pairs {
			fn(p.Key)
			l.state.put(p.Key, "")
		}
	}
}

// Forgotten reports whether seq is from before the history that is kept.
func (l *Ledger) Forgotten(seq uint64) bool { return seq < l.Meta.Pruned }
