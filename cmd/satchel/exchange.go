package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/serve/notify"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

func (a *app) export() *cobra.Command {
	var opts export.Options
	var how node.BoxOptions
	c := &cobra.Command{
		Use:     "export BOX",
		Short:   "Write this node's bundles",
		Args:    takes(1, 1),
		Long:    "Seals the edits made here, and writes a bundle with all that is unacknowledged, even if that is nothing.",
		Example: "  satchel export /media/stick\n  satchel -C hq export /media/stick --unit north",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			box, err := n.OpenBox(ctx, args[0], how)
			if err != nil {
				return err
			}
			results, err := export.Run(ctx, n, box, opts)
			a.announce(ctx, notify.Exported(n.Network(), n.Name(), results))
			report(a.printer, orEmpty(results), func() { a.sayExported(results, true) })
			err = a.conclude(ctx, n, nil, err)
			// If there are units and none got a bundle, conclude has said why and has set the status.
			if err == nil && results == nil && a.status == 0 {
				a.warn("there are no units to write to there; add one with `satchel unit add`")
			}
			return err
		}),
	}
	a.unitFlag(c, &opts.Unit, "at central, write only this unit's bundle")
	noteFlag(c, &opts.Note)
	boxFlags(c, &how, true)
	return c
}

func (a *app) importing() *cobra.Command {
	var opts importer.Options
	var how node.BoxOptions
	c := &cobra.Command{
		Use:     "import BOX|FILE...",
		Short:   "Apply the bundles that are meant for this node",
		Args:    takes(1, many),
		Long:    "Applies the bundles that are meant for this node, in any sub-folder, and deletes nothing.",
		Example: "  satchel import /media/stick\n  satchel import north-to-central-000007-1f3a9c2e.satchel",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			var results []importer.Result
			preview, err := diffCommands{a}.preview(ctx, n, opts.DryRun, func(ctx context.Context) (err error) {
				results, err = importer.RunFrom(ctx, n, args, how, opts)
				return err
			})
			report(a.printer, orEmpty(results), func() {
				a.sayImported(results, opts.DryRun)
				if results == nil && err == nil {
					a.say("found no bundle for " + n.Name())
				} else if opts.DryRun {
					preview.say(a.printer, "; `satchel diff` with the bundle shows all")
					a.say(dryRunNote)
				}
			})
			return a.conclude(ctx, n, results, err)
		}),
	}
	a.unitFlag(c, &opts.Unit, "at central, take only this unit's bundles")
	boxFlags(c, &how, false)
	c.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say what each bundle would do, and change nothing")
	return c
}

func (a *app) sync() *cobra.Command {
	var opts satchel.SyncOptions
	var how node.BoxOptions
	var allSaved bool
	c := &cobra.Command{
		Use:   "sync [BOX]",
		Short: "Import, export, and clear away spent bundles",
		Args:  takes(0, 1),
		Long: `Imports, then exports if there is anything to say. It then deletes the bundles
that it has consumed, and its own that are superseded or acknowledged. At central's
server it waits for the answer too. BOX is a folder, s3://BUCKET/PREFIX, https://HOST
or a remote. With none, it visits every remote.`,
		Example: `  satchel sync /media/stick
  satchel sync https://gis.example.org:8443
  satchel -C hq sync /media/stick --unit north`,
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			if len(args) == 0 {
				args = remoteNames(ctx, n)
				if args == nil {
					return usageError("name a box, or add a remote with `satchel remote add NAME BOX`")
				}
			}
			if allSaved {
				ctx = store.AllSaved(ctx)
			}
			v, err := satchel.SyncAll(ctx, n, args, how, opts)
			a.announce(ctx, notify.Exported(n.Network(), n.Name(), v.Exported))
			result := satchel.Visit{Imported: orEmpty(v.Imported), Exported: orEmpty(v.Exported), Cleared: orEmpty(v.Cleared)}
			report(a.printer, result, func() {
				a.sayImported(v.Imported, false)
				a.sayExported(v.Exported, isTerminal(a.stdout))
				// cron mails whatever is printed, so an idle run says so only on a terminal.
				if v.Imported == nil && v.Exported == nil && err == nil && isTerminal(a.stdout) {
					a.say("nothing to take in, and nothing to send")
				}
			})
			return a.conclude(ctx, n, v.Imported, err)
		}),
	}
	a.unitFlag(c, &opts.Unit, "at central, deal with this unit only")
	noteFlag(c, &opts.Note)
	c.Flags().BoolVar(&allSaved, "all-saved", false, "for programs: promise that no editor on this machine has unsaved edits")
	boxFlags(c, &how, true)
	return c
}

