// Package export writes a node's bundles to a box: a unit's edits for central,
// or central's answer for each unit.
package export

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/revoked"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// Options change what [Run] writes. The zero value writes a bundle for every peer.
type Options struct {
	// Unit limits central to one unit's bundle.
	Unit string
	// IfNeeded writes no bundle that has nothing to say, or whose equal is in the box.
	IfNeeded bool
}

// Result describes one bundle.
type Result struct {
	File string `json:"file"`
	To   string `json:"to"`
	// Waiting says that the bundle was in the box already, and was not written
	// again. Any later result for the same unit builds on it.
	Waiting   bool  `json:"waiting,omitempty"`
	Bytes     int64 `json:"bytes"`
	Revisions int   `json:"revisions"`
	Rows      int64 `json:"rows"`
	Conflicts int   `json:"conflicts"`
	// Files counts attachments. A bundle that has any has no rows.
	Files int `json:"files,omitempty"`
	// Recovered marks a bundle of edits that the database lost when an older
	// copy took its place. They come from the node's folder, and are not counted.
	Recovered bool `json:"recovered,omitempty"`
	// SHA256 is the hash of the file, in hex. Link is where others find it, or is File if the box has no address.
	SHA256 string `json:"sha256"`
	Link   string `json:"link"`
}

// Run seals what editors have changed, and writes the bundles. A failure loses
// nothing: the next run writes all that is still unacknowledged. The results
// are those of the bundles written before any error.
func Run(ctx context.Context, n *node.Node, box transport.Box, opts Options) (results []Result, err error) {
	s := (*nodedir.Dir)(n)
	c, err := s.Courier(ctx, box)
	if err != nil {
		return nil, err
	}
	r := run{site: s, box: c, opts: opts}
	ctx, release, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer r.box.Visit()()
	peers, err := r.seal(ctx)
	if err != nil {
		return nil, err
	}
	// Work for one unit on a link keeps to that unit's folder.
	if opts.Unit == "" || !r.box.Remote() {
		defer func() {
			if err == nil {
				err = s.PostRevocations(ctx, r.box, r.revoked)
			}
		}()
	}
	if len(peers) == 0 {
		return nil, nil
	}
	if len(peers) == 1 {
		r.folder = s.Outward(peers[0].Name).Unit
	}
	if r.listed, err = r.box.Bundles(ctx, r.folder); err != nil {
		return nil, err
	}
	for _, s := range r.strays {
		if err := r.sendStray(ctx, s); err != nil {
			return r.results, err
		}
	}
	for _, p := range peers {
		if err := r.send(ctx, p.Peer); err != nil {
			return r.results, err
		}
	}
	for i := 0; r.files && r.box.CarriesFiles() && i < len(peers); i++ {
		if err := r.sendFiles(ctx, peers[i].Peer); err != nil {
			return r.results, err
		}
	}
	return r.results, nil
}

type run struct {
	site *nodedir.Dir
	box  *courier.Courier
	opts Options
	// listed is what the box holds in folder, or in all if that is empty.
	folder  string
	listed  []courier.Bundle
	strays  []stray
	revoked revoked.List
	results []Result
	// files says that the node has attachments.
	files bool
}

func (r *run) seal(ctx context.Context) (peers []*ledger.Peer, err error) {
	err = r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		if r.opts.Unit == "" {
			peers = l.Peers()
		} else if !l.IsCentral() {
			return errors.New("only central writes to several units; leave out --unit")
		} else if p, err := l.FindPeer(r.opts.Unit); err != nil {
			return err
		} else if peers = []*ledger.Peer{p}; p.Revoked {
			return fmt.Errorf("unit %s is revoked; `satchel unit reinvite` takes it back", p.Name)
		} else if l.Lapsed(p) {
			return fmt.Errorf("unit %s never answered its invite, which has expired; `satchel unit reinvite` writes another", p.Name)
		}
		peers = slices.DeleteFunc(peers, func(p *ledger.Peer) bool { return p.Revoked || l.Lapsed(p) || !r.box.Serves(p.Name) })
		l.Prune()
		r.strays, r.files = r.findStrays(l), l.Meta.Files
		r.revoked = l.Revocations()
		_, err := l.Seal()
		return err
	})
	return peers, err
}

