package project

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheRelationsOfARealProject(t *testing.T) {
	data := os.Getenv("SATCHEL_TEST_DATA")
	if data == "" {
		t.Skip("needs SATCHEL_TEST_DATA")
	}
	var qgz bytes.Buffer
	archive := zip.NewWriter(&qgz)
	if err := errors.Join(archive.AddFS(os.DirFS(filepath.Join(data, "projects", "planes"))), archive.Close()); err != nil {
		t.Fatal(err)
	}
	found, err := Relations(qgz.Bytes())
	if err != nil || !slices.ContainsFunc(found, func(r Relation) bool { return slices.Equal(r.Columns, []string{"airport_fk"}) }) {
		t.Errorf("got %+v, %v", found, err)
	}
}
