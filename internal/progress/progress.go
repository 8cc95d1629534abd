// Package progress lets long work tell a terminal how far it is, without every
// function in between knowing of one.
package progress

import "context"

// Watcher is told of work as it goes, on the goroutine that does it.
type Watcher interface {
	// Start begins a step, and ends the one before. A total of 0 is unknown.
	Start(step string, total int64)
	Add(done int64)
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
	return nobody{}
}

type nobody struct{}

func (nobody) Start(string, int64) {}
func (nobody) Add(int64)           {}
