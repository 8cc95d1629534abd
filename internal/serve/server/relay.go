package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/satchel-sync/satchel/internal/box/relay"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/system/version"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport/https"
)

// RelayOptions are the settings of a relay that keeps running.
type RelayOptions struct {
	// Dir is the folder in which the relay's brokers are set up.
	Dir string
	// Every is the time between visits to a box, or is 0 for defaultEvery.
	Every time.Duration
	// Metrics and Listen are addresses, or are empty.
	Metrics, Listen string
	TLS             TLS
}

type relayServer struct {
	RelayOptions
	*host
	relay    *relay.Relay
	hub      *notify.Hub
	alarms   map[*relay.Box]*alarm
	bundles  *prometheus.CounterVec
	failures *prometheus.GaugeVec
}

// Relay runs r until ctx is done, and replaces r.Tell. Each box has its own schedule, so that a dead link holds up no
// other.
func Relay(ctx context.Context, r *relay.Relay, boxes []*relay.Box, opts RelayOptions) (err error) {
	s := &relayServer{RelayOptions: opts, host: newHost(), relay: r, alarms: map[*relay.Box]*alarm{}}
	s.registerMetrics()
	defer s.tasks.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for _, b := range boxes {
		s.alarms[b] = newAlarm()
	}
	r.Tell = func(e relay.Event) { s.report(ctx, e) }
	if err := s.offerCache(ctx, stop); err != nil {
		return err
	}
	l := notify.Listener{Network: r.Network, From: notify.Any, To: notify.Any, Follow: s.follow}
	s.hub, err = s.connect(ctx, s.Dir, l, func() { s.ringAllBut(nil) })
	if err != nil {
		return err
	}
	if err := s.monitor(ctx, stop, s.Metrics, alive); err != nil {
		return err
	}
	slog.InfoContext(ctx, "started", "network", r.Network, "version", version.String())
	for b := range s.alarms {
		s.tasks.Go(func() { s.keepVisiting(ctx, b) })
	}
	<-ctx.Done()
	return stopReason(ctx)
}

func alive(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (s *relayServer) registerMetrics() {
	s.bundles = s.counter("satchel_relay_bundles_total", "Bundles, by what became of them.", "outcome")
	s.failures = s.gauge("satchel_relay_box_failures", "Visits to a box that have failed in a row.", "box")
	for _, outcome := range relay.Outcomes {
		s.bundles.WithLabelValues(string(outcome))
	}
	promauto.With(s.registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satchel_relay_cache_bytes",
		Help: "The bundles in the cache.",
	},
		func() float64 { return float64(s.relay.Size()) })
}

// CacheHint returns the notification for an event, and reports whether the event put a bundle where others can fetch
// it. offered says that the relay offers its cache over HTTPS, so that a bundle can be fetched as soon as it is taken.
func CacheHint(network string, e relay.Event, offered bool) (notify.Hint, bool) {
	hint := notify.Hint{
		Root:    notify.Cache,
		Network: network,
		From:    e.From,
		To:      e.To,
		Link:    e.Link,
		Size:    e.Bytes,
		SHA256:  e.SHA256,
	}
	return hint, e.Outcome == relay.Published || e.Outcome == relay.Taken && offered
}

// report counts, announces and logs what became of a bundle.
func (s *relayServer) report(ctx context.Context, e relay.Event) {
	s.bundles.WithLabelValues(string(e.Outcome)).Inc()
	if hint, ok := CacheHint(s.relay.Network, e, s.Listen != ""); ok {
		s.hub.Announce(hint)
	}
	if e.Reason != "" {
		message := "stopped a bundle"
		if e.Outcome == relay.Repaired {
			message = "repaired a bundle"
		}
		slog.WarnContext(ctx, message, "outcome", e.Outcome, "box", e.Box, "file", e.File, "reason", e.Reason)
		return
	}
	slog.InfoContext(ctx, string(e.Outcome), "box", e.Box, "file", e.File, "bytes", e.Bytes)
	// The other boxes need not wait for the rest of a long visit.
	if e.Outcome == relay.Taken {
		for b, a := range s.alarms {
			if b.Name != e.Box {
				a.ring()
			}
		}
	}
}

func (s *relayServer) ringAllBut(visited *relay.Box) {
	for b, a := range s.alarms {
		if b != visited {
			a.ring()
		}
	}
}

// follow starts a visit to each box that a hint leads to, and reports whether there is any.
func (s *relayServer) follow(h notify.Hint) (found bool) {
	for b, a := range s.alarms {
		if b.Gives == h.Way() && h.LeadsTo(b.URL) && s.relay.Serves(h.Unit()) {
			a.ring()
			found = true
		}
	}
	return found
}

// keepVisiting visits one box on its schedule until ctx is done.
func (s *relayServer) keepVisiting(ctx context.Context, b *relay.Box) {
	var lastError string
	var seen uint64
	failures := s.failures.WithLabelValues(b.Name)
	for {
		err := s.relay.Visit(ctx, b)
		switch {
		case err == nil:
			lastError = ""
			failures.Set(0)
		case ctx.Err() == nil:
			// A repeated error is logged once, since a stick is unplugged most of the time.
			failures.Inc()
			if err.Error() != lastError {
				lastError = err.Error()
				slog.ErrorContext(ctx, "a visit failed", "box", b.Name, "error", err)
			}
			if err := s.relay.Tidy(); err != nil {
				slog.ErrorContext(ctx, "the cache could not be tidied", "error", err)
			}
		}
		if changes := s.relay.Changes(); changes != seen {
			seen = changes
			s.ringAllBut(b)
		}
		goOn := s.alarms[b].sleep(ctx, cmp.Or(s.Every, defaultEvery))
		if !goOn {
			return
		}
	}
}

// offerCache serves the cache as an HTTPS box, unless there is no address for it.
func (s *relayServer) offerCache(ctx context.Context, stop context.CancelCauseFunc) error {
	if s.Listen == "" {
		return nil
	}
	uploaded := newAlarm()
	box, uploads, err := s.relay.Offer(uploaded.ring)
	if err != nil {
		return err
	}
	s.alarms[uploads] = uploaded
	config, err := s.TLS.config(nil)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", alive)
	routes.Handle("/", promhttp.InstrumentHandlerCounter(s.requests, &https.Handler{
		Box:       box,
		Spool:     string(s.relay.Spool()),
		Network:   s.relay.Network,
		Admit:     s.admit,
		MaxUpload: min(s.relay.MaxSize, https.DefaultMaxUpload),
	}))
	return s.listen(ctx, stop, "--listen", s.Listen, config, routes)
}

// admit returns why the holder of these keys may not use the offered cache, or "" if it may.
func (s *relayServer) admit(_ context.Context, keys wire.Chain) (refusal string, _ error) {
	node := keys.Owner()
	switch {
	case s.relay.Stops(keys):
		s.bundles.WithLabelValues(string(relay.Revoked)).Inc()
		return fmt.Sprintf("unit %s is revoked; ask central's administrator for a new invite", node.Name), nil
	case node.ID != 0 && !s.relay.Serves(node.Name):
		return fmt.Sprintf("this relay does not serve %s; ask its administrator to add that to --units", node.Name), nil
	}
	return "", nil
}
