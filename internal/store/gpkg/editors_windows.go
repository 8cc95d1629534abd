package gpkg

import (
	"errors"
	"path/filepath"
	"unsafe"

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
	// Windows does not say who has the file, so a reader may be a QGIS that has come through a share.
	writes := errors.Is(openSharing(s.path, windows.FILE_SHARE_READ|windows.FILE_SHARE_DELETE), windows.ERROR_SHARING_VIOLATION)
	return others{unseenWriter: writes, hidden: !writes, onNetwork: isOnNetwork(s.path)}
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
	if isOnNetwork(s.path) || runs(isQGIS) {
		return []store.Session{{ID: "open"}}
	}
	return nil
}

func isOnNetwork(path string) bool {
	path, _ = filepath.Abs(path) // it has been opened by that name
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	return err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE
}

// runs reports whether a process of any user has such a name.
func runs(named func(string) bool) bool {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	process := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &process); err == nil; err = windows.Process32Next(snapshot, &process) {
		if named(windows.UTF16ToString(process.ExeFile[:])) {
			return true
		}
	}
	return false
}
