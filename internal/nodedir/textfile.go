package nodedir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel-sync/satchel/internal/system/disk"
)

// maxTextFile bounds a config, key or invite file.
const maxTextFile = 1 << 20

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

func writeJSON[T any](path string, v T) error { return writeEncrypted(path, v, "") }

// writeEncrypted writes v as JSON that only the file's owner may read. It encrypts the file unless passphrase is
// empty.
func writeEncrypted[T any](path string, v T, passphrase string) error {
	text, err := json.MarshalIndent(v, "", "  ")
	text = append(text, '\n')
	if err == nil && passphrase != "" {
		text, err = encrypt(text, passphrase)
	}
	if err != nil {
		return err
	}
	err = disk.Write(path, 0o600, bytes.NewReader(text))
	disk.KeepPrivate(path)
	return err
}
