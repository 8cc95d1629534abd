// Package console is satchel's pages for a browser. All that they need is in the
// binary. Their links are relative, so they work under any path.
package console

import (
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"sync"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

//go:embed pages/*.html static leaflet/leaflet.js leaflet/leaflet.css leaflet/LICENSE
var files embed.FS

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "pages/*.html"))
})

// Options say who may use a console, and what it shows.
type Options struct {
	// Open opens the node. The console opens it once for the pages and once for each sync, and closes what it opens.
	Open func() (*node.Node, *nodedir.Dir, error)
	// Token lets a browser in.
	Token string
	// Launch, unless empty, is a second token that works only once. It is for the link with which a browser is started,
	// since other users of the machine can see that command line.
	Launch string
	// TokenHint tells a person where to find the token.
	TokenHint string
	// Hosts are the names that it may be reached by, besides those of loopback.
	Hosts []string
	// Tiles is the URL of a tile layer, with {z}, {x} and {y}; TilesCredit is its attribution.
	Tiles, TilesCredit string
}

// Console is the handler of the pages.
type Console struct {
	opts Options
	node *node.Node
	dir  *nodedir.Dir
	// policy is the Content-Security-Policy of every response.
	policy string
	routes *http.ServeMux
	// launch lets Options.Launch be used only once.
	launch sync.Once
	syncer syncer
	// settling is held while a form is acted on, so that the second half of a double click finds the first done.
	settling sync.Mutex
	answered answeredForm
}

// New returns the console of a node. A sync that it starts ends with ctx. The caller must call Close.
func New(ctx context.Context, opts Options) (_ *Console, err error) {
	c := &Console{opts: opts, routes: http.NewServeMux(), syncer: syncer{ctx: ctx, open: opts.Open}}
	c.policy, err = contentPolicy(opts.Tiles)
	if err != nil {
		return nil, err
	}
	c.node, c.dir, err = opts.Open()
	if err != nil {
		return nil, err
	}
	c.syncer.visits = c.dir.VisitLog()
	c.page("GET /{$}", c.front)
	c.page("GET /network", c.network)
	c.page("GET /changes", c.changes)
	c.handle("GET /pulse.json", c.sendPulse)
	c.handle("GET /map.json", c.shapes)
	c.handle("POST /sync", c.startSync)
	c.handle("POST /remedy", c.remedy)
	c.handle("GET /progress.json", c.progress)
	c.page("GET /conflicts", c.conflicts)
	c.page("GET /conflict", c.conflict)
	c.handle("GET /conflict.json", c.versions)
	c.handle("POST /resolve", c.resolve)
	c.page("GET /history", c.history)
	c.handle("/", func(http.ResponseWriter, *http.Request) error {
		return requestError{status: http.StatusNotFound, error: errors.New("there is no such page")}
	})
	return c, nil
}

// handle adds a route. If its handler returns an error, the browser gets a page that shows it.
func (c *Console) handle(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		// A person would rather see an older state than wait for an editor. What they have asked to be done does wait.
		if r.Method != http.MethodPost {
			r = r.WithContext(store.Impatient(r.Context()))
		}
		if err := handler(w, r); err != nil {
			c.fail(w, r, err)
		}
	})
}

// Close waits for any sync that is under way, and then closes the node.
func (c *Console) Close() error {
	c.syncer.running.Wait()
	return c.node.Close()
}

// administers reports whether the node is central or an admin unit, and so may see the whole network.
func (c *Console) administers() bool { return c.dir.IsCentral() || c.dir.Keys().Chain.Admin() }
