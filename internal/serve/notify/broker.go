package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/paho"

	"github.com/satchel-sync/satchel/internal/box/link"
	"github.com/satchel-sync/satchel/internal/nodedir"
)

// ParseURL returns a broker's URL with its port, and the user that was written in it.
func ParseURL(text string) (_ *url.URL, user string, _ error) {
	// No error quotes the URL, which can hold a password.
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, "", errors.New("write a broker as mqtts://HOST or mqtts://HOST:PORT")
	}
	if _, has := u.User.Password(); has {
		return nil, "", errors.New("a password in a URL shows in lists of processes; " +
			"put it in a file, and name that with --password-file")
	}
	switch u.Scheme {
	case "mqtts", "ssl", "tls":
		return &url.URL{Scheme: "mqtts", Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "8883"))}, u.User.Username(), nil
	case "mqtt", "tcp":
		return &url.URL{Scheme: "mqtt", Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "1883"))}, u.User.Username(), nil
	}
	return nil, "", fmt.Errorf("satchel cannot use a broker at %s://; "+
		"write mqtts://HOST, or mqtt://HOST for one with no TLS", u.Scheme)
}

// Check returns why a broker's settings cannot be used. It makes no connection.
func Check(b nodedir.Broker) error {
	_, err := configure(b)
	return err
}

// configure turns a broker's settings into the client's, and reads the files that they name.
func configure(b nodedir.Broker) (c autopaho.ClientConfig, err error) {
	u, _, err := ParseURL(b.URL)
	if err != nil {
		return c, err
	}
	if u.Scheme == "mqtt" && (b.CAFile != "" || b.Cert != "") {
		return c, errors.New("mqtt:// has no TLS, and so no use for certificates; write mqtts://")
	}
	// Through a proxy, the client does not fill in the server's name.
	c = autopaho.ClientConfig{ServerUrls: []*url.URL{u}, ConnectUsername: b.User, TlsCfg: &tls.Config{ServerName: u.Hostname()}}
	c.TlsCfg.RootCAs, err = link.Authorities(b.CAFile)
	if err != nil {
		return c, err
	}
	if b.Cert != "" {
		cert, err := tls.LoadX509KeyPair(b.Cert, b.Key)
		if err != nil {
			return c, fmt.Errorf("the certificate cannot be used (%w); "+
				"--tls-cert and --tls-key take PEM files that belong together", err)
		}
		c.TlsCfg.Certificates = []tls.Certificate{cert}
	}
	c.ConnectPassword, err = b.Password()
	return c, err
}

// The reasons for which a broker turns a login down, in MQTT 5.
const (
	badLogin      = 0x86
	notAuthorised = 0x87
	badVersion    = 0x84
)

// explain adds advice to the error of a failed connection, if the likely cause is known.
func explain(err error) error {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is not trusted (%w); "+
			"if a private authority signed it, name that with --ca-file", e.Err)
	}
	if e, ok := errors.AsType[*autopaho.ConnackError](err); ok && (e.ReasonCode == badLogin || e.ReasonCode == notAuthorised) {
		return errors.New("it refused the login; check --user and --password-file")
	}
	// An older broker's refusal is too short to be read as one of MQTT 5.
	answer, answered := errors.AsType[*autopaho.ConnackError](err)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || answered && answer.ReasonCode == badVersion {
		return errors.New("it hung up at the login; satchel needs MQTT 5, so upgrade a broker that has only 3.1.1, " +
			"and check that the URL starts with mqtts:// just if that port is for TLS")
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		switch e.Op {
		case "remote error":
			return fmt.Errorf("%w; if it wants a client certificate, give --tls-cert and --tls-key", err)
		case "read":
			return fmt.Errorf("%w; if that port is for TLS, its URL must start with mqtts://", err)
		}
	}
	return err
}

func dial(ctx context.Context, b nodedir.Broker, adjust func(*autopaho.ClientConfig)) (*autopaho.ConnectionManager, error) {
	c, err := configure(b)
	if err != nil {
		return nil, err
	}
	// No session is kept, since a subscriber visits its boxes whenever it connects.
	c.ClientID = "satchel" + rand.Text()[:16]
	c.CleanStartOnInitialConnection = true
	c.KeepAlive = 60
	c.ReconnectBackoff = autopaho.NewExponentialBackoff(time.Second, time.Minute, 2*time.Second, 2)
	c.ConnectPacketBuilder = func(p *paho.Connect, _ *url.URL) (*paho.Connect, error) {
		p.Properties = &paho.ConnectProperties{MaximumPacketSize: new(uint32(maxPacket)), RequestProblemInfo: true}
		return p, nil
	}
	adjust(&c)
	return autopaho.NewConnection(ctx, c)
}

func publish(ctx context.Context, conn *autopaho.ConnectionManager, hint Hint) error {
	text, err := json.Marshal(payload{Format: format, Hint: hint})
	if err == nil {
		err = conn.AwaitConnection(ctx)
	}
	if err != nil {
		return err
	}
	if _, err := conn.Publish(ctx, &paho.Publish{Topic: hint.topic(), QoS: 1, Payload: text}); err != nil {
		return fmt.Errorf("it did not take a notification (%w); check its list of who may write %s", err, hint.topic())
	}
	return nil
}
