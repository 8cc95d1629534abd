package sticks

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/disk"
)

// CheckPlugged refuses a folder that is the empty mount point of a drive which is away. A bundle written there would count as
// sent, and be hidden by the drive. It notes in the spool each folder at which it finds a drive.
func CheckPlugged(folder string, spool disk.Spool) error {
	path, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	fact := "a drive was mounted at " + path
	if onOtherDevice(path, filepath.Dir(path)) {
		spool.Told(fact)
		return nil
	}
	if !spool.Knows(fact) && !isForDrives(path) && !inFstab(path) {
		return nil
	}
	if files, err := os.ReadDir(path); err != nil || len(files) > 0 {
		return nil
	}
	return fmt.Errorf("%s is an empty mount point; plug the drive in and mount it, or to use the plain folder put any file in it", folder)
}

// isForDrives reports whether a folder is where systems mount sticks, and is on no drive that is mounted there.
func isForDrives(path string) bool {
	for _, top := range []string{"/media/", "/run/media/", "/Volumes/"} {
		if strings.HasPrefix(path, top) && !onOtherDevice(path, top) {
			return true
		}
	}
	return false
}

func inFstab(path string) bool {
	table, _ := os.ReadFile("/etc/fstab") // not every system has one
	for line := range strings.Lines(string(table)) {
		// A folder that is bound to another is on its parent's device even while it is mounted.
		f := strings.Fields(line)
		isDrive := len(f) > 3 && !strings.HasPrefix(f[0], "#") && !strings.Contains(f[3], "bind")
		if isDrive && filepath.Clean(strings.ReplaceAll(f[1], `\040`, " ")) == path {
			return true
		}
	}
	return false
}
