package nodedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/store/postgis"
)

// The files of a node's folder.
const (
	configFile   = "satchel.json"
	identityFile = "keys/identity.txt"
	signingFile  = "keys/signing.json"
	journalDir   = "journal"
	notesDir     = "notes"
	fileLog      = "files.log"
	revokedFile  = "revoked.txt"
	spoolDir     = "spool"
	backupDir    = "backups"
	lockFile     = "lock"
	errorFile    = "last-error.txt"
	markFile     = "mark.txt"
	lockDir      = "locks"
	visitDir     = "visits"
	inboxDir     = "inbox"
	// PiecesDir holds the pieces of published files.
	PiecesDir = "pieces"
	// TokenFile lets a browser into a server's console.
	TokenFile = "keys/console-token.txt"
	// BoxDir holds the box that a server offers.
	BoxDir = "box"
	// AsideDir holds the bundles that a server has set aside because they kill its workers.
	AsideDir = "aside"
	// LogDir holds a server's logs.
	LogDir = "logs"
	// conflictFile holds the open conflicts as map layers.
	conflictFile = "conflicts.gpkg"
)

// These lists name the node's own files and folders, other than keys/. No attachment may replace them.
var (
	// Detaching erases the working files in this order. The config comes last, since it makes the folder a node.
	workingFiles = []string{journalDir, notesDir, fileLog, revokedFile, spoolDir, PiecesDir,
		lockDir, markFile, visitDir, BoxDir, LogDir, errorFile, conflictFile, brokerFile, configFile}
	// The lasting files are never erased, since they can hold the only copy of someone's work.
	lastingFiles = []string{backupDir, inboxDir, AsideDir}
)

// format is the version of the folder's files. An invite carries [wire.Format] instead: central writes a unit's
// first bundle before the unit can say which formats it reads, so a release that cannot read it must not join.
const format = 1

type config struct {
	Format int `json:"format"`
	// Database is a URL, or a path: relative to the node's folder where it can be, so
	// that the two can move together.
	Database string   `json:"database"`
	Remotes  []Remote `json:"remotes,omitempty"`
}

// locate checks that a database can be opened, and returns how the config names it.
func locate(dir, database string) (string, error) {
	if err := checkEngine(database); err != nil {
		return "", err
	}
	probe, err := openStore(database)
	if err != nil {
		return "", err
	}
	if err := probe.Close(); err != nil || postgis.IsURL(database) {
		return database, err
	}
	dir, err = realPath(dir)
	if err != nil {
		return "", err
	}
	database, err = realPath(database)
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(dir, database); err == nil {
		database = relative
	}
	return filepath.ToSlash(database), nil
}

// checkEngine refuses a database that is neither a path nor a PostgreSQL URL. Its errors quote at most the scheme,
// since the rest can hold a password.
func checkEngine(database string) error {
	if postgis.IsURL(database) {
		return nil
	}
	if scheme, _, ok := strings.Cut(database, "://"); ok {
		return fmt.Errorf("satchel cannot use a database at %s://; name a GeoPackage, or a postgres:// URL", scheme)
	}
	lower := strings.ToLower(database)
	if strings.HasPrefix(lower, "pg:") || strings.Contains(lower, "dbname=") || strings.Contains(lower, "password=") {
		return errors.New("name a PostgreSQL database by a URL: postgres://USER@HOST:PORT/DATABASE")
	}
	return nil
}

// realPath resolves links, since ".." from a linked folder leads from its target.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// database returns the URL or the path by which to open the database of the node in dir.
func (c config) database(dir string) string {
	if postgis.IsURL(c.Database) {
		return c.Database
	}
	path := filepath.FromSlash(c.Database)
	if filepath.IsAbs(path) {
		return path
	}
	if real, err := realPath(dir); err == nil {
		dir = real
	}
	return filepath.Join(dir, path)
}

// IsNode reports whether dir is a node's folder.
func IsNode(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, configFile))
	return err == nil
}

// displayName names the database in a message, without its password.
func (c config) displayName(dir string) string {
	if postgis.IsURL(c.Database) {
		return postgis.Redact(c.Database)
	}
	return c.database(dir)
}

func openStore(database string) (store.Store, error) {
	if postgis.IsURL(database) {
		return postgis.Open(database)
	}
	return gpkg.Open(database)
}

func readConfig(path string) (c config, err error) {
	if err := readJSON(path, &c); err != nil {
		return c, err
	}
	return c, checkFormat(path, c.Format, format)
}
