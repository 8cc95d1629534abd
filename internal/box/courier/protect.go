package courier

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/parity"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/transport"
)

// Parity is written after its bundle and deleted before it.

// protect puts a bundle's parity beside it, if this box is to have any.
func (c *Courier) protect(ctx context.Context, name string, content *io.SectionReader) error {
	if c.drive == nil || c.Parity < 1 || layout.HoldsRevocations(name) {
		return nil
	}
	side, remove, err := disk.Spool(c.spool).File()
	if err != nil {
		return err
	}
	defer remove()
	size, err := parity.Write(ctx, side, content, c.Parity)
	if err != nil {
		return err
	}
	direct := Courier{Box: c.drive, MaxSize: c.MaxSize}
	return direct.upload(ctx, layout.ParityOf(name), io.NewSectionReader(side, 0, size), nil)
}

// Protect gives new parity to a good bundle whose own is missing or cut short, as after a crash. A failure does no harm.
func (c *Courier) Protect(ctx context.Context, b Bundle) {
	old := b.parityBeside()
	covers := func(side parity.Copy) bool { return parity.Covers(side, b.Size) }
	if c.Parity < 1 || slices.ContainsFunc(copiesOf(ctx, c.drive, old), covers) {
		return
	}
	c.removeParity(ctx, old)
	_ = c.protect(ctx, b.Name, io.NewSectionReader(remains{ctx: ctx, box: c, parts: b.parts}, 0, b.Size))
}

// relate tells each bundle on a drive of its parity and its other copies.
func (c *Courier) relate(bundles []Bundle, survey layout.Survey) {
	var entries []transport.Entry
	for _, name := range slices.Sorted(maps.Keys(survey.Files)) {
		if layout.IsParity(nameOnDrive(name)) {
			entries = append(entries, transport.Entry{Name: name, Size: survey.Files[name].Size})
		}
	}
	named := map[string][]*Bundle{}
	for i := range bundles {
		b := &bundles[i]
		b.Modified = survey.Files[b.parts[0].Name].Modified
		key := layout.ParityOf(nameOnDrive(b.Name))
		for _, other := range named[key][:min(len(named[key]), mostCopies)] {
			b.namesakes = append(b.namesakes, other.parts...)
			other.namesakes = append(other.namesakes, b.parts...)
		}
		named[key] = append(named[key], b)
	}
	c.orphans = nil
	for _, side := range c.group(entries) {
		owners := named[nameOnDrive(side.Name)]
		for _, b := range owners {
			b.parity = append(b.parity, side)
		}
		if owners == nil {
			c.orphans = append(c.orphans, side)
		}
	}
}

// parityBeside returns the files of parity that are in a folder with the bundle. The others belong to other copies.
func (b Bundle) parityBeside() (files []part) {
	for _, side := range b.parity {
		for _, p := range side.parts {
			if slices.ContainsFunc(b.parts, func(own part) bool { return path.Dir(own.Name) == path.Dir(p.Name) }) {
				files = append(files, p)
			}
		}
	}
	return files
}

// SweepParity deletes the parity that had no bundle in the last listing, as the first release leaves it. isOwn says whether the
// caller has written a bundle. Another's may still be on its way, since a copy of a folder brings parity first.
func (c *Courier) SweepParity(ctx context.Context, isOwn func(bundle string) bool) {
	for _, side := range c.orphans {
		if isOwn(strings.TrimSuffix(side.File(), path.Ext(side.Name)) + transport.Suffix) {
			c.removeParity(ctx, side.parts)
		}
	}
	c.orphans = nil
}

func (c *Courier) removeParity(ctx context.Context, files []part) {
	for _, f := range files {
		_ = c.drive.Delete(ctx, f.Name) // a later visit sweeps it up
	}
}
