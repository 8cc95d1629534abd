package https

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/link"
	"github.com/satchel-sync/satchel/transport"
)

// Options say who the client is, and whom it trusts. node.Node.OpenBox fills them in.
type Options struct {
	Identity Identity
	// Central is central's key chain, as the node knows it.
	Central bundle.Chain
	// CAFile holds further authorities to trust, as PEM.
	CAFile string
	// LimitRate is the most bytes a second, unless it is 0.
	LimitRate int64
}

const (
	maxListing = 64 << 20
	maxMessage = 1000
	// An upload of askFirst bytes or more waits for the server's "100 Continue", so that a body that
	// would be refused is not sent.
	askFirst = 32 << 10
)

type client struct {
	address  string
	identity Identity
	http     *http.Client
	nonce    atomic.Pointer[string]
}

// Open returns the box at an https:// or http:// URL. It makes no request. The
// box is a [transport.Awaiter] too.
func Open(address string, opts Options) (transport.Remote, error) {
	u, err := url.Parse(address)
	if err != nil || !isServerURL(u) {
		return nil, errors.New("write a server as https://HOST or https://HOST:PORT/PATH; " +
			"it takes no password, since the node's key says who it is")
	}
	connections, err := link.Transport(opts.CAFile, opts.LimitRate)
	if err != nil {
		return nil, err
	}
	trust(connections.TLSClientConfig, u.Hostname(), opts.Central)
	httpClient := &http.Client{
		Transport: connections,
		// A signed request goes to the server that was named, and to no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &client{address: strings.TrimRight(u.String(), "/"), identity: opts.Identity, http: httpClient}, nil
}

// isServerURL reports whether u has a scheme and a host, perhaps a path, and nothing else.
func isServerURL(u *url.URL) bool {
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	return isHTTP && u.Hostname() != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

func (c *client) Address() string { return c.address }

func (c *client) List(ctx context.Context, folder string) (entries []transport.Entry, _ error) {
	response, err := c.ask(ctx, call{method: http.MethodGet, path: listPath, name: folder}, url.Values{}, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var list listing
	if err := json.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(&list); err != nil {
		return nil, link.Failure(ctx, c.address, err)
	}
	for _, f := range list.Files {
		if layout.Listed(f.Name) && f.Size >= 0 {
			entries = append(entries, transport.Entry(f))
		}
	}
	return entries, nil
}

func (c *client) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "length": {strconv.FormatInt(length, 10)}}
	response, err := c.ask(ctx, call{method: http.MethodGet, path: filePath, name: name}, query, nil)
	if err != nil {
		return nil, err
	}
	return link.Body(ctx, c.address, response.Body), nil
}

func (c *client) Put(ctx context.Context, name string, content *io.SectionReader) error {
	sum := sha256.New()
	if err := link.Digest(sum, content); err != nil {
		return err
	}
	put := call{method: http.MethodPut, path: filePath, name: name, sum: hex.EncodeToString(sum.Sum(nil))}
	_, err := c.tell(ctx, put, content)
	return err
}

func (c *client) Delete(ctx context.Context, name string) error {
	_, err := c.tell(ctx, call{method: http.MethodDelete, path: filePath, name: name}, nil)
	return err
}

// Await asks again for as long as the server answers 202, which means that central is still at work.
// That is no failure, and the server holds each request open, so there is no pause between them.
func (c *client) Await(ctx context.Context) error {
	for {
		status, err := c.tell(ctx, call{method: http.MethodPost, path: turnPath}, nil)
		if status != http.StatusAccepted {
			return err
		}
	}
}

// tell is ask for a call whose answer has no body.
func (c *client) tell(ctx context.Context, what call, content *io.SectionReader) (status int, _ error) {
	response, err := c.ask(ctx, what, url.Values{}, content)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// ask makes a signed request. If the server refuses the nonce that the client had, as it does once that
// has expired, ask gets a new one and tries once more. Retrying after a cut link is left to the caller.
func (c *client) ask(ctx context.Context, what call, query url.Values, content *io.SectionReader) (*http.Response, error) {
	if what.name != "" {
		query.Set("name", what.name)
	}
	if c.nonce.Load() != nil {
		response, err := c.sendSigned(ctx, what, query, content)
		unauthorized := response != nil && response.StatusCode == http.StatusUnauthorized
		if !unauthorized {
			return response, err
		}
	}
	if err := c.renewNonce(ctx); err != nil {
		return nil, err
	}
	return c.sendSigned(ctx, what, query, content)
}

// sendSigned makes one request, with the nonce that the client has.
func (c *client) sendSigned(ctx context.Context, what call, query url.Values, content *io.SectionReader) (*http.Response, error) {
	target := strings.TrimSuffix(c.address+what.path+"?"+query.Encode(), "?")
	r, err := http.NewRequestWithContext(ctx, what.method, target, nil)
	if err != nil {
		return nil, err
	}
	r.Header.Set(authHeader, c.identity.authorize(what, *c.nonce.Load()))
	if content != nil {
		r.Header.Set(sumHeader, what.sum)
		if content.Size() > 0 {
			r.Body = io.NopCloser(link.Rewound(content))
			r.ContentLength = content.Size()
		}
		if content.Size() >= askFirst {
			r.Header.Set("Expect", "100-continue")
		}
	}
	return c.do(r)
}

func (c *client) renewNonce(ctx context.Context) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address+noncePath, nil)
	if err != nil {
		return err
	}
	response, err := c.do(r)
	if response != nil && fromSatchel(response) {
		// The server gives a nonce to anyone, so with these answers it took the request for another.
		if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusNotFound {
			return fmt.Errorf("satchel answers at %s, but not under that path; give the address that `satchel serve` logs", c.address)
		}
	}
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	nonce, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	if err != nil {
		return link.Failure(ctx, c.address, err)
	}
	c.nonce.Store(new(string(nonce)))
	return nil
}

