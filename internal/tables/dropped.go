package tables

import "github.com/satchel-sync/satchel/internal/store"

// DroppedEdits returns the edits that QGIS has dropped without telling its user.
func DroppedEdits(ts *Tables) []store.DroppedEdits {
	if ts.tx.Server() == nil {
		return nil
	}
	dropped, err := ts.tx.Server().DroppedEdits()
	ts.Fail(err)
	return dropped
}

// ForgetDroppedEdits clears their record.
func ForgetDroppedEdits(ts *Tables) error {
	if ts.tx.Server() == nil {
		return nil
	}
	return ts.tx.Server().ForgetDroppedEdits()
}
