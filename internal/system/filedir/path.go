// Package filedir is the folders in which a node keeps its rows' files. It reads
// paths as any system spells them, and never leaves a folder.
package filedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Path is the place of a file: Name within the folder Dir. Both have slashes.
type Path struct {
	Dir  string `msgpack:"Dir"`
	Name string `msgpack:"Name"`
}

func (p Path) String() string { return p.Dir + "/" + p.Name }

// KeySize is the length of a key.
const KeySize = 16

// Key returns bytes of a fixed length that stand for text.
func Key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:KeySize])
}

// Key is the same for all paths that Windows or macOS takes for one.
func (p Path) Key() string { return Key(fold(p.String())) }

// fold returns one spelling for all texts that differ only in case or in Unicode form.
func fold(s string) string { return norm.NFC.String(cases.Fold().String(norm.NFD.String(s))) }

const (
	maxName = 255
	maxPath = 1024
)

var (
	absolute = lazy.Regexp(`^([/\\]|[A-Za-z]:|[A-Za-z][A-Za-z0-9+.-]*:/)`)
	// reserved matches a name that Windows forbids: a device, a special character, or a final dot or space.
	reserved = lazy.Regexp(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)|[<>:"|?*\x00-\x1f]|[. ]$`)
)

// split returns the names in a relative path. It refuses a path that some system could not have.
func split(text string) ([]string, error) {
	switch {
	case len(text) > maxPath:
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxPath)
	case !utf8.ValidString(text):
		return nil, errors.New("it is not UTF-8")
	case absolute().MatchString(text):
		return nil, errors.New("it is not a relative path")
	}
	names := strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "." })
	for _, name := range names {
		switch {
		case name == "..":
			return nil, errors.New(`it has ".."`)
		case len(name) > maxName:
			return nil, fmt.Errorf("a name in it is over the limit of %d bytes", maxName)
		case reserved().MatchString(name):
			return nil, fmt.Errorf("Windows does not allow the name %q", name) //nolint:staticcheck // a proper noun
		case strings.HasPrefix(fold(name), tempPrefix):
			return nil, fmt.Errorf("satchel keeps names like %q for itself", name)
		}
	}
	return names, nil
}

// CleanDir returns the one spelling of a column's folder.
func CleanDir(text string) (string, error) {
	names, err := split(text)
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New("it would open the database's own folder to every unit")
	case slices.ContainsFunc(names, func(name string) bool { return name[0] == '.' }):
		return "", errors.New("it is a hidden folder")
	}
	return strings.Join(names, "/"), nil
}

// CheckName refuses a path for a published file unless every system can have it, just as it is spelt.
func CheckName(text string) error {
	names, err := split(text)
	switch {
	case err != nil:
		return err
	case len(names) == 0 || strings.Join(names, "/") != text:
		return errors.New("it is not a plain path")
	case slices.ContainsFunc(names, func(name string) bool { return name[0] == '.' }):
		return errors.New("it is hidden")
	}
	return nil
}

// Parse reads a cell of a column whose files lie in one of the folders dirs.
func Parse(dirs []string, text string) (Path, error) {
	names, err := split(strings.TrimSpace(text))
	if err != nil {
		return Path{}, err
	}
	for _, dir := range dirs {
		depth := strings.Count(dir, "/") + 1
		if len(names) > depth && fold(strings.Join(names[:depth], "/")) == fold(dir) {
			return Path{Dir: dir, Name: strings.Join(names[depth:], "/")}, nil
		}
	}
	return Path{}, fmt.Errorf("it is not inside %s", strings.Join(dirs, " or "))
}

// Alias returns the path that a file gets when another file has its name. It adds the start of the
// file's sum before the extension, so every node arrives at the same. The folder and the spelling stay.
func Alias(text string, sum wire.Sum) string {
	text = strings.TrimRight(strings.TrimSpace(text), `/\`)
	at := strings.LastIndexAny(text, `/\`) + 1
	ext := path.Ext(text[at:])
	if len(ext) > maxName/2 {
		ext = ""
	}
	stem := text[at : len(text)-len(ext)]
	tail := fmt.Sprintf("-%x%s", sum[:4], ext)
	// A long name is shortened to fit, and loses any character that this cuts in two.
	stem = strings.ToValidUTF8(stem[:min(len(stem), maxName-len(tail))], "")
	return text[:at] + stem + tail
}

// Unalias is the inverse of [Alias], for a name that was not shortened. It returns any other text as it is.
func Unalias(text string, sum wire.Sum) string {
	mark := fmt.Sprintf("-%x", sum[:4])
	if at := strings.LastIndex(text, mark); at >= 0 && Alias(text[:at]+text[at+len(mark):], sum) == text {
		return text[:at] + text[at+len(mark):]
	}
	return text
}

// Aside returns the path of p's alias.
func (p Path) Aside(sum wire.Sum) Path { return Path{Dir: p.Dir, Name: Alias(p.Name, sum)} }
