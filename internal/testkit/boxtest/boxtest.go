// Package boxtest is the suite that every [transport.Box] must pass.
package boxtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel-sync/satchel/transport"
)

// Run tests a kind of box. Each call of empty returns a new one that holds nothing.
func Run(t *testing.T, empty func(*testing.T) transport.Box) {
	run := func(name string, test func(subject)) {
		t.Run(name, func(t *testing.T) { test(subject{T: t, box: empty(t)}) })
	}
	run("round trip", roundTrip)
	run("put again", putAgain)
	run("gone", gone)
	run("failed put", failedPut)
	run("put under way", putUnderWay)
	run("cancelled", cancelled)
	run("names outside", namesOutside)
	run("at once", atOnce)
	run("from an offset", fromOffset)
	run("folders", folders)
	run("many", many)
}

// These are the names of two bundles.
const (
	a = "a" + transport.Suffix
	b = "北-to-central" + transport.Suffix
)

// tiny is the file that the tests put when any will do.
var tiny = file{name: a, content: "bundle"}

// subject is a box with the test that it is under.
type subject struct {
	*testing.T
	box transport.Box
}

type file struct{ name, content string }

func section(s string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(s), 0, int64(len(s)))
}

func (s subject) check(err error) {
	s.Helper()
	if err != nil {
		s.Error(err)
	}
}

func (s subject) put(f file) {
	s.Helper()
	s.check(s.box.Put(s.Context(), f.name, section(f.content)))
}

// holds checks that the box has these files and no others.
func (s subject) holds(want ...file) {
	s.Helper()
	entries, err := s.box.List(s.Context(), "")
	if err != nil || len(entries) != len(want) {
		s.Errorf("listed %v, %v; want %d bundles", entries, err, len(want))
	}
	for _, f := range want {
		if !slices.Contains(entries, transport.Entry{Name: f.name, Size: int64(len(f.content))}) {
			s.Errorf("%s of %d bytes is not in %v", f.name, len(f.content), entries)
		}
		r, err := s.box.Open(s.Context(), f.name, 0, 1<<30)
		s.check(err)
		if err != nil {
			continue
		}
		got, err := io.ReadAll(r)
		s.check(errors.Join(err, r.Close()))
		if string(got) != f.content {
			s.Errorf("%s came back changed", f.name)
		}
	}
}

func roundTrip(s subject) {
	s.holds()
	small := file{name: a, content: "\x00\r\n\xff"}
	large := file{name: b, content: strings.Repeat("0123456789", 300_000)}
	s.put(small)
	// Put must store all of the content, however much of it the caller has read.
	content := section(large.content)
	_, err := content.Seek(5, io.SeekStart)
	s.check(errors.Join(err, s.box.Put(s.Context(), b, content)))
	s.holds(small, large)
	s.check(s.box.Delete(s.Context(), a))
	s.holds(large)
}

// putAgain repeats a put, as a sender does that never heard whether the first succeeded.
func putAgain(s subject) {
	s.put(tiny)
	s.put(tiny)
	s.holds(tiny)
}

func gone(s subject) {
	s.put(tiny)
	s.check(s.box.Delete(s.Context(), a))
	s.check(s.box.Delete(s.Context(), a))
	if _, err := s.box.Open(s.Context(), a, 0, 1); !errors.Is(err, fs.ErrNotExist) {
		s.Errorf("opening a deleted bundle: %v", err)
	}
}

// midway is content that calls a function for each read of its second half.
type midway func() error

const midwaySize = 1 << 20

func (m midway) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > midwaySize/2 {
		if err := m(); err != nil {
			return 0, err
		}
	}
	clear(p)
	return len(p), nil
}

func failedPut(s subject) {
	s.put(tiny)
	for _, name := range []string{a, b} {
		broken := midway(func() error { return errors.New("the disk failed") })
		if s.box.Put(s.Context(), name, io.NewSectionReader(broken, 0, midwaySize)) == nil {
			s.Error("content that cannot be read was put")
		}
		if s.box.Put(s.Context(), name, io.NewSectionReader(strings.NewReader("short"), 0, 100)) == nil {
			s.Error("content that ends early was put")
		}
	}
	s.holds(tiny)
}

func putUnderWay(s subject) {
	var once sync.Once
	watched := midway(func() error {
		once.Do(func() { s.holds() })
		return nil
	})
	s.check(s.box.Put(s.Context(), a, io.NewSectionReader(watched, 0, midwaySize)))
	s.holds(file{name: a, content: strings.Repeat("\x00", midwaySize)})
}

func cancelled(s subject) {
	s.put(tiny)
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	// A short list that passed for a whole one would hide bundles.
	if _, err := s.box.List(ctx, ""); !errors.Is(err, context.Canceled) {
		s.Errorf("a cancelled listing: %v", err)
	}
	if err := s.box.Put(ctx, b, section("bundle")); !errors.Is(err, context.Canceled) {
		s.Errorf("a cancelled put: %v", err)
	}
	s.holds(tiny)
}

func namesOutside(s subject) {
	for _, name := range []string{"", "../" + a, "x/../../" + a} {
		_, openErr := s.box.Open(s.Context(), name, 0, 1)
		putErr := s.box.Put(s.Context(), name, section("bundle"))
		deleteErr := s.box.Delete(s.Context(), name)
		if openErr == nil || putErr == nil || deleteErr == nil {
			s.Errorf("the name %q is accepted", name)
		}
	}
	s.holds()
}

func atOnce(s subject) {
	var want []file
	var all sync.WaitGroup
	for i := range 8 {
		f := file{name: fmt.Sprint(i, transport.Suffix), content: strings.Repeat(fmt.Sprint(i), 10_000)}
		want = append(want, f)
		all.Go(func() {
			s.put(f)
			_, err := s.box.List(s.Context(), "")
			s.check(err)
		})
	}
	all.Wait()
	s.holds(want...)
}

func fromOffset(s subject) {
	s.put(file{name: a, content: "0123456789"})
	for _, offset := range []int64{0, 1, 9} {
		r, err := s.box.Open(s.Context(), a, offset, 4)
		if err != nil {
			s.Fatal(err)
		}
		got, err := io.ReadAll(r)
		s.check(errors.Join(err, r.Close()))
		if string(got) != "0123456789"[offset:min(offset+4, 10)] {
			s.Errorf("from %d: %q", offset, got)
		}
	}
}

func folders(s subject) {
	part := file{name: "süd/up/a+b & 100%.satchel.000000000000-of-9", content: "part"}
	other := file{name: "süd-2/down/" + a, content: "other"}
	s.put(part)
	s.put(other)
	s.holds(part, other)
	for folder, want := range map[string]int{"süd": 1, "süd/up": 1, "süd/down": 0, "none": 0} {
		got, err := s.box.List(s.Context(), folder)
		if err != nil || len(got) != want || want == 1 && got[0].Name != part.name {
			s.Errorf("in %s: %v, %v", folder, got, err)
		}
	}
}

// many puts more files than the 1,000 that S3 lists on one page.
func many(s subject) {
	const n = 1001
	for i := range n {
		s.put(file{name: fmt.Sprint(i, transport.Suffix), content: "x"})
	}
	if got, err := s.box.List(s.Context(), ""); err != nil || len(got) != n {
		s.Errorf("listed %d of %d: %v", len(got), n, err)
	}
}
