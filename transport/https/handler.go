package https

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/link"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// The limits of a [Handler] that sets none.
const (
	DefaultMaxUpload = 8e9
	DefaultMaxRate   = 200
)

// turnWait is how long a request for turnPath is held open. Proxies commonly give up after half a minute.
const turnWait = 25 * time.Second

// Handler offers a box to the nodes of one network. A unit may write only its own
// bundles, and read only its own folder. Set its fields before the first request.
type Handler struct {
	// Box holds the files. Spool is a folder for uploads until they are checked.
	Box   transport.Box
	Spool string
	// Network is the id of the network.
	Network string
	// Admit returns why the owner of a chain may not use the box, or "".
	Admit func(context.Context, bundle.Chain) (refusal string, err error)
	// Arrived, if set, is told that a unit has uploaded the end of a bundle.
	Arrived func(unit string)
	// Turn, if set, returns once a unit's bundles are taken and answered. Its error is shown to the unit.
	Turn func(ctx context.Context, unit string) error
	// Secret is the key that signs nonces. Servers behind one address must share it. If it is nil, a random one is used.
	Secret []byte
	// MaxUpload is the most bytes in a unit's bundle, and it may have twice that
	// waiting. MaxRate is its most requests a second.
	MaxUpload int64
	MaxRate   int

	once    sync.Once
	mu      sync.Mutex
	clients map[wire.NodeID]*clientState
}

// refusal is an error whose text is sent to the client. Any other error is only logged.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func refusef(status int, format string, args ...any) refusal {
	return refusal{status: status, text: fmt.Sprintf(format, args...)}
}

// prepare fills in the defaults, before the first request.
func (h *Handler) prepare() {
	h.clients = map[wire.NodeID]*clientState{}
	if h.Secret == nil {
		h.Secret = []byte(rand.Text())
	}
	if h.MaxUpload == 0 {
		h.MaxUpload = DefaultMaxUpload
	}
	if h.MaxRate == 0 {
		h.MaxRate = DefaultMaxRate
	}
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.once.Do(h.prepare)
	link.LimitBody(w, r)
	w.Header().Set(serverHeader, "1")
	w.Header().Set("Cache-Control", "no-store")
	if r.URL.Path == noncePath {
		_, _ = io.WriteString(w, h.nonce(time.Now().Unix()))
		return
	}
	c := call{method: r.Method, path: r.URL.Path, name: r.URL.Query().Get("name"), sum: r.Header.Get(sumHeader)}
	client, err := h.admit(r, c)
	if err == nil {
		err = h.serve(w, r, c, client)
	}
	if err == nil || r.Context().Err() != nil {
		return
	}
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case isRefusal:
		if refused.status == http.StatusForbidden || refused.status == http.StatusRequestEntityTooLarge {
			slog.WarnContext(r.Context(), "refused a request", "client", client.Name, "address", r.RemoteAddr, "reason", refused.text)
		}
		http.Error(w, refused.text, refused.status)
	case errors.Is(err, fs.ErrNotExist) && r.Method == http.MethodGet && c.path == filePath:
		http.Error(w, "there is no such file", http.StatusNotFound)
	default:
		slog.ErrorContext(r.Context(), "a request failed", "client", client.Name, "error", err)
		http.Error(w, "the server failed; its log says why", http.StatusInternalServerError)
	}
}

// serve answers the call of an admitted node. Central may use any name, and a unit only those in its folder.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, c call, client bundle.Peer) error {
	if c.path == turnPath && c.method == http.MethodPost {
		return h.turn(w, r, client)
	}
	listsWholeBox := c.name == "" && c.path == listPath
	if err := layout.Check(c.name); err != nil && !listsWholeBox {
		return refusal{status: http.StatusBadRequest, text: err.Error()}
	}
	// On Windows a backslash or a colon could lead out of the folder.
	folder, _, _ := strings.Cut(c.name, "/")
	inOwnFolder := folder == client.Name && !strings.ContainsAny(c.name, `\:`)
	if client.ID != 0 && !inOwnFolder {
		return refusef(http.StatusForbidden, "%s may use only its own folder", client.Name)
	}
	switch c.method + " " + c.path {
	case "GET " + listPath:
		return h.list(w, r, c.name)
	case "GET " + filePath:
		return h.download(w, r, c.name)
	case "PUT " + filePath:
		return h.upload(w, r, c, client)
	case "DELETE " + filePath:
		return h.Box.Delete(r.Context(), c.name)
	}
	return refusef(http.StatusNotImplemented, "this server does not know that request; it may need a newer satchel")
}

func (h *Handler) list(w http.ResponseWriter, r *http.Request, folder string) error {
	entries, err := h.Box.List(r.Context(), folder)
	if err != nil {
		return err
	}
	list := listing{Files: make([]listed, len(entries))}
	for i, e := range entries {
		list.Files[i] = listed(e)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(list) // it fails only if the client has gone
	return nil
}

func (h *Handler) download(w http.ResponseWriter, r *http.Request, name string) error {
	offset, badOffset := strconv.ParseUint(r.URL.Query().Get("offset"), 10, 61)
	length, badLength := strconv.ParseUint(r.URL.Query().Get("length"), 10, 61)
	if badOffset != nil || badLength != nil || length == 0 {
		return refusef(http.StatusBadRequest, "a download must state its offset, and a length above 0")
	}
	f, err := h.Box.Open(r.Context(), name, int64(offset), int64(length))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	content := deadlineReader{Reader: f, extend: http.NewResponseController(w).SetWriteDeadline}
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return nil
}

// deadlineReader extends a connection's deadline with each read, so that a transfer may take any
// time as long as it moves.
type deadlineReader struct {
	io.Reader
	extend func(time.Time) error
}

func (p deadlineReader) Read(b []byte) (int, error) {
	_ = p.extend(time.Now().Add(link.Stall)) // not every server has deadlines
	return p.Reader.Read(b)
}

// turn waits for central to import a unit's bundles and answer them. If that takes longer than
// turnWait it answers 202, and the unit asks again.
func (h *Handler) turn(w http.ResponseWriter, r *http.Request, client bundle.Peer) error {
	if h.Turn == nil || client.ID == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), turnWait)
	defer cancel()
	err := h.Turn(ctx, client.Name)
	switch {
	case err != nil && ctx.Err() != nil:
		w.WriteHeader(http.StatusAccepted)
	case err != nil:
		return refusal{status: http.StatusConflict, text: err.Error()}
	}
	return nil
}
