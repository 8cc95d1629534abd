package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/demo"
	"github.com/satchel-sync/satchel/node"
)

type identity struct {
	Network string `json:"network"`
	Name    string `json:"name"`
}

func (a *app) init() *cobra.Command {
	var db string
	var opts node.InitOptions
	c := &cobra.Command{
		Use: "init --db DB", Short: "Start a network: make central and its folder", Args: needs("db", takes(0, 0)),
		Example: "  satchel -C hq init --db survey.gpkg\n  satchel -C hq init --db postgres://gis@db.example.org/survey",
		RunE: a.do(func(ctx context.Context, _ []string) error {
			n, err := node.Init(ctx, a.dir, db, opts)
			if err != nil {
				return err
			}
			report(a.printer, identity{n.Network(), n.Name()}, func() {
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
	var opts node.JoinOptions
	c := &cobra.Command{
		Use: "join INVITE --db DB", Short: "Make a unit and its folder from an invite", Args: needs("db", takes(1, 1)),
		Example: "  satchel -C north join north.invite --db north.gpkg",
		RunE: a.do(func(ctx context.Context, args []string) error {
			n, err := node.Join(ctx, a.dir, args[0], db, opts)
			if err != nil {
				return err
			}
			report(a.printer, identity{n.Network(), n.Name()}, func() {
				a.say(fmt.Sprintf("joined network %s as %s; the invite can be deleted", n.Network(), n.Name()))
				a.say("next: get the layers, with `satchel sync` on the folder that holds central's bundle")
			})
			return n.Close()
		}),
	}
	c.Flags().StringVar(&db, "db", "", "the unit's database; a GeoPackage is made if there is none")
	_ = c.MarkFlagRequired("db")
	return c
}

func (a *app) config() *cobra.Command {
	var db, allow string
	c := &cobra.Command{
		Use: "config [db DB | allow-edits true|false]", Short: "Show or change the database's place, or whether central may be edited",
		Example:   "  satchel config\n  satchel config db /data/survey.gpkg\n  satchel config allow-edits true",
		Args:      takes(0, 2),
		ValidArgs: []string{"db", "allow-edits"},
	}
	c.Flags().StringVar(&db, "db", "", "the database's new place")
	c.Flags().StringVar(&allow, "allow-edits", "", "whether central's layers are open to direct edits")
	c.Flags().Lookup("allow-edits").NoOptDefVal = "true"
	show := a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
		if allow != "" {
			if err := setAllowEdits(ctx, n, allow); err != nil {
				return err
			}
		}
		config, err := n.Config(ctx)
		if err == nil {
			report(a.printer, config, func() {
				a.table([][]string{{"db", config.Database}, {"allow-edits", strconv.FormatBool(config.AllowEdits)}})
			})
		}
		return err
	})
	c.RunE = a.do(func(ctx context.Context, args []string) error {
		switch {
		case len(args) == 2 && args[0] == "db":
			db = args[1]
		case len(args) == 2 && args[0] == "allow-edits":
			allow = args[1]
		case len(args) != 0:
			return usageError("give a setting and its value: db DB, or allow-edits true or false")
		}
		if db != "" {
			if err := node.SetDatabase(ctx, a.dir, db); err != nil {
				return err
			}
		}
		return show(c, nil)
	})
	return c
}

func setAllowEdits(ctx context.Context, n *node.Node, value string) error {
	switch strings.ToLower(value) {
	case "true", "yes", "on":
		return n.SetAllowEdits(ctx, true)
	case "false", "no", "off":
		return n.SetAllowEdits(ctx, false)
	}
	return usageError(fmt.Sprintf("allow-edits is true or false, not %q", value))
}

func (a *app) demo() *cobra.Command {
	var opts demo.Options
	c := &cobra.Command{
		Use: "demo [FILE.gpkg]", Short: "Watch a central and two units at work", Args: takes(0, 1),
		Long: `Makes a central and two units in a new folder, on made-up data or a copy of FILE,
and takes them through edits, a lost bundle, a merge and a conflict.`,
		Example: "  satchel demo\n  satchel demo survey.gpkg --dir trial",
		RunE: a.do(func(ctx context.Context, args []string) error {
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
