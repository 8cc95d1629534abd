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
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/query"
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
	// Note is kept with the edits, and shown in the history here and at central.
	Note string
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
	// Files counts attachments, or the published files that it has pieces of. A bundle that has any has no rows.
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
	d := (*nodedir.Dir)(n)
	c, err := d.Courier(ctx, box)
	if err != nil {
		return nil, err
	}
	r := run{dir: d, box: c, opts: opts}
	ctx, release, err := d.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer r.box.Visit()()
	if err := n.History().Note(ctx, opts.Note); err != nil {
		return nil, err
	}
	recipients, err := r.prepare(ctx)
	if err == nil && r.tend {
		if err = publish.Tend(ctx, d); err == nil {
			recipients, err = r.prepare(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	// Work for one unit on a link keeps to that unit's folder.
	if opts.Unit == "" || !r.box.Remote() {
		defer func() {
			if err == nil {
				err = d.PostRevocations(ctx, r.box, r.revoked)
			}
		}()
	}
	if len(recipients) == 0 {
		return nil, nil
	}
	if len(recipients) == 1 {
		r.folder = d.Outward(recipients[0].Name).Unit
	}
	r.listed, err = r.box.Bundles(ctx, r.folder)
	if err != nil {
		return nil, err
	}
	for _, stray := range r.strays {
		if err := r.sendStray(ctx, stray); err != nil {
			return r.results, err
		}
	}
	// A query can take some time, which no other unit is to wait for.
	asking := r.asking
	for _, p := range recipients {
		if slices.Contains(asking, p.ID) {
			continue
		}
		if err := r.send(ctx, p.Peer); err != nil {
			return r.results, err
		}
	}
	for _, unit := range asking {
		if recipients, err = r.answerQueries(ctx, unit); err != nil {
			return r.results, err
		}
	}
	if !r.files || !r.box.CarriesFiles() {
		return r.results, nil
	}
	for _, p := range recipients {
		if err := r.sendFiles(ctx, p.Peer); err != nil {
			return r.results, err
		}
	}
	return r.results, nil
}

// run is one call of Run.
type run struct {
	dir  *nodedir.Dir
	box  *courier.Courier
	opts Options
	// listed is what the box holds in folder, or in all if that is empty.
	folder  string
	listed  []courier.Bundle
	strays  []stray
	revoked revoked.List
	results []Result
	// files says that the node has attachments or published files, and tend that those or its project need looking at.
	files, tend bool
	// asking lists the units whose queries wait for this node.
	asking []wire.NodeID
}

// prepare seals the editors' changes, prunes old history, and returns the peers to write to.
func (r *run) prepare(ctx context.Context) (recipients []*peers.Peer, err error) {
	err = r.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		var err error
		recipients, err = r.chooseRecipients(db)
		if err != nil {
			return err
		}
		recipients = slices.DeleteFunc(recipients, func(p *peers.Peer) bool {
			return p.Revoked || db.Peers.Lapsed(p) || !r.box.Serves(p.Name)
		})
		db.Prune()
		r.asking = nil
		for _, p := range recipients {
			if db.IsCentral() && db.Queries.Waiting(p.ID) != nil {
				r.asking = append(r.asking, p.ID)
			}
		}
		r.strays = r.findStrays(db)
		r.files = db.Meta.Files || db.Meta.Shelf
		r.tend = publish.Due(r.dir, db)
		r.revoked = db.Peers.Revocations()
		_, err = orders.Seal(db)
		return err
	})
	return recipients, err
}

// answerQueries works out a unit's replies, and sends its bundle. Other runs may use the node and the box meanwhile, and
// may revoke any unit. So it reads both again, and returns the peers that are left to write to.
func (r *run) answerQueries(ctx context.Context, unit wire.NodeID) (recipients []*peers.Peer, err error) {
	if err := r.dir.Unlocked(ctx, func() error { return query.Answer(ctx, r.dir, unit) }); err != nil {
		return nil, err
	}
	if recipients, err = r.prepare(ctx); err != nil {
		return nil, err
	}
	if r.listed, err = r.box.Bundles(ctx, r.folder); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(recipients, func(p *peers.Peer) bool { return p.ID == unit }); at >= 0 {
		err = r.send(ctx, recipients[at].Peer)
	}
	return recipients, err
}

