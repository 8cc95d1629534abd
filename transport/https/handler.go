package https

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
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

	"golang.org/x/time/rate"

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

const (
	nonceLife = 10 * time.Minute
	// turnWait is below the half minute after which proxies commonly give up.
	turnWait = 25 * time.Second
)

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
	// Secret keys the nonces. Servers behind one address must share it. If it is nil, one is drawn.
	Secret []byte
	// MaxUpload is the most bytes in a unit's bundle, and it may have twice that
	// waiting. MaxRate is its most requests a second.
	MaxUpload int64
	MaxRate   int

	once    sync.Once
	mu      sync.Mutex
	clients map[wire.NodeID]*visitor
}

// visitor is an admitted node.
type visitor struct {
	pace *rate.Limiter
	// incoming counts the bytes of its uploads under way.
	incoming int64
	// keys is the chain that was last admitted, at admitted.
	keys     bundle.Chain
	admitted time.Time
}

// An admission serves the reads and deletes of the next moment too. Uploads always ask anew.
const admission = 2 * time.Second

func (h *Handler) justAdmitted(keys bundle.Chain) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := h.clients[keys.Owner().ID]
	return v != nil && time.Since(v.admitted) < admission && v.keys.Len() == keys.Len() && v.keys.Extends(keys)
}

// refusal is an answer that the client is told in full.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func (h *Handler) prepare() {
	if h.clients = map[wire.NodeID]*visitor{}; h.Secret == nil {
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
	w.Header().Set(serverHeader, "1")
	w.Header().Set("Cache-Control", "no-store")
	if r.URL.Path == noncePath {
		_, _ = io.WriteString(w, h.nonce(time.Now().Unix()))
		return
	}
	c := call{r.Method, r.URL.Path, r.URL.Query().Get("name"), r.Header.Get(sumHeader)}
	client, err := h.admit(r, c)
	if err == nil {
		err = h.serve(w, r, c, client)
	}
	switch refused, ok := errors.AsType[refusal](err); {
	case err == nil || r.Context().Err() != nil:
	case ok:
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

// nonce needs no state: it is a time, and the server's word for it.
func (h *Handler) nonce(made int64) string {
	stamp := binary.BigEndian.AppendUint64(nil, uint64(made))
	mac := hmac.New(sha256.New, h.Secret)
	mac.Write(stamp)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(stamp)[:24])
}

func (h *Handler) fresh(header string) bool {
	nonce, _, _ := strings.Cut(header, " ")
	raw, err := base64.RawURLEncoding.DecodeString(nonce)
	if err != nil || len(raw) < 8 {
		return false
	}
	made := int64(binary.BigEndian.Uint64(raw))
	return hmac.Equal([]byte(nonce), []byte(h.nonce(made))) && time.Since(time.Unix(made, 0)) < nonceLife
}

// maxAuth has room for any chain that fits a label.
const maxAuth = 17 << 10

func (h *Handler) admit(r *http.Request, c call) (bundle.Peer, error) {
	header := r.Header.Get(authHeader)
	if len(header) > maxAuth || !h.fresh(header) {
		return bundle.Peer{}, refusal{http.StatusUnauthorized, "this is a satchel box, and the request has no fresh nonce; use `satchel sync`"}
	}
	keys, ok := c.signer(header)
	if !ok {
		return bundle.Peer{}, refusal{http.StatusUnauthorized, "the request's signature does not match"}
	}
	client := keys.Owner()
	if keys.Network() != h.Network {
		return client, refusal{http.StatusForbidden, "this server belongs to another network; check the address"}
	}
	ask := c.method == http.MethodPut || c.method == http.MethodPost || !h.justAdmitted(keys)
	if ask {
		if reason, err := h.Admit(r.Context(), keys); err != nil {
			return client, err
		} else if reason != "" {
			return client, refusal{http.StatusForbidden, reason}
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clients[client.ID] == nil {
		h.clients[client.ID] = &visitor{pace: rate.NewLimiter(rate.Limit(h.MaxRate), 5*h.MaxRate)}
	}
	if ask {
		h.clients[client.ID].keys, h.clients[client.ID].admitted = keys, time.Now()
	}
	if !h.clients[client.ID].pace.Allow() {
		return client, refusal{http.StatusTooManyRequests, fmt.Sprintf("a node may make %d requests a second; try again shortly", h.MaxRate)}
	}
	return client, nil
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, c call, client bundle.Peer) error {
	if c.path == turnPath && c.method == http.MethodPost {
		return h.turn(w, r, client)
	}
	if err := layout.Check(c.name); err != nil && (c.name != "" || c.path != listPath) {
		return refusal{http.StatusBadRequest, err.Error()}
	}
	if folder, _, _ := strings.Cut(c.name, "/"); client.ID != 0 && (folder != client.Name || strings.ContainsAny(c.name, `\:`)) {
		return refusal{http.StatusForbidden, fmt.Sprintf("%s may use only its own folder", client.Name)}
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
	return refusal{http.StatusNotImplemented, "this server does not know that request; it may need a newer satchel"}
}

func (h *Handler) list(w http.ResponseWriter, r *http.Request, folder string) error {
	entries, err := h.Box.List(r.Context(), folder)
	if err != nil {
		return err
	}
	list := listing{make([]listed, len(entries))}
	for i, e := range entries {
		list.Files[i] = listed(e)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(list) // the client has gone
	return nil
}

func (h *Handler) download(w http.ResponseWriter, r *http.Request, name string) error {
	offset, badOffset := strconv.ParseUint(r.URL.Query().Get("offset"), 10, 61)
	length, badLength := strconv.ParseUint(r.URL.Query().Get("length"), 10, 61)
	if badOffset != nil || badLength != nil || length == 0 {
		return refusal{http.StatusBadRequest, "a download must state its offset, and a length above 0"}
	}
	f, err := h.Box.Open(r.Context(), name, int64(offset), int64(length))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	if _, err := io.Copy(w, patient{f, http.NewResponseController(w).SetWriteDeadline}); err != nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return nil
}

// patient lets a transfer take any time, as long as it moves.
type patient struct {
	io.Reader
	extend func(time.Time) error
}

func (p patient) Read(b []byte) (int, error) {
	_ = p.extend(time.Now().Add(link.Stall)) // not every server has deadlines
	return p.Reader.Read(b)
}

func (h *Handler) turn(w http.ResponseWriter, r *http.Request, client bundle.Peer) error {
	if h.Turn == nil || client.ID == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), turnWait)
	defer cancel()
	switch err := h.Turn(ctx, client.Name); {
	case err != nil && ctx.Err() != nil:
		w.WriteHeader(http.StatusAccepted)
	case err != nil:
		return refusal{http.StatusConflict, err.Error()}
	}
	return nil
}
