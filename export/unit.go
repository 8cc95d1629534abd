package export

import (
	"fmt"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/policy"
)

// planRevisions plans a unit's bundle: every revision that central has not
// acknowledged, each kept apart. It returns what sets the content apart.
func planRevisions(l *ledger.Ledger, m *message) string {
	m.written.Carried = l.Meta.Head.Seq > l.Meta.Acked
	m.news = m.news || m.written.Carried
	m.body = func(out *output) {
		for r := range l.Revisions(l.Meta.Acked) {
			l.Progress.Start("writing edits", r.Counts.Total())
			out.write(&r.Revision)
			for entries := range l.Entries(r.Seq, r.Seq) {
				block := &bundle.Block{Layer: entries[0].Layer.ID, Changes: make([]bundle.Change, len(entries))}
				for i, e := range entries {
					block.Changes[i] = policy.Edit(&e.Layer.Layer, e.Before, e.Result())
				}
				out.write(block)
			}
			for c := range l.Mentioned(r) {
				record := c.Conflict
				record.Central = nil // central has its own
				out.write(&record)
			}
		}
	}
	return fmt.Sprint(l.Meta.Head, l.Meta.Acked)
}
