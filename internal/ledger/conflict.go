package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/store"
)

// Conflict is a conflict record at this node.
type Conflict struct {
	bundle.Conflict `msgpack:",inline"`
	// Mentioned is this node's last revision to make, complete or close it.
	Mentioned uint64 `msgpack:"Mentioned"`
}

// ConflictID names the conflict of one row in one revision.
func ConflictID(revision bundle.RevisionID, ly *Layer, id string) string {
	sum := sha256.Sum256([]byte(string(revision[:]) + ly.key + id))
	return hex.EncodeToString(sum[:8])
}

// Key returns a row of the record that holds the key.
func (c *Conflict) Key() bundle.Row {
	if c.Unit != nil {
		return c.Unit
	}
	return c.Base
}

// Current returns the row that a record is about as it is now, or nil.
func (l *Ledger) Current(c *Conflict) bundle.Row {
	ly := l.byID[c.Layer]
	return l.Record(ly, ly.Identity(c.Key())).Row
}

// PrefetchConflicts readies a batch of records.
func (l *Ledger) PrefetchConflicts(ids []string) { l.state.prefetch(prefixed(keyConflict, ids)) }

// Conflict returns a record, or nil.
func (l *Ledger) Conflict(id string) *Conflict {
	return l.decodeConflict(l.state.get(keyConflict + id))
}

func (l *Ledger) decodeConflict(s string) *Conflict {
	c := decode[Conflict](l, s)
	if c != nil && l.byID[c.Layer] != nil {
		ly := l.byID[c.Layer]
		c.Base, c.Unit, c.Central = ly.Whole(c.Base), ly.Whole(c.Unit), ly.Whole(c.Central)
	}
	return c
}

// PutConflict stores a record.
func (l *Ledger) PutConflict(c *Conflict) {
	open := present
	if c.Resolution != "" {
		open = ""
	}
	if l.Meta.Files {
		l.citeConflict(l.Conflict(c.ID), c)
	}
	l.state.put(keyConflict+c.ID, encode(l, c))
	l.state.put(keyOpen+be32(c.Layer)+c.ID, open)
	if ly := l.byID[c.Layer]; l.IsCentral() {
		l.state.put(keyPin+be64(c.Author)+ly.key+ly.Identity(c.Key())+c.ID, open)
	}
	l.ConflictsChanged = true
}

// Mention stores a record as part of the open revision, so that it travels.
func (l *Ledger) Mention(c *Conflict) {
	c.Mentioned = l.open.Seq
	l.open.Mentions++
	l.state.put(keyMention+be64(l.open.Seq)+c.ID, present)
	l.PutConflict(c)
}

// DropConflict forgets the record of an edit that went in after all.
func (l *Ledger) DropConflict(c *Conflict) {
	l.citeConflict(c, nil)
	l.state.put(keyConflict+c.ID, "")
	l.state.put(keyOpen+be32(c.Layer)+c.ID, "")
	l.ConflictsChanged = true
}

func (l *Ledger) conflicts(ids iter.Seq[[]string]) iter.Seq[*Conflict] {
	return func(yield func(*Conflict) bool) {
		for batch := range ids {
			l.Breathe()
			l.PrefetchConflicts(batch)
			for _, id := range batch {
				if c := l.Conflict(id); c != nil && !yield(c) {
					return
				}
			}
		}
	}
}

// OpenConflicts yields the open records of a layer.
func (l *Ledger) OpenConflicts(ly *Layer) iter.Seq[*Conflict] {
	return l.conflicts(l.ids(keyOpen + ly.key))
}

// CountOpenConflicts returns how many records are open.
func (l *Ledger) CountOpenConflicts() (n int) {
	for pairs := range l.state.scan(keyOpen) {
		n += len(pairs)
	}
	return n
}

// Conflicts yields the records, open or closed, whose id starts with prefix.
func (l *Ledger) Conflicts(prefix string) iter.Seq[*Conflict] {
	return func(yield func(*Conflict) bool) {
		for _, value := range l.state.pairs(keyConflict + prefix) {
			if !yield(l.decodeConflict(value)) {
				return
			}
		}
	}
}

// Mentioned yields the records that a revision made, completed or closed.
func (l *Ledger) Mentioned(r *Revision) iter.Seq[*Conflict] {
	if r.Mentions == 0 {
		return func(func(*Conflict) bool) {}
	}
	return l.conflicts(l.ids(keyMention + be64(r.Seq)))
}

// Awaiting reports whether a unit's record has no verdict yet.
func (l *Ledger) Awaiting(c *Conflict) bool {
	return !l.IsCentral() && c.Revision.Seq > l.Meta.Acked && l.Has(c.Revision)
}

// Relock locks, at a unit, the rows that have an open conflict, and no others.
func (l *Ledger) Relock() error {
	if l.IsCentral() {
		return nil
	}
	for _, ly := range l.layers {
		if !ly.usable() {
			continue
		}
		if ly.Locked {
			if err := l.Tx.Lock(&ly.Layer, nil); err != nil {
				return err
			}
			ly.Locked = false
		}
		batch := store.Batcher{To: func(keys []bundle.Row) error { return l.lock(ly, keys) }}
		for c := range l.OpenConflicts(ly) {
			l.Fail(batch.Add(ly.KeyOf(c.Key())))
		}
		l.Fail(batch.Flush())
	}
	return l.err
}

func (l *Ledger) lock(ly *Layer, keys []bundle.Row) error {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = ly.Identity(key)
	}
	l.Prefetch(ly, ids)
	keys = keys[:0]
	for _, id := range ids {
		if row := l.Record(ly, id).InTable(); row != nil {
			keys = append(keys, ly.KeyOf(row))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	ly.Locked = true
	return l.Tx.Lock(&ly.Layer, l.Local(ly, keys...))
}
