package tables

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
	found, err := projectRelations(qgz.Bytes())
	if err != nil || !slices.ContainsFunc(found, func(r projectRelation) bool { return slices.Equal(r.Columns, []string{"airport_fk"}) }) {
		t.Errorf("got %+v, %v", found, err)
	}
}
