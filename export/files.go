package export

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/filedir"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// A bundle of files is kept small, so that a cut link or a bad sector costs little. A larger file goes alone.
const (
	driveLoad = 64e6 // the most bytes in a bundle on a drive
	linkLoad  = 2e6  // the most bytes in a bundle on a link
	mostFiles = 1000
	chunkSize = 512 << 10
)

// fileSender sends attachments and published files to one peer, during one run.
type fileSender struct {
	*run
	to wire.Peer
	// done holds the attachments that are in the box, or cannot go this time, and donePieces the pieces that are there.
	done, donePieces map[wire.Sum]bool
	// room is how many more bytes the budget allows, once the files that wait in the box are counted.
	room int64
}

// sendFiles puts in the box the files that a peer has not acknowledged, unless they are there.
func (r *run) sendFiles(ctx context.Context, to wire.Peer) error {
	if _, err := r.resume(ctx, to, true); err != nil {
		return err
	}
	c := fileSender{run: r, to: to, done: map[wire.Sum]bool{}, donePieces: map[wire.Sum]bool{}}
	if err := c.findWaiting(ctx); err != nil {
		return err
	}
	var owed []shelf.Owed
	err := r.dir.Do(ctx, store.Read, func(db *replica.DB) error {
		owed = db.Shelf.Owed(to.ID)
		return nil
	})
	// A project is small, and the rows' own files must not wait for a base map.
	small := slices.IndexFunc(owed, func(o shelf.Owed) bool { return o.Large })
	if small < 0 {
		small = len(owed)
	}
	if err == nil {
		err = c.sendPieces(ctx, owed[:small])
	}
	for more := true; more && err == nil; {
		more, err = c.next(ctx)
	}
	if err != nil {
		return err
	}
	return c.sendPieces(ctx, owed[small:])
}

// findWaiting finds the peer's files that are in the box already, and works out how much room is left.
func (c *fileSender) findWaiting(ctx context.Context) error {
	var waiting int64
	for _, b := range c.ownBundles(c.to, true) {
		p := outgoing{Bundle: b, waiting: true}
		stands := false
		err := c.dir.Do(ctx, store.Read, func(db *replica.DB) error {
			p.Written, p.imports = db.Exchanges.WrittenAs(b.File()), db.Peers.Get(c.to.ID).Imports
			stands = b.Whole() && db.Exchanges.StillUsable(p.Written, db.Peers.Get(c.to.ID))
			return nil
		})
		if err != nil {
			return err
		}
		if !stands || c.damaged(ctx, p) {
			continue
		}
		c.addResult(c.to, p)
		waiting += p.Size
		c.markDone(p)
	}
	c.room = c.box.Left(c.dir.Outward(c.to.Name))
	if c.box.FileBudget != 0 {
		c.room = min(c.room, c.box.FileBudget-waiting)
	}
	return nil
}

// largestLoad returns the most bytes of files that go in one bundle.
func (c *fileSender) largestLoad() int64 {
	// The margin is for the label and the framing, so that --max-size seldom has to cut.
	most := min(driveLoad, c.box.MaxSize-c.box.MaxSize/16-bundleMargin)
	if c.box.Remote() {
		most = min(most, linkLoad)
	}
	return most
}

// choose returns the files of the next bundle.
func (c *fileSender) choose(ctx context.Context, db *replica.DB) (load []files.Source, bytes int64) {
	most := c.largestLoad()
	var inBundle int64
	for s := range db.Queue.Sources(c.to.ID, func(sum wire.Sum) bool { return c.done[sum] }) {
		switch {
		case load == nil && c.takesAnySize():
		case !c.hasRoomFor(inBundle + framed(s.Size)):
			if c.neverHasRoomFor(framed(s.Size)) && !c.dir.Spool().Told(fmt.Sprint(s.Sum, c.box.Name, c.box.FileBudget)) {
				slog.WarnContext(ctx, "a file is larger than --file-budget, so it needs another way to travel", "file", s.Path)
			}
			continue
		case load != nil && bytes+s.Size > most || len(load) == mostFiles:
			return load, bytes
		}
		load = append(load, s)
		bytes += s.Size
		inBundle += framed(s.Size)
	}
	return load, bytes
}

