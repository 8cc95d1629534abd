package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// host is what a node's server and a relay's share: listeners, and the registry of metrics.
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

// The names of metrics are a promise, like the commands'.

func (h *host) counter(name, help, label string) *prometheus.CounterVec {
	return promauto.With(h.registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
}

func (h *host) gauge(name, help, label string) *prometheus.GaugeVec {
	return promauto.With(h.registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
}

// monitor has an address of its own, since the metrics name the units.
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

// config uses own unless a certificate is given. That is read for each connection, so that renewing it needs no restart.
func (t TLS) config(own func() (tls.Certificate, error)) (*tls.Config, error) {
	if t.Plain {
		return nil, nil
	}
	if t.Cert != "" || own == nil {
		own = func() (tls.Certificate, error) { return tls.LoadX509KeyPair(t.Cert, t.Key) }
	}
	if _, err := own(); err != nil {
		return nil, fmt.Errorf("the certificate cannot be used (%w); --tls-cert and --tls-key take PEM files that belong together", err)
	}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		cert, err := own()
		return &cert, err
	}}, nil
}

// ended returns why a server stopped, unless it was asked to.
func ended(ctx context.Context) error {
	if failure, ok := errors.AsType[listenerFailure](context.Cause(ctx)); ok {
		return failure
	}
	slog.InfoContext(ctx, "stopped")
	return nil
}

type listenerFailure struct{ error }

func (h *host) listen(ctx context.Context, stop context.CancelCauseFunc, flag, address string, config *tls.Config, routes http.Handler) error {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	url := "http://" + socket.Addr().String()
	if config != nil {
		socket, url = tls.NewListener(socket, config), "https://"+socket.Addr().String()
	}
	web := &http.Server{
		Handler: routes, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		// Links drop all day, and each would be a line.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	slog.InfoContext(ctx, "listening", "for", flag[2:], "url", url)
	context.AfterFunc(ctx, func() { _ = web.Close() })
	h.tasks.Go(func() { stop(listenerFailure{web.Serve(socket)}) })
	return nil
}
