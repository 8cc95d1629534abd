package relay_test

import (
	"slices"
	"testing"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/relay"
)

func damaged(f file) file {
	f.data = slices.Clone(f.data)
	f.data[len(f.data)-1] ^= 1
	return f
}

// part returns the bytes of f from start up to end, under a part's name.
func part(f file, start, end int64) file {
	f.name = layout.Part{Bundle: f.name, Offset: start, Total: f.size()}.Name()
	f.data = f.data[start:end]
	return f
}

func TestARefusedBundleIsReportedOnceAndStaysOnTheStick(t *testing.T) {
	for outcome, spoil := range map[relay.Outcome]func(s *site, sound file) file{
		relay.Forged:     func(_ *site, sound file) file { return damaged(sound) },
		relay.Incomplete: func(_ *site, sound file) file { return part(sound, 0, 100) },
		relay.Misplaced:  func(s *site, _ file) file { return s.north.bundle(s.t, s.south, 1) },
		relay.Foreign: func(s *site, _ file) file {
			other := newCentral()
			return other.invite(s.t, 1, "north").bundle(s.t, other, 1)
		},
		relay.Oversized: func(s *site, sound file) file {
			s.MaxSize = sound.size() - 1
			return sound
		},
	} {
		t.Run(string(outcome), func(t *testing.T) {
			s := newSite(t)
			bad := spoil(s, s.north.bundle(t, s.central, 1))
			s.stick.put(bad)
			s.tour(outcome)
			s.tour()
			s.stick.holds(bad)
			s.cacheHolds()
			s.bucket.holds()
		})
	}
}

func TestInABucketADamagedBundleIsDeletedAndAMisplacedOneStays(t *testing.T) {
	s := newSite(t)
	s.bucket.put(damaged(s.central.bundle(t, s.north, 1)))
	s.tour(relay.Forged)
	s.bucket.holds()

	misplaced := s.central.bundle(t, s.north, 2)
	misplaced.route.Unit = "south"
	s.bucket.put(misplaced)
	s.tour(relay.Misplaced)
	s.bucket.holds(misplaced)
	s.stick.holds()
}

func TestAnUploadUnderWayIsTakenOnceItIsWhole(t *testing.T) {
	s := newSite(t)
	answer := s.central.bundle(t, s.north, 1)
	s.bucket.put(part(answer, 0, 100))
	s.tour()
	s.bucket.put(part(answer, 100, answer.size()))
	s.tour(relay.Taken, relay.Published)
	s.stick.holds(answer)
}

func TestOtherUnitsAndTheOtherWayArePassedOver(t *testing.T) {
	s := newSite(t)
	s.Units = []string{"North"}
	served := s.north.bundle(t, s.central, 1)
	s.stick.put(served, s.south.bundle(t, s.central, 1), s.central.bundle(t, s.north, 1))
	s.tour(relay.Taken, relay.Published)
	s.bucket.holds(served)
}

func TestABundleUnderAnotherNameIsARepeat(t *testing.T) {
	s := newSite(t)
	sent := s.north.bundle(t, s.central, 1)
	s.stick.put(sent)
	s.tour(relay.Taken, relay.Published)

	renamed := file{name: "copy.satchel", data: sent.data}
	s.stick.put(renamed)
	s.tour(relay.Repeated)
	s.stick.holds(sent, renamed)
	s.bucket.holds(sent)

	s.bucket.collect(sent)
	s.tour(relay.Delivered)
	s.stick.holds()
}
