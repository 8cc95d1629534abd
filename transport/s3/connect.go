package s3

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"

	"github.com/satchel-sync/satchel/internal/box/link"
)

// connection is a client that follows its bucket to the right region.
type connection struct {
	host    string
	options minio.Options
	client  atomic.Pointer[minio.Client]
	// keepsVersions says that a delete has only hidden an object.
	keepsVersions atomic.Bool
}

// request calls fn, and again if the server says that the bucket is in another region. AWS_REGION is often set for other work.
func (c *connection) request(fn func(minio.Core) error) error {
	err := fn(minio.Core{Client: c.client.Load()})
	options := c.options
	options.Region = minio.ToErrorResponse(err).Region
	if options.Region == "" || options.Region == c.options.Region || !isWrongRegion(err) {
		return err
	}
	client, failure := minio.New(c.host, &options)
	if failure != nil {
		return err
	}
	c.client.Store(client)
	return fn(minio.Core{Client: client})
}

func isWrongRegion(err error) bool {
	e := minio.ToErrorResponse(err)
	return e.StatusCode == http.StatusMovedPermanently || e.StatusCode == http.StatusBadRequest && e.Region != ""
}

// versionWatch looks for the header that minio does not pass on.
type versionWatch struct {
	http.RoundTripper
	found *atomic.Bool
}

func (w versionWatch) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := w.RoundTripper.RoundTrip(r)
	if err == nil && r.Method == http.MethodDelete && response.Header.Get("X-Amz-Delete-Marker") == "true" {
		w.found.Store(true)
	}
	return response, err
}

// connect takes each setting from the options, the environment or the profile, in that order.
func connect(opts Options) (*connection, error) {
	profile, err := readProfile(cmp.Or(opts.Profile, os.Getenv("AWS_PROFILE"), "default"))
	if err != nil {
		return nil, err
	}
	ofService, err := profile.serviceEndpoint()
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(
		opts.Endpoint,
		os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"),
		ofService,
		profile.get("endpoint_url"),
		"s3.amazonaws.com",
	)
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || !isEndpoint(u) {
		return nil, errors.New("write the S3 endpoint as https://HOST or http://HOST:PORT, with no bucket and no keys")
	}
	caFile := cmp.Or(opts.CAFile, os.Getenv("AWS_CA_BUNDLE"), profile.get("ca_bundle"))
	connections, err := link.Transport(caFile, opts.LimitRate)
	if err != nil {
		return nil, err
	}
	creds, err := findCredentials(opts, profile)
	if err != nil {
		return nil, err
	}
	c := &connection{host: u.Host}
	c.options = minio.Options{
		Creds:      creds,
		Secure:     u.Scheme == "https",
		Transport:  versionWatch{RoundTripper: connections, found: &c.keepsVersions},
		MaxRetries: 1, // one try: the caller retries, since it can resume
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile.get("region")),
	}
	client, err := minio.New(c.host, &c.options)
	c.client.Store(client)
	return c, err
}

// isEndpoint reports whether u is an HTTP or HTTPS URL with no login and no path.
func isEndpoint(u *url.URL) bool {
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	return isHTTP && u.User == nil && strings.Trim(u.Path, "/") == ""
}
