package acceptance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/satchel-sync/satchel/node"
)

// clash has both units change name and n of every row, and b's edits become conflicts.
func (n *network) clash() {
	n.a.exec("UPDATE t SET name = 'a', n = 10")
	n.b.exec("UPDATE t SET name = 'b', n = 20, geom = ST_Point(5, 5, 4326)")
	n.settle()
}

func TestConflictsAreResolvedInTheBrowserEachWay(t *testing.T) {
	s := points()
	s.seed += "; INSERT INTO t (name) VALUES ('four'), ('five'), ('six')"
	n := geoPackages(t, s)
	n.clash()
	n.b.satchel("remote", "add", "stick", n.stick)
	b := browse(t, n.b.console())
	b.shows(".notice", "6 edits of yours did not go in")
	b.click(".notice a")
	b.shows(".list", "t 6")
	b.press("j" + kb.Enter)
	b.shows("h1", "t 1")
	b.shows("#reason", "Both sides changed")
	equal(t, "shapes drawn", b.wait("path.version", "e.classList[1]", "unit"), "base|central|unit")
	equal(t, "the unit's changes", b.shows(".by-unit", ""), "b|20|moved 627.1 km")
	b.press("u")
	b.shows("h1", "t 2")
	b.click("button[value=central]")
	b.shows("h1", "t 3")
	b.click("input[name=column2][value=unit]")
	b.press("p")
	b.shows("h1", "t 4")
	b.press("b")
	b.shows("h1", "t 5")
	b.press("l")
	b.shows("#ticked", "Tick some")
	b.press("a")
	b.shows("#ticked", "2 ticked")
	b.press("u")
	b.shows("main", "No open conflicts")
	equal(t, "what was asked", b.asked(), "Keep ours, for all 2 conflicts?")

	b.open("")
	contains(t, b.shows("#waiting", "1 added"), "Your choice in 6 conflicts")
	b.click("button[value=stick]")
	b.shows(".notice.good", "Synced with stick")
	n.c.sync()
	n.c.expect("SELECT name, n FROM t ORDER BY fid", "b|20", "a|10", "a|20", "a|10", "b|20", "b|20", "b|20")
	n.c.conflicts(0)
	b.click("button[value=stick]")
	b.shows("h1", "Central has all your edits")
	b.shows("#arrivals", "Central got")
}

func TestAConflictShowsCentralsRowAsItIsNow(t *testing.T) {
	n := geoPackages(t, points())
	n.clash()
	open := n.c.conflicts(3)
	n.a.exec("UPDATE t SET name = 'newer' WHERE fid = 1; DELETE FROM t WHERE fid = 2")
	n.a.push()
	contains(t, n.c.satchel("conflicts", "show", open[0].ID), "has changed since", "NOW", "newer")
	b := browse(t, n.c.console())
	b.open("conflict?id=" + open[0].ID)
	b.shows("#since", "has changed since")
	b.shows(".by-central", "newer")
	b.press("j")
	b.shows("#since", "has been deleted since")
	b.press("j")
	b.shows("h1", "t 3")
	b.shows("main", "stands until you choose")
	b.press("c")
	b.shows(".notice.good", "t 3, keeping central's version")
	b.open("conflict?id=" + open[2].ID)
	b.shows(".lead", "resolved by keeping central's version")
	b.open("conflicts")
	b.shows("#ticked", "Tick some")
	b.press("ab")
	b.shows("main", "T 2 cannot be kept in both versions")
	n.c.conflicts(2)
}

func TestTheConsoleOfAServerResolvesAtCentral(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, postGIS, geoPackage, points())
	n.clash()
	_, url := n.c.serve()
	b := browse(t, url+"/console/")
	b.shows("h1", "needs its token")
	token, err := os.ReadFile(filepath.Join(n.c.folder(), "keys", "console-token.txt"))
	must(t, err)
	b.click("[name=token]")
	b.press(strings.TrimSpace(string(token)) + kb.Enter)
	b.shows("h1", "Network")
	b.open("conflicts?unit=a")
	b.shows("main", "None match this filter")
	b.open("conflicts?unit=b&layer=t")
	b.shows("#ticked", "Tick some")
	b.press("jjxu")
	b.shows(".notice", "Resolved 1 conflict")
	n.b.satchel("sync", url)
	n.b.expect("SELECT name FROM t ORDER BY fid", "a", "b", "a")
	b.open("history?layer=t&key=2")
	contains(t, b.shows(".log", ""), "two → a", "a → b")
}

