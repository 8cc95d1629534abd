package export

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/files/filedir"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A bundle of files is filled up to these, so that a cut or a bad sector costs little. A larger file goes alone.
const (
	driveLoad = 64e6
	linkLoad  = 2e6
	mostFiles = 1000
	chunkSize = 512 << 10
)

// consignment is the files that one run sends to one peer.
type consignment struct {
	*run
	to wire.Peer
	// done holds the files that are in the box, or cannot go this time.
	done map[wire.Sum]bool
	// room is what the budget leaves, once those that wait in the box are counted.
	room int64
}

// sendFiles puts in the box the files that a peer has not acknowledged, unless they are there.
func (r *run) sendFiles(ctx context.Context, to wire.Peer) error {
	if _, err := r.resume(ctx, to, true); err != nil {
		return err
	}
	c := consignment{run: r, to: to, done: map[wire.Sum]bool{}}
	if err := c.findWaiting(ctx); err != nil {
		return err
	}
	for {
		if more, err := c.next(ctx); err != nil || !more {
			return err
		}
	}
}

func (c *consignment) findWaiting(ctx context.Context) error {
	var waiting int64
	for _, b := range c.own(c.to, true) {
		p, stands := outgoing{Bundle: b, waiting: true}, false
		err := c.site.Do(ctx, store.Read, func(db *replica.DB) error {
			p.Written = db.Exchanges.Wrote(b.File())
			stands = b.Whole() && db.Exchanges.Stands(p.Written, db.Peers.Get(c.to.ID))
			return nil
		})
		if err != nil {
			return err
		}
		if !stands || c.damaged(ctx, p) {
			continue
		}
		c.note(c.to, p)
		waiting += p.Size
		for _, sum := range p.Files {
			c.done[sum] = true
		}
	}
	c.room = c.box.Left(c.site.Outward(c.to.Name))
	if c.box.FileBudget != 0 {
		c.room = min(c.room, c.box.FileBudget-waiting)
	}
	return nil
}

// choose returns the files of the next bundle.
func (c *consignment) choose(ctx context.Context, db *replica.DB) (load []files.Source, bytes int64) {
	// The margin is for the label and the framing, so that --max-size seldom has to cut.
	most := min(driveLoad, c.box.MaxSize-c.box.MaxSize/16-8e3)
	if c.box.Remote() {
		most = min(most, linkLoad)
	}
	for s := range db.Queue.Sources(c.to.ID, func(sum wire.Sum) bool { return c.done[sum] }) {
		switch {
		case c.box.Window && bytes == 0 && c.room == c.box.FileBudget:
		case bytes+s.Size > c.room:
			if s.Size > c.box.FileBudget && !c.box.Window && !c.site.Told(fmt.Sprint(s.Sum, c.box.Name, c.box.FileBudget)) {
				slog.WarnContext(ctx, "a file is larger than --file-budget, so it needs another way to travel", "file", s.Path)
			}
			continue
		case load != nil && bytes+s.Size > most || len(load) == mostFiles:
			return load, bytes
		}
		load, bytes = append(load, s), bytes+s.Size
	}
	return load, bytes
}

// next sends one bundle, and reports whether there may be more. It reads the files with the database free.
func (c *consignment) next(ctx context.Context) (more bool, err error) {
	var (
		load  []files.Source
		bytes int64
		peer  *peers.Peer
		head  wire.Head
		p     outgoing
	)
	err = c.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		load, bytes = c.choose(ctx, db)
		if load != nil {
			db.Meta.NextSerial()
			peer = db.Peers.Get(c.to.ID)
			head = c.site.Head(db, peer)
			p.Written = &peers.Written{To: peer.ID, Made: head.Made, Serial: db.Meta.Serial, Basis: db.Exchanges.FileBasis(peer)}
		}
		return nil
	})
	if err != nil || load == nil {
		return false, err
	}
	file, remove, err := c.site.Spool()
	if err != nil {
		return false, err
	}
	defer remove()
	progress.From(ctx).Start("packing files for "+c.to.Name, bytes)
	err = c.pack(ctx, file, &p, peer, head, load)
	if bad, ok := errors.AsType[unreadable](err); ok {
		c.done[bad.Sum] = true
		return true, c.site.Do(ctx, store.Seal, func(db *replica.DB) error {
			db.Files.Distrust(bad.Source)
			return nil
		})
	} else if err != nil {
		return false, err
	}
	for _, sum := range p.Files {
		c.done[sum] = true
	}
	c.room -= bytes
	c.box.Spend(c.site.Outward(c.to.Name), bytes)
	return true, c.post(ctx, p, file)
}

func (c *consignment) post(ctx context.Context, p outgoing, file *os.File) error {
	err := c.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		c.name(db, c.to, &p, layout.FilesSuffix)
		return nil
	})
	if err == nil {
		err = c.dispatch(ctx, c.to, p, file)
	}
	if err != nil {
		return err
	}
	c.note(c.to, p)
	return c.site.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Queue.MarkSent(p.To, p.Files)
		return nil
	})
}

// unreadable is a file that has changed or gone since the seal. The next seal deals with it.
type unreadable struct {
	error
	files.Source
}

func (c *consignment) pack(ctx context.Context, file *os.File, p *outgoing, peer *peers.Peer, head wire.Head, load []files.Source) error {
	from := c.site.Place().Open(nil)
	defer from.Close()
	sum, buffer := sha256.New(), make([]byte, chunkSize)
	err := c.site.WriteFiles(io.MultiWriter(file, sum), peer, p.Serial, head, func(w *wire.Writer) error {
		for _, s := range load {
			if err := packFile(ctx, w, from, s, buffer); err != nil {
				return err
			}
			p.Files = append(p.Files, s.Sum)
		}
		return nil
	})
	if err == nil {
		p.Sum = [sha256.Size]byte(sum.Sum(nil))
		p.Size, err = file.Seek(0, io.SeekCurrent)
	}
	return err
}

func packFile(ctx context.Context, w *wire.Writer, from *filedir.Dirs, s files.Source, buffer []byte) error {
	f, err := s.Read(from)
	if err != nil {
		return unreadable{error: err, Source: s}
	}
	defer func() { _ = f.Close() }()
	if err := w.Write(&wire.Attachment{Sum: s.Sum}); err != nil {
		return err
	}
	content := filedir.Checked(progress.Reader(progress.From(ctx), f), s.Sum)
	for ctx.Err() == nil {
		n, err := io.ReadFull(content, buffer)
		if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
			return unreadable{error: err, Source: s}
		} else if n == 0 {
			return nil
		}
		if err := w.Write(&wire.Chunk{Data: buffer[:n]}); err != nil {
			return err
		}
	}
	return ctx.Err()
}
