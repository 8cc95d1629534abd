package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/satchel-sync/satchel/internal/box/link"
)

// ErrNoCredentials is wrapped by the error of [Open] if all else is in order.
var ErrNoCredentials = errors.New("found no S3 credentials")

// connect takes each setting from the options, the environment or the profile, in that order.
func connect(opts Options) (*minio.Client, error) {
	name := cmp.Or(opts.Profile, os.Getenv("AWS_PROFILE"), "default")
	profile, err := readProfile(name)
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(
		opts.Endpoint,
		os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"),
		profile.Key("endpoint_url").String(),
		"s3.amazonaws.com",
	)
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || !isEndpoint(u) {
		return nil, errors.New("write the S3 endpoint as https://HOST or http://HOST:PORT, with no bucket and no keys")
	}
	caFile := cmp.Or(opts.CAFile, os.Getenv("AWS_CA_BUNDLE"), profile.Key("ca_bundle").String())
	connections, err := link.Transport(caFile, opts.LimitRate)
	if err != nil {
		return nil, err
	}
	creds, err := findCredentials(opts, name)
	if err != nil {
		return nil, err
	}
	return minio.New(u.Host, &minio.Options{
		Creds:      creds,
		Secure:     u.Scheme == "https",
		Transport:  connections,
		MaxRetries: 1, // one try: the caller retries, since it can resume
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile.Key("region").String()),
	})
}

// isEndpoint reports whether u is an HTTP or HTTPS URL with no login and no path.
func isEndpoint(u *url.URL) bool {
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	return isHTTP && u.User == nil && strings.Trim(u.Path, "/") == ""
}

// readProfile returns a profile's section of the AWS config file, which is empty if there is none.
func readProfile(name string) (*ini.Section, error) {
	home, _ := os.UserHomeDir() // with none there is no file
	path := cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SkipUnrecognizableLines: true}, path)
	if err != nil {
		// The parser's message quotes the line, which can hold a key.
		return nil, fmt.Errorf("%s cannot be read as an AWS config file; check its syntax and permissions", path)
	}
	if name != "default" {
		name = "profile " + name
	}
	return file.Section(name), nil
}

// findCredentials returns the first source that has keys. It does not use minio's chain of providers,
// which would hide errors and go on without credentials.
func findCredentials(opts Options, profile string) (*credentials.Credentials, error) {
	if opts.InstanceCredentials {
		return credentials.NewIAM(""), nil
	}
	var sources []*credentials.Credentials
	if opts.Profile == "" {
		sources = append(sources, credentials.NewEnvAWS())
	}
	sources = append(sources, credentials.NewFileAWSCredentials("", profile))
	for _, creds := range sources {
		if v, err := creds.GetWithContext(nil); err == nil && v.AccessKeyID != "" && v.SecretAccessKey != "" {
			return creds, nil
		}
	}
	return nil, fmt.Errorf("%w, in the environment or the profile %q; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
		"name a profile in ~/.aws, or give --instance-credentials on a cloud machine", ErrNoCredentials, profile)
}
