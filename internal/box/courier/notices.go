package courier

import (
	"context"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/revoked"
)

// Post puts lists of revocations in the box, unless they are there, and removes
// their network's others. files is what the box holds.
func (c *Courier) Post(ctx context.Context, files []Bundle, notices ...revoked.Notice) error {
	var stale []Bundle
	for _, f := range files {
		if len(notices) > 0 && layout.HoldsRevocations(f.Name) && strings.HasPrefix(f.File(), revoked.Stem(notices[0].Network)) {
			stale = append(stale, f)
		}
	}
	for _, n := range notices {
		name := c.Path(layout.RevocationsRoute, n.Name())
		there := slices.ContainsFunc(stale, func(f Bundle) bool { return f.Name == name && f.Whole() && f.Size == int64(len(n.Text)) })
		if stale = slices.DeleteFunc(stale, func(f Bundle) bool { return f.Name == name }); there {
			continue
		}
		if err := c.Send(ctx, name, n.Content(), nil); err != nil {
			return err
		}
	}
	for _, f := range stale {
		if err := c.Remove(ctx, f); err != nil {
			return err
		}
	}
	return nil
}
