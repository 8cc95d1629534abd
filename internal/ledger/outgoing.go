package ledger

import (
	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/policy"
)

// Unacknowledged gives write every revision of a unit that central has not
// acknowledged, each kept apart, as the sections of a bundle.
func (l *Ledger) Unacknowledged(write func(bundle.Section)) {
	for r := range l.Revisions(l.Meta.Acked) {
		// The rest follow once these are acknowledged.
		if r.Seq > l.Meta.Acked+bundle.MaxRevisions {
			return
		}
		l.Progress.Start("writing edits", r.Counts.Total())
		write(&r.Revision)
		for entries := range l.Entries(r.Seq, r.Seq) {
			block := &bundle.Block{Layer: entries[0].Layer.ID, Changes: make([]bundle.Change, len(entries))}
			for i, e := range entries {
				block.Changes[i] = policy.Edit(&e.Layer.Layer, e.Before, e.Result())
			}
			write(block)
		}
		for c := range l.Mentioned(r) {
			record := c.Conflict
			record.Central = nil // central has its own
			write(&record)
		}
	}
}
