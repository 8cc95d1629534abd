package sim

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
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
	// lagging and misdated name those that have had an older database, and a wrong clock.
	lagging, misdated []string
	// road holds the bundles that are the only copy of their edits.
	road []parcel
	// sinceBackup holds central's own edits since its backup, which a restore loses.
	sinceBackup []event
}

// copyState is what the checker knows of a unit's backup.
type copyState struct {
	// savedAs is what had been sealed when it was made.
	savedAs view
	// resealed says that the edits which were unsealed in it have been sealed since.
	resealed bool
	// backedUp is the rows in the backup, and wentOn what the original made of them until its next seal.
	backedUp view
	wentOn   []event
	// copyOf is savedAs after a restore, until the next seal.
	copyOf view
}

// permitCopy follows a seal. A restored copy sends its edits as it has them, and central may see those first.
func (w *world) permitCopy(m *member, edited view) {
	for _, tag := range slices.Concat(slices.Collect(maps.Keys(m.copyOf)), slices.Collect(maps.Keys(edited))) {
		for _, e := range events(m.copyOf[tag], edited[tag]) {
			w.permitted[e] = w.permitted[e] || m.copyOf != nil
			if m.copyOf != nil && e.after.tag == "" {
				w.deleted[tag] = append(w.deleted[tag], deletion{m, w.step})
			}
		}
	}
	for tag, row := range m.backedUp {
		m.wentOn = append(m.wentOn, events(row, edited[tag])...)
	}
	m.copyOf, m.backedUp, m.resealed = nil, nil, true
}

// forget notes the revisions that a unit is about to lose.
func (w *world) forget(m *member) {
	w.inLedger(m, func(db *replica.DB) {
		for r := range db.Log.After(0) {
			w.forgotten[r.ID] = true
		}
	})
}

// owe notes those of central's own values since its backup that a unit has.
func (w *world) owe() {
	for _, m := range w.members[1:] {
		rows := w.read(m)
		for _, e := range w.sinceBackup {
			// A unit whose part changes, or that holds a layer, may give a row up before it hears of the restore.
			if row := rows[e.after.tag]; e.after.tag != "" && (row.a == e.after.a || row.b == e.after.a) && !w.managed && !w.everHeld {
				w.owed = append(w.owed, e.after.a)
			}
		}
	}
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

// backUp copies a unit as it is, half of the time with edits that are not sealed yet.
func (w *world) backUp(m *member) {
	w.log(m.name, ": back up")
	w.release(m)
	w.flush(m)
	if !m.central && w.rand.IntN(2) == 0 {
		w.work(m)
	}
	m.saved, w.sinceBackup = w.t.TempDir(), nil
	m.savedAs, m.resealed = m.sealed, false
	m.backedUp, m.wentOn = w.read(m), nil
	w.reopen(m, func() { must(w.t, os.CopyFS(m.saved, os.DirFS(m.dir))) })
}

// restore puts back the database, and with whole the folder too.
func (w *world) restore(m *member, whole bool) {
	w.log(m.name, ": restore, whole=", whole)
	w.release(m)
	if m.central {
		w.owe()
		for _, e := range w.sinceBackup {
			w.made[e]--
		}
		w.sinceBackup = nil
		w.tally.add("central restored", 1)
	} else if w.tally.add("unit restored", 1); whole {
		// What has reached no bundle is lost with a disk, whatever satchel does.
		w.road = append(w.road, w.flush(m).parcels...)
	}
	if !m.central {
		w.forget(m)
	}
	w.lagging = append(w.lagging, m.name)
	if whole {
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
	if m.central || maps.Equal(m.sealed, m.savedAs) {
		return
	}
	w.tally.add("unsealed copy", 1)
	if m.resealed {
		m.copyOf = m.savedAs
		// If central has the copy's edits first, the original's go on from those.
		for _, e := range m.wentOn {
			w.permitted[e] = true
		}
	} else {
		m.sealed = m.savedAs
	}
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
	w.release(m)
	w.take(w.flush(m))
	w.forget(m)
	must(w.t, w.members[0].node.RevokeUnit(w.t.Context(), m.name))
	m.void, w.revoked = true, append(w.revoked, m.name)
	w.tally.add("revoked", 1)
}

func (w *world) reinvite(m *member) {
	w.log(m.name, ": reinvited")
	w.detach(m)
	m.dir = w.t.TempDir()
	invite := filepath.Join(m.dir, "invite")
	must(w.t, w.members[0].node.ReinviteUnit(w.t.Context(), m.name, node.UnitOptions{Invite: invite, Life: century}))
	m.place, m.void, m.tables, m.sealed = m.engine.place(w.t, m.dir, false), false, nil, nil
	n, err := node.Join(w.t.Context(), m.dir, invite, m.place, node.JoinOptions{})
	must(w.t, err)
	w.attach(m, n)
}

func (w *world) rekeyed(name string) bool {
	return slices.Contains(w.revoked, name) || slices.Contains(w.rotated, name) && slices.Contains(w.rewound, name)
}

// misdatedKey reports whether a node's old bundle can pass for a restored node's, from which only its date tells it. Neither is applied.
func (w *world) misdatedKey(name string) bool {
	return slices.Contains(w.misdated, name) && slices.Contains(w.rotated, name)
}

// excused reports whether a bundle was refused for a key that its sender or recipient has lost or been denied.
func (w *world) excused(to *member, p parcel, r importer.Result) bool {
	label, err := wire.ReadLabel(bytes.NewReader(p.data))
	must(w.t, err)
	// Edits that a database has lost go again in a bundle of their own, which one under the old key can overtake.
	if from := label.Keys.Owner().Name; to.central && slices.Contains(w.lagging, from) &&
		slices.Contains(w.rotated, from) && strings.Contains(r.Reason, "rotated away") {
		return true
	}
	if w.misdatedKey(label.Keys.Owner().Name) && strings.Contains(r.Reason, "rotated away") {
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
			w.log(m.name, ": ", p.Text)
			if p.Subject != m.name {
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
			label, err := wire.ReadLabel(bytes.NewReader(p.data))
			must(w.t, err)
			if w.remote {
				p.name = (*nodedir.Dir)(m.node).Outward(label.To.Name).Of(p.name)
			}
			w.boxOf(m).add(p)
		}
	}
}

// acknowledgeRestore checks that a restore which has cost central a revision stays a problem until a person ends it.
func (w *world) acknowledgeRestore() {
	central := w.members[0].node
	s, err := central.Status(w.t.Context())
	must(w.t, err)
	told := slices.ContainsFunc(s.Problems, func(p node.Problem) bool { return p.Kind == "restored" })
	if told && w.kind != centralRestored || !told && w.owed != nil {
		w.t.Fatalf("central tells of a restore: %t, in a run with mishap %d", told, w.kind)
	}
	must(w.t, central.AcknowledgeLosses(w.t.Context()))
}
