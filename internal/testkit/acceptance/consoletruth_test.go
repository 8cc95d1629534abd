package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/node"
)

// atEitherCentral runs a test with GeoPackage units and each kind of central.
func atEitherCentral(t *testing.T, s setup, test func(*testing.T, *network)) {
	t.Parallel()
	t.Run("gpkg", func(t *testing.T) { test(t, newNetwork(t, geoPackage, geoPackage, s)) })
	t.Run("postgis", func(t *testing.T) { test(t, newNetwork(t, postGIS, geoPackage, s)) })
}

// headline waits for a front page's, and checks that `status --check` agrees with it.
func (b *tab) headline(s *site, words string) {
	b.t.Helper()
	b.shows("h1", words)
	troubled := b.wait("h1", `e.matches(".trouble, :has(.trouble)")`, "")
	check := finish(b.t, s.command("status", "--check", "--json"))
	contains(b.t, check.stdout, `"headline": "`+words)
	equal(b.t, "whether status --check sees trouble under "+words, fmt.Sprint(check.status == 4), troubled)
}

func TestTheFrontPageFollowsADaysWork(t *testing.T) {
	portable(t, points(), func(t *testing.T, n *network) {
		n.a.satchel("remote", "add", "stick", n.stick)
		b := browse(t, n.a.console())
		b.headline(n.a, "Central has all your edits")
		b.click("#note")
		b.press("storm ")
		n.a.exec("UPDATE t SET name = 'x' WHERE fid = 1")
		b.headline(n.a, "1 edit to send")
		b.press("damage" + kb.Enter)
		b.click("button[value=stick]")
		b.shows(".notice.good", "a bundle went out")
		n.a.exec("UPDATE t SET name = 'y' WHERE fid = 1")
		b.lacks(".notice.good")
		n.a.send()
		n.a.exec("UPDATE t SET name = 'z', geom = ST_Point(1, 2, 4326) WHERE fid = 1")
		n.a.send()
		b.headline(n.a, "1 edit on the way")
		b.shows("#waiting", "1 changed")
		b.click("#waiting li a")
		equal(t, "the shapes", b.wait("path.version", "e.classList[1]", "unit"), "base|unit")
		equal(t, "the values", b.shows("#changes td", ""), "one|z|POINT (1 1)|moved 110.6 km")
		n.a.exec("DELETE FROM t WHERE fid = 3")
		b.shows("#outdated:not([hidden])", "out of date")
		b.click("#outdated a")
		b.shows("#changes", "deleted")

		n.b.sendEach("UPDATE t SET name = 'b' WHERE fid < 3")
		n.a.exchange()
		b.open("")
		b.headline(n.a, "1 conflict to settle")
		b.click("#arrivals a")
		b.shows("h1", "What came in")
		contains(t, b.shows("#changes td", ""), "two|b")
		b.click("#changes a")
		contains(t, b.shows(".log", "did not go in"), "Storm damage")
		b.open("history?layer=t&key=3")
		contains(t, b.shows(".log", "Deleted"), "three")
	})
}

func TestAHeldLayerIsReleasedOnThePage(t *testing.T) {
	s := manyPoints()
	s.allowEdits = true
	atEitherCentral(t, s, func(t *testing.T, n *network) {
		n.c.exec("DELETE FROM t WHERE fid > 50")
		b := browse(t, n.c.console())
		b.headline(n.c, "1 layer held back")
		lacks(t, b.shows(".held", "153 of its 203 rows"), "satchel")
		b.doubleClick(".held .primary", func() {})
		b.headline(n.c, "Nothing needs you")
		n.c.expect("SELECT count(*) FROM t", "203")

		n.a.overwrite("fid > 1")
		b = browse(t, n.a.console())
		contains(t, b.shows(".held", "replaced"), "Bring back only the deleted ones", "Put the synced rows back")
		b.click(".held button:last-child")
		b.headline(n.a, "1 edit to send")
		n.a.exchange()
		n.a.exec("ALTER TABLE t DROP COLUMN n")
		b.shows(".held", "gone or renamed")
		b.shows("#waiting", "latest edits are not listed")
		n.a.exits(0, "layer t is held", "diff")
		b.click(".held button")
		b.headline(n.a, "Central has all your edits")
		contains(t, b.asked(), "Send what t holds now", "A copy is saved first")
		n.settle()
		n.expect("SELECT count(*), sum(n) FROM t", "202|5")
	})
}

