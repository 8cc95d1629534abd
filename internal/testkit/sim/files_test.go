package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/node"
	"github.com/satchel-sync/satchel/transport"
)

// album is a world in which tree.a names a photo, and every camera counts from the same few names.
// A photo's content starts with the tag of its row, so a row that shows another's can be told.
type album struct {
	*world
	// late holds the photos that rows name, and that are still in the camera.
	late []photo
	// taken holds the tags of the rows that nobody has deleted.
	taken map[string]bool
}

type photo struct {
	at        *member
	path, tag string
}

func TestFiles(t *testing.T) {
	cases := []string{
		"file", "renamed", "late", "retouched", "refetched", "conflict", "resolved", "removed", "refused",
		"unit restored", "central restored", "rotated",
	}
	eachSeed(t, *seeds, cases, func(t *testing.T, seed uint64, total *tally) {
		a := album{taken: map[string]bool{}, world: &world{
			t: t, rand: rand.New(rand.NewPCG(seed, 1)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), 1}),
			tally: total, now: time.Unix(1_800_000_000, 0),
		}}
		a.found()
		a.run()
		a.check()
	})
}

func (a *album) found() {
	t, dir := a.t, a.t.TempDir()
	a.remote = a.rand.IntN(2) == 0
	a.kind = mishap(a.choose(int(unitsRestored), int(unitsRestored), int(centralRestored)))
	place := geoPackage{}.place(t, dir, true)
	central, err := node.Init(t.Context(), dir, place, node.InitOptions{})
	must(t, err)
	a.enrol(&member{name: "central", central: true, engine: geoPackage{}}, central, dir, place)
	_, err = central.AddLayers(t.Context(), node.LayerOptions{
		Tables: []string{"species", "tree"}, ByArea: true, Attachments: []node.Attachments{{Column: "a", Dir: "DCIM"}},
	})
	must(t, err)
	for _, name := range []string{"u1", "u2", "u3"} {
		m, dir := &member{name: name, engine: geoPackage{}}, t.TempDir()
		opts := node.UnitOptions{Invite: filepath.Join(dir, "invite")}
		if name == "u3" {
			opts.Area = new("-1,-1,4.5,10")
		}
		must(t, central.AddUnit(t.Context(), name, opts))
		place := m.engine.place(t, dir, false)
		n, err := node.Join(t.Context(), dir, opts.Invite, place, node.JoinOptions{})
		must(t, err)
		a.enrol(m, n, dir, place)
	}
	a.settle()
	a.restore(a.members[1])
}

func (a *album) run() {
	for range 90 {
		a.now = a.now.Add(time.Hour)
		m := a.members[a.choose(0, 0, 1, 2, 3, 1+a.rand.IntN(3))]
		switch n := a.rand.IntN(23); {
		case n < 8 && !m.central:
			[]func(*member){a.shoot, a.retouch, a.replace, a.move, a.discard, a.develop}[a.choose(0, 0, 0, 0, 1, 1, 2, 2, 3, 4, 5)](m)
		case n < 14:
			a.mishandle()
			a.sync(m, a.rand.IntN(4) == 0)
		case n < 16:
			a.send(m)
		case n < 18:
			a.receive(m)
		default:
			[]func(*member){a.decide, a.tidy, a.restore, a.rotate}[a.choose(0, 0, 0, 1, 1, 2, 2, 3)](m)
		}
	}
	for _, m := range a.members {
		a.develop(m)
	}
	a.settle()
	// If the bundle that asked for a file was lost, the unit's next sign of life asks again.
	a.now = a.now.Add(peers.DefaultInterval)
	a.settle()
	must(a.t, a.members[0].node.AcknowledgeLosses(a.t.Context()))
}

// contents returns what each file in a member's folder holds, by its path in lower case.
func (a *album) contents(m *member) map[string]string {
	found := map[string]string{}
	entries, _ := os.ReadDir(filepath.Join(m.dir, "DCIM")) // there is none before the first
	for _, e := range entries {
		content, err := os.ReadFile(filepath.Join(m.dir, "DCIM", e.Name()))
		must(a.t, err)
		path := "dcim/" + strings.ToLower(e.Name())
		if found[path] != "" {
			a.t.Fatalf("%s has two files that Windows would take for %s", m.name, path)
		}
		found[path] = string(content)
	}
	return found
}

