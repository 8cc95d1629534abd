package courier

import (
	"context"
	"io"
	"slices"

	"github.com/satchel-sync/satchel/internal/box/parity"
	"github.com/satchel-sync/satchel/transport"
)

// mostCopies is how many copies of a bundle, and how many of its parity, are looked at.
const mostCopies = 8

// remains reads what a drive has left of a file: zeros stand for what is missing or cannot be read.
type remains struct {
	ctx   context.Context
	box   transport.Box
	parts []part
}

// ReadAt never fails.
func (r remains) ReadAt(p []byte, offset int64) (int, error) {
	r.fill(p, offset)
	return len(p), nil
}

func (r remains) fill(p []byte, offset int64) {
	clear(p)
	for _, f := range r.parts {
		from, to := max(offset, f.offset), min(offset+int64(len(p)), f.offset+f.Size)
		if from < to {
			r.readAround(f.Name, p[from-offset:to-offset], from-f.offset)
		}
	}
}

// readAround reads a stretch of a file, and goes on after each sector that the drive refuses.
func (r remains) readAround(name string, p []byte, offset int64) {
	const sector = 4096
	for len(p) > 0 {
		in, err := r.box.Open(r.ctx, name, offset, int64(len(p)))
		if err != nil {
			return
		}
		n, _ := io.ReadFull(in, p)
		_ = in.Close()
		next := min(int64(len(p)), int64(n)+sector-(offset+int64(n))%sector)
		clear(p[n:next])
		p, offset = p[next:], offset+next
	}
}

// copiesOf deals files out to copies, so that none has a byte twice. The first files go to the first copy.
func copiesOf(ctx context.Context, box transport.Box, files []part) (copies []parity.Copy) {
	var dealt [][]part
	for _, f := range files {
		overlaps := func(p part) bool { return p.offset < f.offset+f.Size && f.offset < p.offset+p.Size }
		i := slices.IndexFunc(dealt, func(parts []part) bool { return !slices.ContainsFunc(parts, overlaps) })
		switch {
		case i >= 0:
			dealt[i] = append(dealt[i], f)
		case len(dealt) < mostCopies:
			dealt = append(dealt, []part{f})
		}
	}
	for _, parts := range dealt {
		next := parity.Copy{Fill: remains{ctx: ctx, box: box, parts: parts}.fill}
		for _, p := range parts {
			next.Size, next.Present = max(next.Size, p.offset+p.Size), next.Present+p.Size
		}
		copies = append(copies, next)
	}
	return copies
}
