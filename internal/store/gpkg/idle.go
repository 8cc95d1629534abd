package gpkg

import (
	"os"
	"time"
)

// A server or a console lives for long, and must not hold on to the file: a person
// may put another in its place, and in WAL mode any connection passes for an editor's.
const idleFor = 2 * time.Second

// wake makes sure that the connection is to the file that is there now.
func (s *Store) wake() error {
	if now, err := os.Stat(s.path); s.conn != nil && err == nil && os.SameFile(now, s.file) {
		return nil
	}
	_ = s.disconnect() // that file is gone
	fresh, err := open(s.path)
	if err == nil {
		s.conn, s.file, s.listed = fresh.conn, fresh.file, fresh.listed
	}
	return err
}

func (s *Store) doze() {
	if mode, _ := s.conn.One("PRAGMA journal_mode"); mode.Data == "wal" {
		_ = s.disconnect() // all is committed
	} else if s.rest != nil {
		s.rest.Reset(idleFor)
	} else {
		s.rest = time.AfterFunc(idleFor, func() { _ = s.Close() })
	}
}

func (s *Store) disconnect() (err error) {
	if s.conn != nil {
		err, s.conn = s.conn.Close(), nil
	}
	return err
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.disconnect()
}
