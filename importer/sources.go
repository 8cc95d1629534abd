package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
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
	// files and open have the parity too.
	files map[string]layout.File
	open  map[string]opener
}

type opener func(ctx context.Context, offset, length int64) (io.ReadCloser, error)

// gather returns a box with the bundles of every source. A source is a folder, or
// a file of any name.
func gather(ctx context.Context, sources []string) (transport.Box, error) {
	g := &gathered{files: map[string]layout.File{}, open: map[string]opener{}}
	for _, source := range sources {
		info, err := os.Stat(source)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s does not exist; check the path, and that its drive is connected", source)
		case err == nil && !info.IsDir():
			g.addFile(source, info)
			g.addParityOf(source)
		default:
			if err := g.addFolder(ctx, source, len(sources) > 1); err != nil {
				return nil, err
			}
		}
	}
	return g, nil
}

func (g *gathered) addFile(path string, info fs.FileInfo) {
	g.add(path, layout.File{Size: info.Size()}, func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		return disk.Section(path, offset, length)
	})
}

// addParityOf adds the parity that lies beside a bundle or a part.
func (g *gathered) addParityOf(path string) {
	folder, bundle := filepath.Split(path)
	if p, ok := layout.PartOf(bundle); ok {
		bundle = p.Bundle
	}
	side := strings.ToLower(layout.ParityOf(bundle))
	neighbours, _ := os.ReadDir(cmp.Or(folder, ".")) // the bundle may do without
	for _, e := range neighbours {
		if !strings.HasPrefix(strings.ToLower(e.Name()), side) || !layout.IsParity(e.Name()) {
			continue
		}
		if info, err := e.Info(); err == nil {
			g.addFile(folder+e.Name(), info)
		}
	}
}

func (g *gathered) addFolder(ctx context.Context, folder string, withPath bool) error {
	box, err := dir.Open(folder)
	if err != nil {
		return err
	}
	var survey layout.Survey
	if _, err := box.List(layout.Surveying(ctx, &survey), ""); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(survey.Files)) {
		shown := name
		if withPath {
			shown = filepath.Join(folder, name)
		}
		g.add(shown, survey.Files[name], func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
			return box.Open(ctx, name, offset, length)
		})
	}
	return nil
}

func (g *gathered) add(name string, f layout.File, open opener) {
	if g.open[name] == nil && !layout.IsParity(filepath.Base(name)) {
		g.entries = append(g.entries, transport.Entry{Name: name, Size: f.Size})
	}
	g.files[name], g.open[name] = f, open
}

func (g *gathered) List(ctx context.Context, _ string) ([]transport.Entry, error) {
	layout.Tell(ctx, g, g.files)
	return g.entries, nil
}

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
			taken, err = runOn(ctx, n, c, opts, paths)
		}
		results = append(results, taken...)
		failures = errors.Join(failures, err)
	}
	return results, failures
}
