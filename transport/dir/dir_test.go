package dir_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/satchel-sync/satchel/internal/testkit/boxtest"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

func open(t *testing.T, path string) transport.Box {
	t.Helper()
	box, err := dir.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return box
}

func TestBox(t *testing.T) {
	boxtest.Run(t, func(t *testing.T) transport.Box { return open(t, t.TempDir()) })
}

func TestListFindsOnlyBundles(t *testing.T) {
	root := t.TempDir()
	file := &fstest.MapFile{Data: []byte("x")}
	if err := os.CopyFS(root, fstest.MapFS{
		"A.SATCHEL": file, "deep/er/b.satchel": file, "folder.satchel/c.satchel": file,
		"._A.SATCHEL": file, "notes.txt": file, "d.satchel.part": file,
	}); err != nil {
		t.Fatal(err)
	}
	want := []transport.Entry{
		{Name: "A.SATCHEL", Size: 1},
		{Name: "deep/er/b.satchel", Size: 1},
		{Name: "folder.satchel/c.satchel", Size: 1},
	}
	if got, err := open(t, root).List(t.Context(), ""); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFailedPutLeavesNoFile(t *testing.T) {
	root := t.TempDir()
	err := open(t, root).Put(t.Context(), "a.satchel", io.NewSectionReader(strings.NewReader("short"), 0, 100))
	if left, _ := os.ReadDir(root); err == nil || len(left) != 0 {
		t.Errorf("left %v, error %v", left, err)
	}
}

func TestAStickThatIsPulledOutIsNoEmptyBox(t *testing.T) {
	root := filepath.Join(t.TempDir(), "stick")
	if err := os.Mkdir(root, 0o777); err != nil {
		t.Fatal(err)
	}
	box := open(t, root)
	if err := os.Remove(root); err != nil {
		t.Fatal(err)
	}
	if _, err := box.List(t.Context(), ""); err == nil {
		t.Error("it is listed")
	}
	if box.Put(t.Context(), "a.satchel", io.NewSectionReader(strings.NewReader("x"), 0, 1)) == nil {
		t.Error("it is written to")
	}
	if _, err := dir.Open(root); err == nil || !strings.Contains(err.Error(), "plug the drive in") {
		t.Errorf("opening it: %v", err)
	}
}
