package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// copyDatabase saves a node's database, without its folder, on either engine.
func (s *site) copyDatabase() string {
	s.t.Helper()
	if _, isFile := s.db.(gpkgFile); isFile {
		return s.backup()
	}
	dump := filepath.Join(s.t.TempDir(), "dump")
	dumpPostGIS(s.t.(*testing.T), s.db, dump)
	return dump
}

// putBack gives a node the database that copyDatabase saved. Its folder stays as it is.
func (s *site) putBack(saved string) {
	s.t.Helper()
	if _, isFile := s.db.(gpkgFile); isFile {
		s.restoreDatabase(saved)
		return
	}
	s.db = s.openCopy(saved)
	must(s.t, s.Close())
	must(s.t, node.SetDatabase(s.t.Context(), s.folder(), s.db.Address()))
	s.adopt(node.Open(s.folder()))
}

// openCopy makes a database of what copyDatabase saved.
func (s *site) openCopy(saved string) database {
	if _, isFile := s.db.(gpkgFile); isFile {
		home := s.t.TempDir()
		copyHome(s.t, home, saved)
		return geoPackage(s.t, home)
	}
	db := postGIS(s.t, "")
	restorePostGIS(s.t.(*testing.T), db, saved)
	return db
}

// tablet is a copy of a unit's database that is edited elsewhere, and now and then takes the original's place.
type tablet struct {
	database
	unit *site
}

func (s *site) handOut() tablet { return tablet{s.openCopy(s.copyDatabase()), s} }

// edit keeps apart from the desk's saves, since a save is known by its time and two within milliseconds count as one.
func (c tablet) edit(sql string) {
	time.Sleep(5 * time.Millisecond)
	must(c.unit.t, c.Exec(sql))
	time.Sleep(5 * time.Millisecond)
}

func (c tablet) handIn() {
	saved := filepath.Dir(c.Address())
	if _, isFile := c.database.(gpkgFile); !isFile {
		saved = (&site{t: c.unit.t, db: c.database}).copyDatabase()
	}
	c.unit.putBack(saved)
}

// copies are the ways in which an older database comes back. Each returns the function that does that.
var copies = map[string]func(*site) func(){
	"alone": func(s *site) func() {
		saved := s.copyDatabase()
		return func() { s.putBack(saved) }
	},
	"with its folder": func(s *site) func() {
		folder, saved := s.backup(), s.copyDatabase()
		return func() {
			s.restore(folder)
			s.putBack(saved)
		}
	},
}

func TestACopyWithUnsealedEditsSendsNoneTwice(t *testing.T) {
	for name, save := range copies {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO t (name) VALUES ('kept'), ('deleted'), ('changed'); UPDATE t SET n = 10 WHERE fid = 1")
				putBack := save(n.a)
				n.converge()
				n.b.exec("DELETE FROM t WHERE name = 'deleted'; UPDATE t SET n = 1 WHERE fid = 1; " +
					"UPDATE t SET n = 7 WHERE name = 'changed'")
				n.converge()
				putBack()
				n.a.exec("UPDATE t SET n = 20 WHERE fid = 2")
				n.converge()
				n.expect("SELECT name, n FROM t ORDER BY name", "changed|7", "kept|∅", "one|1", "three|3", "two|20")
				n.c.conflicts(0)
			})
		})
	}
}

func TestACopyFromBeforeAnUndoDoesNotRedoIt(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('oops'); UPDATE t SET n = 10 WHERE fid = 1")
		saved := n.a.copyDatabase()
		n.a.exec("DELETE FROM t WHERE name = 'oops'; UPDATE t SET n = 1 WHERE fid = 1")
		n.converge()
		n.a.putBack(saved)
		n.converge()
		n.expect(everyPoint, "1|one|1", "2|two|2", "3|three|3")
		n.c.conflicts(0)
	})
}

