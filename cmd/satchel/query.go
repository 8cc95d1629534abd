package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
)

// queryCommands makes `satchel query` and the commands under it.
type queryCommands struct{ *app }

const intoUsage = "save the result as a new GeoPackage `FILE`"

func (a queryCommands) query() *cobra.Command {
	var into string
	c := &cobra.Command{
		Use:   "query SQL",
		Short: "Ask a question in spatial SQL",
		Long: `Runs a SELECT in SQLite's dialect, with PostGIS's spatial functions. If this node
holds all that it can touch, the answer comes at once. Otherwise the query goes
with the next bundle, and its answer comes with central's. With - for the SQL,
it is read from standard input.`,
		Example: `  satchel query "SELECT count(*) FROM roads"
  satchel query "SELECT * FROM roads WHERE ST_DWithin(geom, ST_Transform(my_area(), 2056), 500)" --into near.gpkg`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usageError("the SQL must be one argument; put it in double quotes")
			}
			return takes(1, 1)(c, args)
		},
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			sql, err := a.readSQL(args[0])
			if err != nil {
				return err
			}
			q, err := n.Ask(ctx, sql, into)
			if err != nil {
				return err
			}
			if a.json || q.State != node.QueryRefused {
				report(a.printer, q, func() { a.sayQuery(q, into) })
			}
			if q.State == node.QueryRefused {
				return errors.New("the query is refused: " + q.Reason)
			}
			return nil
		}),
	}
	c.Flags().StringVar(&into, "into", "", intoUsage+", now or when it comes")
	c.AddCommand(a.queryList(), a.queryShow(), a.queryRemove())
	return c
}

// withSQLAsText keeps SQL that starts with a comment from being taken for a flag.
func withSQLAsText(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") && slices.Contains(args[:i], "query") {
			args[i] = " " + arg
		}
	}
	return args
}

func (a queryCommands) readSQL(given string) (string, error) {
	if given != "-" {
		return given, nil
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(os.Stdin, 4*wire.MaxSQL), unicode.BOMOverride(transform.Nop)))
	return string(text), err
}

func queryIDs(ctx context.Context, n *node.Node) (ids []string) {
	all, _ := n.Queries(ctx)
	for _, q := range all {
		ids = append(ids, q.ID)
	}
	return ids
}

// mostRowsShown is how many rows of a result the table has.
const mostRowsShown = 200

// sayQuery prints a query's outcome. With a file for the result, it leaves out the rows.
func (a queryCommands) sayQuery(q node.Query, into string) {
	switch q.State {
	case node.QueryWaiting:
		a.say(fmt.Sprintf("query %s waits for central; sync, and then see `satchel query show %[1]s`", q.ID))
		return
	case node.QueryRefused:
		a.say(fmt.Sprintf("query %s was refused: %s", q.ID, q.Reason))
		return
	}
	if into == "" && len(q.Columns) > 0 {
		a.sayRows(q)
	}
	of := fmt.Sprintf("as of revision %d", q.Revision)
	if q.OwnEdits {
		of += " and this unit's edits since"
	}
	where := map[string]string{"unit": "at the unit", "central": "at central"}[q.RanAt]
	if q.Fetched {
		where += ", on features from central"
	}
	a.say(fmt.Sprintf("query %s: %s, %s; it ran %s, which saved %s", q.ID, count(q.RowCount, "row"), of, where, size(q.SavedBytes)))
	if q.Partial != nil {
		a.say("it covers only the unit's own part of " + strings.Join(q.Partial, ", ") + ", and not the whole layer")
	}
	if into != "" {
		a.say("saved it as " + into)
	} else if len(q.Columns) > 0 {
		a.say("later queries can read it as " + q.Table())
	}
}

func (a queryCommands) sayRows(q node.Query) {
	rows := [][]string{append([]string{}, q.Columns...)}
	for _, values := range q.Rows[:min(len(q.Rows), mostRowsShown)] {
		row := make([]string, len(values))
		for i, cell := range values {
			if row[i] = cell.Display(); cell.Value.Kind != bundle.Text || row[i] == "" {
				row[i] = shorten(row[i])
			}
		}
		rows = append(rows, row)
	}
	a.table(rows)
	if more := len(q.Rows) - mostRowsShown; more > 0 {
		a.say(fmt.Sprintf("and %s, which --json and --into have", count(more, "more row")))
	}
	a.say("")
}

func (a queryCommands) queryList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the queries; at central, who has asked what",
		Args:    takes(0, 0),
		Example: "  satchel query list --json",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
			all, err := n.Queries(ctx)
			if err != nil {
				return err
			}
			report(a.printer, all, func() {
				rows := [][]string{{"QUERY", "BY", "ASKED", "STATE", "ROWS", "SQL"}}
				for _, q := range all {
					sql := shorten(strings.Join(strings.Fields(q.SQL), " "))
					rows = append(rows, []string{q.ID, q.Unit, when(&q.Asked), q.State, fmt.Sprint(q.RowCount), sql})
				}
				a.table(rows)
			})
			return nil
		}),
	}
}

func (a queryCommands) queryShow() *cobra.Command {
	var into string
	c := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a query and its result",
		Args:              takes(1, 1),
		Example:           "  satchel query show 3fa9\n  satchel query show 3fa9 --into near.gpkg",
		ValidArgsFunction: a.complete(queryIDs),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			q, err := n.Query(ctx, args[0])
			if err == nil && into != "" {
				err = q.Save(ctx, into)
			}
			if err != nil {
				return err
			}
			report(a.printer, q, func() {
				a.say(fmt.Sprintf("%s asked on %s: %s", q.Unit, when(&q.Asked), strings.Join(strings.Fields(q.SQL), " ")))
				a.say("")
				a.sayQuery(q, into)
			})
			return nil
		}),
	}
	c.Flags().StringVar(&into, "into", "", intoUsage)
	return c
}

func (a queryCommands) queryRemove() *cobra.Command {
	return &cobra.Command{
		Use:               "remove ID",
		Short:             "Forget a query and its result, or stop asking it",
		Args:              takes(1, 1),
		Example:           "  satchel query remove 3fa9",
		ValidArgsFunction: a.complete(queryIDs),
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			if err := n.RemoveQuery(ctx, args[0]); err != nil {
				return err
			}
			report(a.printer, named{Name: args[0]}, func() { a.say("removed query " + args[0]) })
			return nil
		}),
	}
}
