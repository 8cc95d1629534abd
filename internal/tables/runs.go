package tables

import (
	"slices"
	"sort"
	"strings"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A copy of a database holds the notes that were unsealed when it was made. Their
// times are the same in both copies, and no later note's are. Saves that follow each
// other closely form a run, which keeps what a bulk edit says of its notes small.

// run is the time from its first save to its last, in milliseconds.
type run struct {
	start, end int64
	// roles names the database roles that made them.
	roles []string
}

// runs holds a layer's runs in order of time.
type runs []run

const (
	// runGap is the longest pause within a run, in milliseconds. It is too short for a database to be copied, and
	// both copies to be edited.
	runGap = 2
	// maxNoted bounds the numbers in a revision's notes, well within a section's limit.
	maxNoted = 60_000
)

// readRuns groups the times of a layer's unsealed notes into runs. It returns nil if there are no notes.
func (ts *Tables) readRuns(ly *ledger.Layer) (all runs, err error) {
	err = ts.tx.NoteTimes(&ly.Layer, func(at int64, role string) {
		n := len(all)
		followsClosely := n > 0 && at-all[n-1].end <= runGap
		if followsClosely || n == wire.MaxRuns {
			all[n-1].end = at
		} else {
			all = append(all, run{start: at, end: at})
		}
		const mostRoles = 3
		if last := &all[len(all)-1]; role != "" && len(last.roles) < mostRoles && !slices.Contains(last.roles, role) {
			last.roles = append(last.roles, role)
		}
	})
	return all, err
}

// of returns the place of the run that holds a stamp.
func (all runs) of(s store.Stamp) int {
	return max(sort.Search(len(all), func(i int) bool { return all[i].start > s.Time() })-1, 0)
}

// birthStamp returns the stamp of the save that gave a key to its present row: the last that did more than touch the
// row, or else the first.
func birthStamp(stamps []store.Stamp) store.Stamp {
	for _, s := range slices.Backward(stamps) {
		if s.Op() != store.Touched {
			return s
		}
	}
	return stamps[0]
}

// describeNotes tells, in the open revision, which saves its edits come from. Central needs only their times and roles.
func (s *scan) describeNotes() {
	room := maxNoted
	for _, ly := range s.Layers.Synced() {
		all := s.runs[ly]
		if len(all) == 0 || all[0].start < 0 {
			continue
		}
		notes := wire.Notes{Layer: ly.ID, Whole: !s.sealedBefore.Has(ly) && !s.keptOut[ly]}
		var end int64
		for _, r := range all {
			notes.Runs = append(notes.Runs, r.start-end, r.end-r.start)
			notes.Roles = append(notes.Roles, strings.Join(r.roles, ", "))
			end = r.end
		}
		if strings.Join(notes.Roles, "") == "" {
			notes.Roles = nil
		}
		if !s.IsCentral() {
			notes.Edits = s.stretches(ly, room-len(notes.Runs)-len(notes.Roles))
		}
		if size := len(notes.Runs) + len(notes.Roles) + len(notes.Edits); size <= room {
			s.Log.AddNotes(notes)
			room -= size
		}
	}
}

// undoesSaves reports whether the open revision must be sent even if it has no edits. Its later
// saves have undone earlier ones, which another copy of the database may have sent as edits.
func (s *scan) undoesSaves() bool {
	undoes := func(notes wire.Notes) bool { return notes.Whole && s.undone[s.Layers.Get(notes.Layer)] }
	return slices.ContainsFunc(s.Log.Open().Notes, undoes) && s.peers.Get(wire.CentralID).ReadsFormat2()
}

// stretches returns a layer's [wire.Notes.Edits], in at most room numbers. Edits past its end count as new.
// It has three numbers for each stretch of edits: their count, and the first and last run that touched their rows.
func (s *scan) stretches(ly *ledger.Layer, room int) (list []int64) {
	var previous ledger.Saves
	for ids := range s.Log.ChangedIDs(s.Log.Open().Seq, ly) {
		for _, id := range ids {
			var saves ledger.Saves
			if noted, ok := s.noted.Get(ly, id); ok {
				saves = noted.saves
			}
			switch {
			case len(list) > 0 && saves == previous:
				count := &list[len(list)-3]
				*count++
			case len(list)+3 > room:
				return list
			default:
				list = append(list, 1, int64(saves.First), int64(saves.Last))
				previous = saves
			}
		}
	}
	return list
}
