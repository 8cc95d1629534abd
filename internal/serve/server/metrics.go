package server

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/pool"
)

// metrics are those of a node's server. docs/unattended.md lists them.
type metrics struct {
	registry                 *prometheus.Registry
	bundles, rows, replaced  *prometheus.CounterVec
	failures                 prometheus.Counter
	jobs                     prometheus.Histogram
	remoteFailures, lastSync *prometheus.GaugeVec
	conflicts, held          prometheus.Gauge
}

func newMetrics(h *host) *metrics {
	m := &metrics{registry: h.registry}
	with := promauto.With(h.registry)
	m.bundles = h.counter("satchel_bundles_total", "Bundles, by what became of them.", "outcome")
	m.rows = h.counter("satchel_rows_total", "Rows changed by imports, and rows exported.", "direction")
	m.replaced = h.counter("satchel_workers_replaced_total", "Workers given up.", "reason")
	m.failures = with.NewCounter(prometheus.CounterOpts{Name: "satchel_failures_total", Help: "Jobs and visits that failed."})
	m.jobs = with.NewHistogram(prometheus.HistogramOpts{
		Name:    "satchel_job_seconds",
		Help:    "How long jobs take.",
		Buckets: prometheus.ExponentialBuckets(0.01, 4, 9),
	})
	m.remoteFailures = h.gauge("satchel_remote_failures", "Visits to a remote that have failed in a row.", "remote")
	m.lastSync = h.gauge("satchel_last_sync_timestamp_seconds", "When a peer's last bundle was imported, or 0.", "peer")
	m.conflicts = with.NewGauge(prometheus.GaugeOpts{Name: "satchel_conflicts", Help: "Open conflicts."})
	m.held = with.NewGauge(prometheus.GaugeOpts{Name: "satchel_layers_held", Help: "Layers that wait for a person here."})
	return m
}

func (m *metrics) watchQueue(p *pool.Pool) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satchel_jobs_queued",
		Help: "Jobs that wait for a worker.",
	},
		func() float64 { return float64(p.Queued()) })
}

func (m *metrics) countReplacement(reason error) {
	label := "died"
	if errors.Is(reason, pool.ErrHung) {
		label = "hung"
	} else if errors.Is(reason, pool.ErrMemory) {
		label = "memory"
	}
	m.replaced.WithLabelValues(label).Inc()
}

// refresh sets the gauges that come from the database.
func (m *metrics) refresh(db *replica.DB) {
	for _, p := range db.Peers.All() {
		if p.Revoked {
			m.lastSync.DeleteLabelValues(p.Name)
		} else {
			m.lastSync.WithLabelValues(p.Name).Set(float64(p.Heard))
		}
	}
	held := 0
	for _, ly := range db.Layers.Synced() {
		if ly.Held != "" {
			held++
		}
	}
	m.held.Set(float64(held))
	m.conflicts.Set(float64(db.Conflicts.CountOpen()))
}
