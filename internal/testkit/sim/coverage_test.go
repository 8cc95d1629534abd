package sim

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// This file is a coverage of polygons as an editor with topological editing sees it. It shares no code with satchel, and its
// coordinates are whole numbers, so that every test of them is exact.

type corner struct{ x, y int64 }

// ring runs anticlockwise, and has its first corner only once.
type ring []corner

type coverage map[int64]ring

const (
	// A fresh coverage is so many squares wide and high, each with a corner at every tick along its sides.
	squares, side, tick = 3, 3 << 12, 1 << 12
	extent              = squares * side
)

func freshCoverage() coverage {
	c := coverage{}
	for n := range int64(squares * squares) {
		at, r := corner{n % squares * side, n / squares * side}, ring{}
		for _, step := range []corner{{tick, 0}, {0, tick}, {-tick, 0}, {0, -tick}} {
			for range side / tick {
				r, at = append(r, at), corner{at.x + step.x, at.y + step.y}
			}
		}
		c[n+1] = r
	}
	return c
}

func (r ring) at(i int) corner { return r[(i+len(r))%len(r)] }

// from returns the ring starting at a place.
func (r ring) from(i int) ring { return slices.Concat(r[i%len(r):], r[:i%len(r)]) }

// doubleArea is negative for a ring that runs clockwise.
func (r ring) doubleArea() (sum int64) {
	for i, p := range r {
		sum += turn(corner{}, p, r.at(i+1))
	}
	return sum
}

func turn(a, b, c corner) int64 { return (b.x-a.x)*(c.y-a.y) - (b.y-a.y)*(c.x-a.x) }

func lies(p, a, b corner) bool {
	return turn(a, b, p) == 0 && min(a.x, b.x) <= p.x && p.x <= max(a.x, b.x) && min(a.y, b.y) <= p.y && p.y <= max(a.y, b.y)
}

func (r ring) isValid() bool {
	for i, a := range r {
		b := r.at(i + 1)
		for j, c := range r {
			d := r.at(j + 1)
			crosses := turn(a, b, c)*turn(a, b, d) < 0 && turn(c, d, a)*turn(c, d, b) < 0
			if crosses || j != i && j != (i+1)%len(r) && lies(c, a, b) {
				return false
			}
		}
	}
	return len(r) >= 3 && r.doubleArea() > 0
}

func (p corner) isOnRim() bool { return p.x == 0 || p.y == 0 || p.x == extent || p.y == extent }

// fault returns a gap, an overlap or an invalid ring, or "".
func (c coverage) fault() string {
	edges, area := map[[2]corner]int{}, int64(0)
	for fid, r := range c {
		if !r.isValid() {
			return fmt.Sprint("polygon ", fid, " is invalid: ", r)
		}
		area += r.doubleArea()
		for i, p := range r {
			edges[[2]corner{p, r.at(i + 1)}]++
		}
	}
	for e, n := range edges {
		alongRim := e[0].isOnRim() && e[1].isOnRim() && (e[0].x == e[1].x && e[0].x%extent == 0 || e[0].y == e[1].y && e[0].y%extent == 0)
		if n > 1 || !alongRim && edges[[2]corner{e[1], e[0]}] != 1 {
			return fmt.Sprint("the edge ", e, " does not have one polygon on each side")
		}
	}
	if area != 2*extent*extent {
		return fmt.Sprint("the polygons cover ", area/2, " of ", extent*extent)
	}
	return ""
}

func (c coverage) fids() []int64 { return slices.Sorted(maps.Keys(c)) }

// move moves a corner in every polygon that has it, or with no place removes it.
func (c coverage) move(p corner, to ...corner) {
	for fid, r := range c {
		if i := slices.Index(r, p); i >= 0 {
			c[fid] = slices.Concat(r[:i], to, r[i+1:])
		}
	}
}

// divide adds a corner to the polygons on both sides of an edge.
func (c coverage) divide(a, b, p corner) {
	for fid, r := range c {
		for i := range r {
			if r[i] == a && r.at(i+1) == b || r[i] == b && r.at(i+1) == a {
				c[fid] = slices.Concat(r[:i+1], ring{p}, r[i+1:])
			}
		}
	}
}

