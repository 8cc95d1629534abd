package nodedir

import (
	"errors"
	"fmt"
	"os"
	"time"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Invite is all that a new unit needs. It is a secret until the unit has joined.
type Invite struct {
	// Keys are the unit's first, so that its snapshot can leave at once.
	Keys *Keys
	// Central and Recipient are central's public keys.
	Central   wire.Chain
	Recipient string
	// Tables are those that the unit is to get, so that join can tell if it has them already.
	Tables  []InviteTable
	Expires time.Time
}

// InviteTable is enough of a layer to find its table.
type InviteTable struct {
	Layer    string `json:"layer"`
	Engine   string `json:"engine,omitempty"`
	Table    string `json:"table,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Relation string `json:"relation,omitempty"`
}

// Definition returns a layer definition with only the name and the origin set, which is enough to locate the
// table.
func (t InviteTable) Definition() *wire.Layer {
	return &wire.Layer{
		Name:   t.Layer,
		Origin: wire.Origin{Engine: t.Engine, Table: t.Table, Schema: t.Schema, Relation: t.Relation},
	}
}

type inviteJSON struct {
	Note string `json:"satchel_invite"`
	signingJSON
	Identity  string        `json:"identity"`
	Central   wire.Chain    `json:"central"`
	Recipient string        `json:"recipient"`
	Tables    []InviteTable `json:"tables,omitempty"`
	Expires   time.Time     `json:"expires"`
}

// joinsUnitToCentral reports whether the two chains are those of a unit and of its network's central.
func (f inviteJSON) joinsUnitToCentral() bool {
	return f.Chain.Owner().ID != 0 && f.Central.Owner().ID == 0 && f.Chain.Network() == f.Central.Network()
}

// Write saves the invite, readable by its owner only, and encrypted unless passphrase is empty.
func (v *Invite) Write(path, passphrase string) error {
	return writeEncrypted(path, inviteJSON{
		Note: fmt.Sprintf("for unit %s of network %s; keep this file secret",
			v.Keys.Chain.Owner().Name, v.Central.Network()),
		signingJSON: signingJSON{Format: wire.Format, Chain: v.Keys.Chain, Seed: v.Keys.Signer.Seed()},
		Identity:    v.Keys.Identities[0].String(),
		Central:     v.Central,
		Recipient:   v.Recipient,
		Tables:      v.Tables,
		Expires:     v.Expires,
	}, passphrase)
}

// ReadInvite reads and checks an invite.
func ReadInvite(path string, ask Passphrase) (*Invite, error) {
	text, err := readSecret(path, ask)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("the invite %s does not exist; `satchel unit add` at central writes it", path)
	} else if err != nil {
		return nil, err
	}
	return parseInvite(path, text)
}

func parseInvite(path string, text []byte) (*Invite, error) {
	var file inviteJSON
	if err := parseJSON(path, text, &file); err != nil {
		return nil, err
	}
	if err := checkFormat(path, file.Format, wire.Format); err != nil {
		return nil, err
	}
	keys, ok := parseKeys(file.signingJSON, []byte(file.Identity))
	_, err := age.ParseX25519Recipient(file.Recipient)
	if !ok || err != nil || !file.joinsUnitToCentral() {
		return nil, fmt.Errorf("%s is damaged, or is no invite; get another copy of it", path)
	}
	return &Invite{
		Keys:      keys,
		Central:   file.Central,
		Recipient: file.Recipient,
		Tables:    file.Tables,
		Expires:   file.Expires,
	}, nil
}
