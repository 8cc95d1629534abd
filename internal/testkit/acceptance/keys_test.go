package acceptance

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/node"
)

// later moves the node's clock on.
func (s *site) later(days int) {
	(*nodedir.Dir)(s.Node).Simulate(func() time.Time { return time.Now().AddDate(0, 0, days) }, rand.Reader)
}

func TestRotationWithBundlesLostAndOnTheRoad(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.exec("INSERT INTO t (name) VALUES ('before')")
		up, down := n.a.send(), n.a.answer()
		for range 2 {
			n.a.satchel("key", "rotate")
			n.c.satchel("key", "rotate")
			n.a.send()
			n.a.answer()
		}
		n.b.receive(n.b.answer(), importer.Applied)
		n.a.receive(down, importer.Applied)
		n.a.exec("INSERT INTO t (name) VALUES ('after')")
		n.converge()
		n.c.receive(up, importer.Outdated)
		n.converge()
		n.expect(added, "after", "before")
		late := n.join("late", geoPackage)
		late.expect(added, "after", "before")
	})
}

func TestRotationWhileTheServerRuns(t *testing.T) {
	n := geoPackages(t, points())
	w := n.byServer()
	for _, name := range []string{"first", "second"} {
		n.a.exec("INSERT INTO t (name) VALUES ('" + name + "')")
		n.a.satchel("sync", w.unit)
		n.c.satchel("key", "rotate")
		n.a.satchel("key", "rotate")
	}
	n.b.satchel("sync", w.unit)
	n.b.expect(added, "first", "second")
}

func TestAnOldKeyNeitherWritesNorReads(t *testing.T) {
	n := geoPackages(t, points())
	thief := n.newSite(geoPackage)
	thief.restore(n.a.backup())
	n.a.satchel("key", "rotate")
	n.a.push()
	thief.exec("DELETE FROM t")
	contains(t, n.c.receive(thief.send(), importer.Refused).Reason, "rotated away")
	contains(t, n.c.status().Problems[0].Text, "someone else has the old key")
	thief.receive(n.a.answer(), importer.Refused)
	n.c.expect("SELECT count(*) FROM t", "3")
}

func TestAFolderFromBeforeARotation(t *testing.T) {
	for name, mend := range map[string]func(n *network, s *site, file string){
		"by a key backup": func(_ *network, s *site, file string) { s.satchel("key", "restore", file) },
		"by trust": func(n *network, s *site, _ string) {
			s.satchel("key", "rotate")
			for _, peer := range n.sites() {
				if s == n.c && peer != s {
					peer.receive(peer.answer(), importer.Refused)
				} else if peer == n.c && peer != s {
					peer.receive(s.send(), importer.Refused)
				} else {
					continue
				}
				peer.satchel("key", "trust", s.Name())
			}
		},
	} {
		for _, who := range []string{"unit", "central"} {
			t.Run(who+" "+name, func(t *testing.T) {
				n := geoPackages(t, points())
				n.env = []string{"SATCHEL_PASSPHRASE=correct horse"}
				s, file := map[string]*site{"unit": n.a, "central": n.c}[who], filepath.Join(t.TempDir(), "keys")
				saved := s.backup()
				s.satchel("key", "rotate")
				s.satchel("key", "backup", file)
				n.converge()
				must(t, os.RemoveAll(s.folder()))
				must(t, os.CopyFS(s.folder(), os.DirFS(filepath.Join(saved, "node"))))
				contains(t, s.exits(4, "", "status", "--check").stdout, "the keys in this folder are older than the database")
				n.a.exec("INSERT INTO t (name) VALUES ('after')")
				mend(n, s, file)
				n.converge()
				n.expect(added, "after")
			})
		}
	}
}

