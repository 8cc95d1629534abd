// Package sticks looks on drives for a network's boxes, and notices a drive that is away.
package sticks

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

// Box is a folder with bundles of the network.
type Box struct {
	Folder string `json:"box"`
	// Bundles counts them, and Waiting those that the node has yet to take.
	Bundles int `json:"bundles"`
	Waiting int `json:"waiting"`
}

// A drive may be a whole disk, so the search goes only so deep, and reads only so many of its folders.
const (
	maxDepth   = 4
	maxFolders = 5000
)

// Find returns the boxes on some drives, those with a bundle that isNews first. It passes over what it cannot read.
func Find(ctx context.Context, drives []string, network, spool string, isNews func(wire.Label) bool) (boxes []Box) {
	mender := mender{spool: spool}
	for _, drive := range drives {
		for _, name := range bundlesOn(ctx, os.DirFS(drive)) {
			file := filepath.Join(drive, filepath.FromSlash(name))
			label, err := readLabel(file)
			if errors.Is(err, wire.ErrInvalid) && strings.EqualFold(path.Ext(name), transport.Suffix) {
				label, err = mender.label(ctx, file)
			}
			if err != nil || label.Keys.Network() != network {
				continue
			}
			folder := boxOf(file, label)
			i := slices.IndexFunc(boxes, func(b Box) bool { return b.Folder == folder })
			if i < 0 {
				i, boxes = len(boxes), append(boxes, Box{Folder: folder})
			}
			boxes[i].Bundles++
			if isNews(label) {
				boxes[i].Waiting++
			}
		}
	}
	slices.SortStableFunc(boxes, func(a, b Box) int { return cmp.Compare(min(b.Waiting, 1), min(a.Waiting, 1)) })
	return boxes
}

// bundlesOn returns the names of the bundles on a drive. It goes level by level, so that a large tree cannot hide a box
// beside it.
func bundlesOn(ctx context.Context, drive fs.FS) (names []string) {
	folders := []string{"."}
	for i := 0; i < min(len(folders), maxFolders) && ctx.Err() == nil; i++ {
		entries, _ := fs.ReadDir(drive, folders[i])
		for _, e := range entries {
			name := path.Join(folders[i], e.Name())
			switch {
			case e.IsDir() && !layout.IsSystemFolder(e.Name()) && strings.Count(name, "/") < maxDepth:
				folders = append(folders, name)
			case e.Type().IsRegular() && layout.Listed(name):
				names = append(names, name)
			}
		}
	}
	return names
}

func readLabel(file string) (wire.Label, error) {
	f, err := os.Open(file)
	if err != nil {
		return wire.Label{}, err
	}
	defer func() { _ = f.Close() }()
	return wire.ReadLabel(f)
}

// mender reads damaged labels. It keeps the listing of the last folder, in which there may be many.
type mender struct {
	spool, folder string
	courier       *courier.Courier
	bundles       []courier.Bundle
}

func (m *mender) label(ctx context.Context, file string) (wire.Label, error) {
	if folder := filepath.Dir(file); folder != m.folder {
		box, err := dir.Open(folder)
		if err != nil {
			return wire.Label{}, err
		}
		m.folder, m.courier = folder, courier.New(box, m.spool)
		m.bundles, _ = m.courier.Bundles(ctx, "") // a search passes over what it cannot list
	}
	i := slices.IndexFunc(m.bundles, func(b courier.Bundle) bool { return b.Name == filepath.Base(file) })
	if i < 0 {
		return wire.Label{}, fs.ErrNotExist
	}
	return m.courier.Label(ctx, m.bundles[i])
}

// boxOf returns the folder of a bundle or, if that is a unit's in a copy of a remote box, the top of the copy.
func boxOf(file string, label wire.Label) string {
	route := layout.RouteFor(label)
	top, _ := strings.CutSuffix(filepath.Dir(file), string(filepath.Separator)+filepath.Join(route.Unit, route.Way))
	return filepath.Clean(top + string(filepath.Separator))
}
