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

// Revision is one of this node's revisions: the part that travels, and what only this node keeps. What it did to each
// row is an [Entry].
type Revision struct {
	// Revision is the part that travels in a bundle.
	wire.Revision `msgpack:",inline"`
	// Author is the node that made the edits. At central that may be a unit.
	Author wire.NodeID `msgpack:"Author"`
	// Source is, at central, the unit's revision that this one has judged. Otherwise it is zero.
	Source wire.Position `msgpack:"Source"`
	// Edited is when the author sealed the edits, in Unix seconds by the author's clock.
	Edited int64 `msgpack:"Edited"`
	// Aged is the node's age when it made the revision or, at a unit, had it acknowledged. Retention counts from
	// there.
	Aged int64 `msgpack:"Aged,omitempty"`
	// NumberedAt is set in an offer of what central has lost. It is the unit's last revision in which the rows had the
	// numbers that the offer uses.
	NumberedAt uint64 `msgpack:"NumberedAt,omitempty"`
	// Note says, for people, what the revision did besides edits, such as a change to the set-up.
	Note string `msgpack:"Note"`
	// Refused says why central did not carry out the order that the revision carried or judged.
	Refused string `msgpack:"Refused"`
	// Counts says how many rows the revision inserted, updated and deleted.
	Counts Counts `msgpack:"Counts"`
	// Mentions counts the conflicts that the revision made, completed or closed. If it is 0 there are none to look up.
	Mentions int64 `msgpack:"Mentions"`
	// LateShapes says, at a unit, that some of its shapes may have been drawn before the last import.
	LateShapes bool `msgpack:"LateShapes,omitempty"`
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

// Begin opens the next revision, which the caller must close with [Log.End]. source is the unit's revision that
// central is about to judge, and is otherwise zero.
func (lg *Log) Begin(author wire.NodeID, source wire.Position) {
	lg.open = Revision{
		Author: author,
		Source: source,
		Edited: lg.Now.Unix(),
		Aged:   lg.Meta.Age,
		Revision: wire.Revision{
			Position:  wire.Position{Seq: lg.Meta.Head.Seq + 1, ID: wire.RevisionID(lg.RandomBytes(16))},
			Parent:    lg.Meta.Head.ID,
			On:        lg.madeOn(),
			Made:      lg.Now.Unix(),
			Explained: lg.hasOldNumbers(),
		},
	}
	if author == lg.Meta.Node.ID {
		lg.open.Login = lg.Login
	}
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

// NoteLateShape sets [Revision.LateShapes] in the open revision.
func (lg *Log) NoteLateShape() { lg.open.LateShapes = true }

// Backdate says when the author made the edits of the open revision.
func (lg *Log) Backdate(edited int64) { lg.open.Edited = edited }

// Park says that none of the open revision's edits is to go in.
func (lg *Log) Park() { lg.open.Parked = true }

// Carry makes an admin unit's open revision carry an order to central. It forgets central's refusals of earlier ones.
func (lg *Log) Carry(order *wire.Order) {
	lg.open.Order = order
	lg.Meta.Refusals = nil
}

// Decline records why central has not carried out the order that the open revision judges.
func (lg *Log) Decline(why string) { lg.open.Refused = why }

// AddNotes tells which saves the open revision has taken in a layer.
func (lg *Log) AddNotes(notes wire.Notes) { lg.open.Notes = append(lg.open.Notes, notes) }

// Author returns whose edits the open revision holds.
func (lg *Log) Author() wire.NodeID { return lg.open.Author }

// End closes the open revision. An empty one is dropped, unless keep is set.
func (lg *Log) End(keep bool) Revision {
	r := lg.open
	lg.open = Revision{}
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
	r.Aged = lg.Meta.Age
	r.Refused = cmp.Or(refused, r.Refused)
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

// Forgotten reports whether seq is from before the history that is kept.
func (lg *Log) Forgotten(seq uint64) bool { return seq < lg.Meta.Pruned }

// Lost reports whether a unit's position is one that central had only before it was restored.
func (lg *Log) Lost(p wire.Position) bool { return p.Seq != 0 && !lg.Has(p) && !lg.Forgotten(p.Seq) }

// Abandon closes the open revision without storing it.
func (lg *Log) Abandon() {
	lg.state.Clear(state.KeyReplaced + state.Num(lg.open.Seq))
	lg.open = Revision{}
}
