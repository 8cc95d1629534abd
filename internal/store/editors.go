package store

import "context"

// Editors is what is known of the other programs that have the database open.
type Editors struct {
	// None says that there is proven to be no such program.
	None bool
	// Sessions lists those that may have edits which they have yet to save.
	Sessions []Session
	// Hidden says that there may be more which cannot be seen, as behind a pooler or on another machine.
	Hidden bool
}

// Session is one stay of an editing program in the database.
type Session struct {
	// Role identifies its login and its program, if the database has logins.
	Role string
	// ID tells it from the other sessions that are open.
	// It is a number if it stands for one process, and a word if for a sign that any may give.
	ID string
}

type allSaved struct{}

// AllSaved returns a context whose caller promises that no editor on this machine has unsaved edits. Those are then no [Session].
func AllSaved(ctx context.Context) context.Context { return context.WithValue(ctx, allSaved{}, true) }

// IsAllSaved reports whether ctx is from [AllSaved].
func IsAllSaved(ctx context.Context) bool { return ctx.Value(allSaved{}) != nil }
