package store

import (
	"errors"
	"strconv"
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
