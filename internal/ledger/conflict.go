package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"iter"

	"github.com/google/uuid"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Conflict is a conflict record at this node.
type Conflict struct {
	wire.Conflict `msgpack:",inline"`
	// Mentioned is this node's last revision to make, complete or close it.
	Mentioned uint64 `msgpack:"Mentioned"`
	// Aged is the node's age when the record last changed.
	Aged int64 `msgpack:"Aged,omitempty"`
	// Seen is the last of central's revisions that the author had, and Opened the one that made the record.
	Seen   uint64 `msgpack:"Seen,omitempty"`
	Opened uint64 `msgpack:"Opened,omitempty"`
	// Retried is the revision in which an edit that had waited was rejected for another cause.
	Retried uint64 `msgpack:"Retried,omitempty"`
	// Saves are, at central, those from which the edit came.
	Saves Saves `msgpack:"Saves,omitempty"`
	// Answered says, at central, that the author's own choice has arrived.
	Answered bool `msgpack:"Answered,omitempty"`
	// SupersededBy is the author's revision whose edit took the place of this one.
	SupersededBy uint64 `msgpack:"SupersededBy,omitempty"`
	// Shown stands for the rows as a person was last shown them.
	Shown string `msgpack:"Shown,omitempty"`
}

// The ways in which a conflict ends.
const (
	KeptCentral = "central"
	KeptUnit    = "unit"
	TookColumns = "columns"
	KeptBoth    = "both"
	// SupersededEdit means that no choice was left to make.
	SupersededEdit = "superseded"
)

// SetVersions takes the rows of the record's own edit, and adds what else the record knows.
func (c *Conflict) SetVersions(base, unit wire.Row) {
	over := func(row, cells wire.Row) wire.Row { return row.Patched(cells[:min(len(cells), len(row))]) }
	known := c.Base
	c.Base, c.Unit = over(base, c.OverBase), over(unit, c.OverUnit)
	if c.Added && unit != nil {
		c.Base = nil
	} else if base == nil && known != nil && c.OverBase != nil {
		// OverBase lacks the columns that were added since it was made.
		c.Base = over(known, c.OverBase)
	} else if base == nil {
		c.Base = c.OverBase
	}
}

// Words returns why the edit did not go in, for people.
func (c *Conflict) Words() string { return reason.Words(c.Cause) }

// Outgoing returns the record as it travels.
func (c *Conflict) Outgoing() *wire.Conflict {
	out := c.Conflict
	out.Reason = c.Words()
	return &out
}

// CopyKey returns the key of the row that keeping both versions adds, if the layer's
// kind of key can be made up. It is the same at both ends, so that two such choices make one copy.
func (c *Conflict) CopyKey(ly *Layer) (key wire.Row, ok bool) {
	seed, at := sha256.Sum256([]byte("copy of "+c.ID)), ly.Key[0]
	key = make(wire.Row, len(ly.Columns))
	switch {
	case ly.Numbered:
		key[at] = wire.Value{Kind: wire.Birth, Data: string(seed[:wire.BirthSize]), Num: noProposal}
	case len(ly.Key) == 1 && ly.Columns[at].Type == wire.TypeUUID:
		key[at] = wire.TextValue(uuid.Must(uuid.NewRandomFromReader(bytes.NewReader(seed[:]))).String())
	default:
		return nil, false
	}
	return key, true
}

// ConflictID names the conflict of one row in one revision.
func ConflictID(revision wire.RevisionID, ly *Layer, id string) string {
	sum := sha256.Sum256([]byte(string(revision[:]) + ly.key + id))
	return hex.EncodeToString(sum[:8])
}

// Key returns a row of the record that holds the key.
func (c *Conflict) Key() wire.Row {
	if c.Unit != nil {
		return c.Unit
	}
	return c.Base
}

// Current returns the row that a record is about as it is now, or nil.
func (l *Ledger) Current(c *Conflict) wire.Row {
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
		c.OverBase, c.OverUnit = ly.partial(c.OverBase), ly.partial(c.OverUnit)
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
	c.Aged = l.Meta.Age
	l.state.put(keyConflict+c.ID, encode(l, c))
	l.indexConflict(c, open)
}

// anyUnit stands, in the index by row, for whichever unit has offered a lost version.
const anyUnit = wire.NodeID(0)

func (l *Ledger) indexConflict(c *Conflict, open string) {
	ly := l.byID[c.Layer]
	row := ly.key + ly.Identity(c.Key()) + c.ID
	l.state.put(keyOpen+ly.key+c.ID, open)
	l.state.put(keyPin+be64(c.Author)+row, open)
	if c.Cause.Code == reason.Lost {
		l.state.put(keyPin+be64(anyUnit)+row, open)
	}
	l.ConflictsChanged = true
}

// HasOpen reports whether a unit has an open record in a layer.
func (l *Ledger) HasOpen(unit wire.NodeID, ly *Layer) bool {
	for range l.state.scan(keyPin + be64(unit) + ly.key) {
		return true
	}
	return false
}

// OpenOn returns the ids of a unit's open records about each of the rows.
func (l *Ledger) OpenOn(unit wire.NodeID, ly *Layer, ids []string) map[string][]string {
	open := map[string][]string{}
	for found := range l.matches(keyPin+be64(unit)+ly.key, ids) {
		for _, m := range found {
			open[m.Target] = append(open[m.Target], m.ID)
		}
	}
	return open
}

// HasOffers reports whether an open record offers a lost version of a row of the layer.
func (l *Ledger) HasOffers(ly *Layer) bool { return l.HasOpen(anyUnit, ly) }

// OffersOn returns the ids of the open records that offer a lost version of each of the rows.
func (l *Ledger) OffersOn(ly *Layer, ids []string) map[string][]string {
	return l.OpenOn(anyUnit, ly, ids)
}

// MarkShown records what a person was shown of a conflict.
func (l *Ledger) MarkShown(c *Conflict, shown string) {
	c.Shown = shown
	save(l, keyConflict+c.ID, c)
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
	l.indexConflict(c, "")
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
		batch := store.Batcher{To: func(keys []wire.Row) error { return l.lock(ly, keys) }}
		for c := range l.OpenConflicts(ly) {
			// An offer of what central lost is no edit of this unit's, and must not stop its work.
			if c.Cause.Code != reason.Lost {
				l.Fail(batch.Add(ly.KeyOf(c.Key())))
			}
		}
		l.Fail(batch.Flush())
	}
	return l.err
}

func (l *Ledger) lock(ly *Layer, keys []wire.Row) error {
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
