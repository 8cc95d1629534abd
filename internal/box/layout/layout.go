// Package layout names the files in a box.
package layout

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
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
	// Way is Up or Down.
	Way string `json:"way"`
}

// Of returns the path of a file on the route.
func (r Route) Of(file string) string { return r.Unit + "/" + r.Way + "/" + file }

// RouteOf returns the route of a path, or the zero Route if it is on none.
func RouteOf(name string) Route {
	parts := strings.Split(name, "/")
	if len(parts) != 3 {
		return Route{}
	}
	route := Route{Unit: parts[0], Way: parts[1]}
	if route.Way != Up && route.Way != Down {
		return Route{}
	}
	return route
}

// RouteFor returns the route of a bundle with that label.
func RouteFor(label wire.Label) Route {
	if sender := label.Keys.Owner(); sender.ID != 0 {
		return Route{Unit: sender.Name, Way: Up}
	}
	return Route{Unit: label.To.Name, Way: Down}
}

// Part is a file that holds a bundle's bytes from Offset on. Total is the bundle's size.
type Part struct {
	Bundle        string
	Offset, Total int64
}

// Name returns the part's file name. The offset is padded, so that `cat NAME.*` joins the parts in order.
func (p Part) Name() string { return fmt.Sprintf("%s.%012d-of-%d", p.Bundle, p.Offset, p.Total) }

// filePattern matches the name of a bundle or its parity, which a part follows with its offset and the size of the whole.
var filePattern = lazy.Regexp(`(?is)^(.*\.(?:satchel|parity))(?:\.(\d{12,18})-of-([1-9]\d{0,17}))?$`)

// PartOf parses the name of a part. It reports false for any other name, such as a whole bundle's.
func PartOf(name string) (p Part, ok bool) {
	m := filePattern().FindStringSubmatch(name)
	if m == nil {
		return p, false
	}
	bundle, offset, total := m[1], m[2], m[3]
	if offset == "" {
		return p, false
	}
	p.Bundle = bundle
	p.Offset, _ = strconv.ParseInt(offset, 10, 64) // the pattern bounds both
	p.Total, _ = strconv.ParseInt(total, 10, 64)
	return p, true
}

// Listed reports whether a name is that of a bundle or a part, and so belongs in a listing. The "._"
// file that macOS writes beside each file on a stick does not.
func Listed(name string) bool { return hasSuffix(name, ".satchel") }

// hasSuffix reports whether a name is that of a file with that suffix, or of a part of one.
func hasSuffix(name, suffix string) bool {
	m := filePattern().FindStringSubmatch(name)
	return m != nil && strings.EqualFold(path.Ext(m[1]), suffix) && !strings.HasPrefix(path.Base(name), "._") && Check(name) == nil
}

// IsSystemFolder reports whether a folder's name is one under which systems keep a drive's deleted files, or their own.
func IsSystemFolder(name string) bool {
	lower := strings.ToLower(name)
	folders := []string{"$recycle.bin", "recycler", "system volume information", ".spotlight-v100", ".fseventsd", "lost+found"}
	return strings.HasPrefix(lower, ".trash") || slices.Contains(folders, lower)
}

// Check refuses a name that would lead out of a box.
func Check(name string) error {
	if !fs.ValidPath(name) || name == "." {
		return fmt.Errorf("%q is not a name inside a box", name)
	}
	return nil
}

// Stem returns the start of the file name of a bundle between two nodes. It has no dot, since
// Windows reserves names such as "con" when a dot follows them.
func Stem(from, to string) string { return strings.ReplaceAll(from+"-to-"+to+"-", ".", "_") }

// Name returns the file name of a bundle whose whole file has that sum.
func Name(stem string, serial uint64, sum [32]byte, suffix string) string {
	return fmt.Sprintf("%s%06d-%x%s", stem, serial, sum[:4], suffix)
}

// Recovered follows the stem if a bundle's sender cannot make it anew, and so sends the same bytes again.
const Recovered = "recovered-"

// RevocationsSuffix ends the name of the list of revoked keys that central leaves for relays.
const RevocationsSuffix = ".revocations.satchel"

// RevocationsRoute is where that list lies in a remote box. It is in no unit's folder, so no unit can delete it.
var RevocationsRoute = Route{Unit: wire.CentralName, Way: Down}

// HoldsRevocations reports whether a name is that of such a list, which is no bundle.
func HoldsRevocations(name string) bool {
	return strings.HasSuffix(strings.ToLower(name), RevocationsSuffix)
}

// FilesSuffix ends the name of a bundle of attachments, so that a node on a slow link can skip it unread.
const FilesSuffix = ".files.satchel"

// HoldsFiles reports whether a name is that of a bundle of attachments.
func HoldsFiles(name string) bool { return strings.HasSuffix(strings.ToLower(name), FilesSuffix) }
