package filedir

import (
	"crypto/sha256"
	"errors"
	"io"

	"github.com/satchel-sync/satchel/internal/wire"
)

// ErrChanged says that a file's content is not what it was taken for.
var ErrChanged = errors.New("the file has changed")

// Checked returns a reader that fails with [ErrChanged] at its end, unless r held sum.
func Checked(r io.Reader, sum wire.Sum) io.Reader {
	h := sha256.New()
	return io.MultiReader(io.TeeReader(r, h), atEnd(func() error {
		if wire.Sum(h.Sum(nil)) != sum {
			return ErrChanged
		}
		return io.EOF
	}))
}

// atEnd is a reader that has no bytes, and returns the function's error.
type atEnd func() error

func (f atEnd) Read([]byte) (int, error) { return 0, f() }
