package ledger

import (
	"cmp"
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Log is this node's revisions, and what each did to each row.
type Log struct {
	*Node
	layers   *Layers
	base     *Base
	upstream *Upstream

	// open is the revision being written. Its Seq is 0 if there is none.
	open Revision
}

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
	return Counts{Inserted: c.Inserted + o.Inserted, Updated: c.Updated + o.Updated, Deleted: c.Deleted + o.Deleted}
}

// Begin opens the next revision. source is zero but for a unit's revision at central.
func (lg *Log) Begin(author wire.NodeID, source wire.Position) {
	lg.open = Revision{Author: author, Source: source, Edited: lg.Now.Unix(), Aged: lg.Meta.Age, Revision: wire.Revision{
		Position: wire.Position{Seq: lg.Meta.Head.Seq + 1, ID: wire.RevisionID(lg.RandomBytes(16))},
		Parent:   lg.Meta.Head.ID, On: lg.footing(), Made: lg.Now.Unix(), Explained: lg.hasOldNumbers(),
	}}
	for _, ly := range lg.layers.Synced() {
		if ly.Stale {
			lg.open.Behind = append(lg.open.Behind, wire.Lag{Layer: ly.ID, On: ly.StaleSince})
		}
	}
}

// Open returns the revision that is being written. It changes through the methods of the log.
func (lg *Log) Open() Revision { return lg.open }

// Describe says, for people, what the open revision does besides edits.
func (lg *Log) Describe(note string) { lg.open.Note = note }

// Backdate says when the author made the edits of the open revision.
func (lg *Log) Backdate(edited int64) { lg.open.Edited = edited }

// Park says that none of the open revision's edits is to go in.
func (lg *Log) Park() { lg.open.Parked = true }

// Carry makes an admin unit's open revision carry an order to central. Objections to earlier ones are then history.
func (lg *Log) Carry(order *wire.Order) {
	lg.open.Order = order
	lg.Meta.Refusals = nil
}

// Decline records why central has not carried out the order that the open revision judges.
func (lg *Log) Decline(why string) { lg.open.Refused = why }

// AddNotes tells which saves a unit's open revision has taken in a layer.
func (lg *Log) AddNotes(notes wire.Notes) { lg.open.Notes = append(lg.open.Notes, notes) }

// Author returns whose edits the open revision holds.
func (lg *Log) Author() wire.NodeID { return lg.open.Author }

// End closes the open revision. An empty one is dropped, unless keep is set.
func (lg *Log) End(keep bool) Revision {
	r := lg.open
	lg.open = (Revision{})
	if keep || r.Counts.Total() > 0 || r.Mentions > 0 {
		lg.state.Put(state.KeyRevision+state.Num(r.Seq), state.Encode(lg.state, &r))
		lg.Meta.Head = r.Position
	}
	return r
}

// Get returns one of this node's revisions, or nil.
func (lg *Log) Get(seq uint64) *Revision {
	return state.Decode[Revision](lg.state, lg.state.Get(state.KeyRevision+state.Num(seq)))
}

// Acknowledge records that central has judged one of a unit's revisions, and why it did not carry out its order, if so.
func (lg *Log) Acknowledge(r *Revision, refused string) {
	r.Aged, r.Refused = lg.Meta.Age, cmp.Or(refused, r.Refused)
	lg.state.Put(state.KeyRevision+state.Num(r.Seq), state.Encode(lg.state, r))
}

// Has reports whether p is one of this node's revisions.
func (lg *Log) Has(p wire.Position) bool {
	r := lg.Get(p.Seq)
	return r != nil && r.ID == p.ID
}

// After yields this node's revisions after seq.
func (lg *Log) After(seq uint64) iter.Seq[*Revision] {
	return func(yield func(*Revision) bool) {
		for pairs := range lg.state.Spans(state.SpanFrom(state.KeyRevision, seq)) {
			for _, p := range pairs {
				if !yield(state.Decode[Revision](lg.state, p.Value)) {
					return
				}
			}
		}
	}
}

// DateRestore moves the revision of the restore back past those that were made after a time at which central
// still had what it has lost. If its folder was restored too, it may have gone on for a while unaware.
func (lg *Log) DateRestore(before int64) {
	for r := lg.Get(lg.Meta.RestoredAt); before != 0 && r != nil && r.Made > before; r = lg.Get(lg.Meta.RestoredAt) {
		lg.Meta.RestoredAt--
	}
}

// Forgotten reports whether seq is from before the history that is kept.
func (lg *Log) Forgotten(seq uint64) bool { return seq < lg.Meta.Pruned }

// Lost reports whether a unit's position is one that central had only before it was restored.
func (lg *Log) Lost(p wire.Position) bool { return p.Seq != 0 && !lg.Has(p) && !lg.Forgotten(p.Seq) }
