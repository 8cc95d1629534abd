package acceptance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// backup copies a node's folder and its GeoPackage.
func (s *site) backup() string {
	s.t.Helper()
	saved := s.t.TempDir()
	copyHome(s.t, saved, s.home)
	// Saves within two milliseconds count as one, and no person copies a file and edits it again in that time.
	time.Sleep(5 * time.Millisecond)
	return saved
}

func (s *site) restore(saved string) {
	s.t.Helper()
	if s.Node != nil {
		must(s.t, s.Close())
	}
	must(s.t, os.RemoveAll(s.home))
	copyHome(s.t, s.home, saved)
	s.adopt(node.Open(s.folder()))
}

func copyHome(t testing.TB, to, from string) {
	t.Helper()
	must(t, os.CopyFS(to, os.DirFS(from)))
	keys, err := filepath.Glob(filepath.Join(to, "node", "keys", "*"))
	must(t, err)
	for _, key := range keys {
		must(t, os.Chmod(key, 0o600))
	}
}

const added = "SELECT name FROM t WHERE fid > 3 ORDER BY name"

func TestRestoredUnitLosesNoEdit(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.a.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('before'); UPDATE t SET n = 10 WHERE fid = 1")
	n.converge()
	n.a.restore(saved)
	n.a.exec("INSERT INTO t (name) VALUES ('after'); UPDATE t SET n = 20 WHERE fid = 2")
	n.converge()
	n.expect(added, "after", "before")
	n.expect("SELECT n FROM t WHERE fid < 3 ORDER BY fid", "10", "20")
	n.c.conflicts(0)
}

func TestRestoredUnitIgnoresAnswersThatDoNotFit(t *testing.T) {
	for name, edit := range map[string]func(*network){
		"one that leaves out a revision it lacks": func(n *network) {
			n.a.exec("INSERT INTO t (name) VALUES ('first'), ('second')")
			n.a.push()
		},
		"one that starts after its position": func(n *network) {
			n.b.exec("INSERT INTO t (name) VALUES ('first')")
			n.converge()
			n.b.exec("INSERT INTO t (name) VALUES ('second')")
			n.b.push()
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := geoPackages(t, points())
			saved := n.a.backup()
			edit(n)
			answer := n.a.answer()
			n.a.restore(saved)
			n.a.receive(answer, importer.Outdated)
			n.a.expect(added)
			n.converge()
			n.expect(added, "first", "second")
		})
	}
}

func TestOlderGeoPackageOverANewerOneLosesNothingSealed(t *testing.T) {
	n := geoPackages(t, points())
	older, err := os.ReadFile(n.a.db.Address())
	must(t, err)
	n.a.exec("INSERT INTO t (name) VALUES ('sealed')")
	n.a.send() // lost
	must(t, n.a.Close())
	must(t, os.WriteFile(n.a.db.Address(), older, 0o600))
	n.a.adopt(node.Open(n.a.folder()))
	n.a.exec("INSERT INTO t (name) VALUES ('later')")
	n.converge()
	n.expect(added, "later", "sealed")
}

func TestTwoLiveCopiesOfAUnitAreReported(t *testing.T) {
	n := geoPackages(t, points())
	twin := n.newSite(geoPackage)
	twin.restore(n.a.backup())
	for range 2 {
		n.a.exec("INSERT INTO t (name) VALUES ('original')")
		n.a.exchange()
		twin.exec("INSERT INTO t (name) VALUES ('copy')")
		twin.exchange()
	}
	problems := n.c.status().Problems
	if !slices.ContainsFunc(problems, func(p node.Problem) bool { return p.Subject == "a" }) {
		t.Errorf("central does not report the copy: %+v", problems)
	}
	n.a.exchange()
	n.settle()
	n.agree()
	n.expect(added, "copy", "copy", "original", "original")
}

func TestRestoredCentralGetsTheEditsAgain(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('a before'); UPDATE t SET n = 10 WHERE fid = 1")
	n.b.exec("INSERT INTO t (name) VALUES ('b before')")
	n.converge()
	n.c.restore(saved)
	n.b.exec("INSERT INTO t (name) VALUES ('b after')")
	// Central cannot judge this revision until it has the one before it again.
	equal(t, "revisions judged", n.b.push().Revisions, 0)
	n.a.exec("UPDATE t SET n = 11 WHERE fid = 1")
	n.recover()
	n.expect(added, "a before", "b after", "b before")
	n.expect("SELECT n FROM t WHERE fid = 1", "11")
	n.c.conflicts(0)
}

