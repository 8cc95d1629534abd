package gpkg

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// lookForOthers never proves that there are none, since a program that merely has a file open holds no lock on it.
// A look ends the store's own connection, so it serves for a while.
func (s *Store) lookForOthers() others {
	if time.Since(s.lastLook.at) > idleFor && s.disconnect() == nil {
		s.lastLook = askKernel(s.path)
		s.lastLook.at = time.Now()
	}
	return s.lastLook
}

// askKernel finds out whether a file is open in programs that this user may not look into, such as those outside its container.
func askKernel(path string) others {
	if isOnNetwork(path) {
		// Such a drive refuses leases for reasons of its own.
		return others{onNetwork: true}
	}
	// Clients of NFS 3 open nothing on their server. The table is missing on a machine that serves none.
	if exports, _ := os.ReadFile("/var/lib/nfs/etab"); isExported(path, string(exports)) {
		return others{onNetwork: true}
	}
	if err := takeLease(path, anyUse); !errors.Is(err, unix.EAGAIN) {
		return others{closed: err == nil, noWriter: err == nil, hidden: err != nil && isShared(path)}
	}
	holders := holdersOf(path, anyName)
	// The leases come after the search, since a program may have closed the file during that.
	switch {
	case takeLease(path, writing) == nil:
		return others{noWriter: true, hidden: holders == nil && takeLease(path, anyUse) != nil}
	case slices.ContainsFunc(holders, holder.isWriter):
		// That writer may be another satchel, behind which editors cannot be made out.
		return others{hidden: isShared(path)}
	}
	return others{unseenWriter: true}
}

// The kinds of lease, by the use of the file that makes the kernel refuse them.
const (
	anyUse  = unix.F_WRLCK
	writing = unix.F_RDLCK
)

// takeLease takes a lease, and gives it back. The kernel refuses with EAGAIN while a program of any user has the file
// open for that use. Only a file's owner may ask.
func takeLease(path string, use int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, use)
	return errors.Join(err, file.Close())
}

// isShared reports whether an editor could save to a file from another account, or through Samba from another machine.
func isShared(path string) bool {
	return othersMayWrite(path) || processesNamed(func(name string) bool { return name == "smbd" }) != nil
}

func isOnNetwork(path string) bool {
	const nfs, smb, cifs, smb2, plan9, ceph = 0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x01021997, 0x00c36400
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil && slices.Contains([]uint32{nfs, smb, cifs, smb2, plan9, ceph}, uint32(system.Type))
}

// isExported reports whether the NFS server's table lets other machines write to a file. Each line has a folder with octal escapes,
// a tab, and a client with its options, of which "rw" or "ro" is the first.
func isExported(path, exports string) bool {
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	for line := range strings.Lines(exports) {
		escaped, client, _ := strings.Cut(line, "\t")
		folder, err := strconv.Unquote(`"` + escaped + `"`)
		if err == nil && strings.Contains(client, "(rw,") && strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/") {
			return true
		}
	}
	return false
}

func (h holder) isWriter() bool { return h.writes }

func (h holder) program() string { return fmt.Sprintf("/proc/%d/exe", h.id) }

func processesNamed(named func(string) bool) (found []holder) {
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		if name, _ := p.Comm(); named(name) {
			found = append(found, holder{id: p.PID, name: name})
		}
	}
	return found
}

// holdersOf searches the processes with some names. Of those that this user may not look into, it returns each QGIS that
// could save to the file.
func holdersOf(path string, named func(string) bool) (holders []holder) {
	path, _ = filepath.EvalSymlinks(path)
	for _, h := range processesNamed(named) {
		links, err := linksTo(h.id, path)
		h.writes = slices.ContainsFunc(links, allowsWriting)
		h.guessed = errors.Is(err, fs.ErrPermission) && isQGIS(h.name) && othersMayWrite(path)
		if links != nil || h.guessed {
			holders = append(holders, h)
		}
	}
	return holders
}

// linksTo returns those of a process's links in /proc that lead to a file.
func linksTo(process int, path string) (links []string, err error) {
	file, _ := os.Stat(path)
	folder := fmt.Sprintf("/proc/%d/fd/", process)
	descriptors, err := os.ReadDir(folder)
	for _, descriptor := range descriptors {
		link := folder + descriptor.Name()
		target, err := os.Readlink(link)
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		// The name comes first, since to look at a file on a drive that has gone away can hang.
		if filepath.Base(target) != filepath.Base(path) {
			continue
		}
		if opened, _ := os.Stat(link); os.SameFile(file, opened) {
			links = append(links, link)
		}
	}
	return links, err
}

// allowsWriting relies on such a link's mode being that in which the file was opened.
func allowsWriting(link string) bool {
	info, err := os.Lstat(link)
	return err == nil && info.Mode()&0o200 != 0
}
