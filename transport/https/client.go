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
	// An upload of askFirst bytes waits for the server's leave, so that a refusal wastes no link.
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
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("write a server as https://HOST or https://HOST:PORT/PATH; it takes no password, since the node's key says who it is")
	}
	connections, err := link.Transport(opts.CAFile, opts.LimitRate)
	if err != nil {
		return nil, err
	}
	trust(connections.TLSClientConfig, u.Hostname(), opts.Central)
	return &client{address: strings.TrimRight(u.String(), "/"), identity: opts.Identity, http: &http.Client{
		Transport: connections,
		// A signed request goes to the server that was named, and to no other.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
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
	response, err := c.ask(ctx, call{method: http.MethodGet, path: filePath, name: name}, url.Values{
		"offset": {strconv.FormatInt(offset, 10)}, "length": {strconv.FormatInt(length, 10)},
	}, nil)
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
	_, err := c.tell(ctx, call{http.MethodPut, filePath, name, hex.EncodeToString(sum.Sum(nil))}, content)
	return err
}

func (c *client) Delete(ctx context.Context, name string) error {
	_, err := c.tell(ctx, call{method: http.MethodDelete, path: filePath, name: name}, nil)
	return err
}

func (c *client) Await(ctx context.Context) error {
	for {
		if status, err := c.tell(ctx, call{method: http.MethodPost, path: turnPath}, nil); status != http.StatusAccepted {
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

// ask signs a request. If the server will not have the nonce, it gets a new one, once.
func (c *client) ask(ctx context.Context, what call, query url.Values, content *io.SectionReader) (*http.Response, error) {
	if what.name != "" {
		query.Set("name", what.name)
	}
	for renew := c.nonce.Load() == nil; ; renew = true {
		if renew {
			if err := c.renew(ctx); err != nil {
				return nil, err
			}
		}
		r, err := http.NewRequestWithContext(ctx, what.method, strings.TrimSuffix(c.address+what.path+"?"+query.Encode(), "?"), nil)
		if err != nil {
			return nil, err
		}
		r.Header.Set(authHeader, c.identity.authorize(what, *c.nonce.Load()))
		if content != nil {
			if r.Header.Set(sumHeader, what.sum); content.Size() > 0 {
				r.Body, r.ContentLength = io.NopCloser(link.Rewound(content)), content.Size()
			}
			if content.Size() >= askFirst {
				r.Header.Set("Expect", "100-continue")
			}
		}
		response, err := c.do(r)
		if err == nil || renew || response == nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
	}
}

func (c *client) renew(ctx context.Context) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address+noncePath, nil)
	if err != nil {
		return err
	}
	response, err := c.do(r)
	if response != nil && response.Header.Get(serverHeader) != "" && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusNotFound) {
		return fmt.Errorf("satchel answers at %s, but not under that path; give the address that `satchel serve` logs", c.address)
	} else if err != nil {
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

// do returns a failed request's response too, with its body closed.
func (c *client) do(r *http.Request) (*http.Response, error) {
	response, err := c.http.Do(r)
	if err != nil {
		return nil, link.Failure(r.Context(), c.address, err)
	}
	status, ours := response.StatusCode, response.Header.Get(serverHeader) != ""
	if ours && status/100 == 2 {
		return response, nil
	}
	message, _ := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	_ = response.Body.Close()
	switch err = fmt.Errorf("%s: %s", c.address, strings.TrimSpace(string(message))); {
	case ours && status == http.StatusNotFound:
		err = fmt.Errorf("%s: %w", c.address, fs.ErrNotExist)
	case ours:
	case status == http.StatusRequestEntityTooLarge:
		// A smaller piece may pass.
		return response, link.Interrupted(fmt.Errorf("a proxy before %s limits uploads (%s); raise its limit", c.address, response.Status))
	case link.Temporary(status):
		err = fmt.Errorf("a proxy before %s answered %s", c.address, response.Status)
	default:
		err = fmt.Errorf("%s is not a satchel server: it answered %s; check the address, http or https, and any proxy or login page on the way", c.address, response.Status)
	}
	if link.Temporary(status) {
		err = link.Interrupted(err)
	}
	return response, err
}
