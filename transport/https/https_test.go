package https

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/testkit/boxtest"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCentral() Identity {
	public, signer, _ := ed25519.GenerateKey(nil)
	return Identity{Keys: wire.NewChain(public), Signer: signer}
}

func (id Identity) grant(number wire.NodeID, name string) Identity {
	public, signer, _ := ed25519.GenerateKey(nil)
	keys := must(id.Keys.Extend(id.Signer, bundle.Peer{ID: number, Name: name}, public))
	return Identity{Keys: keys, Signer: signer}
}

// upload returns the label of a bundle from id, followed by size bytes of filler.
func (id Identity) upload(size int) *io.SectionReader {
	text := bundle.Label{Keys: id.Keys, To: bundle.Peer{Name: wire.CentralName}}.String() + "\n" + strings.Repeat("x", size)
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

// rig is a handler on a test server, with the central of its network.
type rig struct {
	*Handler
	central Identity
	server  *httptest.Server
	// read counts the bytes that the handler has taken from bodies.
	read atomic.Int64
}

type counted struct {
	io.ReadCloser
	n *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.n.Add(int64(n))
	return n, err
}

func newRig(t *testing.T) *rig {
	r := &rig{central: newCentral()}
	r.Handler = &Handler{
		Box:       must(dir.Open(t.TempDir())),
		Spool:     t.TempDir(),
		Network:   r.central.Keys.Network(),
		MaxUpload: 1e6,
		MaxRate:   1e5,
		Admit: func(_ context.Context, keys bundle.Chain) (string, error) {
			return map[string]string{"thief": "thief is revoked"}[keys.Owner().Name], nil
		},
	}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		q = q.Clone(q.Context())
		q.Body = counted{ReadCloser: q.Body, n: &r.read}
		r.ServeHTTP(w, q)
	}))
	r.server.TLS = &tls.Config{Certificates: []tls.Certificate{must(Certificate(r.central))}}
	r.server.StartTLS()
	t.Cleanup(r.server.Close)
	return r
}

