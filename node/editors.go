package node

import (
	"fmt"
	"time"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/system/zone"
	"github.com/satchel-sync/satchel/internal/tables"
)

// describeEditors adds to a status what satchel cannot see of the editors, and the edits of theirs that were dropped.
func describeEditors(db *replica.DB, s *Status) {
	if note := tables.UnseenEditors(db.Tables); note != "" {
		s.Notes = append(s.Notes, note)
	}
	for _, dropped := range tables.DroppedEdits(db.Tables) {
		ly := db.Layers.Get(dropped.Layer)
		if ly == nil {
			continue
		}
		const why = "edits that %s saved in %s were dropped, since their features had been deleted or could not be updated " +
			"(%d in all, the last at %s); " +
			"the table satchel_sync.dropped has their statements; have them made again if they matter; " +
			"end this with `satchel status --seen`"
		last := time.Unix(dropped.Last, 0).In(zone.Named(db.Meta.Zone)).Format(time.DateTime)
		problem := Problem{Kind: "dropped", Subject: ly.Name, Text: fmt.Sprintf(why, dropped.Login, ly.Name, dropped.Count, last)}
		s.Problems = append(s.Problems, problem.offering(seenToLoss))
	}
}
