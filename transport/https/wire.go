// Package https is the box that a satchel server offers: its client and its
// handler. A client signs each request with its node's key. docs/format.md
// specifies the requests.
package https

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/wire"
)

// maxPiece is the most bytes in one upload. A larger bundle goes in parts.
const maxPiece = 64 << 20

// Identity is a node's signing key, with the chain that ends in it.
type Identity struct {
	Keys   bundle.Chain
	Signer ed25519.PrivateKey
}

const (
	noncePath = "/v1/nonce"
	listPath  = "/v1/list"
	filePath  = "/v1/file"
	// turnPath is where a unit waits until central has imported its bundles and answered.
	turnPath = "/v1/turn"

	// Credentials have a header of their own, since a reverse proxy may use Authorization.
	authHeader = "Satchel-Auth"
	sumHeader  = "Satchel-Sha256"
	// serverHeader tells satchel's answers from those of a proxy or a captive portal.
	serverHeader = "Satchel-Box"
)

// call is what a request asks for. It is signed in place of the URL, which a proxy may rewrite.
type call struct {
	method, path, name string
	// sum is the SHA-256 of an upload, in hex.
	sum string
}

// statement returns the bytes that are signed.
func (c call) statement(nonce string) []byte {
	return fmt.Appendf(nil, "%s\n%s\n%s\n%s\n%s", nonce, c.method, c.path, c.sum, c.name)
}

// authorize returns the value of authHeader for a call. [call.signer] reads it.
func (id Identity) authorize(c call, nonce string) string {
	keys, _ := id.Keys.MarshalText()
	signature := id.Keys.Sign(id.Signer, wire.ForRequest, c.statement(nonce))
	return fmt.Sprintf("%s %s %s", nonce, base64.RawURLEncoding.EncodeToString(signature), keys)
}

// signer returns the key chain in an authHeader, and reports whether its last key signed c.
func (c call) signer(header string) (keys bundle.Chain, ok bool) {
	fields := strings.Fields(header)
	if len(fields) != 3 {
		return keys, false
	}
	nonce, signed, chain := fields[0], fields[1], fields[2]
	if err := keys.UnmarshalText([]byte(chain)); err != nil {
		return keys, false
	}
	signature, err := base64.RawURLEncoding.DecodeString(signed)
	return keys, err == nil && keys.Signed(wire.ForRequest, c.statement(nonce), signature)
}

// listing is the answer to a request for listPath.
type listing struct {
	Files []listed `json:"files"`
}

type listed struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}
