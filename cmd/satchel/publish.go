package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/node"
)

type publishCommands struct{ *app }

func (a publishCommands) project() *cobra.Command {
	return group("project", "Publish QGIS projects to the units, or make one",
		a.projectAdd(), a.list(node.KindProject), a.confirm(node.KindProject), a.remove(node.KindProject), a.projectMake())
}

func (a publishCommands) file() *cobra.Command {
	return group("file", "Publish other files and folders to the units",
		a.fileAdd(), a.list(node.KindFile), a.confirm(node.KindFile), a.remove(node.KindFile))
}

func (a publishCommands) unitsFlag(c *cobra.Command, into *[]string) {
	c.Flags().StringSliceVar(into, "units", nil, "the units `A,B` that get it, or all")
	_ = c.RegisterFlagCompletionFunc("units", a.complete(unitNames))
}

func (a publishCommands) projectAdd() *cobra.Command {
	var opts node.ProjectOptions
	c := &cobra.Command{
		Use:   "add FILE.qgs|FILE.qgz|NAME",
		Short: "Publish a project, with the files that it uses",
		Args:  takes(1, 1),
		Long: `Publishes a QGIS project: a file, or one that is stored in the database. At each
unit it appears beside the GeoPackage, and its layers point at that. Each export
sends it again if it has been saved since. Passwords and code are left out.`,
		Example: "  satchel -C hq project add survey.qgz\n  satchel -C hq project add survey --units north,south",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			added, err := n.Publisher().AddProject(ctx, args[0], opts)
			if err != nil {
				return err
			}
			report(a.printer, added, func() { a.sayAdded(added) })
			return nil
		}),
	}
	a.unitsFlag(c, &opts.Units)
	c.Flags().BoolVar(&opts.AllowCode, "allow-code", false, "keep macros, actions and form code, which then run at the units")
	c.Flags().BoolVar(&opts.OnlineSecrets, "online-secrets", false, "keep the logins and keys of online layers")
	return c
}

func (a publishCommands) fileAdd() *cobra.Command {
	var units []string
	c := &cobra.Command{
		Use:     "add PATH...",
		Short:   "Publish files or folders",
		Args:    takes(1, many),
		Long:    "Publishes files with their side files, or folders. Each export sends what has changed in them.",
		Example: "  satchel -C hq file add manuals ortho.tif --units north",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) (err error) {
			all := []node.Published{}
			for _, path := range args {
				added, failure := n.Publisher().AddFile(ctx, path, units)
				if err = failure; err != nil {
					break
				}
				all = append(all, added)
			}
			report(a.printer, all, func() {
				for _, added := range all {
					a.sayAdded(added)
				}
			})
			return err
		}),
	}
	a.unitsFlag(c, &units)
	return c
}

func totalSize(p node.Published) string {
	var bytes int64
	for _, f := range p.Files {
		bytes += f.Bytes
	}
	return size(bytes)
}

func audience(p node.Published) string { return cmp.Or(strings.Join(p.Units, ", "), "all units") }

func (a publishCommands) sayAdded(p node.Published) {
	a.say(fmt.Sprintf("published %s to %s: %s, %s", p.Name, audience(p), count(len(p.Files), "file"), totalSize(p)))
	for _, lesson := range p.Learned {
		a.say("learned: " + lesson)
	}
	if slices.ContainsFunc(p.Learned, func(lesson string) bool { return strings.Contains(lesson, " refers to ") }) {
		a.say("note: a relation that was learned sends no unit more rows; `satchel status` says how to confirm it")
	}
	for _, note := range p.Notes {
		a.say("note: " + note)
	}
}

func publishedNames(kind string) func(context.Context, *node.Node) []string {
	return func(ctx context.Context, n *node.Node) (names []string) {
		all, _ := n.Publisher().List(ctx)
		for _, p := range all {
			if p.Kind == kind {
				names = append(names, p.Name)
			}
		}
		return names
	}
}

func (a publishCommands) list(kind string) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show the " + kind + "s that are published by this node, or to it",
		Args:    takes(0, 0),
		Example: "  satchel " + kind + " list",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			all, err := n.Publisher().List(ctx)
			if err != nil {
				return err
			}
			all = slices.DeleteFunc(all, func(p node.Published) bool { return p.Kind != kind })
			report(a.printer, all, func() { a.sayPublished(kind, all) })
			return nil
		}),
	}
}

func (a publishCommands) sayPublished(kind string, all []node.Published) {
	if len(all) == 0 {
		a.say(fmt.Sprintf("no %s is published; `satchel %[1]s add` at central does that", kind))
		return
	}
	rows := [][]string{{"NAME", "FROM", "FOR", "SIZE", "FILES"}}
	for _, p := range all {
		counts := map[string]int{}
		for _, f := range p.Files {
			counts[f.State]++
		}
		var states []string
		for _, state := range slices.Sorted(maps.Keys(counts)) {
			states = append(states, fmt.Sprint(counts[state], " ", state))
		}
		to := audience(p)
		if p.Path != "" {
			to = "this unit"
		}
		rows = append(rows, []string{p.Name, p.From, to, totalSize(p), strings.Join(states, ", ")})
	}
	a.table(rows)
	for _, p := range all {
		for _, note := range p.Notes {
			a.say(fmt.Sprintf("note: %s: %s", p.Name, note))
		}
	}
}

func (a publishCommands) confirm(kind string) *cobra.Command {
	return &cobra.Command{
		Use:   "confirm NAME [FILE...]",
		Short: "Let files go to units that have an area or a choice of layers",
		Args:  takes(1, many),
		Long: `Files go whole, so they can show a unit more than its part. Those that hold
features, and those that turn up later, wait for this. With no FILE it confirms all.`,
		Example:           "  satchel -C hq " + kind + " confirm survey",
		ValidArgsFunction: a.complete(publishedNames(kind)),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			confirmed, err := n.Publisher().Confirm(ctx, kind, args[0], args[1:]...)
			if err != nil {
				return err
			}
			report(a.printer, orEmpty(confirmed), func() { a.say("confirmed " + cmp.Or(strings.Join(confirmed, ", "), "nothing new")) })
			return nil
		}),
	}
}

func (a publishCommands) remove(kind string) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             "Stop publishing a " + kind,
		Args:              takes(1, 1),
		Example:           "  satchel -C hq " + kind + " remove survey",
		ValidArgsFunction: a.complete(publishedNames(kind)),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			name, err := n.Publisher().Remove(ctx, kind, args[0])
			if err != nil {
				return err
			}
			report(a.printer, named{Name: name}, func() { a.say(name + " is no longer published; the units keep their copies") })
			return nil
		}),
	}
}

func (a publishCommands) projectMake() *cobra.Command {
	return &cobra.Command{
		Use:     "make FILE.qgs",
		Short:   "Make a project from the layers' definitions",
		Args:    takes(1, 1),
		Long:    "Writes a new QGIS project with this node's layers, their relations and their forms. It needs no QGIS.",
		Example: "  satchel -C hq project make survey.qgs",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			layers, err := n.Publisher().MakeProject(ctx, args[0])
			if err != nil {
				return err
			}
			made := struct {
				File   string `json:"file"`
				Layers int    `json:"layers"`
			}{File: args[0], Layers: layers}
			report(a.printer, made, func() { a.say(fmt.Sprintf("wrote %s, with %s", args[0], count(layers, "layer"))) })
			return nil
		}),
	}
}
