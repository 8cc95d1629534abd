package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/box/sticks"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

func (a *app) find() *cobra.Command {
	return &cobra.Command{
		Use:   "find FOLDER...",
		Short: "Look on drives for the folders that hold this network's bundles",
		Args:  takes(1, many),
		Long: `Looks up to four folders deep, and reads only labels. Folders with new bundles for this node come first.
A drive that is missing or cannot be read is passed over.`,
		Example: "  satchel find /media/*",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			taken := map[wire.NodeID]uint64{}
			err := dirOf(n).Do(ctx, store.Read, func(db *replica.DB) error {
				for _, p := range db.Peers.All() {
					taken[p.ID] = p.Serial
				}
				return nil
			})
			if err != nil {
				return err
			}
			boxes := sticks.Find(ctx, args, n.Network(), string((*nodedir.Dir)(n).Spool()), func(l wire.Label) bool {
				return l.To.Name == n.Name() && l.Serial > taken[l.Keys.Owner().ID]
			})
			report(a.printer, orEmpty(boxes), func() {
				for _, b := range boxes {
					a.say(fmt.Sprintf("%s: %s, %d new for %s", b.Folder, count(b.Bundles, "bundle"), b.Waiting, n.Name()))
				}
				if boxes == nil {
					a.say("found no bundle of this network")
				}
			})
			return ctx.Err()
		}),
	}
}
