package courier

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// Bundle is a file in a box, or the parts of one.
type Bundle struct {
	transport.Entry
	// Present counts the bytes that are there with no gap from the start.
	Present int64
	// Modified is when its first file was last written. It is zero unless that is on a drive.
	Modified time.Time
	parts    []part
	// namesakes has the files of its other copies on a drive, and parity each side file of its name.
	namesakes []part
	parity    []Bundle
}

// part is one file of a bundle. A bundle that is a single file has one part, at offset 0.
type part struct {
	transport.Entry
	offset int64
}

// Whole reports whether no part is missing.
func (b Bundle) Whole() bool { return b.Present == b.Size }

// File returns the bundle's name without its folder.
func (b Bundle) File() string { return path.Base(b.Name) }

// Bundles lists the bundles in the box. If unit is set and the box is remote, it lists only that
// unit's folder.
func (c *Courier) Bundles(ctx context.Context, unit string) ([]Bundle, error) {
	files, err := c.Files(ctx, unit)
	return slices.DeleteFunc(files, func(b Bundle) bool { return layout.HoldsRevocations(b.Name) }), err
}

// Files is Bundles with the lists of revocations too.
func (c *Courier) Files(ctx context.Context, unit string) (bundles []Bundle, err error) {
	if !c.Remote() || c.Wide {
		unit = ""
	}
	var entries []transport.Entry
	var survey layout.Survey
	err = c.retry(ctx, func() (err error) {
		entries, err = c.List(layout.Surveying(ctx, &survey), unit)
		return err
	})
	if err != nil {
		return nil, err
	}
	bundles = c.group(entries)
	if survey.Drive != nil && !c.Remote() {
		c.drive = survey.Drive
		c.relate(bundles, survey)
	}
	if unit == "" {
		// The whole box was listed, so any other label is of a bundle that has gone.
		maps.DeleteFunc(c.labels, func(e transport.Entry, _ wire.Label) bool {
			return !slices.ContainsFunc(bundles, func(b Bundle) bool { return b.Entry == e })
		})
	}
	if c.Remote() {
		c.pruneDownloads(unit, bundles)
	}
	return bundles, nil
}

// group gathers the files of a listing into bundles. On a drive, the parts of one bundle may lie in
// several folders and differ in case, so only the file's name counts there.
func (c *Courier) group(entries []transport.Entry) (bundles []Bundle) {
	indexOf := map[transport.Entry]int{}
	for _, e := range entries {
		p, isPart := layout.PartOf(e.Name)
		if !isPart {
			bundles = append(bundles, Bundle{Entry: e, parts: []part{{Entry: e}}})
			continue
		}
		whole := transport.Entry{Name: p.Bundle, Size: p.Total}
		key := whole
		if !c.Remote() {
			key.Name = nameOnDrive(p.Bundle)
		}
		i, known := indexOf[key]
		if !known {
			i = len(bundles)
			indexOf[key] = i
			bundles = append(bundles, Bundle{Entry: whole})
		}
		bundles[i].parts = append(bundles[i].parts, part{Entry: e, offset: p.Offset})
	}
	for i := range bundles {
		bundles[i].orderParts()
	}
	return bundles
}

func nameOnDrive(name string) string { return strings.ToLower(path.Base(filepath.ToSlash(name))) }

// orderParts sorts the parts by offset, and sets Present. Parts can overlap: one may have arrived
// without its sender hearing so, who then sent those bytes again in smaller parts.
func (b *Bundle) orderParts() {
	slices.SortStableFunc(b.parts, func(x, y part) int { return cmp.Compare(x.offset, y.offset) })
	for _, p := range b.parts {
		if p.offset <= b.Present {
			b.Present = min(max(b.Present, p.offset+p.Size), b.Size)
		}
	}
}

// Remove deletes a bundle, and the parity that lies beside it. The first part goes last, so that what is left after a cut
// link still has its label.
func (c *Courier) Remove(ctx context.Context, b Bundle) error {
	c.removeParity(ctx, b.parityBeside())
	for _, p := range slices.Backward(b.parts) {
		if err := c.retry(ctx, func() error { return c.Delete(ctx, p.Name) }); err != nil {
			return err
		}
	}
	c.Forget(b)
	return nil
}
