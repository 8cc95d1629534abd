package nodedir

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Keys are a node's secrets, with the public chain that vouches for them.
type Keys struct {
	Chain  wire.Chain
	Signer ed25519.PrivateKey
	// Identities decrypt. The last is the present one; the others are for
	// bundles that are still in transit.
	Identities []*age.X25519Identity
}

type signingJSON struct {
	Format int        `json:"format"`
	Chain  wire.Chain `json:"chain"`
	Seed   []byte     `json:"seed"`
}

func generate() (ed25519.PublicKey, *Keys, error) {
	public, signer, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	identity, err := age.GenerateX25519Identity()
	return public, &Keys{Signer: signer, Identities: []*age.X25519Identity{identity}}, err
}

// NewNetwork returns central's first keys.
func NewNetwork() (*Keys, error) {
	public, k, err := generate()
	if err == nil {
		k.Chain = wire.NewChain(public)
	}
	return k, err
}

// Grant returns new keys for owner, vouched for by k.
func (k *Keys) Grant(owner wire.Peer) (*Keys, error) {
	public, next, err := generate()
	if err == nil {
		next.Chain, err = k.Chain.Extend(k.Signer, owner, public)
	}
	return next, err
}

// Appoint returns new keys for an admin unit, vouched for by k.
func (k *Keys) Appoint(owner wire.Peer) (*Keys, error) {
	public, next, err := generate()
	if err == nil {
		next.Chain, err = k.Chain.Appoint(k.Signer, owner, public)
	}
	return next, err
}

// Successor returns the keys that replace k, and that still decrypt what k does.
func (k *Keys) Successor() (*Keys, error) {
	next, err := k.Grant(k.Chain.Owner())
	if err == nil {
		next.Identities = append(append([]*age.X25519Identity{}, k.Identities...), next.Identities...)
	}
	return next, err
}

// Recipient returns the public key that others encrypt to.
func (k *Keys) Recipient() string { return k.Identities[len(k.Identities)-1].Recipient().String() }

// Decrypters returns the identities as age wants them, newest first.
func (k *Keys) Decrypters() []age.Identity {
	out := make([]age.Identity, len(k.Identities))
	for i, id := range k.Identities {
		out[len(out)-1-i] = id
	}
	return out
}

func (k *Keys) identityText() string {
	var text strings.Builder
	for _, id := range k.Identities {
		fmt.Fprintf(&text, "# public key: %s\n%s\n", id.Recipient(), id)
	}
	return text.String()
}

// write saves the keys in dir. It replaces the identities first, so that a crash between the two files leaves
// every key that is in use.
func (k *Keys) write(dir string) error {
	path := filepath.Join(dir, identityFile)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := disk.Write(path, 0o600, strings.NewReader(k.identityText())); err != nil {
		return err
	}
	return writeJSON(filepath.Join(dir, signingFile), signingJSON{Format: format, Chain: k.Chain, Seed: k.Signer.Seed()})
}

// loadKeys reads the keys if they have changed, as when they are rotated while a server runs.
func (d *Dir) loadKeys() error {
	info, err := os.Stat(d.Path(signingFile))
	if err == nil && d.keyFile != nil && os.SameFile(info, d.keyFile) && info.ModTime().Equal(d.keyFile.ModTime()) {
		return nil
	}
	keys, err := ReadKeys(d.path)
	if err == nil {
		d.keys.Store(keys)
		d.keyFile = info
	}
	return err
}

// Exposed makes the key files and the config private again, which a copy of the folder may have undone. It returns
// the paths of those that other users can still read.
func (d *Dir) Exposed() (paths []string) {
	for _, name := range []string{identityFile, signingFile, configFile} {
		if !disk.KeepPrivate(d.Path(name)) {
			paths = append(paths, d.Path(name))
		}
	}
	return paths
}

// ReadKeys reads the keys of the node in dir.
func ReadKeys(dir string) (*Keys, error) {
	var signing signingJSON
	path := filepath.Join(dir, signingFile)
	if err := readJSON(path, &signing); err != nil {
		return nil, fmt.Errorf("reading the node's keys: %w; `satchel key restore` puts back a backup of them", err)
	}
	if err := checkFormat(path, signing.Format, format); err != nil {
		return nil, err
	}
	text, err := readText(filepath.Join(dir, identityFile))
	if err != nil {
		return nil, fmt.Errorf("reading the node's keys: %w; `satchel key restore` puts back a backup of them", err)
	}
	k, ok := parseKeys(signing, text)
	if !ok {
		return nil, fmt.Errorf("the keys in %s are damaged; `satchel key restore` puts back a backup of them", filepath.Dir(path))
	}
	return k, nil
}

// parseKeys reports whether the keys are well formed, and whether the signing key is the chain's. It gives no
// reason for a failure, since one could quote a secret.
func parseKeys(signing signingJSON, identities []byte) (*Keys, bool) {
	parsed, err := age.ParseIdentities(bytes.NewReader(identities))
	if err != nil || len(signing.Seed) != ed25519.SeedSize {
		return nil, false
	}
	k := &Keys{Chain: signing.Chain, Signer: ed25519.NewKeyFromSeed(signing.Seed)}
	for _, id := range parsed {
		if x, ok := id.(*age.X25519Identity); ok {
			k.Identities = append(k.Identities, x)
		}
	}
	return k, k.Identities != nil && k.Chain.Signed(wire.ForRequest, nil, k.Chain.Sign(k.Signer, wire.ForRequest, nil))
}

// ConsoleToken returns the token of a server's console, and makes one if there is none.
func (d *Dir) ConsoleToken() (string, error) {
	text, _ := readText(d.Path(TokenFile))
	if token := strings.TrimSpace(string(text)); len(token) >= 16 {
		return token, nil
	}
	token := rand.Text()
	err := disk.Write(d.Path(TokenFile), 0o600, strings.NewReader(token+"\n"))
	disk.KeepPrivate(d.Path(TokenFile))
	return token, err
}
