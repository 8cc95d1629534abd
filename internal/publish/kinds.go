package publish

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/qgs"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// This file tells files apart: by their names, by their first bytes, and by whether they have changed.

var (
	rasterSides = []string{
		".prj", ".wld", ".aux", ".rrd", ".hdr", ".tfw", ".tifw", ".jgw", ".jpgw", ".pgw", ".pngw", ".j2w", ".gfw", ".bpw",
	}
	// sideExtensions has, by a file's extension, those that its side files have in place of it.
	sideExtensions = map[string][]string{
		".shp": {".shx", ".dbf", ".prj", ".qpj", ".cpg", ".qix", ".sbn", ".sbx"},
		".tab": {".dat", ".map", ".id", ".ind"},
		".mif": {".mid"},
		".csv": {".csvt", ".prj"},
		".gml": {".xsd", ".gfs"},
		".dbf": {".cpg"},
		".qgs": {".qgd", "_attachments.zip"},
	}
	// addedExtensions follow the whole name of a raster.
	addedExtensions = []string{".aux.xml", ".ovr", ".msk", ".vat.dbf"}

	// plainFile matches the names of files that cannot hold features.
	plainFile = lazy.Regexp(`(?i)\.(tiff?|jp2|jpe?g|png|gif|bmp|webp|svg|ecw|sid|img|asc|bil|hgt|ui|html?|` +
		`prj|wld|aux|aux\.xml|rrd|hdr|ovr|msk|[a-z0-9]{2,3}w)$|_styles\.db$`)
	// debris matches the names of the files that programs leave beside those of people.
	debris = lazy.Regexp(`(?i)^(\..*|.*~|~\$.*|.*-(wal|shm|journal)|thumbs\.db|desktop\.ini)$`)
	// secretName matches the names of files that hold keys or logins.
	secretName = lazy.Regexp(`(?i)^(.*\.(invite|satchel|bundle|qlr|qgs~|qgs\.bak)|satchel\.json|brokers\.json|relay\.json|` +
		`console-token\.txt|qgis-auth\.db|pg_service\.conf|pgpass\.conf)$`)
	secretText = lazy.Regexp(`"satchel_invite"|"satchel_keys"|AGE-SECRET-KEY-|BEGIN AGE ENCRYPTED FILE|PRIVATE KEY-----|` +
		`(?s)"chain"\s*:.*"seed"\s*:`)
	// login matches a password in a file that tells GDAL or QGIS where data is.
	login      = lazy.Regexp(`(?i)\b(password|pwd|authcfg)=|<UserPwd>|://[^\s/@:<"]+:[^\s/@<"]+@`)
	descriptor = lazy.Regexp(`(?i)\.(vrt|xml|qml|qmd|qpt|model3)$`)
)

// sideNames returns, in lower case, the names that the side files of a file may have.
func sideNames(name string) (names []string) {
	name = strings.ToLower(name)
	ext := path.Ext(name)
	replacing, listed := sideExtensions[ext]
	if !listed && ext != ".qgz" {
		for _, added := range addedExtensions {
			names = append(names, name+added)
		}
		if plainFile().MatchString(name) {
			replacing = rasterSides
		}
	}
	for _, side := range replacing {
		names = append(names, strings.TrimSuffix(name, ext)+side)
	}
	return slices.DeleteFunc(names, func(side string) bool { return side == name })
}

// whySecret says why a file must not be sent, given its name and its first bytes, or returns "".
func whySecret(name string, start []byte) string {
	// PowerShell saves text with a zero after each letter.
	text := bytes.ReplaceAll(start, []byte{0}, nil)
	switch {
	case qgs.IsProject(name) || bytes.HasPrefix(text, []byte("<!DOCTYPE qgis ")) && bytes.Contains(text, []byte("<homePath")):
		return "it is a project, which `satchel project add` publishes without its passwords"
	case secretName().MatchString(name) || secretText().Match(text):
		return "it can hold keys, an invite or passwords"
	case descriptor().MatchString(name) && login().Match(text):
		return "it holds a password"
	}
	return ""
}

// examineArchive refuses a zip file that holds what must not be sent, and reports whether it may hold features.
func examineArchive(from string) (vector bool, err error) {
	archive, err := zip.OpenReader(from)
	if err != nil {
		return false, unsendable("it is a damaged archive")
	}
	defer func() { _ = archive.Close() }()
	for _, f := range archive.File {
		if why := whyMemberIsSecret(f); why != "" {
			return false, unsendable(fmt.Sprintf("it holds %s, and %s", f.Name, why))
		}
		vector = vector || f.UncompressedSize64 > 0 && !plainFile().MatchString(f.Name)
	}
	return vector, nil
}

func whyMemberIsSecret(f *zip.File) string {
	r, err := f.Open()
	if err != nil {
		return whySecret(path.Base(f.Name), nil)
	}
	defer func() { _ = r.Close() }()
	start, _ := io.ReadAll(io.LimitReader(r, startSize)) // what cannot be unpacked tells nobody anything
	if isSQLite(start) && gpkg.MentionsNode(io.MultiReader(bytes.NewReader(start), r)) {
		return "it is a node's database"
	}
	return whySecret(path.Base(f.Name), start)
}

// startSize is how much of a file is looked at to tell its kind.
const startSize = 64 << 10

func isSQLite(start []byte) bool { return bytes.HasPrefix(start, []byte("SQLite format 3\x00")) }

// absent is the stamp of a path that leads nowhere.
const absent = "absent"

// clockGrain is how exactly FAT keeps times. A file as new as that can change without a change in its time.
const clockGrain = 2 * time.Second

// stamp returns a text that changes when a file does, or when a name in a folder comes or goes. settled is false if
// the file is too new for that to be relied on.
func stamp(path string) (text string, settled bool) {
	info, err := os.Stat(path)
	if err != nil {
		return absent, true
	}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		names := xxhash.New()
		for _, e := range entries {
			if !debris().MatchString(e.Name()) {
				_, _ = names.WriteString(e.Name() + "/") // it cannot fail
			}
		}
		return fmt.Sprint("folder ", names.Sum64()), err == nil
	}
	text = fmt.Sprint(info.Size(), disk.Version(path, info))
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		text, info = fmt.Sprint(text, " ", log.Size(), log.ModTime().UnixNano()), log
	}
	return text, time.Since(info.ModTime()).Abs() >= clockGrain
}

// settledStamp is like stamp, and returns "" for one that cannot be relied on.
func settledStamp(path string) string {
	if text, settled := stamp(path); settled {
		return text
	}
	return ""
}
