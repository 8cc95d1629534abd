//go:build !windows && !linux

package gpkg

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// lookForOthers proves nothing here, since a program that merely has a file open holds no lock on it.
func (s *Store) lookForOthers() others {
	return others{hidden: othersMayWrite(s.path), onNetwork: isOnNetwork(s.path)}
}

// holdersOf finds only this user's processes.
func holdersOf(path string, named func(string) bool) (holders []holder) {
	// A line starts with its field's letter: p for the process, c for its command, and a for each file's access.
	for _, process := range strings.Split("\n"+lsof("-Fpca", "--", path), "\np")[1:] {
		fields := strings.Split(process, "\n")
		if id, err := strconv.Atoi(fields[0]); err == nil && len(fields) > 1 {
			writes := slices.Contains(fields, "au") || slices.Contains(fields, "aw")
			holders = append(holders, holder{id: id, name: strings.TrimPrefix(fields[1], "c"), writes: writes})
		}
	}
	return slices.DeleteFunc(holders, func(h holder) bool { return !named(h.name) })
}

// program relies on a process's own file being the first of its texts.
func (h holder) program() string {
	_, names, _ := strings.Cut(lsof("-Fn", "-a", "-d", "txt", "-p", strconv.Itoa(h.id)), "\nn")
	first, _, _ := strings.Cut(names, "\n")
	return first
}

// lsof asks the program of that name, since macOS tells of open files only through its C library.
func lsof(args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// It also fails when it has found nothing.
	listing, _ := exec.CommandContext(ctx, "lsof", append([]string{"-nPw"}, args...)...).Output()
	return string(listing)
}
