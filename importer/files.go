package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/protocol"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/wire"
)

// spendBudget takes a bundle of files out of a link's budget, and reports whether there was room for it.
func (r *run) spendBudget(a arrival) bool {
	if !r.box.Remote() {
		return true
	}
	route, bytes := layout.RouteOf(a.Name), r.box.Unfetched(a.Bundle)
	if bytes > r.box.Left(route) && !r.box.Window {
		return false
	}
	r.box.Spend(route, bytes)
	return true
}

// fetchAhead spends what is left of the budgets on bundles that had no room. So one that is larger crosses over several visits.
func (r *run) fetchAhead(ctx context.Context, waiting []arrival) error {
	for _, a := range waiting {
		route := layout.RouteOf(a.Name)
		left := r.box.Left(route)
		if left <= 0 || r.dry {
			continue
		}
		r.box.Spend(route, left)
		// Its sender may have replaced it meanwhile.
		if err := r.box.FetchSome(ctx, a.Bundle, left); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return boxFailure{err}
		}
		if !r.dir.Spool().Told(fmt.Sprint(a.Name, r.box.FileBudget)) {
			slog.WarnContext(ctx, "--file-budget leaves the rest of a bundle of files for later visits", "file", a.Name, "bytes", a.Size)
		}
	}
	return nil
}

// takeFiles unpacks a bundle of files into the inbox, and holds no transaction meanwhile. Files are known by their
// sums alone, so they may come before their rows, or twice.
func (r *run) takeFiles(ctx context.Context, file io.Reader, label wire.Label) (result Result, err error) {
	result = Result{From: label.Keys.Owner().Name, Outcome: Applied}
	var stock *pieces.Stock
	var publishes bool
	err = r.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		stock = publish.Stock(r.dir, db)
		sender, standing, err := protocol.CheckSender(db, label)
		publishes = sender != nil && (sender.Admin || !db.IsCentral())
		if err == nil && standing == peers.Superseded {
			result.Outcome = Outdated
			result.Reason = "its sender has changed its key since, and sends these files again"
		} else if err == nil && standing != peers.Admitted {
			err = protocol.Objection(db, standing, label)
		}
		return err
	})
	if err != nil || result.Outcome == Outdated {
		return result, err
	}
	got := &piecesIn{stock: stock, allowed: publishes, dry: r.dry, fresh: map[wire.Sum]bool{}}
	sums, fresh, err := r.unpack(ctx, file, got)
	result.Files = len(fresh) + min(len(got.fresh), 1)
	if err != nil || r.dry {
		return result, err
	}
	err = r.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		result.Files = len(fresh) + got.countFiles(db, label.Keys.Owner().ID)
		publish.Distrust(r.dir, db, stock)
		r.tend = r.tend || db.Meta.Shelf
		for sum, source := range db.Files.Locate(sums) {
			if source.Path == (filedir.Path{}) {
				continue
			}
			db.Files.Place.Inbox.Remove(sum)
			if fresh[sum] {
				result.Files--
			}
		}
		db.Files.Received(sums)
		peer := db.Peers.Get(label.Keys.Owner().ID)
		peer.Owe()
		peer.StartImport()
		peer.HeardFrom()
		return nil
	})
	if result.Files == 0 {
		result.Outcome = Repeat
	}
	return result, err
}

// unpack returns the bundle's files, and those of them that were not in the inbox. It passes its pieces to got.
func (r *run) unpack(ctx context.Context, file io.Reader, got *piecesIn) (sums []wire.Sum, fresh map[wire.Sum]bool, err error) {
	reader, err := wire.NewReader(file, r.dir.Keys().Decrypters())
	if err != nil {
		return nil, nil, err
	}
	defer reader.Close()
	in := &protocol.Stream{Reader: reader}
	inbox := r.dir.Place().Inbox
	fresh = map[wire.Sum]bool{}
	protocol.Each(in, func(a *wire.Attachment) (err error) {
		content := &chunks{in: in}
		sums = append(sums, a.Sum)
		if inbox.Stat(a.Sum) == nil {
			fresh[a.Sum] = true
		}
		if r.dry {
			_, err = io.Copy(io.Discard, filedir.Checked(content, a.Sum))
		} else {
			err = inbox.Write(a.Sum, content)
		}
		if errors.Is(err, filedir.ErrChanged) {
			return protocol.Refusal("a file in it does not match its sum")
		}
		return errors.Join(err, ctx.Err())
	})
	protocol.Each(in, func(p *wire.Piece) error { return errors.Join(got.take(p), ctx.Err()) })
	return sums, fresh, in.End()
}

// chunks reads one file of a bundle.
type chunks struct {
	in   *protocol.Stream
	rest []byte
}

func (c *chunks) Read(p []byte) (int, error) {
	for len(c.rest) == 0 {
		more := protocol.One(c.in, func(s *wire.Chunk) error {
			c.rest = s.Data
			return nil
		})
		if err := c.in.Failure(); err != nil {
			return 0, err
		}
		if !more {
			return 0, io.EOF
		}
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}
