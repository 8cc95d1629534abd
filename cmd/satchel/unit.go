package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/node"
)

// unitCommands makes `satchel unit` and the commands under it.
type unitCommands struct{ *app }

func (a unitCommands) unit() *cobra.Command {
	return group("unit", "Add and manage the sites that edit",
		a.unitAdd(), a.unitList(), a.unitSet(), a.unitRevoke(), a.unitReinvite())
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

// settingFlags adds the flags of a unit's settings, and returns the check that fills s from those given.
func (a *app) settingFlags(c *cobra.Command, s *node.UnitSettings) cobra.PositionalArgs {
	f := c.Flags()
	layers := f.StringSlice("layers", nil, "the layers `A,B` that it gets, or all")
	area := f.String("area", "", "its area: a GeoJSON or GeoPackage `FILE`, W,S,E,N in degrees, or none")
	mayAsk := f.StringSlice("may-ask", nil, "the layers `A,B` that its queries may reach beyond its part, or all or none")
	every := f.String("every", "", "how often it is expected, such as `6h` or 7d")
	window := f.String("window", "", "the time of day for its exchanges, such as `22:00-04:00`, or none")
	_ = c.RegisterFlagCompletionFunc("layers", a.complete(layerNames))
	// ifGiven returns nil for a flag that was not given. It turns "none" into an empty value.
	ifGiven := func(flag string, value *string) *string {
		if strings.EqualFold(*value, "none") {
			*value = ""
		}
		if !f.Changed(flag) {
			return nil
		}
		return value
	}
	return func(*cobra.Command, []string) error {
		// A script's unset variable must not give a unit every layer, or the whole world.
		if f.Changed("area") && strings.TrimSpace(*area) == "" {
			return usageError("--area is empty; give a file, W,S,E,N or none")
		}
		if f.Changed("layers") {
			names := slices.DeleteFunc(*layers, func(name string) bool { return strings.TrimSpace(name) == "" })
			if len(names) == 0 {
				return usageError("--layers is empty; name the layers, or give all")
			}
			for i := range names {
				names[i] = strings.TrimSpace(names[i])
			}
			if len(names) == 1 && strings.EqualFold(names[0], "all") {
				names = nil
			}
			s.Layers = &names
		}
		if f.Changed("may-ask") {
			for i, name := range *mayAsk {
				(*mayAsk)[i] = strings.TrimSpace(name)
			}
			if len(*mayAsk) == 0 || slices.Contains(*mayAsk, "") {
				return usageError("--may-ask is empty; name the layers, or give all or none")
			}
			if len(*mayAsk) == 1 && strings.EqualFold((*mayAsk)[0], "none") {
				*mayAsk = nil
			}
			s.MayAsk = mayAsk
		}
		s.Area = ifGiven("area", area)
		s.Window = ifGiven("window", window)
		if _, err := peers.CheckWindow(*window); *window != "" && err != nil {
			return usageError("--window: " + err.Error())
		}
		givenEvery := ifGiven("every", every)
		if givenEvery != nil {
			d, err := spelling.ParseInterval(cmp.Or(*givenEvery, "0"))
			s.Every = &d
			if err != nil {
				return usageError("--every: " + err.Error())
			}
		}
		return nil
	}
}

// unitChange changes the unit with this name.
type unitChange func(ctx context.Context, n *node.Node, name string) error

// onUnit makes the body of a command that changes the unit named by its first argument, and then prints result. s
// holds the settings that were given, or is nil if the command takes none.
func (a *app) onUnit(s *node.UnitSettings, change unitChange, result func(name string) string) runFunc {
	return a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
		if err := change(ctx, n, args[0]); err != nil {
			return err
		}
		report(a.printer, named{Name: args[0]}, func() {
			a.say(result(args[0]))
			a.sayOrdered(n)
		})
		if s == nil || s.Area == nil || *s.Area == "" {
			return nil
		}
		layers, err := n.Layers(ctx)
		if err == nil && !slices.ContainsFunc(layers, func(l node.Layer) bool { return l.ByArea }) {
			a.warn("no layer goes by area yet, so the unit gets every feature; " +
				"`satchel layer set NAME --by-area` limits a layer")
		}
		return err
	})
}

// inviteFlags adds the flags of a command that writes an invite. It wraps c.RunE, which must be set already, to ask
// for the passphrase first.
func (a *app) inviteFlags(c *cobra.Command, opts *node.UnitOptions) {
	c.Args = cobra.MatchAll(needs("invite", takes(1, 1)), a.settingFlags(c, &opts.UnitSettings))
	c.Flags().StringVar(&opts.Invite, "invite", "", "the `file` to write")
	_ = c.MarkFlagRequired("invite")
	c.Flags().Var((*interval)(&opts.Life), "expires", "how long the invite can be used (default 90d)")
	encrypt := c.Flags().Bool("passphrase", false,
		"seal the invite with a passphrase, from SATCHEL_PASSPHRASE or standard input")
	run := c.RunE
	c.RunE = a.do(func(_ context.Context, args []string) (err error) {
		if *encrypt {
			opts.Passphrase, err = a.passphrase(true)
			if err != nil {
				return err
			}
		}
		return run(c, args)
	})
}

