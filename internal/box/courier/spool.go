package courier

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// hashed turns any text into a file name.
func hashed(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16] }

// downloadDir returns the folder that keeps what has been downloaded from this remote box.
func (c *Courier) downloadDir() string { return filepath.Join(c.spool, "in", hashed(c.address)) }

// downloadPath returns where a bundle is downloaded to. The file's name starts with the hash of the
// unit's folder, so that one unit's downloads can be told from the rest.
func (c *Courier) downloadPath(b Bundle) string {
	folder, _, _ := strings.Cut(b.Name, "/")
	return filepath.Join(c.downloadDir(), hashed(folder)+"-"+hashed(fmt.Sprint(b.Name, " ", b.Size)))
}

// Forget drops a bundle's label and its downloaded copy, so that both are read from the box again.
func (c *Courier) Forget(b Bundle) {
	delete(c.labels, b.Entry)
	if c.Remote() {
		_ = os.Remove(c.downloadPath(b)) // there may be none
	}
}

// pruneDownloads drops the copies of bundles that have left the box. bundles is the listing of the
// unit's folder, or of the whole box if unit is empty. Another process may be downloading a bundle
// that came after that listing, so a copy that was written in the last hour stays.
func (c *Courier) pruneDownloads(unit string, bundles []Bundle) {
	listed := map[string]bool{}
	for _, b := range bundles {
		listed[c.downloadPath(b)] = true
	}
	copies, _ := os.ReadDir(c.downloadDir())
	for _, e := range copies {
		name := filepath.Join(c.downloadDir(), e.Name())
		ofAnotherUnit := unit != "" && !strings.HasPrefix(e.Name(), hashed(unit))
		if listed[name] || ofAnotherUnit {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(name)
		}
	}
}

// outbox returns the folder that keeps a unit's bundles until this remote box has all of them.
// Encryption never gives the same bytes twice, so a bundle that was made again could not resume
// from the parts already sent.
func (c *Courier) outbox(unit string) string {
	return filepath.Join(c.spool, "out", hashed(c.address), hashed(unit))
}

// Worth reports whether a bundle of size bytes is worth keeping in the outbox, so that a later run
// can resume its upload.
func (c *Courier) Worth(size int64) bool { return c.Remote() && size > minPiece }

// Keep moves the closed file at path into the unit's outbox, under the name file, and returns its new path.
func (c *Courier) Keep(unit, file, path string) (string, error) {
	kept := filepath.Join(c.outbox(unit), file)
	if err := os.MkdirAll(c.outbox(unit), 0o700); err != nil {
		return "", err
	}
	return kept, os.Rename(path, kept)
}

// Kept returns the paths of the files in the unit's outbox.
func (c *Courier) Kept(unit string) (paths []string) {
	entries, _ := os.ReadDir(c.outbox(unit)) // there is none before the first
	for _, e := range entries {
		paths = append(paths, filepath.Join(c.outbox(unit), e.Name()))
	}
	return paths
}
