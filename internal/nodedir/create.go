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
)

// pendingConfig becomes the config once the database is set up. A run that is
// killed in between is finished by running it again.
const pendingConfig = configFile + ".new"

// Create makes a node in dir. A unit's GeoPackage is made if there is none.
// fill fills the new state. On failure nothing is left behind.
func Create(ctx context.Context, dir, database string, keys *Keys, fill func(*replica.DB) error) (_ *Dir, err error) {
	if _, err := os.Stat(filepath.Join(dir, configFile)); err == nil {
		return nil, fmt.Errorf("%s is a satchel node already; use another folder with -C", shown(dir))
	}
	if err := checkEngine(database); err != nil {
		return nil, err
	}
	if s := resume(ctx, dir); s != nil {
		return s, s.publishConfig()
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
		} else if _, pending := os.Stat(filepath.Join(dir, pendingConfig)); name == identityFile && pending != nil {
			return nil, fmt.Errorf("%s holds keys already; move them away, or use another folder with -C", filepath.Dir(path))
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if keys.Chain.Owner().ID != 0 && !postgis.IsURL(database) && gpkg.Vacant(database) {
		made = append(made, database)
		if err := makeGeoPackage(database); err != nil {
			return nil, err
		}
	}
	if err := writeFolder(dir, database, keys); err != nil {
		return nil, err
	}
	s, err := openPending(dir)
	if err != nil {
		return nil, err
	}
	if err := s.install(ctx, fill); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	made = nil
	return s, s.publishConfig()
}

func makeGeoPackage(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the folder %s does not exist; make it, or name another place with --db", filepath.Dir(path))
	}
	s, err := gpkg.Create(path)
	if err != nil {
		return err
	}
	return s.Close()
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
	s, err := openPending(dir)
	if err != nil {
		return nil
	}
	if s.Do(ctx, store.Read, func(*replica.DB) error { return nil }) != nil {
		_ = s.Close() // it is set up afresh
		return nil
	}
	return s
}

func (s *Dir) publishConfig() error { return os.Rename(s.Path(pendingConfig), s.Path(configFile)) }

func (s *Dir) install(ctx context.Context, fill func(*replica.DB) error) error {
	config, err := s.configure(ctx, store.Write)
	if err != nil {
		return err
	}
	err = s.store.Do(ctx, store.Access{Level: store.Write, Install: true}, func(tx store.Tx) error {
		db := replica.New(tx, config, s.Keys().Chain.Network(), s.Keys().Chain.Owner())
		return db.Close(fill(db))
	})
	if errors.Is(err, store.ErrInstalled) {
		return fmt.Errorf("%s belongs to a satchel node already, or is a copy of one's database; give each node a database of its own", s.Database())
	}
	return err
}

// Erase removes satchel's files from the folder of a node that was detached. The lasting ones stay.
func (s *Dir) Erase() (err error) {
	for _, name := range append([]string{identityFile, signingFile, TokenFile}, workingFiles...) {
		err = errors.Join(err, os.RemoveAll(s.Path(name)))
	}
	// Each of these stays if it is in use, or holds anything else.
	for _, name := range []string{lockFile, inboxDir, filepath.Dir(identityFile), ""} {
		_ = os.Remove(s.Path(name))
	}
	return err
}
