package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/serve/server"
	"github.com/satchel-sync/satchel/internal/system/heap"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport/https"
)

// centralFlags are the flags of serve that a unit refuses.
var centralFlags = []string{
	"listen",
	"tls-cert",
	"tls-key",
	"plain",
	"box",
	"max-upload",
	"max-rate",
	"workers",
	"max-memory",
	"stall",
}

func (a *app) serve() *cobra.Command {
	opts := server.Options{MaxUpload: https.DefaultMaxUpload, Stall: 30 * time.Minute}
	maxMemory := int64(1e9)
	c := &cobra.Command{
		Use:   "serve",
		Short: "Run unattended: visit the remotes, and at central offer a box over HTTPS",
		Long: `Visits this node's remotes by the units' intervals and windows, until it is stopped.
Central also offers a box over HTTPS, which its units trust through their invites.`,
		Example: `  satchel -C hq serve
  satchel -C hq serve --listen :443 --tls-cert cert.pem --tls-key key.pem
  satchel -C hq serve --listen 127.0.0.1:8080 --plain --metrics 127.0.0.1:9464
  satchel -C north serve --every 15m`,
		Args: cobra.MatchAll(takes(0, 0), func(*cobra.Command, []string) error {
			if opts.Workers < 1 || opts.Workers > 256 || opts.MaxRate < 1 || opts.Stall <= 0 {
				return usageError("--workers is 1 to 256, and --max-rate and --stall are above 0")
			}
			opts.Listen = address(opts.Listen)
			opts.Metrics = address(opts.Metrics)
			opts.Console = address(opts.Console)
			return nil
		}),
	}
	c.RunE = a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
		for _, flag := range centralFlags {
			if c.Flags().Changed(flag) && n.Name() != wire.CentralName {
				return usageError(fmt.Sprintf("--%s is for central; a unit only visits its remotes", flag))
			}
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		opts.Dir = a.dir
		opts.MaxMemory = uint64(maxMemory)
		opts.Open = a.openNode
		opts.Worker = func() *exec.Cmd {
			worker := exec.Command(self, "worker",
				"--node="+a.dir, "--box="+opts.Offer.Box, fmt.Sprint("--max-memory=", maxMemory))
			worker.Stderr = os.Stderr
			return worker
		}
		a.bar.out = nil // it would garble the log
		slog.SetDefault(server.Logger(a.dir, a.stderr, a.json))
		return server.Run(ctx, n, dirOf(n), opts)
	})
	f := c.Flags()
	f.Var((*interval)(&opts.Every), "every", "the `time` between visits, for units with no interval (default 1m)")
	f.StringVar(&opts.Metrics, "metrics", "", "the `address` for /metrics and /healthz, such as 127.0.0.1:9464")
	f.StringVar(&opts.Console, "console", "",
		"a plain HTTP `address` for the console, such as 127.0.0.1:8642; central also has it at /console/ of --listen")
	f.StringSliceVar(&opts.Pages.Hosts, "console-host", nil,
		"a host `name` by which the console may be reached, besides loopback")
	tileFlags(c, &opts.Pages)
	f.StringVar(&opts.Listen, "listen", ":8443", "the `address` of the HTTPS box, or none")
	tlsFlags(c, &opts.TLS, "a certificate `file`, in place of one that central makes")
	f.StringVar(&opts.Offer.Box, "box", "",
		"the `BOX` that holds the offered files, so that servers can share it (default: in the node's folder)")
	f.Var((*byteSize)(&opts.MaxUpload), "max-upload", "the largest bundle that a unit may upload")
	f.IntVar(&opts.MaxRate, "max-rate", https.DefaultMaxRate, "the most requests a second from one unit")
	f.IntVar(&opts.Workers, "workers", min(max(runtime.GOMAXPROCS(0), 2), 4), "how many worker processes to run")
	f.Var((*byteSize)(&maxMemory), "max-memory", "replace a worker that uses more")
	f.Var((*interval)(&opts.Stall), "stall", "replace a worker that gets no further for this `time`")
	return c
}

func tlsFlags(c *cobra.Command, opts *server.TLS, certificate string) {
	c.Flags().StringVar(&opts.Cert, "tls-cert", "", certificate)
	c.Flags().StringVar(&opts.Key, "tls-key", "", "that certificate's key `file`")
	c.Flags().BoolVar(&opts.Plain, "plain", false, "speak plain HTTP, behind a reverse proxy")
	c.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	c.MarkFlagsMutuallyExclusive("plain", "tls-cert")
}

// address reads a bare port as one on every interface, and "none" as no address.
func address(given string) string {
	if _, err := strconv.Atoi(given); err == nil {
		return ":" + given
	}
	if strings.EqualFold(given, "none") {
		return ""
	}
	return given
}

// worker is the hidden command that serve runs in each worker process. It is not for users, and may change.
func (a *app) worker() *cobra.Command {
	var offer server.Offer
	var maxMemory int64
	c := &cobra.Command{
		Use:    "worker",
		Hidden: true,
		Args:   takes(0, 0),
		RunE: a.do(func(ctx context.Context, _ []string) error {
			// Collect garbage well below the ceiling at which the pool replaces a worker.
			heap.Limit(maxMemory / 4 * 3)
			return server.Work(ctx, a.openNode, offer, os.Stdin, a.stdout)
		}),
	}
	c.Flags().StringVar(&offer.Box, "box", "", "")
	c.Flags().Int64Var(&maxMemory, "max-memory", 1e9, "")
	return c
}
