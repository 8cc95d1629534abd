package nodedir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/wire"
)

// An invite that is accepted can be joined with, and no error quotes one.
func FuzzInvite(f *testing.F) {
	central, err := NewNetwork()
	if err != nil {
		f.Fatal(err)
	}
	invite := &Invite{Central: central.Chain, Recipient: central.Recipient(), Tables: []InviteTable{{Layer: "t"}}}
	path := filepath.Join(f.TempDir(), "invite")
	invite.Keys, err = central.Grant(wire.Peer{ID: 1, Name: "north"})
	if err != nil {
		f.Fatal("granting keys", err)
	}
	if err := invite.Write(path, ""); err != nil {
		f.Fatal("writing an invite", err)
	}
	text, err := os.ReadFile(path)
	if _, failure := parseInvite("invite", text); err != nil || failure != nil {
		f.Fatal(err, failure)
	}
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		_, notKeys := parseKeyBackup("backup", text)
		v, err := parseInvite("invite", text)
		if err == nil {
			next, err := v.Keys.Successor()
			if err != nil || next.Chain.Network() != v.Central.Network() || next.Chain.Owner().ID == 0 {
				t.Errorf("%s cannot be joined with: %v", text, err)
			}
		}
		for _, err := range []error{err, notKeys} {
			if err != nil && strings.Contains(err.Error(), "AGE-") {
				t.Errorf("the error quotes a key: %v", err)
			}
		}
	})
}
