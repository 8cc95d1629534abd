package server

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/serve/pool"
)

// report logs, counts and announces what a visit did. A visit that did nothing leaves no line in the log.
func (s *server) report(ctx context.Context, job pool.Job, outcome pool.Outcome, took time.Duration) {
	for _, hint := range notify.Exported(s.node.Network(), s.node.Name(), outcome.Exported) {
		s.hub.Announce(hint)
	}
	log := slog.With("remote", cmp.Or(job.Remote, "(https)"))
	for _, r := range outcome.Imported {
		s.metrics.bundles.WithLabelValues(string(r.Outcome)).Inc()
		if r.Repaired != "" {
			s.metrics.bundles.WithLabelValues("repaired").Inc()
			log.WarnContext(ctx, "repaired a bundle", "file", r.File, "reason", r.Repaired)
		}
		if r.Outcome == importer.Refused || r.Outcome == importer.Postponed {
			log.WarnContext(ctx, string(r.Outcome)+" a bundle", "file", r.File, "reason", r.Reason)
			continue
		}
		rows := r.Loaded + r.Inserted + r.Updated + r.Deleted
		s.metrics.rows.WithLabelValues("in").Add(float64(rows))
		log.InfoContext(ctx, "imported", "from", r.From, "file", r.File, "outcome", r.Outcome,
			"rows", rows, "files", r.Files, "conflicts", r.Conflicts)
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

// recordVisit notes whether a box could be reached, for the log, the metrics and `satchel status`.
func (s *server) recordVisit(ctx context.Context, remote string, failure error) {
	if ctx.Err() != nil {
		return
	}
	if failure != nil {
		s.metrics.failures.Inc()
		slog.ErrorContext(ctx, "a visit failed", "remote", cmp.Or(remote, "(https)"), "error", failure)
	}
	if remote != offeredBox {
		s.dir.VisitLog().Record(remote, failure)
		s.metrics.remoteFailures.WithLabelValues(remote).Set(float64(s.dir.VisitLog().Of(remote).Failures))
	}
}
