package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/node"
)

// layerCommands makes `satchel layer` and the commands under it.
type layerCommands struct{ *app }

func (a layerCommands) layer() *cobra.Command {
	return group("layer", "Choose and manage the tables under sync",
		a.layerAdd(), a.layerList(), a.layerSet(), a.layerRemove(), a.layerConfirm(), a.layerDiscard())
}

func layerNames(ctx context.Context, n *node.Node) (names []string) {
	layers, _ := n.Layers(ctx)
	for _, l := range layers {
		names = append(names, l.Name)
	}
	return names
}

func (a layerCommands) layerAdd() *cobra.Command {
	var opts node.LayerOptions
	var references, attachments []string
	c := &cobra.Command{
		Use:   "add NAME... | --all",
		Short: "Put tables under sync",
		Long:  "Puts tables under sync. An option that names a column applies to each of the tables that has it.",
		Example: `  satchel layer add --all
  satchel layer add --all --schema water --exclude 'log_*'
  satchel layer add poles transformers --reference pole_id=poles
  satchel layer add boundaries --mode publish
  satchel layer add notes --mode backup --owner-column office
  satchel layer add trees --by-area --attachments photo=DCIM
  satchel layer add water.mains --as mains
  satchel layer add parcels --merge feature --latest edited_at`,
		Args: func(_ *cobra.Command, args []string) error {
			if opts.All == (len(args) > 0) {
				return usageError("name the tables, or give --all")
			}
			if !opts.All && len(opts.Schemas)+len(opts.Exclude) > 0 {
				return usageError("--schema and --exclude narrow --all, and do not go with named tables")
			}
			return cmp.Or(
				parseReferences(references, &opts.References),
				parseAttachments(attachments, &opts.Attachments),
				oneOf("mode", &opts.Mode, modes...),
				oneOf("merge", &opts.Merge, "vertex", "column", "feature"),
				oneOf("numbers", &opts.Numbers, numberings...),
			)
		},
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			opts.Tables = args
			added, err := n.AddLayers(ctx, opts)
			if err == nil {
				report(a.printer, added, func() {
					a.sayAdded(added, opts.DryRun)
					if len(added.Layers) > 0 && !opts.DryRun {
						a.sayOrdered(n)
					}
				})
			}
			return err
		}),
	}
	f := c.Flags()
	f.BoolVar(&opts.All, "all", false, "add every table that can be synced")
	f.StringArrayVar(&opts.Schemas, "schema", nil, "with --all, only the tables of this `schema`")
	f.StringArrayVar(&opts.Exclude, "exclude", nil, "with --all, leave out the tables that match this `pattern`, such as 'log_*'")
	f.StringVar(&opts.Geometry, "geometry", "", geometryUsage)
	f.StringVar(&opts.As, "as", "", "the layer's `name`, if not the table's")
	f.StringVar(&opts.Mode, "mode", "sync", modeUsage)
	f.StringVar(&opts.OwnerColumn, "owner-column", "", ownerUsage)
	f.BoolVar(&opts.ByArea, "by-area", false, byAreaUsage)
	f.StringVar(&opts.Follow, "follow", "", followUsage)
	f.StringVar(&opts.Merge, "merge", "vertex", "what two edits must share to conflict: a vertex, a column, or a feature")
	f.StringArrayVar(&references, "reference", nil, referenceUsage)
	f.StringSliceVar(&opts.NoReferences, "no-reference", nil, noReferenceUsage)
	f.StringVar(&opts.Numbers, "numbers", "blocks", numbersUsage)
	f.StringSliceVar(&opts.Latest, "latest", nil, "an edit stamp `COL`, which never conflicts")
	f.StringSliceVar(&opts.Ignore, "ignore", nil, "a `COL` whose values stay at each node")
	f.StringArrayVar(&attachments, "attachments", nil, attachmentsUsage)
	f.BoolVar(&opts.DryRun, "dry-run", false, "say what would be added, and change nothing")
	choices(c, "merge", "vertex", "column", "feature")
	choices(c, "mode", modes...)
	choices(c, "numbers", numberings...)
	return c
}

var (
	modes      = []string{"sync", "publish", "backup"}
	numberings = []string{"blocks", "dense"}
)

const (
	referenceUsage   = "a foreign key that the database does not declare, as `COL=LAYER[.COLUMN]`"
	noReferenceUsage = "a `COL` whose numbers are no keys, though they may look so"
	numbersUsage     = "how new rows are numbered: from blocks, so that they keep their numbers, or dense, with no gaps"
	modeUsage        = "who may edit: sync (every unit), publish (admin units) or backup (each its own rows)"
	ownerUsage       = "in a backup layer, the `COL` that names each row's unit"
	attachmentsUsage = "a column of paths and their folder, as `COL=DIR`; the files travel with their rows"
	geometryUsage    = "the `COL` that is the feature's geometry, if there are several"
	followUsage      = "the `COL` by which a row goes where its parent goes by area, or all or none"
	byAreaUsage      = "give a unit with an area only the features that touch it"
)

func parseReferences(given []string, into *[]node.Reference) error {
	return parsePairs("reference", "COLUMN=LAYER", given, into, func(column, layer string) node.Reference {
		return node.Reference{Column: column, Layer: layer}
	})
}

func parseAttachments(given []string, into *[]node.Attachments) error {
	return parsePairs("attachments", "COLUMN=FOLDER, such as photo=DCIM", given, into, func(column, dir string) node.Attachments {
		return node.Attachments{Column: column, Dir: dir}
	})
}

func (a layerCommands) layerList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the layers",
		Args:    takes(0, 0),
		Example: "  satchel layer list --json",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			layers, err := n.Layers(ctx)
			if err != nil {
				return err
			}
			report(a.printer, layers, func() {
				rows := [][]string{{"LAYER", "MODE", "MERGE", "KEY", "ROWS", "REFERENCES", ""}}
				for _, l := range layers {
					if l.OwnerColumn != "" {
						l.Mode += " by " + l.OwnerColumn
					} else if l.ByArea {
						l.Mode += " by area"
					} else if l.Follows != nil {
						l.Mode += " following " + strings.Join(l.Follows, ",")
					}
					key := cmp.Or(strings.Join(l.Key, ","), "(rowid)")
					row := []string{l.Name, l.Mode, l.Merge, key, fmt.Sprint(l.Rows), strings.Join(l.References, " ")}
					if l.Held != "" {
						row = append(row, "held")
					}
					rows = append(rows, row)
				}
				if len(layers) == 0 {
					a.say("no layers yet")
				} else {
					a.table(rows)
				}
			})
			return nil
		}),
	}
}
