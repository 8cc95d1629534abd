package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/node"
)

func (a layerCommands) layerConfirm() *cobra.Command {
	return a.layerRelease("confirm", "Release a held layer, and send its changes",
		"its changes leave with the next export", (*node.Node).ConfirmLayer)
}

func (a layerCommands) layerDiscard() *cobra.Command {
	var deletes bool
	c := a.layerRelease("discard", "Release a held layer, and put its rows back",
		"its rows are back as they were; `satchel status` names the backup",
		func(n *node.Node, ctx context.Context, name string) error {
			if deletes {
				return n.DiscardDeletes(ctx, name)
			}
			return n.DiscardLayer(ctx, name)
		})
	c.Example += "\n  satchel layer discard roads --deletes"
	c.Flags().BoolVar(&deletes, "deletes", false, "bring back only the deleted rows, and keep the other edits")
	return c
}

// layerRelease makes a command that releases a held layer by calling release, and then prints result.
func (a layerCommands) layerRelease(verb, short, result string, release func(*node.Node, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Args:              takes(1, 1),
		Example:           "  satchel layer " + verb + " roads",
		ValidArgsFunction: a.complete(layerNames),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			if err := release(n, ctx, args[0]); err != nil {
				return err
			}
			report(a.printer, named{Name: args[0]}, func() { a.say(fmt.Sprintf("released %s; %s", args[0], result)) })
			return nil
		}),
	}
}
