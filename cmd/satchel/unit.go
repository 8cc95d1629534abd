package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/node"
)

func (a *app) unit() *cobra.Command {
	return group("unit", "Add and list the sites that edit", a.unitAdd(), a.unitList())
}

func unitNames(ctx context.Context, n *node.Node) (names []string) {
	units, _ := n.Units(ctx)
	for _, u := range units {
		names = append(names, u.Name)
	}
	return names
}

func (a *app) unitFlag(c *cobra.Command, into *string, usage string) {
	c.Flags().StringVar(into, "unit", "", usage)
	_ = c.RegisterFlagCompletionFunc("unit", a.complete(unitNames))
}

func (a *app) unitAdd() *cobra.Command {
	var opts node.UnitOptions
	c := &cobra.Command{
		Use: "add NAME --invite FILE", Short: "Add a unit, and write its invite", Args: needs("invite", takes(1, 1)),
		Example: "  satchel unit add north --invite north.invite",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			if err := n.AddUnit(ctx, args[0], opts); err != nil {
				return err
			}
			report(a.printer, named{args[0]}, func() {
				a.say(fmt.Sprintf("added unit %s; its invite %s is a secret, so send it apart from the bundles", args[0], opts.Invite))
			})
			return nil
		}),
	}
	c.Flags().StringVar(&opts.Invite, "invite", "", "the `file` to write")
	_ = c.MarkFlagRequired("invite")
	return c
}

func (a *app) unitList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the units", Args: takes(0, 0), Example: "  satchel unit list --json",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			units, err := n.Units(ctx)
			if err == nil {
				report(a.printer, units, func() { a.unitTable(units) })
			}
			return err
		}),
	}
}

func (a *app) unitTable(units []node.Unit) {
	if len(units) == 0 {
		a.say("no units yet; add one with `satchel unit add`")
		return
	}
	rows := [][]string{{"UNIT", "LAST HEARD", "FRESHNESS", "UNSENT", "UNACKNOWLEDGED", "CONFLICTS", ""}}
	for _, u := range units {
		rows = append(rows, []string{u.Name, when(u.LastSync), u.Freshness, fmt.Sprint(u.Unsent), fmt.Sprint(u.Unacknowledged), fmt.Sprint(u.Conflicts), u.LastError})
	}
	a.table(rows)
}
