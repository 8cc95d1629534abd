package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/node"
)

// remoteCommands makes `satchel remote` and the commands under it.
type remoteCommands struct{ *app }

func (a remoteCommands) remote() *cobra.Command {
	return group("remote", "Name the boxes that sync and serve visit", a.remoteAdd(), a.remoteList(), a.remoteRemove())
}

func remoteNames(_ context.Context, n *node.Node) (names []string) {
	remotes, _ := n.Remotes()
	for _, r := range remotes {
		names = append(names, r.Name)
	}
	return names
}

// boxFlags adds a node's flags for a box.
func boxFlags(c *cobra.Command, opts *node.BoxOptions, writes bool) {
	linkFlags(c, opts, writes)
	c.Flags().BoolVar(&opts.RowsOnly, "rows-only", false, "carry no attachments this way")
	c.Flags().Var(sizeAtLeast(&opts.FileBudget, courier.MinSize), "file-budget",
		"the most bytes of attachments in one visit, such as 20MB")
}

// linkFlags adds the flags that say how a box is reached, and if it is written to, how it is filled.
func linkFlags(c *cobra.Command, opts *node.BoxOptions, writes bool) {
	f := c.Flags()
	if writes {
		f.Var(sizeAtLeast(&opts.MaxSize, courier.MinSize), "max-size", "cut a larger bundle into parts (default 4GB)")
		f.Var((*parityFlag)(&opts.Parity), "parity", "in a folder, how much damage to a bundle can be mended, or none (default 5%)")
	}
	f.Var(sizeAtLeast(&opts.LimitRate, courier.MinRate), "limit-rate", "the most bytes a second on a link, such as 50kB")
	f.StringVar(&opts.CAFile, "ca-file", "", "a PEM `file` of further certificate authorities to trust")
	f.StringVar(&opts.Endpoint, "endpoint", "", "the `URL` of an S3 service, in place of AWS_ENDPOINT_URL")
	f.StringVar(&opts.Profile, "profile", "", "the `name` of a profile in ~/.aws")
	f.BoolVar(&opts.InstanceCredentials, "instance-credentials", false, "use the cloud machine's own role for S3")
}

func (a remoteCommands) remoteAdd() *cobra.Command {
	var r node.Remote
	c := &cobra.Command{
		Use:   "add NAME BOX",
		Short: "Name a box",
		Example: `  satchel remote add hq https://gis.example.org:8443
  satchel remote add bucket s3://survey/sync --limit-rate 50kB
  satchel -C hq remote add courier /media/stick --units north,coast --max-size 2GB`,
		Args: cobra.MatchAll(takes(2, 2), trimUnits(&r.Units)),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			r.Name = args[0]
			r.Box = args[1]
			err := n.AddRemote(ctx, r)
			if err == nil {
				report(a.printer, named{Name: r.Name}, func() {
					a.say(fmt.Sprintf("added remote %s; `satchel sync` visits it", r.Name))
				})
			}
			return err
		}),
	}
	c.Flags().StringSliceVar(&r.Units, "units", nil, "at central, write only to the units `A,B` there")
	_ = c.RegisterFlagCompletionFunc("units", a.complete(unitNames))
	boxFlags(c, &r.BoxOptions, true)
	return c
}

// trimUnits returns a check that drops spaces and empty names from --units, and refuses it if no name is left.
func trimUnits(units *[]string) cobra.PositionalArgs {
	return func(c *cobra.Command, _ []string) error {
		for i, name := range *units {
			(*units)[i] = strings.TrimSpace(name)
		}
		*units = slices.DeleteFunc(*units, func(name string) bool { return name == "" })
		if c.Flags().Changed("units") && len(*units) == 0 {
			return usageError("--units is empty; name the units, or leave it out")
		}
		return nil
	}
}

func (a remoteCommands) remoteList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the remotes",
		Args:    takes(0, 0),
		Example: "  satchel remote list --json",
		RunE: a.onNode(func(_ context.Context, n *node.Node, _ []string) error {
			remotes, err := n.Remotes()
			if err == nil {
				report(a.printer, remotes, func() { a.remoteTable(remotes) })
			}
			return err
		}),
	}
}

func (a *app) remoteTable(remotes []node.Remote) {
	if len(remotes) == 0 {
		a.say("no remotes yet; add one with `satchel remote add`")
		return
	}
	rows := [][]string{{"REMOTE", "BOX", "UNITS", "LAST VISIT", ""}}
	for _, r := range remotes {
		row := []string{r.Name, r.Box, cmp.Or(strings.Join(r.Units, ","), "all"), when(r.LastVisit)}
		if r.Failures > 0 {
			row = append(row, count(r.Failures, "failure")+" since")
		}
		rows = append(rows, row)
	}
	a.table(rows)
}

func (a remoteCommands) remoteRemove() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Forget a remote, and leave its box as it is",
		Args:              takes(1, 1),
		Example:           "  satchel remote remove courier",
		ValidArgsFunction: a.complete(remoteNames),
		RunE: a.onNode(func(_ context.Context, n *node.Node, args []string) error {
			err := n.RemoveRemote(args[0])
			if err == nil {
				report(a.printer, named{Name: args[0]}, func() { a.say("removed remote " + args[0]) })
			}
			return err
		}),
	}
}
