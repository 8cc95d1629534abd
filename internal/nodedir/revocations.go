package nodedir

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
)

// PostRevocations leaves central's list in a box, for any relay that visits it.
func (d *Dir) PostRevocations(ctx context.Context, box *courier.Courier, list revoked.List) error {
	if list.Revoked == nil {
		return nil
	}
	files, err := box.Files(ctx, layout.RevocationsRoute.Unit)
	if err != nil {
		return err
	}
	keys := d.Keys()
	return box.Post(ctx, files, list.Sign(keys.Chain, keys.Signer))
}

// revocationsFor returns the revocations that a bundle for peer is to carry. Central signs them; a unit passes
// them on as they are.
func (d *Dir) revocationsFor(db *replica.DB, peer *peers.Peer) []wire.Revocation {
	list := db.Peers.RevocationsFor(peer)
	keys := d.Keys()
	for i := 0; db.IsCentral() && i < len(list); i++ {
		list[i].Signature = keys.Chain.Sign(keys.Signer, wire.ForRevocation, list[i].Key)
	}
	return list
}

// savedRevocations returns the revoked keys that are saved in central's folder. The file has one on each line, in
// hex.
func (d *Dir) savedRevocations() (keys [][]byte) {
	text, _ := os.ReadFile(d.Path(revokedFile)) // there is none before the first revocation
	for line := range strings.FieldsSeq(string(text)) {
		if key, err := hex.DecodeString(line); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// checkRevocations gives central's database the revocations that it has lost, and that the folder still has. It
// returns how many the folder has.
func (d *Dir) checkRevocations(db *replica.DB) (int, error) {
	kept := d.savedRevocations()
	if len(kept) <= db.Meta.Revoked && db.Meta.Restored == 0 {
		return len(kept), nil
	}
	return len(kept), orders.RevokeAgain(db, kept)
}

// saveRevocations copies the revocations to central's folder after a commit. After a failure the next run tries
// again.
func (d *Dir) saveRevocations(ctx context.Context, list revoked.List) {
	var text bytes.Buffer
	for _, key := range list.Revoked {
		fmt.Fprintf(&text, "%x\n", []byte(key))
	}
	if err := disk.Write(d.Path(revokedFile), 0o600, &text); err != nil {
		slog.WarnContext(ctx, "the folder's copy of the revocations is out of date", "error", err)
	}
}
