package state

import (
	"context"
	"errors"
	"os"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/store/lite"
)

// scratchFile is a [store.State] that lasts until Close.
type scratchFile struct {
	lite.State
	path string
}

// openScratch makes a scratch file in dir.
func openScratch(dir string) (*scratchFile, error) {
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
	s := &scratchFile{State: lite.State{Conn: lite.Wrap(conn), Table: "scratch"}, path: f.Name()}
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
func (s *scratchFile) Close() error { return errors.Join(s.Conn.Close(), os.Remove(s.path)) }
