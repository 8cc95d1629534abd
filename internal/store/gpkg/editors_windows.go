package gpkg

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/satchel-sync/satchel/internal/store"
)

// lookForOthers opens the file with no sharing and then with some, which works on a network drive too. It ends the store's own connection.
func (s *Store) lookForOthers() others {
	if s.disconnect() != nil {
		return others{}
	}
	if openSharing(s.path, 0) == nil {
		return others{none: true}
	}
	writes := errors.Is(openSharing(s.path, windows.FILE_SHARE_READ|windows.FILE_SHARE_DELETE), windows.ERROR_SHARING_VIOLATION)
	// Windows does not say who has the file, so it may be another satchel.
	return others{unseenWriter: writes && !runs(isSatchel)}
}

// isSatchel goes by a program's name, since to read the file of each that runs would be slow.
func isSatchel(program string) bool {
	return strings.HasPrefix(strings.ToLower(filepath.Base(program)), "satchel")
}

// openSharing opens a file and closes it again. That fails if another program uses it in a way that is not among those shared.
func openSharing(path string, shared uint32) error {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	file, err := windows.CreateFile(name, windows.GENERIC_READ, shared, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return err
	}
	return windows.CloseHandle(file)
}

// editorsWithoutWAL returns a session if a file that is open elsewhere may be edited there outside WAL mode.
func (s *Store) editorsWithoutWAL() []store.Session {
	if isOnNetwork(s.path) || runs(isEarlyQGIS) {
		return []store.Session{{ID: "open"}}
	}
	return nil
}

func isOnNetwork(path string) bool {
	path, _ = filepath.Abs(path) // it has been opened by that name
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	return err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE
}

// runs reports whether the path of another process's program matches.
func runs(matches func(path string) bool) bool {
	ids := make([]uint32, 1<<14)
	var size uint32
	if windows.EnumProcesses(ids, &size) != nil {
		return false
	}
	return slices.ContainsFunc(ids[:size/4], func(id uint32) bool { return id != windows.GetCurrentProcessId() && matches(programOf(id)) })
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
