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
	"github.com/satchel-sync/satchel/node"
)

// library is a network in which central and an admin unit publish files that keep changing.
type library struct {
	*world
	bytes *rand.ChaCha8
	// latest holds each file's present content, and versions all that it has had.
	latest   map[string]string
	versions map[string]bool
	// scribbled holds, by unit, what people there have put into published files.
	scribbled map[*member]map[string]string
}

// publishers says who publishes each file, by its place among the members. Only u2 gets private.bin.
var publishers = map[string]int{"large.bin": 0, "small.bin": 0, "private.bin": 0, "admin.bin": 1}

func TestPublishedFiles(t *testing.T) {
	cases := []string{"repeat", "outdated", "refused", "unit restored", "central restored", "scribbled", "deleted", "patched"}
	eachSeed(t, max(1, *seeds/9), cases, func(t *testing.T, seed uint64, total *tally) {
		w := library{
			bytes:  rand.NewChaCha8([32]byte{1, byte(seed), byte(seed >> 8)}),
			latest: map[string]string{}, versions: map[string]bool{}, scribbled: map[*member]map[string]string{},
			world: &world{
				t: t, rand: rand.New(rand.NewPCG(seed, 3)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}),
				tally: total, now: time.Unix(1_800_000_000, 0),
			},
		}
		w.found()
		w.run()
	})
}

func (w library) found() {
	t, dir := w.t, w.t.TempDir()
	place := geoPackage{}.place(t, dir, true)
	central, err := node.Init(t.Context(), dir, place, node.InitOptions{})
	must(t, err)
	w.enrol(&member{name: "central", central: true, engine: geoPackage{}}, central, dir, place)
	_, err = central.AddLayers(t.Context(), node.LayerOptions{Tables: []string{"species"}})
	must(t, err)
	for _, name := range []string{"u1", "u2"} {
		m, dir := &member{name: name, engine: geoPackage{}}, t.TempDir()
		opts := node.UnitOptions{Invite: filepath.Join(dir, "invite"), Life: century, Admin: name == "u1"}
		must(t, central.AddUnit(t.Context(), name, opts))
		place := m.engine.place(t, dir, false)
		n, err := node.Join(t.Context(), dir, opts.Invite, place, node.JoinOptions{})
		must(t, err)
		w.enrol(m, n, dir, place)
		w.take(m, w.send(w.members[0], m))
		w.scribbled[m] = map[string]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(publishers)) {
		w.change(name)
		units := map[string][]string{"private.bin": {"u2"}}[name]
		_, err := w.members[publishers[name]].node.Publisher().AddFile(t.Context(), w.source(name), units)
		must(t, err)
	}
}

func (w library) source(name string) string {
	return filepath.Join(w.members[publishers[name]].dir, name)
}

func (w library) noise(size int) string {
	b := make([]byte, size)
	_, _ = w.bytes.Read(b) // it cannot fail
	return string(b)
}

func (w library) change(name string) {
	w.log("change ", name)
	content := w.latest[name]
	switch at := w.rand.IntN(len(content) + 1); {
	case name == "small.bin":
		content = w.noise(100)
	case content == "":
		content = w.noise(600e3)
	default:
		content = content[:at] + w.noise(500) + content[min(at+w.rand.IntN(900), len(content)):]
	}
	w.latest[name], w.versions[content] = content, true
	must(w.t, os.WriteFile(w.source(name), []byte(content), 0o600))
}

func (w library) run() {
	central, names := w.members[0], slices.Sorted(maps.Keys(publishers))
	for range steps / 2 {
		w.now = w.now.Add(time.Hour)
		m, name := w.members[1+w.rand.IntN(2)], names[w.rand.IntN(len(names))]
		switch n := w.rand.IntN(26); {
		case n < 4:
			w.change(name)
		case n < 7:
			w.send(m, central)
		case n < 11:
			w.take(central, w.handful(central, min(len(central.inbox), 3)))
		case n < 15:
			w.send(central, m)
		case n < 21:
			w.take(m, w.handful(m, 3))
		case n < 23:
			w.tamper(m, name)
		default:
			w.backUpOrRestore(w.members[w.rand.IntN(3)])
		}
	}
	w.settle()
	for _, m := range w.members[1:] {
		w.check(m)
	}
}

