package tables

import "github.com/satchel-sync/satchel/internal/store"

// DroppedEdits returns the saved edits whose features were gone.
func DroppedEdits(ts *Tables) []store.DroppedEdits {
	if ts.tx.Server() == nil {
		return nil
	}
	dropped, err := ts.tx.Server().DroppedEdits()
	ts.Fail(err)
	return dropped
}

// SeeDroppedEdits records that a person has seen to them.
func SeeDroppedEdits(ts *Tables) error {
	if ts.tx.Server() == nil {
		return nil
	}
	return ts.tx.Server().SeeDroppedEdits()
}
