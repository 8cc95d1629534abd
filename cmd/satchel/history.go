package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

func (a *app) log() *cobra.Command {
	var filter node.LogFilter
	c := &cobra.Command{
		Use:               "log [LAYER [KEY]]",
		Short:             "Show who changed what, and when",
		Args:              takes(0, 2),
		ValidArgsFunction: a.complete(layerNames),
		Long: `Shows the history, newest first: of the network, a layer or one feature. Central has every
unit's edits, and a unit its own. A revision is dated by the last save that it holds.`,
		Example: "  satchel log --unit north\n  satchel log trees --since 2026-03-01 --until 2026-03-31\n  satchel log trees 1042",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			if len(args) > 0 {
				filter.Layer = args[0]
			}
			if len(args) > 1 {
				filter.Key = args[1]
			}
			log, err := n.Log(ctx, filter)
			if err == nil {
				report(a.printer, log, func() { a.sayLog(log, filter.Limit) })
			}
			return err
		}),
	}
	a.unitFlag(c, &filter.Unit, "only this unit's revisions")
	c.Flags().StringVar(&filter.Since, "since", "", "only edits saved on or after this `DATE`")
	c.Flags().StringVar(&filter.Until, "until", "", "only edits saved up to the end of this `DATE`")
	c.Flags().IntVarP(&filter.Limit, "limit", "n", 100, "the most revisions to show; 0 is all")
	return c
}

func (a *app) sayLog(log []node.Revision, limit int) {
	if len(log) == 0 {
		a.say("no revisions")
		return
	}
	rows := [][]string{{"REVISION", "MADE", "BY", "EDITOR", "CHANGE"}}
	for _, r := range log {
		head := []string{fmt.Sprint(r.Number), when(&r.Made), r.Unit, r.Editor()}
		for _, line := range changeLines(r) {
			rows = append(rows, append(head, line))
			head = []string{"", "", "", ""} // only a revision's first line names it
		}
	}
	a.table(rows)
	if len(log) == limit {
		a.say("`--limit 0` shows any that are older")
	}
}

func changeLines(r node.Revision) (lines []string) {
	if r.Note != "" {
		lines = append(lines, r.Note)
	}
	if r.Declined != "" {
		lines = append(lines, "declined: "+r.Declined)
	}
	for _, l := range r.Layers {
		line := l.Name + ": " + summary(importer.Result{Inserted: l.Inserted, Updated: l.Updated, Deleted: l.Deleted})
		var moves []string
		for _, m := range l.Renumberings[:min(len(l.Renumberings), 5)] {
			moves = append(moves, fmt.Sprintf("%d to %d", m.From, m.To))
		}
		if more := l.Renumbered - int64(len(moves)); more > 0 {
			moves = append(moves, fmt.Sprintf("and %d more", more))
		}
		if moves != nil {
			line += "; renumbered " + strings.Join(moves, ", ")
		}
		if l.MergedShapes > 0 && r.Feature == nil {
			line += fmt.Sprintf("; %s merged", count(l.MergedShapes, "shape"))
		}
		if l.Rejected > 0 && r.Feature == nil {
			line += fmt.Sprintf("; %d did not go in", l.Rejected)
		}
		lines = append(lines, line)
	}
	if f := r.Feature; f != nil {
		if f.Conflict != "" {
			lines = append(lines, "  did not go in: "+f.Conflict)
		}
		lines = append(lines, valueLines(f.Before, f.After, f.Shapes)...)
	} else if r.Conflicts > 0 {
		lines = append(lines, count(r.Conflicts, "conflict record"))
	}
	if lines == nil {
		return []string{"no rows changed"}
	}
	return lines
}

func (a *app) revert() *cobra.Command {
	var opts node.RevertOptions
	c := &cobra.Command{
		Use:   "revert REVISION... | --unit NAME --since REVISION",
		Short: "Undo revisions, by a new edit",
		Long: `Undoes revisions that "satchel log" shows here, by a new edit that travels like any
other. Where a later edit changed the same value, the row is left and named.
With --unit, it undoes that unit's revisions after the one that --since names.`,
		Example: "  satchel revert 41 --dry-run\n  satchel revert --unit north --since 37",
		Args: func(c *cobra.Command, args []string) error {
			if (opts.Unit == "") == (len(args) == 0) {
				return usageError("name the revisions, or give --unit and --since")
			}
			for _, arg := range args {
				seq, err := strconv.ParseUint(arg, 10, 64)
				if err != nil {
					return usageError(fmt.Sprintf("%q is not a revision's number; `satchel log` shows them", arg))
				}
				opts.Revisions = append(opts.Revisions, seq)
			}
			return nil
		},
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			var done node.Reverted
			preview, err := diffCommands{a}.preview(ctx, n, opts.DryRun, func(ctx context.Context) (err error) {
				done, err = n.Revert(ctx, opts)
				return err
			})
			if err != nil {
				return err
			}
			report(a.printer, done, func() {
				verb := "reverted"
				if opts.DryRun {
					verb = "would revert"
				}
				a.say(fmt.Sprintf("%s %s: %s", verb, count(len(done.Revisions), "revision"),
					summary(importer.Result{Inserted: done.Inserted, Updated: done.Updated, Deleted: done.Deleted})))
				preview.say(a.printer, "")
			})
			for _, reason := range done.Reasons {
				a.warn("left " + reason)
			}
			if done.Left > 0 {
				a.warn(count(done.Left, "edit") + " could not be undone; see to those by hand")
				a.status = cmp.Or(a.status, exitAttention)
			}
			return nil
		}),
	}
	a.unitFlag(c, &opts.Unit, "undo what this unit did")
	c.Flags().Uint64Var(&opts.Since, "since", 0, "with --unit, the last `REVISION` to keep")
	c.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what would be undone, and change nothing")
	c.MarkFlagsRequiredTogether("unit", "since")
	return c
}
