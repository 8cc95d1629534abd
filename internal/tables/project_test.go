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
	project := os.DirFS(filepath.Join(data, "projects", "planes"))
	if err := errors.Join(archive.AddFS(project), archive.Close()); err != nil {
		t.Fatal(err)
	}
	found, err := projectRelations(qgz.Bytes())
	toAirport := func(r projectRelation) bool { return slices.Equal(r.Columns, []string{"airport_fk"}) }
	if err != nil || !slices.ContainsFunc(found, toAirport) {
		t.Errorf("got %+v, %v", found, err)
	}
}
