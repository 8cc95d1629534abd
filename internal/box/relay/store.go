package relay

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/system/disk"
)

// format is the version of all that is in a relay's folder.
const format = 1

// folderConfig is the content of configFile.
type folderConfig struct {
	Format  int    `json:"format"`
	Network string `json:"network"`
}

func writeJSON[T any](path string, v T) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return disk.Write(path, 0o600, bytes.NewReader(text))
}

func readJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (r *Relay) recordFile(rec *record) string {
	return filepath.Join(r.Path(recordDir), disk.Hashed(recordKey(rec.Name))+".json")
}

func (r *Relay) save(rec *record) error { return writeJSON(r.recordFile(rec), rec) }

// checkFolder makes sure that the folder is this network's, in a format that this satchel reads.
// It marks a new folder as such.
func (r *Relay) checkFolder() error {
	var c folderConfig
	err := readJSON(r.Path(configFile), &c)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return writeJSON(r.Path(configFile), folderConfig{Format: format, Network: r.Network})
	case err != nil:
		return fmt.Errorf("%s cannot be read (%w); delete it, and the relay writes it anew", r.Path(configFile), err)
	case c.Format > format:
		return fmt.Errorf("%s is in format %d, which needs a newer satchel", r.dir, c.Format)
	case c.Network != r.Network:
		return fmt.Errorf("the relay in %s is that of network %s; "+
			"check --network, and then delete that folder, or give this relay another with -C", r.dir, c.Network)
	}
	return nil
}

// load reads the records and the lists of revocations from the relay's folder.
func (r *Relay) load() error {
	if err := r.checkFolder(); err != nil {
		return err
	}
	disk.Sweep(r.Path(recordDir))
	names, err := fs.Glob(os.DirFS(r.Path(recordDir)), "*.json")
	r.records = map[string]*record{}
	for _, name := range names {
		// A damaged record is skipped. At worst its bundle is carried once more.
		rec := new(record)
		if err := readJSON(filepath.Join(r.Path(recordDir), name), rec); err == nil && len(rec.Sum) == sha256.Size {
			r.records[recordKey(rec.Name)] = rec
		}
	}
	return errors.Join(err, r.loadNotices())
}
