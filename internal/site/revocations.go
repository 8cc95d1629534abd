package site

import (
	"context"

	"github.com/satchel-sync/satchel/internal/courier"
	"github.com/satchel-sync/satchel/internal/layout"
	"github.com/satchel-sync/satchel/internal/revoked"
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