func TestATabletThatIsNeverCopiedBack(t *testing.T) {
	for name, between := range map[string]func(*network){
		"answered each day": (*network).converge,
		"never answered":    func(n *network) { n.a.satchel("export", n.t.TempDir()) },
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				tablet := n.a.handOut()
				for _, day := range []string{
					"INSERT INTO t (name, n) VALUES ('first', 1), ('mistake', 1); " +
						"UPDATE t SET n = 11 WHERE fid = 1; UPDATE t SET n = 21 WHERE fid = 2",
					"INSERT INTO t (name) VALUES ('second'); UPDATE t SET n = 12 WHERE fid = 1; " +
						"UPDATE t SET n = 2 WHERE fid = 2 OR name = 'first'",
					"INSERT INTO t (name) VALUES ('third'); UPDATE t SET n = 13 WHERE fid = 1; DELETE FROM t WHERE name = 'mistake'",
				} {
					tablet.edit(day)
					tablet.handIn()
					between(n)
				}
				n.converge()
				n.expect("SELECT name, n FROM t ORDER BY name", "first|2", "one|13", "second|∅", "third|∅", "three|3", "two|2")
				n.c.conflicts(0)
			})
		})
	}
}

func TestTwoCopiesThatEditOneRowMakeAConflict(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('shared')")
		tablet := n.a.handOut()
		n.a.exec("UPDATE t SET n = 1 WHERE name = 'shared'; INSERT INTO t (name) VALUES ('at the desk')")
		tablet.edit("UPDATE t SET n = 2 WHERE name = 'shared'; INSERT INTO t (name) VALUES ('in the field')")
		n.converge()
		tablet.handIn()
		n.converge()
		n.expect(added, "at the desk", "in the field", "shared")
		c := n.c.conflicts(1)[0]
		equal(t, "the conflict", c.Code+" "+sides(c, "n"), "two-copies -|2|1")
	})
}

func TestARestoredCentralKeepsItsRevocations(t *testing.T) {
	for name, save := range copies {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				putBack := save(n.c)
				must(t, n.c.RevokeUnit(t.Context(), "b"))
				n.a.exchange()
				putBack()
				// With the folder gone too, the first word from any other unit brings the revocation back.
				if name != "alone" {
					n.a.push()
				}
				n.b.exec("UPDATE t SET name = 'thief' WHERE fid = 1")
				contains(t, n.c.receive(n.b.send(), importer.Refused).Reason, "revoked")
				n.c.expect("SELECT name FROM t WHERE fid = 1", "one")
				equal(t, "bundles for b", strings.Contains(n.c.satchel("export", n.stick), "for b"), false)
			})
		})
	}
}

func TestARestoredCentralGetsItsOwnEditsBack(t *testing.T) {
	s := points()
	s.allowEdits = true
	for name, save := range copies {
		t.Run(name, func(t *testing.T) {
			portable(t, s, func(t *testing.T, n *network) {
				putBack := save(n.c)
				n.c.exec("INSERT INTO t (name) VALUES ('made at central'); UPDATE t SET n = 10 WHERE fid = 1; DELETE FROM t WHERE fid = 3")
				n.b.exec("INSERT INTO t (name) VALUES ('made at b'); UPDATE t SET n = 20 WHERE fid = 2")
				n.converge()
				putBack()
				n.a.push()
				n.recover()
				// What b made has come back by itself, and the two units' offers are one.
				n.expect("SELECT name, n FROM t ORDER BY name", "made at b|∅", "one|1", "three|3", "two|20")
				n.c.exits(4, "", "status", "--check")
				n.c.resolve(node.KeepUnit(), n.c.conflicts(3)...)
				n.converge()
				n.expect("SELECT name, n FROM t ORDER BY name", "made at b|∅", "made at central|∅", "one|10", "two|20")
				n.c.satchel("status", "--check")
			})
		})
	}
}

