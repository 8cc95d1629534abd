package store

import "context"

// Editors says whether other programs have the database open.
type Editors int

const (
	// UnknownEditors means that nothing is proven.
	UnknownEditors Editors = iota
	// NoEditor means that no program has it open.
	NoEditor
	// OpenEditor means that one is editing it, and may have edits that it has yet to save.
	OpenEditor
)

type allSaved struct{}

// AllSaved returns a context whose caller promises that no editor has unsaved edits. Its transactions never report an [OpenEditor].
func AllSaved(ctx context.Context) context.Context { return context.WithValue(ctx, allSaved{}, true) }

// IsAllSaved reports whether ctx is from [AllSaved].
func IsAllSaved(ctx context.Context) bool { return ctx.Value(allSaved{}) != nil }
