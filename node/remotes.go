package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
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

// Remote is a box with a name.
type Remote struct {
	Name string `json:"name"`
	// Box is a folder or a URL.
	Box string `json:"box"`
	// Units, unless empty, are those that central writes to there.
	Units []string `json:"units,omitempty"`
	BoxOptions
	// LastVisit is when a visit last succeeded. Failures counts those that have
	// failed since, and LastError is why the last did. AddRemote ignores all three.
	LastVisit *time.Time `json:"last_visit"`
	Failures  int        `json:"failures"`
	LastError string     `json:"last_error,omitempty"`
}

// Remotes lists the node's remotes in the order that they were added.
func (n *Node) Remotes() ([]Remote, error) {
	stored, err := n.site().Remotes()
	remotes := make([]Remote, len(stored))
	for i, r := range stored {
		v := n.site().Visits(r.Name)
		remotes[i] = Remote{
			Name: r.Name, Box: r.Box, Units: r.Units, Failures: v.Failures, LastError: v.Error,
			BoxOptions: BoxOptions(r.BoxOptions),
		}
		if !v.Succeeded.IsZero() {
			remotes[i].LastVisit = &v.Succeeded
		}
	}
	return remotes, err
}

// AddRemote names a box. It does not visit it, since a drive may be away and a link down.
func (n *Node) AddRemote(ctx context.Context, r Remote) (err error) {
	remotes, err := n.site().Remotes()
	switch {
	case err != nil:
		return err
	case wire.CheckName(r.Name) != nil:
		return errors.New("a remote's name has up to 48 letters, digits, dots, hyphens and underscores, and comes before its box")
	case slices.ContainsFunc(remotes, func(o nodedir.Remote) bool { return strings.EqualFold(o.Name, r.Name) }):
		return fmt.Errorf("there is a remote %s already; remove it first, or choose another name", r.Name)
	case r.Box == "":
		return errors.New("the box is empty; name a folder, s3://BUCKET/PREFIX or https://HOST")
	case len(r.Units) > 0 && !n.site().IsCentral():
		return errors.New("only central writes to several units; leave out --units")
	}
	r.Units, err = n.findUnits(ctx, r.Units)
	if err != nil {
		return err
	}
	// cron starts in another folder.
	if r.CAFile != "" {
		r.CAFile, err = filepath.Abs(r.CAFile)
		if err != nil {
			return err
		}
	}
	if strings.Contains(r.Box, "://") {
		_, err = n.open(ctx, r)
		if errors.Is(err, s3.ErrNoCredentials) {
			err = nil // the scheduler may be the one to have them
		}
	} else if err = r.check(); err == nil {
		r.Box, err = filepath.Abs(r.Box)
	}
	if err != nil {
		return err
	}
	return n.site().SetRemotes(append(remotes, nodedir.Remote{Name: r.Name, Box: r.Box, Units: r.Units, BoxOptions: nodedir.BoxOptions(r.BoxOptions)}))
}

func (n *Node) findUnits(ctx context.Context, names []string) ([]string, error) {
	return read(ctx, n, func(db *replica.DB) (found []string, _ error) {
		for _, name := range names {
			u, err := orders.FindUnit(db, name)
			if err != nil {
				return nil, err
			}
			found = append(found, u.Name)
		}
		return found, nil
	})
}

// RemoveRemote forgets a remote, and leaves its box as it is.
func (n *Node) RemoveRemote(name string) error {
	remotes, err := n.site().Remotes()
	if err != nil {
		return err
	}
	names := make([]string, len(remotes))
	for i, r := range remotes {
		names[i] = r.Name
	}
	i, err := spelling.PickName("remote", name, names, "`satchel remote list` shows them")
	if err != nil {
		return err
	}
	n.site().ForgetVisits(names[i])
	return n.site().SetRemotes(slices.Delete(remotes, i, i+1))
}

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
		MaxSize: cmp.Or(opts.MaxSize, r.MaxSize), LimitRate: cmp.Or(opts.LimitRate, r.LimitRate),
		RowsOnly: opts.RowsOnly || r.RowsOnly && opts.FileBudget == 0, FileBudget: cmp.Or(opts.FileBudget, r.FileBudget),
		CAFile: cmp.Or(opts.CAFile, r.CAFile), Endpoint: cmp.Or(opts.Endpoint, r.Endpoint), Profile: cmp.Or(opts.Profile, r.Profile), InstanceCredentials: opts.InstanceCredentials || r.InstanceCredentials,
	}
	raw, err := n.open(ctx, r)
	if err != nil {
		return nil, err
	}
	c := n.site().NewCourier(raw)
	c.Name, c.Units, c.MaxSize = r.Name, r.Units, cmp.Or(r.MaxSize, c.MaxSize)
	c.RowsOnly, c.FileBudget, c.URL = r.RowsOnly, r.FileBudget, courier.URLOf(r.Box)
	return c, nil
}

func (o BoxOptions) check() error {
	if o.MaxSize != 0 && o.MaxSize < courier.MinSize {
		return fmt.Errorf("a part cannot be as small as %d bytes; give --max-size 32kB or more", o.MaxSize)
	}
	if _, err := os.Stat(o.CAFile); o.CAFile != "" && err != nil {
		return fmt.Errorf("the file of certificate authorities, %s, cannot be read; check the path after --ca-file", o.CAFile)
	}
	if o.FileBudget != 0 && o.FileBudget < courier.MinSize {
		return fmt.Errorf("no photo fits in %d bytes; give --file-budget with a unit, such as 20MB, or use --rows-only", o.FileBudget)
	}
	if o.LimitRate != 0 && o.LimitRate < courier.MinRate {
		return fmt.Errorf("a rate of %d bytes a second would never finish; give --limit-rate with a unit, such as 50kB", o.LimitRate)
	}
	return nil
}

func (n *Node) open(ctx context.Context, r Remote) (transport.Box, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	switch scheme, _, isURL := strings.Cut(r.Box, "://"); {
	case !isURL:
		return dir.Open(r.Box)
	case strings.EqualFold(scheme, "s3"):
		return s3.Open(r.Box, s3.Options{Endpoint: r.Endpoint, Profile: r.Profile, InstanceCredentials: r.InstanceCredentials, CAFile: r.CAFile, LimitRate: r.LimitRate})
	case strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "http"):
		keys := n.site().Keys()
		central, err := read(ctx, n, func(db *replica.DB) (wire.Chain, error) {
			if db.IsCentral() {
				return keys.Chain, nil
			}
			return db.Peers.Keys(db.Peers.Get(0)), nil
		})
		if err != nil {
			return nil, err
		}
		return https.Open(r.Box, https.Options{Identity: https.Identity{Keys: keys.Chain, Signer: keys.Signer}, Central: central, CAFile: r.CAFile, LimitRate: r.LimitRate})
	default:
		// The rest of the URL can hold a password.
		return nil, fmt.Errorf("satchel cannot use a box at %s://; name a folder, s3://BUCKET/PREFIX or https://HOST", scheme)
	}
}
