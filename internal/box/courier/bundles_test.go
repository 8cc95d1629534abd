package courier

import (
	"fmt"
	"testing"

	"github.com/satchel-sync/satchel/internal/box/layout"
)

func TestOverlappingPartsJoin(t *testing.T) {
	box := newMemoryBox()
	data := noise(100)
	box.addPart(northBundle, data, 0, 60)
	box.addPart(northBundle, data, 20, 40)
	box.addPart(northBundle, data, 50, 100)
	holdsWhole(t, onDrive(t, box), data)
	holdsWhole(t, onLink(t, box), data)
}

func TestABundleIsPresentUpToItsFirstGap(t *testing.T) {
	for missing, want := range map[int64]string{0: "0 false", 30: "30 false", 60: "60 false"} {
		box := newMemoryBox()
		for start := int64(0); start < 90; start += 30 {
			if start != missing {
				box.addPart(northBundle, noise(90), start, start+30)
			}
		}
		b := onlyBundle(t, onDrive(t, box))
		equal(t, "bytes present, and whole", fmt.Sprint(b.Present, b.Whole()), want)
	}
}

func TestPartsInSeveralFoldersJoinOnlyOnADrive(t *testing.T) {
	box := newMemoryBox()
	data := noise(100)
	box.addPart("second/a.satchel", data, 0, 50)
	box.addPart("first/A.SATCHEL", data, 50, 100)
	holdsWhole(t, onDrive(t, box), data)
	equal(t, "bundles on a link", len(list(t, onLink(t, box))), "2")
}

func TestWhatAListingCovers(t *testing.T) {
	box := newMemoryBox()
	for _, name := range []string{northBundle, "south/up/b.satchel", "central/down/c" + layout.RevocationsSuffix} {
		box.files[name] = noise(1)
	}
	count := func(bundles []Bundle, err error) int {
		check(t, err)
		return len(bundles)
	}
	c := onLink(t, box)
	equal(t, "all files", count(c.Files(t.Context(), "")), "3")
	equal(t, "all bundles", count(c.Bundles(t.Context(), "")), "2")
	equal(t, "one unit's, on a link", count(c.Bundles(t.Context(), "north")), "1")
	equal(t, "one unit's, on a drive", count(onDrive(t, box).Bundles(t.Context(), "north")), "2")
	c.Wide = true
	equal(t, "one unit's, in a wide listing", count(c.Bundles(t.Context(), "north")), "2")
}

func TestThePartWithTheLabelIsRemovedLast(t *testing.T) {
	box := newMemoryBox()
	box.addPart("a.satchel", noise(9), 0, 5)
	box.addPart("a.satchel", noise(9), 5, 9)
	c := onDrive(t, box)
	check(t, c.Remove(t.Context(), onlyBundle(t, c)))
	equal(t, "deleted", box.deleted, "[a.satchel.000000000005-of-9 a.satchel.000000000000-of-9]")
}
