// Package disk writes files so that they survive a power cut, and keeps folders of working files.
package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const tempPrefix, tempSuffix = ".satchel-", ".tmp"

// Sweep removes the temporary files that killed calls of [Write] left in dir, once they are an hour old.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), tempPrefix) || !strings.HasSuffix(e.Name(), tempSuffix) {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, e.Name())) // the next sweep tries again
		}
	}
}

// Write puts content at path in one step.
func Write(path string, perm fs.FileMode, content io.Reader) (err error) {
	dir := filepath.Dir(path)
	temp := filepath.Join(dir, tempPrefix+rand.Text()[:12]+tempSuffix)
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		// The temporary name would mean nothing to the reader.
		return &fs.PathError{Op: "making a file in", Path: dir, Err: failure.Err}
	}
	if err != nil {
		return err
	}
	err = Fill(f, content)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp) // the first error is the one to report
		return err
	}
	SyncFolder(os.Open(dir))
	return nil
}

// Fill writes content to f, and closes it, since Windows cannot rename a file that is open.
func Fill(f *os.File, content io.Reader) error {
	if _, err := io.Copy(f, content); err != nil {
		return errors.Join(err, f.Close())
	}
	return Close(f)
}

// Close closes f once its content is on the disk.
func Close(f *os.File) error { return errors.Join(sync(f), f.Close()) }

// SyncFolder makes a rename in a folder last, and closes the folder. It takes the results of opening
// it, as in SyncFolder(os.Open(dir)). It reports no error, since not every system can sync a folder.
func SyncFolder(dir *os.File, err error) {
	if err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// sync tolerates file systems that have no fsync, such as exFAT on macOS.
func sync(f *os.File) error {
	err := f.Sync()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOTTY) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// Section opens a stretch of a file for reading.
func Section(path string, offset, length int64) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{Reader: io.NewSectionReader(f, offset, length), Closer: f}, nil
}