func noteFlag(c *cobra.Command, note *string) {
	c.Flags().StringVar(note, "note", "", "a `TEXT` that the log shows with the edits made since the last run")
}

// warnOfUntaken warns of what an import left undone, and sets the exit status.
func (a *app) warnOfUntaken(imported []importer.Result) {
	for _, r := range imported {
		for _, reason := range r.Declined {
			a.warn("central declined a change to the set-up: " + reason)
		}
		if r.Repaired != "" {
			a.warn(fmt.Sprintf("repaired %s: %s", r.File, r.Repaired))
		}
		switch r.Outcome {
		case importer.Refused:
			a.warn(fmt.Sprintf("refused %s: %s; nothing of it was applied", r.File, r.Reason))
			a.status = exitRefused
		case importer.Postponed:
			a.warn(fmt.Sprintf("%s waits for the next run: %s", r.File, r.Reason))
			a.status = cmp.Or(a.status, exitAttention)
		}
	}
	if slices.ContainsFunc(imported, func(r importer.Result) bool { return r.Damaged }) {
		a.warn("senders repeat every edit until it is acknowledged, so the next bundle makes up for a damaged one")
	}
}

// conclude warns of what an exchange left undone, and of the node's problems.
func (a *app) conclude(ctx context.Context, n *node.Node, imported []importer.Result, err error) error {
	a.warnOfUntaken(imported)
	if err != nil {
		return err
	}
	problems, err := n.Problems(ctx)
	for _, p := range problems {
		a.warn(p.Text)
		a.status = cmp.Or(a.status, exitAttention)
	}
	return err
}

func (a *app) sayExported(results []export.Result, waitingToo bool) {
	for _, r := range results {
		if r.Waiting {
			if waitingToo {
				a.say(fmt.Sprintf("%s still waits for %s", r.File, r.To))
			}
			continue
		}
		var parts []string
		if r.Recovered {
			parts = append(parts, "edits that this database has lost")
		}
		if r.Files > 0 {
			parts = append(parts, count(r.Files, "file"))
		}
		if r.Rows > 0 {
			parts = append(parts, count(r.Rows, "row"))
		}
		if r.Conflicts > 0 {
			parts = append(parts, count(r.Conflicts, "conflict record"))
		}
		a.say(fmt.Sprintf("wrote %s for %s: %s, %s", r.File, r.To, cmp.Or(strings.Join(parts, ", "), "no rows"), size(r.Bytes)))
	}
}

func (a *app) sayImported(results []importer.Result, dryRun bool) {
	verb := "applied"
	if dryRun {
		verb = "would apply"
	}
	for _, r := range results {
		switch r.Outcome {
		case importer.Applied:
			line := fmt.Sprintf("%s %s from %s: %s", verb, r.File, r.From, summary(r))
			if r.Conflicts > 0 && !dryRun {
				line += " (see `satchel conflicts list`)"
			}
			a.say(line)
			for _, order := range r.Orders {
				a.say("  " + order)
			}
		case importer.Repeat:
			a.say(fmt.Sprintf("skipped %s from %s: it was imported already", r.File, r.From))
		case importer.Outdated:
			a.say(fmt.Sprintf("skipped %s from %s: %s", r.File, r.From, r.Reason))
		}
	}
}

// summary describes an import's changes in a phrase, such as "2 rows added, 1 changed".
func summary(r importer.Result) string {
	if r.Files > 0 {
		return count(r.Files, "file")
	}
	var parts []string
	add := func(n int64, verb string) {
		switch {
		case n <= 0:
		case parts == nil:
			parts = append(parts, count(n, "row")+" "+verb)
		default:
			parts = append(parts, fmt.Sprint(n, " ", verb))
		}
	}
	add(r.Loaded, "loaded")
	add(r.Inserted, "added")
	add(r.Updated, "changed")
	add(r.Deleted, "deleted")
	add(r.Removed, "moved out (kept at central)")
	add(int64(r.Renumbered), "renumbered")
	if parts == nil {
		parts = []string{"no rows changed"}
	}
	for _, id := range r.Queries {
		parts = append(parts, "query "+id)
	}
	if r.Conflicts > 0 {
		parts = append(parts, count(r.Conflicts, "conflict"))
	}
	return strings.Join(parts, ", ")
}
