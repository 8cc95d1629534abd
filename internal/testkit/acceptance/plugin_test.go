package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestPlugin runs the tests in plugin/tests, inside each QGIS application.
func TestPlugin(t *testing.T) {
	t.Parallel()
	pythons := qgisPythons(t)
	binary, err := executable()
	must(t, err)
	zip := filepath.Join(t.TempDir(), "plugin.zip")
	run(t, "../../../scripts/plugin", "0.0.0", zip)
	for _, python := range pythons {
		t.Run(filepath.Base(python), func(t *testing.T) {
			t.Parallel()
			db := postGIS(t, t.TempDir())
			c := exec.Command(python, "../../../plugin/tests/launch.py", zip, binary)
			c.Env = append(os.Environ(), "PLUGIN_POSTGRES="+db.Address(), "PGPASSWORD="+passwordOf(t, db), "TZ="+editorsZone)
			if r := finish(t, c); r.status != 0 {
				t.Fatal(r.stdout, r.stderr)
			}
		})
	}
}
