package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/serve/console"
)

func tileFlags(c *cobra.Command, opts *console.Options) {
	c.Flags().StringVar(&opts.Tiles, "tiles", "",
		"a `URL` of map tiles for the console, such as https://HOST/{z}/{x}/{y}.png")
	c.Flags().StringVar(&opts.TilesCredit, "tiles-credit", "", "the `text` that credits those tiles")
}

func (a *app) console() *cobra.Command {
	opts := console.Options{TokenHint: "Open the link that satchel console printed when it started."}
	var port uint16
	var noBrowser bool
	c := &cobra.Command{
		Use:   "console",
		Short: "Open this node's pages in a browser",
		Args:  takes(0, 0),
		Long: `Shows the network's map, the conflicts and the history in a browser, and at a unit a button
to sync. It listens on this machine only, needs no network, and runs until it is stopped.`,
		Example: "  satchel -C hq console\n  satchel -C north console --port 8642 --no-browser",
		RunE: a.do(func(ctx context.Context, _ []string) error {
			opts.Open = a.openNode
			opts.Token = rand.Text()
			opts.Launch = rand.Text()
			pages, err := console.New(ctx, opts)
			if err != nil {
				return err
			}
			socket, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return errors.Join(fmt.Errorf("%w; choose another with --port", err), pages.Close())
			}
			link := "http://" + socket.Addr().String() + "/?token="
			result := struct {
				URL string `json:"url"`
			}{URL: link + opts.Token}
			report(a.printer, result, func() {
				a.say("the console is at " + result.URL)
				a.say("keep that link to yourself; Ctrl-C stops it")
			})
			browser.Stdout = io.Discard
			browser.Stderr = io.Discard
			if !noBrowser {
				// If no browser opens, the user still has the printed link.
				go func() { _ = browser.OpenURL(link + opts.Launch) }()
			}
			web := &http.Server{Handler: pages, ReadHeaderTimeout: time.Minute}
			context.AfterFunc(ctx, func() { _ = web.Close() })
			err = web.Serve(socket)
			if errors.Is(err, http.ErrServerClosed) {
				err = nil
			}
			return errors.Join(err, pages.Close())
		}),
	}
	c.Flags().Uint16Var(&port, "port", 0, "the port to listen on (default: a free one)")
	c.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the link")
	tileFlags(c, &opts)
	return c
}
