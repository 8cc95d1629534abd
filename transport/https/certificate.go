package https

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/wire"
)

// vouchScheme marks the URI, among a certificate's names, that holds central's signature of the
// certificate's key. The URI is satchel:SIGNATURE.CHAIN.
const vouchScheme = "satchel"

// Certificate makes a TLS certificate that central vouches for. Every unit trusts
// it under any host name, through the key in its invite, so it need not be kept.
func Certificate(central Identity) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return tls.Certificate{}, err
	}
	keys, _ := central.Keys.MarshalText()
	signature := base64.RawURLEncoding.EncodeToString(central.Keys.Sign(central.Signer, wire.ForCertificate, public))
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "satchel " + central.Keys.Network()},
		NotBefore:   time.Now(),
		NotAfter:    time.Now().AddDate(10, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		URIs:        []*url.URL{{Scheme: vouchScheme, Opaque: signature + "." + string(keys)}},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

var errOtherCentral = errors.New("it is the central of another network, or uses a key that central has given up")

// trust makes config accept a certificate that central has signed, or else one that an authority has.
func trust(config *tls.Config, host string, central bundle.Chain) {
	// This only turns off the built-in check. verify makes the same one, unless the certificate is central's.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verify(state, config.RootCAs, host, central); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func verify(state tls.ConnectionState, roots *x509.CertPool, host string, central bundle.Chain) error {
	leaf := state.PeerCertificates[0]
	if len(leaf.URIs) == 1 && leaf.URIs[0].Scheme == vouchScheme {
		if !vouchedFor(leaf, central) {
			return errOtherCentral
		}
		return nil
	}
	// The name is a proxy's when that speaks TLS too, and is empty for an IP address.
	if state.ServerName != "" {
		host = state.ServerName
	}
	opts := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, c := range state.PeerCertificates[1:] {
		opts.Intermediates.AddCert(c)
	}
	_, err := leaf.Verify(opts)
	return err
}

// vouchedFor reports whether the URI of a certificate holds central's signature of its key. Central
// may have rotated its key since the node last heard, so a chain that extends the known one passes.
func vouchedFor(leaf *x509.Certificate, central bundle.Chain) bool {
	signed, chain, _ := strings.Cut(leaf.URIs[0].Opaque, ".")
	signature, err := base64.RawURLEncoding.DecodeString(signed)
	if err != nil {
		return false
	}
	var keys bundle.Chain
	if err := keys.UnmarshalText([]byte(chain)); err != nil {
		return false
	}
	isCentral := keys.Extends(central) && keys.Owner().ID == 0
	return isCentral && keys.Signed(wire.ForCertificate, leaf.RawSubjectPublicKeyInfo, signature)
}
