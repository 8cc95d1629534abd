package https

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel-sync/satchel/bundle"
)

// nonceLife is how long a nonce can be used.
const nonceLife = 10 * time.Minute

// clientState is what the handler keeps about a node that it has admitted. Handler.mu guards it.
type clientState struct {
	limiter *rate.Limiter
	// incoming counts the bytes of its uploads under way.
	incoming int64
	// keys is the chain that was last admitted, at admitted.
	keys     bundle.Chain
	admitted time.Time
}

// admissionLife is how long an answer of Handler.Admit also holds for the node's reads and deletes.
// Uploads and turns always ask anew.
const admissionLife = 2 * time.Second

// maxAuth is the most bytes in an authHeader. It has room for any key chain that fits in a label.
const maxAuth = 17 << 10

// admit returns the node that signed a request, or a refusal if that may not use the box now.
func (h *Handler) admit(r *http.Request, c call) (bundle.Peer, error) {
	header := r.Header.Get(authHeader)
	if len(header) > maxAuth || !h.hasFreshNonce(header) {
		return bundle.Peer{}, refusef(http.StatusUnauthorized,
			"this is a satchel box, and the request has no fresh nonce; use `satchel sync`")
	}
	keys, ok := c.signer(header)
	if !ok {
		return bundle.Peer{}, refusef(http.StatusUnauthorized, "the request's signature does not match")
	}
	client := keys.Owner()
	if keys.Network() != h.Network {
		return client, refusef(http.StatusForbidden, "this server belongs to another network; check the address")
	}
	ask := c.method == http.MethodPut || c.method == http.MethodPost || !h.justAdmitted(keys)
	if ask {
		reason, err := h.Admit(r.Context(), keys)
		if err != nil {
			return client, err
		}
		if reason != "" {
			return client, refusal{status: http.StatusForbidden, text: reason}
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	state := h.clients[client.ID]
	if state == nil {
		state = &clientState{limiter: rate.NewLimiter(rate.Limit(h.MaxRate), 5*h.MaxRate)}
		h.clients[client.ID] = state
	}
	if ask {
		state.keys = keys
		state.admitted = time.Now()
	}
	if !state.limiter.Allow() {
		return client, refusef(http.StatusTooManyRequests, "a node may make %d requests a second; try again shortly", h.MaxRate)
	}
	return client, nil
}

// justAdmitted reports whether this very chain was admitted within admissionLife.
func (h *Handler) justAdmitted(keys bundle.Chain) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := h.clients[keys.Owner().ID]
	return v != nil && time.Since(v.admitted) < admissionLife && v.keys.Len() == keys.Len() && v.keys.Extends(keys)
}

// nonce returns the nonce for a Unix time. It is that time with its HMAC, so the server can check
// one without having stored it.
func (h *Handler) nonce(made int64) string {
	stamp := binary.BigEndian.AppendUint64(nil, uint64(made))
	mac := hmac.New(sha256.New, h.Secret)
	mac.Write(stamp)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(stamp)[:24])
}

// hasFreshNonce reports whether an authHeader starts with a nonce of this server's that has not expired.
func (h *Handler) hasFreshNonce(header string) bool {
	nonce, _, _ := strings.Cut(header, " ")
	raw, err := base64.RawURLEncoding.DecodeString(nonce)
	if err != nil || len(raw) < 8 {
		return false
	}
	made := int64(binary.BigEndian.Uint64(raw))
	return hmac.Equal([]byte(nonce), []byte(h.nonce(made))) && time.Since(time.Unix(made, 0)) < nonceLife
}
