package nodedir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/store/postgis"
	"github.com/satchel-sync/satchel/internal/system/disk"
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
	// TokenFile lets a browser into a server's console.
	TokenFile = "keys/console-token.txt"
	// BoxDir holds the box that a server offers; AsideDir, the bundles that kill its workers.
	BoxDir   = "box"
	AsideDir = "aside"
	LogDir   = "logs"
	// conflictFile holds the open conflicts as map layers.
	conflictFile = "conflicts.gpkg"
)

// A node's own files and folders, but for keys/, which no attachment may replace.
var (
	// The config comes last, since it makes the folder a node.
	workingFiles = []string{journalDir, notesDir, fileLog, revokedFile, spoolDir,
		lockDir, markFile, visitDir, BoxDir, LogDir, errorFile, conflictFile, brokerFile, configFile}
	// These can hold the only copy of someone's work.
	lastingFiles = []string{backupDir, inboxDir, AsideDir}
)

// format is the version of the folder's files. An invite has that of the bundles
// that its unit must read, since the first of them is written before the unit can say.
const format = 1

// maxTextFile bounds a config, key or invite file.
const maxTextFile = 1 << 20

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

// checkEngine refuses a URL by its scheme alone, since the rest can hold a password.
func checkEngine(database string) error {
	if scheme, _, ok := strings.Cut(database, "://"); ok && !postgis.IsURL(database) {
		return fmt.Errorf("satchel cannot use a database at %s://; name a GeoPackage, or a postgres:// URL", scheme)
	}
	if lower := strings.ToLower(database); !postgis.IsURL(database) && (strings.HasPrefix(lower, "pg:") || strings.Contains(lower, "dbname=") || strings.Contains(lower, "password=")) {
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

// shown names the database in a message.
func (c config) shown(dir string) string {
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

func checkFormat(path string, found, newest int) error {
	switch {
	case found > newest:
		return fmt.Errorf("%s is in format %d, which needs a newer satchel", path, found)
	case found < 1:
		return fmt.Errorf("%s is not the file that satchel expects here; check its name", path)
	}
	return nil
}

// readText reads a small file as Notepad or PowerShell may have saved it.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(transform.NewReader(io.LimitReader(f, maxTextFile), unicode.BOMOverride(transform.Nop)))
}

func readJSON[T any](path string, into *T) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	return parseJSON(path, text, into)
}

func parseJSON[T any](path string, text []byte, into *T) error {
	// The parser's own message can quote a character of a secret.
	if json.Unmarshal(text, into) != nil {
		return fmt.Errorf("%s is damaged, or is not the file that satchel expects here; get another copy of it", path)
	}
	return nil
}

func writeJSON[T any](path string, v T) error { return writeSealed(path, v, "") }

// writeSealed seals the file unless passphrase is empty.
func writeSealed[T any](path string, v T, passphrase string) error {
	text, err := json.MarshalIndent(v, "", "  ")
	text = append(text, '\n')
	if err == nil && passphrase != "" {
		text, err = seal(text, passphrase)
	}
	if err != nil {
		return err
	}
	err = disk.Write(path, 0o600, bytes.NewReader(text))
	disk.KeepPrivate(path)
	return err
}
