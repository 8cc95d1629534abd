package ledger

import "github.com/satchel-sync/satchel/internal/wire"

// A unit's base holds its own unacknowledged edits. For each row that has one,
// it also keeps central's version: the upstream row.

func (l *Ledger) setUpstream(ly *Layer, id string, row wire.Row) {
	l.state.put(keyUpstream+ly.key+id, Tuple{Rows: []wire.Row{row}}.encode())
}

// Rewind takes the unacknowledged edits of a layer out of the draft, which then
// shows central's rows as this unit last knew them.
func (d *Draft) Rewind(ly *Layer) {
	l := d.l
	for id, value := range l.state.pairs(keyUpstream + ly.key) {
		d.Put(ly, id, ly.Whole(l.tuple(value, 0, 1).Rows[0]))
	}
}

// KeepUpstream takes the draft as central's state of the layers that are not
// paused. It keeps the rows that still have unacknowledged edits, and the count
// and sum that central's are compared with.
func (d *Draft) KeepUpstream() {
	l, kept := d.l, d.release()
	for _, ly := range l.layers {
		if !ly.Paused() {
			l.state.clear(keyUpstream + ly.key)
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
	for entries := range l.Entries(l.Meta.Acked+1, l.Meta.Head.Seq) {
		if ly := entries[0].Layer; !ly.Paused() {
			d.Prefetch(ly, EntryIDs(entries))
			for _, e := range entries {
				l.setUpstream(ly, e.ID, d.Row(ly, e.ID))
			}
		}
	}
	for ly, items := range d.rows.All() {
		l.Prefetch(ly, IDs(items))
		for _, it := range items {
			if old := l.Record(ly, it.ID).Row; old != nil {
				ly.UpstreamRows--
				ly.UpstreamSum -= ly.Hash(old, true)
			}
			if now := it.Rows[0]; now != nil {
				ly.UpstreamRows++
				ly.UpstreamSum += ly.Hash(now, true)
			}
		}
	}
}