func TestARevertInARestoredCopyLeavesWhatItsTableShowsAsChanged(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
	n.a.send()
	n.a.exec("UPDATE t SET n = 11 WHERE fid = 1")
	saved := n.a.copyDatabase()
	n.a.push()
	n.a.putBack(saved)
	n.a.satchel("export", t.TempDir())
	n.a.revert(node.RevertOptions{Revisions: []uint64{1}}, "+0 ~0 -0 left 1")
	n.converge()
	n.expect("SELECT n FROM t WHERE fid = 1", "11")
	n.c.conflicts(0)
}

// restoredWithAnUnsentRow puts back a unit's database that holds a new row, which only its journal has as a revision.
// It returns an answer that lacks the row.
func restoredWithAnUnsentRow(t *testing.T) (*network, parcel) {
	n := geoPackages(t, points())
	n.b.exec("UPDATE t SET name = 'theirs' WHERE fid = 2")
	n.b.push()
	early := n.a.answer()
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	saved := n.a.copyDatabase()
	n.a.satchel("export", t.TempDir())
	n.a.putBack(saved)
	return n, early
}

func (s *site) damageJournal() {
	journal, _ := filepath.Glob(filepath.Join(s.folder(), "journal", "*"))
	must(s.t, os.Truncate(journal[0], 100))
}

func TestAnAnswerWaitsForARestoredUnitsEdits(t *testing.T) {
	n, early := restoredWithAnUnsentRow(t)
	n.a.receive(early, importer.Outdated)
	n.a.expect("SELECT name FROM t WHERE fid > 3", "new")
	n.converge()
	n.expect("SELECT name FROM t ORDER BY fid", "one", "theirs", "three", "new")
}

func TestARestoredUnitSendsItsEditsAgainIfItsJournalIsDamaged(t *testing.T) {
	for name, seenAtOnce := range map[string]bool{"and says so": false, "also after that was seen": true} {
		t.Run(name, func(t *testing.T) {
			n, early := restoredWithAnUnsentRow(t)
			n.a.damageJournal()
			if !seenAtOnce {
				n.a.receive(early, importer.Applied)
				contains(t, n.a.exits(4, "", "status", "--check").stdout, "spare copy of the edits is damaged")
			}
			n.a.satchel("status", "--seen", "--check")
			n.converge()
			n.expect("SELECT name FROM t ORDER BY fid", "one", "theirs", "three", "new")
		})
	}
}

func TestAnEditIsMadeOnceIfADamagedJournalsBundleHadBeenSent(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("INSERT INTO t (name) VALUES ('new')")
	saved := n.a.copyDatabase()
	n.a.exec("UPDATE t SET name = 'later' WHERE fid = 1")
	n.a.push()
	n.a.putBack(saved)
	n.a.damageJournal()
	n.converge()
	n.expect("SELECT name FROM t ORDER BY fid", "later", "two", "three", "new")
	n.a.satchel("status", "--check")
}

func TestARestoredUnitSendsItsEditsAgainIfItsJournalIsGone(t *testing.T) {
	n, _ := restoredWithAnUnsentRow(t)
	must(t, os.RemoveAll(filepath.Join(n.a.folder(), "journal")))
	n.settle()
	n.expect("SELECT name FROM t ORDER BY fid", "one", "theirs", "three", "new")
	n.a.exits(4, "", "status", "--check")
	n.a.satchel("status", "--seen", "--check")
}

func TestRowsAreSavedIfTheJournalIsDamagedWhileTheyWaitForIt(t *testing.T) {
	for name, seenAtOnce := range map[string]bool{"by the answer": false, "when that is seen": true} {
		t.Run(name, func(t *testing.T) {
			n, early := restoredWithAnUnsentRow(t)
			n.a.satchel("export", t.TempDir())
			n.a.damageJournal()
			if seenAtOnce {
				n.a.satchel("status", "--seen")
			}
			n.a.receive(early, importer.Applied)
			backups, _ := filepath.Glob(filepath.Join(n.a.folder(), "backups", "*.gpkg"))
			contains(t, fmt.Sprint(n.a.status().Notes), filepath.Base(backups[0]))
			contains(t, string(run(t, "ogrinfo", "-q", "-al", backups[0])), "name (String) = new")
		})
	}
}
