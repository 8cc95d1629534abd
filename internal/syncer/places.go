package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// Tour is Run for each of several boxes, by name. One that fails does not stop
// the others, and a remote's outcome is recorded for status.
func Tour(ctx context.Context, n *node.Node, names []string, how node.BoxOptions, opts Options) (all Visit, failures error) {
	remotes, err := n.Remotes()
	if err != nil {
		return all, err
	}
	for _, name := range names {
		var v Visit
		box, err := n.OpenBox(ctx, name, how)
		if err == nil {
			v, err = Run(ctx, n, box, opts)
		}
		all = Visit{append(all.Imported, v.Imported...), append(all.Exported, v.Exported...), append(all.Cleared, v.Cleared...)}
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		if i := find(remotes, name); i >= 0 {
			if (*site.Site)(n).RecordVisit(remotes[i].Name, err); err != nil {
				err = fmt.Errorf("remote %s: %w", remotes[i].Name, err)
			}
		}
		failures = errors.Join(failures, err)
	}
	return all, failures
}

func find(remotes []node.Remote, name string) int {
	return slices.IndexFunc(remotes, func(r node.Remote) bool { return strings.EqualFold(r.Name, name) })
}

// Import takes the bundles of files, folders, URLs and remotes. It opens them all before it takes any.
func Import(ctx context.Context, n *node.Node, sources []string, how node.BoxOptions, opts importer.Options) (results []importer.Result, failures error) {
	remotes, err := n.Remotes()
	if err != nil {
		return nil, err
	}
	var boxes []transport.Box
	var paths []string
	for _, source := range sources {
		if find(remotes, source) < 0 && !strings.Contains(source, "://") {
			paths = append(paths, source)
		} else if box, err := n.OpenBox(ctx, source, how); err != nil {
			return nil, err
		} else {
			boxes = append(boxes, box)
		}
	}
	if paths != nil {
		box, err := gather(ctx, paths)
		if err != nil {
			return nil, err
		}
		boxes = slices.Insert(boxes, 0, box)
	}
	for _, box := range boxes {
		var taken []importer.Result
		err := (*site.Site)(n).Courier(box).Await(ctx)
		if err == nil {
			taken, err = importer.Run(ctx, n, box, opts)
		}
		results, failures = append(results, taken...), errors.Join(failures, err)
	}
	return results, failures
}
