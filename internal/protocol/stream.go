package protocol

import (
	"errors"
	"io"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Stream reads a bundle's sections, looking one ahead. After an error it yields no more, so a caller may make several
// calls of [One] and [Each], and check [Stream.Failure] once.
type Stream struct {
	*wire.Reader
	// Orphaned says that the bundle has waited for something that both ends have lost, and is now to be judged
	// without it.
	Orphaned bool

	ahead wire.Section
	err   error
	// watch, if set, sees each section that is taken.
	watch func(wire.Section)
}

// One passes the next section to fn if it is a T, and reports whether it was and fn succeeded. An error from fn is
// kept as the stream's.
func One[T wire.Section](in *Stream, fn func(T) error) bool {
	if in.ahead == nil && in.err == nil {
		in.ahead, in.err = in.Next()
	}
	section, ok := in.ahead.(T)
	if !ok || in.err != nil {
		return false
	}
	in.ahead = nil
	if in.watch != nil {
		in.watch(section)
	}
	if err := fn(section); err != nil {
		in.err = err
		return false
	}
	return true
}

// Each passes sections to fn up to the first that is not a T, and returns how many it took without error.
func Each[T wire.Section](in *Stream, fn func(T) error) (n int) {
	for One(in, fn) {
		n++
	}
	return n
}

// Resume clears the stream's error, once the caller has dealt with it, so that reading can go on.
func (in *Stream) Resume() { in.err = nil }

// SkipRevision passes over the sections that belong to the [wire.Revision] that was just read.
func (in *Stream) SkipRevision() error {
	Each(in, func(*wire.Moves) error { return nil })
	Each(in, func(*wire.Meanings) error { return nil })
	Each(in, func(*wire.Replaced) error { return nil })
	Each(in, func(*wire.Block) error { return nil })
	Each(in, func(*wire.Conflict) error { return nil })
	return in.Failure()
}

// Failure returns the first error, if it is not the end of the bundle.
func (in *Stream) Failure() error {
	if errors.Is(in.err, io.EOF) {
		return nil
	}
	return in.err
}

// End returns the stream's error, or a [Refusal] if a section is left that no reader took.
func (in *Stream) End() error {
	if in.err == nil {
		return Refusal("its sections are out of order")
	}
	return in.Failure()
}
