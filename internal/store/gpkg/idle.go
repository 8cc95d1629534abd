package gpkg

import (
	"os"
	"time"
)

// idleFor is how long an unused connection stays open. A server or a console lives for long, and must not hold
// on to the file: a person may put another in its place, and in WAL mode any connection looks like an editor's.
const idleFor = 2 * time.Second

// reconnect makes sure that the connection is to the file that is there now, and waits so long for a lock.
func (s *Store) reconnect(wait time.Duration) error {
	if now, err := os.Stat(s.path); s.conn != nil && err == nil && os.SameFile(now, s.file) {
		return s.conn.BusyTimeout(wait)
	}
	_ = s.disconnect() // that file is gone
	fresh, err := open(s.path, wait)
	if err == nil {
		s.conn = fresh.conn
		s.file = fresh.file
		s.listed = fresh.listed
	}
	return err
}

// release lets go of the file: at once in WAL mode, and otherwise after idleFor.
func (s *Store) release() {
	if mode, _ := s.conn.One("PRAGMA journal_mode"); mode.Data == "wal" {
		_ = s.disconnect() // all is committed
	} else if s.idleTimer != nil {
		s.idleTimer.Reset(idleFor)
	} else {
		s.idleTimer = time.AfterFunc(idleFor, func() { _ = s.Close() })
	}
}

func (s *Store) disconnect() (err error) {
	if s.conn != nil {
		err = s.conn.Close()
		s.conn = nil
	}
	return err
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.disconnect()
}
