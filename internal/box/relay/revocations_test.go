package relay_test

import (
	"testing"

	"github.com/satchel-sync/satchel/internal/box/relay"
)

func TestAListStopsAUnitAndIsHandedOn(t *testing.T) {
	s := newSite(t)
	early := s.north.bundle(t, s.central, 1)
	s.stick.put(early)
	s.tour(relay.Taken, relay.Published)

	list := s.central.revoke(s.north)
	s.bucket.put(list)
	s.tour(relay.Revoked)
	s.stick.holds(early, list)
	s.bucket.holds(list)
	s.cacheHolds()

	other := s.south.bundle(t, s.central, 1)
	s.stick.put(other)
	s.tour(relay.Taken, relay.Published)
	s.bucket.holds(list, other)
}

func TestARevocationIsNeverForgotten(t *testing.T) {
	s := newSite(t)
	first := s.central.revoke(s.north)
	s.bucket.put(first)
	s.tour()

	// A central that was restored from a backup writes a list without north.
	second := s.central.revoke(s.south)
	s.bucket.collect(first)
	s.stick.collect(first)
	s.bucket.put(second)
	s.tour()
	s.restart()
	if !s.Stops(s.north.keys) || !s.Stops(s.south.keys) {
		t.Error("a unit that one of the lists names is let through")
	}
	s.stick.holds(first, second)

	both := s.central.revoke(s.north, s.south, s.central.invite(t, 5, "east"))
	s.bucket.put(both)
	s.tour()
	s.stick.holds(both)
}

func TestOnlyTheListsOfItsOwnCentralCount(t *testing.T) {
	s := newSite(t)
	foreign := newCentral().revoke(s.north)
	s.stick.put(foreign, s.south.revoke(s.north))
	s.tour(relay.Forged)
	s.stick.holds(foreign)
	if s.Stops(s.north.keys) {
		t.Error("north is stopped")
	}
}