func TestRestoredCentralDoesNotTakeAnUndoForNothingToDo(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.b.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.converge()
	n.c.restore(saved)
	// Central has this value only because it forgot b's edit, which is about to come again.
	n.a.exec("UPDATE t SET n = 1 WHERE fid = 1")
	n.a.push()
	n.b.push()
	n.recover()
	equal(t, "the unit's n", cell(n.a.conflicts(1)[0].Rows.Unit, "n"), "1")
	n.expect("SELECT n FROM t WHERE fid = 1", "10")
}

func (s *site) tells(words ...string) {
	s.t.Helper()
	contains(s.t, strings.Join(s.status().Notes, "\n"), words...)
}

// restoreDatabase leaves the folder as it is.
func (s *site) restoreDatabase(saved string) {
	s.t.Helper()
	older, err := os.ReadFile(filepath.Join(saved, filepath.Base(s.db.Address())))
	must(s.t, err)
	must(s.t, s.Close())
	must(s.t, os.WriteFile(s.db.Address(), older, 0o600))
	s.adopt(node.Open(s.folder()))
}

func TestARestoredDatabaseIsNoticedAtOnceAndMendedWithNoNewEdit(t *testing.T) {
	for _, central := range []bool{false, true} {
		n := newNetwork(t, geoPackage, geoPackage, points())
		s, words := n.a, "this unit was restored"
		if central {
			s, words = n.c, "central was restored"
		}
		saved := s.backup()
		n.a.exec("INSERT INTO t (name) VALUES ('a')")
		n.b.exec("INSERT INTO t (name) VALUES ('b')")
		n.converge()
		s.restoreDatabase(saved)
		s.tells(words)
		n.settle()
		n.expect(added, "a", "b")
		if central {
			n.recover()
		}
		n.converge()
	}
}

func TestOneUnitTellsARestoredCentralToAskTheOthers(t *testing.T) {
	s := points()
	s.allowEdits = true
	n := geoPackages(t, s)
	saved := n.c.backup()
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.c.exec("INSERT INTO t (name) VALUES ('made at central')")
	n.converge()
	n.c.restore(saved)
	n.a.exec("UPDATE t SET n = 9 WHERE fid = 1")
	n.settle()
	n.expect(added, "b")
	n.c.tells("central was restored")
	n.a.tells("central was restored", "the rows that t had before are in backups")
	// No unit can send central's own edit again, but each has saved it.
	copies, _ := filepath.Glob(filepath.Join(n.a.folder(), "backups", "*.gpkg"))
	rows, err := gpkgFile(copies[0]).Query("SELECT name FROM t WHERE name LIKE 'made%'")
	must(t, err)
	equal(t, "rows saved", len(rows), 1)
}

func dumpPostGIS(t *testing.T, db database, dump string) {
	t.Helper()
	run(t, "pg_dump", "-Fc", "-f", dump, "-n", "satchel_sync", "-n", "public", db.Address())
}

// restorePostGIS leaves out what a database with PostGIS has already.
func restorePostGIS(t *testing.T, db database, dump string) {
	t.Helper()
	run(t, "sh", "-c",
		`pg_restore -l "$0" | grep -v 'SCHEMA - public\|SCHEMA public\|spatial_ref_sys' > "$0.list" && `+
			`pg_restore -L "$0.list" -d "$1" "$0"`,
		dump, db.Address())
}

func TestARestoredPostGISCentral(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, postGIS, geoPackage, points())
	dump := filepath.Join(t.TempDir(), "dump")
	dumpPostGIS(t, n.c.db, dump)
	n.a.exec("INSERT INTO t (name) VALUES ('a')")
	n.settle()
	n.c.exec("DROP TABLE t; DROP SCHEMA satchel_sync CASCADE")
	restorePostGIS(t, n.c.db, dump)
	n.c.tells("central was restored")
	n.b.exec("INSERT INTO t (name) VALUES ('b')")
	n.settle()
	n.expect(added, "a", "b")
}

