package store

import (
	"context"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Editors is what is known of the other programs that have the database open.
type Editors struct {
	// None says that there is proven to be no such program.
	None bool
	// Sessions lists those that may have edits which they have yet to save.
	Sessions []Session
	// Hidden says that there may be more which cannot be seen, as behind a pooler or on another machine.
	Hidden bool
	// Cuts changes whenever a program has lost its connection. It is empty if that cannot happen, or cannot be told.
	Cuts string
}

// Session is one stay of an editing program in the database.
type Session struct {
	// Role identifies its login and its program, if the database has logins.
	Role string
	// ID tells it from the other sessions that are open.
	// It is a number if it stands for one process, and a word if for a sign that any may give.
	ID string
}

// Server is a database that editors reach through connections, which they can lose, and on which they cannot tell that a feature is gone.
type Server interface {
	// DroppedEdits returns those that nobody has seen to.
	DroppedEdits() ([]DroppedEdits, error)
	// SeeDroppedEdits records that a person has.
	SeeDroppedEdits() error
}

// DroppedEdits counts one login's saves of features that were gone from a layer.
type DroppedEdits struct {
	Layer wire.LayerID
	Login string
	Count int64
	// Last is in Unix seconds.
	Last int64
}

type allSaved struct{}

// AllSaved returns a context whose caller promises that no editor on this machine has unsaved edits. Those are then no [Session].
func AllSaved(ctx context.Context) context.Context { return context.WithValue(ctx, allSaved{}, true) }

// IsAllSaved reports whether ctx is from [AllSaved].
func IsAllSaved(ctx context.Context) bool { return ctx.Value(allSaved{}) != nil }
