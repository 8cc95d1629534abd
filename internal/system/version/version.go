// Package version knows which satchel this is.
package version

import "runtime/debug"

const module = "github.com/satchel-sync/satchel"

// release is set by the linker in a release build.
var release string

// String returns the release, or the module's version in the program that embeds it.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
