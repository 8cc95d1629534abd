package nodedir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/store/postgis"
	"github.com/satchel-sync/satchel/internal/system/zone"
)

// pendingConfig becomes the config once the database is set up. A run that is
// killed in between is finished by running it again.
const pendingConfig = configFile + ".new"

// Create makes a node in dir, and calls fill to write its first state. A unit's GeoPackage is made if there is
// none. On failure nothing is left behind.
func Create(ctx context.Context, dir, database string, keys *Keys, fill func(*replica.DB) error) (_ *Dir, err error) {
	if _, err := os.Stat(filepath.Join(dir, configFile)); err == nil {
		return nil, fmt.Errorf("%s is a satchel node already; use another folder with -C", folderName(dir))
	}
	if err := checkEngine(database); err != nil {
		return nil, err
	}
	if d := resume(ctx, dir); d != nil {
		return d, publishConfig(dir)
	}
	var made []string
	defer func() {
		for i := len(made) - 1; err != nil && i >= 0; i-- {
			_ = os.Remove(made[i]) // a folder that holds anything else stays
		}
	}()
	for _, name := range []string{"", "keys", identityFile, signingFile, pendingConfig, spoolDir} {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err != nil {
			made = append(made, path)
			continue
		}
		// Keys beside a pending config were left by a run that was killed, and may be replaced.
		if _, err := os.Stat(filepath.Join(dir, pendingConfig)); name == identityFile && err != nil {
			return nil, fmt.Errorf("%s holds keys already; move them away, or use another folder with -C", filepath.Dir(path))
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	isUnit := keys.Chain.Owner().ID != 0
	if isUnit && !postgis.IsURL(database) && gpkg.Vacant(database) {
		made = append(made, database)
		if err := makeGeoPackage(database); err != nil {
			return nil, err
		}
	}
	if err := writeFolder(dir, database, keys); err != nil {
		return nil, err
	}
	d, err := openPending(dir)
	if err != nil {
		return nil, err
	}
	if err := d.install(ctx, fill); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	made = nil
	return d, publishConfig(dir)
}

func makeGeoPackage(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the folder %s does not exist; make it, or name another place with --db", filepath.Dir(path))
	}
	created, err := gpkg.Create(path)
	if err != nil {
		return err
	}
	return created.Close()
}

func writeFolder(dir, database string, keys *Keys) error {
	place, err := locate(dir, database)
	if err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(dir, pendingConfig), config{Format: format, Database: place}); err != nil {
		return err
	}
	return keys.write(dir)
}

func openPending(dir string) (*Dir, error) {
	c, err := readConfig(filepath.Join(dir, pendingConfig))
	if err != nil {
		return nil, err
	}
	return open(dir, c)
}

// resume returns the node in dir if all but its config is in place.
func resume(ctx context.Context, dir string) *Dir {
	d, err := openPending(dir)
	if err != nil {
		return nil
	}
	if d.Do(ctx, store.Read, func(*replica.DB) error { return nil }) != nil {
		_ = d.Close() // it is set up afresh
		return nil
	}
	return d
}

func publishConfig(dir string) error {
	return os.Rename(filepath.Join(dir, pendingConfig), filepath.Join(dir, configFile))
}

// install puts satchel's own tables in the database, and has fill write the first state.
func (d *Dir) install(ctx context.Context, fill func(*replica.DB) error) error {
	config, err := d.configure(ctx, store.Write)
	if err != nil {
		return err
	}
	err = d.store.Do(ctx, store.Access{Level: store.Write, Install: true}, func(tx store.Tx) error {
		db := replica.New(tx, config, d.Keys().Chain.Network(), d.Keys().Chain.Owner())
		db.Meta.SetZone(zone.Machine())
		return db.Close(fill(db))
	})
	if errors.Is(err, store.ErrInstalled) {
		return fmt.Errorf("%s belongs to a satchel node already, or is a copy of one's database; "+
			"give each node a database of its own",
			d.Database())
	}
	return err
}

// Erase removes satchel's files from the folder of a node that was detached. Those in [lastingFiles] stay.
func (d *Dir) Erase() (err error) {
	for _, name := range append([]string{identityFile, signingFile, TokenFile}, workingFiles...) {
		err = errors.Join(err, os.RemoveAll(d.Path(name)))
	}
	// Each of these stays if it is in use, or holds anything else.
	for _, name := range []string{lockFile, inboxDir, filepath.Dir(identityFile), ""} {
		_ = os.Remove(d.Path(name))
	}
	return err
}
