package disk

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Spool is the path of the folder in which a node or a relay keeps its working files.
type Spool string

const spooledBundle = "bundle-"

// File returns a working file for a bundle, and the function that removes it.
func (d Spool) File() (f *os.File, remove func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, nil, err
	}
	f, err = os.CreateTemp(string(d), spooledBundle+"*")
	if err != nil {
		return nil, nil, err
	}
	// What cannot be removed now is swept up later.
	remove = func() {
		_ = f.Close()
		_ = os.Remove(f.Name())
	}
	return f, remove, nil
}

const (
	day = 24 * time.Hour
	// A transfer may wait this long for its link, and a log or a note of a refusal stays as long.
	keepFor = 30 * day
)

// Sweep removes what killed runs left, and what is old in the other folders. Working copies
// of bundles go once they are as old as grace, which may be 0 only if no other run is under way.
// Scratch files get a day, since runs that only read make them without a lock.
func (d Spool) Sweep(grace time.Duration, others ...string) {
	for _, root := range append(others, string(d)) {
		_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
			if err != nil || e.IsDir() {
				return nil
			}
			life := keepFor
			if filepath.Dir(path) == string(d) {
				life = day
				if strings.HasPrefix(e.Name(), spooledBundle) {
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

// Told reports whether it was called with this news before, even in an earlier run. Callers use it
// to give a warning only once.
func (d Spool) Told(news string) bool {
	known := d.Knows(news)
	if !known {
		d.Note(news)
	}
	return known
}

// Knows reports whether a fact has been noted. To ask keeps the note from being swept.
func (d Spool) Knows(fact string) bool {
	return os.Chtimes(d.noteOf(fact), time.Now(), time.Now()) == nil
}

// Note keeps a fact for later runs. It may fail to, so the caller must be able to do without.
func (d Spool) Note(fact string) {
	_ = os.MkdirAll(filepath.Dir(d.noteOf(fact)), 0o700)
	_ = os.WriteFile(d.noteOf(fact), nil, 0o600)
}

func (d Spool) noteOf(fact string) string { return filepath.Join(string(d), "told", Hashed(fact)) }

// Hashed turns any text into a file name.
func Hashed(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:24] }
