//go:build !windows

package gpkg

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/satchel-sync/satchel/internal/store"
)

// openNowhere proves nothing here, since a program that merely has a file open holds no lock on it.
func (*Store) openNowhere() bool { return false }

// editorsWithoutWAL returns each QGIS that has the file open, and may be editing it outside WAL mode.
// It finds none on a system with no /proc, nor those of other users.
func editorsWithoutWAL(path string) (sessions []store.Session) {
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		name, _ := p.Comm()
		if (name == "qgis" || name == "qgis.bin") && hasOpen(p, path) && (isOnNetwork(path) || runsEarlyQGIS(p)) {
			sessions = append(sessions, store.Session{ID: strconv.Itoa(p.PID)})
		}
	}
	return sessions
}

func hasOpen(p procfs.Proc, path string) bool {
	file, _ := os.Stat(path)
	descriptors, _ := p.FileDescriptors()
	return slices.ContainsFunc(descriptors, func(descriptor uintptr) bool {
		opened, _ := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", p.PID, descriptor))
		return os.SameFile(file, opened)
	})
}

func runsEarlyQGIS(p procfs.Proc) bool {
	mapped, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.PID))
	return isEarlyQGIS(string(mapped))
}

// isOnNetwork knows the file systems on which QGIS does without WAL.
func isOnNetwork(path string) bool {
	const nfs, smb, cifs, smb2 = 0x6969, 0x517b, 0xff534d42, 0xfe534d42
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil && slices.Contains([]uint32{nfs, smb, cifs, smb2}, uint32(system.Type))
}
