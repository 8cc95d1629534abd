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
	var pace *rate.Limiter
	if limit > 0 {
		pace = rate.NewLimiter(rate.Limit(limit), int(min(max(limit/10, 512), 64<<10)))
	}
	dialer := net.Dialer{Timeout: 30 * time.Second}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableCompression: true,
		TLSHandshakeTimeout: time.Minute, IdleConnTimeout: 30 * time.Second, ExpectContinueTimeout: 10 * time.Second,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			c, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &conn{c, pace}, nil
		},
	}, nil
}

// Authorities returns the system's and those in caFile. Without a file it returns nil, which stands for the system's.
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

// conn moves both deadlines with every byte, since a read waits all through an upload.
type conn struct {
	net.Conn
	pace *rate.Limiter
}

func (c *conn) step(p []byte, move func([]byte) (int, error)) (int, error) {
	if err := c.SetDeadline(time.Now().Add(Stall)); err != nil {
		return 0, err
	}
	if c.pace == nil {
		return move(p)
	}
	n, err := move(p[:min(len(p), c.pace.Burst())])
	time.Sleep(c.pace.ReserveN(time.Now(), n).Delay())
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

type interrupted struct{ error }

func (e interrupted) Unwrap() []error { return []error{e.error, transport.ErrInterrupted} }

// Interrupted marks err as worth another try.
func Interrupted(err error) error { return interrupted{err} }

// Failure words the error of a request that got no whole answer.
func Failure(ctx context.Context, address string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Its URL can hold a signature.
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate of %s is not trusted (%w); if a private authority signed it, name that with --ca-file", address, e.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s does not speak HTTPS; check the port, or write http://", address)
	}
	return Interrupted(fmt.Errorf("the link to %s failed: %w", address, err))
}

// Body words the failures of a download as Failure does.
func Body(ctx context.Context, address string, body io.ReadCloser) io.ReadCloser {
	return download{body, func(err error) error { return Failure(ctx, address, err) }}
}

type download struct {
	io.ReadCloser
	word func(error) error
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.word(err)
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

// Rewound reads content from its start.
func Rewound(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(content, 0, content.Size())
}

// Passing reports whether an HTTP status tells of a state that may soon end.
func Passing(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented && status != http.StatusInsufficientStorage
}