// do makes a request, and turns any answer but satchel's own success into an error. It then returns
// the response too, with its body closed.
func (c *client) do(r *http.Request) (*http.Response, error) {
	response, err := c.http.Do(r)
	if err != nil {
		return nil, link.Failure(r.Context(), c.address, err)
	}
	if fromSatchel(response) && response.StatusCode/100 == 2 {
		return response, nil
	}
	message, _ := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	_ = response.Body.Close()
	if fromSatchel(response) {
		return response, c.serverError(response.StatusCode, strings.TrimSpace(string(message)))
	}
	return response, c.proxyError(response)
}

func fromSatchel(response *http.Response) bool { return response.Header.Get(serverHeader) != "" }

// serverError returns the error for a failure that satchel's server has reported.
func (c *client) serverError(status int, message string) error {
	if status == http.StatusNotFound {
		return fmt.Errorf("%s: %w", c.address, fs.ErrNotExist)
	}
	err := fmt.Errorf("%s: %s", c.address, message)
	if link.Temporary(status) {
		return link.Interrupted(err)
	}
	return err
}

// proxyError returns the error for an answer from anything else, such as a proxy or a login page.
func (c *client) proxyError(response *http.Response) error {
	switch {
	case response.StatusCode == http.StatusRequestEntityTooLarge:
		// This counts as an interruption, since the caller then tries a smaller piece, which may pass.
		return link.Interrupted(fmt.Errorf("a proxy before %s limits uploads (%s); raise its limit", c.address, response.Status))
	case link.Temporary(response.StatusCode):
		return link.Interrupted(fmt.Errorf("a proxy before %s answered %s", c.address, response.Status))
	}
	return fmt.Errorf("%s is not a satchel server: it answered %s; "+
		"check the address, http or https, and any proxy or login page on the way", c.address, response.Status)
}
