// Package export writes a node's bundles to a box: a unit's edits for central,
// or central's answer for each unit.
package export

import (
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
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/replica"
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
	recipients, err := r.seal(ctx)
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
	if len(recipients) == 0 {
		return nil, nil
	}
	if len(recipients) == 1 {
		r.folder = s.Outward(recipients[0].Name).Unit
	}
	r.listed, err = r.box.Bundles(ctx, r.folder)
	if err != nil {
		return nil, err
	}
	for _, s := range r.strays {
		if err := r.sendStray(ctx, s); err != nil {
			return r.results, err
		}
	}
	for _, p := range recipients {
		if err := r.send(ctx, p.Peer); err != nil {
			return r.results, err
		}
	}
	for i := 0; r.files && r.box.CarriesFiles() && i < len(recipients); i++ {
		if err := r.sendFiles(ctx, recipients[i].Peer); err != nil {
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

func (r *run) seal(ctx context.Context) (recipients []*peers.Peer, err error) {
	err = r.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		if r.opts.Unit == "" {
			recipients = db.Peers.All()
		} else if !db.IsCentral() {
			return errors.New("only central writes to several units; leave out --unit")
		} else if p, err := db.Peers.Find(r.opts.Unit); err != nil {
			return err
		} else if recipients = []*peers.Peer{p}; p.Revoked {
			return fmt.Errorf("unit %s is revoked; `satchel unit reinvite` takes it back", p.Name)
		} else if db.Peers.Lapsed(p) {
			return fmt.Errorf("unit %s never answered its invite, which has expired; `satchel unit reinvite` writes another", p.Name)
		}
		recipients = slices.DeleteFunc(recipients, func(p *peers.Peer) bool { return p.Revoked || db.Peers.Lapsed(p) || !r.box.Serves(p.Name) })
		db.Prune()
		r.strays, r.files = r.findStrays(db), db.Meta.Files
		r.revoked = db.Peers.Revocations()
		_, err := orders.Seal(db)
		return err
	})
	return recipients, err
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
	var bundles []outgoing
	var imports uint64
	err = r.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		peer := db.Peers.Get(to.ID)
		bundles = r.groundwork(db, peer, waiting)
		m := protocol.Compose(db, r.site.Role(), peer, r.circumstances(db, peer, bundles))
		imports = peer.Imports
		if ifNeeded && !m.News && r.strays == nil {
			return nil
		}
		if i := slices.IndexFunc(waiting, func(p outgoing) bool { return p.newest && p.Content == m.Written.Content }); i >= 0 && ifNeeded {
			bundles = append(bundles, waiting[i])
			return nil
		}
		made, err := r.write(db, peer, m, file)
		bundles = append(bundles, made)
		return err
	})
	if err != nil || bundles == nil {
		return err
	}
	last := bundles[len(bundles)-1]
	if !last.waiting {
		if err := r.dispatch(ctx, to, last, file); err != nil {
			return err
		}
	}
	for _, p := range bundles {
		r.note(to, p)
	}
	return r.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Peers.Get(to.ID).Dispatched(*last.Written, imports)
		return nil
	})
}

func (r *run) circumstances(db *replica.DB, peer *peers.Peer, groundwork []outgoing) protocol.Circumstances {
	c := protocol.Circumstances{Head: r.site.Head(db, peer), Keys: r.site.Keys().Chain, RowsOnly: r.box.RowsOnly}
	c.Listens = !db.IsCentral() && r.site.Listens()
	if len(groundwork) > 0 {
		c.Waiting = groundwork[len(groundwork)-1].Written
	}
	return c
}

func (r *run) note(to wire.Peer, p outgoing) {
	if !slices.ContainsFunc(r.results, func(r Result) bool { return r.File == p.Name }) {
		r.results = append(r.results, Result{
			File: p.Name, To: to.Name, Waiting: p.waiting, Bytes: p.Size, Revisions: p.Revisions, Rows: p.Rows, Conflicts: p.Conflicts, Files: len(p.Files),
			SHA256: hex.EncodeToString(p.Sum[:]), Link: r.box.Link(p.Name),
		})
	}
}

func (r *run) write(db *replica.DB, peer *peers.Peer, m *protocol.Message, file *os.File) (outgoing, error) {
	p := outgoing{Written: &m.Written}
	if err := errors.Join(file.Truncate(0), r.site.Role().BeforeWriting(db, peer, m)); err != nil {
		return p, err
	}
	db.Meta.NextSerial()
	sum, at := sha256.New(), io.NewOffsetWriter(file, 0)
	err := r.site.WriteBundle(io.MultiWriter(at, sum), db, peer, m.Head, peer.Replaces(p.Written), func(write func(wire.Section)) {
		m.WriteSections(db, write)
	})
	if err != nil {
		return p, err
	}
	p.Sum, p.Serial = [sha256.Size]byte(sum.Sum(nil)), db.Meta.Serial
	peer.Remember(p.Written)
	r.name(db, peer.Peer, &p, transport.Suffix)
	p.Size, err = at.Seek(0, io.SeekCurrent)
	return p, err
}

// name names a bundle that has been written, and records it.
func (r *run) name(db *replica.DB, to wire.Peer, p *outgoing, suffix string) {
	name := layout.Name(layout.Stem(db.Meta.Node.Name, to.Name), p.Serial, p.Sum, suffix)
	db.Exchanges.MarkWritten(name, p.Written)
	p.Name = r.box.Path(r.site.Outward(to.Name), name)
}
