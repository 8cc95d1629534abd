package gpkg

import "golang.org/x/sys/windows"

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
