// Package export writes a node's bundles to a box: a unit's edits for central,
// or central's answer for each unit.
package export

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/internal/store"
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
	// Waiting says that the bundle was in the box already, and was not written again.
	Waiting   bool  `json:"waiting,omitempty"`
	Bytes     int64 `json:"bytes"`
	Revisions int   `json:"revisions"`
	Rows      int64 `json:"rows"`
	Conflicts int   `json:"conflicts"`
	// Recovered marks a bundle of edits that the database lost when an older
	// copy took its place. They come from the node's folder, and are not counted.
	Recovered bool `json:"recovered,omitempty"`
}

// Run seals what editors have changed, and writes the bundles. A failure loses
// nothing: the next run writes all that is still unacknowledged. The results
// are those of the bundles written before any error.
func Run(ctx context.Context, n *node.Node, box transport.Box, opts Options) (results []Result, err error) {
	r := run{site: (*site.Site)(n), box: box, opts: opts}
	ctx, release, err := r.site.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if opts.IfNeeded {
		if r.waiting, err = box.List(ctx); err != nil {
			return nil, err
		}
	}
	peers, err := r.seal(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range r.strays {
		result, err := r.sendStray(ctx, s)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	for _, p := range peers {
		result, err := r.send(ctx, p.ID)
		if err != nil {
			return results, err
		}
		if result.File != "" {
			results = append(results, result)
		}
	}
	return results, nil
}

type run struct {
	site    *site.Site
	box     transport.Box
	opts    Options
	waiting []transport.Entry
	strays  []stray
}

func (r *run) seal(ctx context.Context) (peers []*ledger.Peer, err error) {
	err = r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		if peers = l.Peers(); r.opts.Unit != "" && l.IsCentral() {
			p, err := l.FindPeer(r.opts.Unit)
			if err != nil {
				return err
			}
			if peers = []*ledger.Peer{p}; p.Revoked {
				return fmt.Errorf("unit %s is revoked; `satchel unit reinvite` takes it back", p.Name)
			}
		}
		peers = slices.DeleteFunc(peers, func(p *ledger.Peer) bool { return p.Revoked })
		l.Prune()
		r.strays = r.findStrays(l)
		_, err := l.Seal()
		return err
	})
	return peers, err
}

// send makes one peer's bundle. What the bundle promises is committed before it
// leaves; that it has left, only afterwards.
func (r *run) send(ctx context.Context, to bundle.NodeID) (result Result, err error) {
	file, remove, err := r.site.Spool()
	if err != nil {
		return result, err
	}
	defer remove()
	var written *ledger.Written
	err = r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) (err error) {
		result, written = Result{}, nil
		peer := l.Peer(to)
		m := compose(l, r.site, peer)
		if r.opts.IfNeeded && !m.news && r.strays == nil {
			return nil
		}
		if result, written = r.findEqual(ctx, l, peer, m); written != nil {
			return nil
		}
		written = &m.written
		result, err = r.write(l, peer, m, file)
		return err
	})
	if err != nil || written == nil {
		return Result{}, err
	}
	if !result.Waiting {
		if err := r.box.Put(ctx, result.File, io.NewSectionReader(file, 0, result.Bytes)); err != nil {
			return Result{}, err
		}
	}
	return result, r.site.Do(ctx, store.Seal, func(l *ledger.Ledger) error {
		peer := l.Peer(to)
		peer.Owed, peer.Sent = false, *written
		l.PutPeer(peer)
		return nil
	})
}

// findEqual looks in the box for an intact bundle that says what m would. A
// damaged one must not count, or it would never be replaced.
func (r *run) findEqual(ctx context.Context, l *ledger.Ledger, peer *ledger.Peer, m *message) (Result, *ledger.Written) {
	for _, e := range r.waiting {
		if !strings.HasPrefix(e.Name, stem(l, peer)) {
			continue
		}
		if w := l.Wrote(e.Name); w != nil && w.To == peer.ID && w.Content == m.written.Content {
			if f, err := r.box.Open(ctx, e.Name); err == nil {
				sum := sha256.New()
				_, err := io.Copy(sum, f)
				if errors.Join(err, f.Close()) == nil && [sha256.Size]byte(sum.Sum(nil)) == w.Sum {
					return Result{File: e.Name, To: peer.Name, Waiting: true, Bytes: e.Size}, w
				}
			}
		}
	}
	return Result{}, nil
}

// stem starts a bundle's file name. Windows reserves some names before a dot.
func stem(l *ledger.Ledger, to *ledger.Peer) string {
	return strings.ReplaceAll(l.Meta.Node.Name+"-to-"+to.Name+"-", ".", "_")
}

func (r *run) write(l *ledger.Ledger, peer *ledger.Peer, m *message, file *os.File) (Result, error) {
	if err := file.Truncate(0); err != nil {
		return Result{}, err
	}
	l.Meta.Serial++
	sum, at := sha256.New(), io.NewOffsetWriter(file, 0)
	out := &output{l: l, result: Result{To: peer.Name}}
	err := r.site.WriteBundle(io.MultiWriter(at, sum), l, peer, m.head, func(write func(bundle.Section)) {
		out.to = write
		m.body(out)
	})
	if err != nil {
		return Result{}, err
	}
	m.written.Sum = [sha256.Size]byte(sum.Sum(nil))
	out.result.File = fmt.Sprintf("%s%06d-%x%s", stem(l, peer), l.Meta.Serial, m.written.Sum[:4], transport.Suffix)
	l.MarkWritten(out.result.File, &m.written)
	out.result.Bytes, err = at.Seek(0, io.SeekCurrent)
	return out.result, err
}
