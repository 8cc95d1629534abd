// Package wire is the format of a bundle: its values, sections, keys and bytes. It knows no database and no network.
//
// To learn whom a file is from and for, call [ReadLabel]; to check it, [Verify]; to read it with the
// recipient's key, [NewReader]; and to write one, [NewWriter]. docs/format.md specifies the bytes.
// The public package bundle shows programs the part of this that is promised to them.
package wire

import (
	"errors"
	"fmt"
)

// Limits on what a bundle may hold. Writers and readers both enforce them.
const (
	// MaxColumns is the most columns in a layer.
	MaxColumns = 2000
	// MaxRow is the most bytes of text, blobs and geometry in one row.
	MaxRow = 32 << 20
	// MaxRevisions is the most revisions in one bundle.
	MaxRevisions = 100_000
	// MaxSpliced is the most bytes of geometry that the splices in a unit's bundle stand for.
	MaxSpliced = 1 << 30

	maxLabel = 16 << 10
	// A payload may be up to freeBytes, and maxRatio times its file's size more.
	freeBytes  = 64 << 20
	maxRatio   = 200
	maxRows    = 8192
	maxCells   = 1 << 17
	maxItems   = 1 << 17
	maxNesting = 16
	window     = 8 << 20
	// blockBytes is the size at which a block is closed.
	blockBytes = 1 << 20
)

// ErrInvalid is wrapped by every error that is the fault of the file itself,
// so that trying again with the same file cannot help.
var ErrInvalid = errors.New("invalid bundle")

// ErrDamaged wraps [ErrInvalid] for a file whose label or signature is broken, so
// that no node and no release will ever take it.
var ErrDamaged = fmt.Errorf("%w: damaged", ErrInvalid)

type invalidError struct {
	reason string
	kind   error
}

func (e invalidError) Error() string { return e.reason }
func (e invalidError) Unwrap() error { return e.kind }

func invalid(reason string) error { return invalidError{reason, ErrInvalid} }
func damaged(reason string) error { return invalidError{reason, ErrDamaged} }

func malformed(what string, cause error) error {
	return invalid(fmt.Sprintf("its %s cannot be read: %v", what, cause))
}
