package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/box/sticks"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport/s3"
)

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
	stored, err := n.dir().Remotes()
	remotes := make([]Remote, len(stored))
	for i, r := range stored {
		v := n.dir().VisitLog().Of(r.Name)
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
	remotes, err := n.dir().Remotes()
	switch {
	case err != nil:
		return err
	case wire.CheckName(r.Name) != nil:
		return errors.New("a remote's name has up to 48 letters, digits, dots, hyphens and underscores, and comes before its box")
	case slices.ContainsFunc(remotes, func(o nodedir.Remote) bool { return strings.EqualFold(o.Name, r.Name) }):
		return fmt.Errorf("there is a remote %s already; remove it first, or choose another name", r.Name)
	case r.Box == "":
		return errors.New("the box is empty; name a folder, s3://BUCKET/PREFIX or https://HOST")
	case len(r.Units) > 0 && !n.dir().IsCentral():
		return errors.New("only central writes to several units; leave out --units")
	}
	r.Units, err = n.findUnits(ctx, r.Units)
	if err != nil {
		return err
	}
	// Paths are stored as absolute ones, since cron starts in another folder.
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
	} else {
		_ = sticks.CheckPlugged(r.Box, n.dir().Spool()) // it notes a drive that is there now, and one that is away is no fault yet
		err = r.check()
		if err == nil {
			r.Box, err = filepath.Abs(r.Box)
		}
	}
	if err != nil {
		return err
	}
	stored := nodedir.Remote{Name: r.Name, Box: r.Box, Units: r.Units, BoxOptions: nodedir.BoxOptions(r.BoxOptions)}
	return n.dir().SetRemotes(append(remotes, stored))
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
	remotes, err := n.dir().Remotes()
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
	n.dir().VisitLog().Forget(names[i])
	return n.dir().SetRemotes(slices.Delete(remotes, i, i+1))
}
