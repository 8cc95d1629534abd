package acceptance

import (
	"testing"

	"github.com/satchel-sync/satchel/importer"
)

// catchUp trades bundles until a restored central has judged all of the unit's revisions again.
func (s *site) catchUp() (declined []string) {
	s.t.Helper()
	for range 3 {
		declined = append(declined, s.push().Declined...)
		s.receive(s.answer(), importer.Applied)
	}
	return declined
}

func TestAnOrderForALostColumnSparesTheOneInItsPlace(t *testing.T) {
	for name, change := range map[string]struct{ sql, flag, value string }{
		"rename": {"RENAME COLUMN colour TO hue", "--rename", "colour=hue"},
		"drop":   {"DROP COLUMN colour", "--drop", "colour"},
	} {
		t.Run(name, func(t *testing.T) {
			s := points()
			s.allowEdits = true
			n := geoPackages(t, s)
			admin := n.appoint("admin")
			saved := n.c.backup()
			n.c.exec("ALTER TABLE t ADD COLUMN colour TEXT")
			admin.exchange()
			admin.exec("ALTER TABLE t " + change.sql)
			admin.satchel("layer", "set", "t", change.flag, change.value)
			n.c.restore(saved)
			n.c.exec("ALTER TABLE t ADD COLUMN owner TEXT; UPDATE t SET owner = 'parks' WHERE fid = 1")
			sameLines(t, "refusals", admin.catchUp(),
				[]string{"central has lost the column colour of t in a restore; add it again if it is needed"})
			n.recover()
			n.c.conflicts(0)
			n.expect("SELECT owner FROM t WHERE fid = 1", "parks")
			admin.expect("SELECT owner FROM t WHERE fid = 1", "parks")
		})
	}
}

func TestAnOrderFollowsALostColumnToItsNewPlace(t *testing.T) {
	n := geoPackages(t, points())
	admin := n.appoint("admin")
	saved := n.c.backup()
	admin.exec("ALTER TABLE t ADD COLUMN colour TEXT; UPDATE t SET colour = 'red' WHERE fid = 1")
	admin.exchange()
	admin.exchange()
	admin.exec("ALTER TABLE t RENAME COLUMN colour TO hue")
	admin.satchel("layer", "set", "t", "--rename", "colour=hue")
	n.c.restore(saved)
	n.c.exec("ALTER TABLE t ADD COLUMN owner TEXT")
	sameLines(t, "refusals", admin.catchUp(), nil)
	n.recover()
	n.expect("SELECT hue, owner FROM t WHERE fid = 1", "red|∅")
}

func TestAConflictWithALostColumnIsCompletedOnce(t *testing.T) {
	s := points()
	s.tables = append(s.tables, table{"u", "fid {serial}, name TEXT", ""})
	n := geoPackages(t, s)
	saved := n.c.backup()
	n.c.exec("ALTER TABLE t ADD COLUMN colour TEXT")
	n.converge()
	n.a.exec("UPDATE t SET colour = 'red', n = 10 WHERE fid = 1")
	n.c.restore(saved)
	n.c.exec("ALTER TABLE t ADD COLUMN colour TEXT")
	// The unit never hears of the layer's new columns.
	n.c.satchel("unit", "set", "a", "--layers", "u")
	n.settle()
	n.a.conflicts(1)
	n.c.conflicts(1)
	n.a.expect("SELECT colour FROM t WHERE fid = 1", "red")
}