func (w library) send(from, to *member) (box stick) {
	w.log(from.name, ": export for ", to.name)
	var opts export.Options
	if from.central {
		opts.Unit = to.name
	}
	written, err := export.Run(w.t.Context(), from.node, &box, opts)
	must(w.t, err)
	for _, r := range written {
		if r.Files > 0 && r.Bytes < 20e3 && r.Bytes > 1500 {
			w.tally.add("patched", 1)
		}
	}
	w.post(&box, written)
	return box
}

// take imports, and demands that no unit has a file that is torn, or is not meant for it.
func (w library) take(m *member, box stick) {
	w.takeStrictly(m, box)
	for name := range publishers {
		content, err := os.ReadFile(filepath.Join(m.dir, name))
		_, byHand := w.scribbled[m][string(content)]
		if err == nil && (!w.versions[string(content)] && !byHand || m.name == "u1" && name == "private.bin") {
			w.t.Fatalf("%s has a %s that it must not have", m.name, name)
		}
	}
}

// tamper deletes a unit's copy of a file, or writes over it.
func (w library) tamper(m *member, name string) {
	path := filepath.Join(m.dir, name)
	old, err := os.ReadFile(path)
	if err != nil || path == w.source(name) {
		return
	}
	delete(w.scribbled[m], string(old))
	if w.rand.IntN(2) == 0 {
		w.log(m.name, ": delete ", name)
		w.tally.add("deleted", 1)
		must(w.t, os.Remove(path))
		return
	}
	w.log(m.name, ": scribble in ", name)
	w.tally.add("scribbled", 1)
	content := string(old[:len(old)/2]) + w.noise(20)
	w.scribbled[m][content] = name
	must(w.t, os.WriteFile(path, []byte(content), 0o600))
}

// backUpOrRestore puts back an older database, and leaves the folder as it is.
func (w library) backUpOrRestore(m *member) {
	w.reopen(m, func() {
		if m.saved == "" {
			content, err := os.ReadFile(m.place)
			must(w.t, err)
			m.saved = string(content)
			return
		}
		w.log(m.name, ": restore")
		w.tally.add(map[bool]string{true: "central restored", false: "unit restored"}[m.central], 1)
		must(w.t, os.WriteFile(m.place, []byte(m.saved), 0o600))
		m.saved = ""
	})
}

// settle carries one stick round, and demands that the nodes go quiet.
func (w library) settle() {
	var box stick
	for range 10 {
		busy := false
		for _, i := range []int{1, 0, 2, 0} {
			w.now = w.now.Add(time.Minute)
			v, err := satchel.Sync(w.t.Context(), w.members[i].node, &box, satchel.SyncOptions{})
			must(w.t, err)
			w.log(w.members[i].name, fmt.Sprintf(": sync %+v", v))
			busy = busy || v.Imported != nil || v.Exported != nil
		}
		if !busy {
			return
		}
	}
	w.t.Fatal("the nodes never go quiet")
}

// check demands that a unit has each file's last version, or its own change to that, and that none of its changes is lost.
func (w library) check(m *member) {
	kept := map[string]bool{}
	for name, want := range w.latest {
		copies, err := filepath.Glob(filepath.Join(m.dir, strings.Replace(name, ".", "*.", 1)))
		must(w.t, err)
		for _, path := range copies {
			content, err := os.ReadFile(path)
			must(w.t, err)
			kept[string(content)] = true
		}
		got, _ := os.ReadFile(filepath.Join(m.dir, name))
		if string(got) != want && w.scribbled[m][string(got)] != name && (m.name != "u1" || name != "private.bin") {
			w.t.Fatalf("%s lacks the last version of %s", m.name, name)
		}
	}
	for content, name := range w.scribbled[m] {
		if !kept[content] {
			w.t.Fatalf("%s has lost its change to %s", m.name, name)
		}
	}
	status, err := m.node.Status(w.t.Context())
	must(w.t, err)
	if *status.Files != (node.Files{}) {
		w.t.Fatalf("%s is not at rest: %+v", m.name, *status.Files)
	}
}
