package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/relay"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/serve/server"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport/s3"
)

// relayFlags is what `relay` was asked for.
type relayFlags struct {
	config relay.Config
	places relay.Places
	link   node.BoxOptions
	serve  server.RelayOptions
	once   bool
}

var networkPattern = lazy.Regexp(`^[a-z2-7]{32}$`)

func (r *relayFlags) check(*cobra.Command, []string) error {
	r.config.Network = strings.ToLower(strings.TrimSpace(r.config.Network))
	r.serve.Listen = address(r.serve.Listen)
	r.serve.Metrics = address(r.serve.Metrics)
	bothSides := len(r.places.From) > 0 && len(r.places.To) > 0
	offers := r.serve.Listen != ""
	hasTLSFlags := r.serve.TLS != server.TLS{}
	switch {
	case !networkPattern().MatchString(r.config.Network):
		return usageError("--network takes the 32 letters and digits that `satchel status` shows at any node")
	case !offers && !bothSides:
		return usageError("name a box on the units' side with --from, and one on central's with --to; " +
			"--listen can stand in for either")
	case offers != hasTLSFlags:
		return usageError("--listen goes with --tls-cert and --tls-key, or with --plain: " +
			"a relay has no key to vouch for a certificate of its own")
	}
	return nil
}

func (a *app) relay() *cobra.Command {
	r := relayFlags{config: relay.Config{MaxAge: relay.DefaultMaxAge, MaxSize: relay.DefaultMaxSize, Now: time.Now}}
	c := &cobra.Command{
		Use:   "relay --network ID --from BOX --to BOX",
		Short: "Pass bundles between boxes, with no keys",
		Long: `Carries units' bundles from the --from boxes to the --to boxes, and central's the other way.
It checks every signature, and can read nothing. Its cache is in relay/, in the folder that -C names.`,
		Example: `  satchel -C office relay --network ID --from /media/stick --to s3://survey/sync --once
  satchel -C ship relay --network ID --to s3://survey/sync --listen :8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.MatchAll(takes(0, 0), r.check, trimUnits(&r.config.Units)),
		RunE: a.do(func(ctx context.Context, _ []string) error {
			opened, err := relay.Open(filepath.Join(a.dir, relay.Folder), r.config)
			if err != nil {
				return err
			}
			return errors.Join(a.runRelay(ctx, opened, r), opened.Close())
		}),
	}
	f := c.Flags()
	f.StringVar(&r.config.Network, "network", "", "the network's `ID`")
	f.StringArrayVar(&r.places.From, "from", nil, "a `BOX` on the units' side; repeat it for more")
	f.StringArrayVar(&r.places.To, "to", nil, "a `BOX` on central's side; repeat it for more")
	f.BoolVar(&r.once, "once", false, "carry what is there, and end")
	f.StringSliceVar(&r.config.Units, "units", nil, "carry only the bundles of the units `A,B`")
	f.Var((*interval)(&r.config.MaxAge), "cache-age", "the longest `time` that a bundle stays in the cache")
	f.Var(sizeAtLeast(&r.config.MaxSize, courier.MinSize), "cache-size", "the most bytes in the cache")
	f.Var((*interval)(&r.serve.Every), "every", "the `time` between visits to a box (default 1m)")
	f.StringVar(&r.serve.Metrics, "metrics", "", "the `address` for /metrics and /healthz, such as 127.0.0.1:9464")
	f.StringVar(&r.serve.Listen, "listen", "", "the `address` at which to offer the cache as an HTTPS box")
	tlsFlags(c, &r.serve.TLS, "the certificate `file` for --listen")
	linkFlags(c, &r.link, true)
	for _, flag := range []string{"every", "metrics", "listen"} {
		c.MarkFlagsMutuallyExclusive("once", flag)
	}
	return c
}

func (a *app) runRelay(ctx context.Context, r *relay.Relay, flags relayFlags) error {
	l := flags.link
	flags.places.MaxSize = l.MaxSize
	flags.places.Parity = l.Parity
	flags.places.S3 = s3.Options{
		Endpoint:            l.Endpoint,
		Profile:             l.Profile,
		InstanceCredentials: l.InstanceCredentials,
		CAFile:              l.CAFile,
		LimitRate:           l.LimitRate,
	}
	boxes, err := r.Boxes(flags.places)
	if err != nil {
		return err
	}
	if flags.once {
		return a.relayOnce(ctx, r, boxes)
	}
	flags.serve.Dir = a.dir
	a.bar.out = nil // the bar would garble the log
	slog.SetDefault(server.Logger(r.Path(""), a.stderr, a.json))
	return server.Relay(ctx, r, boxes, flags.serve)
}

func (a *app) relayOnce(ctx context.Context, r *relay.Relay, boxes []*relay.Box) error {
	var events []relay.Event
	var hints []notify.Hint
	r.Tell = func(e relay.Event) {
		// cron mails whatever is printed, so a bad file is named once.
		namedBefore := e.Reason != "" && r.Spool().Told(fmt.Sprint(e))
		if !namedBefore {
			events = append(events, e)
		}
		if hint, ok := server.CacheHint(r.Network, e, false); ok {
			hints = append(hints, hint)
		}
	}
	err := r.Tour(ctx, boxes)
	a.announce(ctx, hints)
	report(a.printer, orEmpty(events), func() {
		a.sayRelayed(events)
		if events == nil && err == nil && isTerminal(a.stdout) {
			a.say("nothing to carry")
		}
	})
	for _, e := range events {
		if slices.Contains(relay.Refusals, e.Outcome) {
			a.warn(fmt.Sprintf("refused %s in %s: %s", e.File, e.Box, e.Reason))
			a.status = exitRefused
		} else if e.Outcome == relay.Repaired {
			a.warn(fmt.Sprintf("repaired %s in %s: %s", e.File, e.Box, e.Reason))
		} else if e.Outcome == relay.Incomplete {
			a.warn(fmt.Sprintf("%s in %s waits for the next run: %s", e.File, e.Box, e.Reason))
			a.status = cmp.Or(a.status, exitAttention)
		}
	}
	return err
}

func (a *app) sayRelayed(events []relay.Event) {
	for _, e := range events {
		switch e.Outcome {
		case relay.Taken:
			a.say(fmt.Sprintf("took %s from %s: %s", e.File, e.Box, size(e.Bytes)))
		case relay.Published:
			a.say(fmt.Sprintf("put %s in %s", e.File, e.Box))
		case relay.Delivered:
			a.say(e.File + " was collected")
		case relay.Repeated:
			a.say(fmt.Sprintf("skipped %s in %s: it came before", e.File, e.Box))
		case relay.Foreign:
			a.say(fmt.Sprintf("skipped %s in %s: %s", e.File, e.Box, e.Reason))
		case relay.Superseded:
			a.say(fmt.Sprintf("dropped %s: a later bundle takes its place", e.File))
		case relay.Evicted:
			a.say(fmt.Sprintf("dropped %s from the cache; it is fetched again if a box needs it", e.File))
		}
	}
}