func (a unitCommands) unitAdd() *cobra.Command {
	var opts node.UnitOptions
	c := &cobra.Command{
		Use:   "add NAME --invite FILE",
		Short: "Add a unit, and write its invite",
		Example: `  satchel unit add north --invite north.invite
  satchel unit add coast --invite coast.invite --layers trees,roads --area coast.geojson --every 7d
  satchel unit add office --invite office.invite --admin`,
		RunE: a.onUnit(&opts.UnitSettings,
			func(ctx context.Context, n *node.Node, name string) error { return n.AddUnit(ctx, name, opts) },
			func(name string) string {
				return fmt.Sprintf("added unit %s; "+
					"its invite %s is a secret, so send it apart from the bundles", name, opts.Invite)
			}),
	}
	a.inviteFlags(c, &opts)
	c.Flags().BoolVar(&opts.Admin, "admin", false, "let it edit published layers, and change layers and units")
	return c
}

func (a unitCommands) unitReinvite() *cobra.Command {
	var opts node.UnitOptions
	c := &cobra.Command{
		Use:   "reinvite NAME --invite FILE",
		Short: "Move a unit to a new machine",
		Long: `Writes an invite with which a new machine becomes the unit, with its name, settings
and rows. Bundles from the old machine are refused from then on, so import those first.`,
		Example:           "  satchel unit reinvite north --invite north.invite",
		ValidArgsFunction: a.complete(unitNames),
		RunE: a.onUnit(&opts.UnitSettings,
			func(ctx context.Context, n *node.Node, name string) error { return n.ReinviteUnit(ctx, name, opts) },
			func(name string) string {
				return fmt.Sprintf("reinvited unit %s, and shut out its old machine; "+
					"the invite %s is a secret, so send it apart from the bundles", name, opts.Invite)
			}),
	}
	a.inviteFlags(c, &opts)
	return c
}

func (a unitCommands) unitSet() *cobra.Command {
	var s node.UnitSettings
	c := &cobra.Command{
		Use:               "set NAME",
		Short:             "Change a unit's layers, area or schedule",
		ValidArgsFunction: a.complete(unitNames),
		Example: `  satchel unit set north --area 10.5,49.5,12,50.5
  satchel unit set north --layers all --area none`,
		RunE: a.onUnit(&s,
			func(ctx context.Context, n *node.Node, name string) error { return n.SetUnit(ctx, name, s) },
			func(name string) string { return "changed unit " + name }),
	}
	c.Args = cobra.MatchAll(takes(1, 1), a.settingFlags(c, &s), func(*cobra.Command, []string) error {
		if s == (node.UnitSettings{}) {
			return usageError("say what to change: --layers, --area, --every or --window")
		}
		return nil
	})
	return c
}

func (a unitCommands) unitRevoke() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke NAME",
		Short:             "Shut a unit out",
		Args:              takes(1, 1),
		ValidArgsFunction: a.complete(unitNames),
		Long: "Shuts a unit out: " +
			"central refuses its bundles, whatever their date, and writes it none. Its rows stay.",
		Example: "  satchel unit revoke north",
		RunE: a.onUnit(nil,
			func(ctx context.Context, n *node.Node, name string) error { return n.RevokeUnit(ctx, name) },
			func(name string) string {
				return fmt.Sprintf("revoked unit %s; `satchel unit reinvite` takes it back", name)
			}),
	}
}

func (a unitCommands) unitList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the units",
		Args:    takes(0, 0),
		Example: "  satchel unit list --json",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			units, err := n.Units(ctx)
			if err == nil {
				report(a.printer, units, func() { a.setupTable(units) })
			}
			return err
		}),
	}
}

const noUnits = "no units yet; add one with `satchel unit add`"

// setupTable prints the units' settings, for `unit list`.
func (a *app) setupTable(units []node.Unit) {
	if len(units) == 0 {
		a.say(noUnits)
		return
	}
	rows := [][]string{{"UNIT", "LAST HEARD", "FRESHNESS", "ROLE", "LAYERS", "AREA", "SCHEDULE"}}
	for _, u := range units {
		role := "unit"
		if u.Revoked {
			role = "revoked"
		} else if u.Admin {
			role = "admin"
		}
		layers := cmp.Or(strings.Join(u.Layers, ","), "all")
		schedule := cmp.Or(strings.TrimSpace(u.Every+" "+u.Window), "-")
		rows = append(rows, []string{u.Name, when(u.LastSync), u.Freshness, role, layers, cmp.Or(u.Area, "-"), schedule})
	}
	a.table(rows)
	if units[0].AsOf != nil {
		a.say("as central knew it on " + when(units[0].AsOf))
	}
}

// unitTable prints how far each unit is in step, for `status`.
func (a *app) unitTable(units []node.Unit) {
	if len(units) == 0 {
		a.say(noUnits)
		return
	}
	rows := [][]string{{"UNIT", "LAST HEARD", "FRESHNESS", "UNSENT", "UNACKNOWLEDGED", "CONFLICTS", "EQUAL AS OF", ""}}
	for _, u := range units {
		if u.Revoked {
			u.Freshness = "revoked"
		}
		equal := when(u.EqualAsOf)
		if u.EqualAsOf != nil && !u.Equal {
			equal += ", not since"
		}
		rows = append(rows, []string{
			u.Name,
			when(u.LastSync),
			u.Freshness,
			fmt.Sprint(u.Unsent),
			fmt.Sprint(u.Unacknowledged),
			fmt.Sprint(u.Conflicts),
			equal,
			u.LastError,
		})
	}
	a.table(rows)
}
