package acceptance

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/node"
)

func photos() setup {
	return setup{
		tables: []table{{"t", "fid {serial}, name TEXT, photo TEXT", "POINT"}},
		layers: node.LayerOptions{Attachments: []node.Attachments{{Column: "photo", Dir: "DCIM"}}},
	}
}

// path returns where a file is that a row names.
func (s *site) path(name string) string {
	if _, ok := s.db.(gpkgFile); ok {
		return filepath.Join(s.home, name)
	}
	return filepath.Join(s.folder(), name)
}

func (s *site) put(name, content string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) shoot(name, path, content string) {
	s.t.Helper()
	s.put(path, content)
	s.exec(fmt.Sprintf("INSERT INTO t (name, photo) VALUES ('%s', '%s')", name, path))
}

// album returns the contents of all files in the folder, sorted.
func (s *site) album() (contents []string) {
	s.t.Helper()
	err := filepath.WalkDir(s.path("DCIM"), func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && !strings.HasPrefix(e.Name(), ".") {
			var content []byte
			content, err = os.ReadFile(path)
			contents = append(contents, string(content))
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(s.t, err)
	}
	return slices.Sorted(slices.Values(contents))
}

// shows returns the content of the file that a row names, as its path stands.
func (s *site) shows(name string) string {
	s.t.Helper()
	content, _ := os.ReadFile(s.path(s.query("SELECT photo FROM t WHERE name = '" + name + "'")[0]))
	return string(content)
}

func (n *network) allShow(name, content string) {
	n.t.Helper()
	for _, s := range n.sites() {
		equal(n.t, "at "+s.Name()+", the photo of "+name, s.shows(name), content)
	}
}

func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.Read(b) // it cannot fail
	return string(b)
}

func filesSent(v satchel.Visit) (n int) {
	for _, r := range v.Exported {
		if !r.Waiting {
			n += r.Files
		}
	}
	return n
}

func TestAPhotoWhoseTransferIsCutAndWhoseNameIsTaken(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.a.shoot("oak", "DCIM/1.jpg", "a's oak")
		n.b.shoot("elm", "DCIM/1.jpg", "b's elm")
		contains(t, n.a.satchel("status"), "0 missing, 1 waiting")
		contains(t, n.a.satchel("sync", n.stick, "--parity", "none"), "1 row", "1 file")
		cut, err := filepath.Glob(filepath.Join(n.stick, "*.files.satchel"))
		must(t, err)
		must(t, os.Truncate(cut[0], 900))
		n.c.exits(3, "refused", "sync", n.stick)
		n.c.expect("SELECT photo FROM t", "DCIM/1.jpg")
		contains(t, n.c.satchel("status"), "1 missing", `"DCIM/1.jpg" of t 1 has not arrived`)
		must(t, os.Remove(cut[0]))

		n.b.sync()
		n.converge()
		n.allShow("oak", "a's oak")
		n.allShow("elm", "b's elm")
		contains(t, n.c.query("SELECT photo FROM t WHERE name = 'elm'")[0], "DCIM/1-")
		for _, s := range n.sites() {
			sameLines(t, "the files of "+s.Name(), s.album(), []string{"a's oak", "b's elm"})
			equal(t, "files", *s.status().Files, node.Files{})
			s.satchel("verify")
		}
	})
}

func TestAChangedFileIsANewVersionAndNoSyncDeletesOne(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.b.put("DCIM/1.jpg", "b's holiday")
		n.a.shoot("oak", "DCIM/1.jpg", "first")
		n.converge()
		n.a.put("DCIM/1.jpg", "retouched")
		n.converge()
		n.allShow("oak", "retouched")
		must(t, os.Remove(n.c.path("DCIM/1.jpg")))
		n.converge()
		n.allShow("oak", "retouched")
		n.a.exec("DELETE FROM t")
		n.converge()
		sameLines(t, "b's files", n.b.album(), []string{"b's holiday", "first", "retouched"})
	})
}

