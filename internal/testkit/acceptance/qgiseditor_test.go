package acceptance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// editorsZone is where the tests' QGIS runs. satchel itself runs in UTC, as under cron.
const editorsZone = "Europe/Zurich"

// qgisPythons returns a Python for each QGIS that is to be tested.
func qgisPythons(t *testing.T) []string {
	pythons := filepath.SplitList(os.Getenv("SATCHEL_TEST_QGIS"))
	if len(pythons) == 0 {
		t.Skip("SATCHEL_TEST_QGIS does not name a Python that has QGIS")
	}
	return pythons
}

// qgis is a script in a running QGIS, which answers each line of JSON with another.
type qgis struct {
	t     *testing.T
	asks  io.Writer
	tells *json.Decoder
	log   *bytes.Buffer
}

func startQGIS(t *testing.T, python, script string, args ...string) qgis {
	c := exec.Command(python, append([]string{filepath.Join("testdata", script)}, args...)...)
	log := new(bytes.Buffer)
	c.Stderr = log
	c.Env = append(os.Environ(), "QT_QPA_PLATFORM=offscreen", "PROJ_NETWORK=OFF", "HOME="+t.TempDir(),
		"TZ="+editorsZone, "PGTZ="+editorsZone)
	asks, err := c.StdinPipe()
	must(t, err)
	tells, err := c.StdoutPipe()
	must(t, err)
	must(t, c.Start())
	t.Cleanup(func() { _, _ = c.Process.Kill(), c.Wait() })
	return qgis{t, asks, json.NewDecoder(tells), log}
}

func (q qgis) ask(question, answer any) {
	q.t.Helper()
	if err := cmp.Or(json.NewEncoder(q.asks).Encode(question), q.tells.Decode(answer)); err != nil {
		q.t.Fatalf("QGIS: %v\n%s", err, q.log)
	}
}

// withEachQGIS runs a test with a script started in each version.
func withEachQGIS(t *testing.T, script string, test func(*testing.T, qgis)) {
	t.Parallel()
	for _, python := range qgisPythons(t) {
		t.Run(filepath.Base(python), func(t *testing.T) {
			t.Parallel()
			test(t, startQGIS(t, python, script))
		})
	}
}

// editor is a person at QGIS. testdata/editor.py says what it can do.
type editor struct{ qgis }

// inEachQGIS runs a test with an editor in each version.
func inEachQGIS(t *testing.T, test func(*testing.T, editor)) {
	withEachQGIS(t, "editor.py", func(t *testing.T, q qgis) { test(t, editor{q}) })
}

// step is one thing that an editor does, and then saves.
type step struct {
	Do string `json:"do"`
	// Where chooses the features, as a QGIS expression.
	Where string `json:"where,omitempty"`
	// Values are what is typed into the form, or the expressions of the field calculator.
	Values map[string]string `json:"values,omitempty"`
	// Shape is a new feature's geometry, or the line of a split, as WKT.
	Shape string `json:"shape,omitempty"`
}

type values = map[string]string

// session is what came of an editor's steps.
type session struct {
	// Error is QGIS's message for the first step that could not be saved.
	Error string
	// Version is 32200 for QGIS 3.22.0.
	Version int
	Fields  map[string]struct {
		Comment, Widget string
		Numeric         bool
		Choices         []string
	}
}

// try opens a table, takes the steps, and closes it.
func (e editor) try(db database, table string, steps ...step) (s session) {
	e.t.Helper()
	provider, source := sourceOf(e.t, db, table)
	question := map[string]any{"provider": provider, "source": source, "steps": append([]step{}, steps...)}
	e.ask(question, &s)
	return s
}

// edit is try for steps that must be saved.
func (e editor) edit(db database, table string, steps ...step) {
	e.t.Helper()
	if s := e.try(db, table, steps...); s.Error != "" {
		e.t.Errorf("QGIS could not save %s in %T: %s", table, db, s.Error)
	}
}

// sourceOf returns how QGIS names a table.
func sourceOf(t *testing.T, db database, table string) (provider, source string) {
	pg, ok := db.(pgDatabase)
	if !ok {
		return "ogr", db.Address() + "|layername=" + table
	}
	u, err := url.Parse(pg.URL())
	must(t, err)
	geometry, err := db.Query("SELECT f_geometry_column FROM geometry_columns WHERE f_table_name = '" + table + "'")
	must(t, err)
	source = fmt.Sprintf("dbname=%s host=%s port=%s user=satchel password=%s sslmode=disable table=\"public\".%s",
		u.Path[1:], u.Hostname(), u.Port(), passwordOf(t, db), ident(table))
	if geometry != nil {
		source += " (" + strings.Join(geometry, "") + ")"
	}
	return "postgres", source
}

func passwordOf(t *testing.T, db database) (password string) {
	if pg, ok := db.(pgDatabase); ok {
		u, err := url.Parse(pg.URL())
		must(t, err)
		password, _ = u.User.Password()
	}
	return password
}
