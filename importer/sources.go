package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

// gathered is several boxes and files as one box that can only be read, so that
// their bundles are taken in one order.
type gathered struct {
	entries []transport.Entry
	open    map[string]opener
}

type opener func(ctx context.Context, offset, length int64) (io.ReadCloser, error)

// gather returns a box with the bundles of every source. A source is a folder, or
// a file of any name.
func gather(ctx context.Context, sources []string) (transport.Box, error) {
	g := &gathered{open: map[string]opener{}}
	for _, source := range sources {
		info, err := os.Stat(source)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s does not exist; check the path, and that its drive is connected", source)
		}
		if err == nil && !info.IsDir() {
			open := func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
				return disk.Section(source, offset, length)
			}
			g.add(transport.Entry{Name: source, Size: info.Size()}, open)
			continue
		}
		box, err := dir.Open(source)
		if err != nil {
			return nil, err
		}
		entries, err := box.List(ctx, "")
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			name := e.Name
			if len(sources) > 1 {
				e.Name = filepath.Join(source, name)
			}
			g.add(e, func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
				return box.Open(ctx, name, offset, length)
			})
		}
	}
	return g, nil
}

func (g *gathered) add(e transport.Entry, open opener) {
	if g.open[e.Name] == nil {
		g.entries = append(g.entries, e)
		g.open[e.Name] = open
	}
}

func (g *gathered) List(context.Context, string) ([]transport.Entry, error) { return g.entries, nil }

func (g *gathered) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if open := g.open[name]; open != nil {
		return open(ctx, offset, length)
	}
	return nil, fs.ErrNotExist
}

func (*gathered) Put(context.Context, string, *io.SectionReader) error { return errors.ErrUnsupported }
func (*gathered) Delete(context.Context, string) error                 { return errors.ErrUnsupported }

// RunFrom takes the bundles of files, folders, URLs and remotes. It opens them all before it takes any.
func RunFrom(
	ctx context.Context, n *node.Node, sources []string, how node.BoxOptions, opts Options,
) (results []Result, failures error) {
	remotes, err := n.Remotes()
	if err != nil {
		return nil, err
	}
	isRemote := func(name string) bool {
		return slices.ContainsFunc(remotes, func(r node.Remote) bool { return strings.EqualFold(r.Name, name) })
	}
	var boxes []transport.Box
	var paths []string
	for _, source := range sources {
		if !isRemote(source) && !strings.Contains(source, "://") {
			paths = append(paths, source)
			continue
		}
		box, err := n.OpenBox(ctx, source, how)
		if err != nil {
			return nil, err
		}
		boxes = append(boxes, box)
	}
	if paths != nil {
		box, err := gather(ctx, paths)
		if err != nil {
			return nil, err
		}
		boxes = slices.Insert(boxes, 0, box)
	}
	for _, box := range boxes {
		var taken []Result
		c, err := (*nodedir.Dir)(n).Courier(ctx, box)
		if err == nil {
			err = c.Await(ctx)
		}
		if err == nil {
			taken, err = Run(ctx, n, c, opts)
		}
		results = append(results, taken...)
		failures = errors.Join(failures, err)
	}
	return results, failures
}
