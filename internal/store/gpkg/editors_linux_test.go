package gpkg

import (
	"os"
	"path/filepath"
	"testing"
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
		if got := takeLease(path) != nil; got != want {
			t.Errorf("in mode %d, a lease says that it is open for writing: %t", mode, got)
		}
		if got := holdersOf(path, anyName); len(got) == 0 || got[0].writes != want {
			t.Errorf("in mode %d, its holders are %v", mode, got)
		}
	}
}

func TestEarlyQGISIsKnownOnEachSystem(t *testing.T) {
	for path, want := range map[string]bool{
		"/usr/lib/libqgis_core.so.3.22.16":                                         true,
		"/usr/lib/libqgis_core.so.3.40.1":                                          false,
		`C:\Program Files\QGIS 3.34.9\bin\qgis-ltr-bin.exe`:                        true,
		"/Applications/QGIS.app/Contents/lib/libqgis_core.3.34.1.dylib":            true,
		"QGIS.app/Contents/Frameworks/qgis_core.framework/Versions/3.28/qgis_core": true,
	} {
		if isEarlyQGIS(path) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}