func (r *rig) open(id Identity) transport.Box {
	return must(Open(r.server.URL, Options{Identity: id, Central: r.central.Keys}))
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || errors.Is(err, transport.ErrInterrupted) {
		t.Errorf("got %v, want a final refusal with %q", err, words)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestBox(t *testing.T) {
	boxtest.Run(t, func(t *testing.T) transport.Box {
		r := newRig(t)
		return r.open(r.central)
	})
}

func TestAUnitKeepsToItsOwn(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	a, b := r.central.grant(1, "a"), r.central.grant(3, "b")
	box := r.open(a)
	check(t, box.Put(ctx, "a/up/1.satchel", a.upload(10)))
	check(t, r.open(b).Put(ctx, "b/up/1.satchel", b.upload(10)))
	refused(t, errorOf(box.List(ctx, "")), "only its own folder")
	refused(t, errorOf(box.List(ctx, "b")), "only its own folder")
	refused(t, errorOf(box.Open(ctx, "b/up/1.satchel", 0, 9)), "only its own folder")
	refused(t, errorOf(box.Open(ctx, "a/../b/up/1.satchel", 0, 9)), "not a name")
	refused(t, errorOf(box.Open(ctx, `a/..\b\up\1.satchel`, 0, 9)), "only its own folder")
	refused(t, box.Delete(ctx, "b/up/1.satchel"), "only its own folder")
	refused(t, box.Put(ctx, "a/down/2.satchel", a.upload(10)), "only bundles, to a/up")
	refused(t, box.Put(ctx, "a/up/2.exe", a.upload(10)), "only bundles, to a/up")
	refused(t, box.Put(ctx, "a/up/2.satchel", b.upload(10)), "only bundles of its own")
	if left := must(r.Box.List(ctx, "")); len(left) != 2 {
		t.Errorf("the box holds %v", left)
	}
}

func TestRefusalsComeBeforeTheBody(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	a, thief, stranger := r.central.grant(1, "a"), r.central.grant(3, "thief"), newCentral().grant(1, "a")
	refused(t, r.open(thief).Put(ctx, "thief/up/1.satchel", thief.upload(1e5)), "revoked")
	refused(t, r.open(stranger).Put(ctx, "a/up/1.satchel", stranger.upload(1e5)), "another network")
	refused(t, r.open(Identity{Keys: a.Keys, Signer: thief.Signer}).Put(ctx, "a/up/1.satchel", a.upload(1e5)), "signature")
	refused(t, r.open(a).Put(ctx, "a/up/1.satchel", a.upload(1e6)), "over this server's limit of 1.0 MB")
	partOfLarge := layout.Part{Bundle: "a/up/1.satchel", Total: 2e6}.Name()
	refused(t, r.open(a).Put(ctx, partOfLarge, a.upload(1e5)), "over this server's limit")
	if left := must(r.Box.List(ctx, "")); len(left) != 0 || r.read.Load() != 0 {
		t.Errorf("the box holds %v, and %d bytes were read", left, r.read.Load())
	}
	check(t, r.open(a).Put(ctx, "a/up/1.satchel", a.upload(9e5)))
	check(t, r.open(a).Put(ctx, "a/up/2.satchel", a.upload(9e5)))
	refused(t, r.open(a).Put(ctx, "a/up/3.satchel", a.upload(9e5)), "too much waiting")
}

func TestRate(t *testing.T) {
	r := newRig(t)
	r.MaxRate = 1
	box := r.open(r.central.grant(1, "a"))
	var err error
	for i := 0; err == nil && i < 100; i++ {
		_, err = box.List(t.Context(), "a")
	}
	if !errors.Is(err, transport.ErrInterrupted) || !strings.Contains(err.Error(), "requests a second") {
		t.Errorf("got %v", err)
	}
	if _, err := r.open(r.central.grant(3, "b")).List(t.Context(), "b"); err != nil {
		t.Errorf("another unit: %v", err)
	}
}

func TestASignatureServesOneRequest(t *testing.T) {
	r := newRig(t)
	a := r.central.grant(1, "a")
	box := r.open(a).(*client)
	must(box.List(t.Context(), "a"))
	body := must(io.ReadAll(a.upload(10)))
	signed := call{method: http.MethodPut, path: filePath, name: "a/up/1.satchel", sum: strings.Repeat("0", 64)}
	status := func(nonce, method, name string) int {
		q := httptest.NewRequest(method, filePath+"?name="+name, bytes.NewReader(body))
		q.Header.Set(authHeader, a.authorize(signed, nonce))
		q.Header.Set(sumHeader, signed.sum)
		w := httptest.NewRecorder()
		r.ServeHTTP(w, q)
		return w.Code
	}
	fresh := r.nonce(time.Now().Unix())
	old := r.nonce(time.Now().Add(-nonceLife).Unix())
	got := [...]int{
		status(fresh, "PUT", signed.name),
		status(old, "PUT", signed.name),
		status(fresh, "DELETE", signed.name),
		status(fresh, "PUT", "a/up/2.satchel"),
	}
	if got != [...]int{408, 401, 401, 401} || len(must(r.Box.List(t.Context(), ""))) != 0 {
		t.Errorf("another body, an old nonce, another method and another name got %v", got)
	}
	box.nonce.Store(&old)
	if _, err := box.List(t.Context(), "a"); err != nil {
		t.Errorf("a client whose nonce has expired: %v", err)
	}
}

func TestCertificates(t *testing.T) {
	r := newRig(t)
	a := r.central.grant(1, "a")
	try := func(url, caFile string) error {
		return errorOf(must(Open(url, Options{Identity: a, Central: r.central.Keys, CAFile: caFile})).List(t.Context(), "a"))
	}
	for _, signer := range []Identity{newCentral(), r.central.grant(3, "b"), {Keys: r.central.Keys, Signer: a.Signer}} {
		impostor := httptest.NewUnstartedServer(r)
		impostor.TLS = &tls.Config{Certificates: []tls.Certificate{must(Certificate(signer))}}
		impostor.StartTLS()
		refused(t, try(impostor.URL, ""), "not trusted")
		impostor.Close()
	}
	private := httptest.NewTLSServer(r)
	defer private.Close()
	refused(t, try(private.URL, ""), "--ca-file")
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})
	check(t, os.WriteFile(caFile, authority, 0o600))
	if err := try(private.URL, caFile); err != nil {
		t.Error(err)
	}
	refused(t, try(strings.Replace(private.URL, "127.0.0.1", "localhost", 1), caFile), "not trusted")
}

func TestOtherServers(t *testing.T) {
	r := newRig(t)
	proxy := httptest.NewServer(http.StripPrefix("/gis", r))
	defer proxy.Close()
	portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "please log in")
	}))
	defer portal.Close()
	try := func(url string) error {
		return errorOf(must(Open(url, Options{Identity: r.central})).List(t.Context(), ""))
	}
	if err := try(proxy.URL + "/gis/"); err != nil {
		t.Errorf("behind a reverse proxy: %v", err)
	}
	refused(t, try(portal.URL), "not a satchel server")
	refused(t, try(strings.Replace(proxy.URL, "http", "https", 1)), "does not speak HTTPS")
	refused(t, errorOf(Open("https://me:hunter2@host", Options{})), "takes no password")
}