// begin takes the next serial number for a bundle of files.
func (c *fileSender) begin(db *replica.DB) (p outgoing, peer *peers.Peer, head wire.Head) {
	db.Meta.NextSerial()
	peer = db.Peers.Get(c.to.ID)
	head = c.dir.Head(db, peer)
	p.Written = &peers.Written{To: peer.ID, Made: head.Made, Serial: db.Meta.Serial, Basis: db.Exchanges.FileBasis(peer)}
	return p, peer, head
}

// next sends one bundle, and reports whether there may be more. It holds no transaction while it reads the files.
func (c *fileSender) next(ctx context.Context) (more bool, err error) {
	var (
		load  []files.Source
		bytes int64
		peer  *peers.Peer
		head  wire.Head
		p     outgoing
	)
	err = c.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		load, bytes = c.choose(ctx, db)
		if load != nil {
			p, peer, head = c.begin(db)
		}
		return nil
	})
	if err != nil || load == nil {
		return false, err
	}
	file, remove, err := c.dir.Spool().File()
	if err != nil {
		return false, err
	}
	defer remove()
	progress.From(ctx).Start("packing files for "+c.to.Name, bytes)
	err = c.pack(file, &p, peer, head, func(w *wire.Writer) error { return c.packFiles(ctx, w, &p, load) })
	if bad, ok := errors.AsType[unreadable](err); ok {
		c.done[bad.Sum] = true
		return true, c.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
			db.Files.Distrust(bad.Source)
			return nil
		})
	} else if err != nil {
		return false, err
	}
	return true, c.post(ctx, p, file)
}

// markDone notes what a bundle in the box holds.
func (c *fileSender) markDone(p outgoing) {
	done := c.done
	if p.Published > 0 {
		done = c.donePieces
	}
	for _, sum := range p.Files {
		done[sum] = true
	}
}

// post names a packed bundle, puts it in the box, and records its files as sent.
func (c *fileSender) post(ctx context.Context, p outgoing, file *os.File) error {
	c.markDone(p)
	c.room -= p.Size
	c.box.Spend(c.dir.Outward(c.to.Name), p.Size)
	err := c.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		c.assignName(db, c.to, &p, layout.FilesSuffix)
		return nil
	})
	if err == nil {
		err = c.dispatch(ctx, c.to, p, file)
	}
	if err != nil {
		return err
	}
	c.addResult(c.to, p)
	if p.Published > 0 {
		return nil
	}
	return c.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Queue.MarkSent(p.To, p.Files)
		return nil
	})
}

// unreadable is a file that has changed or gone since the seal. The next seal deals with it.
type unreadable struct {
	error
	files.Source
}

// pack writes a bundle to file, with the sections that body gives it, and fills in p.
func (c *fileSender) pack(file *os.File, p *outgoing, peer *peers.Peer, head wire.Head, body func(*wire.Writer) error) error {
	sum := sha256.New()
	err := c.dir.WriteFiles(io.MultiWriter(file, sum), peer, p.Serial, head, body)
	if err == nil {
		p.Sum = [sha256.Size]byte(sum.Sum(nil))
		p.Size, err = file.Seek(0, io.SeekCurrent)
	}
	return err
}

func (c *fileSender) packFiles(ctx context.Context, w *wire.Writer, p *outgoing, load []files.Source) error {
	from := c.dir.Place().Open(nil)
	defer from.Close()
	buffer := make([]byte, chunkSize)
	for _, s := range load {
		if err := packFile(ctx, w, from, s, buffer); err != nil {
			return err
		}
		p.Files = append(p.Files, s.Sum)
	}
	return nil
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
		}
		if n == 0 {
			return nil
		}
		if err := w.Write(&wire.Chunk{Data: buffer[:n]}); err != nil {
			return err
		}
	}
	return ctx.Err()
}
