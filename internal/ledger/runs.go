package ledger

import (
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/store"
)

// A copy of a database holds the notes that were unsealed when it was made. Their
// times are the same in both copies, and no later note's are. Saves that follow each
// other closely form a run, which keeps what a bulk edit says of its notes small.

// run is the time from its first save to its last, in milliseconds.
type run struct{ start, end int64 }

type runs []run

const (
	// runGap is too short for a database to be copied, and both copies to be edited.
	runGap = 2
	// maxRuns is where a layer's last run takes in all that follows.
	maxRuns = 4096
	// maxNoted bounds the numbers in a revision's notes, well within a section's limit.
	maxNoted = 60_000
)

func (l *Ledger) readRuns(ly *Layer) (all runs, err error) {
	err = l.Tx.NoteTimes(&ly.Layer, func(at int64) {
		if n := len(all); n == maxRuns || n > 0 && at-all[n-1].end <= runGap {
			all[n-1].end = at
		} else {
			all = append(all, run{at, at})
		}
	})
	return all, err
}

// of returns the place of the run that holds a stamp.
func (all runs) of(s store.Stamp) int {
	return max(sort.Search(len(all), func(i int) bool { return all[i].start > s.Time() })-1, 0)
}

// birthStamp returns the stamp from which the row that has a key now counts.
func birthStamp(stamps []store.Stamp) store.Stamp {
	for _, s := range slices.Backward(stamps) {
		if s.Op() != store.Touched {
			return s
		}
	}
	return stamps[0]
}

// birthPrefix is the same for a new row in every copy of the database that has its note.
// It grows with time, which keeps the rows of one seal together in the state and in bundles.
func (l *Ledger) birthPrefix(r run) string {
	origin := be64(l.Meta.Node.ID)
	// A note with no time is known only by its place, which each seal starts anew.
	if r.start < 0 {
		origin += string(l.Meta.Head.ID[:])
	}
	return be64(xxhash.Sum64String(origin))[:3] + be64(r.start)[3:]
}

// describeNotes tells, in a unit's open revision, which saves its edits come from.
func (s *survey) describeNotes() {
	room := maxNoted
	for _, ly := range s.layers {
		all := s.runs[ly]
		if len(all) == 0 || all[0].start < 0 {
			continue
		}
		notes, end := bundle.Notes{Layer: ly.ID}, int64(0)
		for _, r := range all {
			notes.Runs, end = append(notes.Runs, r.start-end, r.end-r.start), r.end
		}
		notes.Edits = s.stretches(ly, room-len(notes.Runs))
		if size := len(notes.Runs) + len(notes.Edits); size <= room {
			s.open.Notes, room = append(s.open.Notes, notes), room-size
		}
	}
}

// stretches returns [bundle.Notes.Edits], as far as there is room. Edits past its end count as new.
func (s *survey) stretches(ly *Layer, room int) (list []int64) {
	for ids := range s.ids(keyEntry + be64(s.open.Seq) + ly.key) {
		for _, id := range ids {
			var first, last int64
			if t, ok := s.noted.Get(ly, id); ok {
				first, last = int64(t.Nums[0]), int64(t.Nums[1])
			}
			switch n := len(list); {
			case n > 0 && list[n-2] == first && list[n-1] == last:
				list[n-3]++
			case n+3 > room:
				return list
			default:
				list = append(list, 1, first, last)
			}
		}
	}
	return list
}

// Echoes tells, at central, which edits of a revision come from saves that it has judged in another.
type Echoes struct {
	layers map[bundle.LayerID]*echoes
	// news holds the entries for the runs that central has not had whole.
	news []store.Pair
}

type echoes struct {
	// judged holds, for each run, central's revision that judged it, or 0; whole, that it had all of the run.
	judged []uint64
	whole  []bool
	edits  []int64
}

// Echo is what central knows of the saves behind one edit.
type Echo struct {
	// Judged is central's revision that had the first of them, or 0. All says that the last was judged too.
	Judged uint64
	All    bool
}

// Echoes looks up the saves of a unit's revision, which central is about to judge.
func (l *Ledger) Echoes(unit bundle.NodeID, r *bundle.Revision) *Echoes {
	found := &Echoes{layers: map[bundle.LayerID]*echoes{}}
	for _, notes := range r.Notes {
		var keys []string
		var ends []int64
		for i, end := 0, int64(0); i+1 < len(notes.Runs); i += 2 {
			start := end + notes.Runs[i]
			end = start + notes.Runs[i+1]
			keys, ends = append(keys, keyRun+be64(unit)+be32(notes.Layer)+be64(start)), append(ends, end)
		}
		l.state.prefetch(slices.Clone(keys))
		e := &echoes{judged: make([]uint64, len(keys)), whole: make([]bool, len(keys)), edits: slices.Clone(notes.Edits)}
		for i, key := range keys {
			t := l.tuple(l.state.get(key), 3, 0)
			end, theirs, judged := int64(t.Nums[0]), t.Nums[1], t.Nums[2]
			// A revision that follows the one that had the run is no copy's: the unit's clock has repeated itself.
			if r.Seq <= theirs {
				e.judged[i], e.whole[i] = judged, ends[i] <= end
			}
			if !e.whole[i] {
				found.news = append(found.news, store.Pair{Key: key, Value: Tuple{Nums: []uint64{uint64(ends[i]), r.Seq, l.open.Seq}}.encode()})
			}
		}
		found.layers[notes.Layer] = e
	}
	return found
}

// RememberSaves follows the verdict on a revision, and must not come before it: one that is put off has not been judged.
func (l *Ledger) RememberSaves(e *Echoes) {
	for _, p := range e.news {
		l.state.put(p.Key, p.Value)
	}
}

// Next returns what is known of a layer's next edit.
func (all *Echoes) Next(ly *Layer) Echo {
	if all == nil || all.layers[ly.ID] == nil {
		return Echo{}
	}
	e := all.layers[ly.ID]
	for len(e.edits) >= 3 && e.edits[0] <= 0 {
		e.edits = e.edits[3:]
	}
	if len(e.edits) < 3 {
		return Echo{}
	}
	e.edits[0]--
	first, last := e.edits[1]-1, e.edits[2]-1
	if min(first, last) < 0 || max(first, last) >= int64(len(e.judged)) {
		return Echo{}
	}
	return Echo{Judged: e.judged[first], All: e.whole[first] && e.whole[last]}
}

// HoldsBack reports whether a layer is held with edits that are not sealed.
func (l *Ledger) HoldsBack(ly *Layer) bool {
	if ly.Held == "" || ly.Absent || ly.Dropped {
		return false
	}
	saves, err := l.readRuns(ly)
	l.Fail(err)
	return saves != nil
}