func TestTheMapsColoursFollowFreshness(t *testing.T) {
	n := geoPackages(t, points())
	n.c.satchel("unit", "set", "a", "--area", "0,0,2,2", "--every", "1d")
	n.c.satchel("unit", "add", "new", "--invite", "new.invite", "--area", "2,2,4,4")
	invite := filepath.Join(t.TempDir(), "invite")
	n.c.satchel("unit", "add", "admin", "--admin", "--invite", invite)
	admin := n.newSite(geoPackage)
	admin.adopt(node.Join(t.Context(), admin.folder(), invite, admin.db.Address(), node.JoinOptions{}))
	admin.exchange()

	b := browse(t, n.c.console())
	fills := map[string]bool{}
	look := func(b *tab, unit, grade string) {
		t.Helper()
		b.open("network")
		area := fmt.Sprintf("path.area.%s[data-unit=%s]", grade, unit)
		fills[b.wait(area, "getComputedStyle(e).fill", "")] = true
		b.shows("tr[data-unit="+unit+"]", grade)
	}
	look(b, "new", "never")
	for days, grade := range map[int]string{0: "fresh", -2: "late", -4: "stale"} {
		n.c.later(days)
		n.a.push()
		look(b, "a", grade)
	}
	n.c.later(0)
	must(t, os.WriteFile(filepath.Join(n.stick, "junk.satchel"), nil, 0o600))
	n.a.exits(3, "refused", "import", n.stick)
	n.a.push()
	look(b, "a", "failed")
	equal(t, "different fills", len(fills), 5)
	b.shows("tr[data-unit=b]", "no area")
	b.click("#units thead th:first-child button")
	b.wait("#units tbody tr", "e.dataset.unit", "a|admin|b|new")
	b.click("[data-grade=never]")
	equal(t, "units shown", b.wait("#units tbody tr:not([hidden])", "e.dataset.unit", ""), "new")

	admin.exchange()
	afar := browse(t, admin.console())
	look(afar, "a", "failed")
	afar.shows("tr[data-unit=a]", "junk.satchel")

	must(t, os.WriteFile(filepath.Join(n.c.home, "units.geojson"), []byte(n.c.satchel("status", "--geojson")), 0o600))
	var features struct {
		Features []struct {
			Properties struct{ Name, Freshness string }
		}
	}
	must(t, json.Unmarshal(run(t, "ogr2ogr", "-f", "GeoJSON", "/vsistdout/", filepath.Join(n.c.home, "units.geojson"),
		"-spat", "0", "0", "1", "1"), &features))
	equal(t, "what GDAL finds there", fmt.Sprint(features.Features), "[{{a failed}}]")
}

func TestMarkupIsShownAsText(t *testing.T) {
	const markup = `<script>alert(1)</script><img src=x onerror=alert(2)>`
	s := setup{tables: []table{{"t", `id TEXT PRIMARY KEY, "<b>" TEXT`, "POINT"}}}
	s.seed = fmt.Sprintf("INSERT INTO t (id, geom) VALUES ('%s', ST_Point(1, 1, 4326))", markup)
	n := geoPackages(t, s)
	n.a.exec(`UPDATE t SET "<b>" = 'a'`)
	n.b.exec(`UPDATE t SET "<b>" = '"></td>` + markup + `'`)
	n.settle()
	must(t, os.WriteFile(filepath.Join(n.stick, "<img src=x>.satchel"), nil, 0o600))
	n.a.exits(3, "refused", "import", n.stick)
	n.a.push()
	b := browse(t, n.c.console())
	plain := func(selector, words string) {
		t.Helper()
		b.shows(selector, words)
		equal(t, "elements made", b.wait("main", `e.querySelectorAll("img[src=x], script:not([src])").length`, ""), "0")
	}
	plain("#units", "<img src=x>.satchel")
	b.open(fmt.Sprint("changes?revision=", n.c.log(node.LogFilter{Unit: "a"}, 1)[0].Number))
	plain("#changes", markup)
	b.wait("path.version.unit", "e.dispatchEvent(new MouseEvent('mouseover', {bubbles: true}))", "")
	plain(".leaflet-tooltip", markup)
	b.open("conflicts")
	plain(".list", markup)
	b.click(".list tbody a")
	plain(".by-unit", `"></td>`+markup)
	plain("#reason", "<b>")
	b.press("h")
	plain("h1", "History of t "+markup)
	b.open("conflict?id=" + markup)
	plain(".notice", markup)
	equal(t, "dialogs", b.asked(), "")
}

func TestTheConsoleLetsOnlyItsOwnPagesIn(t *testing.T) {
	n := geoPackages(t, points())
	n.clash()
	link := n.c.console()
	root, _, _ := strings.Cut(link, "/?")
	form := "keep=unit&id=" + strings.Join(n.c.conflictIDs(n.b), "&id=")
	ask := func(method, url string, headers ...string) *http.Response {
		t.Helper()
		r, err := http.NewRequest(method, url, strings.NewReader(form))
		must(t, err)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for i := 0; i < len(headers); i += 2 {
			r.Header.Set(headers[i], headers[i+1])
		}
		r.Host = r.Header.Get("Host")
		response, err := http.DefaultTransport.RoundTrip(r)
		must(t, err)
		must(t, response.Body.Close())
		contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
		return response
	}
	given := ask("GET", link).Cookies()[0]
	cookie := given.Name + "=" + given.Value
	for _, c := range []struct {
		status       int
		method, path string
		headers      []string
	}{
		{401, "GET", "/", nil},
		{401, "GET", "/map.json", nil},
		{401, "GET", "/?token=wrong", nil},
		{401, "GET", "/conflicts", []string{"Cookie", given.Name + "="}},
		{401, "POST", "/resolve", []string{"Origin", root}},
		{421, "GET", "/", []string{"Cookie", cookie, "Host", "other.example"}},
		{403, "POST", "/resolve", []string{"Cookie", cookie}},
		{403, "POST", "/resolve", []string{"Cookie", cookie, "Origin", "http://127.0.0.1:1"}},
		{403, "POST", "/resolve", []string{"Cookie", cookie, "Origin", "null"}},
		{404, "GET", "/resolve?keep=unit&all=3", []string{"Cookie", cookie}},
		{200, "GET", "/map.json", []string{"Cookie", cookie}},
	} {
		equal(t, fmt.Sprint(c), ask(c.method, root+c.path, c.headers...).StatusCode, c.status)
	}
	n.c.conflicts(3)
	equal(t, "its own form", ask("POST", root+"/resolve", "Cookie", cookie, "Origin", root).StatusCode, 303)
	n.c.conflicts(0)
}
