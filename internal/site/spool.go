package site

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/courier"
	"github.com/satchel-sync/satchel/internal/layout"
	"github.com/satchel-sync/satchel/transport"
)

const spooledBundle = "bundle-"

// Spool returns a working file for a bundle, and the function that removes it.
// The caller must hold the lock.
func (s *Site) Spool() (f *os.File, remove func(), err error) {
	if err := os.MkdirAll(s.Path(spoolDir), 0o700); err != nil {
		return nil, nil, err
	}
	if f, err = os.CreateTemp(s.Path(spoolDir), spooledBundle+"*"); err != nil {
		return nil, nil, err
	}
	// What cannot be removed now is swept up later.
	return f, func() { _, _ = f.Close(), os.Remove(f.Name()) }, nil
}

// SpoolDir returns the folder for working files, which it makes if need be.
func (s *Site) SpoolDir() (string, error) {
	return s.Path(spoolDir), os.MkdirAll(s.Path(spoolDir), 0o700)
}

// Courier returns box as this node uses it.
func (s *Site) Courier(box transport.Box) *courier.Courier { return courier.Of(box, s.Path(spoolDir)) }

// Outward returns the route of this node's bundles. unit names their recipient, at central.
func (s *Site) Outward(unit string) layout.Route {
	if s.IsCentral() {
		return layout.Route{Unit: unit, Way: layout.Down}
	}
	return layout.Route{Unit: s.Keys().Chain.Owner().Name, Way: layout.Up}
}

const (
	day = 24 * time.Hour
	// A transfer may wait this long for its link, and a log or a note of a refusal stays as long.
	keepFor = 30 * day
)

// Sweep removes what killed runs left, and old logs. Working copies of bundles
// go once they are as old as grace, which may be 0 only under [Site.Lock].
// Scratch files get a day, since runs that only read make them without the lock.
func (s *Site) Sweep(grace time.Duration) {
	spool := s.Path(spoolDir)
	for _, root := range []string{spool, s.Path(LogDir)} {
		_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
			if err != nil || e.IsDir() {
				return nil
			}
			life := keepFor
			if filepath.Dir(path) == spool {
				if life = day; strings.HasPrefix(e.Name(), spooledBundle) {
					life = grace
				}
			}
			if info, err := e.Info(); err == nil && (life == 0 || time.Since(info.ModTime()) > life) {
				_ = os.Remove(path) // the next sweep tries again
			}
			return nil
		})
	}
}

// Told reports whether it was called with this news before.
func (s *Site) Told(news string) bool {
	path := filepath.Join(s.Path(spoolDir), "told", hashed(news))
	if os.Chtimes(path, time.Now(), time.Now()) == nil {
		return true
	}
	// If it cannot be noted it is told again, which does no harm.
	_, _ = os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)
	return false
}

func hashed(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:24] }

// LastError returns what went wrong in the last import, for the next bundle to report.
func (s *Site) LastError() string {
	text, _ := os.ReadFile(s.Path(errorFile))
	return string(text)
}

// SetLastError records it in the folder, since the database may be what failed.
// It is only a report, so failing to write it fails nothing else.
func (s *Site) SetLastError(text string) {
	const limit = 500
	if text == "" {
		_ = os.Remove(s.Path(errorFile))
		return
	}
	_ = os.WriteFile(s.Path(errorFile), []byte(strings.ToValidUTF8(text[:min(len(text), limit)], "")), 0o600)
}
