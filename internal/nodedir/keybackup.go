package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
)

type keyBackup struct {
	Note string `json:"satchel_keys"`
	signingJSON
	Identities string `json:"identities"`
}

// BackUpKeys writes the node's keys to a new file, encrypted with passphrase.
func (d *Dir) BackUpKeys(ctx context.Context, path, passphrase string) error {
	if _, err := os.Stat(path); err == nil {
		return fmt.Errorf("%s exists already; name another file", path)
	}
	if passphrase == "" {
		return errors.New("the passphrase is empty; a key backup is always sealed")
	}
	k := d.Keys()
	note := fmt.Sprintf("of %s in network %s", k.Chain.Owner().Name, k.Chain.Network())
	backup := keyBackup{
		Note:        note,
		signingJSON: signingJSON{Format: format, Chain: k.Chain, Seed: k.Signer.Seed()},
		Identities:  k.identityText(),
	}
	if err := writeEncrypted(path, backup, passphrase); err != nil {
		return err
	}
	return d.Do(ctx, store.Seal, func(db *replica.DB) error {
		db.Meta.KeysBackedUp(k.Chain.Len())
		return nil
	})
}

func parseKeyBackup(path string, text []byte) (*Keys, error) {
	var file keyBackup
	if err := parseJSON(path, text, &file); err != nil {
		return nil, err
	}
	if err := checkFormat(path, file.Format, format); err != nil {
		return nil, err
	}
	keys, ok := parseKeys(file.signingJSON, []byte(file.Identities))
	if !ok {
		return nil, fmt.Errorf("%s is damaged, or is no key backup; `satchel key backup` writes those", path)
	}
	return keys, nil
}

// RestoreKeys puts a backup's keys in dir. database is needed if the whole folder was lost.
func RestoreKeys(ctx context.Context, dir, path, database string, ask Passphrase) (*Dir, error) {
	text, err := readSecret(path, ask)
	if err != nil {
		return nil, err
	}
	keys, err := parseKeyBackup(path, text)
	if err != nil {
		return nil, err
	}
	c, err := readConfig(filepath.Join(dir, configFile))
	switch {
	case errors.Is(err, os.ErrNotExist) && database == "":
		return nil, fmt.Errorf("%s is not a satchel node; give --db with the node's database to make its folder again",
			folderName(dir))
	case err != nil && database == "":
		return nil, err
	case database != "":
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		c.Format = format
		c.Database, err = locate(dir, database)
		if err != nil {
			return nil, err
		}
	}
	if err := checkOwner(ctx, dir, c, keys); err != nil {
		return nil, err
	}
	if present, err := ReadKeys(dir); err == nil {
		if present.Chain.Network() != keys.Chain.Network() || present.Chain.Owner() != keys.Chain.Owner() {
			return nil, fmt.Errorf("%s holds the keys of another node; use another folder with -C", folderName(dir))
		}
		keys = merge(present, keys)
	}
	if err := keys.write(dir); err != nil {
		return nil, err
	}
	if err := writeJSON(filepath.Join(dir, configFile), c); err != nil {
		return nil, err
	}
	return open(dir, c)
}

// merge combines the folder's keys with a backup's. It loses no identity, and never goes back to a key that was
// rotated away.
func merge(present, saved *Keys) *Keys {
	older := present
	newer := *saved
	if present.Chain.Extends(saved.Chain) {
		older = saved
		newer = *present
	}
	others := slices.DeleteFunc(slices.Clone(older.Identities), func(a *age.X25519Identity) bool {
		return slices.ContainsFunc(newer.Identities, func(b *age.X25519Identity) bool { return a.String() == b.String() })
	})
	newer.Identities = append(others, newer.Identities...)
	return &newer
}

// checkOwner makes sure that the keys are those of the node that the database belongs to.
func checkOwner(ctx context.Context, dir string, c config, keys *Keys) error {
	database, err := openStore(c.database(dir))
	if err != nil {
		return err
	}
	err = database.Do(ctx, store.Access{Level: store.Read}, func(tx store.Tx) error {
		db, err := replica.Open(tx, replica.Config{Env: ledger.Env{}})
		if err == nil && (db.Meta.Network != keys.Chain.Network() || db.Meta.Node != keys.Chain.Owner()) {
			err = fmt.Errorf("the backup is of %s in network %s, and the database belongs to %s in %s; "+
				"name the backup of this node",
				keys.Chain.Owner().Name, keys.Chain.Network(), db.Meta.Node.Name, db.Meta.Network)
		}
		return err
	})
	return errors.Join(err, database.Close())
}
