package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/serve/compare"
	causes "github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/node"
)

// conflictsCommands makes `satchel conflicts` and the commands under it.
type conflictsCommands struct{ *app }

func (a conflictsCommands) conflicts() *cobra.Command {
	c := group("conflicts", "List, show and resolve edits that did not go in",
		a.conflictsList(), a.conflictsShow(), a.conflictsResolve())
	c.Long = `Lists, shows and resolves edits that did not go in. To see them on a map, open
conflicts.gpkg in the node's folder.`
	return c
}

func conflictIDs(ctx context.Context, n *node.Node) (ids []string) {
	list, _ := n.Conflicts(ctx, node.ConflictFilter{})
	for _, c := range list {
		ids = append(ids, cobra.CompletionWithDesc(c.ID, escapeControls(c.Layer+" "+c.Key)))
	}
	return ids
}

func (a *app) filterFlags(c *cobra.Command, filter *node.ConflictFilter) {
	c.Flags().StringVar(&filter.Layer, "layer", "", "only this layer's")
	_ = c.RegisterFlagCompletionFunc("layer", a.complete(layerNames))
	a.unitFlag(c, &filter.Unit, "only this unit's")
}

func (a conflictsCommands) conflictsList() *cobra.Command {
	var filter node.ConflictFilter
	c := &cobra.Command{
		Use:     "list",
		Short:   "List the open conflicts",
		Args:    takes(0, 0),
		Example: "  satchel conflicts list --layer trees --unit north",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			list, err := n.Conflicts(ctx, filter)
			if err != nil {
				return err
			}
			report(a.printer, list, func() {
				rows := [][]string{{"ID", "LAYER", "KEY", "UNIT", "REASON"}}
				for _, group := range compare.Groups(list) {
					for i, c := range group {
						why := reason(c)
						if i > 0 {
							why = "with " + group[0].ID + ": " + why
						}
						rows = append(rows, []string{c.ID, c.Layer, c.Key, c.Unit, why})
					}
				}
				if len(list) == 0 {
					a.say("no open conflicts")
				} else {
					a.table(rows)
				}
			})
			return nil
		}),
	}
	a.filterFlags(c, &filter)
	return c
}

func reason(c node.Conflict) string {
	if c.Awaiting {
		return c.Reason + " (awaiting central's verdict)"
	}
	return c.Reason
}

// shownConflict is the JSON result of `conflicts show`.
type shownConflict struct {
	node.Conflict
	Columns []compare.Column `json:"columns"`
}

func (a conflictsCommands) conflictsShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show ID",
		Short:             "Show a conflict's three versions side by side",
		Args:              takes(1, 1),
		Example:           "  satchel conflicts show 3fa9\n  satchel conflicts show 3fa9 --json",
		ValidArgsFunction: a.complete(conflictIDs),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			c, err := n.Conflict(ctx, args[0])
			if err == nil {
				report(a.printer, shownConflict{Conflict: c, Columns: compare.Conflict(c)}, func() { a.sayConflict(c) })
			}
			return err
		}),
	}
}

func (a *app) sayConflict(c node.Conflict) {
	a.say(fmt.Sprintf("conflict %s: %s %s, an edit of %s's from %s", c.ID, c.Layer, c.Key, c.Unit, when(&c.Made)))
	a.say(reason(c))
	if c.Resolution != "" {
		a.say("resolved: kept " + c.Resolution)
	}
	versions := []node.Row{c.Rows.Base, c.Rows.Unit, c.Rows.Central}
	header := []string{"", "COLUMN", "BASE", "UNIT", "CENTRAL"}
	if c.ChangedSince {
		a.say("the row has changed since, and a resolution acts on it as it is now")
		versions = append(versions, c.Rows.Current)
		header = append(header, "NOW")
	}
	rows := [][]string{header}
	present := slices.DeleteFunc(slices.Clone(versions), func(r node.Row) bool { return r == nil })
	for i, cell := range present[0] {
		mark := ""
		if slices.ContainsFunc(present, func(r node.Row) bool { return r[i] != cell }) {
			mark = "*"
		}
		row := []string{mark, cell.Column}
		var cells []node.Cell
		for _, version := range present {
			cells = append(cells, version[i])
		}
		texts := excerpts(cells...)
		for _, version := range versions {
			if version == nil {
				row = append(row, "(no row)")
			} else {
				row, texts = append(row, texts[0]), texts[1:]
			}
		}
		rows = append(rows, row)
	}
	a.say("")
	a.table(rows)
	for _, cell := range present[0] {
		if words := c.Rows.UnitShapes[cell.Column]; words != "" {
			a.say(fmt.Sprintf("%s at %s: %s", cell.Column, c.Unit, words))
		}
		if words := c.Rows.CentralShapes[cell.Column]; words != "" {
			a.say(fmt.Sprintf("%s at central: %s", cell.Column, words))
		}
	}
	if c.Together != nil {
		a.sayTogether(*c.Together)
	}
	if c.Mergeable {
		a.say("")
		a.say("to take what does not clash: satchel conflicts resolve " + c.ID + " --keep merged")
	}
	if c.Resolution == "" && c.Code == causes.Refused {
		a.say("")
		a.say("to correct a value: satchel conflicts resolve " + c.ID + " --set COLUMN=VALUE")
	}
}

func (a *app) sayTogether(t node.Together) {
	section := func(title string, total int, lines []string) {
		if total == 0 {
			return
		}
		a.say("")
		a.say(title)
		for _, line := range lines {
			a.say("  " + line)
		}
		if more := total - len(lines); more > 0 {
			a.say(fmt.Sprintf("  and %d more", more))
		}
	}
	summaries := func(changes []node.Change) (lines []string) {
		for _, c := range changes {
			lines = append(lines, c.Summary())
		}
		return lines
	}
	var edits []string
	for _, e := range t.Edits {
		edits = append(edits, e.Text)
	}
	section("these edits go together with it, and the same choice settles them:", t.Count, edits)
	section("keeping the unit's side would also make these changes, which undo edits made elsewhere:", t.UndoCount, summaries(t.Undoes))
	section("these edits were snapped to the unit's side, and stay as they are if central's is kept:",
		t.FollowerCount, summaries(t.Followers))
}
