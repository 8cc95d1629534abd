package pieces

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Alignment says where the pieces of a file probably were in an earlier version of it.
type Alignment struct {
	earlier, later List
	// earlierAt and laterAt have the offset of each piece.
	earlierAt, laterAt []int64
	// anchors are the places of the later pieces whose landmarks the earlier version has once. shifts has, for each,
	// how much further on that was then.
	anchors []int
	shifts  []int64
}

func offsets(list List) (all []int64) {
	var offset int64
	for _, p := range list {
		all = append(all, offset)
		offset += int64(p.Size)
	}
	return all
}

// Align compares two versions by their landmarks.
func Align(earlier, later List) *Alignment {
	a := &Alignment{earlier: earlier, later: later, earlierAt: offsets(earlier), laterAt: offsets(later)}
	marks := map[uint32][]int64{}
	for i, p := range earlier {
		marks[p.Mark] = append(marks[p.Mark], a.earlierAt[i]+int64(p.At))
	}
	for i, p := range later {
		if was := marks[p.Mark]; len(was) == 1 {
			a.anchors = append(a.anchors, i)
			a.shifts = append(a.shifts, was[0]-a.laterAt[i]-int64(p.At))
		}
	}
	return a
}

// Bases returns the earlier pieces that are likeliest to share bytes with the later one at a place. An edit may have
// shifted a part of it, so the shifts of the anchors on either side are tried too.
func (a *Alignment) Bases(place int) (bases List) {
	const slack, mostBytes = 16 << 10, window - 2*MaxSize
	next, own := slices.BinarySearch(a.anchors, place)
	order := []int{next - 1, next}
	if own {
		order = []int{next, next - 1, next + 1}
	}
	var shifts []int64
	for _, i := range order {
		if i >= 0 && i < len(a.shifts) {
			shifts = append(shifts, a.shifts[i])
		}
	}
	if shifts == nil {
		shifts = []int64{0}
	}
	for _, shift := range shifts {
		from := a.laterAt[place] + shift - slack
		to := from + int64(a.later[place].Size) + 2*slack
		after, _ := slices.BinarySearch(a.earlierAt, from+1)
		for i := max(after-1, 0); i < len(a.earlier) && a.earlierAt[i] < to; i++ {
			if len(bases) < wire.MaxPatchBases && bases.Size() < mostBytes && !slices.Contains(bases, a.earlier[i]) {
				bases = append(bases, a.earlier[i])
			}
		}
	}
	return bases
}
