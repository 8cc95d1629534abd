package sim

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/nodedir"
	"github.com/satchel-sync/satchel/node"
)

const (
	steps   = 130
	century = 100 * 365 * 24 * time.Hour
)

type member struct {
	name    string
	central bool
	node    *node.Node
	// dir is its folder, which holds a GeoPackage too; place is its database. saved is a copy of dir.
	dir, place, saved string
	// void says that it is revoked.
	void   bool
	engine engine
	db     *sql.DB
	admin  bool
	// tables are those that it syncs.
	tables []table
	// inbox is every bundle that was ever made for it.
	inbox []parcel
	// fetched names those that it has seen undamaged in a bucket.
	fetched []string
	// sealed is its rows when satchel last looked; seen, when it first held each value.
	sealed view
	seen   map[string]int
	// held names the table that it holds, if any. skew is how wrong its clock is.
	held string
	skew time.Duration
	// reuses says that its table of trees is to lose AUTOINCREMENT, like one that it had before it joined.
	reuses bool
	copyState
}

type world struct {
	t       *testing.T
	rand    *rand.Rand
	ids     *rand.ChaCha8
	tally   *tally
	engines func(*world) engine
	// members[0] is central.
	members    []*member
	allowEdits bool
	// managed says that the set-up varies, and changes as the run goes on.
	managed bool
	// numbers is how layers are numbered. With largestBlock, blocks are soon used up.
	numbers      string
	largestBlock int64
	// shared is the stick that syncs use.
	shared stick
	route
	// remote makes it a bucket, and large is the size from which its answers are built on.
	remote bool
	large  int64
	now    time.Time
	step   int
	tokens int
	fate
	checker
	historian
}

func newWorld(t *testing.T, seed uint64, total *tally, engines func(*world) engine) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), ids: rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}),
		tally: total, engines: engines, now: time.Unix(1_800_000_000, 0), checker: newChecker(),
	}
	w.allowEdits = w.rand.IntN(2) == 0
	w.managed = w.rand.IntN(4) > 0
	w.remote, w.large = w.rand.IntN(2) == 0, int64(w.choose(0, 1500, 1e6))
	w.fate = fate{kind: mishap(w.choose(0, 1, 1, 2, 2, 3))}
	switch seed % 3 {
	case 0:
		w.numbers = "dense"
		total.add("dense", 1)
	case 1:
		w.largestBlock = 2
		total.add("tiny blocks", 1)
	}
	w.found()
	for i := range 3 + w.rand.IntN(2) {
		w.join(fmt.Sprintf("u%d", i+1))
	}
	return w
}

func (w *world) log(parts ...any) {
	if *seed != 0 {
		w.t.Log(fmt.Sprint(parts...))
	}
}

func (w *world) choose(options ...int) int { return options[w.rand.IntN(len(options))] }

func (w *world) enrol(m *member, n *node.Node, dir, place string) {
	m.dir, m.place, m.seen = dir, place, map[string]int{}
	w.attach(m, n)
	w.members = append(w.members, m)
	w.t.Cleanup(func() { w.detach(m) })
}

func (w *world) attach(m *member, n *node.Node) {
	(*nodedir.Dir)(n).Simulate(func() time.Time { return w.now.Add(m.skew) }, w.ids)
	(*nodedir.Dir)(n).LimitBlocks(w.largestBlock)
	m.node, m.db = n, m.engine.connect(w.t, m.place, m.central)
}

func (w *world) detach(m *member) {
	must(w.t, m.db.Close())
	must(w.t, m.node.Close())
}

func (w *world) found() {
	t, dir := w.t, w.t.TempDir()
	m := &member{name: "central", central: true, tables: tables, engine: w.engines(w)}
	place := m.engine.place(t, dir, true)
	n, err := node.Init(t.Context(), dir, place, node.InitOptions{AllowEdits: w.allowEdits})
	must(t, err)
	w.enrol(m, n, dir, place)
	// With no limit, a wrong clock would have nothing to erase.
	must(t, n.SetKeepDays(t.Context(), 90))
	for range 36 {
		w.editCentral()
	}
	for _, opts := range []node.LayerOptions{
		{Tables: []string{"species", "tree", "visit"}, ByArea: true},
		{Tables: []string{"notice"}, Mode: "publish"},
		{Tables: []string{"diary"}, Mode: "backup", OwnerColumn: "owner"},
		{Tables: []string{"plot"}, Merge: "feature", NoReferences: []string{"rank"}},
		{Tables: []string{"link"}, References: []node.Reference{{Column: "tree_id", Layer: "tree"}}},
		{Tables: []string{"memo"}},
	} {
		opts.Numbers = w.numbers
		_, err := n.AddLayers(t.Context(), opts)
		must(t, err)
	}
}

