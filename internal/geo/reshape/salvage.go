package reshape

import (
	"slices"

	sf "github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Runs that clash with nothing can still make a polygon invalid. This file finds those, so that the others stay.

// trial returns an edit without some runs, and whether that will do.
type trial func(without Runs) (string, bool)

// salvager admits the runs of an edit, as long as the polygon stays valid.
type salvager struct {
	try trial
	// A run is known by its box from one trial to the next. order lists those as the edit has them.
	order []geom.Box
	// barred holds the runs that cannot stay, and dependents those that cross an edge which only a certain run removes.
	barred     []geom.Box
	dependents map[geom.Box][]geom.Box
	admitted   map[geom.Box]bool
	kept       string
}

// salvage returns base with those runs of theirs that leave a polygon valid.
func salvage(base, mine, theirs string, try trial) string {
	s := &salvager{try: try, dependents: map[geom.Box][]geom.Box{}, admitted: map[geom.Box]bool{}, kept: base}
	runs := s.listRuns()
	// Each trial reads the whole polygon, so the usual causes are found without one.
	own, others := changeOrNone(base, mine), changeOrNone(base, theirs)
	s.findCrossings(runs, slices.Concat(others.gone.edges, own.come.edges))
	s.findStranded(runs, own, others)
	// A run may need a later one, as a border that retreats needs the hole in its way to be gone.
	for waiting := s.order; ; {
		refused := s.admit(waiting)
		if len(refused) == 0 || len(refused) == len(waiting) {
			return s.kept
		}
		waiting = refused
	}
}

// listRuns admits none. It may return one twice.
func (s *salvager) listRuns() (runs []run) {
	s.try(func(r run) bool {
		if _, again := s.admitted[r.box()]; !again {
			s.admitted[r.box()] = false
			s.order = append(s.order, r.box())
		}
		runs = append(runs, r)
		return false
	})
	return runs
}

// findStranded bars the new holes and parts that lie in ground which my edit has gained or lost, and no other run of theirs.
func (s *salvager) findStranded(runs []run, mine, theirs *Change) {
	for _, r := range runs {
		if len(r.gone.edges) > 0 || len(r.come.edges) == 0 {
			continue
		}
		isSpared := func(p sf.XY) bool {
			changes := func(r run) bool { return theirs.isChangedBy(r.gone.edges, p) != theirs.isChangedBy(r.come.edges, p) }
			byMe, _ := mine.at(p)
			return !byMe || !changes(r) && slices.ContainsFunc(runs, changes)
		}
		if !slices.ContainsFunc(r.come.edges[0].beside(aside), isSpared) {
			s.barred = append(s.barred, r.box())
		}
	}
}

// findCrossings tells the runs that cross some edges.
func (s *salvager) findCrossings(runs []run, obstacles []edge) {
	obstacles = slices.DeleteFunc(obstacles, edge.isWild)
	entries := make([]rtree.BulkItem, len(obstacles))
	for i, e := range obstacles {
		entries[i] = rtree.BulkItem{Box: e.reach(), RecordID: i}
	}
	tree := rtree.BulkLoad(entries)
	removers := map[edge]geom.Box{}
	for _, r := range runs {
		box := r.box()
		for _, e := range r.gone.edges {
			removers[e] = box
		}
	}
	for _, r := range runs {
		box := r.box()
		for _, e := range r.come.edges {
			for _, i := range within(tree, e.reach()) {
				switch remover, isRemoved := removers[obstacles[i]]; {
				case !e.crosses(obstacles[i]):
				case isRemoved:
					s.dependents[remover] = append(s.dependents[remover], box)
				default:
					s.barred = append(s.barred, box)
				}
			}
		}
	}
}

// crosses reports whether each of two edges has one end on either side of the other.
func (e edge) crosses(other edge) bool { return e.splits(other) && other.splits(e) }

func (e edge) splits(other edge) bool {
	along := e[1].Sub(e[0])
	return along.Cross(other[0].Sub(e[0]))*along.Cross(other[1].Sub(e[0])) < 0
}

// admit tries some runs, or else each half of them, and returns those that it has refused.
func (s *salvager) admit(boxes []geom.Box) (refused []geom.Box) {
	s.setAdmitted(boxes, true)
	if kept, ok := s.try(s.leftOut()); ok {
		s.kept = kept
		return nil
	}
	s.setAdmitted(boxes, false)
	if half := len(boxes) / 2; half > 0 {
		return slices.Concat(s.admit(boxes[:half]), s.admit(boxes[half:]))
	}
	return boxes
}

func (s *salvager) setAdmitted(boxes []geom.Box, admitted bool) {
	for _, box := range boxes {
		s.admitted[box] = admitted
	}
}

// leftOut picks the runs that are barred or not admitted, and those that depend on one which it picks.
func (s *salvager) leftOut() Runs {
	out := map[geom.Box]bool{}
	waiting := slices.DeleteFunc(slices.Clone(s.order), func(box geom.Box) bool { return s.admitted[box] })
	for waiting = append(waiting, s.barred...); len(waiting) > 0; waiting = waiting[1:] {
		if box := waiting[0]; !out[box] {
			out[box] = true
			waiting = append(waiting, s.dependents[box]...)
		}
	}
	return func(r run) bool { return out[r.box()] }
}