func TestARestoredCentralThatLacksAColumn(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.c.exec("ALTER TABLE t ADD COLUMN colour TEXT")
	n.converge()
	n.a.exec("UPDATE t SET colour = 'red', n = 10 WHERE fid = 1; INSERT INTO t (name, colour) VALUES ('new', 'blue')")
	n.c.restore(saved)
	// Another column takes its place.
	n.c.exec("ALTER TABLE t ADD COLUMN owner TEXT")
	n.settle()
	n.expect("SELECT name, n, owner FROM t WHERE fid IN (1, 4) ORDER BY fid", "one|10|∅", "new|∅|∅")
	n.a.tells("columns of t that stay here: colour")
	n.c.exec("ALTER TABLE t ADD COLUMN colour TEXT")
	n.recover()
	n.expect("SELECT colour FROM t WHERE fid IN (1, 4) ORDER BY fid", "red", "blue")
}

func TestARestoredCentralThatLacksALayer(t *testing.T) {
	s := points()
	s.tables, s.layers.Tables = append(s.tables, table{"u", "fid {serial}, name TEXT", ""}), []string{"t"}
	s.seed += "; INSERT INTO u (name) VALUES ('old')"
	n := geoPackages(t, s)
	saved := n.c.backup()
	n.c.satchel("layer", "add", "u")
	n.converge()
	n.a.exec("INSERT INTO u (name) VALUES ('new'); UPDATE t SET n = 10 WHERE fid = 1")
	n.c.restore(saved)
	n.settle()
	n.expect("SELECT n FROM t WHERE fid = 1", "10")
	contains(t, n.a.status().Problems[0].Text, "central no longer has this layer")
	n.c.satchel("layer", "add", "u")
	n.settle()
	n.a.resolve(node.KeepUnit(), n.a.conflicts(1)...)
	n.recover()
	n.expect("SELECT name FROM u ORDER BY fid", "old", "new")
}

func TestARestoredCentralThatLacksAUnit(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	late := n.join("late", geoPackage)
	late.exec("INSERT INTO t (name) VALUES ('before')")
	late.exchange()
	n.c.restore(saved)
	late.exec("INSERT INTO t (name) VALUES ('after')")
	n.c.receive(late.send(), importer.Refused)
	contains(t, n.c.status().Problems[0].Text, "satchel key trust late")
	n.c.satchel("key", "trust", "LATE", "--every", "2d")
	late.exchange()
	late.exchange()
	n.recover()
	n.expect(added, "after", "before")
}

func TestACentralRestoredFromBeforeWhatUnitsKeep(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('forgotten')")
	n.converge()
	n.a.live(100)
	n.a.exec("INSERT INTO t (name) VALUES ('recent')")
	n.converge()
	n.c.restore(saved)
	n.a.exec("INSERT INTO t (name) VALUES ('after')")
	n.settle()
	n.expect(added, "after", "recent")
	n.a.tells("the rows that t had before are in backups")
	// The unit no longer has the revision, but it has the row.
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.recover()
	n.expect(added, "after", "forgotten", "recent")
}

func TestAnEditWhoseParentIsLostAtBothEndsStillGoesIn(t *testing.T) {
	n := geoPackages(t, points())
	central, unit := n.c.backup(), n.a.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('lost at both ends')")
	n.converge()
	n.a.exec("INSERT INTO t (name) VALUES ('sealed')")
	n.a.send() // lost
	n.c.restore(central)
	n.a.restoreDatabase(unit)
	n.recover()
	n.expect(added, "sealed")
}

func TestABundleThatOvertakesItsOwnCopyLeavesNoAlarm(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.a.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('sealed')")
	old := n.a.send()
	must(t, n.a.RotateKeys(t.Context()))
	n.a.restoreDatabase(saved)
	folder := t.TempDir()
	written, err := export.Run(t.Context(), n.a.Node, openBox(t, folder), export.Options{})
	must(t, err)
	must(t, os.Remove(filepath.Join(folder, written[slices.IndexFunc(written, func(r export.Result) bool { return r.Recovered })].File)))
	n.c.satchel("import", folder)
	n.c.receive(old, importer.Refused)
	n.settle()
	n.c.receive(old, importer.Outdated)
	n.converge()
	n.expect(added, "sealed")
}

func TestAStaleBundleUnderAnOldKeyDoesNotAlarmARestoredCentral(t *testing.T) {
	n := geoPackages(t, points())
	saved := n.c.backup()
	n.a.exec("INSERT INTO t (name) VALUES ('lost')")
	stale := n.a.send()
	n.a.exchange()
	n.a.satchel("key", "rotate")
	n.c.restore(saved)
	n.a.push()
	n.c.receive(stale, importer.Outdated)
	n.settle()
	n.expect(added, "lost")
}
