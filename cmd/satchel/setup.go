package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/cmd/satchel/internal/demo"
	"github.com/satchel-sync/satchel/node"
)

// identity is the JSON result of a command that makes a node.
type identity struct {
	Network string `json:"network"`
	Name    string `json:"name"`
}

func (a *app) init() *cobra.Command {
	var db string
	var opts node.InitOptions
	c := &cobra.Command{
		Use:     "init --db DB",
		Short:   "Start a network: make central and its folder",
		Args:    needs("db", takes(0, 0)),
		Example: "  satchel -C hq init --db survey.gpkg\n  satchel -C hq init --db postgres://gis@db.example.org/survey",
		RunE: a.do(func(ctx context.Context, _ []string) error {
			n, err := node.Init(ctx, a.dir, db, opts)
			if err != nil {
				return err
			}
			report(a.printer, identity{Network: n.Network(), Name: n.Name()}, func() {
				a.say(fmt.Sprintf("made central of network %s in %s", n.Network(), a.dir))
				a.say("next: choose what to sync, with `satchel layer add --all`")
			})
			return n.Close()
		}),
	}
	c.Flags().StringVar(&db, "db", "", "the GeoPackage, or the postgres:// URL, that holds the layers")
	c.Flags().BoolVar(&opts.AllowEdits, "allow-edits", false, "leave central's layers open to direct edits")
	_ = c.MarkFlagRequired("db")
	return c
}

func (a *app) join() *cobra.Command {
	var db string
	opts := node.JoinOptions{Passphrase: a.knownPassphrase}
	c := &cobra.Command{
		Use:   "join INVITE --db DB",
		Short: "Make a unit and its folder from an invite",
		Long:  "Makes a unit and its folder from an invite, which may be sealed.\n" + passphraseHelp,
		Example: `  satchel -C north join north.invite --db north.gpkg
  satchel -C coast join coast.invite --db our_copy.gpkg --existing adopt`,
		Args: cobra.MatchAll(needs("db", takes(1, 1)), func(c *cobra.Command, _ []string) error {
			if !c.Flags().Changed("existing") {
				return nil
			}
			return oneOf("existing", &opts.Existing, "adopt", "replace")
		}),
		RunE: a.do(func(ctx context.Context, args []string) error {
			n, err := node.Join(ctx, a.dir, args[0], db, opts)
			if err != nil {
				return err
			}
			report(a.printer, identity{Network: n.Network(), Name: n.Name()}, func() {
				a.say(fmt.Sprintf("joined network %s as %s; the invite can be deleted", n.Network(), n.Name()))
				a.say("next: get the layers, with `satchel sync` on the folder, bucket or server that has central's bundle")
			})
			return n.Close()
		}),
	}
	c.Flags().StringVar(&db, "db", "", "the unit's database; a GeoPackage is made if there is none")
	c.Flags().StringVar(&opts.Existing, "existing", "",
		"for tables that already hold rows: adopt (park what differs as conflicts) or replace (after a backup)")
	choices(c, "existing", "adopt", "replace")
	_ = c.MarkFlagRequired("db")
	return c
}

func (a *app) demo() *cobra.Command {
	var opts demo.Options
	c := &cobra.Command{
		Use:   "demo [FILE.gpkg]",
		Short: "Watch a central and two units at work",
		Args:  takes(0, 1),
		Long: `Makes a central and two units in a new folder, on made-up data or a copy of FILE,
and takes them through edits, a lost bundle, a merge and a conflict.`,
		Example: "  satchel demo\n  satchel demo survey.gpkg --dir trial",
		RunE: a.do(func(ctx context.Context, args []string) error {
			if a.json {
				return usageError("the demo is a story for people, and has no JSON form; leave out --json")
			}
			if len(args) == 1 {
				opts.Source = args[0]
			}
			opts.Say = a.say
			opts.Satchel = func(args ...string) error {
				if status := run(ctx, args, a.stdout, a.stderr); status != 0 {
					return fmt.Errorf("the demo stopped at a command that ended with status %d", status)
				}
				return nil
			}
			return demo.Run(ctx, opts)
		}),
	}
	c.Flags().StringVar(&opts.Dir, "dir", "", "the `folder` to make (default: a new temporary one)")
	return c
}

func (a *app) detach() *cobra.Command {
	var opts node.DetachOptions
	c := &cobra.Command{
		Use:   "detach",
		Short: "Remove satchel from this node, and leave the data",
		Args:  takes(0, 0),
		Long: `Removes satchel's tables and triggers from the database, and its files and keys from
the node's folder. The layers stay as they are. It refuses while edits are undelivered.`,
		Example: "  satchel -C north detach",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			config, err := n.Config(ctx)
			if err == nil {
				err = n.Detach(ctx, opts)
			}
			if err == nil {
				report(a.printer, named{Name: n.Name()}, func() {
					a.say(fmt.Sprintf("detached %s; its data stays in %s", n.Name(), config.Database))
				})
			}
			return err
		}),
	}
	c.Flags().BoolVar(&opts.Force, "force", false, "detach even though edits are undelivered")
	return c
}
