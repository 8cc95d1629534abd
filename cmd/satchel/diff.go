package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// diffCommands makes `satchel diff` and `satchel snapshot`.
type diffCommands struct{ *app }

func (a diffCommands) diff() *cobra.Command {
	var opts node.DiffOptions
	var from, to string
	var arrived bool
	c := &cobra.Command{
		Use:   "diff [BUNDLE | --from A [--to B] | --arrived]",
		Short: "Show changes feature by feature, with old and new values",
		Long: `Shows what became of each feature, net, and changes nothing. By itself it shows the edits
that central has not acknowledged. With a bundle it shows what importing that would do here,
and why an edit would not go in. A and B are revisions or dates: the changes are those after
revision A or from the start of day A, up to revision B or the end of day B.`,
		Example: `  satchel diff
  satchel -C hq diff north-to-central-000007-1f3a9c2e.satchel --gpkg review.gpkg
  satchel -C hq diff --from 2026-03-01 --to 2026-03-31 --layer trees`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 0 && from+to != "" {
				return usageError("name a bundle, or give --from, but not both")
			}
			if arrived && (len(args) > 0 || from != "") {
				return usageError("--arrived goes with neither a bundle nor --from")
			}
			if from == "" && (to != "" || c.Flags().Changed("from")) {
				return usageError("give --from a revision or a date")
			}
			return takes(0, 1)(c, args)
		},
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			return a.list(n, opts, func(opts node.DiffOptions) (shown bool, err error) {
				switch {
				case len(args) > 0:
					return a.ofBundle(ctx, n, args[0], opts)
				case arrived:
					return true, n.History().Arrived(ctx, 0, opts)
				case from != "":
					return true, n.History().Between(ctx, from, to, opts)
				}
				return true, n.History().Waiting(ctx, opts)
			})
		}),
	}
	f := c.Flags()
	f.StringVar(&from, "from", "", "the `REVISION|DATE` to start from")
	f.StringVar(&to, "to", "", "the `REVISION|DATE` to end with (default: now)")
	f.BoolVar(&arrived, "arrived", false, "at a unit, what the last answer with rows has changed")
	f.IntVarP(&opts.Limit, "limit", "n", 0, "the most changes to list (default all)")
	f.StringVar(&opts.Layer, "layer", "", "only this layer's changes")
	f.StringVar(&opts.GeoPackage, "gpkg", "", "also write the features before and after, as styled layers, to a new `FILE`")
	_ = c.RegisterFlagCompletionFunc("layer", a.complete(layerNames))
	return c
}

// ofBundle reports whether there was a bundle to show.
func (a diffCommands) ofBundle(ctx context.Context, n *node.Node, source string, opts node.DiffOptions) (bool, error) {
	var results []importer.Result
	err := n.History().DryRun(ctx, opts, func(ctx context.Context) (err error) {
		results, err = importer.RunFrom(ctx, n, []string{source}, node.BoxOptions{}, importer.Options{DryRun: true})
		return err
	})
	a.warnOfUntaken(results)
	if results == nil && err == nil {
		a.warn("found no bundle for " + n.Name())
	}
	for _, r := range results {
		if r.Outcome == importer.Repeat || r.Outcome == importer.Outdated {
			a.warn(fmt.Sprintf("%s would be skipped: %s", r.File, cmp.Or(r.Reason, "it was imported already")))
		}
		if r.Files > 0 {
			a.warn(fmt.Sprintf("%s brings %s", r.File, count(r.Files, "file")))
		}
		for _, order := range r.Orders {
			a.warn(fmt.Sprintf("%s also changes the set-up: %s", r.File, order))
		}
	}
	return slices.ContainsFunc(results, func(r importer.Result) bool { return r.Outcome == importer.Applied }), err
}

// list prints the changes that find delivers. They wait in a file, since editors may have to wait until find is done,
// and a pager can take long.
func (a diffCommands) list(n *node.Node, opts node.DiffOptions, find func(node.DiffOptions) (bool, error)) error {
	file, remove, err := dirOf(n).Spool().File()
	if err != nil {
		return err
	}
	defer remove()
	buffer := bufio.NewWriter(file)
	listing := changeList{printer: &printer{stdout: buffer, json: a.json, bar: newBar(io.Discard)}}
	opts.Each, opts.Caveat = listing.add, a.warn
	shown, err := find(opts)
	if err = cmp.Or(err, buffer.Flush()); err != nil {
		return err
	}
	a.bar.clear()
	if _, err := io.Copy(a.stdout, io.NewSectionReader(file, 0, 1<<62)); err != nil {
		return err
	}
	_, missing := os.Stat(opts.GeoPackage)
	switch {
	case a.json && listing.changes == 0:
		a.write("[]\n")
	case a.json:
		a.write("\n]\n")
	case shown:
		a.say(listing.total())
		if missing == nil {
			a.say("wrote " + opts.GeoPackage)
		}
	}
	if opts.GeoPackage != "" && errors.Is(missing, os.ErrNotExist) {
		a.warn("there is no change, so " + opts.GeoPackage + " was not written")
	}
	return nil
}