func TestCommandsInMessagesWorkAsTyped(t *testing.T) {
	n := geoPackages(t, setup{tables: []table{{"old trees", "fid {serial}, name TEXT", ""}}})
	n.a.exec(`DROP TABLE "old trees"`)
	contains(t, n.a.status().Problems[0].Text, "`satchel layer discard 'old trees'`")
}

func TestADamagedBundleIsShownUntilItIsMadeUpFor(t *testing.T) {
	atEitherCentral(t, points(), func(t *testing.T, n *network) {
		spoil := func(p parcel) {
			must(t, os.WriteFile(filepath.Join(n.stick, p.File), p.content[:len(p.content)-9], 0o600))
		}
		n.a.satchel("remote", "add", "stick", n.stick)
		spoil(n.a.answer())
		b := browse(t, n.a.console())
		for range 2 {
			b.click("button[value=stick]")
			b.shows("#remotes", "just now")
			b.shows(".problem", "A bundle came damaged")
			b.headline(n.a, "A bundle could not be taken in")
			b.lacks(".notice.good")
		}
		b.click(".problem .primary")
		b.headline(n.a, "Central has all your edits")

		old := n.a.send()
		n.c.receive(old, importer.Applied)
		n.a.exec("UPDATE t SET name = 'a' WHERE fid = 1")
		n.stick = t.TempDir()
		spoil(n.a.send())
		n.c.satchel("remote", "add", "stick", n.stick)
		_, url := n.c.serve()
		token := contentOf(t, filepath.Join(n.c.folder(), "keys", "console-token.txt"))
		b = browse(t, url+"/console/?token="+strings.TrimSpace(token))
		b.shows(".problem", "A bundle came damaged")
		must(t, os.RemoveAll(n.stick))
		must(t, os.Mkdir(n.stick, 0o700))
		n.b.satchel("sync", url)
		n.c.satchel("sync")
		n.c.receive(old, importer.Repeat)
		b.open("")
		b.shows(".problem", "A bundle came damaged")
		n.a.satchel("sync", url)
		b.lacks(".problem")
	})
}

func TestAMissingStickIsSettledOnThePage(t *testing.T) {
	n := geoPackages(t, points())
	n.a.exec("UPDATE t SET name = 'a' WHERE fid = 1")
	b := browse(t, n.a.console())
	b.click("#folder")
	b.press(n.stick + kb.Enter)
	b.shows(".notice.good", "Synced with stick")
	must(t, os.RemoveAll(n.stick))
	b.click("button[name=remote]")
	b.shows(".problem", "plug the drive in")
	b.headline(n.a, "The last sync failed")
	b.click("#folder0")
	b.press(n.stick + "-nowhere" + kb.Enter)
	b.shows(".notice.bad", "does not exist")
	b.open("")
	n.stick = t.TempDir()
	b.click("#folder0")
	b.press(`"` + n.stick + `"` + kb.Enter)
	b.headline(n.a, "1 edit on the way")
	n.c.sync()
	n.c.expect("SELECT name FROM t WHERE fid = 1", "a")
}

func TestAnEditorsOpenWriteDoesNotHoldThePage(t *testing.T) {
	n := geoPackages(t, points())
	b := browse(t, n.a.console())
	editor := n.a.editor()
	must(t, editor.Exec("BEGIN IMMEDIATE; UPDATE t SET name = 'a' WHERE fid = 1"))
	b.open("")
	b.shows("h1", "Another program is saving")
	b.shows("#waiting", "Nothing")
	must(t, editor.Exec("COMMIT; BEGIN EXCLUSIVE"))
	b.open("history")
	b.shows("main", "comes by itself")
	must(t, editor.Exec("COMMIT"))
	b.shows("h1", "History")
}

func TestTheNetworkPageStaysTrue(t *testing.T) {
	atEitherCentral(t, points(), func(t *testing.T, n *network) {
		long := strings.Repeat("w", 48)
		n.c.later(-40)
		stale := n.join(long, geoPackage)
		n.c.later(0)
		for _, name := range []string{"a", long, "b"} {
			must(t, n.c.SetUnit(t.Context(), name, node.UnitSettings{Area: new("0,0,4,4")}))
		}
		console := n.c.start("console", "--no-browser")
		b := browse(t, console.await(`console is at (\S+)`))
		b.do(chromedp.EmulateViewport(1280, 800))
		b.headline(n.c, "1 unit out of touch")
		b.wait("#map path.area:last-child", "e.classList", "stale")
		equal(t, "whether the Trouble column is in view", b.wait(".scroll", "e.scrollWidth <= e.clientWidth", ""), "true")
		b.click("tr[data-unit=a] th")
		stale.push()
		b.shows("tr[data-unit="+long+"]", "fresh")
		b.headline(n.c, "Nothing needs you")
		equal(t, "the row in focus", b.wait("tr.chosen:focus", "e.dataset.unit", ""), "a")
		console.kill()
		b.shows("#stopped:not([hidden])", "may be out of date")
	})
}

