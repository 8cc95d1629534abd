package site

import (
	"errors"
	"fmt"
	"os"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/bundle"
)

// Invite is all that a new unit needs. It is a secret until the unit has joined.
type Invite struct {
	// Keys are the unit's first, so that its snapshot can leave at once.
	Keys *Keys
	// Central and Recipient are central's public keys.
	Central   bundle.Chain
	Recipient string
}

type inviteJSON struct {
	Note string `json:"satchel_invite"`
	signingJSON
	Identity  string       `json:"identity"`
	Central   bundle.Chain `json:"central"`
	Recipient string       `json:"recipient"`
}

// Write saves the invite, readable by its owner only.
func (v *Invite) Write(path string) error {
	return writeJSON(path, inviteJSON{
		Note:        fmt.Sprintf("for unit %s of network %s; keep this file secret", v.Keys.Chain.Owner().Name, v.Central.Network()),
		signingJSON: signingJSON{format, v.Keys.Chain, v.Keys.Signer.Seed()},
		Identity:    v.Keys.Identities[0].String(), Central: v.Central, Recipient: v.Recipient,
	})
}

// ReadInvite reads and checks an invite.
func ReadInvite(path string) (*Invite, error) {
	var file inviteJSON
	if err := readJSON(path, &file); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("the invite %s does not exist; `satchel unit add` at central writes it", path)
	} else if err != nil {
		return nil, err
	}
	if err := checkFormat(path, file.Format); err != nil {
		return nil, err
	}
	keys, ok := parseKeys(file.signingJSON, []byte(file.Identity))
	_, err := age.ParseX25519Recipient(file.Recipient)
	if !ok || err != nil || file.Chain.Owner().ID == 0 || file.Central.Owner().ID != 0 || !file.Chain.Extends(file.Central) {
		return nil, fmt.Errorf("%s is damaged, or is no invite; get another copy of it", path)
	}
	return &Invite{keys, file.Central, file.Recipient}, nil
}
