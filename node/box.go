package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/parity"
	"github.com/satchel-sync/satchel/internal/box/sticks"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
	"github.com/satchel-sync/satchel/transport/https"
	"github.com/satchel-sync/satchel/transport/s3"
)

// BoxOptions say how a box is reached and filled. A zero field is the default.
type BoxOptions struct {
	// MaxSize is the most bytes in one file. A larger bundle is cut into parts.
	MaxSize int64 `json:"max_size,omitempty"`
	// Parity is how much of a bundle in a folder can be mended, in percent, or [NoParity]. The default is 5.
	Parity int `json:"parity,omitempty"`
	// LimitRate is the most bytes a second on a link.
	LimitRate int64 `json:"limit_rate,omitempty"`
	// RowsOnly leaves attachments to other boxes.
	RowsOnly bool `json:"rows_only,omitempty"`
	// FileBudget is the most bytes of attachments that one visit moves each way, for each peer.
	FileBudget int64 `json:"file_budget,omitempty"`
	// CAFile holds further certificate authorities to trust, as PEM.
	CAFile string `json:"ca_file,omitempty"`
	// Endpoint, Profile and InstanceCredentials are for a bucket, as in [s3.Options].
	Endpoint            string `json:"endpoint,omitempty"`
	Profile             string `json:"profile,omitempty"`
	InstanceCredentials bool   `json:"instance_credentials,omitempty"`
}

// NoParity, as [BoxOptions.Parity], writes none.
const NoParity = -1

// OpenBox opens a remote by its name, or else an s3://, https:// or http:// URL, or
// a folder. The options that are set override a remote's own. Give the box to one
// export or import at a time. A box that wraps it keeps the options, if its List passes the context on.
func (n *Node) OpenBox(ctx context.Context, box string, opts BoxOptions) (transport.Box, error) {
	remotes, err := n.Remotes()
	if err != nil {
		return nil, err
	}
	r := Remote{Box: box}
	if i := slices.IndexFunc(remotes, func(r Remote) bool { return strings.EqualFold(r.Name, box) }); i >= 0 {
		r = remotes[i]
	}
	r.BoxOptions = BoxOptions{
		MaxSize:             cmp.Or(opts.MaxSize, r.MaxSize),
		Parity:              cmp.Or(opts.Parity, r.Parity),
		LimitRate:           cmp.Or(opts.LimitRate, r.LimitRate),
		RowsOnly:            opts.RowsOnly || r.RowsOnly && opts.FileBudget == 0,
		FileBudget:          cmp.Or(opts.FileBudget, r.FileBudget),
		CAFile:              cmp.Or(opts.CAFile, r.CAFile),
		Endpoint:            cmp.Or(opts.Endpoint, r.Endpoint),
		Profile:             cmp.Or(opts.Profile, r.Profile),
		InstanceCredentials: opts.InstanceCredentials || r.InstanceCredentials,
	}
	raw, err := n.open(ctx, r)
	if err != nil {
		return nil, err
	}
	c := n.dir().NewCourier(raw)
	c.Name = r.Name
	c.Units = r.Units
	c.MaxSize = cmp.Or(r.MaxSize, c.MaxSize)
	c.Parity = cmp.Or(r.Parity, c.Parity)
	c.RowsOnly = r.RowsOnly
	c.FileBudget = r.FileBudget
	c.URL = courier.URLOf(r.Box)
	return c, nil
}

func (o BoxOptions) check() error {
	if o.MaxSize != 0 && o.MaxSize < courier.MinSize {
		return fmt.Errorf("a part cannot be as small as %d bytes; give --max-size 32kB or more", o.MaxSize)
	}
	if o.Parity < NoParity || o.Parity > parity.MaxPercent {
		return fmt.Errorf("there cannot be %d%% of parity; give --parity from 1%% to 100%%, or none", o.Parity)
	}
	if _, err := os.Stat(o.CAFile); o.CAFile != "" && err != nil {
		return fmt.Errorf("the file of certificate authorities, %s, cannot be read; check the path after --ca-file", o.CAFile)
	}
	if o.FileBudget != 0 && o.FileBudget < courier.MinSize {
		return fmt.Errorf("no photo fits in %d bytes; give --file-budget with a unit, such as 20MB, or use --rows-only",
			o.FileBudget)
	}
	if o.LimitRate != 0 && o.LimitRate < courier.MinRate {
		return fmt.Errorf("a rate of %d bytes a second would never finish; give --limit-rate with a unit, such as 50kB",
			o.LimitRate)
	}
	return nil
}

func (n *Node) open(ctx context.Context, r Remote) (transport.Box, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	scheme, _, isURL := strings.Cut(r.Box, "://")
	switch {
	case !isURL:
		if err := sticks.CheckPlugged(r.Box, n.dir().Spool()); err != nil {
			return nil, err
		}
		return dir.Open(r.Box)
	case strings.EqualFold(scheme, "s3"):
		return s3.Open(r.Box, s3.Options{
			Endpoint:            r.Endpoint,
			Profile:             r.Profile,
			InstanceCredentials: r.InstanceCredentials,
			CAFile:              r.CAFile,
			LimitRate:           r.LimitRate,
		})
	case strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http"):
		keys := n.dir().Keys()
		central, err := read(ctx, n, func(db *replica.DB) (wire.Chain, error) {
			if db.IsCentral() {
				return keys.Chain, nil
			}
			return db.Peers.Keys(db.Peers.Get(wire.CentralID)), nil
		})
		if err != nil {
			return nil, err
		}
		return https.Open(r.Box, https.Options{
			Identity:  https.Identity{Keys: keys.Chain, Signer: keys.Signer},
			Central:   central,
			CAFile:    r.CAFile,
			LimitRate: r.LimitRate,
		})
	default:
		// The rest of the URL can hold a password.
		return nil, fmt.Errorf("satchel cannot use a box at %s://; name a folder, s3://BUCKET/PREFIX or https://HOST", scheme)
	}
}
