package wire

import (
	"errors"
	"fmt"
)

// ErrInvalid is wrapped by every error that is the fault of the file itself,
// so that trying again with the same file cannot help.
var ErrInvalid = errors.New("invalid bundle")

// ErrDamaged wraps [ErrInvalid] for a file whose label or signature is broken, so
// that no node and no release will ever take it.
var ErrDamaged = fmt.Errorf("%w: damaged", ErrInvalid)

// invalidError wraps ErrInvalid or ErrDamaged, without repeating their words.
type invalidError struct {
	reason string
	kind   error
}

func (e invalidError) Error() string { return e.reason }
func (e invalidError) Unwrap() error { return e.kind }

func invalid(reason string) error { return invalidError{reason: reason, kind: ErrInvalid} }
func damaged(reason string) error { return invalidError{reason: reason, kind: ErrDamaged} }

func malformed(what string, cause error) error {
	return invalid(fmt.Sprintf("its %s cannot be read: %v", what, cause))
}

// ErrNoKey is returned by [NewReader] when none of the identities opens the bundle.
var ErrNoKey = invalid("it is encrypted to a key that this node does not have; " +
	"if the node's folder is from a backup, `satchel status` says what to do")
