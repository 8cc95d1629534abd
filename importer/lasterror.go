package importer

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

const asDamaged = " as damaged"

// bundleName matches the name that a sender gives a bundle. Its group names the two ends.
var bundleName = lazy.Regexp(`^(.+-to-.+-)\d{6,}-[0-9a-f]{8}\.`)

// recordLastError sets or clears the error that status shows.
func (r *run) recordLastError(results []Result, empty bool, err error) {
	notTaken := func(r Result) bool {
		return r.Outcome == Refused && !strings.HasPrefix(r.Reason, otherNetwork) || r.Outcome == Postponed
	}
	if _, cut := errors.AsType[boxFailure](err); r.dry || cut || errors.Is(err, context.Canceled) {
		return
	}
	if err != nil {
		r.dir.SetLastError(err.Error())
	} else if i := slices.IndexFunc(results, notTaken); i >= 0 {
		outcome := string(results[i].Outcome)
		if results[i].Damaged {
			outcome += asDamaged
		}
		r.dir.SetLastError(fmt.Sprintf("%s was %s: %s", results[i].File, outcome, results[i].Reason))
	} else if isPast(r.dir.LastError(), r.dir.Keys().Chain.Owner().Name, results, empty) {
		r.dir.SetLastError("")
	}
}

// isPast reports whether a run with no fault ends an earlier error. A damaged bundle for this node leaves its edits missing,
// whatever becomes of its file, until its sender's next one. Any other refusal ends with its file, which an empty box shows.
func isPast(last, to string, results []Result, empty bool) bool {
	file, rest, refused := strings.Cut(last, " was refused")
	name := bundleName().FindStringSubmatch(path.Base(file))
	if name != nil && isStemFor(name[1], to) && strings.HasPrefix(rest, asDamaged) {
		return slices.ContainsFunc(results, func(r Result) bool {
			earlier := bundleName().MatchString(path.Base(r.File)) && path.Base(r.File) < path.Base(file)
			return r.Outcome == Applied && layout.Stem(r.From, to) == name[1] && !earlier
		})
	}
	return len(results) > 0 || empty && refused
}

// isStemFor reports whether a [layout.Stem] names a node as the recipient. A unit's name may have "-to-" in it.
func isStemFor(stem, to string) bool {
	if to != wire.CentralName {
		return stem == layout.Stem(wire.CentralName, to)
	}
	return strings.HasSuffix(stem, layout.Stem("", to))
}