func TestAnOldFolderOrALockedCentralChangesNoPhoto(t *testing.T) {
	n := geoPackages(t, photos())
	n.a.shoot("oak", "DCIM/1.jpg", "a's oak")
	n.b.shoot("elm", "DCIM/1.jpg", "b's tall elm")
	n.converge()
	for s, content := range map[*site]string{n.b: "b's tall elm", n.c: "central's"} {
		s.put("DCIM/1.jpg", content)
		contains(t, s.satchel("status"), "is not the one that is here")
		n.converge()
		n.allShow("oak", "a's oak")
		n.allShow("elm", "b's tall elm")
	}
	sameLines(t, "central's files", n.c.album(), []string{"a's oak", "b's tall elm", "central's"})
}

func TestStatusSaysWhyAFileIsMissing(t *testing.T) {
	n := geoPackages(t, photos().dense())
	n.a.exec(`INSERT INTO t (photo) VALUES ('DCIM\1.jpg')`)
	n.b.shoot("elm", "DCIM/1.jpg", "b's elm")
	n.b.sync()
	n.c.sync()
	n.a.shoot("ash", "DCIM/2.jpg", "the only copy")
	n.a.satchel("sync", n.stick, "--rows-only")
	must(t, os.Remove(n.a.path("DCIM/2.jpg")))
	n.converge()
	contains(t, n.a.satchel("status"),
		`"DCIM\1.jpg" of t 3 was missing when its row was made, and the one of that name is another row's`,
		"of t 2 has gone before central confirmed it")
	n.a.put("DCIM/2.jpg", "the only copy")
	n.converge()
	n.allShow("ash", "the only copy")
}

func TestAConflictKeepsItsFiles(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.a.shoot("oak", "DCIM/1.jpg", "first")
		n.converge()
		n.a.put("DCIM/1.jpg", "a's version")
		n.b.put("DCIM/1.jpg", "b's own version")
		n.settle()
		n.allShow("oak", "a's version")
		for _, s := range []*site{n.c, n.b} {
			c, err := s.Conflict(t.Context(), s.conflicts(1)[0].ID)
			must(t, err)
			kept, err := os.ReadFile(s.path(cell(c.Rows.Unit, "photo")))
			must(t, err)
			equal(t, "the record's file", string(kept), "b's own version")
		}
		n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
		n.converge()
		n.allShow("oak", "b's own version")
	})
}

func TestAnEditThatIsSetAsideKeepsItsFile(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n := geoPackages(t, photos().dense())
		n.a.shoot("oak", "DCIM/1.jpg", "oak")
		n.b.shoot("ash", "DCIM/2.jpg", "ash")
		must(t, n.b.editor().Exec("SELECT * FROM t"))
		n.settle()
		// The oak has just taken the ash's number.
		n.b.put("DCIM/3.jpg", "oak, closer")
		n.b.exec("UPDATE t SET photo = 'DCIM/3.jpg' WHERE name = 'oak'")
		n.a.shoot("elm", "DCIM/3.jpg", "elm")
		n.converge()
		contains(t, n.b.satchel("conflicts", "list"), "had just passed to another feature")
		n.keepUnit(atCentral)
		n.allShow("oak", "oak, closer")
		n.allShow("elm", "elm")
	})
}

func TestAnEditThatIsSetAsideGivesItsFileToNoOtherRow(t *testing.T) {
	n := geoPackages(t, photos().dense())
	n.a.shoot("elm", "DCIM/3.jpg", "elm")
	n.converge()
	n.a.shoot("oak", "DCIM/1.jpg", "oak")
	n.b.shoot("ash", "DCIM/2.jpg", "ash")
	must(t, n.b.editor().Exec("SELECT * FROM t"))
	n.settle()
	n.b.put("DCIM/3.jpg", "oak, closer")
	n.b.exec("UPDATE t SET photo = 'DCIM/3.jpg' WHERE name = 'oak'")
	n.converge()
	n.allShow("elm", "elm")
	n.keepUnit(true)
	n.allShow("oak", "oak, closer")
	n.allShow("elm", "elm")
}

