// Package layout names the files in a box.
package layout

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// The folders of a unit in a remote box: one for its bundles, and one for central's.
const (
	Up   = "up"
	Down = "down"
)

// Route is where a bundle belongs in a remote box.
type Route struct {
	Unit string `json:"unit"`
	Way  string `json:"way"`
}

// Of returns the path of a file on the route.
func (r Route) Of(file string) string { return r.Unit + "/" + r.Way + "/" + file }

// RouteOf returns the route of a path, or the zero Route if it is on none.
func RouteOf(name string) Route {
	if parts := strings.Split(name, "/"); len(parts) == 3 && (parts[1] == Up || parts[1] == Down) {
		return Route{parts[0], parts[1]}
	}
	return Route{}
}

// RouteFor returns the route of a bundle with that label.
func RouteFor(label wire.Label) Route {
	if sender := label.Keys.Owner(); sender.ID != 0 {
		return Route{sender.Name, Up}
	}
	return Route{label.To.Name, Down}
}

// Part is a file that holds a bundle's bytes from Offset on. Total is the bundle's size.
type Part struct {
	Bundle        string
	Offset, Total int64
}

// Name pads the offset, so that `cat NAME.*` joins the parts in order.
func (p Part) Name() string { return fmt.Sprintf("%s.%012d-of-%d", p.Bundle, p.Offset, p.Total) }

var filePattern = regexp.MustCompile(`(?is)^(.*\.satchel)(?:\.(\d{12,18})-of-([1-9]\d{0,17}))?$`)

// PartOf reads a part's name.
func PartOf(name string) (p Part, ok bool) {
	m := filePattern.FindStringSubmatch(name)
	if m == nil || m[2] == "" {
		return p, false
	}
	p.Bundle = m[1]
	p.Offset, _ = strconv.ParseInt(m[2], 10, 64) // the pattern bounds both
	p.Total, _ = strconv.ParseInt(m[3], 10, 64)
	return p, true
}

// Listed reports whether a name is that of a bundle or a part. macOS writes a "._" twin of each file.
func Listed(name string) bool {
	return filePattern.MatchString(name) && !strings.HasPrefix(path.Base(name), "._") && Check(name) == nil
}

// Check refuses a name that would lead out of a box.
func Check(name string) error {
	if !fs.ValidPath(name) || name == "." {
		return fmt.Errorf("%q is not a name inside a box", name)
	}
	return nil
}

// Stem starts the file name of a bundle. Windows reserves some names before a dot.
func Stem(from, to string) string { return strings.ReplaceAll(from+"-to-"+to+"-", ".", "_") }

// Name returns the file name of a bundle whose whole file has that sum.
func Name(stem string, serial uint64, sum [32]byte, suffix string) string {
	return fmt.Sprintf("%s%06d-%x%s", stem, serial, sum[:4], suffix)
}

// Recovered follows the stem if a bundle's sender cannot make it anew, and so sends the same bytes again.
const Recovered = "recovered-"

// RevocationsSuffix ends the name of central's list for relays. On a link that is on RevocationsRoute.
const RevocationsSuffix = ".revocations.satchel"

// RevocationsRoute is no unit's, so none can delete the list.
var RevocationsRoute = Route{wire.CentralName, Down}

// HoldsRevocations reports whether a name is that of such a list, which is no bundle.
func HoldsRevocations(name string) bool {
	return strings.HasSuffix(strings.ToLower(name), RevocationsSuffix)
}

// FilesSuffix ends the name of a bundle of files, so that a slow link can pass over it unread.
const FilesSuffix = ".files.satchel"

// HoldsFiles reports whether a name is that of a bundle of files.
func HoldsFiles(name string) bool { return strings.HasSuffix(strings.ToLower(name), FilesSuffix) }
