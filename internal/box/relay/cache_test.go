package relay_test

import (
	"testing"
	"time"

	"github.com/satchel-sync/satchel/internal/box/relay"
)

func TestALaterBundleSupersedesTheOneThatItNames(t *testing.T) {
	s := newSite(t)
	first := s.north.bundle(t, s.central, 1)
	second := s.north.bundle(t, s.central, 2, first)
	s.stick.put(first)
	s.tour(relay.Taken, relay.Published)
	s.stick.put(second)
	s.tour(relay.Superseded, relay.Taken, relay.Published)
	s.bucket.holds(second)
	s.cacheHolds(second)
	s.stick.holds(first, second)

	s.bucket.collect(second)
	s.tour(relay.Delivered)
	s.stick.holds()
}

func TestABundleThatComesAfterItsSuccessorGoesNoFurther(t *testing.T) {
	s := newSite(t)
	first := s.north.bundle(t, s.central, 1)
	second := s.north.bundle(t, s.central, 2, first)
	s.stick.put(second)
	s.tour(relay.Taken, relay.Published)
	s.stick.put(first)
	s.tour(relay.Superseded)
	s.bucket.holds(second)
}

func TestOnlyItsOwnSenderSupersedesABundle(t *testing.T) {
	s := newSite(t)
	sent := s.north.bundle(t, s.central, 1)
	s.stick.put(sent)
	s.tour(relay.Taken, relay.Published)

	byOtherUnit := s.south.bundle(t, s.central, 2, sent)
	byOtherInvite := s.central.invite(t, 1, "north").bundle(t, s.central, 2, sent)
	s.stick.put(byOtherUnit, byOtherInvite)
	s.tour(relay.Taken, relay.Taken, relay.Published, relay.Published)
	s.bucket.holds(sent, byOtherUnit, byOtherInvite)
}

func TestAFullCacheFirstEvictsWhatHasBeenPassedOn(t *testing.T) {
	s := newSite(t)
	waiting := s.north.bundle(t, s.central, 1)
	passedOn := s.central.bundle(t, s.north, 1)
	newest := s.south.bundle(t, s.central, 1)
	s.MaxSize = waiting.size() + passedOn.size() + newest.size() - 1

	// The relay gets central's bundle last, but the stick has a copy before the bucket has one of north's.
	s.stick.put(waiting)
	s.tourOffline(relay.Taken)
	folder{t: t, root: s.Path("incoming"), remote: true}.put(passedOn)
	_, uploads, err := s.Offer(func() {})
	check(t, err)
	s.visit([]*relay.Box{uploads}, []relay.Outcome{relay.Taken})
	s.tourOffline(relay.Published)

	s.stick.put(newest)
	s.tourOffline(relay.Evicted, relay.Taken)
	s.cacheHolds(waiting, newest)
}

func TestTheOldestIsEvictedAndIsFetchedAgainForABoxThatLacksIt(t *testing.T) {
	s := newSite(t)
	older := s.north.bundle(t, s.central, 1)
	newer := s.south.bundle(t, s.central, 1)
	s.MaxSize = older.size() + newer.size() - 1
	s.stick.put(older)
	s.tourOffline(relay.Taken)
	s.stick.put(newer)
	s.tourOffline(relay.Evicted, relay.Taken)
	s.cacheHolds(newer)

	s.tour(relay.Published, relay.Evicted, relay.Taken, relay.Published)
	s.bucket.holds(older, newer)
	s.tour()
}

func TestABundleIsEvictedAtMaxAge(t *testing.T) {
	s := newSite(t)
	s.MaxAge = time.Hour
	sent := s.north.bundle(t, s.central, 1)
	s.stick.put(sent)
	s.tour(relay.Taken, relay.Published)
	s.now = s.now.Add(time.Hour - 2*time.Minute)
	s.tour()
	s.now = s.now.Add(time.Minute)
	s.tour(relay.Evicted)
	s.cacheHolds()
	s.stick.holds(sent)
	s.bucket.holds(sent)
}
