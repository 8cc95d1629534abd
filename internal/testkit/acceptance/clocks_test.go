package acceptance

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/node"
)

// tick runs satchel with nothing to do, so that it sees the time.
func (s *site) tick() {
	s.t.Helper()
	must(s.t, (*nodedir.Dir)(s.Node).Do(s.t.Context(), store.Seal, func(db *replica.DB) error {
		db.Prune()
		return nil
	}))
}

// limitHistory has central prune as a unit does, which by default it never would.
func (s *site) limitHistory() {
	s.t.Helper()
	must(s.t, s.SetKeepDays(s.t.Context(), 90))
}

// live has a node see so many days pass, as cron would.
func (s *site) live(days int) {
	for day := 2; day <= days; day += 2 {
		s.later(day)
		s.tick()
	}
}

func (s *site) setClock(to time.Time) {
	(*nodedir.Dir)(s.Node).Simulate(func() time.Time { return to }, rand.Reader)
}

func (s *site) revisions() int {
	s.t.Helper()
	log, err := s.Log(s.t.Context(), node.LogFilter{Layer: "t"})
	must(s.t, err)
	return len(log)
}

func TestAClockThatJumpsAheadErasesNoHistory(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.converge()
		n.converge()
		n.c.limitHistory()
		before := n.c.revisions()
		n.c.later(365)
		n.c.sync()
		n.c.later(0)
		n.c.sync()
		equal(t, "revisions", n.c.revisions(), before)
	})
}

func TestARevisionFromTheFutureDoesNotStopPruning(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.c.limitHistory()
		n.c.later(3650)
		n.a.later(3650)
		n.a.exec("UPDATE t SET n = 10 WHERE fid = 1")
		n.converge()
		n.converge()
		for _, s := range []*site{n.c, n.a} {
			s.later(0)
			s.tick()
			s.live(96)
			equal(t, "revisions at "+s.Name(), s.revisions(), 0)
		}
	})
}

func TestAnOldEditSurvivesARestoreFromAFreshBackup(t *testing.T) {
	for name, delay := range map[string]func(*network) parcel{
		"sealed in 2001": func(n *network) parcel {
			n.a.setClock(time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC))
			defer n.a.later(2)
			return n.a.send()
		},
		"95 days on the road": func(n *network) parcel {
			defer n.a.live(96)
			return n.a.send()
		},
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, points(), func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO t (name) VALUES ('slow'); UPDATE t SET n = 10 WHERE fid = 1")
				bundle := delay(n)
				saved := n.c.copyDatabase()
				n.c.receive(bundle, importer.Applied)
				n.a.pull()
				n.a.later(100)
				n.a.push()
				n.c.putBack(saved)
				n.recover()
				n.expect("SELECT name, n FROM t WHERE fid NOT IN (2, 3) ORDER BY fid", "one|10", "slow|∅")
				n.c.conflicts(0)
			})
		})
	}
}

func TestAUnitThatOnlyReceivesKeepsGettingSmallBundles(t *testing.T) {
	s := points()
	s.seed += "; INSERT INTO t (name) SELECT 'bulk' FROM " + series(200)
	portable(t, s, func(t *testing.T, n *network) {
		n.c.limitHistory()
		for day := 2; day <= 200; day += 2 {
			n.c.later(day)
			n.c.tick()
			if day%50 == 0 {
				n.a.exec(fmt.Sprintf("UPDATE t SET n = %d WHERE fid IN (1, %[1]d)", day))
				n.a.exchange()
				answer := n.b.answer()
				equal(t, "rows in the answer", answer.Rows, int64(1+day/50))
				// Nothing tells central of a lost answer, so the next must do without it.
				if day != 100 {
					n.b.receive(answer, importer.Applied)
				}
			}
		}
		n.b.expect("SELECT n FROM t WHERE fid IN (1, 100) ORDER BY fid", "200", "100")
	})
}

func TestAUnitThatNeverRepliedIsNotDroppedInSilence(t *testing.T) {
	t.Parallel()
	n := centralOnly(t, geoPackage, func(db database) { must(t, db.Create(points().tables)) }, node.LayerOptions{All: true})
	n.c.later(-200)
	n.inviteFor("mute", node.UnitOptions{})
	said := n.c.exits(4, "unit mute never answered its invite", "export", n.stick).stderr
	equal(t, "it says that there are no units", strings.Contains(said, "no units"), false)
	n.c.exits(4, "", "status", "--check")
	n.c.satchel("unit", "revoke", "mute")
	n.c.satchel("status", "--check")
}

func TestAClockThatWasPutBackClosesNoOffer(t *testing.T) {
	s := points()
	s.allowEdits = true
	for name, save := range copies {
		t.Run(name, func(t *testing.T) {
			portable(t, s, func(t *testing.T, n *network) {
				n.c.later(20)
				n.c.exec("UPDATE t SET name = 'closed' WHERE fid = 1")
				n.converge()
				putBack := save(n.c)
				n.c.later(0)
				n.c.exec("UPDATE t SET name = 'one' WHERE fid = 1")
				n.converge()
				putBack()
				n.a.push()
				n.settle()
				n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
				n.recover()
				n.expect("SELECT name FROM t WHERE fid = 1", "one")
			})
		})
	}
}

// saveEarlier edits a GeoPackage as if its editor's clock were so many minutes behind.
func (s *site) saveEarlier(minutes int, sql string) {
	s.exec(sql)
	s.exec(fmt.Sprintf("UPDATE gpkgext_satchel_notes SET at = at - %d "+
		"WHERE rowid = (SELECT max(rowid) FROM gpkgext_satchel_notes)", minutes*60000))
}

func TestARestoredCopysSaveThatIsDatedBetweenTwoOthers(t *testing.T) {
	n := geoPackages(t, points())
	n.a.saveEarlier(120, "UPDATE t SET n = 10 WHERE fid = 1")
	n.a.saveEarlier(60, "UPDATE t SET n = 11 WHERE fid = 1")
	putBack := copies["with its folder"](n.a)
	n.a.push()
	putBack()
	n.a.saveEarlier(90, "UPDATE t SET name = 'new' WHERE fid = 1")
	n.converge()
	n.expect("SELECT name, n FROM t WHERE fid = 1", "new|11")
}

func TestARestoredCopysSaveThatIsDatedBeforeItsRowWasMade(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("INSERT INTO t (name, n) VALUES ('made', 10)")
	putBack := copies["with its folder"](n.a)
	n.a.push()
	putBack()
	n.a.saveEarlier(90, "UPDATE t SET name = 'new' WHERE n = 10")
	n.converge()
	n.expect("SELECT name FROM t WHERE n = 10", "new")
}

func TestARestoredCopysSaveThatIsDatedAmongThousands(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("INSERT INTO t (name) SELECT 'log' FROM " + series(4200))
	n.a.exec("UPDATE gpkgext_satchel_notes SET at = at - 60000 * (4201 - rowid)")
	putBack := copies["with its folder"](n.a)
	n.a.push()
	putBack()
	n.a.saveEarlier(90, "UPDATE t SET name = 'new' WHERE fid = 1")
	n.settle()
	n.c.resolve(node.KeepUnit(), n.c.conflicts(1)...)
	n.converge()
	n.expect("SELECT name FROM t WHERE fid = 1", "new")
	n.expect("SELECT count(*) FROM t", "4203")
}
