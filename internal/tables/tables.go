// Package tables keeps the users' tables and the ledger's base in step, and is the only package that writes to those tables.
//
// Changes go two ways. [Tables.Seal] compares the rows that editors have touched with the base, and makes a revision
// of the difference (seal.go, scan.go, compare.go). [Tables.Write] and [Tables.Force] put other nodes' changes into
// the tables, in an order that the database accepts (draft.go, write.go).
//
// A row is in local form when its keys and references are the numbers that this node's tables use. It is in wire form
// when they are identities, which are the same on every node. [Numbering] and [Blocks] choose those numbers.
// docs/protocol.md explains the rules.
package tables

import (
	"cmp"
	"time"

	"github.com/satchel-sync/satchel/internal/files"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/zone"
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

// Tables reads and writes the users' tables within one transaction.
type Tables struct {
	*ledger.Ledger
	config Config
	tx     store.Tx
	state  *state.State
	peers  *peers.Peers
	files  *files.Files

	Rules     Rules
	Keys      Keys
	NoteFiles NoteFiles
	// LateShapes holds, after a seal at central, the features that were saved over a unit's shape, as shown and as saved. It may be nil.
	LateShapes *ledger.Set[ledger.Versions]
	// Prevailing marks the features at those places in confirmed layers where no neighbour in the layer is to follow that seal's saves.
	Prevailing *ledger.Marks

	numbering *Numbering
	blocks    *Blocks

	// sealedNotes lists the files of notes that the seals of this transaction have written to the spool.
	sealedNotes []NotesFile
	// mergedHere marks the saves that a unit's seal is to merge with what came in, instead of leaving that to central.
	mergedHere *ledger.Marks
	// overwritten lists the layers in which a save of this seal has replaced some of a unit's vertices.
	overwritten []*ledger.Layer
	// foundEditors is nil until the store has been asked for them.
	foundEditors *store.Editors
	// rekeyed is what [Keys.Rekeyed] returns.
	rekeyed *ledger.Set[wire.Row]
	// refusedWhileLax is what [Rules.AwaitsCommit] reports.
	refusedWhileLax bool
	// detached says that the sync state has been removed from the database.
	detached bool
}

// Open returns the tables, their numbering and their blocks of numbers, for use until tx ends.
func Open(
	tx store.Tx, l *ledger.Ledger, s *state.State, ps *peers.Peers, fl *files.Files, config Config,
) (*Tables, *Numbering, *Blocks) {
	ts := &Tables{Ledger: l, config: config, tx: projection{Tx: tx, layers: l.Layers}, state: s, peers: ps, files: fl}
	ts.Rules, ts.Keys, ts.NoteFiles = Rules{ts}, Keys{ts}, NoteFiles{ts}
	tx.SetZone(zone.Named(l.Meta.Zone))
	ts.blocks = &Blocks{Ledger: l, state: s, tables: ts, peers: ps, largest: config.LargestBlock}
	ts.numbering = &Numbering{Ledger: l, state: s, tables: ts, blocks: ts.blocks}
	return ts, ts.numbering, ts.blocks
}

// Try runs fn. If that returns an error, Try undoes what it did to the tables and the sync state. What it put into a
// [ledger.Set] stays there.
func (ts *Tables) Try(fn func() error) error {
	ts.peers.Save()
	ts.state.Flush()
	if ts.Err() != nil {
		return ts.Err()
	}
	rollBackLedger := ts.Checkpoint()
	rollBackFiles := ts.files.Checkpoint()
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

// SealedNotes returns the files of notes that seals have written. The caller must move them into [Config.NotesDir]
// if the transaction commits, and delete them if it does not.
func (ts NoteFiles) SealedNotes() []NotesFile { return ts.sealedNotes }

// Attribute names the node whose work the writes that follow are, for the users' own triggers.
func (ts *Tables) Attribute(node string) error { return ts.tx.Attribute(node) }

// Engine names the node's kind of database.
func (ts *Tables) Engine() string { return ts.tx.Engine() }

// Defaults is [store.Tx.Defaults].
func (ts *Tables) Defaults(ly *ledger.Layer, column int, times []time.Time) ([]wire.Value, error) {
	return ts.tx.Defaults(&ly.Layer, column, times)
}

// UpgradeStore brings the store's own tables and triggers from an earlier version to the present one.
func (ts *Tables) UpgradeStore(from int) error { return ts.tx.Upgrade(from) }

// Catalog is the part of the store that only looks at tables, whether or not they are layers.
type Catalog interface {
	Tables() ([]store.Listing, error)
	Locate(*wire.Layer) (store.Location, error)
	Describe(table string, ignore []string) (*store.Description, error)
	Rows(def *wire.Layer, keys []wire.Row, fn func([]wire.Row) error) error
	Projects() ([]store.Project, error)
	Pulse() (string, error)
}

// Catalog returns a read-only view of the tables, within this transaction.
func (ts *Tables) Catalog() Catalog { return ts.tx }

// NameOf returns the name by which this node's database lists a layer's table.
func (ts *Tables) NameOf(ly *ledger.Layer) string {
	at, err := ts.tx.Locate(&ly.Layer)
	ts.Fail(err)
	return at.Name
}
