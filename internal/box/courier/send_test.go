package courier

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/satchel-sync/satchel/transport"
)

func TestOnlyABundleOverMaxSizeIsCutIntoParts(t *testing.T) {
	for size, want := range map[int]string{
		100: "[a.satchel]",
		101: "[a.satchel.000000000000-of-101 a.satchel.000000000100-of-101]",
		300: "[a.satchel.000000000000-of-300 a.satchel.000000000100-of-300 a.satchel.000000000200-of-300]",
	} {
		box := newMemoryBox()
		c := onDrive(t, box)
		c.MaxSize = 100
		check(t, c.Send(t.Context(), "a.satchel", section(noise(size)), nil))
		equal(t, "files", box.names(), want)
		holdsWhole(t, c, noise(size))
	}
}

func TestAFailedSendLeavesItsPartsOnlyOnALink(t *testing.T) {
	full := errors.New("no room")
	leftBy := func(open func(*testing.T, transport.Box) *Courier) []string {
		box := newMemoryBox()
		box.fault = failCall(2, full)
		c := open(t, box)
		c.MaxSize = 100
		if err := c.Send(t.Context(), northBundle, section(noise(300)), nil); !errors.Is(err, full) {
			t.Errorf("got %v, want the box's error", err)
		}
		return box.names()
	}
	equal(t, "on a drive", leftBy(onDrive), "[]")
	equal(t, "on a link", leftBy(onLink), "[north/up/a.satchel.000000000000-of-300]")
}

func TestAnUploadResumesWithPiecesOfTheLastSize(t *testing.T) {
	box := newMemoryBox()
	data := noise(500_000)
	box.addPart(northBundle, data, 0, 200_000)
	c := onLink(t, box)
	check(t, c.Send(t.Context(), northBundle, section(data), list(t, c)))
	equal(t, "puts", box.puts, "[{200000 200000} {400000 100000}]")
	holdsWhole(t, c, data)
}

func TestAnUploadDoesNotResumeFromABundleOfAnotherSize(t *testing.T) {
	box := newMemoryBox()
	box.addPart(northBundle, noise(400), 0, 200)
	c := onLink(t, box)
	check(t, c.Send(t.Context(), northBundle, section(noise(500)), list(t, c)))
	equal(t, "puts", box.puts, "[{0 500}]")
}

func TestACutUploadGoesOnInSmallerPieces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := newMemoryBox()
		box.fault = failCall(1, transport.ErrInterrupted)
		data := noise(800_000)
		c := onLink(t, box)
		check(t, c.Send(t.Context(), northBundle, section(data), nil))
		equal(t, "puts", box.puts, "[{0 800000} {0 200000} {200000 200000} {400000 200000} {600000 200000}]")
		holdsWhole(t, c, data)
	})
}
