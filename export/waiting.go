package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	// waiting says that it was in the box already. newest says that no later one for its peer was there.
	waiting, newest bool
	// imports is how many of the peer's bundles had come in when it was found there.
	imports uint64
}

// findWaiting returns the bundles in the box that a peer can still use, oldest first: the large ones, and if all
// is set the newest too. A damaged bundle must not count, or it would never be replaced. On a link it is not read
// back; its recipient finds the damage, and deletes it.
func (r *run) findWaiting(ctx context.Context, to wire.Peer, all bool) (found []outgoing, err error) {
	own := r.ownBundles(to, false)
	if len(own) == 0 {
		return nil, nil
	}
	var newest uint64
	err = r.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		found = nil
		for _, b := range own {
			w := db.Exchanges.WrittenAs(b.File())
			if w != nil && w.To == to.ID {
				newest = max(newest, w.Serial)
			}
			wanted := all || db.IsCentral() && b.Size >= r.box.Large
			if b.Whole() && wanted && db.Exchanges.StillUsable(w, db.Peers.Get(to.ID)) {
				found = append(found, outgoing{Bundle: b, Written: w, waiting: true, imports: db.Peers.Get(to.ID).Imports})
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

// ownBundles returns this node's bundles for a peer in the box: those of files, or those of rows.
func (r *run) ownBundles(to wire.Peer, files bool) []courier.Bundle {
	stem := layout.Stem(r.dir.Keys().Chain.Owner().Name, to.Name)
	return slices.DeleteFunc(slices.Clone(r.listed), func(b courier.Bundle) bool {
		return !strings.HasPrefix(b.File(), stem) || layout.HoldsFiles(b.Name) != files
	})
}

// damaged reads a bundle that waits on a drive, and gives parity to a good one that has none. A large one is read again
// only on another day, or if its file has changed, or once its recipient may have had it.
func (r *run) damaged(ctx context.Context, p outgoing) bool {
	if r.box.Remote() {
		return false
	}
	remember := p.Size >= r.box.Large && !p.Modified.IsZero()
	found := fmt.Sprint("intact ", p.Entry, p.Modified.UnixNano(), p.imports, time.Now().Format(time.DateOnly))
	if remember && r.dir.Spool().Knows(found) {
		return false
	}
	if !intact(p.Written, func() (io.ReadCloser, error) { return r.box.Fetch(ctx, p.Bundle) }) {
		return true
	}
	r.box.Protect(ctx, p.Bundle)
	if remember {
		r.dir.Spool().Note(found)
	}
	return false
}

// intact reports whether the file that open gives is the bundle that was written.
func intact(w *peers.Written, open func() (io.ReadCloser, error)) bool {
	f, err := open()
	if err != nil {
		return false
	}
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return errors.Join(err, f.Close()) == nil && [sha256.Size]byte(sum.Sum(nil)) == w.Sum
}

// waitingChain returns the large answers that wait in the box for a unit, each building on the one before. The
// next answer starts where they end.
func (r *run) waitingChain(db *replica.DB, unit *peers.Peer, waiting []outgoing) (chain []outgoing) {
	var after uint64
	for _, p := range waiting {
		if db.IsCentral() && p.Size >= r.box.Large && p.After == after && db.Exchanges.StillUsable(p.Written, unit) {
			chain = append(chain, p)
			after = p.Serial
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
		name := r.box.Path(r.dir.Outward(to.Name), filepath.Base(path))
		p := outgoing{Bundle: courier.Bundle{Entry: transport.Entry{Name: name}}}
		var stands bool
		err := r.dir.Do(ctx, store.Read, func(db *replica.DB) error {
			p.Written = db.Exchanges.WrittenAs(p.File())
			stands = db.Exchanges.StillUsable(p.Written, db.Peers.Get(to.ID))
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
			r.addResult(to, p)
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