func TestSettlingCopesWithHandsAndWithOtherPeople(t *testing.T) {
	s := points()
	s.seed += "; INSERT INTO t (name) SELECT 'bulk' FROM " + series(110)
	s.allowEdits = true
	atEitherCentral(t, s, func(t *testing.T, n *network) {
		n.clash()
		all := n.c.conflicts(113)
		b := browse(t, n.c.console())
		tick := func(i int) { b.click("input[name=id][value='" + all[i].ID + "']") }

		// The second click comes before the next page, and then after it.
		b.open("conflict?id=" + all[0].ID)
		b.doubleClick("button[value=unit]", func() {})
		b.shows(".notice.good", "t 1, keeping b's")
		b.doubleClick("button[value=unit]", func() { b.shows("h1", "t 3") })
		b.back()
		b.shows(".lead", "resolved by keeping b's")
		b.lacks(".notice.bad, .notice.good")
		n.c.conflicts(111)

		b.open("conflict?id=" + all[2].ID)
		n.c.exec("UPDATE t SET name = 'meanwhile' WHERE fid = 3")
		b.shows("#outdated:not([hidden])", "out of date")
		n.c.exits(1, "changed since it was shown", "conflicts", "resolve", all[2].ID, "--keep", "unit")
		n.c.resolve(node.KeepCentral(), all[2])
		b.click("button[value=unit]")
		b.shows("#refusal", "settled already")
		n.c.expect("SELECT name FROM t WHERE fid = 3", "meanwhile")

		b.open("conflicts?from=100")
		b.shows(".caption", "101–110 of 110")
		tick(105)
		tick(106)
		b.press(kb.Enter)
		n.c.resolve(node.KeepCentral(), all[105])
		b.click("button[value=unit]")
		contains(t, b.shows(".notice", "Resolved 1 conflict: t 107"), "1 of those you ticked had been settled already")
		b.shows(".caption", "101–108 of 108")
		tick(107)
		tick(108)
		n.c.exec("UPDATE t SET name = 'meanwhile' WHERE fid = 108")
		b.click("button[value=unit]")
		lacks(t, b.shows(".notice.bad", "The edit of t 108 by b stays open"), all[107].ID, "satchel")
		b.back()
		b.wait("body", `e.querySelector("#outdated:not([hidden])") != null || e.innerText.includes("101–107 of 107")`, "true")
	})
}

func TestAValueIsCorrectedWhileResolving(t *testing.T) {
	atEitherCentral(t, points(), func(t *testing.T, n *network) {
		n.a.sendEach("UPDATE t SET n = 10; DELETE FROM t WHERE fid = 3")
		n.b.sendEach("UPDATE t SET n = 900, name = 'b'")
		n.settle()
		b := browse(t, n.b.console())
		b.open("conflict?id=" + n.b.conflicts(3)[0].ID)
		b.click("summary")
		b.click("[name=set2]")
		b.press("ninety" + kb.Enter)
		b.click("button[value=unit]")
		b.shows("#refusal", "write a whole number, up to ")
		equal(t, "what was typed", b.wait("[name=set2]", "e.value", ""), "ninety")
		b.click("[name=set2]")
		b.press(kb.End + strings.Repeat(kb.Backspace, 6) + "90")
		b.click("button[value=unit]")
		b.shows("h1", "t 2")
		b.click("button[value=both]")
		b.shows("h1", "t 3")
		b.lacks("button[value=both]")
		b.press("l")
		b.shows("#ticked", "Tick some")
		b.press("a")
		equal(t, "whether both can be kept", b.wait("button[value=both]", "!e.disabled", ""), "false")
		n.settle()
		n.expect("SELECT name, n FROM t ORDER BY fid", "b|90", "two|10", "b|900")

		for _, s := range []*site{n.b, n.c} {
			lacks(t, s.satchel("log"), "4503599627370")
			b = browse(t, s.console())
			b.open("history")
			for _, link := range strings.Split(b.wait(".log a", `e.getAttribute("href")`, ""), "|") {
				b.open(link)
				lacks(t, b.shows("main", ""), "4503599627370", "Nothing to show", "did not work")
			}
		}
	})
}
