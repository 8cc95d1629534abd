package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// frame is the data of a whole page: the header that all pages share, and in Page the page's own.
type frame[T any] struct {
	Title, Tab, Node string
	// Unit and Administers say which tabs there are.
	Unit, Administers   bool
	Conflicts           int
	Tiles, TilesCredit  string
	Beat, Version, Self string
	Live                bool
	Page                T
}

// view says how a page is shown: by which template, under which tab, and with what title.
type view struct {
	template, tab, title string
	// version changes with what the page shows outside its parts that are marked data-live, which replace themselves.
	// A page that is live then loads itself again. Any other says that it is out of date.
	version string
	live    bool
	// unsure has the page look again soon, whatever the pulse does.
	unsure bool
	// self is the page's address, without the parameters that only tell of the previous request.
	self string
}

func newFrame[T any](c *Console, v view, page T) frame[T] {
	return frame[T]{
		Title:       v.title,
		Tab:         v.tab,
		Node:        c.node.Name(),
		Unit:        c.node.Name() != wire.CentralName,
		Administers: c.administers(),
		Tiles:       c.opts.Tiles,
		TilesCredit: c.opts.TilesCredit,
		Version:     v.version,
		Live:        v.live,
		Self:        v.self,
		Page:        page,
	}
}

// render sends a page inside the frame.
func render[T any](c *Console, w http.ResponseWriter, r *http.Request, status int, v view, page T) error {
	f := newFrame(c, v, page)
	p := c.pulseOf(r)
	f.Conflicts = p.conflicts
	if !v.unsure {
		f.Beat = p.Beat
	}
	return execute(w, status, v.template, f)
}

// execute sends the named template's output. If the template fails, it sends nothing.
func execute[T any](w http.ResponseWriter, status int, name string, data T) error {
	var out bytes.Buffer
	if err := pages().ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // this fails only if the browser has gone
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

// link returns a page's relative address. It removes the empty parameters from query.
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

// requestError is an error that is the request's fault, with the HTTP status to answer it with.
type requestError struct {
	status int
	error
}

func (c *Console) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	if m, ok := errors.AsType[requestError](err); ok {
		status = m.status
	}
	failure := view{template: "failure.html", title: "That did not work"}
	text := spelling.WithoutCommands(err.Error())
	if errors.Is(err, store.ErrLocked) && r.Method != http.MethodPost {
		status = http.StatusServiceUnavailable
		failure = view{template: "failure.html", title: "Another program is saving", version: "locked", live: true, unsure: true}
		text = "this page comes by itself once that is done"
	}
	if err := render(c, w, r, status, failure, text); err != nil {
		http.Error(w, "the page could not be made", http.StatusInternalServerError)
	}
}
