package site

import (
	"os"
	"path/filepath"
	"strings"
	"time"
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

// sweepSpool removes what killed runs left. Scratch files get a day, since runs
// that only read make them without the lock.
func (s *Site) sweepSpool() {
	entries, _ := os.ReadDir(s.Path(spoolDir))
	for _, e := range entries {
		info, err := e.Info()
		if err == nil && (strings.HasPrefix(e.Name(), spooledBundle) || time.Since(info.ModTime()) > 24*time.Hour) {
			_ = os.Remove(filepath.Join(s.Path(spoolDir), e.Name()))
		}
	}
}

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
