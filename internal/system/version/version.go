// Package version knows which satchel this is.
package version

import (
	"debug/buildinfo"
	"runtime/debug"
)

const module = "github.com/satchel-sync/satchel"

// release is set by the linker in a release build.
var release string

// String returns the release, or the module's version in the program that embeds it.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		if m := find(info); m != nil && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}

// IsIn reports whether a program's file is satchel, or embeds it.
func IsIn(program string) bool {
	info, err := buildinfo.ReadFile(program)
	return err == nil && find(info) != nil
}

func find(info *debug.BuildInfo) *debug.Module {
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module {
			return m
		}
	}
	return nil
}
