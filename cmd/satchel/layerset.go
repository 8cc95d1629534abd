package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

func (a layerCommands) layerSet() *cobra.Command {
	var s node.LayerSettings
	var references, attachments, renamed []string
	var byArea bool
	c := &cobra.Command{
		Use:   "set NAME",
		Short: "Change a layer, or confirm a change to its columns",
		Long: `Changes a layer for the whole network. With no option, it confirms the columns
that were renamed, dropped or given another type in the table here, and sends
that change to every unit. New columns need no confirming.`,
		Example: `  satchel layer set trees
  satchel layer set trees --rename species=taxon
  satchel layer set boundaries --mode publish
  satchel layer set trees --by-area=false`,
		ValidArgsFunction: a.complete(layerNames),
		Args: cobra.MatchAll(takes(1, 1), func(c *cobra.Command, _ []string) (err error) {
			rename := func(from, to string) node.Rename { return node.Rename{From: from, To: to} }
			if err := parsePairs("rename", "OLD=NEW", renamed, &s.Renamed, rename); err != nil {
				return err
			}
			if c.Flags().Changed("by-area") {
				s.ByArea = &byArea
			}
			if c.Flags().Changed("mode") {
				err = oneOf("mode", &s.Mode, modes...)
			}
			if c.Flags().Changed("merge") && err == nil {
				err = oneOf("merge", &s.Merge, "vertex", "column", "feature")
			}
			if c.Flags().Changed("numbers") && err == nil {
				err = oneOf("numbers", &s.Numbers, numberings...)
			}
			if err != nil {
				return err
			}
			return cmp.Or(parseReferences(references, &s.References), parseAttachments(attachments, &s.Attachments))
		}),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			changes, err := n.SetLayer(ctx, args[0], s)
			if err != nil {
				return err
			}
			result := struct {
				Changes []string `json:"changes"`
			}{Changes: changes}
			report(a.printer, result, func() {
				for _, change := range changes {
					a.say(change)
				}
				switch {
				case len(changes) == 0:
					a.say("nothing to change in " + args[0])
				case s.DryRun:
					a.say(dryRunNote)
				default:
					a.sayOrdered(n)
				}
			})
			if s.DryRun {
				return nil
			}
			return a.conclude(ctx, n, nil, nil)
		}),
	}
	f := c.Flags()
	f.StringVar(&s.Mode, "mode", "", modeUsage)
	f.StringVar(&s.OwnerColumn, "owner-column", "", ownerUsage)
	f.BoolVar(&byArea, "by-area", false, byAreaUsage)
	f.StringVar(&s.Follow, "follow", "", followUsage)
	f.StringVar(&s.Geometry, "geometry", "", geometryUsage)
	f.StringVar(&s.Merge, "merge", "", "what two edits must share to conflict: a vertex, a column, or a feature")
	f.StringArrayVar(&references, "reference", nil, referenceUsage)
	f.StringSliceVar(&s.NoReferences, "no-reference", nil, noReferenceUsage)
	f.StringVar(&s.Numbers, "numbers", "", numbersUsage)
	f.StringSliceVar(&s.Latest, "latest", nil, "an edit stamp `COL`, which never conflicts")
	f.StringSliceVar(&s.Ignore, "ignore", nil, "a `COL` whose values stay at each node from now on")
	f.StringArrayVar(&attachments, "attachments", nil, attachmentsUsage+"; COL= stops that")
	f.StringArrayVar(&renamed, "rename", nil, "a column that was renamed, as `OLD=NEW`, if its values do not show it")
	f.StringSliceVar(&s.Dropped, "drop", nil, "a `COL` that was dropped, and not renamed")
	f.BoolVar(&s.DryRun, "dry-run", false, "say what would change, and change nothing")
	choices(c, "merge", "vertex", "column", "feature")
	choices(c, "mode", modes...)
	choices(c, "numbers", numberings...)
	return c
}

const dryRunNote = "this was a dry run; nothing was changed"

// sayOrdered says, at an admin unit, that a change to the set-up takes effect only once it reaches central.
func (a *app) sayOrdered(n *node.Node) {
	if n.Name() != wire.CentralName {
		a.say("this takes effect when the next bundle from here reaches central")
	}
}

func (a layerCommands) layerRemove() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME...",
		Short: "Take layers out of sync, and leave their tables",
		Args:  takes(1, many),
		Long: "Takes layers out of sync. " +
			"Their tables stay at every node, and edits that are still on the road end as conflicts.",
		Example:           "  satchel layer remove old_roads",
		ValidArgsFunction: a.complete(layerNames),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			if err := n.RemoveLayers(ctx, args); err != nil {
				return err
			}
			result := struct {
				Removed []string `json:"removed"`
			}{Removed: args}
			report(a.printer, result, func() {
				a.say(fmt.Sprintf("removed %s from sync; the rows stay at every node", strings.Join(args, ", ")))
				a.sayOrdered(n)
			})
			return nil
		}),
	}
}
