package changes

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	sf "github.com/peterstace/simplefeatures/geom"

	"github.com/satchel-sync/satchel/internal/geo/crs"
	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Ruler tells how geometries of one coordinate system have changed.
type Ruler struct {
	// system is nil if it is not known where on Earth the coordinates are.
	system *crs.System
}

// NewRuler returns the ruler for a system.
func NewRuler(c wire.CRS) Ruler {
	system, err := crs.Open(c)
	if err != nil {
		return Ruler{}
	}
	return Ruler{system: system}
}

// distance is in metres, or else in the map's units.
func (r Ruler) distance(a, b geom.Vertex) float64 {
	from, to := sf.XY{X: a.X, Y: a.Y}, sf.XY{X: b.X, Y: b.Y}
	if r.system == nil {
		return to.Sub(from).Length()
	}
	return crs.Around(r.system.ToLonLat(from)).Flatten(r.system.ToLonLat(to)).Length()
}

func (r Ruler) length(d float64) string {
	switch {
	case math.IsNaN(d) || math.IsInf(d, 0):
		return "an unknown distance"
	case r.system == nil:
		return fmt.Sprintf("%.3g map units", d)
	case d < 0.001:
		return "under 1 mm"
	case d < 0.995:
		return humanize.FtoaWithDigits(math.Round(d*1000)/10, 1) + " cm"
	case d < 999.5:
		return humanize.FtoaWithDigits(math.Round(d*10)/10, 1) + " m"
	}
	return humanize.CommafWithDigits(math.Round(d/100)/10, 1) + " km"
}

// Words says how a geometry has changed, as in "3 vertices moved, up to 4.2 m". It is empty if that has not changed.
func (r Ruler) Words(before, after wire.Value) string {
	if before == after || before.Kind == wire.Unset || after.Kind == wire.Unset {
		return ""
	}
	was, errWas := geom.Dissect(before.Data)
	now, errNow := geom.Dissect(after.Data)
	switch {
	case len(now.Lines) == 0 || errNow != nil:
		return "shape removed"
	case len(was.Lines) == 0 || errWas != nil:
		return "drawn as a " + geom.Sketch([]byte(after.Data))
	case before.Num != after.Num:
		return "given another coordinate system"
	case after.Num > 0:
		r = NewRuler(crs.EPSG(int32(after.Num)))
	}
	var parts []string
	if was.Type != now.Type {
		parts = append(parts, "became a "+strings.ToLower(geom.Name(now.Type)))
	}
	if more := len(now.Lines) - len(was.Lines); more > 0 {
		parts = append(parts, counted(more, "part or ring", "parts or rings")+" added")
	} else if more < 0 {
		parts = append(parts, counted(-more, "part or ring", "parts or rings")+" removed")
	}
	parts = append(parts, r.vertexWords(was.Vertices(), now.Vertices())...)
	if parts == nil {
		return "the same vertices, joined in another order"
	}
	return strings.Join(parts, "; ")
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + many
}

func vertices(n int) string { return counted(n, "vertex", "vertices") }

func (r Ruler) vertexWords(was, now []geom.Vertex) (parts []string) {
	gone, come := without(was, now), without(now, was)
	if isShifted(was, now) && len(gone) > 0 {
		return []string{"moved " + r.length(r.distance(was[0], now[0]))}
	}
	if moved := min(len(gone), len(come)); moved == 1 {
		parts = append(parts, "1 vertex moved "+r.length(r.farthest(gone, come)))
	} else if moved > 1 {
		parts = append(parts, vertices(moved)+" moved, up to "+r.length(r.farthest(gone, come)))
	}
	if more := len(now) - len(was); more > 0 {
		parts = append(parts, vertices(more)+" added")
		if d := r.outside(was, come); d > 0 {
			parts = append(parts, "reaches "+r.length(d)+" further")
		}
	} else if more < 0 {
		parts = append(parts, vertices(-more)+" removed")
	}
	if n := raised(was, now); n > 0 {
		parts = append(parts, "height or measure changed at "+vertices(n))
	}
	return parts
}

// outside returns how far some vertices lie beyond the extent of others.
func (r Ruler) outside(extent, some []geom.Vertex) (most float64) {
	low, high := extent[0], extent[0]
	for _, v := range extent {
		low.X, low.Y, high.X, high.Y = min(low.X, v.X), min(low.Y, v.Y), max(high.X, v.X), max(high.Y, v.Y)
	}
	for _, v := range some {
		most = max(most, r.distance(v, geom.Vertex{X: min(max(v.X, low.X), high.X), Y: min(max(v.Y, low.Y), high.Y)}))
	}
	return most
}

func flat(v geom.Vertex) geom.Vertex { return geom.Vertex{X: v.X, Y: v.Y} }

// without returns the vertices of a at whose places b has none left.
func without(a, b []geom.Vertex) (rest []geom.Vertex) {
	places := map[geom.Vertex]int{}
	for _, v := range b {
		places[flat(v)]++
	}
	for _, v := range a {
		if places[flat(v)]--; places[flat(v)] < 0 {
			rest = append(rest, v)
		}
	}
	return rest
}

// raised counts the vertices that have stayed in their places, with another Z or M.
func raised(was, now []geom.Vertex) (n int) {
	had := map[geom.Vertex]bool{}
	places := map[geom.Vertex]bool{}
	for _, v := range was {
		had[v], places[flat(v)] = true, true
	}
	for _, v := range now {
		if places[flat(v)] && !had[v] && !math.IsNaN(v.Z+v.M) {
			n++
		}
	}
	return n
}

// isShifted reports whether every vertex has moved alike.
func isShifted(was, now []geom.Vertex) bool {
	if len(was) != len(now) {
		return false
	}
	dx, dy := now[0].X-was[0].X, now[0].Y-was[0].Y
	for i := range was {
		if math.Hypot(now[i].X-was[i].X-dx, now[i].Y-was[i].Y-dy) > math.Hypot(dx, dy)/1000 {
			return false
		}
	}
	return true
}

// farthest returns the longest move. As many vertices are paired in order. Otherwise each of the fewer is paired with the
// nearest of those that lie about as far along.
func (r Ruler) farthest(a, b []geom.Vertex) (most float64) {
	if len(a) > len(b) {
		a, b = b, a
	}
	const reach = 500
	for i, v := range a {
		near := b[i : i+1]
		if len(a) != len(b) {
			about := i * len(b) / len(a)
			near = b[max(about-reach, 0):min(about+reach, len(b))]
		}
		nearest := slices.MinFunc(near, func(p, q geom.Vertex) int {
			return cmp.Compare(math.Hypot(p.X-v.X, p.Y-v.Y), math.Hypot(q.X-v.X, q.Y-v.Y))
		})
		most = max(most, r.distance(v, nearest))
	}
	return most
}

// Excerpts cuts texts to about width characters each, so that the first place in which each differs from another shows.
func Excerpts(width int, texts ...string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		at := 0
		for _, other := range texts {
			if other != text {
				at = max(at, commonLength(text, other))
			}
		}
		// The common start may end within a character.
		start := []rune(strings.ToValidUTF8(text[:at], ""))
		all := []rune(text)
		from := 0
		if len(all) > width && len(start) > width*2/3 {
			from = len(start) - width/3
			out[i] = "..."
		}
		out[i] += string(all[from:min(from+width, len(all))])
		if from+width < len(all) {
			out[i] += "..."
		}
	}
	return out
}

func commonLength(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
