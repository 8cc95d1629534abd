package gpkg

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAWriterIsToldFromAReader(t *testing.T) {
	s := &Store{path: filepath.Join(t.TempDir(), "a.gpkg")}
	if err := os.WriteFile(s.path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := s.lookForOthers(); !got.none {
		t.Errorf("a closed file gives %+v", got)
	}
	for _, mode := range []int{os.O_RDONLY, os.O_RDWR} {
		file, err := os.OpenFile(s.path, mode, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		if got := s.lookForOthers(); got != (others{unseenWriter: mode == os.O_RDWR, hidden: mode == os.O_RDONLY}) {
			t.Errorf("mode %d gives %+v", mode, got)
		}
	}
}
