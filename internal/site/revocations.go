package site

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/courier"
	"github.com/satchel-sync/satchel/internal/durable"
	"github.com/satchel-sync/satchel/internal/layout"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/revoked"
	"github.com/satchel-sync/satchel/internal/setup"
)

// PostRevocations leaves central's list in a box, for any relay that visits it.
func (s *Site) PostRevocations(ctx context.Context, box *courier.Courier, list revoked.List) error {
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
func (s *Site) revocationsFor(l *ledger.Ledger, peer *ledger.Peer) []bundle.Revocation {
	list, keys := l.RevocationsFor(peer), s.Keys()
	for i := 0; l.IsCentral() && i < len(list); i++ {
		list[i].Signature = keys.Chain.Sign(keys.Signer, bundle.ForRevocation, list[i].Key)
	}
	return list
}

// keptRevocations returns the keys in central's folder. It has one on each line, in hex.
func (s *Site) keptRevocations() (keys [][]byte) {
	text, _ := os.ReadFile(s.Path(revokedFile)) // there is none before the first revocation
	for line := range strings.FieldsSeq(string(text)) {
		if key, err := hex.DecodeString(line); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// checkRevocations gives central's database those that only the folder has. It returns how many the folder has.
func (s *Site) checkRevocations(l *ledger.Ledger) (int, error) {
	kept := s.keptRevocations()
	if len(kept) <= l.Meta.Revoked && l.Meta.Restored == 0 {
		return len(kept), nil
	}
	return len(kept), setup.RevokeAgain(l, kept)
}

// keepRevocations follows a commit. After a failure the next run tries again.
func (s *Site) keepRevocations(ctx context.Context, list revoked.List) {
	var text bytes.Buffer
	for _, key := range list.Revoked {
		fmt.Fprintf(&text, "%x\n", []byte(key))
	}
	if err := durable.Write(s.Path(revokedFile), 0o600, &text); err != nil {
		slog.WarnContext(ctx, "the folder's copy of the revocations is out of date", "error", err)
	}
}
