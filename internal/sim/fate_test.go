package sim

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/site"
	"github.com/satchel-sync/satchel/node"
)

// mishap is what befalls a network. Each has one kind, since two together can truly
// lose an edit: a restored unit cannot send again what a restored central has lost.
type mishap int

const (
	_ mishap = iota
	unitsRestored
	centralRestored
	revocation
)

type fate struct {
	kind mishap
	// rotated, rewound and revoked name the nodes that have had new keys, an older folder, and no more say.
	rotated, rewound, revoked []string
	// lagging names those that have had an older database.
	lagging []string
	// road holds the bundles that are the only copy of their edits.
	road []parcel
	// sinceBackup holds central's own edits since its backup, which a restore loses.
	sinceBackup []event
}

func (w *world) befall(m *member) {
	if w.kind == centralRestored {
		m = w.members[w.choose(0, 0, 0, w.rand.IntN(len(w.members)))]
	}
	_, copyable := m.engine.(geoPackage)
	restorable := copyable && (w.kind == unitsRestored && !m.central || w.kind == centralRestored && m.central)
	switch {
	case m.void:
		w.reinvite(m)
	case w.kind == revocation && !m.central && !m.admin && w.rand.IntN(3) > 0:
		w.revoke(m)
	case !restorable || w.rand.IntN(6) == 0:
		w.rotate(m)
	case m.saved == "" || w.rand.IntN(4) == 0:
		w.backUp(m)
	default:
		w.restore(m, w.rand.IntN(2) == 0)
	}
}

func (w *world) rotate(m *member) {
	w.log(m.name, ": rotate")
	if err := m.node.RotateKeys(w.t.Context()); err == nil {
		w.rotated = append(w.rotated, m.name)
		w.tally.add("rotated", 1)
	} else if !strings.Contains(err.Error(), "still on their way") {
		w.t.Fatal(err)
	}
}

// flush returns bundles with all of a unit's edits.
func (w *world) flush(m *member) (box stick) {
	w.observe(m, func() {
		written, err := export.Run(w.t.Context(), m.node, &box, export.Options{})
		must(w.t, err)
		w.post(&box, written)
	})
	return box
}

func (w *world) reopen(m *member, meanwhile func()) {
	w.detach(m)
	meanwhile()
	n, err := node.Open(m.dir)
	must(w.t, err)
	w.attach(m, n)
}

// backUp exports first, as the manual says.
func (w *world) backUp(m *member) {
	w.log(m.name, ": back up")
	w.flush(m)
	m.saved, w.sinceBackup = w.t.TempDir(), nil
	w.reopen(m, func() { must(w.t, os.CopyFS(m.saved, os.DirFS(m.dir))) })
}

// restore puts back the database, and with whole the folder too.
func (w *world) restore(m *member, whole bool) {
	w.log(m.name, ": restore, whole=", whole)
	if m.central {
		for _, e := range w.sinceBackup {
			w.made[e]--
		}
		w.sinceBackup = nil
		w.tally.add("central restored", 1)
	} else if w.tally.add("unit restored", 1); whole {
		// What has reached no bundle is lost with a disk, whatever satchel does.
		w.road = append(w.road, w.flush(m).parcels...)
	}
	if w.lagging = append(w.lagging, m.name); whole {
		w.rewound = append(w.rewound, m.name)
	}
	w.reopen(m, func() {
		if whole {
			must(w.t, os.RemoveAll(m.dir))
			must(w.t, os.CopyFS(m.dir, os.DirFS(m.saved)))
			return
		}
		older, err := os.ReadFile(filepath.Join(m.saved, filepath.Base(m.place)))
		must(w.t, err)
		must(w.t, os.WriteFile(m.place, older, 0o600))
	})
	w.findTables(m)
	m.sealed = w.read(m)
}

func (w *world) take(box stick) []importer.Result {
	central := w.members[0]
	results, err := importer.Run(w.t.Context(), central.node, &box, importer.Options{})
	must(w.t, err)
	w.note(central, box, results)
	w.findTables(central)
	return results
}

// revoke lets the unit go on editing, as a thief would.
func (w *world) revoke(m *member) {
	w.log(m.name, ": revoked")
	w.take(w.flush(m))
	must(w.t, w.members[0].node.RevokeUnit(w.t.Context(), m.name))
	m.void, w.revoked = true, append(w.revoked, m.name)
	w.tally.add("revoked", 1)
}

func (w *world) reinvite(m *member) {
	w.log(m.name, ": reinvited")
	w.detach(m)
	m.dir = w.t.TempDir()
	invite := filepath.Join(m.dir, "invite")
	must(w.t, w.members[0].node.ReinviteUnit(w.t.Context(), m.name, node.UnitOptions{Invite: invite}))
	m.place, m.void, m.tables, m.sealed = m.engine.place(w.t, m.dir, false), false, nil, nil
	n, err := node.Join(w.t.Context(), m.dir, invite, m.place, node.JoinOptions{})
	must(w.t, err)
	w.attach(m, n)
}

func (w *world) rekeyed(name string) bool {
	return slices.Contains(w.revoked, name) || slices.Contains(w.rotated, name) && slices.Contains(w.rewound, name)
}

// excused reports whether a bundle was refused for a key that its sender or recipient has lost or been denied.
func (w *world) excused(to *member, p parcel, r importer.Result) bool {
	label, err := bundle.ReadLabel(bytes.NewReader(p.data))
	must(w.t, err)
	// Edits that a database has lost go again in a bundle of their own, which one under the old key can overtake.
	if from := label.Keys.Owner().Name; to.central && slices.Contains(w.lagging, from) && slices.Contains(w.rotated, from) && strings.Contains(r.Reason, "rotated away") {
		return true
	}
	return (w.rekeyed(to.name) || w.rekeyed(label.Keys.Owner().Name)) &&
		slices.ContainsFunc([]string{"key", "revoked", "reinvited"}, func(word string) bool { return strings.Contains(r.Reason, word) })
}

// trust does what status asks of a person, and reports whether there was anything.
func (w *world) trust() (asked bool) {
	for _, m := range w.members {
		if !slices.ContainsFunc(w.rewound, w.rekeyed) {
			break
		}
		s, err := m.node.Status(w.t.Context())
		must(w.t, err)
		for _, p := range s.Problems {
			if p.Kind != "key" {
				continue
			}
			if w.log(m.name, ": ", p.Text); p.Subject != m.name {
				must(w.t, m.node.TrustKey(w.t.Context(), p.Subject, node.UnitSettings{}))
				asked = true
			} else if m.central {
				w.rotate(m)
				asked = true
			}
		}
	}
	return asked
}

// recover ends the mishaps. Each node then sends a bundle, as it does within half of its interval.
func (w *world) recover() {
	w.now = w.now.Add(time.Hour)
	for _, m := range w.members {
		if m.void {
			w.reinvite(m)
		}
	}
	for _, p := range w.road {
		// If the unit has lost the key that it is signed with, a person must say so.
		for tries := 0; w.take(stick{[]parcel{p}})[0].Outcome == importer.Refused && tries < 2; tries++ {
			w.trust()
		}
	}
	if w.kind != unitsRestored && w.kind != centralRestored {
		return
	}
	for _, m := range slices.Backward(w.members) {
		for _, p := range w.flush(m).parcels {
			label, err := bundle.ReadLabel(bytes.NewReader(p.data))
			if must(w.t, err); w.remote {
				p.name = (*site.Site)(m.node).Outward(label.To.Name).Of(p.name)
			}
			w.boxOf(m).add(p)
		}
	}
}
