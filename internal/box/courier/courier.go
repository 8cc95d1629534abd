// Package courier moves whole bundles to and from a box: in parts where they must
// go in parts, and across cuts and restarts where the box is remote.
package courier

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

const (
	// defaultMaxSize keeps a file below FAT32's limit of 4 GiB.
	defaultMaxSize = 4e9
	// MinSize leaves room for a label in a bundle's first part.
	MinSize = 32e3
	// MinRate, in bytes a second, is below any link: less is a size with no unit.
	MinRate = 100
)

// Courier is a box as one node uses it. It is not safe for concurrent use.
type Courier struct {
	transport.Box
	// Name is the remote's, if the box was opened by that.
	Name string
	// MaxSize is the most bytes in one file.
	MaxSize int64
	// Units, unless empty, are those that central writes to here.
	Units []string
	// Large is the size from which a bundle is not written again if that can be helped.
	Large int64
	// Wide has central look beyond a unit's folder, for bundles that were copied in by hand.
	Wide bool
	// URL is the box as other machines name it, or is empty.
	URL string
	Allowance

	spool string
	// address is empty unless the box is remote.
	address string
	// awaiter is nil unless central attends the box.
	awaiter transport.Awaiter
	// reached says that the box has answered, so that a failure is more likely a cut than no link.
	reached bool
	labels  map[transport.Entry]wire.Label
}

// New returns a courier with the default settings for a bare box. It works in the folder spool.
func New(box transport.Box, spool string) *Courier {
	c := &Courier{Box: box, MaxSize: defaultMaxSize, Large: 1e6, spool: spool, labels: map[transport.Entry]wire.Label{}}
	if remote, ok := box.(transport.Remote); ok {
		c.address = remote.Address()
	}
	c.awaiter, _ = box.(transport.Awaiter)
	return c
}

type routed struct {
	transport.Box
	address string
}

func (r routed) Address() string { return r.address }

// Routed gives a folder the layout of a remote box, which a server's clients expect.
func Routed(folder transport.Box, address string) transport.Remote { return routed{folder, address} }

// Remote reports whether the box is at the end of a link.
func (c *Courier) Remote() bool { return c.address != "" }

// Link returns where other machines find a file. Without a URL that is only its name.
func (c *Courier) Link(name string) string {
	if c.URL == "" {
		return name
	}
	return c.URL + "/" + name
}

// URLOf returns the one spelling of a box's URL, or "" for a folder.
func URLOf(box string) string {
	scheme, rest, isURL := strings.Cut(box, "://")
	if !isURL {
		return ""
	}
	host, folder, _ := strings.Cut(rest, "/")
	return strings.ToLower(scheme+"://"+host) + strings.TrimSuffix(path.Clean("/"+folder), "/")
}

// Serves reports whether central writes a unit's bundles here.
func (c *Courier) Serves(unit string) bool {
	return len(c.Units) == 0 || slices.Contains(c.Units, unit)
}

// Attended reports whether central answers at once.
func (c *Courier) Attended() bool { return c.awaiter != nil }

// Await waits for central's answer, if the box is attended.
func (c *Courier) Await(ctx context.Context) error {
	if !c.Attended() {
		return nil
	}
	return c.retry(ctx, func() (bool, error) { return false, c.awaiter.Await(ctx) })
}

// Bundle is a file in a box, or the parts of one.
type Bundle struct {
	transport.Entry
	// Present counts the bytes that are there with no gap from the start.
	Present int64
	parts   []part
}

type part struct {
	transport.Entry
	offset int64
}

// Whole reports whether no part is missing.
func (b Bundle) Whole() bool { return b.Present == b.Size }

// File returns the bundle's name without its folder.
func (b Bundle) File() string { return path.Base(b.Name) }

// Bundles lists the box by name. unit, if set, limits a remote box to that unit's folder.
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
	err = c.retry(ctx, func() (_ bool, err error) {
		entries, err = c.List(ctx, unit)
		return false, err
	})
	if err != nil {
		return nil, err
	}
	bundles = c.group(entries)
	if unit == "" {
		maps.DeleteFunc(c.labels, func(e transport.Entry, _ wire.Label) bool {
			return !slices.ContainsFunc(bundles, func(b Bundle) bool { return b.Entry == e })
		})
	}
	if c.Remote() {
		c.pruneStaged(unit, bundles)
	}
	return bundles, nil
}

// group joins parts by their file's name, since those on drives may lie in several folders.
func (c *Courier) group(entries []transport.Entry) (bundles []Bundle) {
	places := map[transport.Entry]int{}
	for _, e := range entries {
		p, ok := layout.PartOf(e.Name)
		if !ok {
			bundles = append(bundles, Bundle{Entry: e, parts: []part{{e, 0}}})
			continue
		}
		key := transport.Entry{Name: p.Bundle, Size: p.Total}
		if !c.Remote() {
			key.Name = strings.ToLower(path.Base(filepath.ToSlash(p.Bundle)))
		}
		i, known := places[key]
		if !known {
			i, places[key] = len(bundles), len(bundles)
			bundles = append(bundles, Bundle{Entry: transport.Entry{Name: p.Bundle, Size: p.Total}})
		}
		bundles[i].parts = append(bundles[i].parts, part{e, p.Offset})
	}
	for i := range bundles {
		b := &bundles[i]
		slices.SortStableFunc(b.parts, func(x, y part) int { return cmp.Compare(x.offset, y.offset) })
		// Parts overlap where a piece arrived though its sender never heard so.
		for _, p := range b.parts {
			if p.offset <= b.Present {
				b.Present = min(max(b.Present, p.offset+p.Size), b.Size)
			}
		}
	}
	return bundles
}

// Remove deletes a bundle, from its end, so that what a cut leaves still has a label.
func (c *Courier) Remove(ctx context.Context, b Bundle) error {
	for _, p := range slices.Backward(b.parts) {
		if err := c.retry(ctx, func() (bool, error) { return false, c.Delete(ctx, p.Name) }); err != nil {
			return err
		}
	}
	c.Forget(b)
	return nil
}

// key turns any text into a file name.
func key(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16] }

var errShort = errors.New("it is shorter than when it was listed")
