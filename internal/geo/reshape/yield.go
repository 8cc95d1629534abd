package reshape

import (
	"maps"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// Prevail returns mine with those of their changes to base that do not clash with it.
func Prevail(base, mine, theirs string) string {
	merged, _ := Merge(base, mine, Yield(base, mine, theirs, nil)) // Yield has left only what merges
	return merged
}

// Yield returns theirs without the hunks and members that clash with mine, or that touch a vertex of undone, which may be
// nil. [Merge] then succeeds with it. If only undoing all of theirs achieves that, it returns base.
func Yield(base, mine, theirs string, undone *Change) string {
	return YieldRuns(base, mine, theirs, undone.Touched())
}

// YieldRuns is [Yield] for the runs that are picked, or for none if that is nil.
func YieldRuns(base, mine, theirs string, picked Runs) string {
	if theirs == base || theirs == mine {
		return theirs
	}
	b, m, t, ok := splitAll(base, mine, theirs)
	if !ok || isMovedWhole(b, t) {
		if mine == base && (picked == nil || !picked(changeOrNone(base, theirs).asRun())) {
			return theirs
		}
		return base
	}
	without := func(others Runs) (string, bool) {
		kept := theirs
		if share, dropped := yieldParts(b, m, t, picked.or(others)); dropped {
			if !isWhole(share) {
				return base, false
			}
			kept = share.Join()
		}
		merged, ok := Merge(base, mine, kept)
		if !ok || b.Type == geom.Polygon && kept != theirs && isSpoilt(base, mine, theirs, kept, merged) {
			return base, false
		}
		return kept, true
	}
	if kept, ok := without(nil); ok || b.Type != geom.Polygon {
		return kept
	}
	return salvage(base, mine, theirs, without)
}

// isSpoilt reports whether to keep only a share of their valid polygon makes it invalid. merged is that share with mine.
func isSpoilt(base, mine, theirs, share, merged string) bool {
	if isValid(share) || !isValid(theirs) {
		return false
	}
	// Both may have repaired the base. The share then lacks their repair, and gets mine.
	return isValid(base) || isValid(mine) && !isValid(merged)
}

// YieldGround returns theirs without the runs that [Trade] with undone.
func YieldGround(base, mine, theirs string, undone *Change) string {
	// A trade is found by a few places, so what is left may show another.
	for size := math.MaxInt; ; {
		left := NewChange(base, theirs)
		if left == nil || theirs == mine || !Trade(undone, left) {
			return theirs
		}
		// No run accounts for this trade, so only to undo all of them ends it.
		if left.size() >= size {
			return base
		}
		size = left.size()
		theirs = YieldRuns(base, mine, theirs, left.tradedWith(undone))
	}
}

// yieldParts returns the share of theirs that stays, and whether that is less than all.
func yieldParts(base, mine, theirs geom.Parts, picked Runs) (share geom.Parts, dropped bool) {
	y := &yielder{stride: stride(base.VertexSize()), picked: picked}
	yieldOne := y.line
	if base.Type == geom.Polygon {
		yieldOne = y.polygon
	}
	// What goes may take the other half of a split or a join along, and that the half of another.
	for strays := map[edge]bool{}; ; {
		share = theirs
		share.Members = y.members(base.Members, mine.Members, theirs.Members, yieldOne)
		share.Multi = share.Multi || len(share.Members) > 1
		if !y.dropped || changesOnePath(base, theirs) {
			return share, y.dropped
		}
		found, known := y.strays(base, theirs, share), len(strays)
		if len(found) == 0 {
			return share, true
		}
		// The runs at these have gone already, so only to undo all of them puts the count right.
		if maps.Copy(strays, found); len(strays) == known {
			return base, true
		}
		y.picked = picked.or(func(r run) bool { return r.gone.hasAny(strays) || r.come.hasAny(strays) })
	}
}

type yielder struct {
	stride
	picked Runs
	// dropped says that something of theirs was left out.
	dropped bool
}

// picks asks about a run, given the vertices before and after it that stay. Any of the four paths may be empty.
func (y *yielder) picks(before, gone, come, after string) bool {
	return y.picked != nil && y.picked(run{gone: y.stretch(before, gone, after), come: y.stretch(before, come, after)})
}

// picksMember asks about a run that is a whole member. Either side may be nil.
func (y *yielder) picksMember(gone, come geom.Member) bool {
	return y.picked != nil && y.picked(run{gone: y.traceOf(gone), come: y.traceOf(come)})
}

func (y *yielder) members(base, mine, theirs []geom.Member, yieldOne func(b, m, t geom.Member) geom.Member) []geom.Member {
	ours, others := y.pair(base, mine), y.pair(base, theirs)
	moved := y.withMoves(base, others)
	kept := make([]geom.Member, len(base))
	// Beside an added member, one that both edits lack may have been moved by either.
	onlyRemovals := len(ours.added()) == 0 && len(others.added()) == 0
	var restored []geom.Member
	for i, was := range base {
		m, t, heir := ours.versionOf(i), others.versionOf(i), moved.versionOf(i)
		switch {
		case slices.Equal(t, was):
			kept[i] = t
		case t != nil && m != nil:
			kept[i] = yieldOne(was, m, t)
		case (slices.Equal(m, was) || m == nil && t == nil && onlyRemovals) && !y.picksMember(was, heir):
			kept[i] = heir
		case heir != nil:
			kept[i], y.dropped = was, true
		default:
			restored, y.dropped = append(restored, was), true
		}
	}
	out := moved.arrange(kept, func(added geom.Member) bool {
		goes := y.picksMember(nil, added)
		y.dropped = y.dropped || goes
		return !goes
	})
	return append(out, restored...)
}

func (y *yielder) line(base, mine, theirs geom.Member) geom.Member {
	return geom.Member{y.path(base[0], mine[0], theirs[0], false)}
}

func (y *yielder) ring(base, mine, theirs geom.Member) geom.Member {
	return geom.Member{y.path(base[0], mine[0], theirs[0], true)}
}

func (y *yielder) polygon(base, mine, theirs geom.Member) geom.Member {
	holes := y.members(holesOf(base), holesOf(mine), holesOf(theirs), y.ring)
	return append(y.ring(base, mine, theirs), slices.Concat(holes...)...)
}

func (y *yielder) path(base, mine, theirs string, ring bool) string {
	a, ok := y.align(base, mine, theirs, ring)
	if !ok && (theirs == base || mine == base && !y.picks("", base, theirs, "")) {
		return theirs
	}
	if !ok {
		y.dropped = true
		return base
	}
	kept := slices.DeleteFunc(slices.Clone(a.theirs.hunks), func(h hunk) bool {
		_, clashes := a.mine.meets(h)
		before, after := y.cut(a.base, max(h.from-1, 0), h.from), y.cut(a.base, h.to, min(h.to+1, y.len(a.base)))
		return clashes || y.picks(before, y.cut(a.base, h.from, h.to), h.with, after)
	})
	if len(kept) == len(a.theirs.hunks) {
		return theirs
	}
	y.dropped = true
	return a.apply(kept, a.theirs.reversed)
}
