package peers

import (
	"maps"
	"slices"
	"time"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A unit that is restored with its folder, or copied, seals saves that it has sealed before. Each revision names its
// runs of saves, and central records the runs that it has judged. An echo is an edit that comes from such a run again.
// docs/protocol.md has the rules, under Copies.

// Echo is what central knows of the saves behind one edit.
type Echo struct {
	ledger.Saves
	// Judged is central's revision that had the first of them, or 0.
	Judged uint64
	// All says that the others were judged too, so the edit holds nothing new.
	All bool
}

// Echoes tells, at central, which edits of a revision come from saves that it has judged in another.
type Echoes struct {
	exchanges *Exchanges
	layers    map[wire.LayerID]*layerEchoes
	// news holds the state's entries for the runs that central has not had whole, until Remember stores them.
	news []store.Pair
}

// layerEchoes is the part of [Echoes] for one layer.
type layerEchoes struct {
	runs []echoedRun
	// starts holds the time of each run's first save.
	starts []int64
	// notes has the stretches of the edits that Next has yet to be asked about.
	notes wire.Notes
}

// echoedRun is a run of the revision that is being judged.
type echoedRun struct {
	// judged is central's revision that had it, or 0, and place is which of that one's runs it was.
	judged, place uint64
	// whole says that central has had all of its saves, and same that it has had no others with them.
	whole, same bool
	// newSoFar counts the runs that are not whole, up to and with this one.
	newSoFar int
}

// judgedRun is the stored record of a run of saves that central has judged. The run's start is in the key.
type judgedRun struct {
	// end is the time of its last save.
	end int64
	// source is the unit's revision that had the run, and place is which of that one's runs it was, from 1.
	source wire.Position
	place  uint64
	// judged is central's revision that judged source.
	judged uint64
}

func (r judgedRun) encode() string {
	return state.Tuple{
		Nums: []uint64{uint64(r.end), r.source.Seq, r.judged, r.place},
		Rows: []wire.Row{revisionIDRow(r.source.ID)},
	}.Encode()
}

func decodeJudgedRun(s *state.State, value string) judgedRun {
	t := s.Tuple(value, 4, 1)
	return judgedRun{
		end:    int64(t.Nums[0]),
		source: wire.Position{Seq: t.Nums[1], ID: revisionIDOf(t.Rows[0])},
		judged: t.Nums[2],
		place:  t.Nums[3],
	}
}

// Echoes looks up the saves of a unit's revision, which central is about to judge.
func (ex *Exchanges) Echoes(unit *Peer, r *wire.Revision) *Echoes {
	follows := ex.Ancestry(unit, r)
	found := &Echoes{exchanges: ex, layers: map[wire.LayerID]*layerEchoes{}}
	for _, notes := range r.Notes {
		var keys []string
		var starts, ends []int64
		// Runs holds two numbers for each run: the time since the one before, and its length.
		for i, end := 0, int64(0); i+1 < len(notes.Runs); i += 2 {
			start := end + notes.Runs[i]
			end = start + notes.Runs[i+1]
			keys = append(keys, state.KeyRun+state.Num(unit.ID)+state.Num32(notes.Layer)+state.Num(start))
			starts = append(starts, start)
			ends = append(ends, end)
		}
		ex.state.Prefetch(slices.Clone(keys))
		notes.Edits = slices.Clone(notes.Edits)
		e := &layerEchoes{runs: make([]echoedRun, len(keys)), starts: starts, notes: notes}
		newRuns := 0
		for i, key := range keys {
			known := decodeJudgedRun(ex.state, ex.state.Get(key))
			// A revision that follows the one that had the run is no copy's: the unit's clock has repeated itself.
			fromCopy := r.Seq <= known.source.Seq || known.source.ID != (wire.RevisionID{}) && !follows(known.source)
			if fromCopy {
				e.runs[i] = echoedRun{
					judged: known.judged,
					place:  known.place,
					// A clock that was put back can date a new save anywhere within the run that takes in all later ones.
					whole: ends[i] <= known.end && i+1 < wire.MaxRuns,
					same:  ends[i] == known.end,
				}
			}
			if !e.runs[i].whole {
				newRuns++
				run := judgedRun{end: ends[i], source: r.Position, judged: ex.Log.Open().Seq, place: uint64(i + 1)}
				found.news = append(found.news, store.Pair{Key: key, Value: run.encode()})
			}
			e.runs[i].newSoFar = newRuns
		}
		found.layers[notes.Layer] = e
	}
	return found
}

// Remember records the revision's runs as judged. The caller must call it after the verdict and not before, since a
// revision that is put off has not been judged.
func (all *Echoes) Remember() {
	for _, p := range all.news {
		all.exchanges.state.Put(p.Key, p.Value)
	}
}

// Next returns what is known of a layer's next edit. The caller must call it once for each edit, in the revision's
// order.
func (all *Echoes) Next(ly *ledger.Layer) Echo {
	if all == nil || all.layers[ly.ID] == nil {
		return Echo{}
	}
	runs := all.layers[ly.ID].runs
	edits := &all.layers[ly.ID].notes.Edits
	// Each stretch is three numbers: how many edits are left in it, and their first and last run.
	for len(*edits) >= 3 && (*edits)[0] <= 0 {
		*edits = (*edits)[3:]
	}
	if len(*edits) < 3 {
		return Echo{}
	}
	(*edits)[0]--
	first, last := (*edits)[1], (*edits)[2]
	if min(first, last) < 1 || max(first, last) > int64(len(runs)) {
		return Echo{}
	}
	return Echo{
		Saves:  ledger.Saves{First: uint64(first), Last: uint64(last)},
		Judged: runs[first-1].judged,
		// The runs between count too, since a clock that was put back can date a new save between old ones.
		All: runs[first-1].whole && runs[last-1].newSoFar == runs[first-1].newSoFar,
	}
}

// Time returns when the first of an edit's saves was made, by its editor's clock, if the revision says.
func (all *Echoes) Time(ly *ledger.Layer, saves ledger.Saves) (at time.Time, known bool) {
	if all == nil || saves.First == 0 {
		return at, false
	}
	return time.UnixMilli(all.layers[ly.ID].starts[saves.First-1]), true
}

// Sibling is a revision of central's that judged, from another copy of the database, some of the same saves in a layer.
type Sibling struct {
	Layer    *ledger.Layer
	Revision *ledger.Revision
	// shared holds the places of those runs among the sibling's own.
	shared map[uint64]bool
}

// Began reports whether both copies had the first run of the saves behind one of the sibling's edits.
func (s Sibling) Began(saves ledger.Saves) bool { return s.shared[saves.First] }

// Ended reports whether both copies had the last run of those saves.
func (s Sibling) Ended(saves ledger.Saves) bool { return s.shared[saves.Last] }

// Siblings returns the siblings whose edits the later saves of this revision may have undone.
func (all *Echoes) Siblings() (siblings []Sibling) {
	for _, ly := range all.exchanges.Layers.Synced() {
		e := all.layers[ly.ID]
		if e == nil || !e.notes.Whole || !slices.ContainsFunc(e.runs, func(r echoedRun) bool { return !r.whole }) {
			continue
		}
		shared := map[uint64]map[uint64]bool{}
		for _, r := range e.runs {
			if !r.same {
				continue
			}
			if shared[r.judged] == nil {
				shared[r.judged] = map[uint64]bool{}
			}
			shared[r.judged][r.place] = true
		}
		for _, seq := range slices.Sorted(maps.Keys(shared)) {
			if revision := all.exchanges.Log.Get(seq); revision != nil {
				siblings = append(siblings, Sibling{Layer: ly, Revision: revision, shared: shared[seq]})
			}
		}
	}
	return siblings
}
