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
func (s *Dir) PostRevocations(ctx context.Context, box *courier.Courier, list revoked.List) error {
	if list.Revoked == nil {
		return nil
	}
	files, err := box.Files(ctx, layout.RevocationsRoute.Unit)
	if err != nil {
		return err
	}
	keys := s.Keys()
	return box.Post(ctx, files, list.Sign(keys.Chain, keys.Signer))
}

// revocationsFor returns those that a bundle for peer is to carry.
func (s *Dir) revocationsFor(db *replica.DB, peer *peers.Peer) []wire.Revocation {
	list, keys := db.Peers.RevocationsFor(peer), s.Keys()
	for i := 0; db.IsCentral() && i < len(list); i++ {
		list[i].Signature = keys.Chain.Sign(keys.Signer, wire.ForRevocation, list[i].Key)
	}
	return list
}

// keptRevocations returns the keys in central's folder. It has one on each line, in hex.
func (s *Dir) keptRevocations() (keys [][]byte) {
	text, _ := os.ReadFile(s.Path(revokedFile)) // there is none before the first revocation
	for line := range strings.FieldsSeq(string(text)) {
		if key, err := hex.DecodeString(line); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// checkRevocations gives central's database those that only the folder has. It returns how many the folder has.
func (s *Dir) checkRevocations(db *replica.DB) (int, error) {
	kept := s.keptRevocations()
	if len(kept) <= db.Meta.Revoked && db.Meta.Restored == 0 {
		return len(kept), nil
	}
	return len(kept), orders.RevokeAgain(db, kept)
}

// keepRevocations follows a commit. After a failure the next run tries again.
func (s *Dir) keepRevocations(ctx context.Context, list revoked.List) {
	var text bytes.Buffer
	for _, key := range list.Revoked {
		fmt.Fprintf(&text, "%x\n", []byte(key))
	}
	if err := disk.Write(s.Path(revokedFile), 0o600, &text); err != nil {
		slog.WarnContext(ctx, "the folder's copy of the revocations is out of date", "error", err)
	}
}
