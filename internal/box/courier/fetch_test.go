package courier

import (
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"

	"github.com/satchel-sync/satchel/transport"
)

func TestTheNextRunResumesADownload(t *testing.T) {
	box := newMemoryBox()
	data := noise(100)
	box.addPart(northBundle, data, 0, 60)
	box.addPart(northBundle, data, 60, 100)
	killed := errors.New("killed")
	box.fault = failCall(2, killed)
	first := onLink(t, box)
	if _, err := fetch(t, first, onlyBundle(t, first)); !errors.Is(err, killed) {
		t.Fatalf("got %v, want the box's error", err)
	}
	holdsWhole(t, New(first.Box, first.spool), data)
	equal(t, "reads", box.opens, "[{0 60} {60 40} {60 40}]")
}

func TestACutDownloadGoesOnInSmallerPieces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := newMemoryBox()
		box.files[northBundle] = noise(800_000)
		box.fault = failCall(1, transport.ErrInterrupted)
		holdsWhole(t, onLink(t, box), noise(800_000))
		equal(t, "reads", box.opens, "[{0 800000} {0 200000} {200000 200000} {400000 200000} {600000 200000}]")
	})
}

func TestABundleIsDownloadedOnceUntilItIsForgotten(t *testing.T) {
	box := newMemoryBox()
	box.files[northBundle] = noise(100)
	c := onLink(t, box)
	holdsWhole(t, c, noise(100))
	holdsWhole(t, c, noise(100))
	equal(t, "reads", len(box.opens), "1")
	c.Forget(onlyBundle(t, c))
	holdsWhole(t, c, noise(100))
	equal(t, "reads after Forget", len(box.opens), "2")
}

func TestAFileThatShrankSinceTheListingCountsAsGone(t *testing.T) {
	box := newMemoryBox()
	box.files[northBundle] = noise(100)
	c := onDrive(t, box)
	listed := onlyBundle(t, c)
	box.files[northBundle] = noise(99)
	if _, err := fetch(t, c, listed); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}
