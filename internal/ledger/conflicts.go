package ledger

import (
	"iter"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/internal/wire/reason"
)

// Conflicts holds the conflict records. A caller gets a copy of one, and stores it again with Put or Mention.
type Conflicts struct {
	*Node
	layers    *Layers
	base      *Base
	log       *Log
	citations *Citations

	changed bool
}

// Changed reports whether what people see of the conflicts is out of date.
func (cs *Conflicts) Changed() bool { return cs.changed }

// MarkChanged makes Changed true, as when the rows in conflict have got other numbers.
func (cs *Conflicts) MarkChanged() { cs.changed = true }

// Current returns the row that a record is about as it is now, or nil.
func (cs *Conflicts) Current(c *Conflict) wire.Row {
	ly := cs.layers.Get(c.Layer)
	return cs.base.Get(ly, ly.Identity(c.Key())).Row
}

// Prefetch readies a batch of records.
func (cs *Conflicts) Prefetch(ids []string) {
	cs.state.Prefetch(state.Prefixed(state.KeyConflict, ids))
}

// Get returns a record, or nil.
func (cs *Conflicts) Get(id string) *Conflict {
	return cs.decodeConflict(cs.state.Get(state.KeyConflict + id))
}

// decodeConflict returns nil for no entry. It widens the record's rows to the columns that their layer has now.
func (cs *Conflicts) decodeConflict(s string) *Conflict {
	if s == "" {
		return nil
	}
	t := cs.state.Tuple(s, 0, 6)
	c := state.Decode[Conflict](cs.state, append(t.Rows[0], wire.Value{})[0].Data)
	if c == nil {
		return nil
	}
	c.Base, c.Unit, c.Central, c.OverBase, c.OverUnit = t.Rows[1], t.Rows[2], t.Rows[3], t.Rows[4], t.Rows[5]
	if cs.layers.Get(c.Layer) != nil {
		ly := cs.layers.Get(c.Layer)
		c.Base = ly.Widen(c.Base)
		c.Unit = ly.Widen(c.Unit)
		c.Central = ly.Widen(c.Central)
		c.OverBase, c.OverUnit = ly.partial(c.OverBase), ly.partial(c.OverUnit)
	}
	return c
}

// save stores a record as a tuple, so that the state keeps its large cells once.
func (cs *Conflicts) save(c *Conflict) {
	rest := *c
	rest.Base, rest.Unit, rest.Central, rest.OverBase, rest.OverUnit = nil, nil, nil, nil, nil
	rows := []wire.Row{{{Kind: wire.Blob, Data: state.Encode(cs.state, &rest)}}, c.Base, c.Unit, c.Central, c.OverBase, c.OverUnit}
	cs.state.Put(state.KeyConflict+c.ID, cs.state.Pack(state.Tuple{Rows: rows}))
}

// Respell stores again the records of a state from before format 3, each of which is one MessagePack map.
func (cs *Conflicts) Respell() {
	for _, value := range cs.state.Pairs(state.KeyConflict) {
		cs.save(state.Decode[Conflict](cs.state, value))
	}
}

// Put stores a record.
func (cs *Conflicts) Put(c *Conflict) {
	open := state.Present
	if c.Resolution != "" {
		open = ""
	}
	if cs.Meta.Files {
		cs.citations.citeConflict(cs.Get(c.ID), c)
	}
	for _, w := range cs.watches {
		w.recorded(cs, c)
	}
	c.Aged = cs.Meta.Age
	cs.save(c)
	cs.indexConflict(c, open)
}

// anyUnit stands, in the index by row, for whichever unit has offered a lost version.
const anyUnit = wire.NodeID(0)

// indexConflict puts a record in the indexes of open ones, by layer and by row, or takes it out. open is the value to
// store: [state.Present], or "".
func (cs *Conflicts) indexConflict(c *Conflict, open string) {
	ly := cs.layers.Get(c.Layer)
	row := ly.Prefix + ly.Identity(c.Key()) + c.ID
	cs.state.Put(state.KeyOpen+ly.Prefix+c.ID, open)
	// Central has the number of anyUnit, and no later edit of its own supersedes a record.
	if c.Author != wire.CentralID {
		cs.state.Put(state.KeyPin+state.Num(c.Author)+row, open)
	}
	for _, name := range c.Groups {
		cs.state.Put(groupKey(name)+c.ID, open)
	}
	if c.Cause.Code == reason.Lost {
		cs.state.Put(state.KeyPin+state.Num(anyUnit)+row, open)
	}
	cs.changed = true
}

// HasOpen reports whether a unit has an open record in a layer.
func (cs *Conflicts) HasOpen(unit wire.NodeID, ly *Layer) bool {
	return cs.state.Any(state.KeyPin + state.Num(unit) + ly.Prefix)
}

