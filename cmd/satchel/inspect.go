package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/cmd/satchel/internal/inspect"
	"github.com/satchel-sync/satchel/internal/box/layout"
)

func (a *app) inspect() *cobra.Command {
	return &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Show a bundle's label, signature and contents",
		Args:    takes(1, 1),
		Long:    "Shows a bundle's label and checks its signature. At the node that it is for, it lists the contents too.",
		Example: "  satchel inspect /media/stick/north-to-central-000007-1f3a9c2e.satchel",
		RunE: a.do(func(ctx context.Context, args []string) error {
			path := args[0]
			if p, ok := layout.PartOf(path); ok {
				return fmt.Errorf("%s is one part of a bundle; "+
					"join the parts in order, as `cat %s.* > whole.satchel` does, and inspect that", path, p.Bundle)
			}
			if layout.HoldsRevocations(path) {
				return fmt.Errorf("%s is central's list of revoked keys, for relays, and no bundle; "+
					"any text editor shows it", path)
			}
			f, err := os.Open(path)
			if err != nil {
				return explainMissing(path, err)
			}
			defer func() { _ = f.Close() }()
			if info, err := f.Stat(); err == nil && info.IsDir() {
				return fmt.Errorf("%s is a folder; name one bundle in it", path)
			}
			r, err := inspect.Bundle(ctx, f, a.dir)
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			report(a.printer, r, func() { a.sayInspected(r) })
			if r.Fault != "" {
				a.warn(fmt.Sprintf("%s would be refused: %s", path, r.Fault))
				if _, err := os.Stat(layout.ParityOf(path)); err == nil {
					a.warn("that is the file alone; `satchel import --dry-run` says whether the parity beside it mends it")
				}
				a.status = exitRefused
			}
			return nil
		}),
	}
}

func (a *app) sayInspected(r inspect.Report) {
	if r.Network == "" {
		return
	}
	rows := [][]string{
		{"network", r.Network},
		{"from", r.From},
		{"to", r.To},
		{"serial", fmt.Sprint(r.Serial)},
		{"size", size(r.Bytes)},
		{"signature", r.Signature},
	}
	c := r.Contents
	if c == nil {
		if r.Fault == "" {
			rows = append(rows, []string{"contents", "encrypted; run this at " + r.To + " to list them"})
		}
		a.table(rows)
		return
	}
	if c.Files > 0 {
		rows = append(rows, []string{"files", fmt.Sprint(c.Files)})
	}
	rows = append(rows, [][]string{
		{"made", when(&c.Made) + " by satchel " + c.Version},
		{"position", fmt.Sprintf("central's revision %d", c.Position)},
		{"revisions", fmt.Sprint(c.Revisions)},
		{"verdicts", fmt.Sprint(c.Verdicts)},
		{"conflicts", fmt.Sprint(c.Conflicts)},
		{"rows", fmt.Sprint(c.Rows)},
	}...)
	if c.Queries > 0 {
		rows = append(rows, []string{"queries", fmt.Sprint(c.Queries)})
	}
	a.table(rows)
	if len(c.Layers) == 0 {
		return
	}
	rows = [][]string{{"LAYER", "WHOLE ROWS", "UPDATES", "DELETES", ""}}
	for _, l := range c.Layers {
		row := []string{l.Name, fmt.Sprint(l.Inserts), fmt.Sprint(l.Updates), fmt.Sprint(l.Deletes)}
		if l.Snapshot {
			row = append(row, "snapshot")
		} else if l.Removals > 0 {
			row = append(row, fmt.Sprint(l.Removals, " moved out"))
		}
		rows = append(rows, row)
	}
	a.say("")
	a.table(rows)
}
