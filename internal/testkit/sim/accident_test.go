package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire/reason"
	"github.com/satchel-sync/satchel/node"
)

// inLedger shows fn a member's state, for what no command tells.
func (w *world) inLedger(m *member, fn func(*replica.DB)) {
	must(w.t, (*nodedir.Dir)(m.node).Do(w.t.Context(), store.Read, func(db *replica.DB) error {
		fn(db)
		return nil
	}))
}

// hold has a layer held, by hiding one of its columns, or ends that.
func (w *world) hold(m *member) {
	if m.held != "" || m.tables == nil || m.void {
		w.release(m)
		return
	}
	m.held = m.tables[w.rand.IntN(len(m.tables))].name
	w.log(m.name, ": holds ", m.held)
	_, err := m.db.Exec("ALTER TABLE " + m.held + " RENAME COLUMN spare TO hidden")
	must(w.t, err)
	w.everHeld = true
	if m.central {
		w.tally.add("held at central", 1)
	} else {
		w.tally.add("held at a unit", 1)
	}
}

func (w *world) release(m *member) {
	if m.held == "" {
		return
	}
	w.log(m.name, ": releases ", m.held)
	mend := "RENAME COLUMN hidden TO spare"
	// A layer that has left the unit and come back has brought the column with it.
	if _, err := m.db.Exec("SELECT spare FROM " + m.held); err == nil {
		mend = "DROP COLUMN hidden"
	}
	_, err := m.db.Exec("ALTER TABLE " + m.held + " " + mend)
	must(w.t, err)
	m.held = ""
	if m.central && w.asksOfOwnEdit(m) {
		w.confirmReference()
	}
	w.export(m)
}

// revert undoes a recent revision, which must take no other row with it.
func (w *world) revert(m *member) {
	if m.void || m.tables == nil {
		return
	}
	w.export(m)
	log, err := m.node.Log(w.t.Context(), node.LogFilter{Limit: 8})
	must(w.t, err)
	if len(log) == 0 {
		return
	}
	r, before := log[w.rand.IntN(len(log))], w.read(m)
	done, err := m.node.Revert(w.t.Context(), node.RevertOptions{Revisions: []uint64{r.Number}})
	w.log(m.name, ": revert ", fmt.Sprintf("%+v: %+v %v", r, done, err))
	awaitsRelease := m.held != "" && err != nil && strings.Contains(err.Error(), "is held; release that")
	if err != nil && !awaitsRelease && !strings.Contains(err.Error(), "nothing to revert") {
		w.t.Fatal(err)
	}
	var added int64
	for _, layer := range r.Layers {
		added += layer.Inserted
	}
	if done.Deleted > added {
		w.t.Fatalf("%s: reverting %d, which added %d rows, deleted %d", m.name, r.Number, added, done.Deleted)
	}
	w.tally.add("reverted", int(done.Inserted+done.Updated+done.Deleted))
	for tag := range w.read(m) {
		if before[tag].tag == "" {
			w.revived[tag]++
		}
	}
	w.expectOrdered(m, before)
	w.inspect(m)
}

// misdate puts a clock wrong by years, or right again.
func (w *world) misdate(m *member) {
	const year = 365 * 24 * time.Hour
	if m.skew == 0 {
		m.skew = time.Duration(w.choose(-26, -1, 1, 10)) * year
		w.misdated = append(w.misdated, m.name)
		w.tally.add("wrong clock", 1)
	} else {
		m.skew = 0
	}
	w.log(m.name, ": clock is off by ", m.skew)
}

// explain answers the question about the undeclared relation, once it has been asked.
func (w *world) explain(*member) {
	central := w.members[0]
	open, err := central.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	if central.held != "" || !slices.ContainsFunc(open, func(c node.Conflict) bool { return c.Code == reason.Suspect }) {
		return
	}
	w.confirmReference()
}

// asksOfOwnEdit reports whether central holds layers for that question, since the number of a row of its own has moved.
func (w *world) asksOfOwnEdit(central *member) bool {
	s, err := central.node.Status(w.t.Context())
	must(w.t, err)
	return slices.ContainsFunc(s.Problems, func(p node.Problem) bool {
		return p.Kind == "held" && strings.Contains(p.Text, "a reference?")
	})
}

func (w *world) confirmReference() {
	w.log("central: memo refers to species")
	settings := node.LayerSettings{References: []node.Reference{{Column: "species_id", Layer: "species"}}}
	_, err := w.members[0].node.SetLayer(w.t.Context(), "memo", settings)
	must(w.t, err)
}

// reuseNumbers takes AUTOINCREMENT off a unit's trees.
func (w *world) reuseNumbers(m *member) {
	if _, ok := m.engine.(geoPackage); !ok || !m.reuses || !m.has("tree") {
		return
	}
	version, err := strconv.Atoi(query(w.t, m.db, "PRAGMA schema_version")[0][0])
	must(w.t, err)
	_, err = m.db.Exec(fmt.Sprintf(`PRAGMA writable_schema = on;
		UPDATE sqlite_master SET sql = replace(sql, ' AUTOINCREMENT', '') WHERE name = 'tree';
		PRAGMA schema_version = %d; PRAGMA writable_schema = reset`, version+1))
	must(w.t, err)
	m.reuses = false
}

// reportReleases sends the next sign of life of each unit whose word of a release was lost, since nothing acknowledges that.
func (w *world) reportReleases() {
	units, err := w.members[0].node.Units(w.t.Context())
	must(w.t, err)
	for _, m := range w.members[1:] {
		if slices.ContainsFunc(units, func(u node.Unit) bool { return u.Name == m.name && u.Held != nil }) {
			w.take(w.flush(m))
			w.settle()
		}
	}
}