func TestTheFileOfARejectedEditIsNotTakenForALaterOnes(t *testing.T) {
	n := geoPackages(t, photos())
	n.a.shoot("oak", "DCIM/1.jpg", "first")
	n.converge()
	n.a.exec("UPDATE t SET photo = NULL")
	n.b.exec("UPDATE t SET photo = 'DCIM/2.jpg'")
	n.converge()
	n.b.put("DCIM/2.jpg", "rejected")
	n.c.resolve(node.KeepCentral(), n.c.conflicts(1)...)
	n.converge()
	n.a.exec("UPDATE t SET photo = 'DCIM/2.jpg'")
	n.converge()
	equal(t, "the photo before its file has come", n.c.shows("oak"), "")
}

func TestAFileThatTurnsUpDuringItsConflictIsSentIfTheEditIsKept(t *testing.T) {
	atBothEnds(t, func(t *testing.T, atCentral bool) {
		n := geoPackages(t, photos())
		n.a.shoot("oak", "DCIM/1.jpg", "first")
		n.converge()
		n.a.exec("UPDATE t SET photo = NULL")
		n.b.exec("UPDATE t SET photo = 'DCIM/2.jpg'")
		n.converge()
		n.b.put("DCIM/2.jpg", "late")
		n.converge()
		n.keepUnit(atCentral)
		n.allShow("oak", "late")
	})
}

func TestAFileThatTurnsUpLaterIsSentThen(t *testing.T) {
	n := geoPackages(t, photos())
	n.a.exec(`INSERT INTO t (name, photo) VALUES ('oak', 'dcim\Caf` + "\u00e9" + `\1.JPG')`)
	n.a.exits(0, "the file follows once you put it there", "sync", n.stick)
	n.converge()
	contains(t, n.b.satchel("status"), "1 missing", "was missing where its row was made")
	n.a.put("DCIM/cafe\u0301/1.jpg", "late")
	n.converge()
	for _, s := range n.sites() {
		sameLines(t, "the files of "+s.Name(), s.album(), []string{"late"})
		equal(t, "files", *s.status().Files, node.Files{})
	}
}

func TestUnsafePathsAreReportedAndTheirRowsSync(t *testing.T) {
	n := geoPackages(t, photos())
	n.a.put("secret.txt", "secret")
	n.a.shoot("linked", "DCIM/sub/1.jpg", "photo")
	must(t, os.Symlink(n.a.path("secret.txt"), n.a.path("DCIM/link.jpg")))
	outside := t.TempDir()
	must(t, os.MkdirAll(n.b.path("DCIM"), 0o700))
	must(t, os.Symlink(outside, n.b.path("DCIM/sub")))
	n.a.exec(fmt.Sprintf("INSERT INTO t (photo) VALUES ('%s'), ('DCIM/../secret.txt'), ('secret.txt'), ('DCIM/link.jpg'), ('DCIM/aux.jpg')",
		n.a.path("secret.txt")))
	n.settle()
	n.expect("SELECT count(*) FROM t", "6")
	contains(t, n.a.exits(4, "", "status", "--check").stdout,
		"not a relative path", `it has ".."`, "not inside DCIM", "leads out of its folder", "Windows does not allow")
	sameLines(t, "central's files", n.c.album(), []string{"photo"})
	contains(t, n.b.satchel("status"), "leads out of its folder")
	written, err := os.ReadDir(outside)
	must(t, err)
	equal(t, "files written through the link", len(written), 0)
	must(t, os.Remove(n.b.path("DCIM/sub")))
	n.b.sync()
	equal(t, "once the link is gone", n.b.shows("linked"), "photo")

	for dir, cause := range map[string]string{
		"..": `".."`, "/tmp": "relative", ".": "own folder", "node": "node's own", "node/KEYS": "node's own",
	} {
		n.c.exits(1, cause, "layer", "set", "t", "--attachments", "photo="+dir)
	}
	n.c.exits(1, "takes a text column", "layer", "set", "t", "--attachments", "fid=DCIM")
}