// chooseRecipients returns every peer, or only the unit that the options name.
func (r *run) chooseRecipients(db *replica.DB) ([]*peers.Peer, error) {
	if r.opts.Unit == "" {
		return db.Peers.All(), nil
	}
	if !db.IsCentral() {
		return nil, errors.New("only central writes to several units; leave out --unit")
	}
	p, err := db.Peers.Find(r.opts.Unit)
	switch {
	case err != nil:
		return nil, err
	case p.Revoked:
		return nil, fmt.Errorf("unit %s is revoked; `satchel unit reinvite` takes it back", p.Name)
	case db.Peers.Lapsed(p):
		return nil, fmt.Errorf("unit %s never answered its invite, which has expired; "+
			"`satchel unit reinvite` writes another", p.Name)
	}
	return []*peers.Peer{p}, nil
}

// send writes one peer's bundle of rows, and puts it in the box. It commits what the bundle says before the bundle
// leaves, and records that it has left only afterwards.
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
	file, remove, err := r.dir.Spool().File()
	if err != nil {
		return err
	}
	defer remove()
	var bundles []outgoing
	var imports uint64
	err = r.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		peer := db.Peers.Get(to.ID)
		bundles = r.waitingChain(db, peer, waiting)
		publish.Offer(r.dir, db, peer)
		m := protocol.Compose(db, r.dir.Role(), peer, r.circumstances(db, peer, bundles))
		imports = peer.Imports
		if ifNeeded && !m.News && r.strays == nil {
			return nil
		}
		isEqual := func(p outgoing) bool { return p.newest && p.Content == m.Written.Content }
		if i := slices.IndexFunc(waiting, isEqual); i >= 0 && ifNeeded {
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
		r.addResult(to, p)
	}
	return r.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Peers.Get(to.ID).Dispatched(*last.Written, imports)
		return nil
	})
}

// circumstances returns what the protocol must know of the node and the box to compose a message for peer.
func (r *run) circumstances(db *replica.DB, peer *peers.Peer, chain []outgoing) protocol.Circumstances {
	c := protocol.Circumstances{Head: r.dir.Head(db, peer), Keys: r.dir.Keys().Chain, RowsOnly: r.box.RowsOnly}
	c.Listens = !db.IsCentral() && r.dir.Listens()
	if len(chain) > 0 {
		c.Waiting = chain[len(chain)-1].Written
	}
	return c
}

// addResult reports a bundle, unless it has been reported already.
func (r *run) addResult(to wire.Peer, p outgoing) {
	if !slices.ContainsFunc(r.results, func(r Result) bool { return r.File == p.Name }) {
		r.results = append(r.results, Result{
			File:      p.Name,
			To:        to.Name,
			Waiting:   p.waiting,
			Bytes:     p.Size,
			Revisions: p.Revisions,
			Rows:      p.Rows,
			Conflicts: p.Conflicts,
			Files:     cmp.Or(p.Published, len(p.Files)),
			SHA256:    hex.EncodeToString(p.Sum[:]),
			Link:      r.box.Link(p.Name),
		})
	}
}

// write writes a message to file as a bundle, under the next serial number.
func (r *run) write(db *replica.DB, peer *peers.Peer, m *protocol.Message, file *os.File) (outgoing, error) {
	p := outgoing{Written: &m.Written}
	if err := errors.Join(file.Truncate(0), r.dir.Role().BeforeWriting(db, peer, m)); err != nil {
		return p, err
	}
	db.Meta.NextSerial()
	sum := sha256.New()
	at := io.NewOffsetWriter(file, 0)
	err := r.dir.WriteBundle(io.MultiWriter(at, sum), db, nodedir.RowBundle{
		To:       peer,
		Head:     m.Head,
		Replaces: peer.Replaces(p.Written),
		// A stick takes bytes faster than they can be saved, and what follows a first load is small or in a hurry.
		Thorough: m.Afresh && r.box.Remote(),
		Sections: func(write func(wire.Section)) { m.WriteSections(db, write) },
	})
	if err != nil {
		return p, err
	}
	p.Sum = [sha256.Size]byte(sum.Sum(nil))
	p.Serial = db.Meta.Serial
	peer.Remember(p.Written)
	r.assignName(db, peer.Peer, &p, transport.Suffix)
	p.Size, err = at.Seek(0, io.SeekCurrent)
	return p, err
}

// assignName gives a bundle that has been written its name in the box, and records it.
func (r *run) assignName(db *replica.DB, to wire.Peer, p *outgoing, suffix string) {
	name := layout.Name(layout.Stem(db.Meta.Node.Name, to.Name), p.Serial, p.Sum, suffix)
	db.Exchanges.MarkWritten(name, p.Written)
	p.Name = r.box.Path(r.dir.Outward(to.Name), name)
}
