package courier

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/transport"
)

const (
	kiB = 1 << 10
	// northBundle is the name of the bundle that most tests carry.
	northBundle = "north/up/a.satchel"
)

// memoryBox is a box that keeps its files in a map, and records how it is used.
type memoryBox struct {
	files map[string][]byte
	// puts and opens are the stretches that were asked for, including those that then failed.
	puts, opens []stretch
	deleted     []string
	// fault, if set, may fail a put or an open. Its argument counts those calls, from 1.
	fault func(call int) error
}

// stretch is a run of a bundle's bytes.
type stretch struct{ offset, length int64 }

func newMemoryBox() *memoryBox { return &memoryBox{files: map[string][]byte{}} }

// onDrive returns a courier that takes the box for a folder.
func onDrive(t *testing.T, box transport.Box) *Courier { return New(box, t.TempDir()) }

// onLink returns a courier that takes the box for a remote one.
func onLink(t *testing.T, box transport.Box) *Courier { return New(Routed(box, "link"), t.TempDir()) }

// failCall returns a fault that fails only the nth call.
func failCall(n int, err error) func(int) error {
	return func(call int) error {
		if call == n {
			return err
		}
		return nil
	}
}

func (b *memoryBox) failure() error {
	if b.fault == nil {
		return nil
	}
	return b.fault(len(b.puts) + len(b.opens))
}

func (b *memoryBox) names() []string { return slices.Sorted(maps.Keys(b.files)) }

// addPart stores the bytes of data from start up to end, as a part of the named bundle.
func (b *memoryBox) addPart(name string, data []byte, start, end int64) {
	b.files[layout.Part{Bundle: name, Offset: start, Total: int64(len(data))}.Name()] = data[start:end]
}

func (b *memoryBox) List(_ context.Context, folder string) (entries []transport.Entry, _ error) {
	for _, name := range b.names() {
		if folder == "" || strings.HasPrefix(name, folder+"/") {
			entries = append(entries, transport.Entry{Name: name, Size: int64(len(b.files[name]))})
		}
	}
	return entries, nil
}

func (b *memoryBox) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	part, _ := layout.PartOf(name)
	b.opens = append(b.opens, stretch{offset: part.Offset + offset, length: length})
	if err := b.failure(); err != nil {
		return nil, err
	}
	data, ok := b.files[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(data), offset, length)), nil
}

func (b *memoryBox) Put(_ context.Context, name string, content *io.SectionReader) error {
	part, _ := layout.PartOf(name)
	b.puts = append(b.puts, stretch{offset: part.Offset, length: content.Size()})
	if err := b.failure(); err != nil {
		return err
	}
	data, err := io.ReadAll(content)
	b.files[name] = data
	return err
}

func (b *memoryBox) Delete(_ context.Context, name string) error {
	b.deleted = append(b.deleted, name)
	delete(b.files, name)
	return nil
}

// noise returns bytes with no pattern, so that a part in the wrong place shows.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return data
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// equal compares a value, as fmt prints it, with the text that is wanted.
func equal(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func list(t *testing.T, c *Courier) []Bundle {
	t.Helper()
	bundles, err := c.Bundles(t.Context(), "")
	check(t, err)
	return bundles
}

func onlyBundle(t *testing.T, c *Courier) Bundle {
	t.Helper()
	bundles := list(t, c)
	if len(bundles) != 1 {
		t.Fatalf("the box holds %v, want one bundle", bundles)
	}
	return bundles[0]
}

func fetch(t *testing.T, c *Courier, b Bundle) ([]byte, error) {
	in, err := c.Fetch(t.Context(), b)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	return io.ReadAll(in)
}

// holdsWhole checks that the box's only bundle is whole, and reads back as want.
func holdsWhole(t *testing.T, c *Courier, want []byte) {
	t.Helper()
	b := onlyBundle(t, c)
	got, err := fetch(t, c, b)
	check(t, err)
	if !b.Whole() || !bytes.Equal(got, want) {
		t.Errorf("%d of %d bytes are present, and the %d that came back differ from those sent", b.Present, b.Size, len(got))
	}
}
