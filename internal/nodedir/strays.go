package nodedir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Stray is a journal bundle whose revisions the database has lost.
type Stray struct {
	Path string
	Last wire.Position
	// Serial is that of its label, and SHA256 the file's hash. Only a sound one has them.
	Serial uint64
	SHA256 string
}

// Strays returns the bundles that a unit must send besides its own, and those that it cannot, since they are damaged or gone.
func (d Journal) Strays(db *replica.DB) (sound, damaged []Stray) {
	if db.IsCentral() {
		return nil, nil
	}
	for _, s := range d.readJournal(db).strays {
		f, err := os.Open(s.Path)
		if errors.Is(err, os.ErrNotExist) {
			// If its tag has gone too, another process has found it spent.
			if _, err := os.Stat(d.tagOf(s.Path)); err == nil {
				damaged = append(damaged, s)
			}
			continue
		}
		if err != nil {
			db.Fail(err)
			continue
		}
		sum := sha256.New()
		label, _, err := wire.Verify(io.TeeReader(f, sum))
		if errors.Join(err, f.Close()) != nil {
			damaged = append(damaged, s)
			continue
		}
		s.Serial, s.SHA256 = label.Serial, hex.EncodeToString(sum.Sum(nil))
		sound = append(sound, s)
	}
	return sound, damaged
}

// HasStrays reports whether a unit has bundles to send besides its own.
func (d Journal) HasStrays(db *replica.DB) bool {
	sound, _ := d.Strays(db)
	return sound != nil
}

// HasDamagedStrays reports whether a unit's folder has lost edits that its database had lost before.
func (d Journal) HasDamagedStrays(db *replica.DB) bool {
	_, damaged := d.Strays(db)
	return damaged != nil
}

// sealDamagedAgain has the next seal take for new those edits of damaged strays that the database still holds.
func (d Journal) sealDamagedAgain(db *replica.DB) {
	_, damaged := d.Strays(db)
	for _, s := range damaged {
		db.Fail(db.Tables.NoteFiles.ForgetOtherSeals(s.Last.Seq))
	}
}

// GiveUpDamagedStrays moves them to the folder of backups, once the rows that wait for them are saved there.
func (d Journal) GiveUpDamagedStrays(db *replica.DB) error {
	_, damaged := d.Strays(db)
	if damaged == nil {
		return nil
	}
	if err := errors.Join(db.Tables.BackUpApart(), os.MkdirAll(d.Path(backupDir), 0o777)); err != nil {
		return err
	}
	for _, s := range damaged {
		to := filepath.Join(d.Path(backupDir), filepath.Base(s.Path))
		if err := errors.Join(ifThere(os.Remove(d.tagOf(s.Path))), ifThere(os.Rename(s.Path, to))); err != nil {
			return err
		}
	}
	return nil
}
