package server

import (
	"cmp"
	"context"
	"os"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/node"
)

// openBox opens the named remote, or the offered box.
func openBox(ctx context.Context, n *node.Node, dir *nodedir.Dir, offer Offer, remote string) (*courier.Courier, error) {
	if remote == offeredBox {
		return offer.open(ctx, n, dir)
	}
	box, err := n.OpenBox(ctx, remote, node.BoxOptions{})
	if err != nil {
		return nil, err
	}
	return dir.Courier(ctx, box)
}

// offeredBox stands in for a remote's name to mean the box that central offers over HTTPS.
const offeredBox = ""

// Offer says where the box that central offers over HTTPS keeps its files.
type Offer struct {
	// Box is a folder, a bucket or a remote's name. If it is empty, the files are kept in the node's folder.
	Box string
}

// offeredFileBudget is the most bytes of attachments that wait in the offered box for one unit. There is a limit
// because each unit gets its own copy.
const offeredFileBudget = 256e6

func (o Offer) open(ctx context.Context, n *node.Node, dir *nodedir.Dir) (*courier.Courier, error) {
	// The trailing dot keeps the path from being taken for a remote's name.
	own := dir.Path(nodedir.BoxDir) + string(os.PathSeparator) + "."
	if o.Box == "" {
		if err := os.MkdirAll(own, 0o700); err != nil {
			return nil, err
		}
	}
	box, err := n.OpenBox(ctx, cmp.Or(o.Box, own), node.BoxOptions{})
	if err != nil {
		return nil, err
	}
	c, err := dir.Courier(ctx, box)
	if err != nil {
		return nil, err
	}
	if !c.Remote() {
		allowance := c.Allowance
		c = dir.NewCourier(courier.Routed(c.Box, o.Box+" offered"))
		c.Allowance = allowance
	}
	// Units reach it by an address that the server does not know.
	c.Units = nil
	c.URL = ""
	if c.FileBudget == 0 {
		c.FileBudget = offeredFileBudget
		c.Window = true
	}
	return c, nil
}
