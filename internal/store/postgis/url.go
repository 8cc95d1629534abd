package postgis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// pgx sends each parameter that it does not know to the server, which refuses those that are libpq's own. So they are
// taken out here, and followed where satchel can.

// parseURL reads a URL as libpq would. The PG* variables, a service and the password file fill in what it leaves out.
func parseURL(database string) (*pgconn.Config, error) {
	scheme, rest, _ := strings.Cut(database, "://")
	address := strings.ToLower(scheme) + "://" + rest
	config, err := pgconn.ParseConfig(address)
	if err == nil && config.RuntimeParams["hostaddr"] != "" && strings.HasPrefix(config.Host, "/") {
		// With no host, pgx has chosen a local socket, and no TLS.
		config, err = pgconn.ParseConfig(withParameter(address, "host", config.RuntimeParams["hostaddr"]))
	}
	if err != nil {
		// The parser's message quotes the URL, and cannot find the password in a malformed one.
		return nil, errors.New("the PostgreSQL URL, or a file or PG* variable that it relies on, cannot be read; " +
			"write postgres://USER@HOST:PORT/DATABASE, with any special character percent-encoded")
	}
	p := parameters{config}
	if err := cmp.Or(p.keepAlive(), p.hostAddresses(), p.tlsVersions(), p.refuseUnsupported()); err != nil {
		return nil, fmt.Errorf("in the PostgreSQL URL, %w", err)
	}
	for _, name := range []string{"sslcompression", "gsslib", "gssdelegation", "load_balance_hosts", "tcp_user_timeout"} {
		// These change neither what is sent nor how well it is protected.
		p.take(name)
	}
	fallback := p.take("fallback_application_name")
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], fallback, "satchel")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	return config, nil
}

func withParameter(address, name, value string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + name + "=" + url.QueryEscape(value)
}

// parameters are those of a URL that pgx has not acted on.
type parameters struct{ *pgconn.Config }

// take removes a parameter, and returns its value.
func (p parameters) take(name string) string {
	value := p.RuntimeParams[name]
	delete(p.RuntimeParams, name)
	return value
}

func (p parameters) keepAlive() error {
	values := map[string]int{}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		given := p.take(name)
		if given == "" {
			continue
		}
		n, err := strconv.Atoi(given)
		if err != nil {
			return fmt.Errorf("%s must be a whole number", name)
		}
		values[name] = n
	}
	dialer := &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable:   true,
		Idle:     time.Duration(values["keepalives_idle"]) * time.Second,
		Interval: time.Duration(values["keepalives_interval"]) * time.Second,
		Count:    values["keepalives_count"],
	}}
	if on, given := values["keepalives"]; given && on == 0 {
		dialer = &net.Dialer{KeepAlive: -1}
	}
	p.DialFunc = dialer.DialContext
	return nil
}

// hostAddresses has each host stand for the address at its place in hostaddr. The name still checks the certificate.
func (p parameters) hostAddresses() error {
	given := p.take("hostaddr")
	if given == "" {
		return nil
	}
	hosts := []string{p.Host}
	for _, fallback := range p.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	hosts = slices.Compact(hosts)
	addresses := strings.Split(given, ",")
	if len(addresses) < len(hosts) || slices.ContainsFunc(addresses, func(a string) bool { return net.ParseIP(a) == nil }) {
		return errors.New("hostaddr must have a numeric address for each host")
	}
	p.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		return []string{addresses[slices.Index(hosts, host)]}, nil
	}
	return nil
}

var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func (p parameters) tlsVersions() error {
	lowest, knownLowest := tlsVersions[strings.ToLower(p.take("ssl_min_protocol_version"))]
	highest, knownHighest := tlsVersions[strings.ToLower(p.take("ssl_max_protocol_version"))]
	if !knownLowest || !knownHighest {
		return errors.New("a version of TLS must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
	}
	configs := []*tls.Config{p.TLSConfig}
	for _, fallback := range p.Fallbacks {
		configs = append(configs, fallback.TLSConfig)
	}
	for _, c := range configs {
		if c != nil {
			c.MinVersion, c.MaxVersion = lowest, highest
		}
	}
	return nil
}

// refuseUnsupported names a protection that is asked for and cannot be given.
func (p parameters) refuseUnsupported() error {
	if strings.EqualFold(p.take("gssencmode"), "require") {
		return errors.New("gssencmode=require asks for Kerberos encryption, which satchel lacks; use sslmode=verify-full instead")
	}
	for _, name := range []string{"sslcrl", "sslcrldir", "requirepeer"} {
		if p.take(name) != "" {
			return fmt.Errorf("%s asks for a check that satchel cannot make; leave it out if the connection is safe without", name)
		}
	}
	return nil
}

// Server is where a URL leads. It has no password.
type Server struct{ Service, Host, Port, Database, User, SSLMode string }

// ServerOf reads a URL.
func ServerOf(database string) (Server, error) {
	config, err := parseURL(database)
	if err != nil {
		return Server{}, err
	}
	_, query, _ := strings.Cut(database, "?")
	given, _ := url.ParseQuery(query) // the URL has been read already
	return Server{
		Service:  given.Get("service"),
		Host:     config.Host,
		Port:     strconv.Itoa(int(config.Port)),
		Database: config.Database,
		User:     config.User,
		SSLMode:  given.Get("sslmode"),
	}, nil
}