func (w *world) join(name string) {
	t, dir := w.t, w.t.TempDir()
	m := &member{name: name, engine: w.engines(w), admin: len(w.members) == 1, reuses: w.rand.IntN(2) == 0}
	invite, place := filepath.Join(dir, "invite"), m.engine.place(t, dir, false)
	must(t, w.members[0].node.AddUnit(t.Context(), name, node.UnitOptions{
		Invite: invite, Life: century, Admin: m.admin, UnitSettings: w.settings(m),
	}))
	n, err := node.Join(t.Context(), dir, invite, place, node.JoinOptions{})
	must(t, err)
	w.enrol(m, n, dir, place)
}

func (w *world) run() {
	// One unit starts late.
	for _, m := range w.members[:len(w.members)-1] {
		w.visit(m)
	}
	for w.step = 1; w.step <= steps; w.step++ {
		w.now = w.now.Add(time.Hour)
		m := w.members[w.rand.IntN(len(w.members))]
		if w.rand.IntN(6) == 0 {
			m = w.members[0]
		}
		switch n := w.rand.IntN(28); {
		case n < 7:
			w.work(m)
		case n < 10:
			w.export(m)
		case n < 14:
			w.deliver(m)
		case n < 18:
			w.mishandle()
			w.visit(m)
		case n < 20:
			w.resolve(m)
		case n < 22:
			w.manage()
		case n < 24:
			w.befall(m)
		default:
			[]func(*member){w.hold, w.revert, w.misdate, w.explain}[w.choose(0, 0, 0, 1, 1, 2, 2, 3)](m)
		}
	}
	for _, m := range w.members {
		m.skew = 0
		w.release(m)
	}
	w.recover()
	w.settle()
	w.reportReleases()
	w.acknowledgeRestore()
	w.check()
}

func (w *world) work(m *member) {
	for range 1 + w.rand.IntN(5) {
		if m.central && w.allowEdits {
			w.editCentral()
		} else if !m.central && m.tables != nil {
			w.edit(m)
		}
	}
}

// post keeps a copy of each new bundle, to turn up again at any time.
func (w *world) post(box *stick, written []export.Result) {
	for i, r := range written {
		if i > 0 && written[i-1].To == r.To && written[i-1].Waiting {
			w.tally.add("sequel", 1)
		}
		if to := slices.IndexFunc(w.members, func(m *member) bool { return m.name == r.To }); !r.Waiting {
			w.members[to].inbox = append(w.members[to].inbox, box.parcels[box.find(r.File)])
			w.log("  wrote ", r.File, " rows=", r.Rows)
		}
	}
}

func (w *world) export(m *member) {
	w.log(m.name, ": export")
	var opts export.Options
	if m.central {
		to := w.members[1+w.rand.IntN(len(w.members)-1)]
		opts.Unit = to.name
		if to.void {
			opts.Unit = ""
		}
	}
	w.observe(m, func() {
		var box stick
		written, err := export.Run(w.t.Context(), m.node, &box, opts)
		must(w.t, err)
		w.post(&box, written)
	})
}

// damage cuts a bundle short, or flips a bit near its end. It may spare the parity, which must then mend that.
func (w *world) damage(p parcel) parcel {
	p.data = slices.Clone(p.data)
	if w.rand.IntN(2) == 0 || p.parity == nil {
		p.parity, p.damaged = nil, true
	}
	if at := len(p.data) - 1 - w.rand.IntN(200); at < 0 {
		return p
	} else if w.rand.IntN(2) == 0 {
		p.data = p.data[:at]
	} else {
		p.data[at]++
	}
	return p
}

// handful returns some of a member's bundles: mostly recent ones, but any may come, in any state.
func (w *world) handful(m *member, count int) (box stick) {
	for range count {
		n := len(m.inbox)
		p := m.inbox[w.choose(n-1, max(0, n-1-w.rand.IntN(4)), w.rand.IntN(n))]
		if w.rand.IntN(12) == 0 {
			p = w.damage(p)
		}
		box.add(p)
	}
	return box
}

func (w *world) deliver(m *member) {
	box := w.handful(m, min(len(m.inbox), 1+w.rand.IntN(3)))
	w.log(m.name, ": import")
	w.observe(m, func() {
		w.foresee(m, &box, func() {
			results, err := importer.Run(w.t.Context(), m.node, &box, importer.Options{})
			must(w.t, err)
			w.note(m, box, results)
		})
	})
}

func (w *world) mishandle() {
	box := &w.shared
	if w.relays != nil {
		w.upset()
		box = w.stops[w.rand.IntN(len(w.stops))]
	}
	if len(box.parcels) == 0 {
		return
	}
	switch i := w.rand.IntN(len(box.parcels)); w.rand.IntN(8) {
	case 0:
		box.parcels = slices.Delete(box.parcels, i, i+1)
	case 1:
		box.parcels[i] = w.damage(box.parcels[i])
	}
}

