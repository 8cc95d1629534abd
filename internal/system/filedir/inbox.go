package filedir

import (
	"encoding/hex"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Inbox is the folder in which attachments wait that have arrived and have no place yet. Each is
// named by its sum.
type Inbox string

// Path returns where a file is.
func (in Inbox) Path(sum wire.Sum) string {
	return filepath.Join(string(in), hex.EncodeToString(sum[:]))
}

// Stat describes a file, or returns nil.
func (in Inbox) Stat(sum wire.Sum) fs.FileInfo {
	info, _ := os.Stat(in.Path(sum))
	return info
}

// Read opens a file.
func (in Inbox) Read(sum wire.Sum) (io.ReadCloser, error) { return os.Open(in.Path(sum)) }

// Write returns [ErrChanged], and keeps nothing, unless content has that sum.
func (in Inbox) Write(sum wire.Sum, content io.Reader) error {
	if err := os.MkdirAll(string(in), 0o700); err != nil {
		return err
	}
	return disk.Write(in.Path(sum), 0o600, Checked(content, sum))
}

// Remove deletes a file. One that stays is swept up later.
func (in Inbox) Remove(sum wire.Sum) { _ = os.Remove(in.Path(sum)) }

// Sums yields the sums of the files. It first removes what killed writes have left.
func (in Inbox) Sums() iter.Seq[wire.Sum] {
	return func(yield func(wire.Sum) bool) {
		disk.Sweep(string(in))
		entries, _ := os.ReadDir(string(in)) // there is none before the first file
		for _, e := range entries {
			sum, err := hex.DecodeString(e.Name())
			if err != nil || len(sum) != len(wire.Sum{}) {
				continue
			}
			if !yield(wire.Sum(sum)) {
				return
			}
		}
	}
}
