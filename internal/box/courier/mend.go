package courier

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/parity"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Verified is a bundle whose signature holds.
type Verified struct {
	Label wire.Label
	// Sum is as from [wire.Verify], and Size is the file's.
	Sum  [sha256.Size]byte
	Size int64
	// Repair, unless it is empty, tells a person that the bundle had to be mended, and what to do.
	Repair string
}

// MayBeWhole reports whether the bundle has all its parts, or parity or copies that might make up for those that it lacks.
func (b Bundle) MayBeWhole() bool { return b.Whole() || b.parity != nil || b.namesakes != nil }

// Mend rebuilds a bundle in file, after it has failed for some cause. The signature is the only judge of the result. If there
// is none, the error wraps the cause, and says how much was lost.
func (c *Courier) Mend(ctx context.Context, b Bundle, file *os.File, cause error) (Verified, error) {
	if c.drive == nil || ctx.Err() != nil || errors.Is(cause, fs.ErrNotExist) {
		return Verified{}, cause
	}
	progress.From(ctx).Start("mending "+b.File(), 0)
	m := mending{file: file, copies: copiesOf(ctx, c.Box, slices.Concat(b.parts, b.namesakes))}
	var sides []parity.Copy
	for _, side := range b.parity[:min(len(b.parity), mostCopies)] {
		sides = append(sides, copiesOf(ctx, c.drive, side.parts)...)
	}
	for _, side := range sides[:min(len(sides), mostCopies)] {
		if done, err := m.byParity(ctx, side); done || err != nil {
			return m.Verified, err
		}
	}
	if done, err := m.byCopies(ctx); done || err != nil {
		return m.Verified, err
	}
	if m.loss == "" {
		return Verified{}, cause
	}
	return Verified{}, lossError{cause: cause, loss: m.loss}
}

type lossError struct {
	cause error
	loss  string
}

func (e lossError) Error() string { return e.cause.Error() + "; " + e.loss }
func (e lossError) Unwrap() error { return e.cause }

// Lack says what is missing of a bundle that is not whole. failure is that of an attempt to mend it, or nil.
func (b Bundle) Lack(failure error) string {
	words := fmt.Sprintf("its part from byte %d of %d is missing; bring all of its parts together", b.Present, b.Size)
	if e, tried := errors.AsType[lossError](failure); tried {
		return words + " (" + strings.TrimSuffix(e.loss, advice) + ")"
	}
	return words
}

// mending is one call of [Courier.Mend].
type mending struct {
	Verified
	file   *os.File
	copies []parity.Copy
	// loss says why parity did not help.
	loss string
}

const advice = "; the drive may be failing, so replace it"

func bytesIn(n int64) string { return humanize.Bytes(uint64(n)) }

func (m *mending) byParity(ctx context.Context, side parity.Copy) (done bool, _ error) {
	damage, err := parity.Mend(ctx, m.file, m.copies, side)
	lost := fmt.Sprintf("%s of its %s", bytesIn(damage.Lost), bytesIn(damage.Size))
	switch {
	case errors.Is(err, parity.ErrUnreadable):
		m.loss = cmp.Or(m.loss, "its parity is damaged too")
	case errors.Is(err, parity.ErrBeyond):
		m.loss = fmt.Sprintf("%s are damaged or missing, and its parity mends at most %s", lost, bytesIn(damage.Budget)) + advice
	case err != nil:
		return false, err
	case m.verifies(damage.Size):
		from := "its parity"
		if len(m.copies) > 1 {
			from = "its other copies and its parity"
		}
		m.Repair = lost + " were damaged or missing, and were rebuilt from " + from + advice
		return true, m.file.Truncate(m.Size)
	default:
		m.loss = cmp.Or(m.loss, "its parity does not mend it")
	}
	return false, nil
}

func (m *mending) byCopies(ctx context.Context) (done bool, err error) {
	var size, present int64
	for _, c := range m.copies {
		size, present = max(size, c.Size), present+c.Present
	}
	if len(m.copies) < 2 || size == 0 || size > present {
		return false, nil
	}
	if done, err = parity.Combine(ctx, m.file, m.copies, size, func() bool { return m.verifies(size) }); !done {
		return false, err
	}
	m.Repair = fmt.Sprintf("it was damaged, and was put together from %d copies", len(m.copies)) + advice
	return true, m.file.Truncate(size)
}

func (m *mending) verifies(size int64) bool {
	var err error
	m.Label, m.Sum, err = wire.Verify(io.NewSectionReader(m.file, 0, size))
	m.Size = size
	return err == nil
}

// mendLabel returns the true label of a bundle on a drive, given what reading it gave.
func (c *Courier) mendLabel(ctx context.Context, b Bundle, read wire.Label, cause error) (wire.Label, error) {
	// A damaged name would send the bundle past its recipient, so it is checked against the file's.
	if cause == nil {
		stem := layout.Stem(read.Keys.Owner().Name, read.To.Name)
		if b.parity == nil || strings.HasPrefix(nameOnDrive(b.Name), strings.ToLower(stem)) || c.verifies(ctx, b) {
			return read, nil
		}
	}
	file, remove, err := disk.Spool(c.spool).File()
	if err != nil {
		return read, err
	}
	defer remove()
	mended, err := c.Mend(ctx, b, file, cmp.Or(cause, wire.ErrDamaged))
	if err != nil && cause == nil {
		return read, nil
	}
	return mended.Label, err
}

func (c *Courier) verifies(ctx context.Context, b Bundle) bool {
	_, _, err := wire.Verify(io.NewSectionReader(remains{ctx: ctx, box: c, parts: b.parts}, 0, b.Present))
	return err == nil
}
