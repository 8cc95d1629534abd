// Package scratch is a throw-away ordered map on disk. It holds the working
// sets of an exchange, which can be as large as a layer.
package scratch

import (
	"context"
	"errors"
	"os"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store/lite"
)

// File is a [store.State] that lasts until Close.
type File struct {
	lite.State
	path string
}

// Open makes a scratch file in dir.
func Open(dir string) (*File, error) {
	f, err := os.CreateTemp(dir, "scratch-*")
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil {
		return nil, err
	}
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), 1<<30), f.Name())
	if err != nil {
		return nil, errors.Join(err, os.Remove(f.Name()))
	}
	s := &File{lite.State{Conn: lite.Wrap(conn), Table: "scratch"}, f.Name()}
	// One transaction that never commits: small sets never reach the disk.
	err = conn.Exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8192; BEGIN")
	if err == nil {
		err = s.Install()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close deletes the file.
func (s *File) Close() error { return errors.Join(s.Conn.Close(), os.Remove(s.path)) }
