package courier

import (
	"context"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/revoked"
)

// Post makes the box hold exactly these lists of revocations, which must all be of one network.
// Lists of other networks stay. files is what the box holds, as [Courier.Files] returns it.
func (c *Courier) Post(ctx context.Context, files []Bundle, notices ...revoked.Notice) error {
	if len(notices) == 0 {
		return nil
	}
	stem := revoked.Stem(notices[0].Network)
	var stale []Bundle
	for _, f := range files {
		if layout.HoldsRevocations(f.Name) && strings.HasPrefix(f.File(), stem) {
			stale = append(stale, f)
		}
	}
	for _, n := range notices {
		name := c.Path(layout.RevocationsRoute, n.Name())
		there := slices.ContainsFunc(stale, func(f Bundle) bool {
			return f.Name == name && f.Whole() && f.Size == int64(len(n.Text))
		})
		stale = slices.DeleteFunc(stale, func(f Bundle) bool { return f.Name == name })
		if there {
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
