package gpkg

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// lookForOthers never proves that there are none, since a program that merely has a file open holds no lock on it.
// A look ends the store's own connection, so it serves for a while.
func (s *Store) lookForOthers() others {
	if time.Since(s.lastLook.at) > idleFor && s.disconnect() == nil {
		s.lastLook = others{at: time.Now(), onNetwork: isOnNetwork(s.path)}
		switch err := takeLease(s.path); {
		case s.lastLook.onNetwork:
			// Such a drive refuses leases for reasons of its own.
		case err == nil:
			s.lastLook.noWriter = true
		case errors.Is(err, unix.EAGAIN) && !slices.ContainsFunc(holdersOf(s.path, anyName), holder.isWriter):
			// The writer may just have closed the file.
			s.lastLook.unseenWriter = errors.Is(takeLease(s.path), unix.EAGAIN)
		}
	}
	return s.lastLook
}

// takeLease takes a lease for reading, and gives it back. The kernel refuses with EAGAIN while a program of any user has the file
// open for writing. Only a file's owner may ask.
func takeLease(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Join(err, file.Close())
}

func isOnNetwork(path string) bool {
	const nfs, smb, cifs, smb2, plan9, ceph = 0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x01021997, 0x00c36400
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil && slices.Contains([]uint32{nfs, smb, cifs, smb2, plan9, ceph}, uint32(system.Type))
}

func (h holder) isWriter() bool { return h.writes }

func (h holder) program() string { return fmt.Sprintf("/proc/%d/exe", h.id) }

func (h holder) libraries() string {
	mapped, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", h.id))
	return string(mapped)
}

// holdersOf finds, among the processes with some names, only those that this user may look into.
func holdersOf(path string, named func(string) bool) (holders []holder) {
	path, _ = filepath.EvalSymlinks(path)
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		name, _ := p.Comm()
		if !named(name) {
			continue
		}
		if links := linksTo(p, path); links != nil {
			holders = append(holders, holder{id: p.PID, name: name, writes: slices.ContainsFunc(links, allowsWriting)})
		}
	}
	return holders
}

// linksTo returns those of a process's links in /proc that lead to a file.
func linksTo(p procfs.Proc, path string) (links []string) {
	file, _ := os.Stat(path)
	descriptors, _ := p.FileDescriptors()
	for _, descriptor := range descriptors {
		link := fmt.Sprintf("/proc/%d/fd/%d", p.PID, descriptor)
		// The name comes first, since to look at a file on a drive that has gone away can hang.
		if target, _ := os.Readlink(link); filepath.Base(target) != filepath.Base(path) {
			continue
		}
		if opened, _ := os.Stat(link); os.SameFile(file, opened) {
			links = append(links, link)
		}
	}
	return links
}

// allowsWriting relies on such a link's mode being that in which the file was opened.
func allowsWriting(link string) bool {
	info, err := os.Lstat(link)
	return err == nil && info.Mode()&0o200 != 0
}
