package export

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/publish"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/shelf"
	"github.com/satchel-sync/satchel/internal/shelf/pieces"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// pieceQueue encodes the pieces that a peer is owed, one ahead, since only a finished patch shows how large it is.
type pieceQueue struct {
	store   pieces.Store
	patcher pieces.Patcher
	// bases is room for those of one patch.
	bases bytes.Buffer
	owed  []shelf.Owed
	// next is owed[0] as it is sent, or nil if that is yet to be read.
	next *wire.Piece
}

// peek returns the next piece, or nil if none is left. It passes over those that the store lacks, which the next run
// reads again or, at central, an admin unit is still to send.
func (q *pieceQueue) peek() *wire.Piece {
	for q.next == nil && len(q.owed) > 0 {
		if q.next = q.encode(q.owed[0]); q.next == nil {
			q.pop()
		}
	}
	return q.next
}

func (q *pieceQueue) pop() { q.owed, q.next = q.owed[1:], nil }

// encode returns a piece as a patch if that saves much, and otherwise whole.
func (q *pieceQueue) encode(o shelf.Owed) *wire.Piece {
	data, err := q.store.Get(o.Sum)
	if err != nil {
		return nil
	}
	var used []wire.Sum
	q.bases.Reset()
	for _, sum := range o.Bases {
		if base, err := q.store.Get(sum); err == nil {
			used = append(used, sum)
			q.bases.Write(base)
		}
	}
	if used != nil {
		if patch, err := q.patcher.Patch(data, q.bases.Bytes()); err == nil && len(patch) < len(data)*3/4 {
			return &wire.Piece{Sum: o.Sum, Bases: used, Data: patch}
		}
	}
	return &wire.Piece{Sum: o.Sum, Data: data}
}

func cost(p *wire.Piece) int64 { return framed(int64(len(p.Data))) }

// sendPieces puts in the box, as far as the budget goes, those pieces of published files that are not there.
func (c *fileSender) sendPieces(ctx context.Context, owed []shelf.Owed) error {
	owed = slices.DeleteFunc(slices.Clone(owed), func(o shelf.Owed) bool { return c.donePieces[o.Sum] })
	q := &pieceQueue{store: publish.Store(c.dir), owed: owed}
	for next := q.peek(); next != nil; next = q.peek() {
		if c.hasRoomFor(cost(next)) || c.takesAnySize() {
			if err := c.sendLoad(ctx, q); err != nil {
				return err
			}
			continue
		}
		if c.neverHasRoomFor(cost(next)) && !c.dir.Spool().Told(fmt.Sprint(q.owed[0].Path, c.box.Name, c.box.FileBudget)) {
			slog.WarnContext(ctx, "a file's pieces are larger than --file-budget, so it needs another way to travel",
				"file", q.owed[0].Path)
		}
		return nil
	}
	return nil
}

// sendLoad sends one bundle with the queue's next pieces.
func (c *fileSender) sendLoad(ctx context.Context, q *pieceQueue) error {
	var (
		p    outgoing
		peer *peers.Peer
		head wire.Head
	)
	err := c.dir.Do(ctx, store.Seal, func(db *replica.DB) error {
		p, peer, head = c.begin(db)
		return nil
	})
	if err != nil {
		return err
	}
	file, remove, err := c.dir.Spool().File()
	if err != nil {
		return err
	}
	defer remove()
	most := min(c.largestLoad(), c.room-bundleMargin)
	var bytes int64
	paths := map[string]bool{}
	progress.From(ctx).Start("packing "+q.owed[0].Path+" for "+c.to.Name, 0)
	err = c.pack(file, &p, peer, head, func(w *wire.Writer) error {
		for next := q.peek(); next != nil && ctx.Err() == nil; next = q.peek() {
			if bytes > 0 && bytes+cost(next) > most || len(p.Files) == mostFiles {
				break
			}
			if err := w.Write(next); err != nil {
				return err
			}
			progress.From(ctx).Add(cost(next))
			bytes += cost(next)
			paths[q.owed[0].Path] = true
			p.Files, p.Bases = append(p.Files, next.Sum), append(p.Bases, next.Bases...)
			q.pop()
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	p.Published = len(paths)
	return c.post(ctx, p, file)
}