func TestFilesGoOnlyWithTheirRows(t *testing.T) {
	s := photos()
	s.layers.ByArea = true
	n := geoPackages(t, s)
	n.c.satchel("unit", "set", "b", "--area", "0,0,2,2")
	n.a.shoot("in", "DCIM/1.jpg", "inside")
	n.a.shoot("out", "DCIM/2.jpg", "outside")
	n.a.exec("UPDATE t SET geom = CASE name WHEN 'in' THEN ST_Point(1, 1, 4326) ELSE ST_Point(5, 5, 4326) END")
	n.settle()
	sameLines(t, "b's files", n.b.album(), []string{"inside"})
	n.a.exec("UPDATE t SET geom = ST_Point(1, 1, 4326)")
	n.a.sync()
	equal(t, "files sent for the row that moved in", filesSent(n.c.visit(n.stick)), 1)
	n.settle()
	sameLines(t, "b's files", n.b.album(), []string{"inside", "outside"})
}

func TestRowsByOneRemoteAndFilesByAnother(t *testing.T) {
	n := geoPackages(t, photos())
	_, url := n.c.serve()
	n.a.satchel("remote", "add", "satellite", url, "--rows-only")
	for i := range 5 {
		n.a.shoot(fmt.Sprint(i), fmt.Sprintf("DCIM/%d.jpg", i), noise(40e3))
	}
	equal(t, "files by satellite", filesSent(n.a.visit()), 0)
	n.c.expect("SELECT count(*) FROM t", "5")
	equal(t, "at a", *n.a.status().Files, node.Files{Waiting: 5})
	equal(t, "files within the budget", filesSent(n.a.visit(url, "--file-budget", "100kB")), 2)
	equal(t, "at a", *n.a.status().Files, node.Files{Waiting: 3})

	v := n.a.visit(n.stick, "--max-size", "64kB")
	equal(t, "files on the stick", filesSent(v), 3)
	for _, r := range v.Exported {
		equal(t, r.File+" fits", r.Bytes <= 64e3, true)
	}
	equal(t, "files while those wait", filesSent(n.a.visit(n.stick)), 0)
	n.c.satchel("import", n.stick)
	n.a.visit()
	equal(t, "at a", *n.a.status().Files, node.Files{})
	n.b.visit(url, "--rows-only")
	equal(t, "at b", *n.b.status().Files, node.Files{Missing: 5})
	// All five are in one bundle, which takes three visits.
	n.b.exits(0, "--file-budget leaves the rest", "sync", url, "--file-budget", "90kB")
	n.b.visit(url, "--file-budget", "90kB")
	equal(t, "files fetched past the budget", len(n.b.album()), 0)
	n.b.visit(url, "--file-budget", "90kB")
	sameLines(t, "b's files", n.b.album(), n.a.album())
	equal(t, "at central", *n.c.status().Files, node.Files{})
}

func TestAttachmentsAreSuggestedAndTurnedOnLater(t *testing.T) {
	s := points()
	s.tables, s.layers.Tables = append(s.tables, table{"u", "fid {serial}, scan TEXT, site TEXT", ""}), []string{"t"}
	n := geoPackages(t, s)
	n.c.exec(`INSERT INTO u (scan, site) VALUES ('files\deed.PDF', 'https://example.org/a.png')`)
	n.c.put("files/deed.pdf", "deed")
	said := n.c.exits(0, "", "layer", "add", "u").stderr
	contains(t, said, "`satchel layer set u --attachments scan=files`")
	equal(t, "columns pointed out", strings.Count(said, "looks like"), 1)
	n.converge()
	n.c.satchel("layer", "set", "u", "--attachments", "SCAN=./files/")
	n.converge()
	content, err := os.ReadFile(n.b.path("files/deed.PDF"))
	must(t, err)
	equal(t, "the file", string(content), "deed")
	n.c.satchel("layer", "set", "u", "--attachments", "scan=")
	n.converge()
	n.b.exec("UPDATE u SET scan = 'files/gone.pdf'")
	n.converge()
	equal(t, "files", *n.a.status().Files, node.Files{})
}

