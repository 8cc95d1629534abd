package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/node"
)

func (a *app) config() *cobra.Command {
	var db, allow, keep, timeZone, unsaved string
	c := &cobra.Command{
		Use:   "config [db DB | allow-edits true|false | keep DAYS|forever | time-zone ZONE | unsaved DAYS]",
		Short: "Show or change this node's settings",
		Example: `  satchel config
  satchel config db /data/survey.gpkg
  satchel config allow-edits true
  satchel config keep 180d
  satchel config time-zone Europe/Zurich
  satchel config unsaved 3d`,
		Args:      takes(0, 2),
		ValidArgs: []string{"db", "allow-edits", "keep", "time-zone", "unsaved"},
	}
	c.Flags().StringVar(&keep, "keep", "", "how many `days` of history to keep")
	c.Flags().StringVar(&db, "db", "", "the database's new place")
	c.Flags().StringVar(&allow, "allow-edits", "", "whether central's layers are open to direct edits")
	c.Flags().Lookup("allow-edits").NoOptDefVal = "true"
	// The node is opened only after any change of database, since the old one may be gone.
	changeAndShow := a.onNode(func(ctx context.Context, n *node.Node, _ []string) error {
		if allow != "" {
			if err := setAllowEdits(ctx, n, allow); err != nil {
				return err
			}
		}
		if keep != "" {
			if err := setKeep(ctx, n, keep); err != nil {
				return err
			}
		}
		if timeZone != "" {
			if err := n.SetTimeZone(ctx, timeZone); err != nil {
				return err
			}
		}
		if unsaved != "" {
			if err := setUnsaved(ctx, n, unsaved); err != nil {
				return err
			}
		}
		config, err := n.Config(ctx)
		if err == nil {
			report(a.printer, config, func() {
				a.table([][]string{
					{"db", config.Database},
					{"allow-edits", strconv.FormatBool(config.AllowEdits)},
					{"keep", keepText(config.KeepDays)},
					{"time-zone", config.TimeZone},
					{"unsaved", fmt.Sprintf("%dd", config.UnsavedDays)},
				})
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
		case len(args) == 2 && args[0] == "keep":
			keep = args[1]
		case len(args) == 2 && args[0] == "time-zone":
			timeZone = args[1]
		case len(args) == 2 && args[0] == "unsaved":
			unsaved = args[1]
		case len(args) != 0:
			return usageError("give a setting and its value: db DB, allow-edits true or false, keep DAYS, time-zone ZONE, or unsaved DAYS")
		}
		if db != "" {
			if err := node.SetDatabase(ctx, a.dir, db); err != nil {
				return err
			}
		}
		return changeAndShow(c, nil)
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

const forever = "forever"

func keepText(days int64) string {
	if days == node.KeepForever {
		return forever
	}
	return fmt.Sprintf("%dd", days)
}

func setKeep(ctx context.Context, n *node.Node, value string) error {
	if strings.EqualFold(value, forever) {
		return n.SetKeepDays(ctx, node.KeepForever)
	}
	days, ok := parseDays(value)
	if !ok {
		return usageError(fmt.Sprintf("keep is a number of days, such as 90d, or forever, not %q", value))
	}
	return n.SetKeepDays(ctx, days)
}

func setUnsaved(ctx context.Context, n *node.Node, value string) error {
	days, ok := parseDays(value)
	if !ok {
		return usageError(fmt.Sprintf("unsaved is a number of days, such as 3d, not %q", value))
	}
	return n.SetUnsavedDays(ctx, days)
}

func parseDays(value string) (days int64, ok bool) {
	if _, err := strconv.Atoi(value); err == nil {
		value += "d"
	}
	d, err := spelling.ParseInterval(value)
	return int64(d / (24 * time.Hour)), err == nil && d%(24*time.Hour) == 0
}
