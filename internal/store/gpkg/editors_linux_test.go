package gpkg

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAWriterIsToldFromAReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.gpkg")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, mode := range []int{os.O_RDONLY, os.O_RDWR} {
		file, err := os.OpenFile(path, mode, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		want := mode == os.O_RDWR
		if got := takeLease(path, writing) != nil; got != want {
			t.Errorf("in mode %d, a lease says that it is open for writing: %t", mode, got)
		}
		if got := holdersOf(path, anyName); len(got) == 0 || got[0].writes != want {
			t.Errorf("in mode %d, its holders are %v", mode, got)
		}
	}
}

// holdUnseen keeps a file open where no search of the processes finds it: in a message that nobody has read yet.
func holdUnseen(t *testing.T, path string, mode int) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = unix.Close(sockets[0]), unix.Close(sockets[1]) })
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(unix.Sendmsg(sockets[0], []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0), file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestProgramsThatCannotBeSeen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.gpkg")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(when string, want others) {
		if got := askKernel(path); got != want {
			t.Errorf("%s: got %+v, want %+v", when, got, want)
		}
	}
	expect("with no program", others{closed: true, noWriter: true})
	holdUnseen(t, path, os.O_RDONLY)
	expect("with a reader", others{noWriter: true, hidden: true})
	holdUnseen(t, path, os.O_RDWR)
	expect("with a writer", others{unseenWriter: true})

	satchel, err := os.OpenFile(path, os.O_RDWR, 0)
	if err := errors.Join(err, os.Chmod(path, 0o660)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = satchel.Close() })
	expect("behind another satchel", others{hidden: true})
}

func TestQGISIsKnownOnEachSystem(t *testing.T) {
	for name, want := range map[string]bool{
		"qgis": true, "qgis.bin": true, "QGIS": true, "qgis-bin.exe": true, "qgis-ltr-bin.exe": true,
		"qgis_mapserv.fc": false, "qgis_process": false, "qgiscrashhandler.exe": false,
	} {
		if isQGIS(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestAFileThatIsServedByNFS(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	path := filepath.Join(top, "field data", "a.gpkg")
	if err := errors.Join(err, os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for exports, want := range map[string]bool{
		"":                           false,
		"/\t*(rw,sync)\n":            true,
		top + "/field\t*(rw,sync)\n": false,
		top + "\t*(ro,sync)\n":       false,
		top + "\t*(ro,sync)\n" + top + "/field\\040data\t192.0.2.0/24(rw,sync)\n": true,
	} {
		if got := isExported(path, exports); got != want {
			t.Errorf("by the table %q, exported is %t", exports, got)
		}
	}
}