// changeList prints changes as they come. In JSON it leaves the array open.
type changeList struct {
	*printer
	changes int
	counts  importer.Result
	bundle  string
}

func (l *changeList) add(c node.Change) error {
	switch {
	case l.json && l.changes == 0:
		l.write("[\n  " + asJSON(l.printer, c, "  "))
	case l.json:
		l.write(",\n  " + asJSON(l.printer, c, "  "))
	default:
		if c.Bundle != l.bundle && l.changes > 0 {
			// A later bundle repeats the edits of an earlier one, so their counts must not be added up.
			l.say(l.total())
			l.counts = importer.Result{}
		}
		if c.Bundle != l.bundle {
			l.say(fmt.Sprintf("%s from %s:", c.Bundle, c.From))
		}
		sayChange(l.printer, c)
	}
	l.changes++
	l.bundle = c.Bundle
	switch {
	case c.Conflict != "":
		l.counts.Conflicts++
	case c.Removed:
		l.counts.Removed++
	case c.Before == nil:
		l.counts.Inserted++
	case c.After == nil:
		l.counts.Deleted++
	default:
		l.counts.Updated++
	}
	return l.failure
}

func (l *changeList) total() string {
	if l.changes == 0 {
		return "no changes"
	}
	return summary(l.counts)
}

func sayChange(p *printer, c node.Change) {
	line := fmt.Sprintf("%s %s: %s", c.Layer, c.Key, c.Verb())
	if c.Conflict != "" {
		line += ", but that does not go in: " + c.Conflict
	}
	p.say(line)
	for _, line := range valueLines(c.Before, c.After, c.Shapes) {
		p.say(line)
	}
}

// preview holds the first of a dry run's changes, and counts the rest. Conflicts have room of their own.
type preview struct {
	changes, conflicts []node.Change
	more               int
}

// preview calls run, and if that is a dry run for people to read, returns what it would change.
func (a diffCommands) preview(ctx context.Context, n *node.Node, dry bool, run func(context.Context) error) (p preview, err error) {
	const room = 10
	if !dry || a.json {
		return p, run(ctx)
	}
	err = n.History().DryRun(ctx, node.DiffOptions{Each: func(c node.Change) error {
		list := &p.changes
		if c.Conflict != "" {
			list = &p.conflicts
		}
		if len(*list) < room {
			*list = append(*list, c)
		} else {
			p.more++
		}
		return nil
	}}, run)
	return p, err
}

func (p preview) say(out *printer, hint string) {
	for _, c := range slices.Concat(p.conflicts, p.changes) {
		sayChange(out, c)
	}
	if p.more > 0 {
		out.say(fmt.Sprintf("and %d more%s", p.more, hint))
	}
}

func (a diffCommands) snapshot() *cobra.Command {
	var opts node.SnapshotOptions
	c := &cobra.Command{
		Use:   "snapshot FILE.gpkg",
		Short: "Write the layers, as they are or were, to a plain GeoPackage",
		Args: func(c *cobra.Command, args []string) error {
			if c.Flags().Changed("as-of") && strings.TrimSpace(opts.AsOf) == "" {
				return usageError("give --as-of a revision or a date")
			}
			return takes(1, 1)(c, args)
		},
		Long: `Writes the layers to a new GeoPackage that has nothing of satchel's in it. At central, --as-of
gives them as they were after a revision or at the end of a day, with the columns of that time.`,
		Example: "  satchel snapshot now.gpkg\n  satchel -C hq snapshot audit.gpkg --as-of 2026-03-01 --layers trees,plots",
		RunE: a.onNode(func(ctx context.Context, n *node.Node, args []string) error {
			s, err := n.History().Snapshot(ctx, args[0], opts)
			if err != nil {
				return err
			}
			report(a.printer, s, func() {
				var layers []string
				for _, l := range s.Layers {
					layers = append(layers, fmt.Sprintf("%s (%s)", l.Name, count(l.Rows, "row")))
				}
				a.say(fmt.Sprintf("wrote %s as of revision %d, of %s: %s", s.File, s.Revision, when(&s.Since), strings.Join(layers, ", ")))
				for _, note := range s.Notes {
					a.warn(note)
				}
			})
			return nil
		}),
	}
	c.Flags().StringVar(&opts.AsOf, "as-of", "", "the `REVISION|DATE` to go back to")
	c.Flags().StringSliceVar(&opts.Layers, "layers", nil, "only these `layers`")
	_ = c.RegisterFlagCompletionFunc("layers", a.complete(layerNames))
	return c
}
