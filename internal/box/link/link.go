// Package link makes the HTTP connections of remote boxes.
package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel-sync/satchel/transport"
)

// Stall is how long a connection may carry nothing. A slow link can take minutes
// to drain what the system has buffered.
const Stall = 5 * time.Minute

// Transport returns connections that follow HTTPS_PROXY, trust the system's
// authorities and those in caFile, and together carry at most limit bytes a
// second, unless that is 0.
func Transport(caFile string, limit int64) (*http.Transport, error) {
	roots, err := Authorities(caFile)
	if err != nil {
		return nil, err
	}
	var limiter *rate.Limiter
	if limit > 0 {
		// One read or write moves about a tenth of a second's worth.
		burst := min(max(limit/10, 512), 64<<10)
		limiter = rate.NewLimiter(rate.Limit(limit), int(burst))
	}
	dialer := net.Dialer{Timeout: 30 * time.Second}
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		DisableCompression:    true,
		TLSHandshakeTimeout:   time.Minute,
		IdleConnTimeout:       30 * time.Second,
		ExpectContinueTimeout: 10 * time.Second,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			c, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &conn{Conn: c, limiter: limiter}, nil
		},
	}, nil
}

// Authorities returns the system's certificate authorities together with those in caFile. Without a
// file it returns nil, which crypto/tls takes for the system's alone.
func Authorities(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("reading the certificate authority: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form; convert it with `openssl x509 -inform der`", caFile)
	}
	return roots, nil
}

// conn is a connection that fails once it has stalled, and keeps to a rate if limiter is set. Bytes in
// either direction extend both deadlines, since a read waits for the answer all through an upload.
type conn struct {
	net.Conn
	limiter *rate.Limiter
}

// step makes one read or write, and then sleeps for as long as the rate requires.
func (c *conn) step(p []byte, move func([]byte) (int, error)) (int, error) {
	if err := c.SetDeadline(time.Now().Add(Stall)); err != nil {
		return 0, err
	}
	if c.limiter == nil {
		return move(p)
	}
	n, err := move(p[:min(len(p), c.limiter.Burst())])
	time.Sleep(c.limiter.ReserveN(time.Now(), n).Delay())
	return n, err
}

func (c *conn) Read(p []byte) (int, error) { return c.step(p, c.Conn.Read) }

func (c *conn) Write(p []byte) (done int, err error) {
	for done < len(p) && err == nil {
		var n int
		n, err = c.step(p[done:], c.Conn.Write)
		done += n
	}
	return done, err
}

// interrupted makes an error match [transport.ErrInterrupted] without changing its text.
type interrupted struct{ error }

func (e interrupted) Unwrap() []error { return []error{e.error, transport.ErrInterrupted} }

// Interrupted marks err as worth another try.
func Interrupted(err error) error { return interrupted{error: err} }

// Failure explains the error of a request that got no whole answer. The result is marked as
// interrupted, unless another try could not help.
func Failure(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// The URL is left out of the message, since it can hold a signature.
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%w); if a private authority signed it, name that with --ca-file",
			address, e.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s does not speak HTTPS; check the port, or write http://", address)
	}
	return Interrupted(fmt.Errorf("the link to %s failed: %w", address, err))
}

// Body wraps the body of a response, so that its read errors are explained as [Failure] does.
func Body(ctx context.Context, address string, body io.ReadCloser) io.ReadCloser {
	return download{ReadCloser: body, explain: func(err error) error { return Failure(ctx, address, err) }}
}

type download struct {
	io.ReadCloser
	explain func(error) error
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

// Digest feeds all of content to a hash, and so finds a local fault before the link is used.
func Digest(hash io.Writer, content *io.SectionReader) error {
	_, err := io.CopyN(hash, Rewound(content), content.Size())
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Rewound returns a reader of all of content, however much of that has been read.
func Rewound(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(content, 0, content.Size())
}

// Temporary reports whether an HTTP status tells of a failure that may soon end, and so is worth another try.
func Temporary(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return false
	}
	return status >= http.StatusInternalServerError
}

// bodyWait is how long a server waits for a body that it has not asked for.
const bodyWait = 5 * time.Second

// LimitBody gives a request's body a short deadline, which a handler that wants the body must extend. Otherwise the
// server would wait without end for the rest of one that it has refused.
func LimitBody(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyWait)) // not every server has deadlines
	}
}
