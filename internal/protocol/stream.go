package protocol

import (
	"errors"
	"io"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Stream reads a bundle's sections with one of look-ahead. Its first error sticks.
type Stream struct {
	*wire.Reader
	// Orphaned says that the bundle has waited in vain for something that both ends have lost, and is now to be judged without it.
	Orphaned bool

	ahead wire.Section
	err   error
	// watch, if set, sees each section that is taken.
	watch func(wire.Section)
}

// One gives fn the next section if it is a T, and reports whether that went well.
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

// Each gives fn the sections up to the first that is not a T.
func Each[T wire.Section](in *Stream, fn func(T) error) (n int) {
	for One(in, fn) {
		n++
	}
	return n
}

// Resume goes on after an error that a caller of [One] has dealt with.
func (in *Stream) Resume() { in.err = nil }

// SkipRevision passes over what follows a revision's head.
func (in *Stream) SkipRevision() error {
	Each(in, func(*wire.Moves) error { return nil })
	Each(in, func(*wire.Meanings) error { return nil })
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

// End checks that all was read.
func (in *Stream) End() error {
	if in.err == nil {
		return Refusal("its sections are out of order")
	}
	return in.Failure()
}
