package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

func (a *app) verify() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Compare every row with the base, and with central's digest",
		Args:    takes(0, 0),
		Example: "  satchel verify",
		Long: `Reads every row, and compares the tables, the base and central's last digest. It needs no
connection and changes nothing. It ends with status 4 if they differ.`,
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			findings, err := n.Verify(ctx)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f node.Finding) bool { return !f.Sound() }) {
				a.status = exitAttention
			}
			report(a.printer, findings, func() {
				a.sayFindings(findings, "no trigger noted")
				if slices.ContainsFunc(findings, func(f node.Finding) bool { return !f.Sound() && !f.Fetching }) {
					a.say("next: mend it, with `satchel repair`")
				}
			})
			return nil
		}),
	}
}

func (a *app) repair() *cobra.Command {
	var opts node.RepairOptions
	c := &cobra.Command{
		Use:     "repair",
		Short:   "Mend what verify finds",
		Args:    takes(0, 0),
		Example: "  satchel repair --dry-run\n  satchel repair",
		Long: `Takes the changes that no trigger noted as edits. A unit also asks central for each layer
that differs, which the next exchange brings; its own edits stay.`,
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			findings, err := n.Repair(ctx, opts)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f node.Finding) bool { return f.Held != "" || f.Missing > 0 }) {
				a.status = exitAttention
			}
			report(a.printer, findings, func() {
				a.sayFindings(findings, "taken as edits")
				if opts.DryRun {
					a.say(dryRunNote)
				} else if slices.ContainsFunc(findings, func(f node.Finding) bool { return !f.Sound() && f.Held == "" }) {
					a.say("next: `satchel sync`")
				}
			})
			return nil
		}),
	}
	c.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be mended, and change nothing")
	return c
}

// sayFindings prints a line for each layer. changes is the label for rows that were changed without a trigger noting
// it.
func (a *app) sayFindings(findings []node.Finding, changes string) {
	if len(findings) == 0 {
		a.say("no layers yet")
	}
	for _, f := range findings {
		var parts []string
		if f.Held != "" {
			parts = append(parts, "held: "+f.Held)
		} else if f.Inserted+f.Updated+f.Deleted > 0 {
			parts = append(parts, changes+": "+summary(importer.Result{
				Inserted: f.Inserted,
				Updated:  f.Updated,
				Deleted:  f.Deleted,
			}))
		}
		if f.Missing > 0 {
			parts = append(parts, fmt.Sprintf("the database will not take %s from central", count(f.Missing, "row")))
		}
		if f.Damaged {
			parts = append(parts, "satchel's own copy does not add up")
		}
		if f.Drift {
			parts = append(parts, "it differs from central's digest")
		}
		if f.Fetching {
			parts = append(parts, "the next exchange brings a fresh copy")
		}
		if parts == nil {
			parts = []string{count(f.Rows, "row") + ", all in order"}
		}
		a.say(f.Layer + ": " + strings.Join(parts, "; "))
	}
}
