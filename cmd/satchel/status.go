package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/serve/geojson"
	"github.com/satchel-sync/satchel/node"
)

func (a *app) statusCommand() *cobra.Command {
	var check, geoJSON, seen bool
	c := &cobra.Command{
		Use:     "status",
		Short:   "Show what is unsent, unacknowledged, held or in conflict",
		Args:    takes(0, 0),
		Example: "  satchel status\n  satchel status --check --json\n  satchel status --geojson > units.geojson",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			if seen {
				if err := a.acknowledge(ctx, n); err != nil {
					return err
				}
			}
			s, err := n.Status(ctx)
			if err != nil {
				return err
			}
			if geoJSON {
				if err := a.sayGeoJSON(ctx, n); err != nil {
					return err
				}
			} else {
				report(a.printer, s, func() { a.sayStatus(s) })
			}
			if check && s.NeedsAttention() {
				a.status = exitAttention
			}
			return nil
		}),
	}
	c.Flags().BoolVar(&check, "check", false, "end with status 4 if anything needs a person")
	c.Flags().BoolVar(&seen, "seen", false,
		"say that you have seen to the last error, to dropped edits and to what a restore has lost, which ends those problems")
	c.Flags().BoolVar(&geoJSON, "geojson", false, "print the units with their areas, for GIS; at central or an admin unit")
	return c
}

// acknowledge names the dropped edits whose problems it ends, since more may have come after the person last looked.
func (a *app) acknowledge(ctx context.Context, n *node.Node) error {
	before, err := n.Status(ctx)
	if err != nil {
		return err
	}
	if err := n.AcknowledgeLosses(ctx); err != nil {
		return err
	}
	dirOf(n).SetLastError("")
	for _, p := range before.Problems {
		if p.Kind == "dropped" {
			what, _, _ := strings.Cut(p.Text, "; ")
			a.warn("taken as seen: " + what)
		}
	}
	return nil
}

func (a *app) sayGeoJSON(ctx context.Context, n *node.Node) error {
	units, err := geojson.Units(ctx, n, dirOf(n))
	if err != nil {
		return err
	}
	for _, f := range units.Features {
		if f.Geometry == nil && f.Properties.Area != "" {
			a.warn(fmt.Sprintf("the area of %s cannot be converted to longitude and latitude, "+
				"so it has no geometry here", f.Properties.Name))
		}
	}
	a.json = true
	report(a.printer, units, nil)
	return nil
}

func (a *app) sayStatus(s node.Status) {
	who := s.Name
	if s.Role != s.Name {
		who = s.Role + " " + s.Name
	}
	if s.Admin {
		who = "admin " + who
	}
	a.say(fmt.Sprintf("%s of network %s, with %s", who, s.Network, count(s.Layers, "layer")))
	rows := [][]string{
		{"unsent", count(s.Unsent, "edit")},
		{"unacknowledged", count(s.Unacknowledged, "edit")},
		{"conflicts", fmt.Sprint(s.Conflicts)},
	}
	if s.Files != nil {
		rows = append(rows, []string{
			"files",
			fmt.Sprintf("%d missing, %d waiting to be delivered", s.Files.Missing, s.Files.Waiting),
		})
	}
	if s.Units == nil {
		rows = append(rows, []string{"last answer", when(s.LastSync)})
	}
	for _, path := range s.Projects {
		rows = append(rows, []string{"project", path})
	}
	if s.LastError != "" {
		rows = append(rows, []string{"last error", s.LastError})
	}
	a.table(rows)
	if s.Units != nil {
		a.say("")
		a.unitTable(s.Units)
	}
	if len(s.Remotes) > 0 {
		a.say("")
		a.remoteTable(s.Remotes)
	}
	a.say("")
	for _, note := range s.Notes {
		a.say("note: " + note)
	}
	if s.Units != nil && !s.KeysSaved {
		a.say("note: central's keys have no backup, and the network is lost with them; run `satchel key backup FILE`")
	}
	for _, p := range s.Problems {
		a.say("problem: " + p.Text)
	}
	for _, step := range nextSteps(s) {
		a.say(step)
	}
}

func nextSteps(s node.Status) (steps []string) {
	if s.Conflicts > 0 {
		steps = append(steps, "next: settle the conflicts, starting with `satchel conflicts list`")
	}
	central := s.Units != nil
	switch {
	case s.Layers == 0 && central:
		return append(steps, "next: choose what to sync, with `satchel layer add --all`")
	case s.Layers == 0 && s.LastError != "":
		return append(steps, "next: have central write a new bundle for this unit, with `satchel export`, and `satchel sync` with that")
	case s.Layers == 0:
		return append(steps, "next: "+
			"get the layers, with `satchel sync` on the folder, bucket or server that has central's bundle")
	case central && len(s.Units) == 0:
		return append(steps, "next: add a unit, with `satchel unit add NAME --invite FILE`")
	case s.Unsent > 0:
		return append(steps, "next: send the edits, with `satchel sync`")
	case s.Unacknowledged > 0:
		return append(steps, "next: `satchel sync` when the answer is in; until then every bundle repeats these edits")
	case s.Queries > 0:
		return append(steps, "next: `satchel sync` until central has answered the queries that `satchel query list` shows as waiting")
	case s.Files != nil && s.Files.Waiting > 0:
		return append(steps, "next: deliver the files, with `satchel sync` on a box that carries them")
	case s.Files != nil && s.Files.Missing > 0:
		return append(steps, "next: see what is said above of the missing files; "+
			"those that have not arrived yet come with later syncs")
	case steps == nil && len(s.Problems) == 0:
		return []string{"nothing to do"}
	}
	return steps
}
