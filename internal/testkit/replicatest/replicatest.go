// Package replicatest gives a unit test one node's database, on a temporary GeoPackage.
// It has no node folder, box or bundle, so a test of one rule takes milliseconds.
package replicatest

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/orders"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/system/progress"
	"github.com/satchel-sync/satchel/internal/tables"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Orchard is the tables that most tests use. Deleting a tree deletes its visits,
// but a tree that has a label cannot be deleted.
const Orchard = `
CREATE TABLE trees (fid INTEGER PRIMARY KEY AUTOINCREMENT, species TEXT, height INTEGER, crew TEXT);
CREATE TABLE visits (fid INTEGER PRIMARY KEY AUTOINCREMENT, tree INTEGER REFERENCES trees ON DELETE CASCADE, note TEXT);
CREATE TABLE labels (fid INTEGER PRIMARY KEY AUTOINCREMENT, tree INTEGER REFERENCES trees, code TEXT UNIQUE);
INSERT INTO trees VALUES (1, 'oak', 10, 'north'), (2, 'ash', 20, 'north'), (3, 'elm', 30, 'south'), (4, 'yew', 40, 'south');
INSERT INTO visits VALUES (1, 2, 'pruned'), (2, 2, 'watered');
INSERT INTO labels VALUES (1, 3, 'A'), (2, 3, 'B');
`

// Node is one node's database. Its methods fail the test on any error.
type Node struct {
	// Now is the time on the machine's clock, which a test may set between transactions.
	Now time.Time
	// Key is the node's own.
	Key Key

	t     *testing.T
	dir   string
	store *gpkg.Store
}

// NewCentral returns a central with the tables that the SQL makes. All of them are layers, and open to edits.
// They are numbered with no gaps, so a test need not know which blocks of numbers are reserved.
func NewCentral(t *testing.T, sql string) *Node {
	t.Helper()
	n := newNode(t, NewNetwork(t), sql)
	n.Do(func(db *replica.DB) {
		db.Meta.SetAllowEdits(true)
		listed, err := db.Tables.Catalog().Tables()
		Must(t, err)
		var described []*store.Description
		for i, table := range listed {
			d, err := db.Tables.Catalog().Describe(table.Name, nil)
			Must(t, err)
			d.Layer.ID = wire.LayerID(i + 1)
			d.Layer.Mode = policy.Sync
			d.Layer.Dense = true
			described = append(described, d)
		}
		Must(t, orders.Add(db, described))
	})
	return n
}

// NewUnit returns the unit that owns key, as it is on joining: it knows central, and has no layers yet.
func NewUnit(t *testing.T, central, key Key) *Node {
	t.Helper()
	n := newNode(t, key, "")
	n.Do(func(db *replica.DB) {
		db.Meta.Joined(key.Chain.Admin(), "")
		db.Peers.Add(central.Chain, central.Recipient)
	})
	return n
}

func newNode(t *testing.T, key Key, sql string) *Node {
	t.Helper()
	n := &Node{Now: time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC), Key: key, t: t, dir: t.TempDir()}
	s, err := gpkg.Create(n.path())
	Must(t, err)
	t.Cleanup(func() { Must(t, s.Close()) })
	n.store = s
	n.Edit(sql + `;
		INSERT INTO gpkg_contents (table_name, data_type)
		SELECT name, 'attributes' FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'gpkg_*' AND name NOT GLOB 'sqlite_*'`)
	Must(t, s.Do(t.Context(), store.Access{Level: store.Write, Install: true}, func(tx store.Tx) error {
		return replica.New(tx, n.config(), key.Chain.Network(), key.Chain.Owner()).Close(nil)
	}))
	return n
}

func (n *Node) path() string { return filepath.Join(n.dir, "node.gpkg") }

func (n *Node) config() replica.Config {
	return replica.Config{
		Env:    ledger.Env{Level: store.Write, Now: n.Now, Random: rand.Reader, Progress: progress.From(n.t.Context())},
		Files:  files.Config{LogPath: filepath.Join(n.dir, "files.log")},
		Tables: tables.Config{Spool: n.dir, NotesDir: filepath.Join(n.dir, "notes")},
	}
}

// Do runs fn in one transaction, and commits. Like a command, it first seals what editors have saved.
func (n *Node) Do(fn func(db *replica.DB)) {
	n.t.Helper()
	access := store.Access{Level: store.Write, Judge: n.Key.Chain.Owner().ID == 0}
	Must(n.t, n.store.Do(n.t.Context(), access, func(tx store.Tx) error {
		db, err := replica.Open(tx, n.config())
		if err != nil {
			return err
		}
		if _, err := orders.Seal(db); err != nil {
			return db.Close(err)
		}
		fn(db)
		return db.Close(nil)
	}))
}

// Seal makes a revision of what editors have saved, if there is anything.
func (n *Node) Seal() {
	n.t.Helper()
	n.Do(func(*replica.DB) {})
}

// Submit gives an order that must be accepted.
func (n *Node) Submit(o wire.Order) {
	n.t.Helper()
	n.Do(func(db *replica.DB) { Must(n.t, orders.Submit(db, o)) })
}

// ChangeLayer gives an order, which must be accepted, about the layer with that name.
func (n *Node) ChangeLayer(name string, o wire.LayerOrder) {
	n.t.Helper()
	n.Do(func(db *replica.DB) {
		o.ID = Layer(n.t, db, name).ID
		Must(n.t, orders.Submit(db, wire.Order{Layer: &o}))
	})
}

// AddUnit makes an ordinary unit known to central, and returns the key in its invite.
func (n *Node) AddUnit(unit wire.Peer) Key {
	n.t.Helper()
	invite := n.Key.Invite(n.t, unit)
	n.Submit(invite.Order())
	return invite
}

// Edit runs SQL as a person's GIS would, on a connection of its own. It must not be called within Do.
func (n *Node) Edit(sql string) {
	n.t.Helper()
	n.connected(func(c *sqlite3.Conn) { Must(n.t, c.Exec(sql)) })
}

// Query returns the rows of a query, with spaces between cells and "; " between rows. It must not be called within Do.
func (n *Node) Query(sql string) string {
	n.t.Helper()
	var rows []string
	n.connected(func(c *sqlite3.Conn) {
		s, _, err := c.Prepare(sql)
		Must(n.t, err)
		for s.Step() {
			cells := make([]string, s.ColumnCount())
			for i := range cells {
				cells[i] = "NULL"
				if s.ColumnType(i) != sqlite3.NULL {
					cells[i] = s.ColumnText(i)
				}
			}
			rows = append(rows, strings.Join(cells, " "))
		}
		Must(n.t, s.Close())
	})
	return strings.Join(rows, "; ")
}

func (n *Node) connected(fn func(*sqlite3.Conn)) {
	n.t.Helper()
	c, err := sqlite3.Open(n.path())
	Must(n.t, err)
	defer func() { Must(n.t, c.Close()) }()
	fn(c)
}

// Layer returns the layer with a name. It is valid until the transaction ends.
func Layer(t *testing.T, db *replica.DB, name string) *ledger.Layer {
	t.Helper()
	ly, err := db.Layers.Find(name)
	Must(t, err)
	return ly
}
