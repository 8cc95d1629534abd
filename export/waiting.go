package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/transport"
)

// outgoing is a bundle of this node's, with its place in the box.
type outgoing struct {
	courier.Bundle
	*peers.Written
	// waiting says that it was in the box already; newest, that no later one for its peer was.
	waiting, newest bool
}

// findWaiting returns the bundles in the box that a peer can still use, oldest
// first: all of them, or only the large ones. A damaged one must not count, or it
// would never be replaced. On a link that is left to its recipient, who deletes it.
func (r *run) findWaiting(ctx context.Context, to wire.Peer, all bool) (found []outgoing, err error) {
	own := r.own(to, false)
	if len(own) == 0 {
		return nil, nil
	}
	var newest uint64
	err = r.site.Do(ctx, store.Read, func(db *replica.DB) error {
		found = nil
		for _, b := range own {
			w := db.Exchanges.Wrote(b.File())
			if w != nil && w.To == to.ID {
				newest = max(newest, w.Serial)
			}
			if b.Whole() && (all || db.IsCentral() && b.Size >= r.box.Large) && db.Exchanges.Stands(w, db.Peers.Get(to.ID)) {
				found = append(found, outgoing{Bundle: b, Written: w, waiting: true})
			}
		}
		return nil
	})
	for i := range found {
		found[i].newest = found[i].Serial == newest
	}
	found = slices.DeleteFunc(found, func(p outgoing) bool {
		return !p.newest && p.Size < r.box.Large || r.damaged(ctx, p)
	})
	slices.SortFunc(found, func(a, b outgoing) int { return cmp.Compare(a.Serial, b.Serial) })
	return found, err
}

// own returns this node's bundles for a peer in the box: those of files, or those of rows.
func (r *run) own(to wire.Peer, files bool) []courier.Bundle {
	stem := layout.Stem(r.site.Keys().Chain.Owner().Name, to.Name)
	return slices.DeleteFunc(slices.Clone(r.listed), func(b courier.Bundle) bool {
		return !strings.HasPrefix(b.File(), stem) || layout.HoldsFiles(b.Name) != files
	})
}

func (r *run) damaged(ctx context.Context, p outgoing) bool {
	return !r.box.Remote() && !intact(p.Written, func() (io.ReadCloser, error) { return r.box.Fetch(ctx, p.Bundle) })
}

func intact(w *peers.Written, open func() (io.ReadCloser, error)) bool {
	f, err := open()
	if err != nil {
		return false
	}
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return errors.Join(err, f.Close()) == nil && [sha256.Size]byte(sum.Sum(nil)) == w.Sum
}

// groundwork returns the large answers that wait for a unit, each building on the
// one before. The next answer starts where they end.
func (r *run) groundwork(db *replica.DB, unit *peers.Peer, waiting []outgoing) (chain []outgoing) {
	var after uint64
	for _, p := range waiting {
		if db.IsCentral() && p.Size >= r.box.Large && p.After == after && db.Exchanges.Stands(p.Written, unit) {
			chain, after = append(chain, p), p.Serial
		}
	}
	return chain
}

// dispatch puts a new bundle in the box, by way of the outbox if the link may need several runs.
func (r *run) dispatch(ctx context.Context, to wire.Peer, p outgoing, file *os.File) error {
	if !r.box.Worth(p.Size) {
		return r.box.Send(ctx, p.Name, io.NewSectionReader(file, 0, p.Size), nil)
	}
	if err := file.Close(); err != nil {
		return err
	}
	path, err := r.box.Keep(to.Name, p.File(), file.Name())
	if err != nil {
		return err
	}
	if _, err := r.sendFile(ctx, p.Name, path); err != nil {
		return err
	}
	return os.Remove(path)
}

func (r *run) sendFile(ctx context.Context, name, path string) (size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	size, err = f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	return size, r.box.Send(ctx, name, io.NewSectionReader(f, 0, size), r.listed)
}

// resume finishes the upload that an earlier run began, unless its bundle is of no use any more.
func (r *run) resume(ctx context.Context, to wire.Peer, files bool) (resumed bool, err error) {
	for _, path := range r.box.Kept(to.Name) {
		if layout.HoldsFiles(path) != files {
			continue
		}
		p := outgoing{Bundle: courier.Bundle{Entry: transport.Entry{Name: r.box.Path(r.site.Outward(to.Name), filepath.Base(path))}}}
		var stands bool
		err := r.site.Do(ctx, store.Read, func(db *replica.DB) error {
			p.Written = db.Exchanges.Wrote(p.File())
			stands = db.Exchanges.Stands(p.Written, db.Peers.Get(to.ID))
			return nil
		})
		if err != nil {
			return false, err
		}
		if stands && intact(p.Written, func() (io.ReadCloser, error) { return os.Open(path) }) {
			p.Size, err = r.sendFile(ctx, p.Name, path)
			if err != nil {
				return false, err
			}
			r.note(to, p)
			resumed = true
		}
		if err := os.Remove(path); err != nil {
			return false, err
		}
	}
	if resumed {
		r.listed, err = r.box.Bundles(ctx, r.folder)
	}
	return resumed, err
}