// OpenOn returns the ids of a unit's open records about each of the rows.
func (cs *Conflicts) OpenOn(unit wire.NodeID, ly *Layer, ids []string) map[string][]string {
	open := map[string][]string{}
	for found := range cs.base.matches(state.KeyPin+state.Num(unit)+ly.Prefix, ids) {
		for _, m := range found {
			open[m.Target] = append(open[m.Target], m.ID)
		}
	}
	return open
}

// HasOffers reports whether an open record offers a lost version of a row of the layer.
func (cs *Conflicts) HasOffers(ly *Layer) bool { return cs.HasOpen(anyUnit, ly) }

// OffersOn returns the ids of the open records that offer a lost version of each of the rows.
func (cs *Conflicts) OffersOn(ly *Layer, ids []string) map[string][]string {
	return cs.OpenOn(anyUnit, ly, ids)
}

// MarkShown records what a person was shown of a conflict.
func (cs *Conflicts) MarkShown(c *Conflict, shown string) {
	c.Shown = shown
	cs.save(c)
}

// Mention stores a record as part of the open revision, so that it travels.
func (cs *Conflicts) Mention(c *Conflict) {
	c.Mentioned = cs.log.open.Seq
	cs.log.open.Mentions++
	cs.state.Put(state.KeyMention+state.Num(cs.log.open.Seq)+c.ID, state.Present)
	cs.Put(c)
}

// Drop forgets the record of an edit that went in after all.
func (cs *Conflicts) Drop(c *Conflict) {
	cs.citations.citeConflict(c, nil)
	cs.state.Put(state.KeyConflict+c.ID, "")
	cs.indexConflict(c, "")
}

// withIDs yields the records with those ids, as far as they exist.
func (cs *Conflicts) withIDs(ids iter.Seq[[]string]) iter.Seq[*Conflict] {
	return func(yield func(*Conflict) bool) {
		for batch := range ids {
			cs.TrimCaches()
			cs.Prefetch(batch)
			for _, id := range batch {
				if c := cs.Get(id); c != nil && !yield(c) {
					return
				}
			}
		}
	}
}

// Open yields the open records of a layer.
func (cs *Conflicts) Open(ly *Layer) iter.Seq[*Conflict] {
	return cs.withIDs(cs.state.Suffixes(state.KeyOpen + ly.Prefix))
}

// None reports whether there is no record, open or closed.
func (cs *Conflicts) None() bool { return !cs.state.Any(state.KeyConflict) }

// CountOpen returns how many records are open.
func (cs *Conflicts) CountOpen() (n int) {
	for pairs := range cs.state.Scan(state.KeyOpen) {
		n += len(pairs)
	}
	return n
}

// All yields the records, open or closed, whose id starts with prefix.
func (cs *Conflicts) All(prefix string) iter.Seq[*Conflict] {
	return func(yield func(*Conflict) bool) {
		for _, value := range cs.state.Pairs(state.KeyConflict + prefix) {
			if !yield(cs.decodeConflict(value)) {
				return
			}
		}
	}
}

// Mentioned yields the records that a revision made, completed or closed.
func (cs *Conflicts) Mentioned(r *Revision) iter.Seq[*Conflict] {
	if r.Mentions == 0 {
		return func(func(*Conflict) bool) {}
	}
	return cs.withIDs(cs.state.Suffixes(state.KeyMention + state.Num(r.Seq)))
}

// Awaiting reports whether a unit's record has no verdict yet.
func (cs *Conflicts) Awaiting(c *Conflict) bool {
	return !cs.IsCentral() && c.Revision.Seq > cs.Meta.Acked && cs.log.Has(c.Revision)
}

// AwaitVerdict returns the record for an edit of this unit's that is not expected to go in.
func (cs *Conflicts) AwaitVerdict(r *Revision, e Entry, cause wire.Cause, central wire.Row) *Conflict {
	return &Conflict{
		Seen: r.On.Seq,
		Conflict: wire.Conflict{
			ID:       ConflictID(r.ID, e.Layer, e.ID),
			Layer:    e.Layer.ID,
			Author:   cs.Meta.Node.ID,
			Revision: r.Position,
			Made:     r.Made,
			Cause:    cause,
			Base:     e.Before,
			Unit:     e.Result(),
			Central:  central,
			// Only the verdict can tell whether neighbours would have to change.
			AtCentral: r.LateShapes && e.Reshapes(),
		},
	}
}

// LeftAlone reports whether central's revision seq neither changed a row nor rejected an edit of it.
func (cs *Conflicts) LeftAlone(seq uint64, ly *Layer, id string) bool {
	r := cs.log.Get(seq)
	_, changed := cs.log.Entry(seq, ly, id)
	return r != nil && !changed && cs.Get(ConflictID(r.Source.ID, ly, id)) == nil
}
