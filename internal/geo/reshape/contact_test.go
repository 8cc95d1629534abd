package reshape

import (
	"fmt"
	"math"
	"testing"

	sf "github.com/peterstace/simplefeatures/geom"
)

func TestAStrayVertexHidesNoOldRim(t *testing.T) {
	polygon := func(xy ...float64) string {
		ring := sf.NewLineString(sf.NewSequence(append(xy, xy[0], xy[1]), sf.DimXY))
		return string(sf.NewPolygon([]sf.LineString{ring}).AsBinary())
	}
	for _, stray := range []float64{77, math.NaN(), math.Inf(1), math.Inf(-1), 1e12, math.MaxFloat32, -math.MaxFloat32, 1e300} {
		t.Run(fmt.Sprint(stray), func(t *testing.T) {
			before, after := polygon(0, 0, stray, -1, 4, 0, 4, 4, 2, 4, 0, 4), polygon(0, 0, stray, -1, 4, 0, 4, 4, 2, 5, 0, 4)
			north := polygon(0, 4, 2, 4, 4, 4, 4, 8, stray, 9, 0, 8)
			contacts := NewDrawn([]*Change{NewChange("", north)}).AlongLost(NewChange(before, after))
			if len(contacts) != 2 {
				t.Fatalf("got %d contacts, want 2", len(contacts))
			}
			cover := NewCover(contacts)
			cover.Add(after, func(Contact) bool { return true })
			if cover.Has(0) || cover.Has(1) {
				t.Error("the moved outline covers its old course")
			}
		})
	}
}
