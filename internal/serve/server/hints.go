package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/serve/notify"
)

// alarm ends a pause early, but only so often, since anyone at a broker can ring it.
type alarm struct {
	rung chan struct{}
	pace *rate.Limiter
}

func newAlarm() *alarm { return &alarm{rung: make(chan struct{}, 1), pace: rate.NewLimiter(2, 10)} }

func (a *alarm) ring() {
	select {
	case a.rung <- struct{}{}:
	default:
	}
}

// sleep reports whether the server goes on.
func (a *alarm) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-a.rung:
		_ = a.pace.Wait(ctx) // it fails only with ctx
	}
	return ctx.Err() == nil
}

// connect fills in l's reports, and calls up whenever hints may have been missed.
func (h *host) connect(ctx context.Context, dir string, l notify.Listener, up func()) (*notify.Hub, error) {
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
			up()
		} else if _, told := down.Swap(broker, true); !told {
			connected.WithLabelValues(broker).Set(0)
			slog.WarnContext(ctx, "a broker failed; the schedule goes on", "broker", broker, "error", err)
		}
	}
	hub := notify.Connect(ctx, brokers, l)
	h.tasks.Go(hub.Wait)
	return hub, nil
}

func (s *server) subscribe(ctx context.Context) (err error) {
	l := notify.Listener{Network: s.node.Network(), From: notify.Any, To: s.node.Name()}
	l.Follow = func(h notify.Hint) bool { return s.call(h.LeadsTo) }
	s.hub, err = s.connect(ctx, s.Dir, l, func() { s.call(func(string) bool { return true }) })
	return err
}

// call has the remotes with these URLs visited now, and reports whether there are any.
func (s *server) call(chosen func(url string) bool) (found bool) {
	remotes, _ := s.site.Remotes() // the next round reports a failure
	for _, r := range remotes {
		if chosen(courier.URLOf(r.Box)) {
			s.called.Store(r.Name, true)
			s.alarm.ring()
			found = true
		}
	}
	return found
}
