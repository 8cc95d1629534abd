package server

import (
	"context"
	"log/slog"
	"sync"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/serve/notify"
)

// connect subscribes to the brokers that are set up in the folder dir. It sets l.Count and l.State, which feed the
// metrics and the log. It calls subscribed after each connection, since hints may have been missed before it.
func (h *host) connect(ctx context.Context, dir string, l notify.Listener, subscribed func()) (*notify.Hub, error) {
	brokers, err := nodedir.Brokers(dir)
	if err != nil {
		return nil, err
	}
	counts := h.counter("satchel_notifications_total", "Notifications, by what became of them.", "outcome")
	connected := h.gauge("satchel_broker_up", "Whether the last word from a broker was good.", "broker")
	for _, outcome := range notify.Outcomes {
		counts.WithLabelValues(string(outcome))
	}
	for _, b := range brokers {
		connected.WithLabelValues(b.Name)
	}
	var down sync.Map
	l.Count = func(o notify.Outcome) { counts.WithLabelValues(string(o)).Inc() }
	l.State = func(broker string, err error) {
		if err == nil {
			down.Delete(broker)
			connected.WithLabelValues(broker).Set(1)
			slog.InfoContext(ctx, "subscribed", "broker", broker)
			subscribed()
			return
		}
		_, wasDown := down.Swap(broker, true)
		if !wasDown {
			connected.WithLabelValues(broker).Set(0)
			slog.WarnContext(ctx, "a broker failed; the schedule goes on", "broker", broker, "error", err)
		}
	}
	hub := notify.Connect(ctx, brokers, l)
	h.tasks.Go(hub.Wait)
	return hub, nil
}

// subscribe has the server visit a remote early whenever a broker says that a bundle for this node is there.
func (s *server) subscribe(ctx context.Context) (err error) {
	l := notify.Listener{Network: s.node.Network(), From: notify.Any, To: s.node.Name()}
	l.Follow = func(h notify.Hint) bool { return s.requestVisits(h.LeadsTo) }
	visitAll := func() { s.requestVisits(func(string) bool { return true }) }
	s.hub, err = s.connect(ctx, s.Dir, l, visitAll)
	return err
}

// requestVisits asks for an immediate visit to each remote whose URL is chosen, and reports whether there is any.
func (s *server) requestVisits(chosen func(url string) bool) (found bool) {
	remotes, _ := s.dir.Remotes() // the next round reports a failure
	for _, r := range remotes {
		if chosen(courier.URLOf(r.Box)) {
			s.requested.Store(r.Name, true)
			s.alarm.ring()
			found = true
		}
	}
	return found
}