// send makes one peer's bundle. What the bundle promises is committed before it
// leaves; that it has left, only afterwards.
func (r *run) send(ctx context.Context, to wire.Peer) error {
	resumed, err := r.resume(ctx, to, false)
	// An answer is about to come, after which there is less to send.
	if err != nil || resumed && r.box.Attended() && r.opts.IfNeeded {
		return err
	}
	ifNeeded := r.opts.IfNeeded || resumed
	waiting, err := r.findWaiting(ctx, to, ifNeeded)
	if err != nil {
		return err
	}
	file, remove, err := r.site.Spool()
	if err != nil {
		return err
	}
	defer remove()
	var parcels []parcel
	var imports uint64
	err = r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		peer := l.Peer(to.ID)
		parcels = r.groundwork(l, peer, waiting)
		m := compose(l, r.site, peer, parcels, r.box.RowsOnly)
		if imports = peer.Imports; ifNeeded && !m.news && r.strays == nil {
			return nil
		}
		if i := slices.IndexFunc(waiting, func(p parcel) bool { return p.newest && p.Content == m.written.Content }); i >= 0 && ifNeeded {
			parcels = append(parcels, waiting[i])
			return nil
		}
		made, err := r.write(l, peer, m, file)
		parcels = append(parcels, made)
		return err
	})
	if err != nil || parcels == nil {
		return err
	}
	last := parcels[len(parcels)-1]
	if !last.waiting {
		if err := r.dispatch(ctx, to, last, file); err != nil {
			return err
		}
	}
	for _, p := range parcels {
		r.note(to, p)
	}
	return r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		// Another process may have imported a bundle meanwhile, which is still to be answered.
		peer := l.Peer(to.ID)
		peer.Owed, peer.Sent = peer.Owed && peer.Imports != imports, *last.Written
		peer.Told = cmp.Or(last.Lacks, peer.Told)
		l.PutPeer(peer)
		return nil
	})
}

func (r *run) note(to wire.Peer, p parcel) {
	if !slices.ContainsFunc(r.results, func(r Result) bool { return r.File == p.Name }) {
		r.results = append(r.results, Result{
			File: p.Name, To: to.Name, Waiting: p.waiting, Bytes: p.Size, Revisions: p.Revisions, Rows: p.Rows, Conflicts: p.Conflicts, Files: len(p.Files),
			SHA256: hex.EncodeToString(p.Sum[:]), Link: r.box.Link(p.Name),
		})
	}
}

func (r *run) write(l *ledger.Ledger, peer *ledger.Peer, m *message, file *os.File) (parcel, error) {
	p := parcel{Written: &m.written}
	if err := errors.Join(file.Truncate(0), m.allotNumbers(l, peer)); err != nil {
		return p, err
	}
	l.Meta.Serial++
	sum, at := sha256.New(), io.NewOffsetWriter(file, 0)
	err := r.site.WriteBundle(io.MultiWriter(at, sum), l, peer, m.head, peer.Replaces(p.Written), func(write func(wire.Section)) {
		if m.written.Lacks != 0 {
			for lacks := range l.Lacks(peer.ID) {
				write(lacks)
			}
		}
		m.body(&output{l: l, to: write, written: p.Written, afresh: m.afresh})
	})
	if err != nil {
		return p, err
	}
	p.Sum, p.Serial = [sha256.Size]byte(sum.Sum(nil)), l.Meta.Serial
	peer.Remember(p.Written)
	l.PutPeer(peer)
	r.christen(l, peer.Peer, &p, transport.Suffix)
	p.Size, err = at.Seek(0, io.SeekCurrent)
	return p, err
}

// christen names a bundle that has been written, and records it.
func (r *run) christen(l *ledger.Ledger, to wire.Peer, p *parcel, suffix string) {
	name := layout.Name(layout.Stem(l.Meta.Node.Name, to.Name), p.Serial, p.Sum, suffix)
	l.MarkWritten(name, p.Written)
	p.Name = r.box.Path(r.site.Outward(to.Name), name)
}