// merge gives a polygon the ground of its neighbour across the edge from a place, if they share one stretch.
func (c coverage) merge(fid int64, i int) {
	r := c[fid].from(i)
	for _, other := range c.fids() {
		o := c[other]
		j := slices.Index(o, r[0])
		if other == fid || j < 0 || o.at(j-1) != r[1] {
			continue
		}
		for o = o.from(j); r.at(-1) == o[1]; {
			r, o = r.from(len(r)-1), o.from(1)
		}
		shared := 1
		for shared+1 < min(len(r), len(o)) && r[shared+1] == o.at(-shared-1) {
			shared++
		}
		c[fid] = slices.Concat(r[shared:], o[:len(o)-shared])
		delete(c, other)
		return
	}
}

// split cuts a polygon between two of its corners. The new one has the number 0.
func (c coverage) split(fid int64, a, b corner) {
	r := c[fid].from(slices.Index(c[fid], a))
	j := slices.Index(r, b)
	c[fid], c[0] = slices.Clone(r[:j+1]), append(slices.Clone(r[j:]), a)
}

// edited returns the coverage after one edit that leaves it whole, and the edit's name.
func (c coverage) edited(chance *rand.Rand) (coverage, string) {
	for {
		next := maps.Clone(c)
		fid := c.fids()[chance.IntN(len(c))]
		r := c[fid]
		i, j := chance.IntN(len(r)), chance.IntN(len(r))
		near := func(p corner) corner {
			return corner{p.x + chance.Int64N(tick) - tick/2, p.y + chance.Int64N(tick) - tick/2}
		}
		middle := func(i int) corner { return corner{(r[i].x + r.at(i+1).x) / 2, (r[i].y + r.at(i+1).y) / 2} }
		name := []string{"moved", "moved", "moved", "added", "removed", "merged", "split", "cut"}[chance.IntN(8)]
		switch name {
		case "moved":
			next.move(r[i], near(r[i]))
		case "added":
			next.divide(r[i], r.at(i+1), near(middle(i)))
		case "removed":
			next.move(r[i])
		case "merged":
			next.merge(fid, i)
		case "split":
			next.split(fid, r[i], r[j])
		case "cut":
			next.divide(r[i], r.at(i+1), middle(i))
			next.divide(r[j], r.at(j+1), middle(j))
			next.split(fid, middle(i), middle(j))
		}
		if next.fault() == "" && !maps.EqualFunc(c, next, slices.Equal) {
			return next, name
		}
	}
}

// blob returns a ring as a GeoPackage holds it. Like editors, it starts anywhere, and now and then runs the other way.
func (r ring) blob(chance *rand.Rand) []byte {
	r = r.from(chance.IntN(len(r)))
	if chance.IntN(4) == 0 {
		slices.Reverse(r)
	}
	blob := binary.LittleEndian.AppendUint32([]byte("GP\x00\x01\xe6\x10\x00\x00\x01\x03\x00\x00\x00\x01\x00\x00\x00"), uint32(len(r)+1))
	for _, p := range append(r, r[0]) {
		blob = binary.LittleEndian.AppendUint64(blob, math.Float64bits(float64(p.x)))
		blob = binary.LittleEndian.AppendUint64(blob, math.Float64bits(float64(p.y)))
	}
	return blob
}

// ringOf reads the WKB of a polygon with no holes.
func ringOf(t *testing.T, wkb []byte) (r ring) {
	for rest := wkb[13 : len(wkb)-16]; len(rest) > 0; rest = rest[16:] {
		x, y := math.Float64frombits(binary.LittleEndian.Uint64(rest)), math.Float64frombits(binary.LittleEndian.Uint64(rest[8:]))
		if x != math.Trunc(x) || y != math.Trunc(y) {
			t.Fatalf("nobody drew (%g %g)", x, y)
		}
		r = append(r, corner{int64(x), int64(y)})
	}
	if r.doubleArea() < 0 {
		slices.Reverse(r)
	}
	return r
}

func readCoverage(t *testing.T, db *sql.DB) coverage {
	c := coverage{}
	for _, row := range query(t, db, "SELECT fid, geom FROM parcel") {
		fid, err := strconv.ParseInt(row[0], 10, 64)
		must(t, err)
		blob := []byte(row[1])
		c[fid] = ringOf(t, blob[8+32*int(blob[3]>>1&1):])
	}
	return c
}
