package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/serve/pool"
)

// report logs, counts and announces what a visit did. An idle one leaves no line.
func (s *server) report(ctx context.Context, job pool.Job, outcome pool.Outcome, took time.Duration) {
	for _, hint := range notify.Exported(s.node.Network(), s.node.Name(), outcome.Exported) {
		s.hub.Announce(hint)
	}
	log := slog.With("remote", cmp.Or(job.Remote, "(https)"))
	for _, r := range outcome.Imported {
		s.metrics.bundles.WithLabelValues(string(r.Outcome)).Inc()
		if r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
			log.WarnContext(ctx, string(r.Outcome)+" a bundle", "file", r.File, "reason", r.Reason)
			continue
		}
		rows := r.Loaded + r.Inserted + r.Updated + r.Deleted
		s.metrics.rows.WithLabelValues("in").Add(float64(rows))
		log.InfoContext(ctx, "imported", "from", r.From, "file", r.File, "outcome", r.Outcome, "rows", rows, "files", r.Files, "conflicts", r.Conflicts)
	}
	for _, r := range outcome.Exported {
		if !r.Waiting {
			s.metrics.bundles.WithLabelValues("written").Inc()
			s.metrics.rows.WithLabelValues("out").Add(float64(r.Rows))
			log.InfoContext(ctx, "exported", "to", r.To, "file", r.File, "rows", r.Rows, "files", r.Files, "bytes", r.Bytes)
		}
	}
	s.metrics.jobs.Observe(took.Seconds())
	if outcome.Error != "" {
		s.metrics.failures.Inc()
		log.ErrorContext(ctx, "a job failed", "unit", job.Unit, "error", outcome.Error)
	}
}

func (s *server) recordVisit(ctx context.Context, remote string, failure error) {
	if ctx.Err() != nil {
		return
	}
	if failure != nil {
		s.metrics.failures.Inc()
		slog.ErrorContext(ctx, "a visit failed", "remote", cmp.Or(remote, "(https)"), "error", failure)
	}
	if remote != "" {
		s.site.RecordVisit(remote, failure)
		s.metrics.remotes.WithLabelValues(remote).Set(float64(s.site.Visits(remote).Failures))
	}
}

type gauges struct {
	registry                *prometheus.Registry
	bundles, rows, replaced *prometheus.CounterVec
	failures                prometheus.Counter
	jobs                    prometheus.Histogram
	remotes, heard          *prometheus.GaugeVec
	conflicts, held         prometheus.Gauge
}

func newGauges(h *host) *gauges {
	g := &gauges{registry: h.registry}
	with, counter, gauge := promauto.With(h.registry), h.counter, h.gauge
	g.bundles = counter("satchel_bundles_total", "Bundles, by what became of them.", "outcome")
	g.rows = counter("satchel_rows_total", "Rows changed by imports, and rows exported.", "direction")
	g.replaced = counter("satchel_workers_replaced_total", "Workers given up.", "reason")
	g.failures = with.NewCounter(prometheus.CounterOpts{Name: "satchel_failures_total", Help: "Jobs and visits that failed."})
	g.jobs = with.NewHistogram(prometheus.HistogramOpts{Name: "satchel_job_seconds", Help: "How long jobs take.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 9)})
	g.remotes = gauge("satchel_remote_failures", "Visits to a remote that have failed in a row.", "remote")
	g.heard = gauge("satchel_last_sync_timestamp_seconds", "When a peer's last bundle was imported, or 0.", "peer")
	g.conflicts = with.NewGauge(prometheus.GaugeOpts{Name: "satchel_conflicts", Help: "Open conflicts."})
	g.held = with.NewGauge(prometheus.GaugeOpts{Name: "satchel_layers_held", Help: "Layers that wait for a person here."})
	return g
}

func (g *gauges) watch(p *pool.Pool) {
	promauto.With(g.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: "satchel_jobs_queued", Help: "Jobs that wait for a worker."},
		func() float64 { return float64(p.Queued()) })
}

func (g *gauges) replace(reason error) {
	label := "died"
	if errors.Is(reason, pool.ErrHung) {
		label = "hung"
	} else if errors.Is(reason, pool.ErrMemory) {
		label = "memory"
	}
	g.replaced.WithLabelValues(label).Inc()
}

func (g *gauges) survey(db *replica.DB) {
	for _, p := range db.Peers.All() {
		if p.Revoked {
			g.heard.DeleteLabelValues(p.Name)
		} else {
			g.heard.WithLabelValues(p.Name).Set(float64(p.Heard))
		}
	}
	held := 0
	for _, ly := range db.Layers.Synced() {
		if ly.Held != "" {
			held++
		}
	}
	g.held.Set(float64(held))
	g.conflicts.Set(float64(db.Conflicts.CountOpen()))
}
