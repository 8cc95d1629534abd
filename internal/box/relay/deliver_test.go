package relay_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel-sync/satchel/internal/box/relay"
)

func TestAnOriginalStaysUntilItsCopyIsCollected(t *testing.T) {
	s := newSite(t)
	sent := s.north.bundle(t, s.central, 1)
	s.stick.put(sent)
	s.tour(relay.Taken, relay.Published)
	s.restart()
	s.tour()
	s.stick.holds(sent)
	s.bucket.holds(sent)

	s.bucket.collect(sent)
	s.tour(relay.Delivered)
	s.stick.holds()
	s.cacheHolds()

	// If it turns up again, it is deleted and not carried a second time.
	s.stick.put(sent)
	s.tour(relay.Repeated)
	s.stick.holds()
	s.bucket.holds()
}

func TestAnotherStickInTheSamePlaceGetsItsOwnCopy(t *testing.T) {
	s := newSite(t)
	answer := s.central.bundle(t, s.north, 1)
	s.bucket.put(answer)
	s.tour(relay.Taken, relay.Published)

	// An empty stick has neither the copy nor the relay's mark.
	s.stick.collect(answer)
	check(t, os.Remove(filepath.Join(s.stick.root, ".satchel-drive")))
	s.tour(relay.Published)
	s.stick.holds(answer)
	s.bucket.holds(answer)
}

func TestADamagedCopyOnAStickIsWrittenAgain(t *testing.T) {
	s := newSite(t)
	answer := s.central.bundle(t, s.north, 1)
	s.bucket.put(answer)
	s.tour(relay.Taken, relay.Published)
	s.stick.put(damaged(answer))
	s.tour(relay.Published)
	s.stick.holds(answer)
}

func TestACopyFromAnotherRelayCountsAsThisOnes(t *testing.T) {
	s := newSite(t)
	sent := s.north.bundle(t, s.central, 1)
	s.stick.put(sent)
	s.bucket.put(sent)
	s.tour(relay.Taken)
	s.bucket.collect(sent)
	s.tour(relay.Delivered)
	s.stick.holds()
}
