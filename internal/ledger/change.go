package ledger

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Change is one row's part in the open revision.
type Change struct {
	// Before and After are whole rows, or nil where there is no row.
	Before, After wire.Row
	// Echo says that the result is not what the author has, so it is sent there too.
	Echo  bool
	Saves Saves
	// also sets further cells that count as touched, though they did not change.
	also  wire.Row
	blend Blend
}

// Write writes a change into the open revision, and returns rec stamped with that revision. The caller must store the
// record in the base.
func (lg *Log) Write(ly *Layer, id string, rec Record, c Change) Record {
	e := Entry{Before: c.Before, After: c.After, Echo: c.Echo, Prev: rec.Seq, Saves: c.Saves, Blend: c.blend}
	lg.blended(ly, id, c.blend.From)
	touched := []wire.Row{c.also}
	if rec.Seq == lg.open.Seq {
		// A cascade or a trigger went on where the edit left off.
		first, _ := lg.Entry(rec.Seq, ly, id)
		lg.open.Counts.Add(first.Op(), -1)
		e.Saves, e.Blend = first.Saves, first.Blend
		e.Before = first.Undo(c.Before)
		e.Prev = first.Prev
		if e.Before == nil && e.After == nil {
			e.Before = c.Before
		}
		touched = append(touched, first.After)
		if first.Op() == wire.Delete {
			touched = append(touched, c.After)
		}
	} else if !lg.IsCentral() && rec.Seq <= lg.Meta.Acked {
		// This is the row's first unacknowledged edit, so the base still has central's version.
		lg.upstream.set(ly, id, rec.Row)
	}
	lg.open.Counts.Add(e.Op(), 1)
	if e.Op() == wire.Update {
		before, after := ly.KeyOf(e.Before), ly.KeyOf(e.Before)
		for _, patch := range append(touched, ly.Diff(e.Before, e.After)) {
			for i, v := range patch {
				if v.Kind != wire.Unset {
					before[i], after[i] = e.Before[i], e.After[i]
				}
			}
		}
		e.After = after
		if lg.IsCentral() {
			e.Before = before
		}
	}
	lg.state.Put(entryKey(lg.open.Seq, ly, id), e.encode(lg.state))
	if rec.By != lg.open.Author {
		rec.OtherSeq = rec.Seq
	}
	if rec.Sent != nil && !c.Echo {
		rec.Sent = stillSent(ly, rec.Sent, c, rec.By != lg.open.Author)
	}
	rec.Seq = lg.open.Seq
	rec.By = lg.open.Author
	return rec
}

// stillSent returns what is left of a [Record.Sent] once a new edit has made some of it obsolete.
func stillSent(ly *Layer, sent wire.Row, c Change, otherAuthor bool) wire.Row {
	if otherAuthor || c.Before == nil || c.After == nil {
		return nil
	}
	sent = slices.Clone(sent)
	for i, v := range ly.Diff(c.Before, c.After) {
		if v.Kind != wire.Unset {
			sent[i] = wire.Value{}
		}
	}
	return sent
}