func TestAKillLeavesNoPartialFile(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		k := &killer{usual: map[string]time.Duration{}, counts: map[string]int{}}
		for round := 0; k.total < *kills/2; round++ {
			for i := range 3 {
				n.a.shoot(fmt.Sprint(round, i), fmt.Sprintf("DCIM/%d-%d.jpg", round, i), noise(1e6))
			}
			n.a.sync()
			whole := n.a.album()
			for done := false; !done; {
				done = k.run(n.c, "import", n.stick)
				for _, content := range n.c.album() {
					equal(t, "a file is whole", slices.Contains(whole, content), true)
				}
			}
			n.c.sync()
			equal(t, "central has all files", slices.Equal(n.c.album(), whole), true)
		}
	})
}

// BenchmarkFiles carries 2 GB by stick, in parts of 100 MB: 400 photos of 4 MB and a film of 400 MB.
func BenchmarkFiles(b *testing.B) {
	for b.Loop() {
		n := newNetwork(b, geoPackage, geoPackage, photos())
		const total = 2e9
		for i := range 400 {
			n.a.shoot(fmt.Sprint(i), fmt.Sprintf("DCIM/%d.jpg", i), noise(4e6))
		}
		n.a.shoot("film", "DCIM/film.mp4", noise(400e6))
		var peak, sent float64
		for _, s := range []*site{n.a, n.c, n.b, n.c} {
			rss, v := s.measure("sync", n.stick, "--max-size", "100MB")
			peak = max(peak, rss)
			for i := 0; s == n.a && i < len(v.Exported); i++ {
				sent += float64(v.Exported[i].Bytes)
			}
		}
		equal(b, "the film", n.b.shows("film") == n.a.shows("film"), true)
		for _, s := range n.sites() {
			equal(b, "files in the next exchange", filesSent(s.visit(n.stick)), 0)
			equal(b, "files", *s.status().Files, node.Files{})
		}
		b.ReportMetric(peak, "peak-MB")
		b.ReportMetric(100*(sent-total)/total, "overhead-%")
	}
}

// measure returns the peak resident memory of a sync, in MB. GNU time reports it,
// since a child of this process would count this one's too.
func (s *site) measure(args ...string) (peak float64, v satchel.Visit) {
	s.t.Helper()
	peak, stdout := s.peakOf(append(args, "--json")...)
	must(s.t, json.Unmarshal([]byte(stdout), &v))
	return peak, v
}

func (s *site) peakOf(args ...string) (peak float64, stdout string) {
	s.t.Helper()
	c, report := s.command(args...), filepath.Join(s.t.TempDir(), "peak")
	c.Path, c.Args = "/usr/bin/time", append([]string{"time", "-f", "%M", "-o", report}, c.Args...)
	r := finish(s.t, c)
	equal(s.t, "the status, with "+r.stderr, r.status, 0)
	text, err := os.ReadFile(report)
	must(s.t, err)
	_, err = fmt.Sscan(string(text), &peak)
	must(s.t, err)
	return peak * 1024 / 1e6, r.stdout
}

func TestABundleOfPhotosKeepsToTheBudget(t *testing.T) {
	n := geoPackages(t, photos())
	// Somewhere in this range a second photo fits, and the label of its bundle does not.
	for i := range 5 {
		n.a.shoot(fmt.Sprint(i), fmt.Sprintf("DCIM/%d.jpg", i), noise(16000))
	}
	for budget := int64(32000); budget < 34000; budget += 200 {
		if sent := fileBytes(n.a.visit(t.TempDir(), "--file-budget", fmt.Sprint(budget))); sent == 0 || sent > budget {
			t.Fatalf("a budget of %d bytes has sent %d", budget, sent)
		}
	}
}
