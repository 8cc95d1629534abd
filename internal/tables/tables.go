// Package tables keeps the users' tables and the ledger's base in step, and is the only package that writes to those tables.
//
// One way is a seal: it compares the rows that editors have touched with the base, and makes a
// revision of the difference (seal.go, survey.go). The other is writing a draft: it finds
// an order in which the database takes others' changes (draft.go, write.go).
package tables

import (
	"cmp"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Config says where the tables' working files and backups go.
type Config struct {
	// Spool is a folder for working files.
	Spool string
	// NotesDir is a unit's folder for the record of the notes that it has sealed.
	NotesDir string
	// Backups is where a table is saved before it is replaced.
	Backups Backups
	// LargestBlock, unless it is 0, bounds the blocks of numbers.
	LargestBlock int64
}

// Tables is the users' tables within one transaction.
type Tables struct {
	*ledger.Ledger
	config Config
	tx     store.Tx
	state  *state.State
	peers  *peers.Peers
	files  *files.Files

	numbering *Numbering
	blocks    *Blocks

	sealedNotes []NotesFile
	// detached says that the sync state has been removed from the database.
	detached bool
}

// Numbering gives rows their numbers, and moves those in the tables when it has to.
type Numbering struct {
	*ledger.Ledger
	state  *state.State
	tables *Tables
	blocks *Blocks
}

// Blocks reserves, at central, a range of each layer's numbers for each node.
type Blocks struct {
	*ledger.Ledger
	state  *state.State
	tables *Tables
	peers  *peers.Peers
	// largest, unless it is 0, bounds the blocks.
	largest int64
}

// Open returns the three for a transaction.
func Open(tx store.Tx, l *ledger.Ledger, s *state.State, ps *peers.Peers, fl *files.Files, config Config) (*Tables, *Numbering, *Blocks) {
	ts := &Tables{Ledger: l, config: config, tx: projection{Tx: tx, layers: l.Layers}, state: s, peers: ps, files: fl}
	ts.blocks = &Blocks{Ledger: l, state: s, tables: ts, peers: ps, largest: config.LargestBlock}
	ts.numbering = &Numbering{Ledger: l, state: s, tables: ts, blocks: ts.blocks}
	return ts, ts.numbering, ts.blocks
}

// Try runs fn, and undoes what it did to tables and state if it returns an error. Sets are not undone.
func (ts *Tables) Try(fn func() error) error {
	ts.peers.Save()
	ts.state.Flush()
	if ts.Err() != nil {
		return ts.Err()
	}
	rollBackLedger, rollBackFiles := ts.Checkpoint(), ts.files.Checkpoint()
	err := ts.tx.Savepoint(func() error {
		err := fn()
		return cmp.Or(ts.Err(), err)
	})
	if err != nil {
		ts.state.Forget()
		ts.peers.Reload()
		rollBackLedger()
		rollBackFiles()
	}
	return err
}

// SealedNotes returns the files that are to go into NotesDir once the transaction has committed, and else be deleted.
func (ts *Tables) SealedNotes() []NotesFile { return ts.sealedNotes }

// Attribute names the node whose work the writes that follow are, for the users' own triggers.
func (ts *Tables) Attribute(node string) error { return ts.tx.Attribute(node) }

// UpgradeStore brings the store's own tables and triggers from an earlier version to the present one.
func (ts *Tables) UpgradeStore(from int) error { return ts.tx.Upgrade(from) }

// Catalog is the part of the store that only looks at tables, whether or not they are layers.
type Catalog interface {
	Tables() ([]store.Listing, error)
	Locate(*wire.Layer) (store.Location, error)
	Describe(table string, ignore []string) (*store.Description, error)
	Rows(def *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error
}

// Catalog returns that for the transaction.
func (ts *Tables) Catalog() Catalog { return ts.tx }

// NameOf returns the name by which this node's database lists a layer's table.
func (ts *Tables) NameOf(ly *ledger.Layer) string {
	at, err := ts.tx.Locate(&ly.Layer)
	ts.Fail(err)
	return at.Name
}

// TrackNew installs the triggers of a table whose layer is about to be ordered.
func (ts *Tables) TrackNew(def *wire.Layer) error {
	_, err := ts.tx.Track(def, store.Guard{})
	return err
}
