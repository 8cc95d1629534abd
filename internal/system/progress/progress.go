// Package progress lets long work tell a terminal how far it is, without every
// function in between knowing of one.
package progress

import (
	"context"
	"io"
)

// Watcher is told of work as it goes, on the goroutine that does it.
type Watcher interface {
	// Start begins a step, and ends the one before. A total of 0 is unknown.
	Start(step string, total int64)
	// Add reports that so much more of the step is done.
	Add(done int64)
}

// Witness is a watcher that wants to know which bundle is being applied, in case that kills the process.
type Witness interface {
	// Taking is given a bundle's name before that is applied, and "" afterwards.
	Taking(name string)
}

// Taking tells the watcher of ctx, if it is a [Witness].
func Taking(ctx context.Context, name string) {
	if w, ok := From(ctx).(Witness); ok {
		w.Taking(name)
	}
}

// Reader tells w of the bytes that are read from r.
func Reader(w Watcher, r io.Reader) io.Reader { return reader{watcher: w, in: r} }

type reader struct {
	watcher Watcher
	in      io.Reader
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	r.watcher.Add(int64(n))
	return n, err
}

type contextKey struct{}

// With returns a context whose work reports to w.
func With(ctx context.Context, w Watcher) context.Context {
	return context.WithValue(ctx, contextKey{}, w)
}

// From returns the watcher of ctx, or one that does nothing.
func From(ctx context.Context) Watcher {
	if w, ok := ctx.Value(contextKey{}).(Watcher); ok {
		return w
	}
	return silent{}
}

type silent struct{}

func (silent) Start(string, int64) {}
func (silent) Add(int64)           {}