func TestAKeyBackupBringsBackALostFolder(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		const ask = "satchel key backup"
		contains(t, n.c.satchel("status"), ask)
		n.c.exits(1, "a passphrase is needed", "key", "backup", "hq.keys")
		n.c.env = []string{"SATCHEL_PASSPHRASE=correct horse"}
		n.c.satchel("key", "backup", "hq.keys")
		equal(t, "status still asks", strings.Contains(n.c.satchel("status"), ask), false)
		sealed, err := os.ReadFile(filepath.Join(n.c.home, "hq.keys"))
		must(t, err)
		equal(t, "a key is readable", strings.Contains(string(sealed), "AGE-SECRET"), false)

		must(t, os.RemoveAll(n.c.folder()))
		n.c.exits(1, "give --db", "key", "restore", "hq.keys")
		n.c.exits(1, "name the backup of this node", "key", "restore", "hq.keys", "--db", n.a.db.Address())
		n.c.env = []string{"SATCHEL_PASSPHRASE=wrong"}
		n.c.exits(1, "not the passphrase", "key", "restore", "hq.keys")
		// As PowerShell pipes it.
		n.c.env = nil
		restore := n.c.command("key", "restore", "hq.keys", "--db", n.c.db.Address())
		restore.Stdin = strings.NewReader("correct horse\r\n")
		equal(t, "exit status", finish(t, restore).status, 0)
		n.a.exec("INSERT INTO t (name) VALUES ('after')")
		n.converge()
		n.c.satchel("key", "rotate")
		contains(t, n.c.satchel("status"), ask)
	})
}

func TestKeyFilesArePrivate(t *testing.T) {
	n := geoPackages(t, points())
	n.c.satchel("unit", "add", "late", "--invite", "invite")
	files, _ := filepath.Glob(filepath.Join(n.c.folder(), "keys", "*"))
	must(t, os.Chmod(files[0], 0o666))
	n.c.satchel("status")
	for _, path := range append(files, filepath.Join(n.c.home, "invite")) {
		info, err := os.Stat(path)
		must(t, err)
		equal(t, path, info.Mode().Perm(), 0o600)
	}
}

func TestSealedInvites(t *testing.T) {
	n := geoPackages(t, points())
	n.c.env = []string{"SATCHEL_PASSPHRASE=grüne Wiese"}
	n.c.satchel("unit", "add", "late", "--invite", "invite", "--passphrase")
	invite, late := filepath.Join(n.c.home, "invite"), n.newSite(geoPackage)
	// As a mail program leaves it.
	text, err := os.ReadFile(invite)
	must(t, err)
	must(t, os.WriteFile(invite, []byte("\r\n"+strings.ReplaceAll(string(text), "\n", "\r\n")+"\r\n"), 0o600))
	late.exits(1, "a passphrase is needed", "join", invite, "--db", late.db.Address())
	late.env = n.c.env
	late.satchel("join", invite, "--db", late.db.Address())
	late.adopt(node.Open(late.folder()))
	late.pull()
	late.expect("SELECT count(*) FROM t", "3")
}

func TestInvitesExpire(t *testing.T) {
	n := geoPackages(t, points())
	late, old, invite := n.newSite(geoPackage), filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "invite")
	must(t, n.c.AddUnit(t.Context(), "late", node.UnitOptions{Invite: old, Life: time.Nanosecond}))
	late.exits(1, "satchel unit reinvite late", "join", old, "--db", late.db.Address())
	n.c.satchel("unit", "reinvite", "late", "--invite", invite, "--expires", "10d")
	late.adopt(node.Join(t.Context(), late.folder(), invite, late.db.Address(), node.JoinOptions{}))
	late.pull()
	late.exec("INSERT INTO t (name) VALUES ('slow')")

	// Whoever holds an invite can edit its date, so central keeps its own.
	n.c.later(101)
	contains(t, n.c.receive(late.send(), importer.Refused).Reason, "expired")
	contains(t, fmt.Sprint(n.c.status().Problems), "never answered its invite")
	must(t, n.c.TrustKey(t.Context(), "late", node.UnitSettings{}))
	late.push()
	n.c.expect(added, "slow")
}
