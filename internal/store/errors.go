package store

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/satchel-sync/satchel/internal/wire"
)

// RefusedError is a database's objection to a row, as opposed to a failure.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// UnfitError says why a table cannot be synced, and what to do about it.
type UnfitError struct {
	Reason string
	// Column, if set, is one that the table has lost.
	Column string
}

func (e *UnfitError) Error() string { return e.Reason }

// LostColumn is the error for a table that lacks one of its layer's columns.
func LostColumn(name string) error {
	return &UnfitError{Reason: "its column " + strconv.Quote(name) + " is gone or renamed; put it back", Column: name}
}

// LostKey is the error for a table that has the columns of its layer's key, but no longer as a key.
func LostKey(l *wire.Layer) error {
	key := Join(l.Key, ", ", func(_, i int) string { return l.Columns[i].Name })
	const reason = "its key is no longer %s; if each row still has its own value there, `satchel layer confirm %s` " +
		"makes that the key again, and `satchel layer discard %[2]s` also undoes the edits"
	return &UnfitError{Reason: fmt.Sprintf(reason, key, l.Name)}
}

// NoViewKey is the error for a view whose rows cannot be told apart.
func NoViewKey() error {
	return &UnfitError{Reason: "no column of it has a different value in every row; give the view one, called id"}
}

// RepeatedViewKey is the error for a view whose key no longer tells its rows apart.
func RepeatedViewKey(column string) error {
	return &UnfitError{Reason: "its key, " + strconv.Quote(column) + ", is empty or repeated in some rows; " +
		"mend the view, or remove the layer and add it again to have another column chosen"}
}

// Errors that callers act on.
var (
	ErrNoTable      = errors.New("no such table")
	ErrExists       = errors.New("the table exists")
	ErrInstalled    = errors.New("the database already belongs to a satchel node")
	ErrNotInstalled = errors.New("the database holds no satchel state")
	// ErrNeedsWrite asks for the transaction to be run again at [Write].
	ErrNeedsWrite = errors.New("the layers must be written")
	// ErrInUse says that rows cannot be renumbered until editors have closed the database.
	ErrInUse = errors.New("rows must be renumbered while another program has the GeoPackage open, " +
		"and an unsaved edit could land on the wrong feature; save, close the file in QGIS, and run this again")
)

// ErrLocked is wrapped by the error of a transaction that another program has kept waiting.
var ErrLocked = errors.New("locked")
