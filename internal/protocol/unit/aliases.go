package unit

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/wire"
)

// takeAliases gives the unit's new rows the keys that central has given them, in its tables and in its revisions. It
// comes before anything else that names those rows.
func (r *reception) takeAliases() error {
	db := r.db
	first := db.Meta.Head.Seq + 1
	protocol.Each(r.in, func(s *wire.Aliases) error {
		ly := db.Layers.Get(s.Layer)
		// The revision may be from before this unit was restored, and the columns from before central was.
		if ly == nil || !db.Log.Has(s.Revision) || slices.Min(s.Columns) < 0 || slices.Max(s.Columns) >= len(ly.Columns) {
			return nil
		}
		db.TrimCaches()
		for n, from := range s.From {
			if !db.Aliases.Learn(ly, s.Revision.Seq, s.Columns, from, s.To[n]) {
				continue
			}
			first = min(first, s.Revision.Seq)
			if err := db.Tables.Keys.Follow(ly, s.Columns, from, s.To[n]); err != nil {
				return err
			}
		}
		return nil
	})
	db.Translate(first)
	return r.in.Failure()
}
