package ledger

import (
	"cmp"
	"iter"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Revision is one of this node's revisions.
type Revision struct {
	wire.Revision `msgpack:",inline"`
	// Author made the edits. At central, Source is the author's revision that was judged.
	Author wire.NodeID   `msgpack:"Author"`
	Source wire.Position `msgpack:"Source"`
	// Edited is when the author made it.
	Edited int64 `msgpack:"Edited"`
	// Aged is the node's age when it made the revision or, at a unit, had it acknowledged.
	Aged int64 `msgpack:"Aged,omitempty"`
	// NumberedAt is, in an offer of what central has lost, the unit's last revision that had the rows' numbers.
	NumberedAt uint64 `msgpack:"NumberedAt,omitempty"`
	// Note says what it did to the set-up, and Refused why an order was not carried out.
	Note    string `msgpack:"Note"`
	Refused string `msgpack:"Refused"`
	Counts  Counts `msgpack:"Counts"`
	// Mentions counts the conflicts that the revision made, completed or closed.
	Mentions int64 `msgpack:"Mentions"`
}

// Counts are rows, by what happened to them.
type Counts struct {
	Inserted int64 `msgpack:"Inserted"`
	Updated  int64 `msgpack:"Updated"`
	Deleted  int64 `msgpack:"Deleted"`
}

// Total returns the number of rows.
func (c Counts) Total() int64 { return c.Inserted + c.Updated + c.Deleted }

// Add counts n more rows, or fewer.
func (c *Counts) Add(op wire.Op, n int64) {
	switch op {
	case wire.Insert:
		c.Inserted += n
	case wire.Update:
		c.Updated += n
	case wire.Delete:
		c.Deleted += n
	}
}

// Plus returns the sum of c and o.
func (c Counts) Plus(o Counts) Counts {
	return Counts{c.Inserted + o.Inserted, c.Updated + o.Updated, c.Deleted + o.Deleted}
}

// Begin opens the next revision. source is zero but for a unit's revision at central.
func (l *Ledger) Begin(author wire.NodeID, source wire.Position) {
	l.open = Revision{Author: author, Source: source, Edited: l.Now.Unix(), Aged: l.Meta.Age, Revision: wire.Revision{
		Position: wire.Position{Seq: l.Meta.Head.Seq + 1, ID: wire.RevisionID(l.RandomBytes(16))},
		Parent:   l.Meta.Head.ID, On: l.footing(), Made: l.Now.Unix(), Explained: l.hasOldNumbers(),
	}}
	for _, ly := range l.layers {
		if ly.Stale {
			l.open.Behind = append(l.open.Behind, wire.Lag{Layer: ly.ID, On: ly.StaleSince})
		}
	}
}

// Open returns the open revision, to be annotated.
func (l *Ledger) Open() *Revision { return &l.open }

// Author returns whose edits the open revision holds.
func (l *Ledger) Author() wire.NodeID { return l.open.Author }

// End closes the open revision. An empty one is dropped, unless keep is set.
func (l *Ledger) End(keep bool) Revision {
	r := l.open
	if l.open = (Revision{}); keep || r.Counts.Total() > 0 || r.Mentions > 0 {
		l.state.put(keyRevision+be64(r.Seq), encode(l, &r))
		l.Meta.Head = r.Position
	}
	return r
}

// Revision returns one of this node's revisions, or nil.
func (l *Ledger) Revision(seq uint64) *Revision {
	return decode[Revision](l, l.state.get(keyRevision+be64(seq)))
}

// Acknowledge records that central has judged one of a unit's revisions, and why it did not carry out its order, if so.
func (l *Ledger) Acknowledge(r *Revision, refused string) {
	r.Aged, r.Refused = l.Meta.Age, cmp.Or(refused, r.Refused)
	l.state.put(keyRevision+be64(r.Seq), encode(l, r))
}

// Has reports whether p is one of this node's revisions.
func (l *Ledger) Has(p wire.Position) bool {
	r := l.Revision(p.Seq)
	return r != nil && r.ID == p.ID
}

func after(kind string, seq uint64) []store.Span {
	return []store.Span{{From: kind + be64(seq+1), To: spanOf(kind).To}}
}

// Revisions yields this node's revisions after seq.
func (l *Ledger) Revisions(seq uint64) iter.Seq[*Revision] {
	return func(yield func(*Revision) bool) {
		for pairs := range l.state.spans(after(keyRevision, seq)) {
			for _, p := range pairs {
				if !yield(decode[Revision](l, p.Value)) {
					return
				}
			}
		}
	}
}
