package courier

import (
	"bytes"
	"context"
	"io"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/satchel-sync/satchel/transport"
)

// worn is a drive with a file of ones, whose second sector cannot be read.
type worn struct{ transport.Box }

func (worn) Open(_ context.Context, _ string, offset, length int64) (io.ReadCloser, error) {
	if offset < 8192 {
		length = min(length, max(4096-offset, 0))
	}
	return io.NopCloser(io.MultiReader(bytes.NewReader(bytes.Repeat([]byte{1}, int(length))), iotest.ErrReader(syscall.EIO))), nil
}

func TestReadingGoesOnAfterABadSector(t *testing.T) {
	got := make([]byte, 20_000)
	remains{ctx: t.Context(), box: worn{}, parts: []part{{Entry: transport.Entry{Size: 15_000}}}}.fill(got, 100)
	want := bytes.Repeat([]byte{1}, 20_100)
	clear(want[4096:8192])
	clear(want[15_000:])
	if !bytes.Equal(got, want[100:]) {
		t.Errorf("%d bytes were read", bytes.Count(got, []byte{1}))
	}
}
