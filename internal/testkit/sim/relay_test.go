package sim

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/relay"
	"github.com/satchel-sync/satchel/transport"
)

// route is the way between the units and central, if that is more than one stick.
type route struct {
	// stops are the boxes from the units' to central's. swaps counts the times that each was replaced by an empty one.
	stops  []*stick
	swaps  []int
	relays []*station
	// carried counts what relays did. calm says that they have stopped failing.
	carried int
	calm    bool
}

// station is a relay between two stops.
type station struct {
	dir      string
	from, to int
	size     int64
	age      time.Duration
}

func (w *world) addRelays() {
	w.stops = []*stick{&w.shared, {}}
	// One relay; two side by side; two in a row; and two that feed each other.
	layouts := [][][2]int{{{0, 1}}, {{0, 1}, {0, 1}}, {{0, 1}, {1, 2}}, {{0, 1}, {1, 0}}}
	for _, ends := range layouts[w.rand.IntN(len(layouts))] {
		if ends[1] == len(w.stops) {
			w.stops = append(w.stops, &stick{})
		}
		w.relays = append(w.relays, &station{
			w.t.TempDir(), ends[0], ends[1], int64(w.choose(20e3, 1e9)), time.Duration(w.choose(5, 1000)) * time.Hour,
		})
	}
	w.swaps = make([]int, len(w.stops))
}

func (w *world) boxOf(m *member) *stick {
	if m.central && w.relays != nil {
		return w.stops[len(w.stops)-1]
	}
	return &w.shared
}

// visit is a sync, before which the relays may have done their rounds.
func (w *world) visit(m *member) satchel.Visit {
	stations := slices.Clone(w.relays)
	if !m.central {
		slices.Reverse(stations)
	}
	for _, s := range stations {
		if w.calm || w.rand.IntN(3) > 0 {
			w.carry(s)
		}
	}
	return w.sync(m, w.boxOf(m))
}

// upset takes a relay's disk, or puts a new stick in the place of a lost one.
func (w *world) upset() {
	switch w.rand.IntN(16) {
	case 0:
		w.log("a relay loses its folder")
		w.relays[w.rand.IntN(len(w.relays))].dir = w.t.TempDir()
	case 1:
		i := w.rand.IntN(len(w.stops))
		w.log("stop ", i, " is swapped")
		w.stops[i].parcels = nil
		w.swaps[i]++
	}
}

func (w *world) carry(s *station) {
	w.log("relay ", s.from, " to ", s.to)
	r, err := relay.Open(s.dir, relay.Config{
		Network: w.members[0].node.Network(), MaxAge: s.age, MaxSize: s.size, Now: func() time.Time { return w.now }, Tell: w.relayed,
	})
	must(w.t, err)
	var boxes []*relay.Box
	for i, stop := range []int{s.from, s.to} {
		if !w.calm && w.rand.IntN(5) == 0 {
			continue
		}
		boxes = append(boxes, &relay.Box{Name: fmt.Sprint(stop), Gives: []string{layout.Up, layout.Down}[i],
			Open: func(context.Context) (*courier.Courier, string, error) {
				var box transport.Box = w.stops[stop]
				if w.remote {
					box = courier.Routed(box, fmt.Sprint(stop))
				}
				return courier.New(box, string(r.Spool())), fmt.Sprint(stop, "/", w.swaps[stop]), nil
			}})
	}
	must(w.t, r.Tour(w.t.Context(), boxes))
	if r.Size() > s.size {
		w.t.Fatalf("a cache of %d bytes holds %d", s.size, r.Size())
	}
	must(w.t, r.Close())
}

// relayed checks that what a relay publishes is, byte for byte, what a node wrote.
func (w *world) relayed(e relay.Event) {
	w.log("  ", e.Outcome, " ", e.File, " ", e.Box, " ", e.Reason)
	w.tally.add("relay "+string(e.Outcome), 1)
	if e.Outcome != relay.Published && e.Outcome != relay.Delivered {
		return
	}
	w.carried++
	if e.Outcome == relay.Delivered {
		return
	}
	stop := w.stops[e.Box[0]-'0']
	copied := stop.parcels[stop.find(e.Link)]
	to := w.members[slices.IndexFunc(w.members, func(m *member) bool { return m.name == e.To })]
	if !slices.ContainsFunc(to.inbox, func(p parcel) bool { return bytes.Equal(p.data, copied.data) }) {
		w.t.Fatalf("a relay published %s, which no node wrote", path.Base(copied.name))
	}
}
