package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/satchel-sync/satchel/internal/box/link"
)

// host is the part that a node's server and a relay's have in common: background tasks, HTTP listeners and the
// registry of metrics.
type host struct {
	tasks    sync.WaitGroup
	registry *prometheus.Registry
	requests *prometheus.CounterVec
}

func newHost() *host {
	h := &host{registry: prometheus.NewRegistry()}
	h.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	h.requests = h.counter("satchel_http_requests_total", "Requests to the box.", "code")
	return h
}

// Users' dashboards rely on the names of metrics, so a name must never change.

func (h *host) counter(name, help, label string) *prometheus.CounterVec {
	return promauto.With(h.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
}

func (h *host) gauge(name, help, label string) *prometheus.GaugeVec {
	return promauto.With(h.registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
}

// monitor serves /metrics and /healthz at address, unless that is empty. The metrics are kept off the box's address
// because they name the units.
func (h *host) monitor(ctx context.Context, stop context.CancelCauseFunc, address string, health http.HandlerFunc) error {
	if address == "" {
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(h.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", health)
	return h.listen(ctx, stop, "--metrics", address, nil, routes)
}

// TLS says how an offered box is secured.
type TLS struct {
	// Cert and Key are PEM files. With neither, and unless Plain, central makes a certificate.
	Cert, Key string
	Plain     bool
}

// config returns the listener's TLS settings, or nil for plain HTTP. It gets the certificate from t's files if they
// are named, and otherwise from load. It does so for each connection, so that a renewal needs no restart.
func (t TLS) config(load func() (tls.Certificate, error)) (*tls.Config, error) {
	if t.Plain {
		return nil, nil
	}
	if t.Cert != "" || load == nil {
		load = func() (tls.Certificate, error) { return tls.LoadX509KeyPair(t.Cert, t.Key) }
	}
	if _, err := load(); err != nil {
		return nil, fmt.Errorf("the certificate cannot be used (%w); "+
			"--tls-cert and --tls-key take PEM files that belong together", err)
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		cert, err := load()
		return &cert, err
	}}, nil
}

// stopReason returns the failure that stopped a server. If it was asked to stop, it logs that and returns nil.
func stopReason(ctx context.Context) error {
	if failure, ok := errors.AsType[listenerFailure](context.Cause(ctx)); ok {
		return failure
	}
	slog.InfoContext(ctx, "stopped")
	return nil
}

// listenerFailure is the cause with which a failed listener cancels the server's context.
type listenerFailure struct{ error }

// listen serves routes at address in the background, with TLS unless config is nil, and calls stop if that fails.
// flag is the command-line flag that gave the address, for messages.
func (h *host) listen(
	ctx context.Context, stop context.CancelCauseFunc, flag, address string, config *tls.Config, routes http.Handler,
) error {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	url := "http://" + socket.Addr().String()
	if config != nil {
		socket = tls.NewListener(socket, config)
		url = "https://" + socket.Addr().String()
	}
	web := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			link.LimitBody(w, r)
			routes.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		// Poor links drop connections all day, which must not fill the log.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	slog.InfoContext(ctx, "listening", "for", strings.TrimPrefix(flag, "--"), "url", url)
	context.AfterFunc(ctx, func() { _ = web.Close() })
	h.tasks.Go(func() { stop(listenerFailure{web.Serve(socket)}) })
	return nil
}
