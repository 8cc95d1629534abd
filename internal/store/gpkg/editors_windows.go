package gpkg

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/windows"

	"github.com/satchel-sync/satchel/internal/store"
)

// openNowhere proves that no other program has the file open, also on a network
// drive, by opening it with no sharing. It ends the store's own connection.
func (s *Store) openNowhere() bool {
	path, err := windows.UTF16PtrFromString(s.path)
	if err != nil || s.disconnect() != nil {
		return false
	}
	file, err := windows.CreateFile(path, windows.GENERIC_READ, 0, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	return err == nil && windows.CloseHandle(file) == nil
}

// editorsWithoutWAL returns a session if a file that is open elsewhere may be edited there outside WAL mode.
func editorsWithoutWAL(path string) []store.Session {
	if isOnNetwork(path) || earlyQGISRuns() {
		return []store.Session{{ID: "open"}}
	}
	return nil
}

func isOnNetwork(path string) bool {
	path, _ = filepath.Abs(path) // it has been opened by that name
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	return err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE
}

func earlyQGISRuns() bool {
	ids := make([]uint32, 1<<14)
	var size uint32
	if windows.EnumProcesses(ids, &size) != nil {
		return false
	}
	return slices.ContainsFunc(ids[:size/4], func(id uint32) bool { return isEarlyQGIS(programOf(id)) })
}

// programOf returns the path of a process's program, or "" if this user may not see it.
func programOf(id uint32) string {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, id)
	if err != nil {
		return ""
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var path [windows.MAX_PATH]uint16
	size := uint32(len(path))
	if windows.QueryFullProcessImageName(process, 0, &path[0], &size) != nil {
		return ""
	}
	return windows.UTF16ToString(path[:size])
}
