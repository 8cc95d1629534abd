package ledger

import (
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A unit's base holds its own unacknowledged edits. For each row that has one,
// it also keeps central's version: the upstream row.

// Upstream is what a unit knows of central's rows, where those differ from its base.
type Upstream struct {
	*Node
	layers *Layers
}

func decodeUpstream(s *state.State, value string) wire.Row { return s.Tuple(value, 0, 1).Rows[0] }

// set keeps central's version of a row, which is nil if central has none.
func (us *Upstream) set(ly *Layer, id string, row wire.Row) {
	us.state.Put(state.KeyUpstream+ly.Prefix+id, us.state.Pack(RowCodec.Encode(row)))
}

// Prefetch readies a batch of rows.
func (us *Upstream) Prefetch(ly *Layer, ids []string) {
	us.state.Prefetch(state.Prefixed(state.KeyUpstream+ly.Prefix, ids))
}

// Row returns central's version of a row with an unacknowledged edit, or nil.
func (us *Upstream) Row(ly *Layer, id string) wire.Row {
	return decodeUpstream(us.state, us.state.Get(state.KeyUpstream+ly.Prefix+id))
}

// InPlaceOf gives those of a batch of base rows that have unacknowledged edits as central has them.
func (us *Upstream) InPlaceOf(ly *Layer, ids []string, rows []wire.Row) []wire.Row {
	us.Prefetch(ly, ids)
	for n, id := range ids {
		if value := us.state.Get(state.KeyUpstream + ly.Prefix + id); value != "" {
			rows[n] = ly.Widen(decodeUpstream(us.state, value))
		}
	}
	return rows
}

// Rewind takes the unacknowledged edits of a layer out of the draft, which then
// shows central's rows as this unit last knew them.
func (d *Draft) Rewind(ly *Layer) {
	l := d.ledger
	for id, value := range l.state.Pairs(state.KeyUpstream + ly.Prefix) {
		d.Put(ly, id, ly.Widen(decodeUpstream(l.state, value)))
	}
}

// KeepUpstream takes the draft as central's state of the layers that are not
// paused. It keeps the rows that still have unacknowledged edits, and the count
// and sum that central's are compared with.
func (d *Draft) KeepUpstream() {
	l := d.ledger
	kept := d.release()
	for _, ly := range l.Layers.Synced() {
		if !ly.Paused() {
			l.state.Clear(state.KeyUpstream + ly.Prefix)
			ly.UpstreamRows, ly.UpstreamSum = ly.Rows, ly.Sum
		}
	}
	for ly, items := range kept.All() {
		d.Prefetch(ly, IDs(items))
		for _, it := range items {
			if row := d.Row(ly, it.ID); row != nil {
				ly.UpstreamRows--
				ly.UpstreamSum -= ly.Hash(row, true)
			}
		}
	}
	for entries := range l.Log.Entries(l.Meta.Acked+1, l.Meta.Head.Seq) {
		if ly := entries[0].Layer; !ly.Paused() {
			d.Prefetch(ly, EntryIDs(entries))
			for _, e := range entries {
				l.Upstream.set(ly, e.ID, d.Row(ly, e.ID))
			}
		}
	}
	for ly, items := range d.rows.All() {
		l.Base.Prefetch(ly, IDs(items))
		for _, it := range items {
			if old := l.Base.Get(ly, it.ID).Row; old != nil {
				ly.UpstreamRows--
				ly.UpstreamSum -= ly.Hash(old, true)
			}
			if now := it.Value.Row; now != nil {
				ly.UpstreamRows++
				ly.UpstreamSum += ly.Hash(now, true)
			}
		}
	}
}

// HasEdits reports whether a layer's table has edits that no answer has been replayed over since their verdict, or that have none yet.
func (us *Upstream) HasEdits(ly *Layer) bool {
	return us.state.Any(state.KeyUpstream + ly.Prefix)
}
