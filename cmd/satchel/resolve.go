package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/node"
)

func (a conflictsCommands) conflictsResolve() *cobra.Command {
	var (
		filter         node.ConflictFilter
		all, asNew     bool
		keep           string
		setFrom, shown string
		take, set      []string
		values         [][2]string
	)
	c := &cobra.Command{
		Use:   "resolve ID... | --all",
		Short: "Settle conflicts",
		Long:  "Settles conflicts, and unlocks their features. The result is an ordinary edit, which the next export sends.",
		Example: `  satchel conflicts resolve 3fa9 --keep unit
  satchel conflicts resolve 3fa9 --take name,geom
  satchel conflicts resolve 3fa9 --set age=90
  satchel conflicts resolve --all --layer trees --keep central`,
		ValidArgsFunction: a.complete(conflictIDs),
		Args: func(c *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usageError("name the conflicts, or give --all")
			}
			if !all && filter != (node.ConflictFilter{}) {
				return usageError("--layer and --unit narrow --all, and do not go with named conflicts")
			}
			if shown != "" && len(args) != 1 {
				return usageError("--shown goes with one conflict")
			}
			emptyTake := c.Flags().Changed("take") && len(take) == 0
			falseAsNew := c.Flags().Changed("as-new") && !asNew
			if emptyTake || falseAsNew {
				return usageError("say what to keep: --keep central or unit, --take with columns, or --as-new")
			}
			if err := parsePairs("set", "COLUMN=VALUE", set, &values, func(a, b string) [2]string { return [2]string{a, b} }); err != nil {
				return err
			}
			if c.Flags().Changed("keep") {
				return oneOf("keep", &keep, "central", "unit", "merged")
			}
			return nil
		},
		RunE: a.onNode(func(ctx context.Context, n *node.Node, ids []string) error {
			var how node.Resolution
			switch {
			case asNew:
				how = node.KeepBoth()
			case len(take) > 0:
				how = node.Take(take...)
			case keep == "merged":
				how = node.KeepMerged()
			case keep == "central":
				how = node.KeepCentral()
			default:
				how = node.KeepUnit()
			}
			for _, pair := range values {
				how = how.Set(pair[0], pair[1])
			}
			how, err := withValuesFrom(how, setFrom)
			if err != nil {
				return err
			}
			if shown != "" {
				c, err := n.PeekConflict(ctx, ids[0])
				if err != nil {
					return err
				}
				how = how.AsShown(c.ID, shown)
			}
			if all {
				list, err := n.Conflicts(ctx, filter)
				if err != nil {
					return err
				}
				for _, c := range list {
					ids = append(ids, c.ID)
				}
			}
			done, err := n.Resolve(ctx, ids, how)
			if err == nil || len(done.IDs) > 0 {
				report(a.printer, done, func() { a.sayResolved(done) })
			}
			return err
		}),
	}
	f := c.Flags()
	f.BoolVar(&all, "all", false, "every open conflict, or those of --layer and --unit")
	f.StringVar(&keep, "keep", "", "the `side` to keep: central or unit; merged takes what does not clash")
	f.StringSliceVar(&take, "take", nil, "take these `columns` from the unit's side")
	f.BoolVar(&asNew, "as-new", false, "keep both: add the unit's version as a new row")
	f.StringArrayVar(&set, "set", nil, "correct a value, as `COL=VALUE`; with no other choice, in the unit's version")
	f.StringVar(&setFrom, "set-from", "", "like --set, from a JSON `FILE` that maps columns to texts")
	f.StringVar(&shown, "shown", "", "refuse if the rows are no longer those with this `DIGEST` from \"conflicts show --json\"")
	a.filterFlags(c, &filter)
	c.MarkFlagsOneRequired("keep", "take", "as-new", "set", "set-from")
	c.MarkFlagsMutuallyExclusive("keep", "take", "as-new")
	choices(c, "keep", "central", "unit", "merged")
	return c
}

func (a *app) sayResolved(done node.Resolved) {
	if len(done.IDs) == 0 {
		a.say("no open conflicts")
		return
	}
	a.say(fmt.Sprintf("resolved %s; the next sync sends that", count(len(done.IDs), "conflict")))
	if done.Undone > 0 {
		a.say(fmt.Sprintf("took the edits that went with central's side out of %s", count(done.Undone, "other feature")))
	}
	if done.Deleted > 0 {
		a.say(fmt.Sprintf("that deleted %s which those edits had added; `satchel log` shows the revision", count(done.Deleted, "feature")))
	}
	if done.Revived > 0 {
		a.say(fmt.Sprintf("brought back %s that the kept rows refer to", count(done.Revived, "deleted row")))
	}
}

// withValuesFrom adds to a resolution the corrections in a file, unless path is empty.
func withValuesFrom(how node.Resolution, path string) (node.Resolution, error) {
	if path == "" {
		return how, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return how, explainMissing(path, err)
	}
	var values map[string]string
	if err := json.Unmarshal(content, &values); err != nil || len(values) == 0 {
		return how, fmt.Errorf(`%s holds no corrections; write each value as text, as in {"age": "90"}`, path)
	}
	for _, column := range slices.Sorted(maps.Keys(values)) {
		how = how.Set(column, values[column])
	}
	return how, nil
}
