package satchel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/node"
)

// SyncAll calls [Sync] for each of several boxes, by name. One that fails does not stop
// the others, and a remote's outcome is recorded for status.
func SyncAll(
	ctx context.Context, n *node.Node, names []string, how node.BoxOptions, opts SyncOptions,
) (all Visit, failures error) {
	remotes, err := n.Remotes()
	if err != nil {
		return all, err
	}
	for _, name := range names {
		var v Visit
		box, err := n.OpenBox(ctx, name, how)
		if err == nil {
			v, err = Sync(ctx, n, box, opts)
			opts.Note = ""
		}
		all.Imported = append(all.Imported, v.Imported...)
		all.Exported = append(all.Exported, v.Exported...)
		all.Cleared = append(all.Cleared, v.Cleared...)
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		if i := findRemote(remotes, name); i >= 0 {
			(*nodedir.Dir)(n).VisitLog().Record(remotes[i].Name, err)
			if err != nil {
				err = fmt.Errorf("remote %s: %w", remotes[i].Name, err)
			}
		}
		failures = errors.Join(failures, err)
	}
	return all, failures
}

func findRemote(remotes []node.Remote, name string) int {
	return slices.IndexFunc(remotes, func(r node.Remote) bool { return strings.EqualFold(r.Name, name) })
}
