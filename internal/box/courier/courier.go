// Package courier moves whole bundles to and from a box. It cuts a bundle that is too large for
// one file into parts, and joins them again. On a drive it keeps parity, and mends damage. With a remote box
// it also retries when the link is cut, and resumes a transfer that an earlier run began.
package courier

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/parity"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

const (
	// defaultMaxSize keeps a file below FAT32's limit of 4 GiB.
	defaultMaxSize = 4e9
	// defaultLarge is the default for [Courier.Large].
	defaultLarge = 1e6
	// MinSize is the least MaxSize that a user may set. It leaves room for the label in a bundle's first part.
	MinSize = 32e3
	// MinRate is the least rate limit that a user may set, in bytes a second. No link is that slow,
	// so a lower number is a size whose unit was forgotten.
	MinRate = 100
)

// Courier is a box as one node uses it. It is not safe for concurrent use.
type Courier struct {
	transport.Box
	// Name is the name of the node's remote, if the box was opened by that name.
	Name string
	// MaxSize is the most bytes in one file.
	MaxSize int64
	// Parity is how large that of a bundle on a drive is, in percent. Below 1, none is written.
	Parity int
	// Units, unless empty, are the only units to which central writes in this box.
	Units []string
	// Large is the size from which a bundle that still waits in the box is kept, where
	// possible, instead of being written again with newer edits.
	Large int64
	// Wide has central look beyond a unit's folder, for bundles that were copied in by hand.
	Wide bool
	// URL is the box as other machines name it, or is empty.
	URL string
	Allowance

	// spool is the folder that keeps unfinished downloads and uploads.
	spool string
	// address is empty unless the box is remote.
	address string
	// awaiter is nil unless central's server answers bundles in this box as they arrive.
	awaiter transport.Awaiter
	// drive is nil unless the last listing was a drive's. orphans is the parity that had no bundle there.
	drive   transport.Box
	orphans []Bundle
	// reached says that the box has answered, so that a failure is more likely a cut than no link.
	reached bool
	// labels holds the labels that have been read, so that each is read only once.
	labels map[transport.Entry]wire.Label
}

// New returns a courier with the default settings for a bare box. It works in the folder spool.
func New(box transport.Box, spool string) *Courier {
	c := &Courier{
		Box:     box,
		MaxSize: defaultMaxSize,
		Parity:  parity.DefaultPercent,
		Large:   defaultLarge,
		spool:   spool,
		labels:  map[transport.Entry]wire.Label{},
	}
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
func Routed(folder transport.Box, address string) transport.Remote {
	return routed{Box: folder, address: address}
}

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

// Attended reports whether central's server answers bundles in this box as they arrive.
func (c *Courier) Attended() bool { return c.awaiter != nil }

// Await waits for central's answer, if the box is attended.
func (c *Courier) Await(ctx context.Context) error {
	if !c.Attended() {
		return nil
	}
	return c.retry(ctx, func() error { return c.awaiter.Await(ctx) })
}
