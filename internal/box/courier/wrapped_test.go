package courier

import (
	"context"
	"io"
	"testing"

	"github.com/satchel-sync/satchel/transport"
)

// countingBox stands for a program's own wrapper around a box.
type countingBox struct {
	transport.Box
	puts int
}

func (b *countingBox) Put(ctx context.Context, name string, content *io.SectionReader) error {
	b.puts++
	return b.Box.Put(ctx, name, content)
}

func TestSettingsHoldThroughAWrapper(t *testing.T) {
	inner := onLink(t, newMemoryBox())
	inner.MaxSize = 100
	inner.Units = []string{"north"}
	wrapper := &countingBox{Box: inner}

	c, err := Of(t.Context(), wrapper, t.TempDir(), "")
	check(t, err)
	equal(t, "remote", c.Remote(), "true")
	equal(t, "serves another unit", c.Serves("south"), "false")
	check(t, c.Send(t.Context(), northBundle, section(noise(250)), nil))
	equal(t, "puts through the wrapper", wrapper.puts, "3")
	holdsWhole(t, c, noise(250))
}

func TestACourierIsItsOwnAndABareBoxGetsTheDefaults(t *testing.T) {
	inner := onDrive(t, newMemoryBox())
	same, err := Of(t.Context(), inner, t.TempDir(), "")
	check(t, err)
	equal(t, "the same courier", same == inner, "true")

	bare, err := Of(t.Context(), newMemoryBox(), t.TempDir(), "")
	check(t, err)
	equal(t, "largest file", bare.MaxSize, "4000000000")
}

// cachingBox keeps the first listing that succeeds.
type cachingBox struct {
	transport.Box
	listing *[]transport.Entry
}

func (b *cachingBox) List(ctx context.Context, folder string) ([]transport.Entry, error) {
	if b.listing == nil {
		entries, err := b.Box.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		b.listing = &entries
	}
	return *b.listing, nil
}

func TestAWrapperThatKeepsListingsStillShowsTheBundles(t *testing.T) {
	inner := onLink(t, newMemoryBox())
	check(t, inner.Send(t.Context(), northBundle, section(noise(250)), nil))
	c, err := Of(t.Context(), &cachingBox{Box: inner}, t.TempDir(), "")
	check(t, err)
	holdsWhole(t, c, noise(250))
}
