package reshape

import (
	"iter"
	"slices"
)

// An editor that stays open may have drawn on a shape that has since been replaced, or on its replacement. The drawing itself tells
// which, since only the replacement has all that came in.

// Save is a shape that an editor has saved, with those on which it may have been drawn. Any may be empty.
type Save struct {
	// Oldest is the first that the editor can have had, and Previous the one that Present has replaced.
	Oldest, Previous, Present string
	Saved                     string
	// IsNew says that the feature has come in since the editor opened.
	IsNew bool
}

// Origin is what a [Save] was drawn on.
type Origin struct {
	// Shape is the save's Oldest, unless there is proof of a later one.
	Shape string
	// Unclear says that the save has some of what has come in since that shape, and lacks some or clashes with it.
	Unclear bool
}

// version is a shape that a save may have been drawn on, with the evidence that its editor has seen the change which led to it.
type version struct {
	shape string
	evidence
}

// inquiry is the search for one save's origin.
type inquiry struct {
	Save
	// edit leads from the present shape to the saved one.
	edit *Change
	// versions starts with the oldest, and seen is the place of the last that the editor is known to have had.
	versions []version
	seen     int
	// disputed is the place of the last version of which a neighbour vouches for only some.
	disputed int
}

// Origins returns that of each of some saves. They must be given together, since one can vouch for its neighbour.
// deletes are those of the features that have gone since the editor opened.
func Origins(saves []Save, deletes iter.Seq[*Change]) []Origin {
	inquiries := make([]*inquiry, len(saves))
	for i, s := range saves {
		inquiries[i] = &inquiry{Save: s, edit: changeOrNone(s.Present, s.Saved)}
	}
	all := newTally(inquiries, deletes)
	for _, q := range inquiries {
		q.weighVersions(all)
	}
	for _, q := range inquiries {
		for i, v := range q.versions {
			if all.isProof(v.evidence, i == len(q.versions)-1) {
				q.seen = i
			}
		}
		// An editor who saves a shape has had another. The seal takes every cell so, and the search for rifts must agree with it.
		if q.seen+1 < len(q.versions) && q.Saved == q.versions[q.seen].shape {
			q.seen++
		}
	}
	vouch(inquiries)
	origins := make([]Origin, len(saves))
	for i, q := range inquiries {
		shape := q.versions[q.seen].shape
		since := all.weigh(shape, q.Present, q.Saved)
		isMixed := since.keepsSome && (since.undoes || Yield(shape, q.Saved, q.Present, nil) != q.Present)
		origins[i] = Origin{Shape: shape, Unclear: isMixed || q.disputed > q.seen}
	}
	return origins
}

func (q *inquiry) weighVersions(all *tally) {
	q.versions = []version{{shape: q.Oldest}}
	for _, shape := range []string{q.Previous, q.Present} {
		if last := q.versions[len(q.versions)-1].shape; shape != last {
			found := all.weigh(last, shape, q.Saved)
			if last == q.Oldest {
				all.someAreOldest = all.someAreOldest || found.oldVertex
			} else {
				// A later change can bring back some of the oldest shape, so whoever has seen it must have seen both.
				both := all.weigh(q.Oldest, shape, q.Saved)
				found.undoes = found.undoes || both.undoes
				found.oldVertex = found.oldVertex || both.oldVertex
			}
			q.versions = append(q.versions, version{shape: shape, evidence: found})
			all.someAreStale = all.someAreStale || found.oldVertex
		}
	}
}

// released yields the parts that came in, and that the editor is known to have had and let go of.
func (q *inquiry) released(yield func(edge) bool) {
	origin := q.versions[q.seen].shape
	cameIn := changeOrNone(q.Oldest, origin).come
	for part := range changeOrNone(origin, q.Saved).gone.parts() {
		if (q.IsNew || cameIn.hasPart(part)) && !yield(part) {
			return
		}
	}
}

// vouch takes a version as seen if a save lacks some of it only because a neighbour's editor has let go of that too.
func vouch(inquiries []*inquiry) {
	type claim struct {
		*inquiry
		version int
	}
	claims := map[edge][]claim{}
	for _, q := range inquiries {
		for i, v := range q.versions {
			// Nothing tells how much of a deleted feature its editor had, unless its neighbours account for all of it.
			if v.oldVertex || q.Saved == "" && v.drops {
				continue
			}
			for _, part := range v.lacks {
				claims[part] = append(claims[part], claim{inquiry: q, version: i})
			}
		}
	}
	released := map[edge]bool{}
	isUnexplained := func(part edge) bool { return !part.isVertex() && !released[part] }
	vouchers := slices.Clone(inquiries)
	for next := 0; next < len(vouchers); next++ {
		for part := range vouchers[next].released {
			released[part] = true
			for _, c := range claims[part] {
				switch v := c.versions[c.version]; {
				case c.version <= c.seen:
				case v.undoes && slices.ContainsFunc(v.lacks, isUnexplained):
					if !part.isVertex() {
						c.disputed = max(c.disputed, c.version)
					}
				default:
					c.seen = c.version
					vouchers = append(vouchers, c.inquiry)
				}
			}
		}
	}
}

func changeOrNone(before, after string) *Change {
	if c := NewChange(before, after); c != nil {
		return c
	}
	return &Change{}
}

// parts yields the edges, and each vertex as an edge of no length.
func (t trace) parts() iter.Seq[edge] {
	return func(yield func(edge) bool) {
		for _, v := range t.vertices {
			if !yield(edge{v, v}) {
				return
			}
		}
		slices.Values(t.edges)(yield)
	}
}

func (t trace) hasPart(part edge) bool {
	if part.isVertex() {
		return t.has(part[0])
	}
	return t.hasEdge(part)
}

func (e edge) isVertex() bool { return e[0] == e[1] }
