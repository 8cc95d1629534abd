package reshape

import (
	"iter"
	"slices"
)

// tally is what some saves have done, taken together.
type tally struct {
	// gained and lost count the saves that have done so with each part.
	gained, lost map[edge]int
	// inherited says of each vertex that a save has gained or was sent whether a deleted feature had it.
	inherited map[edge]bool
	// someAreStale says that one of the saves has brought back a vertex, and someAreOldest that this is from its first version.
	someAreStale, someAreOldest bool
}

func newTally(saves []*inquiry, deletes iter.Seq[*Change]) *tally {
	t := &tally{gained: map[edge]int{}, lost: map[edge]int{}, inherited: map[edge]bool{}}
	for _, q := range saves {
		edit := q.edit
		for part := range edit.come.parts() {
			t.gained[part]++
		}
		for part := range edit.gone.parts() {
			t.lost[part]++
		}
		for _, v := range slices.Concat(edit.come.vertices, changeOrNone(q.Oldest, q.Present).come.vertices) {
			t.inherited[edge{v, v}] = false
		}
	}
	revived := map[edge]bool{}
	for deleted := range deletes {
		for _, v := range deleted.gone.vertices {
			part := edge{v, v}
			if _, matters := t.inherited[part]; matters {
				t.inherited[part] = true
				if t.gained[part] > 0 {
					revived[part] = true
				}
			}
		}
	}
	// A vertex that one of the features had until now is no sign of an old map.
	for i := 0; i < len(saves) && len(revived) > 0; i++ {
		for v := range outlineOf(saves[i].Present).steps() {
			delete(revived, edge{placeOf(v), placeOf(v)})
		}
	}
	t.someAreStale = len(revived) > 0
	t.someAreOldest = t.someAreStale
	return t
}

// evidence is what a saved shape has of an earlier change.
type evidence struct {
	// keepsSome says that it has a part which the change has brought, and handsOn that another feature has gained one from it.
	keepsSome, handsOn bool
	// newVertex says that one of those is a vertex which was first drawn in that change.
	newVertex bool
	// drops says that it lacks an edge of the change's which it has not merely cut, and no other feature has gained or lost too.
	drops bool
	// cutsAlone says that it has handed parts on, but does not fit the feature that has them.
	cutsAlone bool
	// hasAll says that it keeps or hands on every part, and that none is from a deleted feature.
	hasAll bool
	// undoes says that it has something as it was before the change, and oldVertex that this is a vertex.
	undoes, oldVertex bool
	// lacks holds the parts that the change has brought, and that the shape does not have.
	lacks []edge
}

// weigh compares the change from one shape to the next with a saved shape.
func (t *tally) weigh(before, next, saved string) (e evidence) {
	earlier, edit := changeOrNone(before, next), changeOrNone(next, saved)
	e.hasAll = len(earlier.come.edges) > 0
	for part := range earlier.come.parts() {
		keeps := !edit.gone.hasPart(part)
		handsOn := !keeps && t.gained[part] > 0 && !edit.come.hasPart(part)
		e.hasAll = e.hasAll && (keeps || handsOn) && !t.inherited[part]
		e.keepsSome = e.keepsSome || keeps
		e.handsOn = e.handsOn || handsOn
		e.newVertex = e.newVertex || (keeps || handsOn) && part.isVertex() && !t.inherited[part]
		if !keeps {
			e.lacks = append(e.lacks, part)
			e.drops = e.drops || !part.isVertex() && !handsOn && t.lost[part] < 2 && !slices.ContainsFunc(edit.come.vertices, part.passes)
		}
	}
	e.cutsAlone = e.handsOn && t.cutsAlone(edit)
	takesBack := false
	for part := range earlier.gone.parts() {
		switch {
		case !edit.come.hasPart(part):
		case t.lost[part] > 0 && !edit.gone.hasPart(part):
			// It has come from a neighbour in the same save, as when a split is merged again.
			takesBack = true
		default:
			e.undoes = true
			e.oldVertex = e.oldVertex || part.isVertex()
		}
	}
	e.undoes = e.undoes || e.lacks != nil && !takesBack && gainsByMerge(before, next, saved)
	return e
}

// cutsAlone reports whether a polygon has a new edge that no other has gained or lost too, and that is no stretch of an old one.
func (t *tally) cutsAlone(edit *Change) bool {
	return edit.IsOfAreas() && slices.ContainsFunc(edit.come.edges, func(part edge) bool {
		hasStretch := func(old edge) bool { return old.hasStretch(part) }
		return t.gained[part]+t.lost[part] < 2 && !slices.ContainsFunc(edit.gone.edges, hasStretch)
	})
}

// gainsByMerge reports whether a saved shape wholly lacks some stretch, ring or part that the change from before to next has made.
func gainsByMerge(before, next, saved string) bool {
	if before == "" || saved == "" {
		return false
	}
	return NewChange(saved, Prevail(before, saved, next)) != nil
}

// isProof reports whether the editor has seen a change. Snapping can copy a vertex into an old shape, so nothing may speak against it.
// Two people can also remove the same vertex, or merge the same features, so no other save may speak against lesser signs.
// To have handed parts on is such a sign only in a clean split, whose pieces fit each other.
func (t *tally) isProof(e evidence, isLatest bool) bool {
	isDisputed := t.someAreOldest || isLatest && t.someAreStale
	hasSome := e.keepsSome || e.handsOn && !e.drops && !e.cutsAlone
	return !e.undoes && (e.newVertex || e.hasAll && !t.someAreOldest || hasSome && !isDisputed)
}

func (e edge) hasStretch(part edge) bool { return e.passes(part[0]) && e.passes(part[1]) }