func folded(cell string) string { return strings.ToLower(strings.ReplaceAll(cell, `\`, "/")) }

// file returns where a cell's file is, or is to be.
func (a *album) file(m *member, cell string) string {
	folder, name := filepath.Join(m.dir, "DCIM"), filepath.Base(folded(cell))
	must(a.t, os.MkdirAll(folder, 0o700))
	entries, err := os.ReadDir(folder)
	must(a.t, err)
	if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); i >= 0 {
		name = entries[i].Name()
	}
	return filepath.Join(folder, name)
}

func (a *album) write(p photo) {
	a.tokens++
	a.log(p.at.name, ": writes ", p.path, " for ", p.tag)
	// The length differs, since the clock of a file system is coarse.
	must(a.t, os.WriteFile(a.file(p.at, p.path), fmt.Append(nil, p.tag, " ", a.tokens, strings.Repeat(".", a.tokens)), 0o600))
}

func (a *album) rows(m *member) [][]string {
	return query(a.t, m.db, "SELECT tag, a FROM tree ORDER BY tag")
}

// exec reports whether the edit went in, which it does not while its row is locked.
func (a *album) exec(m *member, statement string) bool {
	_, err := m.db.Exec(statement)
	a.log(m.name, ": ", statement, " ", err)
	if err != nil && !strings.Contains(err.Error(), "conflict") {
		a.t.Fatal(err)
	}
	return err == nil
}

// freeName returns a path that neither a file nor a row has here, in one of its spellings.
func (a *album) freeName(m *member) string {
	for n := 1; ; n++ {
		path := fmt.Sprintf([]string{"DCIM/%d.jpg", `DCIM\%d.JPG`, "dcim/%d.jpg"}[a.choose(0, 0, 1, 2)], n)
		named := slices.ContainsFunc(a.rows(m), func(row []string) bool { return folded(row[1]) == folded(path) })
		if a.contents(m)[folded(path)] == "" && !named &&
			!slices.ContainsFunc(a.late, func(p photo) bool { return p.at == m && folded(p.path) == folded(path) }) {
			return path
		}
	}
}

func (a *album) shoot(m *member) {
	a.tokens++
	p := photo{m, a.freeName(m), fmt.Sprint("t", a.tokens)}
	x := a.rand.IntN(9)
	if a.rand.IntN(6) == 0 {
		// Until its file comes, nothing but its name says whose a photo is.
		p.path = "DCIM/" + p.tag + ".jpg"
		a.late = append(a.late, p)
	} else {
		a.write(p)
	}
	a.taken[p.tag] = a.exec(m, fmt.Sprintf("INSERT INTO tree (tag, a, geom) VALUES ('%s', '%s', %s)", p.tag, p.path, m.engine.point(x, 1)))
}

func (a *album) develop(m *member) {
	a.late = slices.DeleteFunc(a.late, func(p photo) bool {
		if p.at == m {
			a.write(p)
			a.tally.add("late", 1)
		}
		return p.at == m
	})
}

// pick returns a row whose photo is here, and is no other row's.
func (a *album) pick(m *member) (p photo, ok bool) {
	rows := a.rows(m)
	if len(rows) == 0 {
		return p, false
	}
	row := rows[a.choose(0, 0, a.rand.IntN(len(rows)))]
	return photo{m, row[1], row[0]}, strings.HasPrefix(a.contents(m)[folded(row[1])], row[0]+" ")
}

func (a *album) retouch(m *member) {
	if p, ok := a.pick(m); ok {
		a.write(p)
		a.tally.add("retouched", 1)
	}
}

func (a *album) replace(m *member) {
	if p, ok := a.pick(m); ok {
		p.path = a.freeName(m)
		if a.exec(m, fmt.Sprintf("UPDATE tree SET a = '%s' WHERE tag = '%s'", p.path, p.tag)) {
			a.write(p)
		}
	}
}

func (a *album) move(m *member) {
	if p, ok := a.pick(m); ok {
		a.exec(m, fmt.Sprintf("UPDATE tree SET geom = %s WHERE tag = '%s'", m.engine.point(a.rand.IntN(9), 2), p.tag))
	}
}

func (a *album) discard(m *member) {
	if p, ok := a.pick(m); ok && a.exec(m, fmt.Sprintf("DELETE FROM tree WHERE tag = '%s'", p.tag)) {
		delete(a.taken, p.tag)
	}
}

// tidy deletes a unit's copy of a photo that central has.
func (a *album) tidy(m *member) {
	if p, ok := a.pick(m); ok && !m.central && a.contents(m)[folded(p.path)] == a.contents(a.members[0])[folded(p.path)] {
		a.log(m.name, ": deletes the file ", p.path)
		must(a.t, os.Remove(a.file(m, p.path)))
		a.tally.add("refetched", 1)
	}
}

func (a *album) decide(m *member) {
	open, err := m.node.Conflicts(a.t.Context(), node.ConflictFilter{})
	must(a.t, err)
	if len(open) == 0 {
		return
	}
	how := []node.Resolution{node.KeepCentral(), node.KeepUnit(), node.KeepBoth()}[a.rand.IntN(3)]
	a.keeps(m, func() { _, err = m.node.Resolve(a.t.Context(), []string{open[0].ID}, how) })
	a.log(m.name, ": resolve ", open[0], how, err)
	if err == nil {
		a.tally.add("resolved", 1)
	} else if !strings.Contains(err.Error(), "stays open") && !strings.Contains(err.Error(), "resolved already") {
		a.t.Fatal(err)
	}
}

// restore takes a copy of a GeoPackage, or puts that back. The photos stay as they are.
func (a *album) restore(m *member) {
	if a.kind == centralRestored {
		m = a.members[0]
	} else if m.central {
		return
	}
	a.send(m)
	a.reopen(m, func() {
		if m.saved == "" {
			m.saved = filepath.Join(a.t.TempDir(), "saved")
			must(a.t, os.CopyFS(m.saved, os.DirFS(m.dir)))
			return
		}
		a.log(m.name, ": restored")
		a.lagging = append(a.lagging, m.name)
		older, err := os.ReadFile(filepath.Join(m.saved, filepath.Base(m.place)))
		must(a.t, err)
		must(a.t, os.WriteFile(m.place, older, 0o600))
		a.tally.add(map[bool]string{false: "unit restored", true: "central restored"}[m.central], 1)
	})
}

func (a *album) rotate(m *member) {
	a.log(m.name, ": rotate")
	if err := m.node.RotateKeys(a.t.Context()); err != nil && !strings.Contains(err.Error(), "still on their way") {
		a.t.Fatal(err)
	}
	a.tally.add("rotated", 1)
}

// keeps checks that satchel, in fn, loses no file's content.
func (a *album) keeps(m *member, fn func()) {
	before := a.contents(m)
	fn()
	after := map[string]bool{}
	for _, content := range a.contents(m) {
		after[content] = true
	}
	for path, content := range before {
		if !after[content] {
			a.t.Fatalf("%s has lost the content of %s", m.name, path)
		}
	}
}

func (a *album) courier(m *member, box transport.Box, rowsOnly bool) *courier.Courier {
	c := (*nodedir.Dir)(m.node).NewCourier(box)
	// After the margin for a bundle's label, these budgets have room for one photo and for seven.
	c.RowsOnly, c.FileBudget = rowsOnly, int64(a.choose(0, 0, 9000, 12000))
	return c
}

func (a *album) sync(m *member, rowsOnly bool) (v satchel.Visit) {
	a.log(m.name, ": sync, rows only=", rowsOnly)
	var box transport.Box = &a.shared
	if a.remote {
		box = bucket{&a.shared}
	}
	a.keeps(m, func() {
		var err error
		v, err = satchel.Sync(a.t.Context(), m.node, a.courier(m, box, rowsOnly), satchel.SyncOptions{})
		must(a.t, err)
	})
	for _, r := range v.Imported {
		a.count(r)
	}
	a.post(&a.shared, slices.DeleteFunc(slices.Clone(v.Exported), func(r export.Result) bool { return a.shared.find(r.File) < 0 }))
	return v
}

func (a *album) send(m *member) {
	a.log(m.name, ": export")
	a.keeps(m, func() {
		var box stick
		written, err := export.Run(a.t.Context(), m.node, a.courier(m, &box, false), export.Options{})
		must(a.t, err)
		a.post(&box, written)
	})
}

func (a *album) receive(m *member) {
	box := a.handful(m, 3)
	a.log(m.name, ": import")
	a.keeps(m, func() {
		results, err := importer.Run(a.t.Context(), m.node, &box, importer.Options{})
		must(a.t, err)
		for _, r := range results {
			a.count(r)
		}
	})
}

func (a *album) settle() {
	for range 30 {
		quiet := true
		for _, m := range a.members {
			v := a.sync(m, false)
			quiet = quiet && v.Exported == nil && v.Cleared == nil
		}
		if quiet {
			return
		}
	}
	a.t.Fatal("the network does not go quiet")
}

// check wants every row at central, and at every node each row with its own photo, in central's version.
func (a *album) check() {
	t, central := a.t, a.members[0]
	all, photos := a.rows(central), a.contents(central)
	for tag := range a.taken {
		if !slices.ContainsFunc(all, func(row []string) bool { return row[0] == tag }) {
			t.Errorf("row %s is lost", tag)
		}
	}
	for _, m := range a.members {
		rows, here := a.rows(m), a.contents(m)
		if m.name != "u3" && len(rows) != len(all) {
			t.Errorf("%s has the rows %q, and central %q", m.name, rows, all)
		}
		for _, row := range rows {
			path := folded(row[1])
			if !strings.HasPrefix(here[path], row[0]+" ") || here[path] != photos[path] {
				t.Errorf("at %s, row %q shows %.12q, and at central %.12q", m.name, row, here[path], photos[path])
			}
			if m.central && strings.Contains(path, "-") {
				a.tally.add("renamed", 1)
			}
		}
		a.log(m.name, " has ", slices.Sorted(maps.Keys(here)))
		s, err := m.node.Status(t.Context())
		must(t, err)
		if s.Files.Waiting > 0 || len(s.Problems) > 0 {
			t.Errorf("%s has the files %+v, and the problems %v", m.name, s.Files, s.Problems)
		}
		written, err := export.Run(t.Context(), m.node, new(stick), export.Options{})
		must(t, err)
		if slices.ContainsFunc(written, func(r export.Result) bool { return r.Files > 0 }) {
			t.Errorf("%s still sends files", m.name)
		}
	}
}
