// Package console is satchel's pages for a browser. All that they need is in the
// binary. Their links are relative, so they work under any path.
package console

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"sync"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

//go:embed pages/*.html static leaflet/leaflet.js leaflet/leaflet.css leaflet/LICENSE
var files embed.FS

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(wording).ParseFS(files, "pages/*.html"))
})

// Options say who may use a console, and what it shows.
type Options struct {
	// Open opens the node. The console opens it once for the pages and once for each sync, and closes what it opens.
	Open func() (*node.Node, *nodedir.Dir, error)
	// Token lets a browser in. Launch, unless empty, does so once, for a link that other users can see.
	Token, Launch string
	// TokenHint tells a person where to find the token.
	TokenHint string
	// Hosts are the names that it may be reached by, besides those of loopback.
	Hosts []string
	// Tiles is the URL of a tile layer, with {z}, {x} and {y}; TilesCredit is its attribution.
	Tiles, TilesCredit string
}

// Console is the handler of the pages.
type Console struct {
	opts   Options
	node   *node.Node
	site   *nodedir.Dir
	policy string
	routes *http.ServeMux
	launch sync.Once
	errand errand
}

// New returns the console of a node. A sync that it starts ends with ctx. The caller must call Close.
func New(ctx context.Context, opts Options) (_ *Console, err error) {
	c := &Console{opts: opts, routes: http.NewServeMux(), errand: errand{ctx: ctx, open: opts.Open}}
	c.policy, err = contentPolicy(opts.Tiles)
	if err != nil {
		return nil, err
	}
	c.node, c.site, err = opts.Open()
	if err != nil {
		return nil, err
	}
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /{$}": c.front, "GET /network": c.network, "GET /map.json": c.shapes,
		"POST /sync": c.startSync, "POST /release": c.release, "GET /progress.json": c.progress,
		"GET /conflicts": c.conflicts, "GET /conflict": c.conflict, "GET /conflict.json": c.versions, "POST /resolve": c.resolve,
		"GET /history": c.history,
		"/": func(http.ResponseWriter, *http.Request) error {
			return mistake{status: http.StatusNotFound, error: errors.New("there is no such page")}
		},
	} {
		c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				c.fail(w, r, err)
			}
		})
	}
	return c, nil
}

// Close waits for a sync that is under way.
func (c *Console) Close() error {
	c.errand.running.Wait()
	return c.node.Close()
}

// frame is what every page shows.
type frame[T any] struct {
	Title, Tab, Node string
	// Unit and Directs say which tabs there are.
	Unit, Directs      bool
	Conflicts          int
	Tiles, TilesCredit string
	Page               T
}

func (c *Console) directs() bool { return c.site.IsCentral() || c.site.Keys().Chain.Admin() }

func render[T any](c *Console, w http.ResponseWriter, r *http.Request, status int, name, tab, title string, page T) error {
	f := frame[T]{
		Title: title, Tab: tab, Node: c.node.Name(), Unit: c.node.Name() != wire.CentralName, Directs: c.directs(),
		Tiles: c.opts.Tiles, TilesCredit: c.opts.TilesCredit, Page: page,
	}
	// A page that tells of a failed database must show all the same.
	_ = c.site.Do(r.Context(), store.Read, func(db *replica.DB) error {
		f.Conflicts = db.Conflicts.CountOpen()
		return nil
	})
	return execute(w, status, name, f)
}

func execute[T any](w http.ResponseWriter, status int, name string, data T) error {
	var out bytes.Buffer
	if err := pages().ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the browser has gone
	return nil
}

func sendJSON[T any](w http.ResponseWriter, v T) error {
	text, err := json.Marshal(v)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	}
	return err
}

// redirect keeps the address relative, which [http.Redirect] would not.
func redirect(w http.ResponseWriter, page string, query url.Values) error {
	w.Header().Set("Location", link(page, query))
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func link(page string, query url.Values) string {
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return page
	}
	return page + "?" + query.Encode()
}

// mistake is an error in what was asked for.
type mistake struct {
	status int
	error
}

func (c *Console) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	if m, ok := errors.AsType[mistake](err); ok {
		status = m.status
	}
	if render(c, w, r, status, "failure.html", "", "That did not work", err.Error()) != nil {
		http.Error(w, "the page could not be made", http.StatusInternalServerError)
	}
}