func (w *world) sync(m *member, box *stick) (v satchel.Visit) {
	w.log(m.name, ": sync")
	before := stick{slices.Clone(box.parcels)}
	w.observe(m, func() {
		var err error
		c := (*nodedir.Dir)(m.node).NewCourier(box)
		if w.remote {
			c = (*nodedir.Dir)(m.node).NewCourier(bucket{box})
		}
		c.Large = w.large
		w.foresee(m, box, func() {
			v, err = satchel.Sync(w.t.Context(), m.node, c, satchel.SyncOptions{})
			must(w.t, err)
		})
		w.note(m, before, v.Imported)
		w.post(box, v.Exported)
	})
	return v
}

// note checks that only damaged bundles, and those under keys that are gone, were refused: nothing else may block the line.
func (w *world) note(m *member, box stick, results []importer.Result) {
	for _, r := range results {
		w.count(r)
		p := box.parcels[box.find(r.File)]
		// What was downloaded whole is not downloaded again.
		if !p.damaged && w.remote {
			m.fetched = append(m.fetched, p.name)
		} else if !r.Damaged && slices.Contains(m.fetched, p.name) && strings.Contains(p.name, "/") {
			p.damaged = false
		}
		if refused := r.Outcome == importer.Refused; p.damaged != refused && (!refused || !w.excused(m, p, r)) ||
			r.Outcome == importer.Postponed && m.held == "" {
			w.t.Fatalf("%s: a bundle with damaged=%t was %s: %s", m.name, p.damaged, r.Outcome, r.Reason)
		}
	}
}

// takeStrictly imports a box, of which just the damaged bundles may be refused, and none postponed.
func (w *world) takeStrictly(m *member, box stick) {
	w.log(m.name, ": import")
	results, err := importer.Run(w.t.Context(), m.node, &box, importer.Options{})
	must(w.t, err)
	for _, r := range results {
		w.count(r)
		if box.parcels[box.find(r.File)].damaged != (r.Outcome == importer.Refused) || r.Outcome == importer.Postponed {
			w.t.Fatalf("%s: %+v", m.name, r)
		}
	}
}

func (w *world) count(r importer.Result) {
	w.log(fmt.Sprintf("  %+v", r))
	w.tally.add("removed", int(r.Removed))
	w.tally.add("repaired", min(len(r.Repaired), 1))
	w.tally.add("order", len(r.Orders))
	w.tally.add(string(r.Outcome), 1)
	w.tally.add("renumbered", r.Renumbered)
	w.tally.add("conflict", r.Conflicts)
	w.tally.add("file", r.Files)
}

func (w *world) resolve(m *member) {
	open, err := m.node.Conflicts(w.t.Context(), node.ConflictFilter{})
	must(w.t, err)
	if len(open) == 0 || m.void {
		return
	}
	// Edits and resolutions are observed apart, as they are sealed apart.
	w.export(m)
	c := open[w.rand.IntN(len(open))]
	how := []node.Resolution{node.KeepCentral(), node.KeepUnit(), node.KeepUnit(), node.Take("a")}[w.rand.IntN(4)]
	before := w.read(m)
	// Half of the time the person looks first, and may then overwrite what has changed since.
	if w.rand.IntN(2) == 0 {
		_, err = m.node.Conflict(w.t.Context(), c.ID)
		must(w.t, err)
	}
	_, err = m.node.Resolve(w.t.Context(), []string{c.ID}, how)
	w.log(m.name, ": resolve ", fmt.Sprintf("%+v %v: %v", c, how, err))
	if err != nil && !strings.Contains(err.Error(), "stays open") {
		w.t.Fatal(err)
	}
	if err == nil {
		w.tally.add("resolved", 1)
	}
	if c.Awaiting {
		w.tally.add("awaiting", 1)
	}
	w.expectOrdered(m, before)
	if full, err := m.node.PeekConflict(w.t.Context(), c.ID); err == nil && full.Rows.Base == nil && full.Rows.Central != nil {
		unit := versionOf(full.Rows.Unit)
		w.takenInto[unit.a] = append(w.takenInto[unit.a], versionOf(full.Rows.Central).tag)
	}
	w.inspect(m)
}

// settle syncs with no more faults, on the stick as it is, until no one has anything to say.
func (w *world) settle() {
	w.calm = true
	for range 12 {
		quiet, carried := !w.trust(), w.carried
		for _, m := range w.members {
			v := w.visit(m)
			quiet = quiet && v.Exported == nil && v.Cleared == nil
		}
		if quiet && carried == w.carried {
			return
		}
	}
	w.t.Fatal("the network does not go quiet")
}

// send posts one node's bundle for another, and returns it.
func (w *world) send(from, to *member) (box stick) {
	w.log(from.name, ": export for ", to.name)
	var opts export.Options
	if from.central {
		opts.Unit = to.name
	}
	written, err := export.Run(w.t.Context(), from.node, &box, opts)
	must(w.t, err)
	w.post(&box, written)
	return box
}
