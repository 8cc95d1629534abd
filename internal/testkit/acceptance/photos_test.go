package acceptance

import (
	"os"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/node"
)

func TestAnOldFolderDoesNotUndoARetake(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.a.shoot("oak", "DCIM/1.jpg", "blurred")
		n.converge()
		n.a.put("DCIM/1.jpg", "sharp, at last")
		n.converge()
		n.a.put("DCIM/1.jpg", "blurred")
		n.converge()
		n.allShow("oak", "sharp, at last")
	})
}

func TestAPhotoIsRetakenAroundARestoreOfTheDatabase(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.a.shoot("oak", "DCIM/1.jpg", "first")
		n.converge()
		saved := n.a.copyDatabase()
		n.a.put("DCIM/1.jpg", "the second")
		n.a.shoot("elm", "DCIM/2.jpg", "an elm")
		n.a.satchel("export", t.TempDir())
		n.a.putBack(saved)
		n.a.put("DCIM/1.jpg", "the third try")
		n.a.put("DCIM/2.jpg", "a better elm")
		n.converge()
		n.allShow("oak", "the third try")
		n.allShow("elm", "a better elm")
		n.c.conflicts(0)
	})
}

func TestAPhotoThatSatchelReplacedIsNoRetakeAfterARestore(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.b.shoot("oak", "DCIM/1.jpg", "first")
		n.converge()
		saved := n.a.copyDatabase()
		must(t, os.Remove(n.a.path("DCIM/1.jpg")))
		n.b.put("DCIM/1.jpg", "the second")
		n.converge()
		n.b.put("DCIM/1.jpg", "first, cropped")
		n.b.sync()
		n.a.putBack(saved)
		n.converge()
		n.allShow("oak", "first, cropped")
		n.c.conflicts(0)
	})
}

func TestALatePhotoStillTravels(t *testing.T) {
	s := photos()
	s.layers.ByArea = true
	for name, meanwhile := range map[string]func(*network, string){
		"after its row has left the area": func(n *network, _ string) {
			n.a.exec("UPDATE t SET geom = ST_Point(50, 50, 4326)")
			n.settle()
		},
		"across a restore": func(n *network, saved string) {
			n.settle()
			n.a.putBack(saved)
		},
	} {
		t.Run(name, func(t *testing.T) {
			portable(t, s, func(t *testing.T, n *network) {
				n.c.changeUnit("a", node.UnitSettings{Area: new("0,0,9,9")})
				n.settle()
				saved := n.a.copyDatabase()
				n.a.exec("INSERT INTO t (name, photo, geom) VALUES ('oak', 'DCIM/1.jpg', ST_Point(1, 1, 4326))")
				meanwhile(n, saved)
				n.a.put("DCIM/1.jpg", "late")
				n.settle()
				equal(t, "the photo at b", n.b.shows("oak"), "late")
			})
		})
	}
}

func TestPhotosComeBackToARestoredCentralOverS3(t *testing.T) {
	n := geoPackages(t, photos())
	bucket := n.byBucket().unit
	turn := func() {
		for range 5 {
			for _, s := range []*site{n.a, n.b, n.c} {
				s.satchel("sync", bucket)
			}
		}
	}
	n.a.shoot("oak", "DCIM/1.jpg", "an oak")
	turn()
	saved := n.c.backup()
	n.a.put("DCIM/1.jpg", "a better oak")
	n.b.shoot("elm", "DCIM/2.jpg", "an elm")
	turn()
	n.c.restore(saved)
	n.a.exec("UPDATE t SET geom = ST_Point(1, 1, 4326) WHERE name = 'oak'")
	turn()
	n.allShow("oak", "a better oak")
	n.allShow("elm", "an elm")
	n.c.conflicts(0)
}

func TestARetouchedPhotoDoesNotClashWithItsNewName(t *testing.T) {
	portable(t, photos(), func(t *testing.T, n *network) {
		n.b.shoot("elm", "DCIM/1.jpg", "an elm")
		n.b.sync()
		n.c.sync()
		n.a.shoot("oak", "DCIM/1.jpg", "blurred")
		n.a.satchel("export", n.stick)
		n.c.sync()
		n.b.sync()
		n.b.exec("UPDATE t SET geom = ST_Point(1, 1, 4326) WHERE name = 'oak'")
		n.b.sync()
		n.c.sync()
		n.a.put("DCIM/1.jpg", "sharp, at last")
		n.converge()
		n.c.conflicts(0)
		n.allShow("oak", "sharp, at last")
		n.allShow("elm", "an elm")
	})
}

func TestALatePhotoReachesTheCopyOfItsRow(t *testing.T) {
	for name, copyFirst := range map[string]bool{"copied before it comes": true, "copied after": false} {
		t.Run(name, func(t *testing.T) {
			portable(t, photos(), func(t *testing.T, n *network) {
				n.a.exec("INSERT INTO t (name, photo) VALUES ('oak', 'DCIM/1.jpg')")
				n.settle()
				n.b.exec("UPDATE t SET name = 'ash'")
				n.a.exec("UPDATE t SET name = 'elm'")
				n.a.push()
				n.settle()
				if !copyFirst {
					n.a.put("DCIM/1.jpg", "late")
					n.settle()
				}
				n.c.resolve(node.KeepBoth(), n.c.conflicts(1)...)
				n.settle()
				n.a.put("DCIM/1.jpg", "late")
				n.converge()
				n.allShow("elm", "late")
				n.allShow("ash", "late")
			})
		})
	}
}

func TestARetouchThatKeepsSizeAndTimeTravels(t *testing.T) {
	n := geoPackages(t, photos())
	taken := time.Now().Add(-time.Hour)
	n.a.shoot("oak", "DCIM/1.jpg", "upright")
	must(t, os.Chtimes(n.a.path("DCIM/1.jpg"), taken, taken))
	n.converge()
	n.a.put("DCIM/1.jpg", "rotated")
	must(t, os.Chtimes(n.a.path("DCIM/1.jpg"), taken, taken))
	n.converge()
	n.allShow("oak", "rotated")
}
